cmake_minimum_required(VERSION 3.25)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build")
endif()
project(Kittens VERSION 0.1.0 DESCRIPTION "Tile primitives for NVIDIA Hopper" LANGUAGES CXX CUDA)

option(KITTENS_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(KITTENS_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(KITTENS_WARNINGS_AS_ERRORS "Fail on a warning in the project's own source" ${PROJECT_IS_TOP_LEVEL})
option(KITTENS_CHECKED "Bound every wait on the GPU and report barrier faults" OFF)

find_package(CUDAToolkit REQUIRED)
find_package(Threads REQUIRED)

# The headers. CUDA sources compile for the GPU, and C++ sources for the simulator.
add_library(kittens_headers INTERFACE)
add_library(kittens::kittens ALIAS kittens_headers)
target_include_directories(kittens_headers INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(kittens_headers SYSTEM INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${CUDAToolkit_INCLUDE_DIRS}>")
target_link_libraries(kittens_headers INTERFACE Threads::Threads)
target_compile_features(kittens_headers INTERFACE cxx_std_20)
target_compile_options(kittens_headers INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:-gencode=arch=compute_90a,code=sm_90a>")
if(cuda_std_20 IN_LIST CMAKE_CUDA_COMPILE_FEATURES)
    target_compile_features(kittens_headers INTERFACE cuda_std_20)
else() # CMake learnt nvcc's flag in 3.25.2
    target_compile_options(kittens_headers INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
endif()
if(KITTENS_CHECKED)
    target_compile_definitions(kittens_headers INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:KITTENS_CHECKED>)
endif()

include(cmake/targets.cmake)

if(PROJECT_IS_TOP_LEVEL)
    add_subdirectory(kernels)
else() # built only for a parent project that links them
    add_subdirectory(kernels EXCLUDE_FROM_ALL)
endif()
if(KITTENS_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
if(KITTENS_BUILD_EXAMPLES)
    add_subdirectory(examples)
endif()
