// Bugs in kernels with a producer, consumers and a ring.
#pragma once

#include <tests/faults/planted.cuh>

namespace kittens::faults {

enum class ring_bug { missing_release, early_release, double_release, extra_pop, extra_push, extra_turn };

/// Two consumers read every stage, and take turns to write it out.
struct ring_copy : ring_arguments {
    using team = roles<producer<24>, consumers<2, 240>>;
    struct shared {
        ring<2, team, buffer> pieces{"pieces"};
    };
    ring_bug bug;

    KITTENS_DEVICE bool has(ring_bug which) const { return planted && bug == which; }

    KITTENS_DEVICE void operator()(shared& s) const {
        team::run([&](const issuer& me) { produce(me, s); }, [&](warpgroup wg) { consume(wg, s); });
    }

    KITTENS_DEVICE void produce(const issuer& me, shared& s) const {
        auto pieces = s.pieces.open_writer(me);
        const int pushes = has(ring_bug::extra_push) ? steps + 1 : steps;
        for (int step = 0; step < pushes; ++step) pieces.push(rows.at({step, 0}));
    }

    KITTENS_DEVICE void consume(warpgroup wg, shared& s) const {
        auto pieces = s.pieces.open_reader(wg);
        const int pops = has(ring_bug::extra_pop) ? steps + 1 : steps;
        for (int step = 0; step < pops; ++step) {
            const auto stage = pieces.pop();
            const bool twice = has(ring_bug::double_release) && step == steps - 1 && wg.index() == 0;
            if (has(ring_bug::early_release)) stage.release();
            if (step % 2 == wg.index()) emit(wg, slot(stage), step);
            if (!has(ring_bug::early_release) && !(has(ring_bug::missing_release) && wg.index() == 1)) stage.release();
            if (twice) stage.release();
        }
        const turnstile<team> turn(wg);
        for (int turns = has(ring_bug::extra_turn) ? 1 + wg.index() * 2 : 1; turns > 0; --turns) {
            turn.wait();
            turn.pass();
        }
    }
};

/// The stage goes back to the producer while the tensor cores still read it.
struct release_before_product : arguments {
    using team = roles<producer<24>, consumers<1, 240>>;
    using tile = shared_tile<bf16, 64, 16>;
    struct shared {
        ring<1, team, tile> tiles{"tiles"};
    };
    tensor_map<tile> bits;  // the input, whose products are not used

    KITTENS_DEVICE void operator()(shared& s) const {
        const auto produce = [&](const issuer& me) {
            auto tiles = s.tiles.open_writer(me);
            for (int step = 0; step < steps; ++step) tiles.push(bits.at({0, 0}));
        };
        team::run(produce, [&](warpgroup wg) {
            auto tiles = s.tiles.open_reader(wg);
            reg_tile<float, 64, 64> sums;
            for (int step = 0; step < steps; ++step) {
                const auto stage = tiles.pop();
                const auto product = mma(wg, sums, slot(stage), transposed(slot(stage)), write_mode::overwrite);
                if (planted) stage.release();
                wait(product);
                if (!planted) stage.release();
            }
            copy_rest(wg, 0);
        });
    }
};

/// Two warps meet at different barriers.
struct mismatched_barriers : arguments {
    using team = warps<4>;
    struct shared {};

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        const warpgroup all = this_warpgroup();
        if (planted && all.my_warp().index() == 3) {
            named_barrier<1, 4>::sync(all.my_warp());
        } else {
            named_barrier<0, 4>::sync(all.my_warp());
        }
        copy_rest(all, 0);
    }
};

}  // namespace kittens::faults
