# Each examples/<name>.cu becomes bin/<name>_gpu and bin/<name>_sim. They check their own results, so they are tests.
file(GLOB sources CONFIGURE_DEPENDS *.cu)
foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    kittens_add_executable(${name} SOURCES ${source} KERNELS)
    foreach(back_end gpu sim)
        if(KITTENS_BUILD_TESTS AND NOT "${name}_${back_end}" STREQUAL "demo_gpu") # a benchmark, which needs the GPU alone
            add_test(NAME ${back_end}.example.${name} COMMAND ${name}_${back_end})
            set_tests_properties(${back_end}.example.${name} PROPERTIES
                LABELS ${back_end} SKIP_REGULAR_EXPRESSION "^skipped: ")
        endif()
    endforeach()
endforeach()

# Tells scripts/demo which of the two to build.
kittens_add_executable(find_hopper SOURCES ${PROJECT_SOURCE_DIR}/cmake/find_hopper.cu)

if(TARGET demo_gpu)
    target_link_libraries(demo_gpu PRIVATE CUDA::cublasLt) # only as a baseline
    # CMake leaves the toolkit out of the search path, although the loader may not know it.
    set_target_properties(demo_gpu PROPERTIES BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR})
endif()
