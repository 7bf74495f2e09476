# A user's project, which takes the library in with add_subdirectory.
cmake_minimum_required(VERSION 3.25)
project(Parent LANGUAGES CXX CUDA)

add_subdirectory(../../.. kittens)
if(TARGET primitives_gpu OR TARGET demo_gpu)
    message(FATAL_ERROR "tests and examples must be off in a parent project")
endif()

add_executable(on_gpu main.cu)
set_target_properties(on_gpu PROPERTIES CUDA_ARCHITECTURES OFF)
target_link_libraries(on_gpu PRIVATE kittens::kittens)

configure_file(main.cu main.cpp COPYONLY)
add_executable(on_simulator ${CMAKE_CURRENT_BINARY_DIR}/main.cpp)
target_link_libraries(on_simulator PRIVATE kittens::kittens)
