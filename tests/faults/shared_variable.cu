// Must not compile for the simulator.
#include <kittens/kittens.cuh>

KITTENS_DEVICE float& slot_of_thread() {
    __shared__ float values[32];
    return values[kittens::this_warp().thread()];
}
