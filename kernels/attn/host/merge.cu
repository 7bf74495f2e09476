// The host call that merges attention's results.
#include <kittens/kernels/attn/device/merge_given.cuh>
#include <kittens/kernels/attn/host/check.cuh>

namespace kittens {

namespace kernels {
namespace {

status check_float(const char* name, dtype type) {
    if (type == dtype::fp32 || size_of(type) == 2) return {};
    return {status_code::invalid_argument, "%s: the type is %s; it must be fp32, bf16 or fp16", name, name_of(type)};
}

status check_parts(const merge_attention_arguments& given, given_parts& rows) {
    const bool packed = given.o.rank == 3;
    const int rank = packed ? 3 : 4;
    KITTENS_TRY(check_float("o_parts", given.o_parts.type));
    KITTENS_TRY(check_float("o", given.o.type));
    KITTENS_TRY(
        check_operand({"o", given.o.type, rank, "[B, Sq, H, Dv] or [total, H, Dv]", true, true}, given.o, true));
    KITTENS_TRY(
        check_operand({"o_parts", given.o_parts.type, rank + 1, "o's after P", false, true}, given.o_parts, true));
    KITTENS_TRY(
        check_operand({"lse_parts", dtype::fp32, rank, "[P, B, H, Sq] or [P, H, total]"}, given.lse_parts, true));
    if (given.lse.given()) {
        KITTENS_TRY(check_operand({"lse", dtype::fp32, rank - 1, "[B, H, Sq] or [H, total]", true}, given.lse, true));
        rows.lse = as_view<float, 3>(packed ? with_axis(given.lse, 0) : given.lse);
    }
    rows.o = as_view<void, 4>(packed ? with_axis(given.o, 0) : given.o);
    rows.part_o = as_view<const void, 5>(packed ? with_axis(given.o_parts, 1) : given.o_parts);
    rows.part_lse = as_view<const float, 4>(packed ? with_axis(given.lse_parts, 1) : given.lse_parts);

    constexpr const char* axes[] = {"the batch size", "the length", "the number of heads", "the head dimension"};
    for (int axis = 0; axis < 4; ++axis) {
        const int64_t wanted = rows.o.extents[axis];
        KITTENS_TRY(check_extent("o_parts", axes[axis], rows.part_o.extents[axis + 1], wanted, "as in o"));
        if (axis == 3) break;
        const int in_lse = axis == 0 ? 0 : 3 - axis;
        KITTENS_TRY(check_extent("lse_parts", axes[axis], rows.part_lse.extents[in_lse + 1], wanted, "as in o"));
        if (given.lse.given())
            KITTENS_TRY(check_extent("lse", axes[axis], rows.lse.extents[in_lse], wanted, "as in o"));
    }
    const int64_t parts = rows.part_o.extents[0], dim = rows.o.extents[3];
    KITTENS_TRY(check_extent("lse_parts", "P", rows.part_lse.extents[0], parts, "as in o_parts"));
    if (parts == 0) return {status_code::invalid_argument, "o_parts: P is 0; it must be at least 1"};
    return check_extent("o", "the head dimension", dim, round_up(std::max<int64_t>(dim, 1), 4), "a multiple of 4");
}

}  // namespace
}  // namespace kernels

status merge_attention(const merge_attention_arguments& arguments, const call_options& options) {
    kernels::placement where;
    kernels::given_parts rows;
    KITTENS_TRY(kernels::place(options, where));
    KITTENS_TRY(kernels::check_parts(arguments, rows));
    rows.o_type = arguments.o.type, rows.fills_gpu = where.fills_gpu;
    const launch_options grid =
        where.of(static_cast<int>(std::min<int64_t>(ceil_div<int64_t>(rows.threads(), 32), where.sms)));
    if (arguments.o_parts.type == dtype::fp32) return launch(kernels::given_merger<float>{rows}, grid);
    if (arguments.o_parts.type == dtype::bf16) return launch(kernels::given_merger<bf16>{rows}, grid);
    return launch(kernels::given_merger<fp16>{rows}, grid);
}

}  // namespace kittens
