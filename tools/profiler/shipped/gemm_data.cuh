// A GEMM's arrays for one shape, and its reference.
#pragma once

#include <kittens/kernels/gemm/host/work.cuh>
#include <tools/profiler/shipped/variants.cuh>

#include <cmath>
#include <random>

namespace kittens::profiler::detail {

using kittens::kernels::grouping;
using kittens::kernels::scale_block;

/// Every array has a leading group axis, of one element where the groups share it.
class gemm_data {
public:
    const gemm_kind kind;
    const grouping by;

    /// Gives the element `(group, row, k)` of a b that the caller holds.
    using weight_function = std::function<double(int64_t, int64_t, int64_t)>;

    gemm_data(plan& to, gemm_kind computed, grouping divided, weight_function own_b = {})
        : kind(computed),
          by(divided),
          m_(to.number("m")),
          n_(to.number("n")),
          k_(to.number("k")),
          groups_(to.number("groups")),
          own_b_(std::move(own_b)) {
        const std::vector<int> table = divide_rows();
        const int64_t a_groups = shares_rows() ? 1 : groups_, steps = ceil_div(k_, scale_block);
        // As if they had been quantised.
        const float size = kittens::kernels::scales_each_step(kind) ? 128 : 1;
        const normal scales{1 / size, 0.125f / size};
        a_ = to.input(kind.a, {a_groups, kind.a_transposed ? k_ : rows_, kind.a_transposed ? rows_ : k_}, {0, size});
        if (!own_b_) {
            b_ = to.input(kind.b, {groups_, kind.b_transposed ? k_ : n_, kind.b_transposed ? n_ : k_}, {0, size});
        }
        if (kittens::kernels::scales_each_step(kind)) {  // in the layouts that cuBLASLt needs too
            a_scale_ = to.input(dtype::fp32, {a_groups, steps, round_up(rows_, 4)}, scales);
            b_scale_ = is_fine()
                           ? to.input(dtype::fp32, {groups_, steps, round_up(n_, 4)}, scales)
                           : to.input(dtype::fp32, {groups_, ceil_div(n_, scale_block), round_up(steps, 4)}, scales);
        } else if (is_fp8()) {
            a_scale_ = to.input(dtype::fp32, {1}, scales), b_scale_ = to.input(dtype::fp32, {1}, scales);
        }
        if (!table.empty()) table_ = to.table(table);

        std::vector<element_range> written;
        double live = 0;
        for (const element_range& rows : live_rows_) {
            written.push_back({rows.first * n_, rows.count * n_});
            live += static_cast<double>(rows.count);
        }
        const auto reference = [self = *this](const indices& at) {
            return self.expected(at[0] * self.rows_ + at[1], at[2]);
        };
        d_ = to.output(kind.d, {a_groups, rows_, n_}, reference, static_cast<int>(clamp((1 << 22) / k_, 64, 1024)),
                       written);
        if (by == grouping::batch) {  // for stream-K: no tile has 64 parts, nor all of them together 40 MB
            const int64_t floats = std::min<int64_t>(
                groups_ * round_up(m_, 256) * round_up(n_, 256) * std::min<int64_t>(steps, 64), 10 << 20);
            workspace_ = to.output(dtype::fp32, {floats + 1024}, {}, 0, {{0, 0}});
        }
        to.flops = 2 * live * n_ * k_;
        to.bytes = (live + (own_b_ ? 0 : 1.0 * groups_ * n_)) * k_ * size_of(kind.a) + live * n_ * size_of(kind.d);
    }

    bool is_dense() const { return by == grouping::batch && groups_ == 1; }

    /// Whether its tiles are mostly rows, and a split or stream-K has idle SMs to use.
    bool fills(gemm_config config) const {
        using namespace kittens::kernels;
        const int64_t rows = cluster_m(config), most_sms = 132, workers = most_sms / cluster_blocks(config);
        const int64_t tiles = groups_ * ceil_div(m_, rows) * ceil_div(n_, cluster_n(config));
        // With many rows, a swapped tile is only worth trying if it wastes few of them.
        const bool has_rows = config.swap == 0 ? 2 * m_ > rows || rows == 64
                                               : round_up(m_, rows) - m_ < 16 * ceil_div(m_, rows) && m_ <= 8 * rows;
        const bool streams = by == grouping::batch && tiles < 4 * workers && config.tile_m * config.tile_n >= 128 * 96;
        return has_rows && (config.split == 1 || tiles <= 2 * workers) && (config.stream_k == 0 || streams);
    }

    call_options options(call which) const {
        const tensor workspace = workspace_[which];
        return {.stream = which.stream,
                .workspace = workspace.data,
                .workspace_bytes = static_cast<size_t>(4 * workspace.extents[0])};
    }

    gemm_arguments arguments(call which) const {
        const bool flat = shares_rows() || is_dense();
        gemm_arguments given{matrix(a_[which], kind.a_transposed, rows_, k_, flat),
                             matrix(b_[which], kind.b_transposed, n_, k_, is_dense()),
                             matrix(d_[which], false, rows_, n_, flat), a_scale_[which], b_scale_[which]};
        if (kittens::kernels::scales_each_step(kind)) {
            const int64_t steps = ceil_div(k_, scale_block), b_rows = is_fine() ? n_ : ceil_div(n_, scale_block);
            given.a_scale = matrix(given.a_scale, true, rows_, steps, flat);
            given.b_scale = matrix(given.b_scale, is_fine(), b_rows, steps, is_dense());
        }
        given.fast_accum = is_fp8() && kind.summing == gemm_summing::direct;
        gemm_groups& groups = given.groups;
        (by == grouping::masked   ? groups.masked_m
         : by == grouping::ragged ? groups.offsets
                                  : groups.m_indices) = table_[which];
        if (by == grouping::masked) groups.expected_m = static_cast<int>(m_);
        return given;
    }

private:
    bool is_fp8() const { return size_of(kind.a) == 1; }
    bool is_fine() const { return kind.summing == gemm_summing::fine; }
    bool shares_rows() const { return by == grouping::contiguous || by == grouping::ragged; }

    static tensor matrix(tensor from, bool transposed, int64_t rows, int64_t cols, bool flat) {
        if (transposed) std::swap(from.strides[1], from.strides[2]);
        from.extents[1] = rows, from.extents[2] = cols;
        if (!flat) return from;
        for (int64_t* axes : {from.extents, from.strides}) std::rotate(axes, axes + 1, axes + 3);
        from.rank = 2;
        return from;
    }

    /// Masked and ragged groups have 70% to 130% of m rows. Returns the table that says so.
    std::vector<int> divide_rows() {
        if (groups_ > 1 << 16 || groups_ * round_up(m_, 128) > 1 << 28) {
            throw usage_error("groups and m: they are " + std::to_string(groups_) + " and " + std::to_string(m_) +
                              "; the limits are 65536 groups and 2^28 rows in all");
        }
        std::minstd_rand random;
        std::vector<int> table(by == grouping::ragged ? 1 : 0);
        const int64_t room = by == grouping::batch ? m_ : round_up(by == grouping::masked ? m_ + m_ * 3 / 10 : m_, 128);
        int64_t end = 0;
        for (int group = 0; group < groups_; ++group) {
            const bool scatters = by == grouping::masked || by == grouping::ragged;
            const int64_t count = m_ + (scatters ? m_ * (static_cast<int>(random() % 61) - 30) / 100 : 0);
            live_rows_.push_back({end, count});
            end += by == grouping::ragged ? count : room;
            if (scatters) table.push_back(static_cast<int>(by == grouping::masked ? count : end));
            if (by == grouping::contiguous) table.insert(table.end(), count, group), table.resize(end, -1);
        }
        rows_ = shares_rows() ? end : room;
        return table;
    }

    /// The tensor cores truncate each product and running sum: FP8's to 14 bits of the largest, others' to about 23.
    /// The sums' errors add up, and the products' cancel like a random walk.
    expectation expected(int64_t flat_row, int64_t col) const {
        const auto follows = [](int64_t row, const element_range& rows) { return row < rows.first; };
        const auto rows = std::upper_bound(live_rows_.begin(), live_rows_.end(), flat_row, follows) - 1;
        if (flat_row >= rows->first + rows->count) return {0, HUGE_VAL};
        const int64_t group = rows - live_rows_.begin(), own = flat_row / rows_, row = flat_row % rows_;
        const int64_t run = kind.summing == gemm_summing::direct ? k_ : scale_block;
        const double loss = (is_fp8() ? 0x1p-13 : 0x1p-21) * (run / 32.0 + 4 * std::sqrt(run));
        expectation total;
        for (int64_t step = 0; step * run < k_; ++step) {
            double sum = 0, peak = 0, scale = 1;
            for (int64_t k = step * run; k < std::min(k_, (step + 1) * run); ++k) {
                const double term = (kind.a_transposed ? a_.at({own, k, row}) : a_.at({own, row, k})) *
                                    (own_b_              ? own_b_(group, col, k)
                                     : kind.b_transposed ? b_.at({group, k, col})
                                                         : b_.at({group, col, k}));
                sum += term;
                peak = std::max({peak, std::abs(term), std::abs(sum)});
            }
            if (kittens::kernels::scales_each_step(kind)) {
                scale = a_scale_.at({own, step, row}) *
                        (is_fine() ? b_scale_.at({group, step, col}) : b_scale_.at({group, col / scale_block, step}));
            } else if (is_fp8()) {
                scale = a_scale_.at({0}) * b_scale_.at({0});
            }
            total.value += scale * sum, total.bound += scale * peak * loss;
        }
        return {total.value, total.bound + roundoff_of(kind.d) * (std::abs(total.value) + total.bound)};
    }

    int64_t m_, n_, k_, groups_;
    weight_function own_b_;
    int64_t rows_ = 0;                      // of a and d
    std::vector<element_range> live_rows_;  // for each group, counted through all of d
    array a_, b_, d_, a_scale_, b_scale_, table_, workspace_;
};

}  // namespace kittens::profiler::detail
