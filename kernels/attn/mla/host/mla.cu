// The latent attention (MLA) kernels, and the choice among them.
#include <kittens/kernels/attn/mla/device/kernel.cuh>
#include <kittens/kernels/attn/mla/host/plan.cuh>
#include <kittens/kernels/attn/mla/host/strategy.cuh>

namespace kittens::kernels {
namespace {

template <mla_key... Keys>
void add_prebuilt(mla_registry& all) {
    (all.add<mla_decode<Keys>>(Keys), ...);
}

mla_key key_of(const tuning_line& line) {
    return {dtype(line.kind[0]), dtype(line.kind[1]), config_from<mla_config>(line.config)};
}

bool can_run(mla_key key, const attention_problem& problem) {
    return why_invalid_mla(key) == nullptr && mla_strategy(problem, key.config).has_value();
}

/// Only TMA can multicast. All configurations give the same bits for a tile that is not split.
mla_key best_key(const attention_problem& problem) {
    const mla_key paired{problem.kind.q, problem.kind.kv, {.cluster = 2}};
    const bool pays =
        problem.k.extents[2] % 8 == 0 && mla_strategy(problem, {})->order == attention_schedule::order::shares;
    return pays && can_run(paired, problem) ? paired : mla_key{paired.q, paired.cache};
}

}  // namespace

mla_registry& mla_kernels() {
    constexpr dtype bf16 = dtype::bf16, fp16 = dtype::fp16, e4m3 = dtype::e4m3;
    static mla_registry all{add_prebuilt<mla_key{bf16, bf16}, mla_key{bf16, bf16, {.cluster = 2}}, mla_key{fp16, fp16},
                                         mla_key{bf16, e4m3}, mla_key{fp16, e4m3}>};
    return all;
}

const tuning_format& mla_tuning() {
    static constexpr const char* flags[] = {"0", "1"};
    static const tuning_format format{
        .operation = "mla",
        .kind = {{"q", dtype_names}, {"kv", dtype_names}, {"sparse", flags}, {"packed", flags}},
        .shape = {{"batch"}, {"queries"}, {"keys"}, {"heads"}},
        .config = {{"cluster"}},
        .why_invalid = [](const tuning_line& line) { return why_invalid_mla(key_of(line)); },
        .prepare = [](const tuning_line& line) { return mla_kernels().prepare(key_of(line)); }};
    return format;
}

tuning_line mla_tuning_line(const attention_problem& problem) {
    const attention_batch& batch = problem.batch;
    return {{int(problem.kind.q), int(problem.kind.kv), problem.is_sparse(), batch.queries.is_packed()},
            {batch.size, batch.queries.extent, batch.keys.extent, problem.heads}};
}

const mla_registry::entry& choose_mla_kernel(const attention_problem& problem) {
    mla_key wanted = best_key(problem);
    if (has_tuning() && problem.where.fills_gpu) {
        if (const auto tuned = tuned_values(mla_tuning(), mla_tuning_line(problem))) {
            const mla_key key{wanted.q, wanted.cache, config_from<mla_config>(*tuned)};
            if (can_run(key, problem)) wanted = key;
        }
    }
    const auto* const found = mla_kernels().find(wanted);
    return found != nullptr ? *found : *mla_kernels().find({wanted.q, wanted.cache});
}

status prepare_mla(const attention_problem& problem) { return mla_kernels().prepare(best_key(problem)); }

status start_mla(const attention_problem& problem, const call_options& options, mla_config config,
                 const launchable<attention_parameters>& kernel) {
    const std::optional<attention_strategy> strategy = mla_strategy(problem, config);
    if (strategy) return start_attention(problem, options, mla_tile, *strategy, kernel);
    return {status_code::invalid_argument,
            "cluster: it is %d; that needs two SMs, a page table and at most %d sequences, each with an even number of "
            "tiles",
            config.cluster, share_schedule::most_segments};
}

}  // namespace kittens::kernels
