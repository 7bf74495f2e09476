// Pieces that the primitives' test kernels share.
#pragma once

#include <kittens/kittens.cuh>
#include <tests/support/device_matrix.cuh>

/// Names the template arguments of the enclosing function in any failure.
#define TRACE_INSTANCE() SCOPED_TRACE(__PRETTY_FUNCTION__)

namespace kittens::test {

template <class Scope>
KITTENS_DEVICE Scope this_scope() {
    if constexpr (std::is_same_v<Scope, warp>) {
        return this_warp();
    } else if constexpr (std::is_same_v<Scope, warpgroup>) {
        return this_warpgroup();
    } else {
        return this_block();
    }
}

template <bool Transpose, class Tile>
KITTENS_DEVICE auto transposed_if(const Tile& tile) {
    if constexpr (Transpose) {
        return transposed(tile);
    } else {
        return tile.view();
    }
}

/// The block fills a shared tile one element at a time, so that no copy under test takes part, and publishes it.
template <class Tile, class T>
KITTENS_DEVICE void set_elements(Tile&& tile, const global_view<T, 2>& from) {
    constexpr int rows = std::remove_cvref_t<Tile>::rows, cols = std::remove_cvref_t<Tile>::cols;
    for (int index = this_block().thread(); index < rows * cols; index += this_block().threads()) {
        tile.set(index / cols, index % cols, from.data[from.offset({index / cols, index % cols})]);
    }
    publish(this_block());
}

/// The block writes a shared tile out one element at a time, between two syncs.
template <class T, class Tile>
KITTENS_DEVICE void get_elements(const global_view<T, 2>& to, const Tile& tile) {
    sync(this_block());
    for (int index = this_block().thread(); index < Tile::rows * Tile::cols; index += this_block().threads()) {
        to.data[to.offset({index / Tile::cols, index % Tile::cols})] = tile.get(index / Tile::cols, index % Tile::cols);
    }
    sync(this_block());
}

template <class Tile, class Result, class Operation>
struct register_kernel {
    using scope = typename Tile::scope;
    using team = warps<scope::warps>;
    struct shared {};
    global_view<typename Tile::value_type, 2> in;
    global_view<typename Result::value_type, 2> out;
    Operation operation;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        const auto group = this_scope<scope>();
        Tile tile;
        load(group, tile, in);
        const Result result = operation(group, tile);
        store(group, out, result);
    }
};

/// Loads `input` into a register Tile, and returns `operation(scope, tile)`, a Result.
template <class Tile, class Result = Tile, class Operation>
matrix in_registers(const matrix& input, Operation operation) {
    const device_matrix<typename Tile::value_type> in(input);
    const device_matrix<typename Result::value_type> out(Result::rows, Result::cols);
    EXPECT_TRUE(runs(register_kernel<Tile, Result, Operation>{in.view(), out.view(), operation}));
    return out.download();
}

}  // namespace kittens::test
