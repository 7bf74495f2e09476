# Tests of the simulator itself.
file(GLOB sources CONFIGURE_DEPENDS *_test.cu)
kittens_add_executable(simulator SOURCES ${sources} BACK_ENDS sim GTEST KERNELS BATCH)
