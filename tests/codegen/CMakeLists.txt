if(KITTENS_CHECKED) # trades speed for reports
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cu)
add_library(codegen_sim OBJECT) # so that the linter sees them
kittens_add_sources(codegen_sim sim ON ${sources})
kittens_configure_target(codegen_sim)

find_program(KITTENS_CUOBJDUMP cuobjdump HINTS ${CUDAToolkit_BIN_DIR})

foreach(name gemm_loop gemm_templates attention_loop schedule_fence release prior_launch peer_expect)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu)
    add_custom_command(OUTPUT ${name}.ptx ${name}.cubin
        COMMAND ${nvcc} -std=c++20 ${sm_90a} -ptx -MD -MF ${name}.d -o ${name}.ptx ${source}
        COMMAND ${PROJECT_SOURCE_DIR}/cmake/require-full-speed ${nvcc} ${sm_90a} -cubin -o ${name}.cubin ${name}.ptx
        DEPENDS ${source}
        DEPFILE ${name}.d
        VERBATIM)
    add_custom_target(codegen_${name} ALL DEPENDS ${name}.cubin)

    set(count ${CMAKE_CURRENT_SOURCE_DIR}/count-instructions ${source})
    add_test(NAME codegen.${name}.ptx COMMAND ${count} ptx cat ${name}.ptx)
    add_test(NAME codegen.${name}.sass COMMAND ${count} sass ${KITTENS_CUOBJDUMP} -sass ${name}.cubin)
    set_tests_properties(codegen.${name}.ptx codegen.${name}.sass PROPERTIES LABELS codegen SKIP_RETURN_CODE 77)
endforeach()

# Builds a kernel that ptxas slows down as the shipped ones are built, and passes if the build refuses it.
function(expect_refusal name message)
    string(TOUPPER ${name} macro)
    add_library(slow_${name} OBJECT EXCLUDE_FROM_ALL slow_kernels.cu)
    target_compile_definitions(slow_${name} PRIVATE ${macro})
    target_link_libraries(slow_${name} PRIVATE kittens::kittens)
    set_target_properties(slow_${name} PROPERTIES CUDA_ARCHITECTURES OFF)
    kittens_require_full_speed(slow_${name})
    add_test(NAME codegen.build_refuses.${name}
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/../compile_fail/expect-error "${message}"
                ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target slow_${name})
    set_tests_properties(codegen.build_refuses.${name} PROPERTIES LABELS codegen RESOURCE_LOCK build_tree)
endfunction()

if(kittens_expects_full_speed)
    expect_refusal(serialised_wgmma "ptxas serialised a kernel's WGMMAs")
    expect_refusal(ignored_setmaxnreg "ignored its setmaxnreg")
    expect_refusal(spills "a kernel spills registers")
endif()
