// The C functions that belong to no kernel.
#include <kittens/host/launch.cuh>
#include <kittens/kernels/c/calls.cuh>
#include <kittens/kernels/tuning/tuning.cuh>

namespace kittens::kernels {
namespace {

static_assert(KITTENS_KERNEL_FAULT == static_cast<int>(status_code::kernel_fault) &&
              KITTENS_INT32 == static_cast<int>(dtype::int32) && KITTENS_UINT8 == static_cast<int>(dtype::uint8));

thread_local status last_result;

}  // namespace

int remember(const status& result) {
    last_result = result;
    return static_cast<int>(result.code());
}

}  // namespace kittens::kernels

int kittens_load_tuning(const char* path) { return kittens::kernels::remember(kittens::load_tuning(path)); }

int kittens_synchronize(void* stream) {
    return kittens::kernels::remember(kittens::synchronize(static_cast<cudaStream_t>(stream)));
}
extern "C" int kittens_synchronize_ptsz(void* stream) {
    return kittens_synchronize(stream == nullptr ? cudaStreamPerThread : stream);
}

const char* kittens_last_error(void) { return kittens::kernels::last_result.message(); }
