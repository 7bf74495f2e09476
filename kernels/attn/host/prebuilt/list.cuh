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

/// Each kernel takes about 5 s to compile, so rarer calls make do with a larger one until `prepare` compiles theirs.
namespace prebuilt_attention {

inline constexpr attention_config short64{.head_dim = 64, .stages = 6};
inline constexpr attention_config prefill64{.head_dim = 64, .tile_q = 192, .tile_k = 96, .stages = 6};
inline constexpr attention_config prefill128{};
inline constexpr attention_config prefill256{.head_dim = 256, .tile_k = 64};
inline constexpr attention_config decode64{.head_dim = 64, .tile_q = 64, .stages = 10};
inline constexpr attention_config decode128{.tile_q = 64, .stages = 6};
inline constexpr attention_config decode256{.head_dim = 256, .tile_q = 64, .tile_k = 64, .stages = 5};

}  // namespace prebuilt_attention
}  // namespace kittens::kernels
