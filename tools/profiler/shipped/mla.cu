// Latent attention's parameters and configurations. Its arrays and reference are attention's.
#include <kittens/kernels/attn/host/check.cuh>
#include <kittens/kernels/attn/mla/host/plan.cuh>
#include <kittens/kernels/attn/mla/host/strategy.cuh>
#include <tools/profiler/shipped/attention_data.cuh>
#include <tools/profiler/shipped/families.cuh>

namespace kittens::profiler::detail {
namespace {

struct mla_data {
    attention_data arrays;
    bool is_sparse;

    /// All of a sequence's queries have the same list, which is its table of pages of one slot.
    attention_arguments arguments(call which) const {
        attention_arguments given = arrays.arguments(which);
        if (!is_sparse) return given;
        given.key_slots = kernels::with_axis(given.page_table, 1);
        given.key_slots.extents[1] = given.q.extents[1];
        given.page_table = given.seq_lens = {};
        return given;
    }

    kernels::attention_problem problem(call which) const {
        kernels::attention_problem checked;
        check(kernels::check_attention(arguments(which), {which.stream}, true, checked));
        return checked;
    }
};

std::shared_ptr<mla_data> make_mla_data(plan& to) {
    const bool is_sparse = to.text("lookup") == "list";
    if (is_sparse) to.values["page_size"] = "1";
    if (to.text("kv_dtype") == "auto") to.values["kv_dtype"] = to.text("dtype");
    const shape given = to.values;
    to.values.insert({{"dim", "576"},
                      {"value_dim", "512"},
                      {"kv_heads", "1"},
                      {"mask", is_sparse ? "full" : "causal"},
                      {"window", "0"},
                      {"sequences", "dense"},
                      {"decoding", "0"}});
    const attention_kind kind{dtype_named(to.text("dtype")), dtype_named(to.text("kv_dtype")), true};
    auto data = std::make_shared<mla_data>(mla_data{attention_data(to, kind), is_sparse});
    to.values = given;
    return data;
}

void describe_mla(plan& to) {
    const auto data = make_mla_data(to);
    const kernels::tuning_format& format = kernels::mla_tuning();
    kernels::attention_problem sequence;
    sequence.batch.size = 1, sequence.batch.queries.extent = int(to.number("queries"));
    sequence.heads = int(to.number("heads")), sequence.kv_heads = 1;
    const bool has_pairs = !data->is_sparse && to.number("batch") <= share_schedule::most_segments &&
                           kernels::likely_mla_tiles(sequence) % 2 == 0;
    for (const int cluster : to.values_of("cluster", {1, 2})) {
        const kernels::mla_key key{data->arrays.kind.q, data->arrays.kind.kv, {cluster}};
        const auto start = [=](call which, const kernels::launchable<kernels::attention_parameters>& kernel) {
            const call_options options = data->arrays.options(which, data->arguments(which));
            return kernels::start_mla(data->problem(which), options, key.config, kernel);
        };
        const char* reason = kernels::why_invalid_mla(key);
        if (reason == nullptr && cluster > 1 && !has_pairs) {
            reason = "a cluster needs a page table and at most 1024 sequences, each with an even number of tiles";
        }
        const settings configuration = named_settings(format, key.config);
        to.variants.push_back(reason != nullptr
                                  ? variant{configuration, reason}
                                  : shipped_variant(configuration, kernels::mla_kernels(), key, true, start));
    }
    to.choose = [data, &format] {
        return named_settings(format, kernels::choose_mla_kernel(data->problem({})).key.config);
    };
    to.tuning_line = [data, &format](const settings& all) {
        return tuning_text(format, kernels::mla_tuning_line(data->problem({})), all);
    };
}

}  // namespace

operation_family mla_family() {
    return {"mla",
            "Latent attention: one KV head of 576, whose first 512 elements are the values",
            {{"batch", "Sequences", "32"},
             {"queries", "In each sequence", "1"},
             {"keys", "In each sequence, or in each list", "4096", {}, 1, true},
             {"heads", "Of q", "128"},
             {"dtype", "The type of q", "bf16", {"bf16", "fp16"}},
             {"kv_dtype", "The type of the cache", "auto", {"auto", "bf16", "fp16", "e4m3"}},
             {"page_size", "Of the cache; 1 with lists", "64"},
             {"lookup", "How a query finds its keys", "table", {"table", "list"}}},
            setting_names(kernels::mla_tuning()),
            {},
            describe_mla};
}

}  // namespace kittens::profiler::detail
