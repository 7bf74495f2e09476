// The compiled attention kernels. Each source file beside this one holds a share, so that they build in parallel.
#pragma once

#include <kittens/kernels/attn/problem.cuh>

#include <vector>

namespace kittens::detail {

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

}  // namespace kittens::detail
