# The tests drive the programs as a user does, so they are Python, and need only its standard library.
if(NOT KITTENS_BUILD_PROFILER OR NOT KITTENS_BUILD_EXAMPLES)
    return()
endif()

kittens_add_executable(faulty SOURCES faulty.cu)
target_link_libraries(faulty_gpu PRIVATE kittens::profiler)
target_link_libraries(faulty_sim PRIVATE kittens::profiler_sim)

function(add_profiler_test label name tests)
    kittens_add_python_test(${label}.profiler.${name} ${label} -m unittest -v ${tests})
    set_tests_properties(${label}.profiler.${name} PROPERTIES
        ENVIRONMENT KITTENS_BUILD_DIR=${PROJECT_BINARY_DIR} SKIP_REGULAR_EXPRESSION "Ran 0 tests" COST 50)
endfunction()

foreach(name choosing compiling running tracing tuning)
    add_profiler_test(sim ${name} test_${name})
endforeach()
file(READ test_on_gpu.py source)
string(REGEX REPLACE "class Timing.*" "" source "${source}")
string(REGEX MATCHALL "test_[a-z0-9_]+" names "${source}")
foreach(name IN LISTS names) # one by one, as each spends its time in NVRTC
    add_profiler_test(gpu ${name} test_on_gpu.OnGpu.${name})
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS test_on_gpu.py)
add_profiler_test(gpu timing test_on_gpu.Timing)
set_tests_properties(gpu.profiler.timing PROPERTIES RUN_SERIAL ON)
