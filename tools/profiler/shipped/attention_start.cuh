// What launch_attention does, for a configuration that is only known at run time.
#pragma once

#include <kittens/kernels/attn/launch.cuh>
#include <tools/profiler/shipped/stand_in.cuh>

namespace kittens::kernels {

struct attention_launch {
    const attention_problem& problem;
    const profiler::detail::loaded_stand_in& loaded;
    attention_scratch scratch;
    attention_tiling tiling;
    attention_job<plain_attention> job;
    int cluster;

    /// To TMA and to a gather, types of one size are alike.
    template <dtype Type>
    status tiled() const {
        const tile_shape* const boxes = loaded.tiles.of;
        attention_forward<attention_config{}, attention_kind{Type}, plain_attention> object{{{job}}, {}, {}, {}, {}};
        KITTENS_TRY(make_token_map("q", object.q, problem.q, problem.batch.queries, boxes[0]));
        KITTENS_TRY(make_token_map("k", object.k, problem.k, problem.batch.keys, boxes[1]));
        KITTENS_TRY(make_token_map("o", object.o, problem.o, problem.batch.queries, boxes[3]));
        if constexpr (Type == dtype::e4m3) {
            KITTENS_TRY(detail::fill_map("workspace", object.v, {scratch.panels, 1}, boxes[2]));
            KITTENS_TRY(start_transposer(problem, scratch.panels));
        } else {
            KITTENS_TRY(make_token_map("v", object.v, problem.v, problem.batch.keys, boxes[2]));
        }
        return loaded.kernel.launch(object, problem.where.of(job.schedule.workers * cluster));
    }

    status paged() const {
        return start_paged<attention_config{}, attention_kind{dtype::bf16, dtype::bf16, true}>(
            problem, scratch, tiling, job,
            [&](const auto& object, const launch_options& where) { return loaded.kernel.launch(object, where); });
    }
};

}  // namespace kittens::kernels

namespace kittens::profiler::detail {

inline status start_attention(const kittens::kernels::attention_problem& problem, const call_options& options,
                              attention_config config, const loaded_stand_in& loaded) {
    using namespace kittens::kernels;
    const attention_scratch scratch(problem, options.workspace);
    const attention_tiling tiling = tiling_of<plain_attention>(problem, config);
    const attention_launch all{problem,
                               loaded,
                               scratch,
                               tiling,
                               job_of(problem, tiling, scratch.plan, config.cluster, plain_attention{}),
                               config.cluster};
    if (problem.kind.paged) return all.paged();
    return problem.kind.q == dtype::e4m3 ? all.tiled<dtype::e4m3>() : all.tiled<dtype::bf16>();
}

}  // namespace kittens::profiler::detail
