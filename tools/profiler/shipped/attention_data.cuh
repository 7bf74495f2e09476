// Attention's arrays for one shape, and its reference.
#pragma once

#include <kittens/kernels/attn/attention.cuh>
#include <kittens/kernels/attn/config.cuh>
#include <tools/profiler/device/device.cuh>
#include <tools/profiler/shipped/stand_in.cuh>

#include <cmath>
#include <numeric>
#include <random>

namespace kittens::profiler::detail {

class attention_data {
public:
    const attention_kind kind;
    const bool causal;
    const int64_t dim, value_dim;

    attention_data(plan& to, attention_kind computed)
        : kind(computed),
          causal(to.text("mask") == "causal"),
          dim(to.number("dim")),
          value_dim(to.number("value_dim")),
          queries_(to.number("queries")),
          keys_(to.number("keys")),
          page_(kind.paged ? to.number("page_size") : keys_) {
        const int64_t batch = to.number("batch"), heads = to.number("heads"), kv_heads = to.number("kv_heads");
        if (heads % kv_heads != 0) {
            throw usage_error("kv_heads: it is " + to.text("kv_heads") + "; it must divide heads, " + to.text("heads"));
        }
        sharing_ = heads / kv_heads;
        pages_each_ = ceil_div(keys_, page_);
        if (batch * pages_each_ > 1 << 26) throw usage_error("there are more sequences or pages than the limit, 2^26");
        q_ = to.input(kind.q, {batch, queries_, heads, dim});
        k_ = to.input(kind.kv, {batch * pages_each_, page_, kv_heads, dim});
        v_ = to.input(kind.kv, {batch * pages_each_, page_, kv_heads, value_dim});
        if (kind.paged) {
            std::vector<int> pages(batch * pages_each_);
            std::iota(pages.begin(), pages.end(), 0);
            std::shuffle(pages.begin(), pages.end(), std::minstd_rand());
            pages_ = to.table(pages), lengths_ = to.table(std::vector<int>(batch, static_cast<int>(keys_)));
        }
        const auto of_o = [self = *this](const indices& at) { return self.expected(at[0], at[1], at[2], at[3]); };
        const auto of_lse = [self = *this](const indices& at) { return self.expected(at[0], at[2], at[1], -1); };
        const auto samples = static_cast<int>(clamp((1 << 25) / (keys_ * dim), 16, 256));
        o_ = to.output(result_type(), {batch, queries_, heads, value_dim}, of_o, samples);
        lse_ = to.output(dtype::fp32, {batch, heads, queries_}, of_lse, samples / 4);

        const double diagonal = static_cast<double>(std::min(queries_, keys_));
        const double pairs = causal ? diagonal * (keys_ - (diagonal - 1) / 2) : 1.0 * queries_ * keys_;
        to.flops = 2 * pairs * batch * heads * (dim + value_dim);
    }

    attention_arguments arguments(call which) const {
        attention_arguments given{q_[which], k_[which], v_[which], o_[which], lse_[which], causal};
        if (!kind.paged) return given;
        given.seq_lens = lengths_[which];
        given.page_table = packed_view(static_cast<int*>(pages_[which].data), {given.q.extents[0], pages_each_});
        return given;
    }

    call_options options(call which) {
        size_t bytes = 0;
        check(attention_workspace(arguments(which), bytes));
        if (bytes > 0 && workspace_ == nullptr) workspace_ = device::allocate(static_cast<int64_t>(bytes));
        return {.stream = which.stream, .workspace = workspace_.get(), .workspace_bytes = bytes};
    }

private:
    dtype result_type() const { return kind.q == dtype::e4m3 ? dtype::bf16 : kind.q; }

    /// An element of o or, for column -1, the LSE. The weights round to q's type, and those errors cancel like a random
    /// walk, so the bound is several of its deviations: the worst case would let a row of zeros pass.
    expectation expected(int64_t batch, int64_t query, int64_t head, int64_t col) const {
        const int64_t seen = causal ? query + 1 + keys_ - queries_ : keys_;
        if (seen <= 0) return {col < 0 ? -HUGE_VAL : 0, 0};
        std::vector<double> row(dim);
        for (int64_t index = 0; index < dim; ++index) row[index] = q_.at({batch, query, head, index}) / std::sqrt(dim);
        double total = 0, sum = 0, squares = 0;
        for (int64_t key = 0; key < seen; ++key) {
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

    int64_t queries_, keys_, page_, pages_each_ = 1, sharing_ = 1;
    array q_, k_, v_, o_, lse_, pages_, lengths_;
    std::shared_ptr<std::byte> workspace_;
};

}  // namespace kittens::profiler::detail
