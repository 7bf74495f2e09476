include(${PROJECT_SOURCE_DIR}/cmake/googletest.cmake)

# GoogleTest's macros are slow to optimise. Device code is fully optimised at any level.
set(CMAKE_CXX_FLAGS_RELEASE -O1)
set(CMAKE_CUDA_FLAGS_RELEASE -O1)

file(GLOB primitive_tests CONFIGURE_DEPENDS
    base/*_test.cu exec/*_test.cu tile/*_test.cu sync/*_test.cu ops/*_test.cu pipe/*_test.cu host/*_test.cu
    support/*_test.cu)
kittens_add_executable(primitives SOURCES ${primitive_tests} GTEST BATCH)

file(GLOB kernel_tests CONFIGURE_DEPENDS kernels/*_test.cu)
if(kernel_tests)
    kittens_add_executable(kernels SOURCES ${kernel_tests} GTEST KERNELS)
endif()

# Suites that need rules of their own.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
    cmake_path(GET suite PARENT_PATH directory)
    add_subdirectory(${directory})
endforeach()
