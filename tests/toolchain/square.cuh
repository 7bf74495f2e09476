// A kernel that two translation units both launch.
#pragma once

#include <kittens/kittens.cuh>

#include <cassert>

namespace kittens::test {

/// Multiplies a matrix by its transpose.
struct square {
    using team = roles<producer<40>, consumers<2, 232>>;
    using tile = shared_tile<e4m3, 128, 32>;
    using way_out = outbox<team, float, 32>;
    struct shared {
        ring<1, team, tile> in{"in"};
        way_out out;
    };
    tensor_map<tile> input;
    tensor_map<way_out::tile> output;
    int depth;

    KITTENS_DEVICE void operator()(shared& s) const {
        team::run(
            [&](const issuer& me) {
                auto in = s.in.open_writer(me);
                for (int k = 0; k < depth; k += tile::cols) in.push(input.at({0, k}));
            },
            [&](warpgroup consumer) {
                auto in = s.in.open_reader(consumer);
                reg_tile<float, 64, 128> sum{};
                for (int k = 0; k < depth; k += tile::cols) {
                    const auto stage = in.pop();
                    const auto my_rows = subtile<64, 32>(slot(stage), {consumer.index(), 0});
                    assert(k + tile::cols <= depth);
                    wait(mma(consumer, sum, my_rows, transposed(slot(stage)), write_mode::accumulate));
                    stage.release();
                }
                s.out.open(consumer).send(output.at({64 * consumer.index(), 0}), sum);
            });
    }
};

status launch_from_second_unit(const square& kernel);

}  // namespace kittens::test
