// Checking what a GEMM does with its sums.
#pragma once

#include <kittens/kernels/gemm/host/check_tensor.cuh>

namespace kittens::kernels {

/// Widens a tensor that has d's axes, but for the length of the last.
inline status widen_like_d(const gemm_caller& caller, const char* name, const tensor& from, const tensor& d,
                           int64_t cols, const char* reason, int groups, tensor& to) {
    KITTENS_TRY(widen(caller, name, from, d.rank, d.rank, "d's", to));
    KITTENS_TRY(check_extent(name, "G", to.extents[0], d.rank == 3 ? groups : 1, "as in d"));
    KITTENS_TRY(check_extent(name, "M", to.extents[1], d.extents[d.rank - 2], "as in d"));
    repeat(to, 0, groups);
    return check_extent(name, "the last axis", to.extents[2], cols, reason);
}

inline status check_addends(const gemm_caller& caller, const gemm_arguments& arguments, gemm_problem& problem) {
    const tensor &bias = arguments.bias, &residual = arguments.residual, &d = arguments.d;
    if (bias.given()) {
        KITTENS_TRY(
            check_type("bias", bias.type, bias.type >= dtype::fp32 && bias.type <= dtype::fp16, "fp32, bf16 or fp16"));
        KITTENS_TRY(widen(caller, "bias", bias, 1, 2, "1 or 2, [N] or [G, N]", problem.bias));
        KITTENS_TRY(fit("bias", "G", problem.bias, 1, problem.groups, "as in b"));
        KITTENS_TRY(check_extent("bias", "N", problem.bias.extents[2], problem.n, "as in b"));
    }
    if (!residual.given()) return {};
    if (d.type == dtype::e4m3 || problem.scatters || problem.weighs) {
        return refuse_argument("residual", "it is given; it does not combine with an FP8 d, d_rows or row_weights");
    }
    KITTENS_TRY(check_type("residual", residual.type, residual.type == d.type, "d's"));
    return widen_like_d(caller, "residual", residual, d, problem.result_cols(), "as in d", problem.groups,
                        problem.residual);
}

inline status check_result_scale(const gemm_caller& caller, const gemm_arguments& arguments, gemm_problem& problem) {
    const tensor& scale = arguments.d_scale;
    KITTENS_TRY(check_min_amax(arguments.min_amax));
    problem.min_amax = arguments.min_amax;
    if (problem.kind.d != dtype::e4m3)
        return check_type("d_scale", scale.type, !scale.given(), "not given, as d is not FP8");
    if (arguments.accumulate) return refuse_argument("accumulate", "it is true; an FP8 d cannot be added to");
    if (problem.scatters) return refuse_argument("d_rows", "it is given; an FP8 d cannot be scattered");
    KITTENS_TRY(check_type("d_scale", scale.type, scale.type == dtype::fp32, "fp32, as d is FP8"));
    const int blocks = ceil_div(problem.result_cols(), scale_block);
    KITTENS_TRY(
        widen_like_d(caller, "d_scale", scale, arguments.d, blocks, "ceil(N / 128)", problem.groups, problem.d_scale));
    return check_no_overlap("d_scale", as_given<float>(scale));
}

inline status check_activation(const gemm_arguments& arguments, gemm_problem& problem) {
    problem.function = arguments.activation;
    if (problem.function < activation::none || problem.function > activation::swiglu) {
        return {status_code::invalid_argument, "activation: it is %d; it must be 0 to 3",
                static_cast<int>(problem.function)};
    }
    if (arguments.gate_then_up && problem.function != activation::swiglu) {
        return refuse_argument("gate_then_up", "it is true; it needs the activation swiglu");
    }
    return {};
}

}  // namespace kittens::kernels
