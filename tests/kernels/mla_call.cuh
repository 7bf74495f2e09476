// A latent attention (MLA) call's tensors on the device.
#pragma once

#include <tests/kernels/attention_call.cuh>

namespace kittens::test {

struct mla_case {
    /// The queries are packed if their lengths differ.
    std::vector<sequence_lengths> lengths = {};
    int heads = 16, page_size = 64;
    dtype type = dtype::bf16;
    bool fp8_cache = false, causal = true, batch_invariant = false;
    /// If not 0, each query has a list of this many entries, some of its sequence's keys among them, and no mask.
    int list = 0;
    uint64_t seed = 1;
};

/// Makes the values, and their descale, those of the keys.
inline attention_inputs with_latent_values(attention_inputs inputs) {
    for (int64_t key = 0; key < inputs.size.total().keys; ++key) {
        std::copy_n(token_row(inputs.k, key, 0), 512, token_row(inputs.v, key, 0));
    }
    inputs.v_descale = inputs.k_descale;
    return inputs;
}

inline attention_inputs normal_inputs(const mla_case& size) {
    return with_latent_values(normal_inputs({.heads = size.heads,
                                             .dim = 576,
                                             .causal = size.causal && size.list == 0,
                                             .type = size.type,
                                             .value_dim = 512,
                                             .lengths = size.lengths,
                                             .page_size = size.page_size,
                                             .fp8_cache = size.fp8_cache,
                                             .batch_invariant = size.batch_invariant},
                                            size.seed));
}

/// Draws each token's list of keys, and leaves NaN in those that none has. In turn, the lists have no gaps unless the
/// keys run out, have gaps anywhere, and are empty.
inline std::vector<std::vector<int>> draw_lists(attention_inputs& inputs, int entries, uint64_t seed) {
    const attention_case& size = inputs.size;
    std::vector<std::vector<int>> lists;
    random_stream random(seed);
    for (int64_t batch = 0; batch < size.sequences() && entries > 0; ++batch) {
        const auto [queries, keys] = size.lengths_of(batch);
        std::vector<bool> is_listed(keys);
        for (int query = 0; query < queries; ++query) {
            std::vector<int> left(keys);
            std::iota(left.begin(), left.end(), 0);
            const size_t kind = lists.size() % 3;
            for (int& key : lists.emplace_back(entries, -1)) {
                if (left.empty() || kind == 2 || (kind == 1 && random.integer(0, 9) == 0)) continue;
                std::swap(left[random.bits() % left.size()], left.back());
                is_listed[key = left.back()] = true;
                left.pop_back();
            }
        }
        for (int key = 0; key < keys; ++key) {
            if (!is_listed[key]) std::fill_n(token_row(inputs.k, size.start_of(batch).keys + key, 0), 576, NAN);
        }
    }
    if (entries == 0) return lists;
    std::vector<std::vector<int>> sorted = lists;
    for (std::vector<int>& list : sorted) std::ranges::sort(list);
    inputs.sees = [sorted, size](query_place at, int64_t key) {
        return std::ranges::binary_search(sorted[size.start_of(at.batch).queries + at.query], key);
    };
    return lists;
}

class mla_call final : public kernel_call {
    std::vector<std::vector<int>> lists_;

public:
    /// It has the tensors and the reference. Its `v` is not used.
    attention_call paged;

    explicit mla_call(const mla_case& size, const attention_layouts& layouts = {})
        : mla_call(normal_inputs(size), size.list, size.seed, layouts) {}

    explicit mla_call(attention_inputs inputs, int list = 0, uint64_t seed = 1, const attention_layouts& layouts = {})
        : lists_(draw_lists(inputs, list, seed)),
          paged(std::move(inputs), layouts),
          slots_(dtype::int32, {std::ssize(lists_) * (list + layouts.tables.padding)}),
          arguments_(describe(list, layouts.tables.padding)),
          workspace_(workspace_bytes({})) {}

    attention_arguments arguments() const { return arguments_; }

    /// As `attention_call`'s.
    call_options with_workspace(call_options options = {}) const {
        options.workspace_bytes = std::min(workspace_bytes(options), workspace_.size());
        options.workspace = workspace_.data() + workspace_.size() - options.workspace_bytes;
        return options;
    }

    status start(const call_options& options) const override { return attention(arguments_, with_workspace(options)); }
    testing::AssertionResult is_right() const override { return paged.is_right(); }
    std::vector<device_tensor*> outputs() override { return paged.outputs(); }
    std::vector<device_tensor*> inputs() override {
        std::vector<device_tensor*> all = paged.inputs();
        if (!lists_.empty()) all.push_back(&slots_);
        return all;
    }

private:
    attention_arguments describe(int list, int padding) {
        attention_arguments all = paged.arguments();
        all.v = all.k, all.v.extents[3] = 512, all.v_descale = {};
        if (list == 0) return all;
        const attention_case& size = paged.host.size;
        std::vector<int> slots;
        for (int64_t batch = 0, token = 0; batch < size.sequences(); ++batch) {
            const int* const pages = &paged.paging.table[batch * paged.paging.max_pages];
            for (int query = 0; query < size.lengths_of(batch).queries; ++query) {
                for (const int key : lists_[token++]) {
                    slots.push_back(key < 0 ? -1 : pages[key / size.page_size] * size.page_size + key % size.page_size);
                }
                slots.resize(slots.size() + padding, INT32_MAX);
            }
        }
        memory::copy(slots_.view().data, slots.data(), slots.size() * sizeof(int));
        shape extents = size.q_extents();
        extents.pop_back(), extents.back() = list + padding;
        all.key_slots = packed_tensor(slots_.view().data, dtype::int32, extents);
        all.key_slots.extents[all.key_slots.rank - 1] = list;
        all.page_table = all.seq_lens = {};
        return all;
    }

    size_t workspace_bytes(const call_options& options) const {
        size_t bytes = 0;
        return attention_workspace(arguments_, bytes, options).ok() ? bytes : 0;
    }

    device_tensor slots_;
    attention_arguments arguments_;
    device_buffer<unsigned char> workspace_;
};

}  // namespace kittens::test
