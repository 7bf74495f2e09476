// D = A * B^T, in persistent blocks that have four roles:
//
//     producer     one thread; works out the block's tiles, queues them, and loads A and B by TMA
//     gatherer     one warp; copies each step's scales, and A's rows if a table picks them
//     consumers    one or two warpgroups; multiply, and run the epilogue
//     store warps  one for each consumer; fetch the epilogue's vectors, and write the results
#pragma once

#include <kittens/kernels/gemm/device/direct_loop.cuh>
#include <kittens/kernels/gemm/device/promoting_loop.cuh>
#include <kittens/kernels/gemm/device/stores.cuh>
#include <kittens/kernels/gemm/device/tiles.cuh>

namespace kittens::kernels {

/// The gatherer needs more registers for fine scales. Consumers with few sums ask for no more than they start with, so
/// that two blocks can share an SM.
template <gemm_key Key, int Producer = (Key.kind.summing == gemm_summing::fine && !Key.paired ? 56 : 40)>
using gemm_team = roles<producer<Producer>,
                        consumers<consumers_of(Key.config), (sum_cols(Key.config) > 32 ? 252 - Producer / 2 : 168)>,
                        cluster_of<cluster_blocks(Key.config)>>;

/// All the storage but the results' staging, which gets what is left.
template <gemm_key Key, int Stages>
struct gemm_pipelines {
    using team = gemm_team<Key>;
    [[no_unique_address]] split_sums<Key> split;
    /// The widest tiles leave no room for the next two members but in this one's padding.
    [[no_unique_address]] typename operand_tiles<Key>::template ring_of<team, Stages> in{"in"};
    /// For the consumers, their store warps and the gatherer. With a short K the producer is several tiles ahead,
    /// and the store warps are one behind. Each entry's barriers delay the start.
    task_ring<gemm_tile, warps<team::consumer_warps + team::consumer_count + 1>, 6> tiles{"tiles"};
    global_sum stream[team::consumer_count];
};

/// The configuration's stages, or fewer if the least staging would not fit beside them.
template <gemm_key Key, int Stages = Key.config.stages>
KITTENS_HOST_DEVICE constexpr int stages_that_fit() {
    constexpr int room = staging_room<gemm_team<Key>>(sizeof(gemm_pipelines<Key, Stages>));
    if constexpr (Stages > 2 && room < result_format<Key, 0>::bytes) {
        return stages_that_fit<Key, Stages - 1>();
    } else {
        return Stages;
    }
}

/// With `Key.kind.d` given, Epilogue is the only one.
template <gemm_key Key, class Epilogue = no_epilogue>
struct gemm_kernel {
    static_assert(why_invalid_key(Key) == nullptr, "kittens: change the gemm_config; why_invalid(config) says how");
    static_assert(!paired_epilogue<Epilogue> || Key.config.tile_n == 256,
                  "kittens: give a paired epilogue tile_n = 256");
    static_assert(Key.config.swap == 0 || std::is_same_v<Epilogue, no_epilogue>,
                  "kittens: give an epilogue of your own a configuration with swap = 0");

    using team = gemm_team<Key>;
    static constexpr int stages = stages_that_fit<Key>();
    using pipelines = gemm_pipelines<Key, stages>;
    struct shared : pipelines {
        using format = result_format<Key, staging_room<team>(sizeof(pipelines))>;
        staging<team, typename format::buffer> out;
    };
    using format = typename shared::format;

    /// Each role waits for the previous kernel by itself, so that the producer can start on B before that.
    static constexpr bool starts_early = true;
    /// A small kernel leaves room beside it, where the next one can start to fetch its weights.
    static constexpr int blocks_per_sm =
        has_few_registers(Key.config, Key.kind) && sizeof(shared) <= half_sm_shared_bytes ? 2 : 1;
    static constexpr tile_shapes tiles =
        shapes_of<typename operand_tiles<Key>::template panel<Key.config.tile_m>,
                  typename operand_tiles<Key>::template panel<operand_tiles<Key>::half_n>,
                  typename format::template tile<bf16>, typename format::template tile<fp16>,
                  typename format::template tile<float>, typename format::template tile<e4m3>>;

    gemm_parameters given;
    [[no_unique_address]] Epilogue epilogue = {};

    KITTENS_DEVICE void prepare(const issuer& me) const {
        tma::prefetch(me, given.operands.b.map);
        if (given.operands.a_rows == nullptr) tma::prefetch(me, given.operands.a[0].map);
        if (given.results.has_map) tma::prefetch(me, given.results.d_map.map);
    }

    KITTENS_DEVICE gemm_tile first_task() const {
        return tile_maker<Key, team>(given.work, step_length<Key>(given.operands.kind)).first();
    }

    KITTENS_DEVICE void operator()(shared& memory, const gemm_tile& first) const {
        // Left to itself the compiler would call the largest consumers, and ptxas then serialises their products.
        team::run([&](const issuer& me) { produce(me, memory, first); },
                  [&](warpgroup wg) __attribute__((always_inline)) { consume(wg, memory); },
                  [&](courier me) { deliver(me, memory); }, [&](warp loader) { gather(loader, memory); });
    }

private:
    KITTENS_DEVICE void produce(const issuer& me, shared& memory, const gemm_tile& first) const {
        auto queue = memory.tiles.open_writer(me);
        auto in = memory.in.open_writer(me);
        const auto loads_of = [&](const gemm_tile& tile) { return operand_loads<Key, stages>(given.operands, tile); };
        produce_tiles<Key, team>(me, queue, in, given.work, step_length<Key>(given.operands.kind), first, loads_of);
    }

    KITTENS_DEVICE void gather(warp loader, shared& memory) const {
        auto tiles = memory.tiles.open_reader(loader);
        if (!scales_each_step(Key.kind) && given.operands.a_rows == nullptr) {
            for ([[maybe_unused]] const gemm_tile& tile : tiles) continue;  // only to release them
            return;
        }
        auto in = memory.in.open_gatherer(loader);
        wait_for_prior_launch();
        for (const gemm_tile& tile : tiles) {
            if (scales_each_step(Key.kind) && given.operands.a_scale_in_fours) {
                gather_tile<Key, float4>(loader, in, given.operands, tile);
            } else {
                gather_tile<Key, float>(loader, in, given.operands, tile);
            }
        }
    }

    KITTENS_DEVICE void consume(warpgroup wg, shared& memory) const {
        wait_for_prior_launch();
        if (given.fills_gpu) allow_dependent_launch();
        result_sender<Key, shared, Epilogue> out(wg, memory, given, epilogue);
        auto tiles = memory.tiles.open_reader(wg);
        auto in = memory.in.open_reader(wg);
        if constexpr (Key.kind.summing == gemm_summing::direct) {
            multiply_directly<Key>(wg, given.operands, tiles, in, out);
        } else {
            multiply_promoting<Key, team>(wg, given.operands, tiles, in, out);
        }
    }

    KITTENS_DEVICE void deliver(courier me, shared& memory) const {
        wait_for_prior_launch();
        const bool gets_totals = Key.config.split == 1 || this_cluster().rank() == format::owner_of(me.consumer());
        for (const gemm_tile& tile : memory.tiles.open_reader(me.my_warp())) {
            KITTENS_ROLLED
            for (int unit = 0; gets_totals && unit < format::units; ++unit) {
                deliver_unit<format>(me, memory.out, given, tile, unit);
            }
        }
    }
};

}  // namespace kittens::kernels
