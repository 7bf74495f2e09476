// The GEMM's routing, workspace and prepare, as the manual shows them.
#include <kittens/kernels/c/kittens.h>
#include <kittens/kernels/gemm/config.cuh>
#include <kittens/kernels/gemm/epilogues.cuh>
#include <kittens/kernels/gemm/gemm.cuh>

namespace api::gemm_calls {

using namespace kittens;

static_assert(why_invalid(gemm_config{.tile_m = 80, .tile_n = 128, .swap = 1, .stream_k = 1}) == nullptr);
static_assert(requantize_epilogue{.scale = {}, .min_amax = 1}.min_amax > 0);
static_assert(KITTENS_FROM_SHAPE == 0 && KITTENS_PER_GROUP == 1 && KITTENS_PER_COLUMN == 2 && KITTENS_BLOCK == 3 &&
              KITTENS_FINE == 4);
static_assert(offsetof(kittens_gemm_arguments, workspace) == 1192 && offsetof(kittens_gemm_arguments, a_rows) == 1208 &&
              offsetof(kittens_gemm_arguments, min_amax) == 1496 &&
              offsetof(kittens_gemm_arguments, constant_b) == 1512);

struct layer {
    tensor x, x_scale, gate_up, gate_up_scale, h, h_scale, down, down_scale, y;
    tensor offsets, token_of_pair, place_of_pair, weight_of_pair;

    status run() const {
        KITTENS_TRY(gemm({.a = x,
                          .b = gate_up,
                          .d = h,
                          .a_scale = x_scale,
                          .b_scale = gate_up_scale,
                          .groups = {.offsets = offsets},
                          .activation = activation::swiglu,
                          .d_scale = h_scale,
                          .a_rows = token_of_pair}));
        KITTENS_TRY(gemm({.a = h,
                          .b = down,
                          .d = y,
                          .a_scale = h_scale,
                          .b_scale = down_scale,
                          .groups = {.offsets = offsets},
                          .d_rows = place_of_pair,
                          .row_weights = weight_of_pair}));
        return {};
    }
};

status with_workspace(gemm_arguments arguments, call_options options, void* (*allocate)(size_t)) {
    arguments.min_amax = 1e-20f;
    arguments.gate_then_up = arguments.batch_invariant = arguments.constant_b = true;
    for (const scale_kind kind :
         {scale_kind::from_shape, scale_kind::per_group, scale_kind::per_column, scale_kind::block, scale_kind::fine}) {
        arguments.b_scale_kind = kind;
    }
    KITTENS_TRY(prepare(arguments, options));
    KITTENS_TRY(gemm_workspace(arguments, options.workspace_bytes, options));
    options.workspace = allocate(options.workspace_bytes);
    KITTENS_TRY(gemm(arguments, options));
    return {};
}

int from_c(kittens_gemm_arguments c) {
    c.d_rows = c.row_weights = c.a_rows;
    c.b_scale_kind = c.gate_then_up = c.batch_invariant = c.reserved = 0;
    return kittens_gemm_prepare(&c) + kittens_gemm_workspace(&c, &c.workspace_bytes);
}

}  // namespace api::gemm_calls
