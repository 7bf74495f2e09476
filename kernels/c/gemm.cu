// The GEMM's C functions.
#include <kittens/kernels/c/pack.cuh>
#include <kittens/kernels/gemm/gemm.cuh>

namespace kittens::kernels {

static_assert(KITTENS_SWIGLU == static_cast<int>(activation::swiglu) &&
              KITTENS_FINE == static_cast<int>(scale_kind::fine));

template <>
size_t first_size<kittens_gemm_arguments>() {
    return 1192;
}

static gemm_arguments from_c(const kittens_gemm_arguments& c) {
    return {.a = from_c(c.a),
            .b = from_c(c.b),
            .d = from_c(c.d),
            .a_scale = from_c(c.a_scale),
            .b_scale = from_c(c.b_scale),
            .fast_accum = c.fast_accum != 0,
            .accumulate = c.accumulate != 0,
            .groups = {from_c(c.m_indices), from_c(c.masked_m), from_c(c.offsets), from_c(c.k_offsets), c.expected_m},
            .bias = from_c(c.bias),
            .activation = static_cast<activation>(c.activation),
            .residual = from_c(c.residual),
            .d_scale = from_c(c.d_scale),
            .min_amax = c.min_amax != 0 ? c.min_amax : gemm_arguments{}.min_amax,
            .b_scale_kind = static_cast<scale_kind>(c.b_scale_kind),
            .gate_then_up = c.gate_then_up != 0,
            .a_rows = from_c(c.a_rows),
            .d_rows = from_c(c.d_rows),
            .row_weights = from_c(c.row_weights),
            .batch_invariant = c.batch_invariant != 0,
            .constant_b = c.constant_b != 0,
            .packed_b = from_c(c.packed_b)};
}

static status start_c_gemm(const kittens_gemm_arguments& c, const call_options& options) {
    return gemm(from_c(c), options);
}

}  // namespace kittens::kernels

KITTENS_LAUNCHING_CALL(kittens_gemm, kittens_gemm_arguments, kittens::kernels::start_c_gemm)

int kittens_gemm_workspace(const kittens_gemm_arguments* arguments, size_t* bytes) {
    return kittens::kernels::query_with(arguments, bytes, [](const auto& c, size_t& needed, const auto& options) {
        return kittens::gemm_workspace(kittens::kernels::from_c(c), needed, options);
    });
}

int kittens_gemm_prepare(const kittens_gemm_arguments* arguments) {
    return kittens::kernels::call_with(arguments, [](const auto& c, const auto& options) {
        return kittens::prepare(kittens::kernels::from_c(c), options);
    });
}
