// A GEMM call whose arguments have been checked.
#pragma once

#include <kittens/kernels/common/checks.cuh>
#include <kittens/kernels/gemm/config.cuh>
#include <kittens/kernels/gemm/device/grouping.cuh>
#include <kittens/kernels/gemm/gemm.cuh>

namespace kittens::kernels {

/// Which of the shipped epilogues the arguments ask for.
enum class epilogue_choice { none, standard, requantize, swiglu, swiglu_requantize };

struct gemm_problem {
    // Each has rank 3, or is not given. An axis along which a tensor repeats has stride 0.
    tensor a, b, d, a_scale, b_scale, row_scale, col_scale, bias, residual, d_scale;
    const int* table = nullptr;
    grouping by = grouping::batch;
    int groups = 1, m = 0, n = 0, k = 0;
    /// The rows of a typical group.
    int expected_m = 0;
    gemm_kind kind;
    epilogue_choice epilogue = epilogue_choice::none;
    activation function = activation::none;
    bool accumulate = false;
    placement where;
};

template <class T>
global_view<T, 3> typed(const tensor& from) {
    return as_view<T, 3>(from);
}

/// Such as "e4m3 x e4m3 -> bf16, block".
struct kind_name {
    char text[80];

    explicit kind_name(gemm_kind kind) {
        constexpr const char* summing[] = {"direct", "promoted", "block", "fine"};
        snprintf(text, sizeof(text), "%s%s x %s%s -> %s, %s", kind.a_transposed ? "transposed " : "", name_of(kind.a),
                 kind.b_transposed ? "transposed " : "", name_of(kind.b), name_of(kind.d),
                 summing[static_cast<int>(kind.summing)]);
    }
};

}  // namespace kittens::kernels
