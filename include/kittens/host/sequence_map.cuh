// Making the tensor map of a batch of sequences, and the view of a paged cache.
#pragma once

#include <kittens/attention/paged_view.cuh>
#include <kittens/host/tensor_map.cuh>

namespace kittens {

/// Fills a map for a view of [batch, head, token, dim] that is not empty, and whose batch is 1 if `tokens` are packed.
/// Only the layout is checked, so call `check_view` first. With several `heads`, a tile has `tile.rows / heads` tokens
/// of each, head after head, and any rows that are left over are neither loaded nor stored.
template <class Tile, class T>
status make_sequence_map(const char* name, sequence_map<Tile>& map, const global_view<T, 4>& view,
                         const token_axis& tokens, tile_shape tile = shape_of<Tile>, int heads = 1) {
    if (heads < 1 || heads > tile.rows) {
        return {status_code::invalid_argument, "heads: it is %d; it must be from 1 to the tile's rows, %d", heads,
                tile.rows};
    }
    tile.rows /= heads;
    map.bytes = heads * tile.rows * tile.cols * tile.element_bytes;
    const auto& [data, extents, strides] = view;
    if (tokens.is_packed()) {
        const global_view<T, 3> packed{
            data, {extents[1], extents[2], extents[3]}, {strides[1], strides[2], strides[3]}};
        return detail::encode_map(name, map.map.descriptor, {packed, tile.element_bytes}, tile, true, heads);
    }
    const global_view<T, 5> dense{data,
                                  {detail::ragged_rows + 1, extents[0], extents[1], extents[2], extents[3]},
                                  {0, strides[0], strides[1], strides[2], strides[3]}};
    return detail::encode_map(name, map.map.descriptor, {dense, tile.element_bytes}, tile, false, heads);
}

/// Fills a view of a cache of [page, head, slot, dim] that is not empty, for tiles that `warps` warps load. Only the
/// layout is checked, so call `check_view` first.
template <class Tile, class T>
status make_paged_view(const char* name, paged_view<Tile>& view, const global_view<T, 4>& cache,
                       tile_shape tile = shape_of<Tile>, int warps = 4) {
    const auto& [data, extents, strides] = cache;
    view.cache = {
        data, {extents[0], extents[1], extents[2], extents[3]}, {strides[0], strides[1], strides[2], strides[3]}};
    view.hint = cache_hint::normal;
    // A box lies in one page and in one warp's rows, and starts where the swizzle's pattern does.
    const int per_warp = tile.rows / warps;
    view.box_rows = per_warp / 8 * 8;
    while (view.box_rows > 0 && (per_warp % view.box_rows != 0 || extents[2] % view.box_rows != 0)) view.box_rows -= 8;
    tile.rows = view.box_rows > 0 ? view.box_rows : 1;
    return make_sequence_map(name, view.map, view.cache, {}, tile);
}

}  // namespace kittens
