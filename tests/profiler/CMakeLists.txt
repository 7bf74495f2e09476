# The tests drive the programs as a user does, so they are Python, and need only its standard library.
if(NOT KITTENS_BUILD_PROFILER OR NOT KITTENS_BUILD_EXAMPLES)
    return()
endif()

kittens_add_executable(faulty SOURCES faulty.cu)
target_link_libraries(faulty_gpu PRIVATE kittens::profiler)
target_link_libraries(faulty_sim PRIVATE kittens::profiler_sim)

find_package(Python3 COMPONENTS Interpreter)
foreach(pair sim:choosing sim:compiling sim:running sim:tracing sim:tuning gpu:on_gpu)
    string(REPLACE ":" ";" pair ${pair})
    list(POP_FRONT pair label name)
    if(Python3_FOUND)
        add_test(NAME ${label}.profiler.${name} COMMAND Python3::Interpreter -B -m unittest -v test_${name}
            WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    else()
        add_test(NAME ${label}.profiler.${name} COMMAND echo "Ran 0 tests: skipped, as there is no Python")
    endif()
    set_tests_properties(${label}.profiler.${name} PROPERTIES LABELS ${label} TIMEOUT 600
        ENVIRONMENT KITTENS_BUILD_DIR=${PROJECT_BINARY_DIR} SKIP_REGULAR_EXPRESSION "Ran 0 tests")
endforeach()
