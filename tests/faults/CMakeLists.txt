# One source, three detectors: the simulator, a checked build on the GPU, and the checked build's code on the simulator.
kittens_add_executable(faults SOURCES faults_test.cu BACK_ENDS sim GTEST)
kittens_add_executable(checked_faults SOURCES faults_test.cu DEFINITIONS KITTENS_CHECKED GTEST)

# Races, which only the simulator sees: with the hooks, and as the plain compiler command would build them.
foreach(name races plain_races)
    kittens_add_executable(${name} SOURCES races_test.cu BACK_ENDS sim
        DEFINITIONS KITTENS_RACES_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}/races")
    target_link_libraries(${name}_sim PRIVATE GTest::gtest_main)
    add_test(NAME sim.${name} COMMAND ${name}_sim)
    set_tests_properties(sim.${name} PROPERTIES LABELS sim TIMEOUT 600)
endforeach()
set_target_properties(plain_races_sim PROPERTIES KITTENS_PLAIN_CXX ON)

add_test(NAME compile_fail.sim.shared_variable
    COMMAND ${PROJECT_SOURCE_DIR}/tests/compile_fail/expect-error "the simulator has no __shared__ variables"
            ${host_compiler} -std=c++20 -E -o /dev/null -x c++ ${CMAKE_CURRENT_SOURCE_DIR}/shared_variable.cu)
set_tests_properties(compile_fail.sim.shared_variable PROPERTIES LABELS compile_fail)

find_program(KITTENS_CUOBJDUMP cuobjdump HINTS ${CUDAToolkit_BIN_DIR})

add_custom_command(OUTPUT cost.cubin
    COMMAND ${nvcc} -std=c++20 ${sm_90a} -cubin -MD -MF cost.d -o cost.cubin ${CMAKE_CURRENT_SOURCE_DIR}/cost.cu
    DEPENDS cost.cu
    DEPFILE cost.d
    VERBATIM)
add_custom_target(codegen_cost ALL DEPENDS cost.cubin)

kittens_add_python_test(codegen.checks_cost_nothing_when_off codegen
    inspect_code.py costs-nothing ${KITTENS_CUOBJDUMP} ${CMAKE_CURRENT_BINARY_DIR}/cost.cubin)
kittens_add_python_test(codegen.checked_producer_keeps_its_register_limit codegen
    inspect_code.py keeps-register-limits ${KITTENS_CUOBJDUMP} $<TARGET_FILE:checked_faults_gpu>)
