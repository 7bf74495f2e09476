// Races on global memory.
#pragma once

#include <tests/faults/races/scene.cuh>

namespace kittens::faults {

inline status two_blocks_write_one_element(bool planted, tensors* t) {
    return run(2, [=](nothing&) {
        t->out[planted ? 0 : my_block()][my_thread()] = my_block();  // <-
    });
}

inline status split_k_adds_without_an_atomic(bool planted, tensors* t) {
    return run(3, [=](nothing&) {
        float& total = t->out[0][my_thread()];
        if (planted) total += 1;  // <-
        if (!planted) atomic_add(&total, 1.0f);
    });
}

inline status blocks_store_one_tile(bool planted, tensors* t) {
    return run<nothing, warps<1>>(2, [=](nothing&) {
        reg_tile<float, 16, 8, warp> tile;
        fill(tile, my_block());
        store(this_warp(), packed_view(t->out[planted ? 0 : my_block()], {16, 8}), tile);  // <-
    });
}

enum class handover_bug { no_wait, no_sync_before_raise, no_sync_after_wait };

/// Block 0 hands a partial result to block 1. Both fit on the GPU.
template <handover_bug Bug>
status hand_over(bool planted, tensors* t) {
    return run(2, [=](nothing&) {
        const auto has = [=](handover_bug which) { return planted && Bug == which; };
        const global_counter ready{t->counts};
        if (my_block() == 0) {
            t->partial[0][my_thread()] = 1;  // <-
            if (!has(handover_bug::no_sync_before_raise)) sync(this_block());
            once([&](const issuer& me) { ready.raise(me); });
        } else {
            if (!has(handover_bug::no_wait)) once([&](const issuer& me) { ready.wait_for(me, 1); });
            if (!has(handover_bug::no_sync_after_wait)) sync(this_block());
            t->out[0][my_thread()] = t->partial[0][my_thread()];  // <-
        }
    });
}

inline status flag_before_store_has_ended(bool planted, tensors* t) {
    return run<row_storage>(2, [=](row_storage& s) {
        const global_counter ready{t->counts};
        s.values.set(my_thread(), 1);
        publish(this_block());
        once([&](const issuer& me) {
            if (my_block() == 1) return ready.wait_for(me, 1);
            tma::store(me, t->partial[0], s.values);  // <-
            planted ? tma::wait_for_reads(me) : tma::wait_for_writes(me);
            ready.raise(me);
        });
        sync(this_block());
        if (my_block() == 1) t->out[0][my_thread()] = t->partial[0][my_thread()];  // <-
    });
}

inline status reduction_overtakes_first_store(bool planted, tensors* t) {
    tensor_map<row> out;
    KITTENS_TRY(make_tensor_map("out", out, packed_view(t->out[0], {4, width})));
    return run<row_storage>(1, [=](row_storage& s) {
        s.values.set(my_thread(), 1);
        publish(this_block());
        once([&](const issuer& me) {
            tma::store(me, out.at({0, 0}), s.values);  // <-
            if (!planted) tma::wait_for_writes(me);
            tma::reduce_add(me, out.at({0, 0}), s.values);  // <-
            tma::wait_for_reads(me);
        });
    });
}

/// The twin's blocks store the same values.
inline status stores_of_two_blocks_overlap(bool planted, tensors* t) {
    return run<row_storage>(2, [=](row_storage& s) {
        s.values.set(my_thread(), planted ? my_block() : 7);
        publish(this_block());
        once([&](const issuer& me) {
            tma::store(me, t->out[0], s.values);  // <-
            tma::wait_for_reads(me);
        });
    });
}

inline status relaxed_ticket(bool planted, tensors* t) {
    struct storage {
        bool is_last;
    };
    return run<storage>(4, [=](storage& s) {
        const arrival_counter finished{&t->word};
        t->partial[my_block()][my_thread()] = 1;  // <-
        sync(this_block());
        once([&](const issuer& me) {
            finished.open(me);
            s.is_last = planted ? atomic_add(t->counts, 1) == 3 : finished.arrive(me, 4);
        });
        sync(this_block());
        for (int part = 0; s.is_last && part < 4; ++part)
            t->out[0][my_thread()] += t->partial[part][my_thread()];  // <-
    });
}

inline status counter_cleared_while_in_use(bool planted, tensors* t) {
    return run(3, [=](nothing&) {
        once([&](const issuer& /*me*/) {
            if (planted && my_block() == 0) t->counts[0] = 0;  // <-
            atomic_add(t->counts, 1);                          // <-
        });
    });
}

/// Block 0 reuses its slot without hearing that block 1 has read it.
inline status slot_reused_while_being_read(bool planted, tensors* t) {
    return run<nothing, warps<1>>(2, [=](nothing&) {
        once([&](const issuer& me) {
            const global_counter ready{t->counts}, taken{t->counts + 1};
            for (int step = 0; step < 2; ++step) {
                if (my_block() == 0) {
                    if (!planted) taken.wait_for(me, step);
                    t->partial[0][0] = step + 1;  // <-
                    ready.raise(me);
                } else {
                    ready.wait_for(me, step + 1);
                    t->out[step][0] = t->partial[0][0];  // <-
                    taken.raise(me);
                }
            }
        });
    });
}

/// Each block raises the count once, so the last must wait for three.
inline status wait_for_one_too_few(bool planted, tensors* t) {
    return run<nothing, warps<1>>(4, [=](nothing&) {
        once([&](const issuer& me) {
            const global_counter ready{t->counts};
            if (my_block() < 3) {
                t->partial[my_block()][0] = 1;  // <-
                return ready.raise(me);
            }
            ready.wait_for(me, planted ? 2 : 3);
            for (int part = 0; part < 3; ++part) t->out[0][0] += t->partial[part][0];  // <-
        });
    });
}

inline status static_variable_in_a_kernel(bool planted, tensors* t) {
    struct storage {
        int block;
    };
    return run<storage>(2, [=](storage& s) {
        static int block;
        int& mine = planted ? block : s.block;
        if (my_thread() == 0) mine = my_block();  // <-
        sync(this_block());
        t->out[my_block()][my_thread()] = mine;  // <-
    });
}

}  // namespace kittens::faults
