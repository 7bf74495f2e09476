// The epilogue of the library's own kernels, whose parts are chosen at run time. The store warp fetches its vectors
// into shared memory while the products run, so that a bias or scales cost the consumer one instruction an element.
#pragma once

#include <kittens/kernels/gemm/device/gathering.cuh>
#include <kittens/kernels/gemm/epilogues.cuh>

namespace kittens::kernels {

/// Element `index` of an fp32, bf16 or fp16 array if it is `wanted`, and otherwise 0. It reads 16 bits at a time, so
/// that it has no branch and many can be in flight.
KITTENS_DEVICE float read_float(const void* data, int64_t index, dtype type, bool wanted) {
    const bool is_wide = type == dtype::fp32;
    const uint16_t* const source = static_cast<const uint16_t*>(data) + (is_wide ? 2 * index : index);
    const uint16_t first = wanted ? source[0] : 0, second = wanted && is_wide ? source[1] : 0;
    if (type == dtype::fp16) return static_cast<float>(same_bits<fp16>(first));
    return same_bits<float>(is_wide ? uint32_t{second} << 16 | first : uint32_t{first} << 16);
}

/// Calls `change(piece, its first column)` for each Piece of the tile's columns, in a loop that stays rolled, which
/// keeps a long `change` from being compiled many times. Registers cannot be indexed, so the pieces rotate.
template <int Piece, int Cols, class Change>
KITTENS_DEVICE void change_pieces(reg_tile<float, 64, Cols>& tile, Change&& change) {
    KITTENS_ROLLED
    for (int first = 0; first < Cols; first += Piece) {
        auto piece = columns<Piece>(tile, 0);
        change(piece, first);
        KITTENS_UNROLL
        for (int next = 1; next < Cols / Piece; ++next) set_columns(tile, next - 1, columns<Piece>(tile, next));
        set_columns(tile, Cols / Piece - 1, piece);
    }
}

/// For Cols columns of a consumer's sums. If Swapped, those are rows of d. If Paired, their halves are gate and up, and
/// the results replace the first. The long steps take Piece columns at a time.
template <int Cols, bool Swapped, bool Paired, epilogue_reach Reach, int Piece>
struct fused_epilogue {
    static constexpr int result_cols = Paired ? Cols / 2 : Cols;
    static constexpr int d_rows = Swapped ? result_cols : 64, d_cols = Swapped ? 64 : result_cols;
    static constexpr int b_rows = Paired ? 2 * d_cols : d_cols;
    static constexpr bool requantizes = Reach == epilogue_reach::requantizing;

    struct alignas(8) scale_and_bias {
        float scale, bias;
    };
    struct vectors {
        shared_vector<float, d_rows> row_scale, row_weight;
        shared_vector<scale_and_bias, b_rows> columns;
    };

    /// The store warp's part. What lies outside d becomes zero, so that it cannot raise a requantised row's scale.
    static KITTENS_DEVICE void fetch(warp me, vectors& to, const gemm_parameters& given, const gemm_tile& tile,
                                     epilogue_place at) {
        const gemm_epilogue_inputs& from = given.epilogue;
        KITTENS_ROLLED
        for (int index = me.thread(); index < d_rows; index += 32) {
            const int row = at.row + index;
            const bool has_scale = index < at.rows && from.row_scale.data != nullptr;
            const float weight = index < at.rows && from.row_weights != nullptr ? from.row_weights[row] : 1;
            to.row_scale.set(index, has_scale ? from.row_scale[{at.group, source_row(given.operands, row)}] : 1);
            to.row_weight.set(index, weight);
        }
        KITTENS_ROLLED
        for (int index = me.thread(); index < b_rows; index += 32) {
            const int half = Paired && index >= d_cols ? 1 : 0, col = at.col + index - half * d_cols;
            const int row = tile.b_rows[half] + (col - tile.col);
            const bool exists = col < static_cast<int>(given.results.d.extents[2]);
            const float scale = exists && from.col_scale.data != nullptr ? from.col_scale[{at.group, row}] : 1;
            const float bias = read_float(from.bias.data, from.bias.offset({at.group, row}), from.bias_type,
                                          exists && from.bias.data != nullptr);
            to.columns.set(index, {scale, bias});
        }
    }

    /// The consumer's part.
    static KITTENS_DEVICE void apply(warpgroup wg, reg_tile<float, 64, Cols>& sums, const vectors& fetched,
                                     const gemm_parameters& given, epilogue_place at) {
        const gemm_epilogue_inputs& with = given.epilogue;
        if constexpr (Swapped && Paired) {
            KITTENS_UNROLL
            for (int half = 0; half < 2 && with.is_affine; ++half) {
                auto slab = columns<result_cols>(sums, half);
                scale_and_add(wg, slab, fetched, 64 * half);
                set_columns(sums, half, slab);
            }
        } else if (with.is_affine) {
            scale_and_add(wg, sums, fetched, 0);
        }
        auto x = columns<result_cols>(sums, 0);
        if constexpr (Paired) {
            map(
                x, [](float gate, float up) { return fast::silu(gate) * up; }, x, columns<result_cols>(sums, 1));
        }
        if constexpr (Reach != epilogue_reach::linear) {
            const bool activates = !Paired && with.function != activation::none;
            if (activates || with.residual.data != nullptr) {
                change_pieces<Piece>(x, [&](auto& piece, int first) {
                    if (activates) activate(piece, with.function);
                    if (with.residual.data != nullptr) add_residual(wg, piece, given, at, first);
                });
            }
        }
        if (with.row_weights != nullptr) x *= of_rows<result_cols>(wg, fetched.row_weight);
        if constexpr (requantizes && !Swapped) {  // swapped, that takes both consumers
            if (with.d_scale.data != nullptr) {
                change_pieces<requantize_epilogue::cols>(x, [&](auto& piece, int first) {
                    requantize_epilogue{with.d_scale, with.min_amax}(wg, piece,
                                                                     {at.group, at.row, at.col + first, at.rows});
                });
            }
        }
        set_columns(sums, 0, x);
    }

private:
    /// One value for each row of d, along whichever axis of the sums that is.
    template <int Width>
    static KITTENS_DEVICE auto of_rows(warpgroup wg, const shared_vector<float, d_rows>& from) {
        std::conditional_t<Swapped, row_vector<Width>, col_vector<64>> vector;
        load(wg, vector, from);
        return vector;
    }

    template <class Tile>
    static KITTENS_DEVICE void scale_and_add(warpgroup wg, Tile& x, const vectors& fetched, int first) {
        const auto affine = [&](float value, float row_scale, position at) {
            const scale_and_bias column = fetched.columns.get(first + (Swapped ? at.row : at.col));
            return fmaf(value * row_scale, column.scale, column.bias);
        };
        map(x, affine, x, of_rows<Tile::cols>(wg, fetched.row_scale), coordinates(wg));
    }

    template <class Tile>
    static KITTENS_DEVICE void activate(Tile& x, activation function) {
        // As in fast::gelu and fast::silu, which are both x times a sigmoid.
        const bool is_gelu = function == activation::gelu;
        const float linear = is_gelu ? -2.302208198f : -1.442695041f, cubic = is_gelu ? -0.102943240f : 0;
        const auto either = [&](float value) {
            return value *
                   fast::reciprocal(1 + fast::exp2(value * fmaf(minimum{}(value * value, 1e30f), cubic, linear)));
        };
        map(x, either, x);
    }

    template <class Tile>
    static KITTENS_DEVICE void add_residual(warpgroup wg, Tile& x, const gemm_parameters& given, epilogue_place at,
                                            int first) {
        const global_view<const void, 3>& residual = given.epilogue.residual;
        const int cols = static_cast<int>(residual.extents[2]) - at.col;
        const int64_t corner = residual.offset({at.group, at.row, at.col});
        // With the type fixed, each element is one load, and a piece's are all in flight together.
        const auto add_as = [&]<class T>(const T* values, auto widen) {
            const auto add = [&](float value, position in_piece) {
                const int row = Swapped ? first + in_piece.col : in_piece.row,
                          col = Swapped ? in_piece.row : first + in_piece.col;
                const int64_t index = corner + row * residual.strides[1] + col * residual.strides[2];
                return value + widen(row < at.rows && col < cols ? values[index] : T{});
            };
            map(x, add, x, coordinates(wg));
        };
        const dtype type = given.results.type;
        if (type == dtype::fp32)
            return add_as(static_cast<const float*>(residual.data), [](float value) { return value; });
        add_as(static_cast<const uint16_t*>(residual.data), [&](uint16_t bits) {
            return type == dtype::fp16 ? static_cast<float>(same_bits<fp16>(bits))
                                       : same_bits<float>(uint32_t{bits} << 16);
        });
    }
};

}  // namespace kittens::kernels
