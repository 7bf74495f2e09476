// Synchronisation at too small a scope, and missing fences between the generic and the async proxy.
#pragma once

#include <tests/faults/races/scene.cuh>

namespace kittens::faults {

using two_blocks = warps<1, cluster_of<2>>;

inline status wait_at_block_scope(bool planted, tensors* t) {
    struct storage {
        shared_tile<float, 16, 8> tile;
        semaphore<> sent;
    };
    return run<storage, two_blocks>(2, [=](storage& s) {
        const warp all = this_warp();
        if (my_block() == 0) {
            store(all, in_peer(s.tile, peer{1}), reg_tile<float, 16, 8, warp>{});  // <-
            sync(all);
            once([&](const issuer& me) { s.sent.arrive(me, peer{1}); });
        } else {
            planted ? s.sent.wait(0) : s.sent.wait(this_cluster(), 0);
            t->out[0][my_thread()] = s.tile.get(0, 0);  // <-
        }
    });
}

/// A ring's release tells the peer that the stage has been read, and nothing more.
inline status arrival_at_block_scope(bool planted, tensors* t) {
    using team = roles<producer<40>, consumers<1, 232>, cluster_of<2>>;
    struct storage {
        ring<1, team, multicast<row>> rows;
    };
    tensor_map<row> in;
    KITTENS_TRY(make_tensor_map("in", in, packed_view(t->in, {1, width})));
    return run<storage, team>(2, [=](storage& s) {
        const auto load_twice = [&](const issuer& me) {
            auto writer = s.rows.open_writer(me);
            for (int step = 0; step < 2; ++step) writer.push(in.at({0, 0}));
        };
        team::run(load_twice, [&](warpgroup wg) {
            auto reader = s.rows.open_reader(wg);
            t->partial[my_block()][wg.thread()] = 1;  // <-
            for (int step = 0; step < 2; ++step) reader.pop().release();
            const int from = planted ? 1 - my_block() : my_block();
            t->out[my_block()][wg.thread()] = t->partial[from][wg.thread()];  // <-
        });
    });
}

inline status global_write_then_tma(bool planted, tensors* t) {
    return run<row_storage>(1, [=](row_storage& s) {
        t->partial[0][my_thread()] = 1;  // <-
        publish(this_block());
        once([&](const issuer& me) {
            if (!planted) global_counter{t->counts}.raise(me);
            s.landed.expect_bytes(me, row::bytes);
            tma::load(me, s.values, t->partial[0], s.landed);  // <-
        });
        s.landed.wait(0);
    });
}

inline status shared_write_then_tma_load(bool planted, tensors* t) {
    return run<row_storage>(1, [=](row_storage& s) {
        s.values.set(my_thread(), 0);  // <-
        planted ? sync(this_block()) : publish(this_block());
        once([&](const issuer& me) {
            s.landed.expect_bytes(me, row::bytes);
            tma::load(me, s.values, t->in, s.landed);  // <-
        });
        s.landed.wait(0);
    });
}

inline status refill_overtakes_ldmatrix(bool planted, tensors* t) {
    using tile = shared_tile<bf16, 16, 16>;
    struct storage {
        tile values;
        semaphore<> landed;
    };
    tensor_map<tile> in;
    KITTENS_TRY(make_tensor_map("in", in, packed_view(reinterpret_cast<const bf16*>(t->in), {16, 16})));
    return run<storage, warps<1>>(1, [=](storage& s) {
        const warp all = this_warp();
        reg_tile<bf16, 16, 16, warp> held[2];
        for (int step = 0; step < 2; ++step) {
            elect(all, [&](const issuer& me) {
                s.landed.expect_bytes(me, tile::bytes);
                tma::load(me, s.values, in.at({0, 0}), s.landed);  // <-
            });
            s.landed.wait(step);
            load(all, held[step], s.values);  // <-
            planted ? sync(all) : publish(all);
        }
    });
}

inline status release_without_fence_after_a_read(bool planted, tensors* t) {
    using team = roles<producer<40>, consumers<1, 232>>;
    struct storage {
        ring<1, team, row> rows{"rows"};
    };
    tensor_map<row> in;
    KITTENS_TRY(make_tensor_map("in", in, packed_view(t->in, {1, width})));
    return run<storage, team>(1, [=](storage& s) {
        const auto load_twice = [&](const issuer& me) {
            auto writer = s.rows.open_writer(me);
            for (int step = 0; step < 2; ++step) writer.push(in.at({0, 0}));  // <-
        };
        team::run(load_twice, [&](warpgroup wg) {
            auto reader = s.rows.open_reader(wg);
            float sum = 0;
            for (int step = 0; step < 2; ++step) {
                const auto stage = reader.pop();
                sum += slot(stage).get(wg.thread());  // <-
                planted ? stage.release_after_mma() : stage.release();
            }
            t->out[0][wg.thread()] = sum;
        });
    });
}

/// The twin reads before the product and feeds it; the bug reads once that has started.
inline status read_beside_a_product(bool planted, tensors* t) {
    using team = roles<producer<40>, consumers<1, 232>>;
    struct storage {
        shared_tile<bf16, 8, 16> b;
        ring<1, team, row> rows{"rows"};
    };
    tensor_map<row> in;
    KITTENS_TRY(make_tensor_map("in", in, packed_view(t->in, {1, width})));
    return run<storage, team>(1, [=](storage& s) {
        const auto load_twice = [&](const issuer& me) {
            auto writer = s.rows.open_writer(me);
            for (int step = 0; step < 2; ++step) writer.push(in.at({0, 0}));  // <-
        };
        team::run(load_twice, [&](warpgroup wg) {
            auto reader = s.rows.open_reader(wg);
            reg_tile<bf16, 64, 16> a{};
            reg_tile<float, 64, 8> sums;
            for (int step = 0; step < 2; ++step) {
                const auto stage = reader.pop();
                if (wg.thread() % 32 > 0) fill(a, slot(stage).get(0));
                const auto product = mma(wg, sums, a, transposed(s.b), write_mode::overwrite);
                const float scale = planted ? slot(stage).get(1) : 1;  // <-
                wait(product);
                stage.release_after_mma();
                sums *= scale;
            }
        });
    });
}

}  // namespace kittens::faults
