# find_package(kittens [COMPONENTS kernels profiler]). It defines the targets of every part that was installed.
cmake_policy(VERSION 3.25)
include(CMakeFindDependencyMacro)
find_dependency(CUDAToolkit)
find_dependency(Threads)

if(NOT TARGET kittens::kittens)
    include(${CMAKE_CURRENT_LIST_DIR}/kittens-headers.cmake)
    include(${CMAKE_CURRENT_LIST_DIR}/usage.cmake)
    kittens_use_toolkit(kittens::kittens)
    include(${CMAKE_CURRENT_LIST_DIR}/kittens-kernels.cmake OPTIONAL)
    include(${CMAKE_CURRENT_LIST_DIR}/kittens-profiler.cmake OPTIONAL)
endif()

foreach(kittens_part IN LISTS kittens_FIND_COMPONENTS)
    if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/kittens-${kittens_part}.cmake)
        set(kittens_${kittens_part}_FOUND TRUE)
    elseif(kittens_FIND_REQUIRED_${kittens_part})
        set(kittens_FOUND FALSE)
        set(kittens_NOT_FOUND_MESSAGE
            "The component ${kittens_part} is not installed. Kittens has headers, kernels and profiler.")
    endif()
endforeach()
unset(kittens_part)
