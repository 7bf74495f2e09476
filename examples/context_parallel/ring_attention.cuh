// Causal attention over one sequence that is spread over several ranks, forward and backward. Each rank keeps its
// queries, and the keys and values go round a ring. This file has the ring's logic, and knows no transport.
#pragma once

#include <kittens/host/workspace.cuh>
#include <kittens/kernels/attn/backward.cuh>
#include <kittens/kittens.cuh>

#include <algorithm>

namespace example {

using kittens::bf16, kittens::global_view, kittens::status;

/// How a rank reaches its two neighbours. Neither function needs to wait on the host.
class ring_link {
public:
    virtual ~ring_link() = default;
    /// Once the rank's kernels so far have ended, sends `from` to the next rank and receives the previous one's in
    /// `to`.
    virtual status exchange(const void* from, void* to, size_t bytes) = 0;
    /// Makes the rank's later kernels wait for every exchange so far.
    virtual status finish() = 0;
};

/// The sequence is cut into 2 * ranks chunks, and rank r has chunks r and 2 * ranks - 1 - r, one after the other. With
/// an early and a late chunk each, all ranks have the same work in every step.
struct ring_shape {
    int rank, ranks;
    int64_t chunk, heads, kv_heads, dim;

    /// Where one of this rank's tokens lies in the whole sequence.
    int64_t position_of(int64_t token) const {
        return token < chunk ? rank * chunk + token : (2 * ranks - 2 - rank) * chunk + token;
    }
};

/// Adds a BF16 array to FP32 sums, and leaves the sums, rounded, in `rounded` if that is given.
struct add_up {
    using team = kittens::warps<32>;
    struct shared {};

    float* sums;
    const bf16* added;  // may be null
    bf16* rounded;
    int64_t count;
    bool is_first;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        const kittens::block me = kittens::this_block();
        const int64_t step = int64_t{me.grid().x} * team::threads;
        for (int64_t at = int64_t{me.index().x} * team::threads + me.thread(); at < count; at += step) {
            sums[at] = (is_first ? 0 : sums[at]) + (added == nullptr ? 0 : float(added[at]));
            if (rounded != nullptr) rounded[at] = bf16(sums[at]);
        }
    }
};

/// Marks a part of the output as empty, for `merge_attention`.
struct mark_empty {
    using team = kittens::warps<32>;
    struct shared {};

    global_view<float, 2> lse;  // a block takes a head

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        const kittens::block me = kittens::this_block();
        for (int64_t token = me.thread(); token < lse.extents[1]; token += team::threads) {
            lse[{me.index().x, token}] = -kittens::infinity;
        }
    }
};

/// One rank's tensors are packed: q, o, dout and dq are [2 * chunk, heads, dim]; kv and dkv are [2, 2 * chunk,
/// kv_heads, dim], the keys and then the values; lse is [heads, 2 * chunk].
class ring_attention {
public:
    /// `options.max_sms` should leave some SMs to the transport.
    ring_attention(ring_shape shape, ring_link& link, kittens::call_options options)
        : shape_(shape), link_(link), options_(options) {}

    /// Cuts the ring's buffers from `memory`, and sets `bytes` to what they take. With null it only measures.
    status lay_out(void* memory, size_t& bytes) {
        kittens::workspace_layout layout(memory);
        for (bf16*& buffer : received_) buffer = layout.take<bf16>(kv_count());
        for (float*& buffer : dkv_sums_) buffer = layout.take<float>(kv_count());
        o_parts_ = layout.take<bf16>(shape_.ranks * q_count());
        lse_parts_ = layout.take<float>(shape_.ranks * lse_count());
        dq_part_ = layout.take<bf16>(q_count()), dkv_part_ = layout.take<bf16>(kv_count());
        dq_sums_ = layout.take<float>(q_count());
        for (int step = 0; step < shape_.ranks; ++step) {
            size_t forward = 0, backward = 0;
            const kittens::attention_arguments call = call_of(step, nullptr, nullptr, nullptr, nullptr);
            KITTENS_TRY(attention_workspace(call, forward, options_));
            KITTENS_TRY(attention_backward_workspace(call, {call.o, call.q, call.k, call.v}, backward, options_));
            options_.workspace_bytes = std::max({options_.workspace_bytes, forward, backward});
        }
        options_.workspace = layout.take<char>(static_cast<int64_t>(options_.workspace_bytes));
        bytes = layout.bytes();
        return {};
    }

    status forward(bf16* q, bf16* kv, bf16* o, float* lse) {
        const auto [rank, ranks, chunk, heads, kv_heads, dim] = shape_;
        for (int step = 0; step < ranks; ++step) {
            KITTENS_TRY(pass_on_keys(step, kv));
            float* const lse_part = lse_parts_ + step * lse_count();
            KITTENS_TRY(kittens::attention(call_of(step, q, kv, o_parts_ + step * q_count(), lse_part), options_));
            if (first_query(step) > 0) {
                const mark_empty early_chunk{{lse_part, {heads, chunk}, {2 * chunk, 1}}};
                KITTENS_TRY(kittens::launch(early_chunk, {{int(heads)}, options_.stream}));
            }
            KITTENS_TRY(link_.finish());
        }
        return kittens::merge_attention(
            {kittens::packed_view(o_parts_, {ranks, 2 * chunk, heads, dim}),
             kittens::packed_view(lse_parts_, {ranks, heads, 2 * chunk}),
             kittens::packed_view(o, {2 * chunk, heads, dim}), kittens::packed_view(lse, {heads, 2 * chunk})},
            options_);
    }

    /// With the merged `o` and `lse`, each step gives its own share of the gradients. The sums of dK and dV follow
    /// their keys round the ring, one step behind, and come home after the last.
    status backward(bf16* q, bf16* kv, bf16* o, float* lse, bf16* dout, bf16* dq, bf16* dkv) {
        for (int step = 0; step < shape_.ranks; ++step) {
            KITTENS_TRY(pass_on_keys(step, kv));
            const kittens::attention_gradients shares{queries_in(step, dout), queries_in(step, dq_part_),
                                                      keys_in(step, dkv_part_, 0), keys_in(step, dkv_part_, 1)};
            KITTENS_TRY(kittens::attention_backward(call_of(step, q, kv, o, lse), shares, options_));
            KITTENS_TRY(link_.finish());

            const int64_t skipped = first_query(step) * shape_.heads * shape_.dim;
            KITTENS_TRY(start({dq_sums_ + skipped, dq_part_ + skipped, nullptr, q_count() - skipped, step == 0}));
            float* const sums = dkv_sums_[step % 2];
            for (const int64_t half : {int64_t{0}, kv_count() / 2}) {
                const int64_t count = key_count(step) * shape_.kv_heads * shape_.dim;
                KITTENS_TRY(start({sums + half, dkv_part_ + half, nullptr, count, step == 0}));
            }
            KITTENS_TRY(link_.exchange(sums, dkv_sums_[(step + 1) % 2], kv_count() * sizeof(float)));
        }
        KITTENS_TRY(start({dq_sums_, nullptr, dq, q_count(), false}));
        KITTENS_TRY(link_.finish());
        return start({dkv_sums_[shape_.ranks % 2], nullptr, dkv, kv_count(), false});
    }

private:
    int64_t lse_count() const { return 2 * shape_.chunk * shape_.heads; }
    int64_t q_count() const { return lse_count() * shape_.dim; }
    int64_t kv_count() const { return 4 * shape_.chunk * shape_.kv_heads * shape_.dim; }

    // In step 0 a rank has its own keys, under the causal mask. Then come those of the ranks before it, whose early
    // chunk all its queries see. Last come those of the ranks after it, all of which its late chunk sees.
    int64_t key_count(int step) const { return step == 0 || step > shape_.rank ? 2 * shape_.chunk : shape_.chunk; }
    int64_t first_query(int step) const { return step > shape_.rank ? shape_.chunk : 0; }

    template <class T>
    static T* after(T* data, int64_t elements) {
        return data == nullptr ? nullptr : data + elements;
    }
    global_view<bf16, 4> queries_in(int step, bf16* data) const {
        const int64_t first = first_query(step);
        return kittens::packed_view(after(data, first * shape_.heads * shape_.dim),
                                    {1, 2 * shape_.chunk - first, shape_.heads, shape_.dim});
    }
    global_view<bf16, 4> keys_in(int step, bf16* data, int half) const {
        return kittens::packed_view(after(data, half * kv_count() / 2),
                                    {1, key_count(step), shape_.kv_heads, shape_.dim});
    }
    bf16* keys_at(int step, bf16* own) const { return step == 0 ? own : received_[step % 2]; }

    kittens::attention_arguments call_of(int step, bf16* q, bf16* kv, bf16* o, float* lse) const {
        const int64_t first = first_query(step), tokens = 2 * shape_.chunk;
        return {.q = queries_in(step, q),
                .k = keys_in(step, keys_at(step, kv), 0),
                .v = keys_in(step, keys_at(step, kv), 1),
                .o = queries_in(step, o),
                .lse = global_view<float, 3>{after(lse, first), {1, shape_.heads, tokens - first}, {0, tokens, 1}},
                .causal = step == 0};
    }

    /// The next step's keys travel while this step's kernels run.
    status pass_on_keys(int step, bf16* own) {
        if (step + 1 == shape_.ranks) return {};
        return link_.exchange(keys_at(step, own), keys_at(step + 1, own), kv_count() * sizeof(bf16));
    }

    status start(const add_up& kernel) const {
        const int64_t blocks = kittens::ceil_div(kernel.count, 16 * add_up::team::threads);
        return kittens::launch(kernel, {{int(blocks)}, options_.stream});
    }

    ring_shape shape_;
    ring_link& link_;
    kittens::call_options options_;
    bf16 *received_[2] = {}, *o_parts_ = nullptr, *dq_part_ = nullptr, *dkv_part_ = nullptr;
    float *lse_parts_ = nullptr, *dq_sums_ = nullptr, *dkv_sums_[2] = {};
};

}  // namespace example
