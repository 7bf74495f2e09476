// A stage that threads have read is released behind a proxy fence. The other fence is that of the block's set-up.
//
// ptx: 2 fence.proxy.async
// sass: 2 MEMBAR.ALL.CTA
#include <kittens/kittens.cuh>

namespace kittens::test::released {

struct kernel {
    using team = roles<producer<40>, consumers<1, 128>>;
    using tile = shared_tile<bf16, 64, 64>;
    struct shared {
        ring<1, team, tile> in{"in"};
    };
    tensor_map<tile> in;
    global_view<bf16, 2> out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const auto produce = [&](const issuer& me) { s.in.open_writer(me).push(in.at({0, 0})); };
        team::run(produce, [&](warpgroup group) {
            const auto stage = s.in.open_reader(group).pop();
            reg_tile<bf16, 64, 64> held;
            load(group, held, slot(stage));
            stage.release();
            store(group, out, held);
        });
    }
};

status start(const kernel& arguments) { return launch(arguments); }

}  // namespace kittens::test::released
