# The tests drive the programs as a user does, so they are Python, and need only its standard library.
if(NOT KITTENS_BUILD_PROFILER OR NOT KITTENS_BUILD_EXAMPLES)
    return()
endif()

kittens_add_executable(faulty SOURCES faulty.cu)
target_link_libraries(faulty_gpu PRIVATE kittens::profiler)
target_link_libraries(faulty_sim PRIVATE kittens::profiler_sim)

foreach(pair sim:choosing sim:compiling sim:running sim:tracing sim:tuning gpu:on_gpu)
    string(REPLACE ":" ";" pair ${pair})
    list(POP_FRONT pair label name)
    kittens_add_python_test(${label}.profiler.${name} ${label} -m unittest -v test_${name})
    set_tests_properties(${label}.profiler.${name} PROPERTIES
        ENVIRONMENT KITTENS_BUILD_DIR=${PROJECT_BINARY_DIR} SKIP_REGULAR_EXPRESSION "Ran 0 tests")
endforeach()
