// The attention kernels that the plain call chooses among.
#pragma once

#include <kittens/kernels/attn/device/parameters.cuh>
#include <kittens/kernels/attn/host/problem.cuh>
#include <kittens/kernels/registry/registry.cuh>
#include <kittens/kernels/registry/source.cuh>
#include <kittens/kernels/tuning/choices.cuh>

namespace kittens::kernels {

struct attention_strategy;

struct attention_key {
    attention_kind kind;
    attention_config config;
    /// Whether it can apply `softcap` and `alibi_slopes`.
    bool changes_scores = false;

    bool operator==(const attention_key&) const = default;

    /// A kernel for pages takes dense and packed keys too, and one for an FP8 cache takes either 16-bit type of query.
    bool serves(attention_kind call) const {
        return kind.kv == call.kv && (widens(call) ? widens(kind) : kind.q == call.q) && (kind.paged || !call.paged);
    }
};

using attention_registry = registry<attention_key, attention_parameters>;
attention_registry& attention_kernels();

/// Each is in a source of its own in prebuilt/, so that they build in parallel.
void add_bf16_attention(attention_registry& all);
void add_fp16_attention(attention_registry& all);
void add_fp8_attention(attention_registry& all);

inline std::string source_of(const attention_key& key) {
    return exported_source("attn/device/forward.cuh", "attention_forward<attention_config" +
                                                          literal(values_of(key.config)) + ", attention_kind" +
                                                          braced(key.kind.q, key.kind.kv, key.kind.paged) +
                                                          (key.changes_scores ? ", soft_cap_and_alibi>" : ">"));
}

/// That of a kernel in the registry that serves the kind in this configuration or, if there is none, of a new one.
attention_key key_for(attention_kind kind, attention_config config, bool changes_scores = false);

/// The tuning file's choice if there is one, and otherwise the cost model's.
const attention_registry::entry& choose_kernel(const attention_problem& problem, bool can_split);

/// Launches any kernel that can run the problem.
status start_attention(const attention_problem& problem, const call_options& options, attention_config config,
                       const launchable<attention_parameters>& kernel);

status start_attention(const attention_problem& problem, const call_options& options, attention_config config,
                       const attention_strategy& strategy, const launchable<attention_parameters>& kernel);

tuning_line tuning_line_of(const attention_problem& problem);

}  // namespace kittens::kernels
