// The plans of a thread's last few GEMM problems. A model repeats a handful of shapes, and weighing every kernel for
// one takes as long as the rest of a call.
#pragma once

#include <kittens/kernels/gemm/host/problem.cuh>

#include <array>
#include <optional>

namespace kittens::kernels {

/// All that a cost model reads of a problem, and what else its choice depends on.
struct plan_inputs {
    int m, n, k, groups, expected_m, sms;
    gemm_kind kind;
    grouping by;
    epilogue_reach reach;
    bool is_paired, has_table, batch_invariant, constant_b;
    size_t workspace_bytes;
    std::array<int, 9> clusters;
    /// How many kernels there are to choose from, as `prepare` adds some.
    ptrdiff_t kernels;
    /// For packed weights.
    weight_format format{};
    int block_words = 0;

    template <class Registry>
    plan_inputs(const gemm_problem& of, const Registry& all)
        : m(of.m),
          n(of.n),
          k(of.k),
          groups(of.groups),
          expected_m(of.expected_m),
          sms(of.where.sms),
          kind(of.kind),
          by(of.by),
          reach(of.reach()),
          is_paired(of.pair_run > 0),
          has_table(of.table != nullptr),
          batch_invariant(of.batch_invariant),
          constant_b(of.constant_b),
          workspace_bytes(of.workspace_bytes),
          clusters(std::to_array(of.where.capacity.clusters)),
          kernels(all.end() - all.begin()) {}

    bool operator==(const plan_inputs&) const = default;
};

/// What `choose()` gave for these inputs, if they are among the last 32.
template <class Choose>
auto recent_plan(const plan_inputs& inputs, const Choose& choose) {
    using entry = std::pair<plan_inputs, decltype(choose())>;
    thread_local std::array<std::optional<entry>, 32> recent;
    thread_local size_t oldest = 0;
    for (const std::optional<entry>& one : recent) {
        if (one && one->first == inputs) return one->second;
    }
    return recent[oldest++ % recent.size()].emplace(inputs, choose()).second;
}

}  // namespace kittens::kernels
