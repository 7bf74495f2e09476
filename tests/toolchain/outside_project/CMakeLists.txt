# A user's project. It fetches the library if it is given KITTENS_URL, and otherwise finds an installed one.
cmake_minimum_required(VERSION 3.25)
project(Outside LANGUAGES C CXX CUDA)

if(KITTENS_URL)
    include(FetchContent)
    FetchContent_Declare(kittens GIT_REPOSITORY ${KITTENS_URL} GIT_TAG main)
    FetchContent_MakeAvailable(kittens)
else()
    find_package(kittens 0.1 REQUIRED COMPONENTS kernels)
endif()

add_executable(on_gpu main.cu)
set_target_properties(on_gpu PROPERTIES CUDA_ARCHITECTURES OFF)
target_link_libraries(on_gpu PRIVATE kittens::kittens)

add_executable(on_simulator main.cpp)
target_link_libraries(on_simulator PRIVATE kittens::kittens)

enable_testing()
add_test(NAME own_kernel COMMAND on_simulator)

target_sources(on_gpu PRIVATE host_part.cpp)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    add_executable(race race.cpp)
    target_link_libraries(race PRIVATE kittens::kittens)
    add_test(NAME race COMMAND race)
endif()

if(NOT TARGET kittens::kernels OR NOT TARGET kittens::kernels_sim OR TARGET primitives_gpu OR TARGET demo_gpu)
    message(FATAL_ERROR "a user must get the kernels' targets, and neither tests nor examples")
endif()
if(NOT KITTENS_URL) # or it would compile the kernels again
    add_executable(from_c ../../../examples/from_c.c)
    target_compile_definitions(from_c PRIVATE ON_SIMULATOR)
    target_link_libraries(from_c PRIVATE kittens::kernels_sim)
    add_test(NAME from_c COMMAND from_c)
endif()
