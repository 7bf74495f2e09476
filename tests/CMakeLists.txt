include(${PROJECT_SOURCE_DIR}/cmake/googletest.cmake)

# GoogleTest's macros are slow to optimise. Device code is fully optimised at any level.
set(CMAKE_CXX_FLAGS_RELEASE -O1)
set(CMAKE_CUDA_FLAGS_RELEASE -O1)

file(GLOB primitive_tests CONFIGURE_DEPENDS
    base/*_test.cu exec/*_test.cu tile/*_test.cu sync/*_test.cu ops/*_test.cu pipe/*_test.cu host/*_test.cu
    support/*_test.cu)
kittens_add_executable(primitives SOURCES ${primitive_tests} GTEST BATCH)

file(GLOB kernel_tests CONFIGURE_DEPENDS kernels/*_test.cu)
kittens_add_executable(kernels SOURCES ${kernel_tests} BACK_ENDS sim GTEST KERNELS BATCH)
# These are nearly all host code, whose references the hooks would slow threefold. The library's kernels keep theirs.
kittens_fused_multiply_add_flags(rounding)
set_target_properties(kernels_sim PROPERTIES KITTENS_PLAIN_CXX ON)
target_compile_options(kernels_sim PRIVATE -DKITTENS_SIM_HOOKS ${rounding})
if(KITTENS_SKIP_GPU_KERNEL_TESTS)
    add_test(NAME gpu.kernels COMMAND sh -c "echo 'skipped: KITTENS_SKIP_GPU_KERNEL_TESTS is set'; exit 77")
    set_tests_properties(gpu.kernels PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
else()
    kittens_add_executable(kernels SOURCES ${kernel_tests} BACK_ENDS gpu GTEST KERNELS BATCH)
    kittens_add_gpu_test(kernels.timing kernels_gpu *Timing.* RUN_SERIAL ON)
endif()

# Command lines for tests that run a compiler themselves.
set(nvcc ${CMAKE_CUDA_COMPILER} -I${PROJECT_SOURCE_DIR}/include)
if(CMAKE_CUDA_HOST_COMPILER)
    list(APPEND nvcc -ccbin=${CMAKE_CUDA_HOST_COMPILER})
endif()
set(sm_90a -gencode=arch=compute_90a,code=sm_90a)
list(TRANSFORM CUDAToolkit_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE host_compiler)
list(PREPEND host_compiler ${CMAKE_CXX_COMPILER} -I${PROJECT_SOURCE_DIR}/include)

# kittens_add_python_test(<name> <label> <argument>...) runs Python in the current source directory. The test is
# skipped where there is no Python, or if it exits with 77.
find_package(Python3 COMPONENTS Interpreter)
function(kittens_add_python_test name label)
    if(Python3_FOUND)
        add_test(NAME ${name} COMMAND Python3::Interpreter -B ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    else()
        add_test(NAME ${name} COMMAND sh -c "echo 'skipped: there is no Python'; exit 77")
    endif()
    set_tests_properties(${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

# Suites that need rules of their own.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
    cmake_path(GET suite PARENT_PATH directory)
    add_subdirectory(${directory})
endforeach()
