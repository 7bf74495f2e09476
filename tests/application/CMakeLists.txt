# The compiled kernels inside an application with habits of its own, such as per-thread default streams.
kittens_add_executable(application SOURCES application_test.cu BACK_ENDS gpu KERNELS GTEST)
target_compile_options(application_gpu PRIVATE --default-stream=per-thread)
