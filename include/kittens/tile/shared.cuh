// Tiles and vectors in shared memory, and views of them.
#pragma once

#include <kittens/check/require.cuh>
#include <kittens/tile/shared_layout.cuh>

namespace kittens {

namespace detail {

/// Rows by Cols elements of a shared tile, as seen after any transposition.
template <class T, int Rows, int Cols, class Layout, bool Transposed>
struct shared_view {
    using value_type = T;
    using layout = Layout;
    static constexpr int rows = Rows;
    static constexpr int cols = Cols;
    static constexpr bool is_transposed = Transposed;

    uint32_t start;
    /// The low word of the K-major descriptor. It is kept beside `start` so that it can be worked out ahead of use.
    uint32_t descriptor = static_cast<uint32_t>(Layout::template descriptor<false>(start));

    static KITTENS_HOST_DEVICE constexpr uint32_t offset(int row, int col) {
        return Transposed ? Layout::offset(col, row * sizeof(T)) : Layout::offset(row, col * sizeof(T));
    }
    KITTENS_DEVICE uint32_t address(int row, int col) const { return Layout::swizzled(start + offset(row, col)); }

    KITTENS_DEVICE shared_view view() const { return *this; }
    KITTENS_DEVICE T get(int row, int col, KITTENS_CALLER) const {
        require_inside(row, col, where);
        return ptx::load_shared<T>(address(row, col));
    }
    KITTENS_DEVICE void set(int row, int col, T value, KITTENS_CALLER) const {
        require_inside(row, col, where);
        ptx::store_shared(address(row, col), value);
    }

    static KITTENS_DEVICE void require_inside(int row, int col, site where) {
        require(static_cast<unsigned>(row) < Rows, "the row", row, "it must lie inside the shared tile", where);
        require(static_cast<unsigned>(col) < Cols, "the column", col, "it must lie inside the shared tile", where);
        check::at(where);
    }
};

/// A shared tile, or a view of one.
template <class T>
concept shared_matrix = requires(const T& tile) {
    tile.view().start;
};

template <class Tile>
using view_of = decltype(std::declval<const Tile&>().view());

/// A copy would lie in the thread's own memory, which shared-memory instructions cannot reach.
template <class Copied>
KITTENS_DEVICE auto refuse_copy() {
    static_assert(Copied::bytes == 0,
                  "kittens: shared memory cannot be copied; name it by reference, as in auto& tile");
}

}  // namespace detail

/// A matrix in shared memory. Its type fixes the swizzle, the alignment, the TMA box and the WGMMA descriptor.
template <element T, int Rows, int Cols, swizzle Swizzle = detail::widest_swizzle(Cols * sizeof(T))>
class alignas(8 * static_cast<int>(Swizzle)) shared_tile {
    static_assert(Rows > 0 && Rows % 8 == 0, "kittens: make a shared tile's Rows a multiple of 8");
    static_assert(Cols > 0 && Cols * sizeof(T) % static_cast<int>(Swizzle) == 0,
                  "kittens: make a shared tile's row a multiple of 16 bytes, and of its swizzle's width");

public:
    using value_type = T;
    using layout = detail::panel_layout<Rows, static_cast<int>(Swizzle)>;
    static constexpr int rows = Rows;
    static constexpr int cols = Cols;
    static constexpr int bytes = Rows * Cols * sizeof(T);

    shared_tile() = default;
    KITTENS_DEVICE shared_tile(const shared_tile& /*other*/) { detail::refuse_copy<shared_tile>(); }
    shared_tile& operator=(const shared_tile&) = delete;

    KITTENS_DEVICE detail::shared_view<T, Rows, Cols, layout, false> view() const {
        return {detail::ptx::shared_address(this)};
    }
    KITTENS_DEVICE T get(int row, int col, KITTENS_CALLER) const { return view().get(row, col, where); }
    KITTENS_DEVICE void set(int row, int col, T value, KITTENS_CALLER) { view().set(row, col, value, where); }

private:
    unsigned char storage_[bytes];
};

/// Size contiguous values in shared memory.
template <class T, int Size>
class alignas(128) shared_vector {
    static_assert(Size > 0, "kittens: make a shared vector's Size positive");

public:
    using value_type = T;
    static constexpr int size = Size;
    static constexpr int bytes = Size * sizeof(T);

    shared_vector() = default;
    KITTENS_DEVICE shared_vector(const shared_vector& /*other*/) { detail::refuse_copy<shared_vector>(); }
    shared_vector& operator=(const shared_vector&) = delete;

    KITTENS_DEVICE T get(int index, KITTENS_CALLER) const { return detail::ptx::load_shared<T>(address(index, where)); }
    KITTENS_DEVICE void set(int index, T value, KITTENS_CALLER) {
        detail::ptx::store_shared(address(index, where), value);
    }

private:
    KITTENS_DEVICE uint32_t address(int index, detail::site where) const {
        require(static_cast<unsigned>(index) < Size, "the index", index, "it must lie inside the shared vector", where);
        detail::check::at(where);
        return detail::ptx::shared_address(&values_[index]);
    }

    T values_[Size];
};

/// A view of the tile with rows and columns exchanged. Nothing moves.
template <detail::shared_matrix Tile>
KITTENS_DEVICE auto transposed(const Tile& tile) {
    using whole = detail::view_of<Tile>;
    return detail::shared_view<typename Tile::value_type, Tile::cols, Tile::rows, typename Tile::layout,
                               !whole::is_transposed>{tile.view().start, tile.view().descriptor};
}

/// A view of one piece of the tile, when that is cut into pieces of Rows by Cols. `piece` counts pieces.
template <int Rows, int Cols, detail::shared_matrix Tile>
KITTENS_DEVICE auto subtile(const Tile& tile, position piece, KITTENS_CALLER) {
    using whole = detail::view_of<Tile>;
    using value_type = typename Tile::value_type;
    constexpr int stored_rows = whole::is_transposed ? Cols : Rows;
    constexpr int stored_bytes = (whole::is_transposed ? Rows : Cols) * sizeof(value_type);
    constexpr int width = Tile::layout::width;
    static_assert(Tile::rows % Rows == 0 && Tile::cols % Cols == 0,
                  "kittens: choose a sub-tile shape that divides the tile");
    static_assert(
        stored_rows % 8 == 0 && stored_bytes % 16 == 0 && (stored_bytes % width == 0 || width % stored_bytes == 0),
        "kittens: give a sub-tile a multiple of 8 rows, and a row of at least 16 bytes that divides the "
        "swizzle's width or is a multiple of it");
    require(static_cast<unsigned>(piece.row) < Tile::rows / Rows, "the sub-tile's row", piece.row,
            "it must count pieces inside the tile", where);
    require(static_cast<unsigned>(piece.col) < Tile::cols / Cols, "the sub-tile's column", piece.col,
            "it must count pieces inside the tile", where);
    const uint32_t offset = whole::offset(piece.row * Rows, piece.col * Cols);
    return detail::shared_view<value_type, Rows, Cols, typename Tile::layout, whole::is_transposed>{
        tile.view().start + offset, tile.view().descriptor + offset / 16};
}

}  // namespace kittens
