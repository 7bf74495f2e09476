// The host call of the backward pass of `merge_attention`.
#include <kittens/kernels/attn/backward.cuh>
#include <kittens/kernels/attn/backward/device/merge.cuh>
#include <kittens/kernels/attn/host/check.cuh>

namespace kittens {
namespace kernels {
namespace {

enum axis { part, batch, token, head, column };

/// Checks tensors against the extents of `o_parts`, and gives packed ones a batch of 1.
class merge_backward_checker {
public:
    explicit merge_backward_checker(const tensor& o_parts)
        : is_packed_(o_parts.rank == 4), model_(is_packed_ ? with_axis(o_parts, batch) : o_parts) {}

    template <class T, int Rank>
    status check(const char* name, const tensor& given, dtype type, bool is_output, const axis (&axes)[Rank],
                 const char* shown, global_view<T, Rank>& view) const {
        constexpr const char* names[] = {"P", "the batch size", "the length", "H", "Dv"};
        const int rank = is_packed_ ? Rank - 1 : Rank;
        KITTENS_TRY(check_operand({name, type, rank, shown, is_output, axes[Rank - 1] == column}, given, true));
        view = as_view<T, Rank>(is_packed_ ? with_axis(given, axes[0] == part ? 1 : 0) : given);
        for (int at = 0; at < Rank; ++at) {
            KITTENS_TRY(
                check_extent(name, names[axes[at]], view.extents[at], model_.extents[axes[at]], "as in o_parts"));
        }
        return {};
    }

private:
    bool is_packed_;
    tensor model_;
};

status check_merge_backward(const merge_attention_backward_arguments& given, merge_backward_kernel& to) {
    to.part_type = given.o_parts.type, to.dout_type = given.dout.type;
    for (const auto& [name, type] : {std::pair{"o_parts", to.part_type}, {"dout", to.dout_type}}) {
        KITTENS_TRY(check_type(name, type, type == dtype::fp32 || size_of(type) == 2, "fp32, bf16 or fp16"));
    }
    constexpr axis of_o[] = {part, batch, token, head, column}, of_lse[] = {part, batch, head, token};
    const char *const o_axes = "[P, B, Sq, H, Dv] or [P, total, H, Dv]", *const lse_axes =
                                                                             "[P, B, H, Sq] or [P, H, total]";
    const merge_backward_checker like(given.o_parts);
    KITTENS_TRY(like.check("o_parts", given.o_parts, to.part_type, false, of_o, o_axes, to.o_parts));
    const int64_t dim = to.o_parts.extents[column];
    if (to.o_parts.extents[part] == 0) return {status_code::invalid_argument, "o_parts: P is 0; it must be at least 1"};
    KITTENS_TRY(check_extent("o_parts", "Dv", dim, round_up(std::max<int64_t>(dim, 1), 4), "a multiple of 4"));
    KITTENS_TRY(like.check("lse_parts", given.lse_parts, dtype::fp32, false, of_lse, lse_axes, to.lse_parts));
    KITTENS_TRY(like.check("dout", given.dout, to.dout_type, false, {batch, token, head, column}, "as o", to.dout));
    if (given.dlse.given()) {
        KITTENS_TRY(like.check("dlse", given.dlse, dtype::fp32, false, {batch, head, token}, "as lse", to.dlse));
    }
    KITTENS_TRY(like.check("dout_parts", given.dout_parts, to.part_type, true, of_o, o_axes, to.dout_parts));
    return like.check("dlse_parts", given.dlse_parts, dtype::fp32, true, of_lse, lse_axes, to.dlse_parts);
}

}  // namespace
}  // namespace kernels

status merge_attention_backward(const merge_attention_backward_arguments& arguments, const call_options& options) {
    kernels::placement where;
    kernels::merge_backward_kernel kernel{};
    KITTENS_TRY(kernels::place(options, where));
    KITTENS_TRY(kernels::check_merge_backward(arguments, kernel));
    kernel.fills_gpu = where.fills_gpu;
    return launch(kernel, where.of(static_cast<int>(std::min<int64_t>(ceil_div(kernel.rows(), 16), where.sms))));
}

}  // namespace kittens
