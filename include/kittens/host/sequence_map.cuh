// Making the tensor map of a batch of sequences.
#pragma once

#include <kittens/attention/sequences.cuh>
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

}  // namespace kittens
