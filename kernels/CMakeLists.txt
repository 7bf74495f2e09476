# The shipped kernels: kittens::kernels is libkittens.so, and kittens::kernels_sim is libkittens_sim.so.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cu)
list(FILTER sources EXCLUDE REGEX "/kernels/(c|registry|tuning)/[^/]*$")

# Code that launches nothing is built once, by the host compiler, for both libraries.
file(GLOB plain_sources CONFIGURE_DEPENDS registry/*.cu tuning/*.cu)
add_library(kittens_plain OBJECT)
kittens_add_sources(kittens_plain sim ON ${plain_sources})
kittens_configure_target(kittens_plain)
set_target_properties(kittens_plain PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(kittens_plain PRIVATE -O1)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
    ${PROJECT_SOURCE_DIR}/include/*.cuh ${PROJECT_SOURCE_DIR}/kernels/*.cuh)
list(FILTER headers EXCLUDE REGEX "^include/kittens/kernels/|/(sim|host|c|registry|tuning)/")
list(TRANSFORM headers PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE header_files)
add_custom_command(OUTPUT embedded_headers.cpp
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DHEADERS=${headers}" -DOUTPUT=embedded_headers.cpp
            -P ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake
    DEPENDS ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake ${header_files}
    VERBATIM)
target_sources(kittens_plain PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cpp)

file(GLOB c_sources CONFIGURE_DEPENDS c/*.cu)
foreach(back_end gpu sim)
    add_library(kittens_${back_end} SHARED $<TARGET_OBJECTS:kittens_plain>)
    kittens_add_sources(kittens_${back_end} ${back_end} OFF ${sources})
    kittens_add_sources(kittens_${back_end} ${back_end} ON ${c_sources})
    kittens_configure_target(kittens_${back_end})
    target_link_libraries(kittens_${back_end} PRIVATE ${CMAKE_DL_LIBS})
    target_link_options(kittens_${back_end} PRIVATE LINKER:--no-undefined)
    # For NVRTC, as the toolkit need not be on the loader's path.
    set_target_properties(kittens_${back_end} PROPERTIES
        BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH ${CUDAToolkit_LIBRARY_DIR})
endforeach()

# Keeps the static CUDA runtime apart from the caller's own. The simulator, in contrast, is one for both.
target_link_options(kittens_gpu PRIVATE LINKER:--exclude-libs,ALL)
# The caller's copies of the headers' inline functions use the caller's runtime, which does not know these kernels.
target_link_options(kittens_gpu PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(kittens_gpu PROPERTIES OUTPUT_NAME kittens EXPORT_NAME kernels)
set_target_properties(kittens_sim PROPERTIES EXPORT_NAME kernels_sim)
kittens_require_full_speed(kittens_gpu)
add_library(kittens::kernels ALIAS kittens_gpu)
add_library(kittens::kernels_sim ALIAS kittens_sim)

# g++ 12 takes `"text" + std::string` for an overlapping copy when it optimises fully (its bug 105329).
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
    target_compile_options(kittens_gpu PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wno-restrict>)
endif()
