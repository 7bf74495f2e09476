// Element-wise operations on register tiles and vectors.
#pragma once

#include <kittens/base/math.cuh>
#include <kittens/ops/arithmetic.cuh>
#include <kittens/tile/registers.cuh>

namespace kittens {

namespace detail {

template <class Scope>
struct coordinates_of {
    Scope scope;
};
template <class Scope>
struct diagonals_of {
    int my_first;
};

template <class Operand>
KITTENS_DEVICE auto operand_value(const Operand& operand, run_index run, int index) {
    if constexpr (in_registers<Operand>) {
        return get_value(operand, run, index);
    } else {
        return operand;
    }
}
template <class Scope>
KITTENS_DEVICE position operand_value(const coordinates_of<Scope>& operand, run_index run, int index) {
    const position first = my_position(operand.scope, run);
    return {first.row, first.col + index};
}
template <class Scope>
KITTENS_DEVICE int operand_value(const diagonals_of<Scope>& operand, run_index run, int index) {
    const position step = run_position<Scope::warps, 2>(run, 0, 0);
    return operand.my_first + (step.row - step.col - index);
}

template <class T>
concept in_shared_memory = requires {
    typename T::value_type;
    &T::get;
    &T::set;
};

template <class Result, class Operand>
KITTENS_DEVICE auto check_operand() {
    static_assert(!in_shared_memory<Operand>, "kittens: map works on registers; load the shared tile or vector first");
    if constexpr (in_registers<Operand>) {
        static_assert(std::is_same_v<typename Operand::scope, typename Result::scope>,
                      "kittens: give map operands that all belong to a warp, or all to a warpgroup");
        static_assert((Operand::rows == 1 || Operand::rows == Result::rows) &&
                          (Operand::cols == 1 || Operand::cols == Result::cols),
                      "kittens: give map operands of the result's shape, or a row_vector or col_vector that fits it");
    }
    if constexpr (register_tile<Operand>) {
        static_assert(Operand::run_length == 2, "kittens: convert an FP8 tile to a wider type before mapping it");
    }
}

}  // namespace detail

/// An operand of `map` that passes each element's `position`. For a vector, only the axis it runs along is meaningful.
template <detail::tile_scope Scope>
KITTENS_DEVICE detail::coordinates_of<Scope> coordinates(Scope scope) {
    return {scope};
}
/// An operand of `map` that passes `offset + row - col`. A thread computes what depends only on that once a diagonal.
template <detail::tile_scope Scope>
KITTENS_DEVICE detail::diagonals_of<Scope> diagonals(Scope scope, int offset) {
    const position mine = detail::my_position(scope, {0, 0, 0});
    return {detail::ptx::opaque(offset + mine.row - mine.col)};
}

/// Sets each element of `result` to `function(operands...)`, computed in float. An operand is a tile, a vector (which
/// repeats along its other axis), `coordinates`, `diagonals` or any other value; `result` may be one of them.
template <detail::in_registers Result, class Function, class... Operands>
KITTENS_DEVICE void map(Result& result, Function&& function, const Operands&... operands) {
    detail::check_operand<Result, Result>();
    (detail::check_operand<Result, Operands>(), ...);
    static_assert(std::is_invocable_r_v<float, Function&, decltype(detail::operand_value(operands, {}, 0))...>,
                  "kittens: give map a function that takes one value for each operand, and returns the new element");
    detail::for_each_run<Result>([&](detail::run_index run) {
        const float first = function(detail::operand_value(operands, run, 0)...);
        if constexpr (Result::cols == 1) {
            result.words[run.slab][run.half] = first;
        } else {
            detail::set_pair(result, run, first, function(detail::operand_value(operands, run, 1)...));
        }
    });
}

template <detail::in_registers Result>
KITTENS_DEVICE void fill(Result& result, float value) {
    map(result, [=] { return value; });
}

/// Arithmetic in place. The operand is a tile, a vector or a number, as for `map`.
template <detail::in_registers Result, class Operand>
KITTENS_DEVICE Result& operator+=(Result& result, const Operand& operand) {
    map(
        result, [](float a, float b) { return a + b; }, result, operand);
    return result;
}
template <detail::in_registers Result, class Operand>
KITTENS_DEVICE Result& operator-=(Result& result, const Operand& operand) {
    map(
        result, [](float a, float b) { return a - b; }, result, operand);
    return result;
}
template <detail::in_registers Result, class Operand>
KITTENS_DEVICE Result& operator*=(Result& result, const Operand& operand) {
    map(
        result, [](float a, float b) { return a * b; }, result, operand);
    return result;
}
template <detail::in_registers Result, class Operand>
KITTENS_DEVICE Result& operator/=(Result& result, const Operand& operand) {
    map(
        result, [](float a, float b) { return a / b; }, result, operand);
    return result;
}

/// Calls `use(row, value)` once for each row. Threads that share rows take one each, so the calls run side by side.
template <int Rows, class Scope, class Use>
KITTENS_DEVICE void for_each_row(Scope scope, const col_vector<Rows, Scope>& vector, Use&& use) {
    const int quarter = detail::lane() & 3;
    if (quarter >= 2) return;
    detail::for_each_run<col_vector<Rows, Scope>>([&](detail::run_index run) {
        if (run.half != 0) return;
        const auto& pair = vector.words[run.slab];
        use(detail::my_position(scope, run).row + 8 * quarter, quarter == 0 ? pair[0] : pair[1]);
    });
}

/// The columns from `begin` up to, but not including, `end`.
struct column_range {
    int begin = 0;
    int end = INT32_MAX;
};

/// Sets the elements of each row outside `keep(row)`, a `column_range`, to `value`. This is cheaper than a `map` over
/// coordinates, which serves for any other mask.
template <detail::register_tile Tile, class Keep>
KITTENS_DEVICE void mask(typename Tile::scope scope, Tile& tile, Keep&& keep, float value) {
    detail::check_operand<Tile, Tile>();
    const int my_first = detail::my_position(scope, {0, 0, 0}).col;
    detail::for_each_run<col_vector<Tile::rows, typename Tile::scope>>([&](detail::run_index run) {
        const column_range kept = keep(detail::my_position(scope, run).row);
        // A bit for each of the thread's elements. One instruction turns seven of them into predicates.
        const auto bits_before = [&](int col, int first_group) {
            const int from_mine = clamp(col, 0, Tile::cols) + 8 - my_first - 8 * first_group;
            const int count = clamp((from_mine >> 3) * 2 - 2 + clamp(from_mine & 7, 0, 2), 0, 32);
            return static_cast<uint32_t>((uint64_t{1} << count) - 1);
        };
        KITTENS_UNROLL
        for (int first = 0; first < Tile::groups; first += 16) {
            const uint32_t bits = bits_before(kept.end, first) & ~bits_before(kept.begin, first);
            const auto masked = [&](int index) {
                const bool is_kept = (bits & 1u << (2 * (run.group - first) + index)) != 0;
                return is_kept ? detail::get_value(tile, run, index) : value;
            };
            KITTENS_UNROLL
            for (run.group = first; run.group < first + 16 && run.group < Tile::groups; ++run.group) {
                detail::set_pair(tile, run, masked(0), masked(1));
            }
        }
    });
}

}  // namespace kittens
