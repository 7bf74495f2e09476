// The library's sequences as the backward pass still addresses them.
#pragma once

#include <kittens/kittens.cuh>

namespace kittens::kernels {

template <class Tile>
using token_map = sequence_map<Tile>;

}  // namespace kittens::kernels
