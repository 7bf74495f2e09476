// Each schedule_fence is one instruction, which survives ptxas and leaves the product asynchronous. The third
// follows the wait for the prior launch.
//
// ptx: 3 pmevent
// sass: 3 PMTRIG
// sass: 1 WARPGROUP.DEPBAR
// sass: 0 STL|LDL|CALL
#include <kittens/kittens.cuh>

namespace kittens::test::fenced {

struct kernel {
    using team = warps<4>;
    struct shared {
        shared_tile<bf16, 64, 64> a;
    };
    global_view<bf16, 2> in;
    global_view<float, 2> out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup group = this_warpgroup();
        reg_tile<bf16, 64, 64> held;
        load(group, held, in);
        store(group, s.a, held);
        publish(group);
        auto right = transposed(s.a);
        reg_tile<float, 64, 64> product;
        schedule_fence(held, right);
        const auto running = mma(group, product, held, right, write_mode::overwrite);
        schedule_fence();
        wait(running);
        store(group, out, product);
    }
};

status start(const kernel& arguments) { return launch(arguments); }

}  // namespace kittens::test::fenced
