# One source, three detectors: the simulator, a checked build on the GPU, and the checked build's code on the simulator.
kittens_add_executable(faults SOURCES faults_test.cu BACK_ENDS sim GTEST)
kittens_add_executable(checked_faults SOURCES faults_test.cu DEFINITIONS KITTENS_CHECKED GTEST)

find_package(Python3 COMPONENTS Interpreter)
find_program(KITTENS_CUOBJDUMP cuobjdump HINTS ${CUDAToolkit_BIN_DIR})

add_custom_command(OUTPUT cost.cubin
    COMMAND ${nvcc} -std=c++20 ${sm_90a} -cubin -MD -MF cost.d -o cost.cubin ${CMAKE_CURRENT_SOURCE_DIR}/cost.cu
    DEPENDS cost.cu
    DEPFILE cost.d
    VERBATIM)
add_custom_target(codegen_cost ALL DEPENDS cost.cubin)

function(inspect_code name check binary)
    if(Python3_FOUND)
        add_test(NAME ${name} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/inspect_code.py
            ${check} ${KITTENS_CUOBJDUMP} ${binary})
    else()
        add_test(NAME ${name} COMMAND sh -c "echo 'skipped: no Python'; exit 77")
    endif()
    set_tests_properties(${name} PROPERTIES LABELS codegen SKIP_RETURN_CODE 77)
endfunction()

inspect_code(codegen.checks_cost_nothing_when_off costs-nothing cost.cubin)
inspect_code(codegen.checked_producer_keeps_its_register_limit keeps-register-limits $<TARGET_FILE:checked_faults_gpu>)
