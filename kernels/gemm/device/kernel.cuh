// D = A * B^T: the kernel's storage, and the roles that bring its inputs and take its results away.
#pragma once

#include <kittens/kernels/gemm/device/direct_loop.cuh>
#include <kittens/kernels/gemm/device/promoting_loop.cuh>
#include <kittens/kernels/gemm/device/split_sums.cuh>
#include <kittens/kernels/gemm/device/work.cuh>
#include <kittens/kernels/gemm/epilogues.cuh>

namespace kittens::kernels {

template <gemm_config Config, gemm_kind Kind, class Epilogue>
struct gemm_kernel {
    static_assert(why_invalid(Config, Kind) == nullptr,
                  "kittens: change the gemm_config; why_invalid(config) says how");
    static constexpr bool paired = paired_epilogue<Epilogue>;
    static_assert(!paired || Config.tile_n == 256, "kittens: give a paired epilogue tile_n = 256");

    using a_type = element_of<Kind.a>;
    using b_type = element_of<Kind.b>;
    using d_type = element_of<Kind.d>;
    static constexpr int tile_m = Config.tile_m, tile_n = Config.tile_n, tile_k = step_bytes / sizeof(a_type);
    static constexpr int part_n = part_cols(Config), parts = tile_n / part_n, group_n = scale_cols(Config, Kind);
    static constexpr bool has_scales = scales_each_step(Kind), splits = Config.split > 1;

    using team = roles<producer<40>, consumers<tile_m / 64, 232>, cluster_of<cluster_blocks(Config)>>;
    using walk = gemm_walk<Config, tile_k>;
    using part_tile = reg_tile<float, 64, part_n>;
    using a_tile = shared_tile<a_type, Kind.a_transposed ? tile_k : tile_m, Kind.a_transposed ? tile_m : tile_k>;
    using b_tile = shared_tile<b_type, Kind.b_transposed ? tile_k : tile_n, Kind.b_transposed ? tile_n : tile_k>;
    using out_relay = relay<team, d_type, out_cols(Config, Kind)>;

    enum slots { a_slot, b_slot, a_scale_slot, b_scale_slot };
    template <class... Scales>
    using ring_with =
        ring<Config.stages, team, a_tile, std::conditional_t<splits, b_tile, multicast<b_tile>>, gathered<Scales>...>;
    struct split_storage {
        split_sums<Config.split, tile_n> splits[tile_m / 64];
    };
    struct no_storage {};
    struct shared : std::conditional_t<splits, split_storage, no_storage> {
        std::conditional_t<has_scales, ring_with<shared_vector<float, tile_m>, shared_vector<float, tile_n / group_n>>,
                           ring_with<>>
            in{"in"};
        out_relay out;
    };

    // Every tensor has a leading group axis, of stride 0 where the groups share it.
    std::conditional_t<Kind.a_transposed, tensor_map<a_tile, 3>, short_tensor_map<a_tile, 3>> a, a_tail;
    tensor_map<b_tile, 3> b;
    tensor_map<typename out_relay::tile, 3> d_map;
    global_view<d_type, 3> d;
    global_view<const float, 3> a_scale, b_scale;  // unless has_scales, each is one value or has no data
    gemm_work work;
    Epilogue epilogue;
    int tail_row;  // where a_tail starts: a last, partial tile of rows, which TMA would be slow to pad
    write_mode d_mode;
    cache_hint b_hint, d_hint;
    bool has_d_map;
    bool a_scale_in_fours;  // contiguous along M, and aligned
    bool fills_gpu;

    KITTENS_DEVICE void prepare(const issuer& me) const {
        if constexpr (!Kind.a_transposed) tma::prefetch(me, a.map);
        tma::prefetch(me, b);
        if (has_d_map) tma::prefetch(me, d_map);
    }

    KITTENS_DEVICE void operator()(shared& memory) const {
        if (fills_gpu) allow_dependent_launch();
        const auto multiply = [&](warpgroup wg) {
            if constexpr (Kind.summing == gemm_summing::direct) {
                multiply_directly(*this, wg, memory);
            } else {
                multiply_promoting(*this, wg, memory);
            }
        };
        const auto gather = [&]([[maybe_unused]] warp loader) {
            if constexpr (has_scales) {
                a_scale_in_fours ? load_scales<float4>(loader, memory) : load_scales<float>(loader, memory);
            }
        };
        team::run([&](const issuer& me) { load_tiles(me, memory); }, multiply, [&](courier me) { deliver(me, memory); },
                  gather);
    }

    /// The consumer's [64, K] of a stage.
    template <class Stage>
    static KITTENS_DEVICE auto left_of(const Stage& stage, warpgroup wg) {
        return subtile<64, tile_k>(oriented<Kind.a_transposed>(slot<a_slot>(stage)), {wg.index(), 0});
    }
    /// A stage's [K, N].
    template <class Stage>
    static KITTENS_DEVICE auto right_of(const Stage& stage) {
        return oriented<!Kind.b_transposed>(slot<b_slot>(stage));
    }

    /// What `finish` multiplies the sums by.
    KITTENS_DEVICE float tensor_scale() const {
        if constexpr (has_scales || sizeof(a_type) > 1) return 1;
        return (a_scale.data == nullptr ? 1 : *a_scale.data) * (b_scale.data == nullptr ? 1 : *b_scale.data);
    }

    /// Whether this block has the tile's whole sums, which in a split only the first gets.
    static KITTENS_DEVICE bool collect([[maybe_unused]] warpgroup wg, [[maybe_unused]] shared& memory,
                                       [[maybe_unused]] part_tile& sums, [[maybe_unused]] const gemm_tile& tile) {
        if constexpr (splits) {
            return memory.splits[wg.index()].collect(wg, sums, tile.round);
        } else {
            return true;
        }
    }

    /// Turns a tile's sums into its results, one part at a time. A paired epilogue leaves both parts' in the first.
    KITTENS_DEVICE void finish(warpgroup wg, part_tile (&sums)[parts], int part, const gemm_tile& tile,
                               float scale) const {
        map(sums[part], times{}, sums[part], scale);
        const int row = tile.row + 64 * wg.index();
        [[maybe_unused]] const epilogue_place at{tile.group, row, result_col(tile) + part * part_n,
                                                 clamp(tile.end_row - row, 0, 64)};
        if constexpr (paired) {
            map(sums[1], times{}, sums[1], scale);
            epilogue(wg, sums[0], sums[1], at);
        } else if constexpr (!std::is_same_v<Epilogue, no_epilogue>) {
            KITTENS_UNROLL
            for (int piece = 0; piece < part_n / Epilogue::cols; ++piece) {
                auto values = columns<Epilogue::cols>(sums[part], piece);
                epilogue(wg, values, epilogue_place{at.group, at.row, at.col + piece * Epilogue::cols, at.rows});
                set_columns(sums[part], piece, values);
            }
        }
        sync(wg.my_warp());  // or the compiler takes the main loop for divergent
    }

private:
    template <bool Transpose, class Tile>
    static KITTENS_DEVICE auto oriented(const Tile& tile) {
        if constexpr (Transpose) {
            return transposed(tile);
        } else {
            return tile.view();
        }
    }

    static KITTENS_DEVICE int result_col(const gemm_tile& tile) { return paired ? tile.col / 2 : tile.col; }

    KITTENS_DEVICE void load_tiles(const issuer& me, shared& memory) const {
        auto in = memory.in.open_writer(me);
        for (walk list(work); !list.empty(); ++list) {
            const gemm_tile& at = *list;
            const auto push_steps = [&](const auto& rows, int row) {
                KITTENS_ROLLED
                for (int k = at.first_step * tile_k, left = at.steps; left > 0; --left, k += tile_k) {
                    in.push(
                        Kind.a_transposed ? rows.at({at.group, k, row}) : rows.at({at.group, row, k}),
                        Kind.b_transposed ? b.at({at.group, k, at.col}, b_hint) : b.at({at.group, at.col, k}, b_hint));
                }
            };
            // A cluster's block that lies past M loads any rows that exist.
            const int row = Config.cluster > 1 && at.row >= work.m ? 0 : at.row;
            Kind.a_transposed || row < tail_row ? push_steps(a, row) : push_steps(a_tail, row - tail_row);
        }
    }

    /// Past M or N, the last scales serve: they multiply rows and columns that are never stored.
    static KITTENS_DEVICE const float* first_scale(const global_view<const float, 3>& scales, const gemm_tile& tile,
                                                   int row, int rows) {
        // An empty group along K steps past the end, and the caller's last scales may be garbage there.
        alignas(16) static float zeros[4];
        if (tile.first_step >= static_cast<int>(scales.extents[2])) return zeros;
        const int inside = clamp(row, 0, static_cast<int>(scales.extents[1]) - rows);
        return scales.data + scales.offset({tile.group, inside, tile.first_step});
    }

    /// Each lane fetches A's scales a Piece at a time. Its loop shares a scheduler with two consumer warps.
    template <class Piece>
    KITTENS_DEVICE void load_scales(warp loader, shared& memory) const {
        constexpr int piece_rows = sizeof(Piece) / 4, b_rows = Kind.summing == gemm_summing::fine ? 1 : scale_block;
        constexpr int a_pieces = ceil_div(tile_m / piece_rows, 32), b_pieces = ceil_div(tile_n / group_n, 32);
        auto in = memory.in.open_gatherer(loader);
        for (walk list(work); !list.empty(); ++list) {
            const gemm_tile& at = *list;
            const float *a_next[a_pieces], *b_next[b_pieces];
            KITTENS_UNROLL
            for (int i = 0; i < a_pieces; ++i) {
                a_next[i] = first_scale(a_scale, at, at.row + (32 * i + loader.thread()) * piece_rows, piece_rows);
            }
            KITTENS_UNROLL
            for (int i = 0; i < b_pieces; ++i) {
                b_next[i] = first_scale(b_scale, at, (at.col + (32 * i + loader.thread()) * group_n) / b_rows, 1);
            }
            KITTENS_ROLLED
            for (int left = at.steps; left > 0; --left) {
                in.push([&](int piece) { return reinterpret_cast<const Piece*>(a_next[piece / 32]); },
                        [&](int group) { return b_next[group / 32]; });
                KITTENS_UNROLL
                for (int i = 0; i < a_pieces; ++i) a_next[i] += a_scale.strides[2];
                KITTENS_UNROLL
                for (int i = 0; i < b_pieces; ++i) b_next[i] += b_scale.strides[2];
            }
        }
    }

    KITTENS_DEVICE void deliver(courier me, shared& memory) const {
        constexpr int width = paired ? part_n : tile_n;
        auto out = memory.out.open(me);
        if (splits && this_cluster().rank() > 0) return;
        for (walk list(work); !list.empty(); ++list) {
            const gemm_tile& at = *list;
            const int row = at.row + 64 * me.consumer();
            // TMA stops at d's edge, but not at a group's. Past a masked one it may go on, but for few rows should not.
            const int enough_rows = work.by == grouping::masked ? 33 : 64;
            if (has_d_map && (at.end_row >= row + enough_rows || at.end_row == work.m)) {
                out.template deliver<width>(d_map.at({at.group, row, result_col(at)}, d_hint), d_mode);
            } else {
                auto target = d.at({at.group, row, result_col(at)});
                target.extents[0] = at.end_row - row;
                out.template deliver<width>(target, d_mode);
            }
        }
    }
};

}  // namespace kittens::kernels
