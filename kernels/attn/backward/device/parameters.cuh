// What a backward kernel fixes at compile time, and what the host tells it.
#pragma once

#include <kittens/kernels/attn/backward/device/workspace.cuh>
#include <kittens/kernels/common/parameters.cuh>

namespace kittens {

/// A field that is 0 takes the value that suits those before it.
struct attention_backward_config {
    /// For D and Dv: 64, 96, 128, 192 or 256. They also serve smaller head dimensions.
    int head_dim = 128, value_dim = 0;
    /// The queries in a step: 64, or 128 if `head_dim` is at most 96 and the two add up to at most 192.
    int tile_q = 0;
    /// The depths of the rings of Q, dO and K.
    int q_stages = 0, dout_stages = 0, k_stages = 0;
    /// How many tasks share a tile of keys. With 0 the cost model chooses for each call.
    int splits = 0;

    bool operator==(const attention_backward_config&) const = default;
};

namespace kernels {

inline constexpr int backward_dims[] = {64, 96, 128, 192, 256};

/// How a configuration divides a step between the two consumers, and what it fills in for zeros.
struct backward_layout : attention_backward_config {
    /// A consumer has its own 64 of the 128 keys. If their dK and dV would not fit its registers, a tile has 64 keys,
    /// and a consumer has half the queries of the scores and half the columns of dK and dV.
    bool shares_keys;
    int tile_k;
    /// The columns of a consumer's tiles. It has half the queries of dQ if a step has 128, or else half the columns.
    int dq_cols, dk_cols, dv_cols;
    /// Whether dQ takes all the registers that dK and dV leave.
    bool is_crowded;
    /// Whether there are registers for K and V too, which spares shared memory's bandwidth.
    bool holds_keys;
    /// The queries in one tile of scores, and the columns of a store warp's buffer.
    int score_cols, sum_cols;

    KITTENS_HOST_DEVICE constexpr explicit backward_layout(attention_backward_config given)
        : attention_backward_config(given) {
        if (value_dim == 0) value_dim = head_dim;
        if (tile_q == 0) tile_q = head_dim <= 96 && head_dim + value_dim <= 192 ? 128 : 64;
        dq_cols = tile_q == 128 ? head_dim : head_dim / 2;
        shares_keys = head_dim + value_dim + dq_cols > 416;
        tile_k = shares_keys ? 64 : 128;
        dk_cols = shares_keys ? head_dim / 2 : head_dim, dv_cols = shares_keys ? value_dim / 2 : value_dim;
        is_crowded = dk_cols + dv_cols > 256, holds_keys = head_dim + value_dim <= 128;
        score_cols = shares_keys || is_crowded ? 32 : 64;
        sum_cols = dq_cols == 96 ? 96 : 64;
        deepen(q_stages, 2), deepen(dout_stages, 2), deepen(k_stages, 2);
        if (given.q_stages == 0 && tile_q == 128 && fits(bytes() + 2 * tile_q * head_dim + 1024)) ++q_stages;
    }

    /// At least the size of the kernel's `shared`; each member may be padded by 1 KiB.
    KITTENS_HOST_DEVICE constexpr int bytes() const {
        const auto at_least_one = [](int stages) { return stages > 0 ? stages : 1; };
        const int keys = 2 * tile_k * (at_least_one(k_stages) * head_dim + value_dim + (shares_keys ? 2 : 1) * tile_q);
        const int queries =
            tile_q * (at_least_one(q_stages) * (2 * head_dim + 8) + at_least_one(dout_stages) * 2 * value_dim);
        return keys + queries + 2 * 64 * 4 * sum_cols + 8 * 1024;
    }
    static KITTENS_HOST_DEVICE constexpr bool fits(int bytes) { return bytes <= static_cast<int>(max_shared_bytes); }

private:
    KITTENS_HOST_DEVICE constexpr void deepen(int& stages, int wanted) {
        if (stages != 0) return;
        for (stages = wanted; stages > 1 && !fits(bytes());) --stages;
    }
};

struct backward_key {
    dtype type;
    /// Whether the kernel applies the parameters' soft-cap and ALiBi.
    int changes_scores;
    /// With no zeros but `splits`, which is not fixed at compile time.
    attention_backward_config config;

    bool operator==(const backward_key&) const = default;
};

constexpr backward_key backward_key_of(dtype type, bool changes_scores, attention_backward_config config) {
    config.splits = 0;
    return {type, changes_scores ? 1 : 0, attention_backward_config(backward_layout(config))};
}

constexpr const char* why_invalid_backward(dtype type, attention_backward_config config) {
    if (size_of(type) != 2) return "the type must be bf16 or fp16";
    const auto is_dim = [](int dim) { return dim == 96 || (dim >= 64 && dim <= 256 && dim % 64 == 0); };
    if (!is_dim(config.head_dim) || !(config.value_dim == 0 || is_dim(config.value_dim))) {
        return "head_dim and value_dim must be 64, 96, 128, 192 or 256";
    }
    for (const int stages : {config.q_stages, config.dout_stages, config.k_stages}) {
        if (stages < 0 || stages > 4) return "a ring must have at most 4 stages";
    }
    if (config.splits < 0 || config.splits > backward_tiling::most_splits) return "splits must be at most 64";
    if (config.tile_q != 0 && config.tile_q != 64 && config.tile_q != 128) return "tile_q must be 64 or 128";
    const backward_layout layout(config);
    if (layout.tile_q == 128 && (layout.head_dim > 96 || layout.head_dim + layout.value_dim > 192)) {
        return "a tile_q of 128 needs a head_dim of at most 96 and of at most 192 with value_dim added";
    }
    if (layout.dq_cols % 32 != 0 || layout.dv_cols % 32 != 0)
        return "a dimension of 96 cannot be halved between the consumers";
    if (layout.q_stages < 2) return "q_stages must be at least 2";
    return backward_layout::fits(layout.bytes()) ? nullptr : "the stages need too much shared memory";
}

struct backward_parameters {
    enum tile_order { q_tile, k_tile, v_tile, dout_tile, out_tile, statistics_tile };

    sequence_map<any_tile> q, k, v, dout, dq, dk, dv;
    tensor_map<any_tile, 2> statistics;  // a row for each pair of strips
    backward_workspace space;
    divisor group;
    sliding_window window;
    soft_cap_and_alibi scores;
    float scale;
    bool deterministic, fills_gpu;
};

}  // namespace kernels
}  // namespace kittens
