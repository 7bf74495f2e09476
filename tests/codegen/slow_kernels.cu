// Each macro plants something that makes ptxas slow a kernel down, which the build must refuse.
#include <kittens/kittens.cuh>

namespace kittens::test::slow_kernels {

struct kernel {
#ifdef SPILLS  // 32 warps leave 64 registers to a thread
    using team = warps<32>;
#else
    using team = warps<4>;
#endif
    struct shared {
        shared_tile<bf16, 64, 64> tile;
        shared_tile<float, 256, 64> wide;
    };
    global_view<float, 2> out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup group = this_warpgroup();
        reg_tile<float, 256, 64> wide;
        load(group, wide, s.wide);
        sync(group);
        store(group, s.wide, wide);
#ifndef SPILLS
        reg_tile<float, 64, 64> result{};
        const auto product = mma(group, result, s.tile, s.tile, write_mode::overwrite);
#ifdef SERIALISED_WGMMA
        printf("in flight\n");
#endif
        wait(product);
        store(group, out, result);
#endif
    }
};

status instantiate(const kernel& arguments) { return launch(arguments); }

#ifdef IGNORED_SETMAXNREG  // without launch bounds, ptxas cannot know how many registers a thread starts with
__global__ void without_launch_bounds() {
    roles<producer<24>, consumers<2, 240>>::run([](const issuer& /*me*/) {}, [](warpgroup group) { sync(group); });
}
#endif

}  // namespace kittens::test::slow_kernels
