# Tracing changes the code, so on the GPU it takes a second build. The simulator can always trace.
kittens_add_executable(own_kernel SOURCES own_kernel.cu)
kittens_add_executable(own_kernel_traced SOURCES own_kernel.cu BACK_ENDS gpu DEFINITIONS KITTENS_TRACED)
target_link_libraries(own_kernel_gpu PRIVATE kittens::profiler)
target_link_libraries(own_kernel_traced_gpu PRIVATE kittens::profiler)
target_link_libraries(own_kernel_sim PRIVATE kittens::profiler_sim)
