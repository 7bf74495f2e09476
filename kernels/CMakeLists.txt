# The shipped kernels: kittens::kernels is libkittens.so, and kittens::kernels_sim is libkittens_sim.so.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cu)
if(NOT sources)
    return()
endif()

foreach(back_end gpu sim)
    add_library(kittens_${back_end} SHARED)
    kittens_add_sources(kittens_${back_end} ${back_end} OFF ${sources})
    kittens_configure_target(kittens_${back_end})
    # Keeps the static CUDA runtime apart from the caller's own.
    target_link_options(kittens_${back_end} PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
endforeach()

# The caller's copies of the headers' inline functions use the caller's runtime, which does not know these kernels.
target_link_options(kittens_gpu PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(kittens_gpu PROPERTIES OUTPUT_NAME kittens EXPORT_NAME kernels)
set_target_properties(kittens_sim PROPERTIES EXPORT_NAME kernels_sim)
kittens_require_full_speed(kittens_gpu)
add_library(kittens::kernels ALIAS kittens_gpu)
add_library(kittens::kernels_sim ALIAS kittens_sim)
