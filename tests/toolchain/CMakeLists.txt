# Ways of building that have broken other libraries: all at once, two units that share a kernel, device asserts, and an
# unsigned char.
kittens_add_executable(toolchain SOURCES toolchain_test.cu second_unit.cu GTEST)
target_compile_options(toolchain_gpu PRIVATE -UNDEBUG -Xcompiler=-funsigned-char -Xcudafe=--unsigned_chars)
target_compile_options(toolchain_sim PRIVATE -UNDEBUG -funsigned-char)

add_test(NAME toolchain.header_cost COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/header-cost ${nvcc} -std=c++20 ${sm_90a})
add_test(NAME toolchain.parent_project
    COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/parent_project parent_project
            --build-generator ${CMAKE_GENERATOR} --build-makeprogram ${CMAKE_MAKE_PROGRAM}
            --build-options -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} -DCMAKE_CUDA_COMPILER=${CMAKE_CUDA_COMPILER}
            --test-command on_simulator)
set_tests_properties(toolchain.header_cost toolchain.parent_project PROPERTIES LABELS toolchain)
set_tests_properties(toolchain.header_cost PROPERTIES RUN_SERIAL ON)
