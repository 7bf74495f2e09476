// Attention's arrays for one shape, and its reference.
#pragma once

#include <kittens/kernels/attn/host/problem.cuh>
#include <tools/profiler/device/device.cuh>
#include <tools/profiler/shipped/variants.cuh>

#include <cmath>
#include <random>

namespace kittens::profiler::detail {

class attention_data {
public:
    const attention_kind kind;
    const bool causal, is_packed;
    const int64_t dim, value_dim;

    attention_data(plan& to, attention_kind computed)
        : kind(computed),
          causal(to.text("mask") == "causal"),
          is_packed(to.text("sequences") == "packed" || to.number("decoding") > 0),
          dim(to.number("dim")),
          value_dim(to.number("value_dim")),
          prompts_(to.number("batch")),
          batch_(prompts_ + to.number("decoding")),
          queries_(to.number("queries")),
          keys_(to.number("keys")),
          window_(to.number("window")),
          page_(kind.paged ? to.number("page_size") : keys_) {
        const int64_t heads = to.number("heads"), kv_heads = to.number("kv_heads"), tokens = first_token(batch_);
        if (heads % kv_heads != 0) {
            throw usage_error("kv_heads: it is " + to.text("kv_heads") + "; it must divide heads, " + to.text("heads"));
        }
        sharing_ = heads / kv_heads;
        pages_each_ = ceil_div(keys_, page_);
        if (batch_ * pages_each_ > 1 << 26) throw usage_error("there are more sequences or pages than the limit, 2^26");
        q_ = to.input(kind.q, {tokens, heads, dim});
        k_ = to.input(kind.kv, {batch_ * pages_each_, page_, kv_heads, dim});
        v_ = dim == 576 ? k_ : to.input(kind.kv, {batch_ * pages_each_, page_, kv_heads, value_dim});
        add_tables(to);
        const auto of_o = [self = *this](const indices& at) { return self.expected(at[0], at[1], at[2]); };
        const auto of_lse = [self = *this](const indices& at) { return self.expected(at[1], at[0], -1); };
        const auto samples = static_cast<int>(clamp((1 << 25) / (keys_ * dim), 16, 256));
        o_ = to.output(result_type(), {tokens, heads, value_dim}, of_o, samples);
        lse_ = to.output(dtype::fp32, {heads, tokens}, of_lse, samples / 4);

        double pairs = 0;
        for (int64_t behind = 0; behind < queries_; ++behind) {
            const auto [begin, end] = keys_seen(behind);
            pairs += static_cast<double>(std::max<int64_t>(end - begin, 0) * (behind == 0 ? batch_ : prompts_));
        }
        to.flops = 2 * pairs * heads * (dim + value_dim);
    }

    /// Whether a tile of 64 rows may suit.
    bool has_few_queries() const { return queries_ * sharing_ <= 64 || kind.paged; }

    attention_arguments arguments(call which) const {
        attention_arguments given{q_[which], k_[which], v_[which], o_[which], lse_[which], causal};
        given.v.extents[3] = value_dim;  // a latent cache's values are a prefix of its keys
        if (window_ > 0) given.window.left = static_cast<int>(window_ - 1);
        if (kind.paged) {
            given.seq_lens = lengths_[which];
            given.page_table = packed_view(static_cast<int*>(pages_[which].data), {batch_, pages_each_});
        }
        if (!is_packed) {
            given.q = in_sequences(given.q, 0), given.o = in_sequences(given.o, 0);
            given.lse = in_sequences(given.lse, 1);
            return given;
        }
        given.cu_seqlens_q = query_starts_[which];
        if (kind.paged) return given;
        given.cu_seqlens_k = key_starts_[which];
        for (tensor* each : {&given.k, &given.v}) {
            each->extents[1] *= batch_, each->rank = 3;
            std::shift_left(each->extents, each->extents + 4, 1), std::shift_left(each->strides, each->strides + 4, 1);
        }
        return given;
    }

    call_options options(call which) { return options(which, arguments(which)); }
    call_options options(call which, const attention_arguments& given) {
        size_t bytes = 0;
        check(attention_workspace(given, bytes));
        if (bytes > 0 && workspace_ == nullptr) workspace_ = device::allocate(static_cast<int64_t>(bytes));
        return {.stream = which.stream, .workspace = workspace_.get(), .workspace_bytes = bytes};
    }

private:
    dtype result_type() const { return kind.q == dtype::e4m3 ? dtype::bf16 : kind.q; }

    /// The prompts come first.
    int64_t first_token(int64_t sequence) const {
        return std::min(sequence, prompts_) * queries_ + std::max<int64_t>(sequence - prompts_, 0);
    }

    /// For the query that is `behind` its sequence's last.
    std::pair<int64_t, int64_t> keys_seen(int64_t behind) const {
        return {window_ == 0 ? 0 : std::max<int64_t>(keys_ - behind - window_, 0), causal ? keys_ - behind : keys_};
    }

    /// Gives a tensor whose `axis` has all the tokens a first axis of sequences.
    tensor in_sequences(const tensor& packed, int axis) const {
        tensor dense = kernels::with_axis(packed, 0);
        dense.extents[0] = batch_, dense.strides[0] = queries_ * packed.strides[axis],
        dense.extents[axis + 1] = queries_;
        return dense;
    }

    void add_tables(plan& to) {
        const auto table_of = [&](int64_t count, auto entry) {
            std::vector<int> entries(count);
            for (int index = 0; index < count; ++index) entries[index] = static_cast<int>(entry(index));
            return entries;
        };
        if (is_packed) query_starts_ = to.table(table_of(batch_ + 1, [&](int index) { return first_token(index); }));
        if (is_packed && !kind.paged)
            key_starts_ = to.table(table_of(batch_ + 1, [&](int index) { return index * keys_; }));
        if (!kind.paged) return;
        std::vector<int> pages = table_of(batch_ * pages_each_, [](int index) { return index; });
        std::shuffle(pages.begin(), pages.end(), std::minstd_rand());
        pages_ = to.table(pages), lengths_ = to.table(std::vector<int>(batch_, static_cast<int>(keys_)));
    }

    /// An element of o or, for column -1, the LSE. The weights round to q's type, and those errors cancel like a random
    /// walk, so the bound is several of its deviations: the worst case would let a row of zeros pass.
    expectation expected(int64_t token, int64_t head, int64_t col) const {
        const int64_t batch = token < prompts_ * queries_ ? token / queries_ : token - prompts_ * (queries_ - 1);
        const auto [begin, end] = keys_seen(first_token(batch + 1) - 1 - token);
        if (end <= begin) return {col < 0 ? -HUGE_VAL : 0, 0};
        std::vector<double> row(dim);
        for (int64_t index = 0; index < dim; ++index) row[index] = q_.at({token, head, index}) / std::sqrt(dim);
        double total = 0, sum = 0, squares = 0;
        for (int64_t key = begin; key < end; ++key) {
            const int64_t page = kind.paged ? std::lround(pages_.at({batch * pages_each_ + key / page_})) : batch;
            double score = 0;
            for (int64_t index = 0; index < dim; ++index)
                score += row[index] * k_.at({page, key % page_, head / sharing_, index});
            const double weight = std::exp(score),
                         term = col < 0 ? 0 : weight * v_.at({page, key % page_, head / sharing_, col});
            total += weight, sum += term, squares += term * term;
        }
        const double rounding = roundoff_of(kind.q) + 0x1p-12;
        if (col < 0) return {std::log(total), rounding};
        return {sum / total,
                (5 * rounding * std::sqrt(squares) + (rounding + roundoff_of(result_type())) * std::abs(sum)) / total};
    }

    int64_t prompts_, batch_, queries_, keys_, window_, page_, pages_each_ = 1, sharing_ = 1;
    array q_, k_, v_, o_, lse_, pages_, lengths_, query_starts_, key_starts_;
    std::shared_ptr<std::byte> workspace_;
};

}  // namespace kittens::profiler::detail
