// Loads into and stores from registers. The destination comes first. None of them synchronises.
#pragma once

#include <kittens/ops/global_access.cuh>
#include <kittens/ops/map.cuh>

namespace kittens {

namespace detail {

template <class Tile>
using run_of = packet<typename Tile::value_type, Tile::run_length>;

template <class Tile>
KITTENS_DEVICE run_of<Tile> get_run(const Tile& tile, run_index run) {
    run_of<Tile> values;
    memcpy(static_cast<void*>(&values), words_of(tile, run), sizeof(values));
    return values;
}
template <class Tile>
KITTENS_DEVICE void set_run(Tile& tile, run_index run, const run_of<Tile>& values) {
    memcpy(words_of(tile, run), &values, sizeof(values));
}

/// Calls `visit(run_index, position)` for each of the calling thread's runs.
template <class Tile, class Visit>
KITTENS_DEVICE void for_each_placed_run(typename Tile::scope scope, Visit&& visit) {
    for_each_run<Tile>([&](run_index run) { visit(run, my_position<Tile::run_length>(scope, run)); });
}

template <class Tile, class Other>
KITTENS_DEVICE void check_same_tile() {
    check_same_type<Tile, Other>();
    static_assert(Tile::rows == Other::rows && Tile::cols == Other::cols,
                  "kittens: loads and stores need equal shapes; take a subtile<Rows, Cols> of the larger tile");
}

/// Whether ldmatrix and stmatrix can move the view. They transpose only 16-bit elements.
template <class View>
inline constexpr bool moves_as_matrices = sizeof(typename View::value_type) == 2 ||
                                          (sizeof(typename View::value_type) == 1 && !View::is_transposed);

/// Calls `move(count, words, address)` for each ldmatrix or stmatrix that the tile takes.
template <class Tile, class View, class Move>
KITTENS_DEVICE void for_each_matrix_set(typename Tile::scope scope, Tile& tile, View view, Move&& move) {
    constexpr int group_cols = 4 * Tile::run_length;
    const int line = lane() & 7, half = lane() >> 3 & 1, second_group = lane() >> 4;
    const int my_row = 16 * warp_in(scope) + 8 * half + (View::is_transposed ? 0 : line);
    KITTENS_UNROLL
    for (int slab = 0; slab < Tile::slabs; ++slab) {
        const int row = slab * 16 * Tile::scope::warps + my_row;
        const auto address = [&](int group, int my_group) {
            if constexpr (View::is_transposed) {
                return view.address(row, my_group * group_cols + line) + View::offset(0, group * group_cols);
            } else {
                // The lane's address is swizzled once; a step within the panel then is an XOR with a constant.
                const uint32_t step = View::offset(0, group * group_cols), within = step % View::layout::width;
                return (view.address(row, my_group * group_cols) ^ within) + (step - within);
            }
        };
        KITTENS_UNROLL
        for (int group = 0; group + 1 < Tile::groups; group += 2) {
            move(std::integral_constant<int, 4>{}, words_of(tile, {slab, group, 0}), address(group, second_group));
        }
        if constexpr (Tile::groups % 2 != 0) {
            constexpr int last = Tile::groups - 1;
            move(std::integral_constant<int, 2>{}, words_of(tile, {slab, last, 0}), address(last, 0));
        }
    }
}

template <class View>
struct peer_view {
    View local;
    int rank;

    KITTENS_DEVICE uint32_t address(position at) const { return ptx::map_to_rank(local.address(at.row, at.col), rank); }
};

template <class Vector>
KITTENS_DEVICE int vector_index(position at) {
    return Vector::cols == 1 ? at.row : at.col;
}

/// Calls `write(index, value)` once for each element, although several threads hold it.
template <class Vector, class Write>
KITTENS_DEVICE void write_vector(typename Vector::scope scope, Vector vector, Write&& write) {
    const auto visit = [&](float value, position at) {
        if ((Vector::cols == 1 ? at.col : at.row) == 0) write(vector_index<Vector>(at), value);
        return value;
    };
    map(vector, visit, vector, coordinates(scope));
}

}  // namespace detail

/// Shared tile to registers.
template <detail::register_tile Tile, detail::shared_matrix Shared>
KITTENS_DEVICE void load(typename Tile::scope scope, Tile& tile, const Shared& from, KITTENS_CALLER) {
    using view = detail::view_of<Shared>;
    detail::check_same_tile<Tile, Shared>();
    detail::check::at(where);
    if constexpr (detail::moves_as_matrices<view>) {
        detail::for_each_matrix_set(scope, tile, from.view(), [](auto count, uint32_t* words, uint32_t address) {
            detail::ptx::load_matrices<decltype(count)::value, view::is_transposed>(words, address);
        });
    } else {
        detail::for_each_placed_run<Tile>(scope, [&](detail::run_index run, position at) {
            detail::run_of<Tile> values;
            if constexpr (view::is_transposed) {
                KITTENS_UNROLL
                for (int i = 0; i < Tile::run_length; ++i) values.values[i] = from.get(at.row, at.col + i, where);
            } else {
                values = detail::ptx::load_shared<detail::run_of<Tile>>(from.view().address(at.row, at.col));
            }
            detail::set_run(tile, run, values);
        });
    }
}

/// Registers to a shared tile. `publish` before TMA or WGMMA reads it.
template <detail::shared_matrix Shared, detail::register_tile Tile>
KITTENS_DEVICE void store(typename Tile::scope scope, const Shared& to, const Tile& tile, KITTENS_CALLER) {
    using view = detail::view_of<Shared>;
    detail::check_same_tile<Tile, Shared>();
    detail::check::at(where);
    if constexpr (detail::moves_as_matrices<view>) {
        detail::for_each_matrix_set(scope, tile, to.view(), [](auto count, const uint32_t* words, uint32_t address) {
            detail::ptx::store_matrices<decltype(count)::value, view::is_transposed>(address, words);
        });
    } else {
        detail::for_each_placed_run<Tile>(scope, [&](detail::run_index run, position at) {
            const detail::run_of<Tile> values = detail::get_run(tile, run);
            if constexpr (view::is_transposed) {
                KITTENS_UNROLL
                for (int i = 0; i < Tile::run_length; ++i) to.view().set(at.row, at.col + i, values.values[i], where);
            } else {
                detail::ptx::store_shared(to.view().address(at.row, at.col), values);
            }
        });
    }
}

/// The same tile in another block of the cluster, to `load` registers from or `store` them to.
template <detail::shared_matrix Shared>
KITTENS_DEVICE detail::peer_view<detail::view_of<Shared>> in_peer(const Shared& tile, peer owner) {
    static_assert(!detail::view_of<Shared>::is_transposed, "kittens: pass in_peer a tile that is not transposed");
    return {tile.view(), owner.rank};
}

template <detail::register_tile Tile, class View>
KITTENS_DEVICE void load(typename Tile::scope scope, Tile& tile, const detail::peer_view<View>& from, KITTENS_CALLER) {
    detail::check_same_tile<Tile, View>();
    detail::check::at(where);
    detail::for_each_placed_run<Tile>(scope, [&](detail::run_index run, position at) {
        KITTENS_UNROLL
        for (int word = 0; word < Tile::run_words; ++word) {
            const uint32_t bits = detail::ptx::load_cluster(from.address(at) + 4 * word);
            memcpy(detail::words_of(tile, run) + word, &bits, 4);
        }
    });
}

template <class View, detail::register_tile Tile>
KITTENS_DEVICE void store(typename Tile::scope scope, const detail::peer_view<View>& to, const Tile& tile,
                          KITTENS_CALLER) {
    detail::check_same_tile<Tile, View>();
    detail::check::at(where);
    detail::for_each_placed_run<Tile>(scope, [&](detail::run_index run, position at) {
        KITTENS_UNROLL
        for (int word = 0; word < Tile::run_words; ++word) {
            const auto bits = detail::bit_cast<uint32_t>(detail::words_of(tile, run)[word]);
            detail::ptx::store_cluster(to.address(at) + 4 * word, bits);
        }
    });
}

/// Global memory to registers, for any strides. Elements outside the view read as zero.
template <detail::register_tile Tile, class T>
KITTENS_DEVICE void load(typename Tile::scope scope, Tile& tile, const global_view<T, 2>& from, KITTENS_CALLER) {
    detail::check_same_type<Tile, global_view<T, 2>>();
    detail::check::at(where);
    detail::for_each_placed_run<Tile>(scope, [&](detail::run_index run, position at) {
        detail::set_run(tile, run, detail::read_packet<Tile::run_length>(from, at));
    });
}

/// Registers to global memory, for any strides. Elements outside the view are not written.
template <class T, detail::register_tile Tile>
KITTENS_DEVICE void store(typename Tile::scope scope, const global_view<T, 2>& to, const Tile& tile, KITTENS_CALLER) {
    detail::check_same_type<Tile, global_view<T, 2>>();
    detail::check::at(where);
    detail::for_each_placed_run<Tile>(
        scope, [&](detail::run_index run, position at) { detail::write_packet(to, at, detail::get_run(tile, run)); });
}

/// Scatters the first `cols` columns, an even number, of a 16-bit or float tile. `target(row)` is a global pointer that
/// is aligned for two elements, or null to leave the row out.
template <detail::register_tile Tile, class Target>
KITTENS_DEVICE void store_rows(typename Tile::scope scope, const Target& target, const Tile& tile, int cols,
                               KITTENS_CALLER) {
    static_assert(Tile::run_length == 2, "kittens: store_rows takes a float, bf16 or fp16 tile");
    detail::for_each_run<col_vector<Tile::rows, typename Tile::scope>>([&](detail::run_index run) {
        typename Tile::value_type* const start = target(detail::my_position(scope, run).row);
        if (start == nullptr) return;
        detail::check::at(where);
        KITTENS_UNROLL
        for (run.group = 0; run.group < Tile::groups; ++run.group) {
            const int col = detail::my_position(scope, run).col;
            if (col < cols)
                detail::check::to_write(*reinterpret_cast<detail::run_of<Tile>*>(start + col)) =
                    detail::get_run(tile, run);
        }
    });
}

/// Reads what a relay's `deliver_sums` wrote. Columns from `cols` on, a multiple of 8, read as zero.
template <int Cols>
KITTENS_DEVICE void load_sums(warpgroup scope, reg_tile<float, 64, Cols>& tile, const float* from, int cols = Cols,
                              KITTENS_CALLER) {
    using group_share = packet<float, 4>;
    detail::check::at(where);
    KITTENS_UNROLL
    for (int group = 0; group < Cols / 8; ++group) {
        group_share mine{};
        if (8 * group < cols)
            mine = detail::check::to_read(reinterpret_cast<const group_share*>(from)[128 * group + scope.thread()]);
        memcpy(detail::words_of(tile, {0, group, 0}), &mine, sizeof(mine));
    }
}

/// Register vectors hold floats, and convert as they load and store. `first` is an index into the shared vector.
template <detail::register_vector Vector, class T, int Size>
KITTENS_DEVICE void load(typename Vector::scope scope, Vector& vector, const shared_vector<T, Size>& from,
                         int first = 0, KITTENS_CALLER) {
    static_assert(Size >= Vector::rows * Vector::cols, "kittens: make the shared vector as long as the register one");
    const auto read = [&](position at) {
        return static_cast<float>(from.get(first + detail::vector_index<Vector>(at), where));
    };
    map(vector, read, coordinates(scope));
}

template <class T, int Size, detail::register_vector Vector>
KITTENS_DEVICE void store(typename Vector::scope scope, shared_vector<T, Size>& to, const Vector& vector, int first = 0,
                          KITTENS_CALLER) {
    static_assert(Size >= Vector::rows * Vector::cols, "kittens: make the shared vector as long as the register one");
    detail::write_vector(scope, vector, [&](int index, float value) { to.set(first + index, T(value), where); });
}

template <detail::register_vector Vector, class T>
KITTENS_DEVICE void load(typename Vector::scope scope, Vector& vector, const global_view<T, 1>& from, KITTENS_CALLER) {
    detail::check::at(where);
    const auto read = [&](position at) {
        const int index = detail::vector_index<Vector>(at);
        return index < from.extents[0] ? static_cast<float>(detail::check::to_read(from.data[from.offset({index})]))
                                       : 0.0f;
    };
    map(vector, read, coordinates(scope));
}

template <class T, detail::register_vector Vector>
KITTENS_DEVICE void store(typename Vector::scope scope, const global_view<T, 1>& to, const Vector& vector,
                          KITTENS_CALLER) {
    detail::check::at(where);
    detail::write_vector(scope, vector, [&](int index, float value) {
        if (index < to.extents[0]) detail::check::to_write(to.data[to.offset({index})]) = T(value);
    });
}

}  // namespace kittens
