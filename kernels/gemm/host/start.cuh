// From a checked GEMM problem to a running kernel.
#pragma once

#include <kittens/kernels/common/fill.cuh>
#include <kittens/kernels/gemm/host/check_tensor.cuh>
#include <kittens/kernels/gemm/host/cost.cuh>
#include <kittens/kernels/registry/launchable.cuh>

namespace kittens::kernels {

using gemm_launcher = launchable<gemm_parameters>;

/// For boxes of `rows` rows of an operand or, if it is transposed, for the kernel's panels.
inline status make_operand_map(const char* name, short_tensor_map<any_tile, 3>& map, const tensor& operand,
                               bool is_transposed, int rows, const tile_shape& panel, bool pads) {
    auto view = typed<const void>(operand);
    tile_shape box =
        size_of(operand.type) == 1 ? shape_of<shared_tile<e4m3, 8, 128>> : shape_of<shared_tile<bf16, 8, 64>>;
    box.rows = rows;
    if (is_transposed) {
        std::swap(view.extents[1], view.extents[2]), std::swap(view.strides[1], view.strides[2]);
        box = panel;
    } else if (!pads) {
        return make_tensor_map(name, map, view, box);
    }
    map.bytes = box.rows * box.cols * box.element_bytes;
    return make_tensor_map(name, map.map, view, box);
}

inline status fill_a(const gemm_problem& problem, gemm_config config, const tile_shapes& tiles, gemm_operands& given) {
    const bool is_transposed = problem.kind.a_transposed;
    given.tail_row = INT32_MAX;
    if (problem.gathers) {
        const int size = size_of(problem.kind.a);
        given.a_rows = problem.a_rows;
        given.a_bytes = {static_cast<const e4m3*>(problem.a.data),
                         {problem.a.extents[1], int64_t{problem.k} * size},
                         {problem.a.strides[1] * size, 1}};
        return check_tma_layout("a", typed<const void>(problem.a), size);
    }
    const tile_shape& panel = tiles.of[gemm_parameters::a_panel];
    KITTENS_TRY(make_operand_map("a", given.a[0], problem.a, is_transposed, config.tile_m, panel, false));
    if (is_transposed || problem.m < config.tile_m || problem.m % config.tile_m == 0) return {};
    tensor tail = problem.a;
    given.tail_row = problem.m / config.tile_m * config.tile_m;
    tail.data = advanced(tail.data, given.tail_row * tail.strides[1], tail.type), tail.extents[1] -= given.tail_row;
    return make_operand_map("a", given.a[1], tail, false, config.tile_m, panel, false);
}

inline status fill_operands(const gemm_problem& problem, const gemm_key& key, const tile_shapes& tiles,
                            gemm_operands& given) {
    const gemm_config config = key.config;
    KITTENS_TRY(fill_a(problem, config, tiles, given));
    KITTENS_TRY(make_operand_map("b", given.b, problem.b, problem.kind.b_transposed,
                                 config.tile_n / (key.paired ? 2 : 1), tiles.of[gemm_parameters::b_panel], true));
    given.kind = problem.kind, given.m = problem.m, given.n = problem.n;
    // What is read once would only push the rest out of L2.
    given.b_hint = problem.m <= cluster_m(config) ? cache_hint::evict_first : cache_hint::normal;
    // Tables say which weights are needed, and can only be read once the previous kernel has ended.
    given.is_b_constant = problem.constant_b && problem.table == nullptr;
    given.prefetch_steps = prefetches(config, problem) ? config.stages : 0;
    given.trims = problem.by == grouping::along_k && size_of(problem.kind.a) == 2;
    if (!scales_each_step(problem.kind)) return {};
    given.a_scale = typed<const float>(problem.a_scale), given.b_scale = typed<const float>(problem.b_scale);
    given.b_scale_shift = problem.kind.summing == gemm_summing::fine ? 0 : 7;
    const int64_t* const strides = given.a_scale.strides;
    given.a_scale_in_fours = strides[1] == 1 && (strides[0] | strides[2] | problem.m) % 4 == 0 &&
                             reinterpret_cast<uintptr_t>(given.a_scale.data) % 16 == 0 &&
                             problem.by != grouping::ragged && !problem.gathers;
    return {};
}

inline status fill_results(const gemm_problem& problem, const tile_shapes& tiles, gemm_results& given) {
    const dtype type = problem.kind.d;
    given.type = type;
    given.d = typed<void>(problem.d), given.d_rows = problem.d_rows;
    given.mode = problem.accumulate ? write_mode::accumulate : write_mode::overwrite;
    const double bytes =
        static_cast<double>(problem.groups) * problem.expected_m * problem.result_cols() * size_of(type);
    given.hint = bytes > l2_bytes ? cache_hint::evict_first : cache_hint::normal;
    const bool is_aligned = check_tma_layout("d", given.d, size_of(type)).ok();
    given.has_aligned_rows = is_aligned && !problem.accumulate;
    given.has_map = is_aligned && !problem.scatters && problem.m <= 1 << 30;  // a ragged map's limit
    if (!given.has_map) return {};
    const int tile = type == dtype::bf16   ? gemm_parameters::bf16_tile
                     : type == dtype::fp16 ? gemm_parameters::fp16_tile
                     : type == dtype::fp32 ? gemm_parameters::fp32_tile
                                           : gemm_parameters::fp8_tile;
    return make_tensor_map("d", given.d_map, given.d, tiles.of[tile]);
}

/// A single scale is applied by the main loop's caller, if the kernel can. For `batch_invariant` it goes the way of a
/// vector, as the scales of one row are a single value too.
inline void fill_epilogue(const gemm_problem& problem, const gemm_key& key, gemm_parameters& given) {
    gemm_epilogue_inputs& with = given.epilogue;
    const auto by_group = [](const tensor& scale) -> global_view<const float, 2> {
        return {static_cast<const float*>(scale.data),
                {scale.extents[0], scale.extents[1]},
                {scale.strides[0], scale.strides[1]}};
    };
    with.row_scale = by_group(problem.row_scale), with.col_scale = by_group(problem.col_scale);
    if (!scales_each_step(problem.kind)) {
        const bool as_vectors = key.kind.d == dtype::none && (scales_each_step(key.kind) || problem.batch_invariant ||
                                                              problem.has_standard_epilogue());
        const auto place = [&](const tensor& single, const float*& scalar, global_view<const float, 2>& vector) {
            if (single.given()) (as_vectors ? vector.data : scalar) = static_cast<const float*>(single.data);
        };
        place(problem.a_scale, given.results.a_scalar, with.row_scale);
        place(problem.b_scale, given.results.b_scalar, with.col_scale);
    }
    const tensor& bias = problem.bias;
    with.bias = {bias.data, {bias.extents[1], bias.extents[2]}, {bias.strides[1], bias.strides[2]}};
    with.bias_type = bias.type;
    with.is_affine = with.row_scale.data != nullptr || with.col_scale.data != nullptr || bias.given();
    with.function = problem.function, with.row_weights = problem.row_weights;
    with.residual = typed<const void>(problem.residual);
    with.d_scale = typed<float>(problem.d_scale), with.min_amax = problem.min_amax;
    given.results.has_epilogue = with.is_affine || problem.has_standard_epilogue() || problem.d_scale.given();
}

/// For a problem that is not empty. `key` is the kernel's, but its `stream_k` may have been turned off.
inline status fill_all_but_operands(const gemm_problem& problem, const gemm_key& key, const tile_shapes& tiles,
                                    gemm_parameters& given) {
    KITTENS_TRY(fill_results(problem, tiles, given.results));
    fill_epilogue(problem, key, given);
    given.work = plan_work(key.config, problem);
    lay_out_workspace(key.config, given.work.shares, problem.workspace, given.results);
    given.fills_gpu = problem.where.fills_gpu;
    return {};
}

/// A sum over nothing.
inline status start_without_k(const gemm_problem& problem, bool has_own_epilogue) {
    if (has_own_epilogue || problem.has_standard_epilogue() || problem.d_scale.given() || problem.scatters) {
        return refuse_argument("a", "K is 0; an epilogue or d_rows needs at least 1");
    }
    if (problem.accumulate) return {};
    tensor d = problem.d;
    if (d.strides[0] == 0) d.extents[0] = 1;
    return size_of(d.type) == 2 ? fill_tensor(typed<bf16>(d), 0, problem.where)
                                : fill_tensor(typed<float>(d), 0, problem.where);
}

inline status start_gemm(const gemm_problem& problem, const gemm_key& key, const gemm_launcher& kernel,
                         bool has_own_epilogue = false) {
    KITTENS_TRY(check_cluster_fits(cluster_blocks(key.config), problem.where));
    if (problem.m == 0 || typed<void>(problem.d).empty()) return {};
    if (problem.k == 0) return start_without_k(problem, has_own_epilogue);
    gemm_parameters given{};
    KITTENS_TRY(fill_operands(problem, key, kernel.tiles, given.operands));
    KITTENS_TRY(fill_all_but_operands(problem, key, kernel.tiles, given));
    return kernel.start(given, problem.where.of(blocks_of(key.config, given.work)));
}

}  // namespace kittens::kernels
