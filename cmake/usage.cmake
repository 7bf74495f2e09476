# What a user of the headers needs from the toolkit and the CMake at hand. An installed package runs this again, so none
# of it is exported.
function(kittens_use_toolkit target)
    foreach(directory IN LISTS CUDAToolkit_INCLUDE_DIRS)
        target_include_directories(${target} SYSTEM INTERFACE
            $<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:CXX>:${directory}>>)
    endforeach()
    if(cuda_std_20 IN_LIST CMAKE_CUDA_COMPILE_FEATURES)
        target_compile_features(${target} INTERFACE $<BUILD_INTERFACE:cuda_std_20>)
    else() # CMake learnt nvcc's flag in 3.25.2
        target_compile_options(${target} INTERFACE $<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>>)
    endif()
    kittens_use_fused_multiply_add(${target})
endfunction()

# Sets `result` to a generator expression that is true for a simulator program: a target that has no CUDA source, and
# itself links the headers or the simulated kernels. The C++ sources of a GPU program must compile as they always did.
function(kittens_simulator_condition result)
    set(links "$<TARGET_PROPERTY:LINK_LIBRARIES>")
    set(wanted "$<FILTER:${links},INCLUDE,^kittens::(kittens|kernels_sim|profiler_sim)$>")
    set(unwanted "$<FILTER:${links}$<SEMICOLON>$<TARGET_PROPERTY:SOURCES>,INCLUDE,^kittens::(kernels|profiler)$|[.]cu$>")
    set(${result} "$<AND:$<COMPILE_LANG_AND_ID:CXX,GNU>,$<BOOL:${wanted}>,$<NOT:$<BOOL:${unwanted}>>>" PARENT_SCOPE)
endfunction()

# Makes simulator programs round a * b + c once, as nvcc does, if this processor can.
function(kittens_use_fused_multiply_add target)
    if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
        return()
    endif()
    # At -O1 GCC fuses only with the second flag, which there brings false warnings about std::vector.
    set(flags -ffp-contract=fast -fexpensive-optimizations -Wno-free-nonheap-object)
    list(APPEND flags -fno-builtin-fmaf) # or GCC 12 folds a negation into it, and loses the sign of a zero
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -march=native -dM -E -x c++ /dev/null
        OUTPUT_VARIABLE macros ERROR_QUIET)
    if(macros MATCHES "#define __FMA__ ")
        list(APPEND flags -mfma)
    endif()
    kittens_simulator_condition(is_simulated)
    foreach(flag IN LISTS flags)
        target_compile_options(${target} INTERFACE "$<BUILD_INTERFACE:$<${is_simulated}:${flag}>>")
    endforeach()
endfunction()
