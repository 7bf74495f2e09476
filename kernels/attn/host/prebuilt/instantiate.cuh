// Turning a kind and configurations into candidates.
#pragma once

#include <kittens/kernels/attn/host/prebuilt/candidate.cuh>
#include <kittens/kernels/attn/launch.cuh>

namespace kittens::kernels {

template <attention_kind Kind, bool ChangesScores, attention_config Config>
status start_attention_candidate(const attention_problem& problem, const call_options& options) {
    if constexpr (ChangesScores) {
        return launch_attention<Config, Kind>(problem, options, problem.scores);
    } else {
        return launch_attention<Config, Kind>(problem, options, plain_attention{});
    }
}

template <attention_kind Kind, bool ChangesScores, attention_config... Configs>
void add_attention(attention_candidates& all) {
    (all.push_back({Kind, Configs, ChangesScores, start_attention_candidate<Kind, ChangesScores, Configs>}), ...);
}

template <dtype Type>
void add_sixteen_bit_attention(attention_candidates& all) {
    using config = attention_config;
    constexpr config d64{.head_dim = 64, .stages = 6}, d128{}, d256{.head_dim = 256, .tile_k = 64};
    add_attention<attention_kind{Type}, false, d64, config{.head_dim = 64, .tile_q = 192, .tile_k = 96, .stages = 6},
                  config{.head_dim = 96, .stages = 6}, d128, config{.cluster = 2},
                  config{.head_dim = 192, .value_dim = 128, .tile_k = 96, .stages = 5},
                  config{.head_dim = 192, .tile_k = 96}, d256>(all);
    add_attention<attention_kind{Type}, true, d64, d128, config{.head_dim = 256, .tile_k = 48}>(all);

    constexpr config decode64{.head_dim = 64, .tile_q = 64, .stages = 10};
    add_attention<attention_kind{Type, Type, true}, true, decode64, config{.tile_q = 64, .stages = 6},
                  config{.head_dim = 256, .tile_q = 64, .tile_k = 64, .stages = 5}, d64, d128>(all);
    add_attention<attention_kind{Type, dtype::e4m3, true}, true, decode64, config{.tile_q = 64},
                  config{.head_dim = 256, .tile_q = 64, .tile_k = 64}>(all);
}

}  // namespace kittens::kernels
