// Turning a kind, a shipped epilogue and configurations into candidates.
#pragma once

#include <kittens/kernels/gemm/host/prebuilt/candidate.cuh>
#include <kittens/kernels/gemm/host/start.cuh>

namespace kittens::kernels {

inline constexpr gemm_config cluster_128x256{.tile_m = 128, .tile_n = 256, .stages = 4, .cluster = 2};
inline constexpr gemm_config cluster_128x192{.tile_m = 128, .tile_n = 192, .stages = 5, .cluster = 2};
inline constexpr gemm_config cluster_128x160{.tile_m = 128, .tile_n = 160, .stages = 5, .cluster = 2};
inline constexpr gemm_config cluster_64x192{.tile_m = 64, .tile_n = 192, .stages = 6, .cluster = 2};
inline constexpr gemm_config cluster_64x128{.tile_m = 64, .tile_n = 128, .stages = 8, .cluster = 2};
inline constexpr gemm_config cluster_64x80{.tile_m = 64, .tile_n = 80, .stages = 11, .cluster = 2};
inline constexpr gemm_config cluster_64x64{.tile_m = 64, .tile_n = 64, .stages = 12, .cluster = 2};
inline constexpr gemm_config tile_128x256{.tile_m = 128, .tile_n = 256, .stages = 4};
inline constexpr gemm_config tile_128x192{.tile_m = 128, .tile_n = 192, .stages = 5};
inline constexpr gemm_config tile_128x160{.tile_m = 128, .tile_n = 160, .stages = 5};
inline constexpr gemm_config deep_128x160{.tile_m = 128, .tile_n = 160, .stages = 6};
inline constexpr gemm_config tile_128x128{.tile_m = 128, .tile_n = 128, .stages = 5};
inline constexpr gemm_config tile_128x80{.tile_m = 128, .tile_n = 80, .stages = 7};
inline constexpr gemm_config tile_128x64{.tile_m = 128, .tile_n = 64, .stages = 8};
inline constexpr gemm_config tile_64x256{.tile_m = 64, .tile_n = 256, .stages = 5};
inline constexpr gemm_config tile_64x128{.tile_m = 64, .tile_n = 128, .stages = 8};
inline constexpr gemm_config tile_64x96{.tile_m = 64, .tile_n = 96, .stages = 10};
inline constexpr gemm_config tile_64x64{.tile_m = 64, .tile_n = 64, .stages = 12};
inline constexpr gemm_config tile_64x32{.tile_m = 64, .tile_n = 32, .stages = 16};
inline constexpr gemm_config split_128x64{.tile_m = 128, .tile_n = 64, .stages = 7, .split = 2};
inline constexpr gemm_config split_64x32{.tile_m = 64, .tile_n = 32, .stages = 16, .split = 2};
inline constexpr gemm_config eighths_64x32{.tile_m = 64, .tile_n = 32, .stages = 12, .split = 8};
// These take half of an SM, so that the next kernel can set itself up in the other half.
inline constexpr gemm_config half_64x80{.tile_m = 64, .tile_n = 80, .stages = 6};
inline constexpr gemm_config half_64x64{.tile_m = 64, .tile_n = 64, .stages = 6};
inline constexpr gemm_config half_64x48{.tile_m = 64, .tile_n = 48, .stages = 7};

template <epilogue_choice Choice, class T>
auto shipped_epilogue(const gemm_problem& problem) {
    if constexpr (Choice == epilogue_choice::standard) {
        const auto by_group = [](const tensor& scale) {
            return global_view<const float, 2>{static_cast<const float*>(scale.data),
                                               {scale.extents[0], scale.extents[1]},
                                               {scale.strides[0], scale.strides[1]}};
        };
        return standard_epilogue<T>{by_group(problem.row_scale), by_group(problem.col_scale),
                                    typed<const T>(problem.bias).at({0, 0, 0}), typed<const T>(problem.residual),
                                    problem.function};
    } else if constexpr (Choice == epilogue_choice::requantize) {
        return requantize_epilogue{typed<float>(problem.d_scale)};
    } else if constexpr (Choice == epilogue_choice::swiglu_requantize) {
        return swiglu_epilogue<requantize_epilogue>{{typed<float>(problem.d_scale)}};
    } else {
        return std::conditional_t<Choice == epilogue_choice::swiglu, swiglu_epilogue<>, no_epilogue>{};
    }
}

template <gemm_kind Kind, epilogue_choice Choice, gemm_config Config>
status start_candidate(const gemm_problem& problem) {
    return launch_gemm<Config, Kind>(problem, shipped_epilogue<Choice, element_of<Kind.d>>(problem));
}

template <gemm_kind Kind, epilogue_choice Choice, gemm_config... Configs>
void add_with(gemm_candidates& all) {
    (all.push_back({Kind, Choice, Configs, start_candidate<Kind, Choice, Configs>}), ...);
}

template <gemm_kind Kind, gemm_config... Configs>
void add(gemm_candidates& all) {
    add_with<Kind, epilogue_choice::none, Configs...>(all);
}

/// For the kinds that carry most work.
template <gemm_kind Kind>
void add_every_size(gemm_candidates& all) {
    add<Kind, cluster_128x256, tile_128x256, tile_128x192, tile_128x128, tile_128x64, tile_64x128, tile_64x64,
        half_64x64, tile_64x32, split_64x32, eighths_64x32>(all);
}

constexpr gemm_kind fp8_kind(gemm_summing summing, dtype d = dtype::bf16, dtype a = dtype::e4m3,
                             dtype b = dtype::e4m3) {
    return {a, b, d, summing};
}

constexpr gemm_kind sixteen_bit_kind(dtype inputs, dtype d, bool a_transposed = false, bool b_transposed = false) {
    return {inputs, inputs, d, gemm_summing::direct, a_transposed, b_transposed};
}

/// The other pairs of FP8 types and the other results, each in one configuration.
template <gemm_summing Summing, gemm_config Config>
void add_other_fp8_types(gemm_candidates& all) {
    add<fp8_kind(Summing, dtype::fp16), Config>(all);
    add<fp8_kind(Summing, dtype::fp32), tile_128x128>(all);
    add<fp8_kind(Summing, dtype::bf16, dtype::e5m2, dtype::e4m3), Config>(all);
    add<fp8_kind(Summing, dtype::bf16, dtype::e4m3, dtype::e5m2), Config>(all);
    add<fp8_kind(Summing, dtype::bf16, dtype::e5m2, dtype::e5m2), Config>(all);
}

}  // namespace kittens::kernels
