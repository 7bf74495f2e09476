# Each example becomes bin/<name>_gpu and bin/<name>_sim. They check their own results, so they are tests.
function(test_example name back_end)
    if(KITTENS_BUILD_TESTS)
        add_test(NAME ${back_end}.example.${name} COMMAND ${name}_${back_end})
        set_tests_properties(${back_end}.example.${name} PROPERTIES
            LABELS ${back_end} SKIP_REGULAR_EXPRESSION "^skipped: ")
    endif()
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.cu)
list(FILTER sources EXCLUDE REGEX "/demo\\.cu$")
foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    kittens_add_executable(${name} SOURCES ${source})
    kittens_require_full_speed(${name}_gpu)
    target_compile_options(${name}_sim PRIVATE -O1)
    test_example(${name} gpu)
    test_example(${name} sim)
endforeach()

enable_language(C)
foreach(back_end gpu sim)
    add_executable(from_c_${back_end} from_c.c)
    kittens_configure_target(from_c_${back_end})
    set_target_properties(from_c_${back_end} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
    target_compile_options(from_c_${back_end} PRIVATE -Wall -Wextra -pedantic-errors)
    target_link_libraries(from_c_${back_end} PRIVATE kittens_${back_end})
    test_example(from_c ${back_end})
endforeach()
target_link_libraries(from_c_gpu PRIVATE CUDA::cudart_static)
target_compile_definitions(from_c_sim PRIVATE ON_SIMULATOR)

kittens_add_executable(demo SOURCES demo.cu KERNELS)
test_example(demo sim) # on the GPU it is a benchmark, which needs the GPU alone

if(KITTENS_BUILD_PROFILER)
    add_subdirectory(profiler)
endif()

# Only as baselines. CMake leaves the toolkit out of the search path, although the loader may not know it.
target_link_libraries(demo_gpu PRIVATE CUDA::cublasLt)
target_link_libraries(pipelined_gemm_gpu PRIVATE CUDA::cublas)
set_target_properties(demo_gpu pipelined_gemm_gpu PROPERTIES BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR})
