// D = A * B^T for packed 4-bit weights B. It has the roles of the other GEMMs, and their tiles, epilogue and stores.
// The consumers compute the transposed product: they widen the weights in registers into its left operand, and so M,
// however small, is the instruction's N.
#pragma once

#include <kittens/kernels/gemm/device/stores.cuh>
#include <kittens/kernels/gemm/device/tiles.cuh>
#include <kittens/kernels/gemm/four_bit/device/formats.cuh>
#include <kittens/kernels/gemm/four_bit/device/operands.cuh>
#include <kittens/kernels/gemm/four_bit/device/requantize.cuh>

namespace kittens::kernels {

template <four_bit_key Key>
struct four_bit_kernel {
    static_assert(why_invalid_key(Key) == nullptr, "kittens: change the configuration; why_invalid_key(key) says how");
    static constexpr four_bit_config config = Key.config;
    static constexpr gemm_key gemm = as_gemm(Key);
    /// Each consumer has this many blocks of 64 rows.
    static constexpr int slabs = slabs_of(gemm.config);

    using team = roles<producer<40>, consumers<consumers_of(gemm.config), (sum_cols(gemm.config) > 64 ? 232 : 168)>,
                       cluster_of<cluster_blocks(gemm.config)>>;
    using stage_shape = four_bit_stage<config>;
    using requantizer = transposed_requantizer<config.tile_m>;
    using sum_tile = reg_tile<float, 64, config.tile_m>;

    struct pipelines {
        [[no_unique_address]] split_sums<gemm> split;
        [[no_unique_address]] typename stage_shape::template ring_of<team> in{"in"};
        task_ring<gemm_tile, warps<team::consumer_warps + team::consumer_count + 1>, 4> tiles{"tiles"};
        global_sum stream[team::consumer_count];
        std::conditional_t<Key.requantizes, typename requantizer::scratch, char> scratch;
    };
    struct shared : pipelines {
        using format = result_format<gemm, staging_room<team>(sizeof(pipelines))>;
        staging<team, typename format::buffer> out;
    };
    using format = typename shared::format;

    /// Each role waits for the previous kernel by itself, so that the producer can start on B before that.
    static constexpr bool starts_early = true;
    /// A small kernel leaves room beside it, where the next one can start to fetch its weights.
    static constexpr int blocks_per_sm = takes_half(Key) && sizeof(shared) <= half_sm_shared_bytes ? 2 : 1;
    /// It has no transposed panels.
    static constexpr tile_shapes tiles =
        shapes_of<typename stage_shape::template panel<bf16>, typename stage_shape::template panel<bf16>,
                  typename format::template tile<bf16>, typename format::template tile<fp16>,
                  typename format::template tile<float>, typename format::template tile<e4m3>>;

    four_bit_parameters given;

    KITTENS_DEVICE void prepare(const issuer& me) const {
        if (!gathers()) tma::prefetch(me, given.gemm.operands.a[0].map);
        if (given.gemm.results.has_map) tma::prefetch(me, given.gemm.results.d_map.map);
    }

    KITTENS_DEVICE gemm_tile first_task() const {
        return tile_maker<gemm, team>(given.gemm.work, scheduled_step(config)).first();
    }

    KITTENS_DEVICE void operator()(shared& memory, const gemm_tile& first) const {
        team::run([&](const issuer& me) { produce(me, memory, first); }, [&](warpgroup wg) { consume(wg, memory); },
                  [&](courier me) { deliver(me, memory); }, [&](warp loader) { gather(loader, memory); });
    }

private:
    KITTENS_DEVICE bool gathers() const { return given.gemm.operands.a_rows != nullptr; }

    KITTENS_DEVICE void produce(const issuer& me, shared& memory, const gemm_tile& first) const {
        auto queue = memory.tiles.open_writer(me);
        auto in = memory.in.open_writer(me);
        const auto loads_of = [&](const gemm_tile& tile) { return four_bit_loads<Key>(given, tile); };
        produce_tiles<gemm, team>(me, queue, in, given.gemm.work, scheduled_step(config), first, loads_of);
        if (given.gemm.fills_gpu) allow_dependent_launch();
    }

    KITTENS_DEVICE void gather(warp loader, shared& memory) const {
        auto tiles = memory.tiles.open_reader(loader);
        if (!gathers()) {
            for ([[maybe_unused]] const gemm_tile& tile : tiles) continue;  // only to release them
            return;
        }
        auto in = memory.in.open_gatherer(loader);
        wait_for_prior_launch();
        for (const gemm_tile& tile : tiles) gather_rows<config>(loader, in, given, tile);
    }

    KITTENS_DEVICE auto epilogue_in([[maybe_unused]] shared& memory) const {
        if constexpr (Key.requantizes) {
            const gemm_epilogue_inputs& with = given.gemm.epilogue;
            return requantizer{memory.scratch, with.d_scale, with.min_amax,
                               static_cast<int>(given.gemm.results.d.extents[2])};
        } else {
            return no_epilogue{};
        }
    }

    KITTENS_DEVICE void consume(warpgroup wg, shared& memory) const {
        wait_for_prior_launch();
        require_own_header(wg, given.b);
        const auto epilogue = epilogue_in(memory);
        result_sender<gemm, shared, std::remove_const_t<decltype(epilogue)>> out(wg, memory, given.gemm, epilogue);
        auto in = memory.in.open_reader(wg);
        for (const gemm_tile& tile : memory.tiles.open_reader(wg)) {
            sum_tile sums[slabs] = {};
            with_format<Key.main_loops>(
                main_loop_for(given.gemm.operands.kind.a, given.b.header.format),
                [&]<class Rows>(std::type_identity<Rows> /*format*/) { multiply<Rows>(wg, in, tile, sums); });
            KITTENS_ROLLED
            for (int unit = 0; unit < format::units; ++unit) {
                reg_tile<float, 64, format::unit_sums> totals;
                set_columns(totals, 0, sums[0]);
                if constexpr (Key.paired) set_columns(totals, 1, sums[1]);
                out.finish(totals, tile, unit);
                KITTENS_UNROLL
                for (int part = 0; part < out.parts; ++part) out.send_held(part);
                sums[0] = sums[slabs - 1];
            }
        }
    }

    /// Each 64 by 64 weights are widened while the tensor cores multiply the ones before.
    template <class Rows, class Reader>
    KITTENS_DEVICE void multiply(warpgroup wg, Reader& in, const gemm_tile& tile, sum_tile (&sums)[slabs]) const {
        using T = typename Rows::value_type;
        using weight_tile = reg_tile<T, 64, 64>;
        const packed_layout& layout = given.b.layout;
        const int blocks = stage_shape::blocks_in(tile, layout);
        if (blocks == 0) return;
        const auto rows_of = [&](int slab) {
            return Rows(wg, given.b, tile.group,
                        stage_shape::row_block(tile, Key.paired, 2 * slab + wg.index(), layout));
        };
        const Rows rows[] = {rows_of(0), rows_of(slabs - 1)};
        const auto pop = [&] {
            auto stage = in.pop();
            if (gathers()) publish(wg.my_warp());
            return stage;
        };
        weight_tile weights[2] = {};
        in_flight<sum_tile, weight_tile> running{};
        auto spent = pop();  // a stand-in, until there is a stage before this one
        auto stage = std::move(spent);
        KITTENS_ROLLED
        for (int block = 0;;) {
            const int place = block & (stage_shape::depth - 1);
            KITTENS_UNROLL
            for (int slab = 0; slab < slabs; ++slab) {
                auto& words = slot<b_slot>(stage).of[2 * slab + wg.index()];
                const auto packed = rows[slab].read(wg, words, place * layout.block_words);
                KITTENS_UNROLL
                for (int half = 0; half < 2; ++half) {
                    widen(weights[half], packed.codes, half, packed);
                    const bool moves_on = config.step == 64 && half == 1;
                    if (moves_on) spent = std::move(stage), stage = pop();
                    const auto& a = tile_in<typename stage_shape::template panel<T>>(
                        slot<a_slot>(stage), config.step == 64 ? 0 : 2 * place + half);
                    const in_flight<weight_tile> earlier{&weights[1 - half], nullptr, running.mark};
                    running = mma(wg, sums[slab], weights[half], transposed(a), write_mode::accumulate);
                    wait<1>(earlier);
                    // NOLINTNEXTLINE(bugprone-use-after-move): by then it has a stage again
                    if (moves_on || (slab == 0 && half == 0 && place == 0 && block > 0)) spent.release_after_mma();
                }
            }
            if (++block == blocks) break;
            if (place == stage_shape::depth - 1) spent = std::move(stage), stage = pop();
        }
        wait(running);
        if constexpr (slabs > 1) schedule_fence(sums[0]);
        stage.release_after_mma();
        KITTENS_UNROLL
        for (int slab = 0; slab < slabs; ++slab) rows[slab].finish(sums[slab]);
    }

    KITTENS_DEVICE void deliver(courier me, shared& memory) const {
        wait_for_prior_launch();
        const bool gets_totals = config.split == 1 || this_cluster().rank() == format::owner_of(me.consumer());
        for (const gemm_tile& tile : memory.tiles.open_reader(me.my_warp())) {
            KITTENS_ROLLED
            for (int unit = 0; gets_totals && unit < format::units; ++unit) {
                deliver_unit<format>(me, memory.out, given.gemm, tile, unit);
            }
        }
    }
};

}  // namespace kittens::kernels
