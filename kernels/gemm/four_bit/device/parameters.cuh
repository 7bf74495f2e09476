// What a 4-bit GEMM kernel fixes at compile time, and what the host tells it.
#pragma once

#include <kittens/kernels/gemm/device/parameters.cuh>
#include <kittens/kernels/gemm/four_bit/device/layout.cuh>

namespace kittens::kernels {

/// As in a gemm_config with `swap`: the weights are the instruction's M, as only that operand can be in registers.
struct four_bit_config {
    int tile_m = 16;
    /// 64 has one consumer and 128 two. 256 has two that each take two blocks of rows, 128 apart.
    int tile_n = 128;
    /// The elements of K in a stage: 64, 128 or 256. With 64, every other stage has weights.
    int step = 256;
    int stages = 4;
    int cluster = 1;
    /// A kernel also runs any smaller split, and runs without its stream-K.
    int split = 1;
    int stream_k = 0;

    bool operator==(const four_bit_config&) const = default;
};

/// One bit for each type of A with each format.
KITTENS_HOST_DEVICE constexpr int main_loop_for(dtype a, weight_format format) {
    return (a == dtype::bf16 ? 1 : 4) << (format == weight_format::int4 ? 0 : 1);
}

struct four_bit_key {
    four_bit_config config;
    /// For SwiGLU: a consumer's two blocks of rows are gate and up.
    bool paired = false;
    /// Whether it can give an FP8 result.
    bool requantizes = false;
    /// The main loops that it has. Each costs build time, and 16 registers even while another runs.
    int main_loops = 15;

    bool operator==(const four_bit_key&) const = default;
};

/// Blocks share K out in steps of this many elements, as the weights come in blocks of 128.
KITTENS_HOST_DEVICE constexpr int scheduled_step(four_bit_config config) { return clamp(config.step, 128, 256); }

/// How the parts that are shared with the other GEMMs see this kernel.
KITTENS_HOST_DEVICE constexpr gemm_key as_gemm(four_bit_key key) {
    const four_bit_config c = key.config;
    return {.config = {c.tile_m, c.tile_n, c.stages, c.cluster, c.split, 1, c.stream_k},
            .kind = {dtype::bf16, dtype::bf16, dtype::none, gemm_summing::direct},
            .paired = key.paired,
            .reach = key.requantizes ? epilogue_reach::requantizing : epilogue_reach::nonlinear,
            .split_varies = c.split > 1};
}

/// The shared memory of all but the results' staging, rounded up. This is for the rule below and for the cost model,
/// which take configurations as values; the kernel measures its own storage.
KITTENS_HOST_DEVICE constexpr int64_t pipeline_bytes(four_bit_key key) {
    const four_bit_config c = key.config;
    const int stage =
        c.step * c.tile_m * 2 + scheduled_step(c) / 128 * (c.tile_n / 64) * packed_layout::most_block_words * 4 + 128;
    const int partial_sums = c.split == 1 ? 0 : (c.split - 1) * c.tile_m * c.tile_n * 4 + 2048;
    return round_up(int64_t{c.stages} * stage + 2048, 1024) + partial_sums + (key.requantizes ? 40 * c.tile_m : 0);
}

/// The least staging: 16 rows of results for each consumer, or the epilogue's vectors.
KITTENS_HOST_DEVICE constexpr int least_staging_bytes(four_bit_key key) {
    return consumers_of(as_gemm(key).config) * (key.config.tile_m > 112 ? 3072 : 2048);
}

/// Whether two blocks fit on an SM, so that the next kernel can set itself up beside this one.
KITTENS_HOST_DEVICE constexpr bool takes_half(four_bit_key key) {
    return sum_cols(as_gemm(key).config) <= 32 &&
           pipeline_bytes(key) + 2 * 128 * key.config.tile_m <= half_sm_shared_bytes;
}

constexpr const char* why_invalid_key(four_bit_key key) {
    const four_bit_config c = key.config;
    if (c.tile_n != 64 && c.tile_n != 128 && c.tile_n != 256) return "tile_n must be 64, 128 or 256";
    if (c.tile_m < 16 || c.tile_m % 16 != 0 || c.tile_m > (c.tile_n == 256 ? 128 : 256)) {
        return "tile_m must be a multiple of 16 up to 256, or up to 128 with a tile_n of 256";
    }
    if (c.step != 128 && c.step != 256 && (c.step != 64 || c.tile_n == 256)) {
        return "step must be 128 or 256, or 64 with a tile_n of at most 128";
    }
    if (c.stages < 2) return "stages must be at least 2";
    if (c.cluster != 1 && c.cluster != 2) return "cluster must be 1 or 2";
    if (c.split < 1 || c.split > 8) return "split must be from 1 to 8";
    if (c.stream_k != 0 && c.stream_k != 1) return "stream_k must be 0 or 1";
    if (c.split > 1 && (c.cluster > 1 || c.tile_m * c.tile_n > 128 * 128)) {
        return "a split needs a cluster of 1, and a tile of at most 128 * 128 elements";
    }
    if (key.paired && c.tile_n != 256) return "SwiGLU needs a tile_n of 256";
    if (key.requantizes && (c.tile_n != (key.paired ? 256 : 128) || c.tile_m > 64)) {
        return "an FP8 result needs tiles of 128 results across and at most 64 down";
    }
    return pipeline_bytes(key) + least_staging_bytes(key) > max_shared_bytes ? "the stages need too much shared memory"
                                                                             : nullptr;
}

struct packed_operand {
    const uint32_t* words;
    packed_layout layout;
    packed_header header;
};

/// The host has checked its copy of the header. Only builds that check compare that with the stored one.
KITTENS_DEVICE void require_own_header(warpgroup wg, const packed_operand& given) {
    const int index = wg.thread() % static_cast<int>(sizeof(packed_header) / 4);
    require(given.words[index] == header_word(given.header, index), "a word of packed_b's stored header",
            given.words[index], "it must be the same in packed_b.header");
}

struct four_bit_parameters {
    /// It has no map of B.
    gemm_parameters gemm;
    packed_operand b;
};

}  // namespace kittens::kernels
