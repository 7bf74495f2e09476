#include <tests/toolchain/square.cuh>

kittens::status kittens::test::launch_from_second_unit(const square& kernel) { return launch(kernel); }
