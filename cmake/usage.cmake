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
endfunction()

# Sets `result` to a generator expression that is true in a simulator program: a target that has no CUDA source, and
# itself links the headers or a simulated library. The C++ sources of a GPU program must compile as they always did.
function(kittens_simulator_condition result)
    set(links "$<TARGET_PROPERTY:LINK_LIBRARIES>")
    set(parts "${links}$<SEMICOLON>$<TARGET_PROPERTY:SOURCES>")
    set(simulated "$<BOOL:$<FILTER:${links},INCLUDE,^kittens::(kittens|kernels_sim|profiler_sim)$>>")
    set(for_gpu "$<BOOL:$<FILTER:${parts},INCLUDE,^kittens::(kernels|profiler)$|[.]cu$>>")
    set(declined "$<BOOL:$<TARGET_PROPERTY:KITTENS_PLAIN_CXX>>")
    set(${result} "$<AND:$<COMPILE_LANGUAGE:CXX>,${simulated},$<NOT:${for_gpu}>,$<NOT:${declined}>>" PARENT_SCOPE)
endfunction()

# Sets `result` to the flags that round a * b + c once, as nvcc does, if this processor can.
function(kittens_fused_multiply_add_flags result)
    # At -O1 GCC fuses only with the second flag, which there brings false warnings about std::vector.
    set(flags -ffp-contract=fast -fexpensive-optimizations -Wno-free-nonheap-object)
    list(APPEND flags -fno-builtin-fmaf) # or GCC 12 folds a negation into it, and loses the sign of a zero
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -march=native -dM -E -x c++ /dev/null
        OUTPUT_VARIABLE macros ERROR_QUIET)
    if(macros MATCHES "#define __FMA__ ")
        list(APPEND flags -mfma)
    endif()
    set(${result} ${flags} PARENT_SCOPE)
endfunction()

# With GCC, gives simulator programs that rounding, and the hooks by which the simulator sees plain accesses.
function(kittens_use_simulator target include_dir)
    if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
        return()
    endif()
    kittens_fused_multiply_add_flags(flags)
    if(NOT TARGET kittens_sim_runtime)
        add_library(kittens_sim_runtime STATIC EXCLUDE_FROM_ALL ${include_dir}/kittens/sim/runtime.cpp)
        set_target_properties(kittens_sim_runtime PROPERTIES
            POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET default VISIBILITY_INLINES_HIDDEN OFF KITTENS_PLAIN_CXX ON)
        target_compile_features(kittens_sim_runtime PRIVATE cxx_std_20)
        target_include_directories(kittens_sim_runtime PRIVATE ${include_dir})
        target_include_directories(kittens_sim_runtime SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
        target_compile_options(kittens_sim_runtime PRIVATE -O2 -fwhole-program -fno-lto -fno-sanitize=all ${flags})
    endif()
    target_link_libraries(${target} INTERFACE $<BUILD_INTERFACE:$<$<LINK_LANGUAGE:CXX>:kittens_sim_runtime>>)
    kittens_simulator_condition(is_simulated)
    foreach(flag -specs=${include_dir}/kittens/sim/hooks.specs ${flags})
        target_compile_options(${target} INTERFACE "$<BUILD_INTERFACE:$<${is_simulated}:${flag}>>")
    endforeach()
endfunction()
