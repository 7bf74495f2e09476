// What a warp brings to the ring with cp.async: each step's scales, and A's rows if a table picks them.
#pragma once

#include <kittens/kernels/gemm/device/operands.cuh>

namespace kittens::kernels {

/// The row of `a` that a row of the product reads. Any will do for padding, or for an entry that is out of range.
KITTENS_DEVICE int source_row(const gemm_operands& given, int row) {
    if (given.a_rows == nullptr) return row;
    const int source = given.a_rows[row], rows = static_cast<int>(given.a_bytes.extents[0]);
    require(source < rows, "a_rows", source, "it must be less than a's rows, or negative for padding");
    return clamp(source, 0, rows - 1);
}

/// Where each lane finds its share of a tile's scales, A's a Piece at a time. Past M or N the last scales serve: they
/// multiply rows and columns that are never stored.
template <gemm_key Key, class Piece>
class scale_sources {
    using tiles = operand_tiles<Key>;
    static constexpr int piece_rows = sizeof(Piece) / 4;  // of FP32 scales
    static constexpr int a_pieces = ceil_div(Key.config.tile_m / piece_rows, 32);
    static constexpr int b_pieces = ceil_div(Key.config.tile_n / tiles::scale_n, 32);

public:
    KITTENS_DEVICE scale_sources(warp loader, const gemm_operands& given, const gemm_tile& tile) : given_(given) {
        const int step = static_cast<int>(static_cast<unsigned>(tile.first_k) / scale_block);
        // For a call with no scales along K, and for a step past its end, where the caller's may be garbage.
        alignas(16) static float ones[4] = {1, 1, 1, 1};
        const bool exist = step < given.a_scale.extents[2];
        KITTENS_UNROLL
        for (int i = 0; i < a_pieces; ++i) {
            const int row = clamp(tile.row + (32 * i + loader.thread()) * piece_rows, 0, given.m - piece_rows);
            a_[i] = exist ? &given.a_scale[{tile.group, piece_rows == 1 ? source_row(given, row) : row, step}] : ones;
        }
        KITTENS_UNROLL
        for (int i = 0; i < b_pieces; ++i) {
            const int col = (32 * i + loader.thread()) * tiles::scale_n;
            const int row =
                Key.paired && col >= tiles::half_n ? tile.b_rows[1] + col - tiles::half_n : tile.b_rows[0] + col;
            b_[i] =
                exist ? &given.b_scale[{tile.group, clamp(row, 0, given.n - 1) >> given.b_scale_shift, step}] : ones;
        }
    }

    /// Starts to copy one step's, and moves on to the next.
    template <class Stage>
    KITTENS_DEVICE void load_next(warp loader, const Stage& stage) {
        load_async(loader, slot<a_scale_slot>(stage),
                   [&](int i) { return reinterpret_cast<const Piece*>(a_[i / 32]); });
        load_async(loader, slot<b_scale_slot>(stage), [&](int i) { return b_[i / 32]; });
        KITTENS_UNROLL
        for (int i = 0; i < a_pieces; ++i) a_[i] += given_.a_scale.strides[2];
        KITTENS_UNROLL
        for (int i = 0; i < b_pieces; ++i) b_[i] += given_.b_scale.strides[2];
    }

private:
    const gemm_operands& given_;
    const float *a_[a_pieces], *b_[b_pieces];
};

struct no_scales {
    KITTENS_DEVICE no_scales(warp /*loader*/, const gemm_operands& /*given*/, const gemm_tile& /*tile*/) {}
    template <class Stage>
    KITTENS_DEVICE void load_next(warp /*loader*/, const Stage& /*stage*/) {}
};

/// The loop shares a scheduler with two consumer warps, so the usual case, Piece = float4, has one of its own.
template <gemm_key Key, class Piece, class Gatherer>
KITTENS_DEVICE void gather_tile(warp loader, Gatherer& in, const gemm_operands& given, const gemm_tile& tile) {
    constexpr int tile_m = Key.config.tile_m;
    const bool picks_rows = std::is_same_v<Piece, float> && given.a_rows != nullptr;
    const row_gather<tile_m> rows(loader, picks_rows ? tile.end_row - tile.row : 0,
                                  [&](int row) { return source_row(given, tile.row + row); });
    std::conditional_t<scales_each_step(Key.kind), scale_sources<Key, Piece>, no_scales> scales(loader, given, tile);
    int64_t byte = int64_t{tile.first_k} * (step_bytes / step_length<Key>(given.kind));
    KITTENS_ROLLED
    for (int left = tile.steps; left > 0; --left, byte += step_bytes) {
        const auto stage = in.claim();
        scales.load_next(loader, stage);
        if (picks_rows) rows.load_async(loader, slot<a_slot>(stage), given.a_bytes, byte);
        in.commit(stage);
    }
}

}  // namespace kittens::kernels
