// Gathering, scattering and trimming the rows of a shared tile.
#pragma once

#include <kittens/base/math.cuh>
#include <kittens/ops/global_access.cuh>
#include <kittens/ops/map.cuh>

namespace kittens {

/// Up to Rows row numbers in a warp's registers, for gathering the same rows of a matrix again and again as a loop goes
/// along them. Each 512 bytes then take three instructions.
template <int Rows>
class row_gather {
    static_assert(Rows % 16 == 0, "kittens: give a row_gather a multiple of 16 rows");

public:
    /// Row `i` of a tile, for `i < count`, will be row `index(i)` of the matrix. The others may hold anything.
    template <class Index>
    KITTENS_DEVICE row_gather(warp /*scope*/, int count, const Index& index) : count_(clamp(count, 0, Rows)) {
        KITTENS_UNROLL
        for (int i = 0; i < 4 * sets; ++i) {
            const int row = i / 4 * 128 + detail::lane() / 4 * 16 + i % 4 * 4 + detail::lane() % 4;
            indices_[i / 4][i % 4] = row < count_ ? index(row) : 0;
        }
    }

    /// Starts to fill a tile whose rows are 128 bytes, from column `col` of the matrix on. Columns past its end become
    /// zero. Its rows are contiguous, aligned to 16 bytes and less than 4 GiB apart.
    template <class T, int Cols>
    KITTENS_DEVICE void load_async(warp /*scope*/, shared_tile<T, Rows, Cols>& to, const global_view<const T, 2>& from,
                                   int64_t col, KITTENS_CALLER) const {
        static_assert(Cols * sizeof(T) == 128, "kittens: a row_gather fills a tile whose rows are 128 bytes");
        constexpr int length = 16 / sizeof(T);
        detail::check::at(where);
        const int my_row = detail::lane() / 8, my_col = detail::lane() % 8 * length;
        const auto pitch = static_cast<uint32_t>(from.strides[0] * sizeof(T));
        // Unrolled, this would take more registers than a producer warp has, and each copy would wait for the last.
        const auto copy_all = [&](const T* start, int bytes) {
            // The swizzle repeats every eight rows.
            uint32_t targets[] = {to.view().address(my_row, my_col), to.view().address(my_row + 4, my_col)};
            KITTENS_UNROLL
            for (int set = 0; set < sets; ++set) {
                const int end = clamp(count_ - 128 * set, 0, 128);
                KITTENS_ROLLED
                for (int row = 0; row < end; row += 16, targets[0] += 2048, targets[1] += 2048) {
                    uint64_t rows[4];
                    KITTENS_UNROLL
                    for (int i = 0; i < 4; ++i) rows[i] = detail::ptx::shuffle(indices_[set][i], row / 4 + my_row);
                    KITTENS_UNROLL
                    for (int i = 0; i < 4; ++i) {
                        const char* const source = reinterpret_cast<const char*>(start) + rows[i] * pitch;
                        detail::ptx::copy_async<16, false>(targets[i % 2] + i / 2 * 1024, source, bytes);
                    }
                }
            }
        };
        // A copy whose size is not a constant takes twice the instructions.
        if (col + Cols <= from.extents[1]) return copy_all(from.data + col + my_col, 16);
        const int bytes = static_cast<int>(clamp(from.extents[1] - col - my_col, 0, length) * sizeof(T));
        copy_all(from.data + (bytes > 0 ? col + my_col : 0), bytes);
    }

private:
    static constexpr int sets = ceil_div(Rows, 128);
    /// Of every 16 rows, four lanes have one each in each of the four registers.
    uint32_t indices_[sets][4];
    int count_;
};

/// Scatters the first `cols` columns, a multiple of 16 bytes, of a shared tile's first `rows` rows. `target(row)` is a
/// global pointer that is aligned to 16 bytes, or null to leave the row out.
template <detail::tile_scope Scope, class Target, class T, int Rows, int Cols, swizzle Swizzle>
KITTENS_DEVICE void store_rows(Scope scope, const Target& target, const shared_tile<T, Rows, Cols, Swizzle>& from,
                               int rows, int cols, KITTENS_CALLER) {
    using chunk = packet<T, 16 / sizeof(T)>;
    constexpr int per_row = Cols * sizeof(T) / 16, threads = 32 * Scope::warps, together = 2;
    detail::check::at(where);
    const unsigned chunks = clamp(rows, 0, Rows) * per_row;
    KITTENS_ROLLED
    for (unsigned first = scope.thread(); first < chunks; first += together * threads) {
        const auto row_of = [&](int i) { return static_cast<int>((first + i * threads) / per_row); };
        const auto col_of = [&](int i) { return static_cast<int>((first + i * threads) % per_row * 16 / sizeof(T)); };
        // A target may come from a table, whose loads the compiler would not move above the stores.
        T* starts[together];
        KITTENS_UNROLL
        for (int i = 0; i < together; ++i) {
            starts[i] = first + i * threads < chunks && col_of(i) < cols ? target(row_of(i)) : nullptr;
        }
        KITTENS_UNROLL
        for (int i = 0; i < together; ++i) {
            if (starts[i] == nullptr) continue;
            *reinterpret_cast<chunk*>(starts[i] + col_of(i)) =
                detail::ptx::load_shared<chunk>(from.view().address(row_of(i), col_of(i)));
        }
    }
}

/// Sets a shared tile's columns outside `keep` to zero. It is eight times as quick for a `transposed` 16-bit tile.
template <detail::tile_scope Scope, detail::shared_matrix Tile>
KITTENS_DEVICE void trim(Scope scope, const Tile& tile, column_range keep, KITTENS_CALLER) {
    using T = typename Tile::value_type;
    constexpr int run = detail::view_of<Tile>::is_transposed ? 16 / sizeof(T) : 1, runs = Tile::rows / run;
    detail::check::at(where);
    const int begin = clamp(keep.begin, 0, Tile::cols), kept = clamp(keep.end, begin, Tile::cols) - begin;
    KITTENS_ROLLED
    for (unsigned index = scope.thread(); index < unsigned(Tile::cols - kept) * runs; index += scope.threads()) {
        const int col = static_cast<int>(index / runs), row = static_cast<int>(index % runs * run);
        detail::ptx::store_shared(tile.view().address(row, col < begin ? col : col + kept), packet<T, run>{});
    }
}

}  // namespace kittens
