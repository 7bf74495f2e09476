# One source, three detectors: the simulator, a checked build on the GPU, and the checked build's code on the simulator.
kittens_add_executable(faults SOURCES faults_test.cu BACK_ENDS sim GTEST)
kittens_add_executable(checked_faults SOURCES faults_test.cu DEFINITIONS KITTENS_CHECKED GTEST)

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
