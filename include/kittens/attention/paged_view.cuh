// Keys and values in a paged cache, as a source for a `paged_ring`.
#pragma once

#include <kittens/attention/sequences.cuh>
#include <kittens/pipe/paged_ring.cuh>

namespace kittens {

/// Where one head's keys for one tile lie, and their values too. Each thread of the loading scope knows one row.
struct key_block {
    enum class form { unpaged, whole, partial };

    form kind;
    /// A page that the cache lacks stands for a row of zeros.
    int page, slot, head;

    /// In a dense or packed tensor.
    static KITTENS_DEVICE key_block unpaged(sequence_origin origin, int head, int first) {
        return {form::unpaged, origin.outer, origin.first_row + first, head};
    }
};

struct page_table {
    /// [batch, max_pages]
    global_view<const int, 2> pages;
    divisor page_size;
    int page_count = 0;

    /// The Rows keys from `first` on. Those outside `wanted`, which lies inside the table, become zeros, and their
    /// entries are not read. So do those of a page that the cache lacks.
    template <int Rows, detail::tile_scope Scope>
    KITTENS_DEVICE key_block find(Scope scope, int batch, int head, int first, column_range wanted,
                                  KITTENS_CALLER) const {
        constexpr int per_warp = Rows / Scope::warps;
        const int key = first + detail::warp_in(scope) * per_warp + detail::lane() % per_warp;
        const bool is_wanted = key >= wanted.begin && key < wanted.end;
        const int page = is_wanted ? pages[{batch, key / page_size}] : -1;
        require(!is_wanted || (page >= 0 && page < page_count), "page_table", page, "it must name one of k's pages",
                where);
        const bool is_whole = first >= wanted.begin && first + Rows <= wanted.end;
        return {is_whole ? key_block::form::whole : key_block::form::partial, page, key % page_size, head};
    }
};

namespace detail {

template <class Tile, class View>
struct paged_source {
    const View& view;
    key_block rows;
    int first_col;
    site where;

    KITTENS_DEVICE auto place(int page, int slot) const {
        return view.map.template at<Tile>({page, 0}, rows.head, {slot, first_col}, view.hint, where);
    }
    KITTENS_DEVICE bool is_one_box() const { return rows.kind == key_block::form::unpaged; }
    KITTENS_DEVICE auto one_box() const { return place(rows.page, rows.slot); }

    /// TMA cannot leave out part of a page, and a NaN in an unused slot must not reach the products.
    KITTENS_DEVICE bool is_gathered() const { return rows.kind == key_block::form::partial || view.box_rows == 0; }

    /// Each warp loads its own rows. One thread alone could not issue a prefill's small boxes fast enough. In a
    /// cluster, one block's warp loads them for all.
    template <int Blocks, class Scope>
    KITTENS_DEVICE void load_boxes(Scope scope, Tile& to, mbarrier landed) const {
        if (Blocks > 1 && warp_in(scope) % Blocks != ptx::cluster_rank()) return;
        constexpr uint16_t ranks = (1 << Blocks) - 1;
        constexpr int per_warp = Tile::rows / Scope::warps;
        const uint32_t start = ptx::shared_address(&to) + warp_in(scope) * per_warp * Tile::layout::width;
        KITTENS_ROLLED
        for (int row = 0; row < per_warp; row += view.box_rows) {
            const auto from = place(ptx::shuffle(rows.page, row), ptx::shuffle(rows.slot, row));
            if (ptx::elect()) {
                Blocks == 1 ? landed.before_copy(from.bytes, where) : landed.before_copy(from.bytes, ranks, where);
                for_each_box<Tile>(start + row * Tile::layout::width, from, [&](uint32_t address, const int(&at)[5]) {
                    if constexpr (Blocks == 1) {
                        ptx::tensor_load<5>(address, from.map, at, landed.address, from.hint);
                    } else {
                        ptx::tensor_load_multicast<5>(address, from.map, at, landed.address, ranks, from.hint);
                    }
                });
            }
            ptx::sync_warp();
        }
    }

    template <class Scope>
    KITTENS_DEVICE void gather(Scope scope, Tile& to) const {
        const auto& cache = view.cache;
        const auto my_row = [&](int /*row*/) -> const typename Tile::value_type* {
            if (static_cast<unsigned>(rows.page) >= static_cast<unsigned>(cache.extents[0])) return nullptr;
            return static_cast<const typename Tile::value_type*>(cache.data) +
                   cache.offset({rows.page, rows.head, rows.slot, 0}) + first_col;
        };
        load_rows_async(scope, to, my_row, static_cast<int>(cache.extents[3]) - first_col, where);
    }
};

}  // namespace detail

/// K or V. Whole blocks of pages come by TMA if the page size allows, and any other rows by cp.async. For an unpaged
/// tensor, fill only `map`.
template <class Tile>
struct paged_view {
    sequence_map<Tile> map;
    /// [page, head, slot, dim]
    global_view<const void, 4> cache;
    /// The rows that one TMA instruction brings, or 0 if all are gathered.
    int box_rows;
    cache_hint hint;

    template <class Used = Tile>
    KITTENS_DEVICE detail::paged_source<Used, paged_view> at(key_block rows, int first_col = 0, KITTENS_CALLER) const {
        return {*this, rows, first_col, where};
    }
};

}  // namespace kittens
