// From a GEMM's arguments with packed weights to its problem.
#pragma once

#include <kittens/kernels/gemm/four_bit/device/parameters.cuh>
#include <kittens/kernels/gemm/four_bit/host/check_packed.cuh>
#include <kittens/kernels/gemm/host/check.cuh>
#include <kittens/kernels/gemm/host/work.cuh>

namespace kittens::kernels {

struct four_bit_problem {
    gemm_problem gemm;
    packed_weights b;
};

/// The other GEMMs' checks see the weights as a `b` of a's type.
inline status check_four_bit(gemm_arguments arguments, const call_options& options, const gemm_caller& caller,
                             four_bit_problem& problem) {
    problem.b = arguments.packed_b;
    const packed_header& header = problem.b.header;
    const dtype a = arguments.a.type;
    if (arguments.b.given()) return refuse_argument("b", "packed_b is given too; give only one");
    if (arguments.groups.k_offsets.given())
        return refuse_argument("k_offsets", "it is given; packed weights rule it out");
    KITTENS_TRY(check_header("packed_b", header));
    if (caller.has_data) KITTENS_TRY(check_packed_memory("packed_b", problem.b, header));
    KITTENS_TRY(check_type("a", a, size_of(a) == 2, "bf16 or fp16 beside packed weights"));
    if (header.format == weight_format::int4 && a != header.scale_type) {
        return {status_code::invalid_argument,
                "a: the type is %s; it must be %s, as the weights were packed with such scales", name_of(a),
                name_of(header.scale_type)};
    }
    tensor& b = arguments.b = {};
    b.data = problem.b.data, b.type = a, b.rank = header.rank;
    const int64_t extents[] = {header.groups, header.n, header.k};
    std::copy_n(extents + 3 - header.rank, header.rank, b.extents);
    KITTENS_TRY(check_gemm(arguments, options, caller, problem.gemm));
    if (!problem.gemm.kind.a_transposed) return {};
    return refuse_argument("a", "M is its contiguous axis; beside packed weights K must be");
}

/// The least kernel that takes the problem.
inline four_bit_key exact_key(four_bit_config config, const four_bit_problem& problem) {
    const gemm_kind& kind = problem.gemm.kind;
    return {config, problem.gemm.pair_run > 0, kind.d == dtype::e4m3, main_loop_for(kind.a, problem.b.header.format)};
}

/// Whether a kernel has the epilogue and the main loops that `wanted` has, in whatever configuration.
constexpr bool serves(const four_bit_key& kernel, const four_bit_key& wanted) {
    return kernel.paired == wanted.paired && kernel.requantizes >= wanted.requantizes &&
           (wanted.main_loops & ~kernel.main_loops) == 0;
}

}  // namespace kittens::kernels
