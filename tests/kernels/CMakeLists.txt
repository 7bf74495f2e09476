# The *_test.cu files here make up bin/kernels_gpu and bin/kernels_sim. This adds a caller that is compiled as C.
enable_language(C)
add_executable(from_c from_c.c)
set_target_properties(from_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(from_c PRIVATE -Wall -Wextra -pedantic-errors)
target_link_libraries(from_c PRIVATE kittens::kernels_sim)
add_test(NAME sim.CInterface.RunsFromC COMMAND from_c)
set_tests_properties(sim.CInterface.RunsFromC PROPERTIES LABELS sim)
