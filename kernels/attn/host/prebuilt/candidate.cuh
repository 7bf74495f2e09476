// The compiled attention kernels. Each source file beside this one holds a share, so that they build in parallel.
#pragma once

#include <kittens/kernels/attn/host/problem.cuh>
#include <kittens/kernels/tuning/choices.cuh>

#include <vector>

namespace kittens::kernels {

struct attention_candidate {
    attention_kind kind;
    attention_config config;
    /// Whether it can apply `softcap` and `alibi_slopes`.
    bool changes_scores;
    status (*start)(const attention_problem&, const call_options&);
};

using attention_candidates = std::vector<attention_candidate>;

void add_bf16_attention(attention_candidates& all);
void add_fp16_attention(attention_candidates& all);
void add_fp8_attention(attention_candidates& all);

const attention_candidates& prebuilt_attention();

/// What the host call takes; null if the kind is not compiled in.
const attention_candidate* choose_candidate(const attention_problem& problem);
tuning_line tuning_line_of(const attention_problem& problem);

}  // namespace kittens::kernels
