// Changing a register tile's element type or orientation.
#pragma once

#include <kittens/ops/map.cuh>

namespace kittens {

namespace detail {

/// Joins one 16-bit half from each of two lanes of the calling thread's row.
KITTENS_DEVICE uint32_t gather_halves(uint32_t word, int low_from, int high_from, int half) {
    const int row_start = lane() & ~3;
    const uint32_t low = ptx::shuffle(word, row_start + low_from) >> 16 * half;
    const uint32_t high = ptx::shuffle(word, row_start + high_from) >> 16 * half;
    return (low & 0xFFFF) | high << 16;
}

/// The thread's own four values among the 16 columns of an FP8 run's group.
template <class To, class Wide>
KITTENS_DEVICE uint32_t pack_two_runs(const Wide& tile, run_index run) {
    const auto pair = [&](int group) {
        const run_index from{run.slab, 2 * run.group + group, run.half};
        return ptx::pack<To>(get_value(tile, from, 0), get_value(tile, from, 1));
    };
    return pair(0) | pair(1) << 16;
}

template <class Narrow, class Wide>
KITTENS_DEVICE void narrow_to_fp8(Narrow& result, const Wide& tile) {
    const int quarter = lane() & 3, first = quarter % 2 * 2;
    for_each_run<Narrow>([&](run_index run) {
        const uint32_t mine = pack_two_runs<typename Narrow::value_type>(tile, run);
        *words_of(result, run) = gather_halves(mine, first, first + 1, quarter / 2);
    });
}

template <class Wide, class Narrow>
KITTENS_DEVICE void widen_from_fp8(Wide& result, const Narrow& tile) {
    const int quarter = lane() & 3;
    for_each_run<Narrow>([&](run_index run) {
        const uint32_t word = gather_halves(*words_of(tile, run), quarter / 2, quarter / 2 + 2, quarter % 2);
        const auto value = [&](int index) { return ptx::unpack<typename Narrow::value_type>(word, index); };
        set_pair(result, {run.slab, 2 * run.group, run.half}, value(0), value(1));
        set_pair(result, {run.slab, 2 * run.group + 1, run.half}, value(2), value(3));
    });
}

}  // namespace detail

/// The tile with each element rounded to the nearest To. FP8 saturates at its largest finite value.
template <element To, class From, int Rows, int Cols, class Scope>
KITTENS_DEVICE reg_tile<To, Rows, Cols, Scope> convert(Scope scope, const reg_tile<From, Rows, Cols, Scope>& tile) {
    reg_tile<To, Rows, Cols, Scope> result;
    if constexpr (std::is_same_v<To, From>) {
        result = tile;
    } else if constexpr (sizeof(To) == 1 && sizeof(From) == 1) {
        detail::narrow_to_fp8(result, convert<float>(scope, tile));
    } else if constexpr (sizeof(To) == 1) {
        detail::narrow_to_fp8(result, tile);
    } else if constexpr (sizeof(From) == 1) {
        detail::widen_from_fp8(result, tile);
    } else {
        map(
            result, [](float value) { return value; }, tile);
    }
    return result;
}

/// A `convert` to FP8 that moves nothing between threads, and so reorders every 16 columns as 0, 1, 8, 9, 2, 3, 10, 11
/// and so on. A product of two operands that are both in this order along K is unchanged.
template <detail::one_of<e4m3, e5m2> To, int Rows, int Cols, class Scope>
KITTENS_DEVICE reg_tile<To, Rows, Cols, Scope> convert_interleaved(const reg_tile<float, Rows, Cols, Scope>& tile) {
    reg_tile<To, Rows, Cols, Scope> result;
    detail::for_each_run<decltype(result)>(
        [&](detail::run_index run) { *detail::words_of(result, run) = detail::pack_two_runs<To>(tile, run); });
    return result;
}

/// A warp's tile with rows and columns exchanged. A warpgroup stores to, or loads from, `transposed(shared_tile)`.
template <class T, int Rows, int Cols>
KITTENS_DEVICE reg_tile<T, Cols, Rows, warp> transpose(warp scope, const reg_tile<T, Rows, Cols, warp>& tile) {
    using result_type = reg_tile<T, Cols, Rows, warp>;
    result_type result;
    if constexpr (sizeof(T) == 1) {
        result = convert<T>(scope, transpose(scope, convert<fp16>(scope, tile)));
    } else {
        detail::for_each_run<result_type>([&](detail::run_index run) {
            const auto* from = detail::words_of(tile, {run.group / 2, 2 * run.slab + run.half, run.group % 2});
            auto* to = detail::words_of(result, run);
            if constexpr (sizeof(T) == 2) {
                *to = detail::ptx::transpose_matrix(*from);
            } else {
                // The instruction moves 16-bit elements, so floats go as their low and their high halves.
                const auto first = detail::bit_cast<uint32_t>(from[0]), second = detail::bit_cast<uint32_t>(from[1]);
                const uint32_t low = detail::ptx::transpose_matrix((first & 0xFFFF) | second << 16);
                const uint32_t high = detail::ptx::transpose_matrix(first >> 16 | (second & 0xFFFF0000));
                to[0] = detail::bit_cast<float>((low & 0xFFFF) | high << 16);
                to[1] = detail::bit_cast<float>(low >> 16 | (high & 0xFFFF0000));
            }
        });
    }
    return result;
}

}  // namespace kittens
