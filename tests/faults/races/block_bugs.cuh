// Bugs within a block: plain members of shared storage, the lanes of a warp, bounds and hardware barriers.
#pragma once

#include <tests/faults/races/scene.cuh>

namespace kittens::faults {

struct plain_storage {
    float values[width];
    semaphore<> filled{"filled"};
};

inline status race_on_a_plain_member(bool planted, tensors* t) {
    return run<plain_storage>(1, [=](plain_storage& s) {
        s.values[my_thread()] = 1;  // <-
        if (!planted) sync(this_block());
        t->out[0][my_thread()] = s.values[width - 1 - my_thread()];  // <-
    });
}

inline status task_read_after_release(bool planted, tensors* t) {
    using team = roles<producer<40>, consumers<1, 232>>;
    struct task {
        int row, value;
    };
    struct storage {
        ring<1, team, gathered<task>> tasks;
    };
    return run<storage, team>(1, [=](storage& s) {
        const auto deal = [&](const issuer& me) {
            auto tasks = s.tasks.open_gatherer(me);
            for (int step = 0; step < 3; ++step) tasks.push([&](task& told) { told = {step, step + 1}; });  // <-
        };
        team::run(deal, [&](warpgroup wg) {
            auto tasks = s.tasks.open_reader(wg);
            for (int step = 0; step < 3; ++step) {
                const auto stage = tasks.pop();
                const task copy = slot(stage);
                stage.release();
                t->out[step][wg.thread()] = planted ? slot(stage).value : copy.value;  // <-
            }
        });
    });
}

/// In the twin, too, every thread writes and then reads with no barrier.
inline status writers_of_different_values(bool planted, tensors* t) {
    return run<row_storage>(1, [=](row_storage& s) {
        s.values.set(0, planted ? my_thread() / 32 : 5);  // <-
        t->out[0][my_thread()] = planted ? 0 : s.values.get(0);
    });
}

inline status lanes_without_a_sync(bool planted, tensors* t) {
    return run<row_storage, warps<1>>(1, [=](row_storage& s) {
        s.values.set(my_thread(), 1);  // <-
        if (!planted) sync(this_warp());
        t->out[0][my_thread()] = s.values.get(31 - my_thread());  // <-
    });
}

/// A vote ends the lanes' reads, as in the twin, but publishes no write.
inline status vote_in_place_of_a_sync(bool planted, tensors* t) {
    return run<nothing, warps<1>>(1, [=](nothing&) {
        const warp all = this_warp();
        if (planted) t->in[31 - all.thread()] = 1;  // <-
        const bool found = any(all, planted || t->in[31 - all.thread()] == 0);
        t->in[all.thread()] += found ? 1 : 0;  // <-
    });
}

inline status arrival_without_the_other_lanes(bool planted, tensors* t) {
    return run<plain_storage, warps<2>>(1, [=](plain_storage& s) {
        const warp mine = this_warp();
        if (mine.index() == 0) {
            s.values[mine.thread()] = 1;  // <-
            if (!planted) sync(mine);
            elect(mine, [&](const issuer& me) { s.filled.arrive(me); });
        } else {
            s.filled.wait(0);
            t->out[0][mine.thread()] = s.values[mine.thread()];  // <-
        }
    });
}

inline status index_past_a_vector(bool planted, tensors* /*t*/) {
    struct storage {
        row values, neighbour;
    };
    return run<storage>(1, [=](storage& s) {
        s.values.set(my_thread() + (planted ? 1 : 0), 1);  // <-
    });
}

inline status index_past_a_tile(bool planted, tensors* /*t*/) {
    struct storage {
        shared_tile<float, 16, 8> tile, neighbour;
    };
    return run<storage>(1, [=](storage& s) {
        s.tile.set(my_thread() / 8 + (planted ? 1 : 0), my_thread() % 8, 1);  // <-
    });
}

inline status pointer_past_shared_memory(bool planted, tensors* /*t*/) {
    return run<plain_storage>(1, [=](plain_storage& s) {
        float* const values = s.values;
        values[my_thread() + (planted ? 1000 : 0)] = 1;  // <-
    });
}

/// Two pairs of warps each meet at a barrier.
inline status one_barrier_for_two_pairs(bool planted, tensors* /*t*/) {
    return run(1, [=](nothing&) {
        const warp mine = this_warp();
        mine.index() < 2 || planted ? named_barrier<0, 2>::sync(mine) : named_barrier<1, 2>::sync(mine);  // <-
    });
}

inline status map_of_another_tile(bool planted, tensors* t) {
    using made = shared_tile<float, 8, 16>;
    using other = shared_tile<float, 16, 8>;
    struct storage {
        made tile;
        semaphore<> landed;
    };
    tensor_map<any_tile> in;
    KITTENS_TRY(make_tensor_map("in", in, packed_view(t->in, {8, 16}), planted ? shape_of<other> : shape_of<made>));
    return run<storage>(1, [=](storage& s) {
        once([&](const issuer& me) {
            s.landed.expect_bytes(me, made::bytes);
            tma::load(me, s.tile, in.at<made>({0, 0}), s.landed);  // <-
        });
        s.landed.wait(0);
    });
}

}  // namespace kittens::faults
