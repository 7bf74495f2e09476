// Adding prebuilt kernels to the registry.
#pragma once

#include <kittens/kernels/attn/device/forward.cuh>
#include <kittens/kernels/attn/host/kernels.cuh>

namespace kittens::kernels {

template <attention_kind Kind, class Variant, attention_config... Configs>
void add_attention(attention_registry& all) {
    (all.add<attention_forward<Configs, Kind, Variant>>({Kind, Configs, !std::is_same_v<Variant, plain_attention>}),
     ...);
}

inline constexpr attention_config prefill64{.head_dim = 64, .stages = 6}, prefill128{};
inline constexpr attention_config decode64{.head_dim = 64, .tile_q = 64, .stages = 10};

template <dtype Type>
void add_sixteen_bit_attention(attention_registry& all) {
    using config = attention_config;
    constexpr attention_kind unpaged{Type}, any{Type, Type, true};
    add_attention<any, plain_attention, prefill64, config{.head_dim = 64, .tile_q = 192, .tile_k = 96, .stages = 6},
                  config{.head_dim = 96, .stages = 6}, prefill128,
                  config{.head_dim = 192, .value_dim = 128, .tile_k = 96, .stages = 5},
                  config{.head_dim = 192, .tile_k = 96}, config{.head_dim = 256, .tile_k = 64}>(all);
    add_attention<unpaged, plain_attention, config{.cluster = 2}>(all);
    add_attention<any, soft_cap_and_alibi, prefill64, prefill128, decode64, config{.tile_q = 64, .stages = 6},
                  config{.head_dim = 256, .tile_q = 64, .tile_k = 64, .stages = 5}>(all);
    add_attention<unpaged, soft_cap_and_alibi, config{.head_dim = 256, .tile_k = 48}>(all);
}

}  // namespace kittens::kernels
