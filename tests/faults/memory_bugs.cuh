// Bugs in the use of shared memory, of registers in flight, and of indices.
#pragma once

#include <tests/faults/planted.cuh>

namespace kittens::faults {

enum class store_bug { missing_fence, missing_sync, reuses_buffer, exits_during_store };

/// Threads fill the buffer, and TMA writes it out.
struct staged_store : arguments {
    using team = warps<4>;
    struct shared {
        buffer values;
    };
    store_bug bug;

    KITTENS_DEVICE bool has(store_bug which) const { return planted && bug == which; }

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup all = this_warpgroup();
        for (int step = 0; step < steps; ++step) {
            s.values.set(all.thread(), in[step * piece + all.thread()]);
            if (has(store_bug::missing_fence)) {
                sync(all);
            } else if (has(store_bug::missing_sync)) {
                publish(all.my_warp());
            } else {
                publish(all);
            }
            elect(all, [&](const issuer& me) {
                tma::store(me, out + step * piece, s.values);
                if (!has(step < steps - 1 ? store_bug::reuses_buffer : store_bug::exits_during_store)) {
                    tma::wait_for_reads(me);
                }
            });
            sync(all);
        }
    }
};

enum class product_bug { overwrites_operand, changes_registers, scales_accumulator, reads_accumulator, never_waits };

/// Multiplies ones by ones, and copies the input only if that gives the depth.
struct product_of_ones : arguments {
    using team = warps<4>;
    struct shared {
        shared_tile<bf16, 64, 16> ones;
    };
    product_bug bug;

    KITTENS_DEVICE bool has(product_bug which) const { return planted && bug == which; }

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup all = this_warpgroup();
        reg_tile<bf16, 64, 16> a;
        fill(a, 1);
        store(all, s.ones, a);
        publish(all);
        reg_tile<float, 64, 64> sums;
        reg_tile<bf16, 64, 64> rounded;
        const auto product = mma(all, sums, a, transposed(s.ones), write_mode::overwrite);
        if (has(product_bug::overwrites_operand)) store(all, s.ones, a);
        if (has(product_bug::changes_registers)) fill(a, 2);
        if (has(product_bug::scales_accumulator)) map(sums, times{}, sums, 2.0f);
        if (has(product_bug::reads_accumulator)) rounded = convert<bf16>(all, sums);
        if (has(product_bug::never_waits)) return;
        wait(product);
        if (!has(product_bug::reads_accumulator)) rounded = convert<bf16>(all, sums);
        const auto is_wrong = [](float sum) { return sum != 64 * 16; };
        if (!any_row(all, is_wrong, reduce_rows(all, rounded, plus{}))) copy_rest(all, 0);
    }
};

enum class index_bug { past_shared_memory, misaligned_word, past_last_subtile, misaligned_corner, breaks_own_rule };

struct indexed_copy : ring_arguments {
    using team = warps<4>;
    struct shared {
        shared_tile<float, 16, 8> tile;
        buffer values;
        semaphore<> landed{"landed"};
    };
    index_bug bug;

    KITTENS_DEVICE int off_by(index_bug which, int error) const { return planted && bug == which ? error : 0; }

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup all = this_warpgroup();
        const int first = off_by(index_bug::breaks_own_rule, 7);
        require(first < steps, "first", first, "it must be less than the number of pieces");
        elect(all, [&](const issuer& me) {
            subtile<8, 8>(s.tile, {1 + off_by(index_bug::past_last_subtile, 1), 0}).set(0, 0, 0);
            detail::ptx::store_shared(s.tile.view().start + off_by(index_bug::misaligned_word, 2), 0.0f);
            s.landed.expect_bytes(me, buffer::bytes);
            tma::load(me, s.values, rows.at({first, off_by(index_bug::misaligned_corner, 3)}), s.landed);
        });
        s.landed.wait(0);
        const uint32_t mine = detail::ptx::shared_address(&s.values) + 4 * all.thread();
        out[all.thread()] = detail::ptx::load_shared<float>(mine + off_by(index_bug::past_shared_memory, 4000));
        copy_rest(all, 1);
    }
};

}  // namespace kittens::faults
