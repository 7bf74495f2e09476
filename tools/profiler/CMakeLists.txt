# kittens-profiler, and kittens::profiler for a program that profiles a kernel of its own.
include(${PROJECT_SOURCE_DIR}/cmake/profiler_dependencies.cmake)
include(GNUInstallDirs)

# No kernel's time depends on this code's speed, and its libraries are slow to optimise.
set(CMAKE_CXX_FLAGS_RELEASE -O1)
set(CMAKE_CUDA_FLAGS_RELEASE -O1)

# The host compiler builds these once, for both back ends.
foreach(part cli core host)
    file(GLOB sources CONFIGURE_DEPENDS ${part}/*.cu)
    add_library(profiler_${part} OBJECT)
    kittens_add_sources(profiler_${part} sim ON ${sources})
    kittens_configure_target(profiler_${part})
endforeach()
target_link_libraries(profiler_cli PRIVATE CLI11::CLI11)
target_compile_options(profiler_cli PRIVATE -O0)
target_link_libraries(profiler_core PRIVATE nlohmann_json::nlohmann_json)

file(GLOB shipped CONFIGURE_DEPENDS shipped/*.cu)
kittens_add_executable(profiler SOURCES ${shipped} KERNELS BATCH)
foreach(back_end gpu sim)
    set(library kittens_profiler_${back_end})
    add_library(${library} STATIC $<TARGET_OBJECTS:profiler_cli> $<TARGET_OBJECTS:profiler_core>)
    kittens_add_sources(${library} ${back_end} ON device/arrays.cu device/${back_end}.cu)
    kittens_configure_target(${library})
    target_link_libraries(${library} PUBLIC ${CMAKE_DL_LIBS})
    target_link_libraries(profiler_${back_end} PRIVATE profiler_host ${library})
    # The kernels in a build folder and once installed, and the toolkit, which the loader may not know.
    set_target_properties(profiler_${back_end} PROPERTIES
        BUILD_WITH_INSTALL_RPATH ON
        INSTALL_RPATH "$ORIGIN/..;$ORIGIN/../${CMAKE_INSTALL_LIBDIR};${CUDAToolkit_LIBRARY_DIR}")
endforeach()
add_library(kittens::profiler ALIAS kittens_profiler_gpu)
add_library(kittens::profiler_sim ALIAS kittens_profiler_sim)

kittens_add_executable(fit_gemm_cost SOURCES fit_gemm_cost.cu BACK_ENDS sim)

set_target_properties(profiler_sim PROPERTIES OUTPUT_NAME kittens-profiler-sim)
set_target_properties(profiler_gpu PROPERTIES OUTPUT_NAME kittens-profiler)
set_target_properties(kittens_profiler_gpu PROPERTIES EXPORT_NAME profiler)
set_target_properties(kittens_profiler_sim PROPERTIES EXPORT_NAME profiler_sim)
