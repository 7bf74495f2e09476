# Targets that build one set of .cu sources for a back end: "gpu" with nvcc, or "sim" with the host compiler.

# Writes a translation unit that includes the sources, and returns its path in `result`.
function(kittens_write_unit result name)
    set(unit ${CMAKE_CURRENT_BINARY_DIR}/units/${name})
    list(TRANSFORM ARGN REPLACE "(.+)" "#include \"\\1\"  // NOLINT(bugprone-suspicious-include)\n")
    list(JOIN ARGN "" text)
    file(CONFIGURE OUTPUT ${unit} CONTENT "${text}" @ONLY)
    set(${result} ${unit} PARENT_SCOPE)
endfunction()

# Adds the sources to the target. With `batch`, those of one directory share a translation unit.
function(kittens_add_sources target back_end batch)
    set(units)
    foreach(source IN LISTS ARGN)
        cmake_path(ABSOLUTE_PATH source NORMALIZE)
        cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${Kittens_SOURCE_DIR} OUTPUT_VARIABLE unit)
        if(batch)
            cmake_path(GET unit PARENT_PATH unit)
        endif()
        string(MAKE_C_IDENTIFIER ${unit} unit)
        list(APPEND units ${unit})
        list(APPEND sources_of_${unit} ${source})
    endforeach()
    list(REMOVE_DUPLICATES units)
    foreach(unit IN LISTS units)
        set(file ${sources_of_${unit}})
        if(back_end STREQUAL "sim")
            kittens_write_unit(file ${target}/${unit}.cpp ${file})
        elseif(batch)
            kittens_write_unit(file ${target}/${unit}.cu ${file})
        endif()
        target_sources(${target} PRIVATE ${file})
    endforeach()
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "OBJECT_LIBRARY") # host code, which GPU programs share
        set_target_properties(${target} PROPERTIES KITTENS_PLAIN_CXX ON)
    elseif(back_end STREQUAL "sim") # higher levels cost more in compiling than they save in running
        target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
    endif()
endfunction()

# The settings that all of the project's own targets share.
function(kittens_configure_target target)
    target_link_libraries(${target} PUBLIC kittens::kittens)
    target_include_directories(${target} PRIVATE ${Kittens_SOURCE_DIR})
    set_target_properties(${target} PROPERTIES
        CXX_EXTENSIONS OFF
        CUDA_ARCHITECTURES OFF
        CUDA_RUNTIME_LIBRARY Static
        BUILD_RPATH_USE_ORIGIN ON
        LIBRARY_OUTPUT_DIRECTORY ${Kittens_BINARY_DIR}
        RUNTIME_OUTPUT_DIRECTORY ${Kittens_BINARY_DIR}/bin)
    target_compile_options(${target} PRIVATE
        "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-fmacro-prefix-map=${Kittens_SOURCE_DIR}/=>"
        "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
    if(KITTENS_WARNINGS_AS_ERRORS)
        target_compile_options(${target} PRIVATE
            $<$<COMPILE_LANGUAGE:CXX>:-Werror> $<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>)
    endif()
endfunction()

# Builds that trade speed for reports are exempt, and so are toolkits that the kernels were not tuned for.
set(kittens_expects_full_speed OFF)
if(CMAKE_CUDA_COMPILER_VERSION MATCHES "^13\\.0\\." AND NOT KITTENS_CHECKED AND NOT KITTENS_RACECHECK)
    set(kittens_expects_full_speed ON)
endif()

# Fails the build if one of the target's kernels spills, or ptxas serialises its WGMMAs or ignores its setmaxnreg.
function(kittens_require_full_speed target)
    if(kittens_expects_full_speed)
        get_target_property(launcher ${target} CUDA_COMPILER_LAUNCHER)
        if(NOT launcher)
            set(launcher)
        endif()
        list(PREPEND launcher ${Kittens_SOURCE_DIR}/cmake/require-full-speed)
        set_target_properties(${target} PROPERTIES CUDA_COMPILER_LAUNCHER "${launcher}")
    endif()
endfunction()

# Runs an executable's GoogleTests that pass `filter`. Some need no GPU, so it counts as skipped only once those pass.
function(kittens_add_gpu_test name target filter)
    add_test(NAME gpu.${name} COMMAND sh -c [["$@" && ("$0" || exit 77)]]
        $<TARGET_FILE:find_hopper_gpu> $<TARGET_FILE:${target}> --gtest_filter=${filter})
    set_tests_properties(gpu.${name} PROPERTIES LABELS gpu TIMEOUT 600 SKIP_RETURN_CODE 77 COST 100 ${ARGN})
endfunction()

# On the simulator each test is one of CTest's. A process takes a while to open a GPU, so there they run in shards.
function(kittens_register_gtests name back_end)
    if(back_end STREQUAL "sim")
        gtest_discover_tests(${name}_sim TEST_PREFIX sim. NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
            PROPERTIES LABELS sim TIMEOUT 600)
        return()
    endif()
    foreach(shard RANGE 3)
        kittens_add_gpu_test(${name}.${shard} ${name}_gpu -*Timing.*)
        set_property(TEST gpu.${name}.${shard} PROPERTY ENVIRONMENT GTEST_TOTAL_SHARDS=4 GTEST_SHARD_INDEX=${shard})
    endforeach()
endfunction()

# kittens_add_executable(<name> SOURCES <file.cu>... [BACK_ENDS gpu sim] [DEFINITIONS <macro>...]
#                        [KERNELS] [GTEST] [BATCH])
#
# Builds bin/<name>_gpu and bin/<name>_sim. KERNELS links the compiled kernels. GTEST links GoogleTest with its main,
# and registers the tests with CTest, labelled with the back end. GPU suites whose names end in Timing are left
# out. BATCH compiles each directory's sources as one translation unit, which parses the headers once but needs their
# names to differ.
function(kittens_add_executable name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "KERNELS;GTEST;BATCH" "" "SOURCES;BACK_ENDS;DEFINITIONS")
    if(NOT arg_BACK_ENDS)
        set(arg_BACK_ENDS gpu sim)
    endif()
    foreach(back_end IN LISTS arg_BACK_ENDS)
        set(target ${name}_${back_end})
        add_executable(${target})
        kittens_add_sources(${target} ${back_end} ${arg_BATCH} ${arg_SOURCES})
        kittens_configure_target(${target})
        target_compile_definitions(${target} PRIVATE ${arg_DEFINITIONS})
        if(arg_KERNELS AND TARGET kittens_${back_end})
            target_link_libraries(${target} PRIVATE kittens_${back_end})
        endif()
        if(arg_GTEST)
            target_link_libraries(${target} PRIVATE GTest::gtest_main)
            kittens_register_gtests(${name} ${back_end})
        endif()
    endforeach()
endfunction()
