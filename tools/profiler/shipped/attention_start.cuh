// What launch_attention does, for a configuration that is only known at run time.
#pragma once

#include <kittens/kernels/attn/launch.cuh>
#include <tools/profiler/shipped/on_demand.cuh>

namespace kittens::detail {

struct attention_launch {
    const attention_problem& problem;
    const profiler::detail::loaded_kernel& loaded;
    attention_scratch scratch;
    attention_tiling tiling;
    attention_job<plain_attention> job;

    /// To TMA and to a gather, types of one size are alike.
    template <dtype Type>
    status tiled() const {
        const box_shape* const boxes = loaded.layout.boxes;
        attention_forward<attention_config{}, attention_kind{Type}, plain_attention> object{{{job}}, {}, {}, {}, {}};
        KITTENS_TRY(make_token_map("q", object.q, problem.q, problem.batch.queries, boxes[0]));
        KITTENS_TRY(make_token_map("k", object.k, problem.k, problem.batch.keys, boxes[1]));
        KITTENS_TRY(make_token_map("o", object.o, problem.o, problem.batch.queries, boxes[3]));
        if constexpr (Type == dtype::e4m3) {
            KITTENS_TRY(fill_map("workspace", object.v, scratch.panels, boxes[2]));
            KITTENS_TRY(start_transposer(problem, scratch.panels));
        } else {
            KITTENS_TRY(make_token_map("v", object.v, problem.v, problem.batch.keys, boxes[2]));
        }
        return loaded.launch(object, problem.where.of(job.schedule.workers * loaded.layout.cluster));
    }

    status paged() const {
        const paged_results results{as_view<uint16_t, 4>(problem.o), scratch.part_o, scratch.part_lse};
        const paged_attention<attention_config{}, attention_kind{dtype::bf16, dtype::bf16, true}, plain_attention>
            object{{{job}},
                   as_view<const bf16, 4>(problem.q),
                   as_view<const bf16, 4>(problem.k),
                   as_view<const bf16, 4>(problem.v),
                   problem.page_table,
                   __builtin_ctzll(problem.k.extents[2]),
                   results};
        KITTENS_TRY(start_planner(job.schedule, tiling, problem.where));
        KITTENS_TRY(loaded.launch(object, problem.where.of(job.schedule.workers)));
        if (scratch.plan.split_tiles == nullptr) return {};
        const split_rows rows{scratch.plan,     job.packed_heads, tiling.tile, results.part_o,
                              results.part_lse, results.o,        job.lse};
        return launch(attention_merger<float, split_rows>{rows, results.part_o.data, problem.o.data, problem.kind.q,
                                                          problem.value_dim / 4, job.fills_gpu},
                      problem.where.of(problem.where.sms));
    }
};

}  // namespace kittens::detail

namespace kittens::profiler::detail {

inline status start_attention(const kittens::detail::attention_problem& problem, const call_options& options,
                              attention_config config, const loaded_kernel& loaded) {
    using namespace kittens::detail;
    const attention_scratch scratch(problem, options.workspace);
    const attention_tiling tiling = tiling_of<plain_attention>(problem, config);
    const attention_launch all{problem, loaded, scratch, tiling,
                               job_of(problem, tiling, scratch.plan, config.cluster, plain_attention{})};
    if (problem.kind.paged) return all.paged();
    return problem.kind.q == dtype::e4m3 ? all.tiled<dtype::e4m3>() : all.tiled<dtype::bf16>();
}

}  // namespace kittens::profiler::detail
