# Ways of building that have broken other libraries: all at once, two units that share a kernel, device asserts, and an
# unsigned char.
kittens_add_executable(toolchain SOURCES toolchain_test.cu second_unit.cu GTEST)
target_compile_options(toolchain_gpu PRIVATE -UNDEBUG -Xcompiler=-funsigned-char -Xcudafe=--unsigned_chars)
target_compile_options(toolchain_sim PRIVATE -UNDEBUG -funsigned-char)

add_test(NAME toolchain.header_cost COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/header-cost ${nvcc} -std=c++20 ${sm_90a})
set_tests_properties(toolchain.header_cost PROPERTIES LABELS toolchain RUN_SERIAL ON SKIP_RETURN_CODE 77)

kittens_add_python_test(toolchain.headers toolchain
    check_headers.py ${host_compiler} -std=c++20 -DKITTENS_SIM_HOOKS -- ${nvcc} -std=c++20 ${sm_90a})
set_tests_properties(toolchain.headers PROPERTIES COST 100) # the longest start first

foreach(origin archive git)
    add_test(NAME toolchain.from_${origin}
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/use-from-outside ${origin} ${PROJECT_BINARY_DIR} -G ${CMAKE_GENERATOR}
                -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} -DCMAKE_CUDA_COMPILER=${CMAKE_CUDA_COMPILER})
    set_tests_properties(toolchain.from_${origin} PROPERTIES LABELS toolchain)
endforeach()

kittens_add_executable(nvrtc SOURCES nvrtc_test.cu BACK_ENDS sim GTEST KERNELS
    DEFINITIONS KITTENS_KERNELS_DIRECTORY="${PROJECT_SOURCE_DIR}/kernels")
