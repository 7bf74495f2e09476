// Which kind of scales a pair of shapes is read as.
#include <kittens/kernels/gemm/host/check.cuh>
#include <tests/kernels/gemm_variant_call.cuh>

#include <set>

namespace kittens::test {
namespace {

using GemmScales = device_test;

/// A way to read a packed scale: the elements between groups, between rows and between steps along K, and how many rows
/// share one.
struct scale_reading {
    int64_t group, row, step, rows_together = 1;
    auto operator<=>(const scale_reading&) const = default;  // NOLINT(modernize-use-nullptr): it mistakes the 0
};

struct scale_sizes {
    int64_t groups, m, n, steps;

    /// Strides along axes of one element mean nothing.
    scale_reading plain(scale_reading how, int64_t rows) const {
        if (rows <= how.rows_together || how.row == 0) how.row = 0, how.rows_together = 1;
        return {groups > 1 ? how.group : 0, how.row, steps > 1 ? how.step : 0, how.rows_together};
    }
};

/// Every way in which someone might mean a shape of b_scale. `listed` keeps those that the manual's table has beside an
/// a_scale that is `[M, S]`, if `a_has_steps`, or else has one value for each row or for all.
std::set<scale_reading> readings_of_b(shape given, const scale_sizes& size, bool listed, bool a_has_steps) {
    const auto [groups, m, n, steps] = size;
    std::set<scale_reading> all;
    const auto add = [&](const shape& wanted, scale_reading how, bool is_listed) {
        if (given == wanted && (is_listed || !listed)) all.insert(size.plain(how, size.n));
    };
    add({}, {0, 0, 0}, !a_has_steps), add({1}, {0, 0, 0}, !a_has_steps), add({n}, {0, 1, 0}, !a_has_steps);
    if (groups != n) {
        add({groups}, {1, 0, 0}, !a_has_steps), add({groups, 1}, {1, 0, 0}, false);
    }
    add({groups, n}, {n, 1, 0}, false);
    const bool is_stacked = given.size() == 3 && given[0] == groups;
    const int64_t group = is_stacked ? given[1] * given[2] : 0, blocks = ceil_div(n, 128);
    if (given.size() == 3 && (is_stacked || given[0] == 1)) given.erase(given.begin());
    add({1, 1}, {group, 0, 0}, !a_has_steps), add({n, 1}, {group, 1, 0}, !a_has_steps),
        add({1, n}, {group, 1, 0}, !a_has_steps);
    add({blocks, steps}, {group, steps, 1, 128}, a_has_steps), add({n, steps}, {group, steps, 1}, a_has_steps);
    add({1, steps}, {group, 0, 1}, false), add({blocks, 1}, {group, 1, 0, 128}, false);
    return all;
}

std::vector<shape> shapes_from(const std::set<int64_t>& lengths, int64_t groups) {
    std::vector<shape> all{{}};
    for (const int64_t rows : lengths) {
        all.push_back({rows});
        for (const int64_t cols : lengths) all.insert(all.end(), {{rows, cols}, {groups, rows, cols}});
    }
    return all;
}

void check_every_pair(const scale_sizes& size) {
    const auto [groups, m, n, steps] = size;
    gemm_arguments call{packed_tensor(nullptr, dtype::e4m3, {m, 128 * steps}),
                        packed_tensor(nullptr, dtype::e4m3, {groups, n, 128 * steps}),
                        packed_tensor(nullptr, dtype::bf16, {m, n})};
    call.groups.offsets = packed_tensor(nullptr, dtype::int32, {groups + 1});
    const std::vector<shape> shapes = shapes_from({1, groups, m, n, steps, ceil_div(n, 128)}, groups);
    for (const shape& a : shapes) {
        const int64_t a_rows = a.empty() ? 1 : a[a.size() / 3], a_cols = a.size() < 2 ? 1 : a.back();
        const bool a_fits = (a_rows == 1 || a_rows == m) && (a_cols == 1 || a_cols == steps);
        for (const shape& b : shapes) {
            call.a_scale = packed_tensor(nullptr, dtype::fp32, a),
            call.b_scale = packed_tensor(nullptr, dtype::fp32, b);
            kernels::gemm_problem problem;
            const status checked = kernels::check_gemm(call, {}, {.has_data = false}, problem);
            std::set<scale_reading> listed;
            if (a_fits && a_cols == 1) listed = readings_of_b(b, size, true, false);
            if (a.size() > 1 && a_rows == m && a_cols == steps) listed.merge(readings_of_b(b, size, true, true));
            const std::set<scale_reading> meant = listed.empty() ? readings_of_b(b, size, false, false) : listed;

            const tensor& read = problem.col_scale.given() ? problem.col_scale : problem.b_scale;
            const auto stride = [&](int axis) { return read.extents[axis] > 1 ? read.strides[axis] : 0; };
            const scale_reading how =
                size.plain({stride(0), stride(1), stride(2), problem.kind.summing == gemm_summing::block ? 128 : 1}, n);
            ASSERT_TRUE(checked.ok() ? a_fits && meant == std::set{how} : listed.empty())
                << testing::PrintToString(std::vector<shape>{a, b, {groups, m, n, steps}}) << ": " << checked.message();
        }
    }
}

TEST_F(GemmScales, EveryPairOfShapesHasOneMeaningOrIsRefused) {
    for (const int64_t groups : {1, 2, 3}) {
        for (const int64_t m : {1, 2, 3}) {
            for (const int64_t n : {1, 2, 3, 256}) {
                for (const int64_t steps : {1, 2, 3, 256})
                    ASSERT_NO_FATAL_FAILURE(check_every_pair({groups, m, n, steps}));
            }
        }
    }
}

// G is both N / 128 and, the second time, N.
TEST_F(GemmScales, AVectorOfOneForEachGroup) {
    for (const int n : {256, 2}) {
        variant_inputs inputs(
            {.n = n, .k = 128, .scales = scaled_by::row_and_column, .groups = grouped_by::offsets, .sizes = {4, 5}});
        for (const int group : {0, 1}) std::fill_n(inputs.b_scale.at({group}), n, 1 + group);
        const variant_call call(inputs);
        const device_buffer<float> scales(std::vector{1.0f, 2.0f});
        gemm_arguments arguments = call.arguments();
        arguments.b_scale = packed_view(scales.data(), {2});
        if (n == 2) arguments.b_scale_kind = scale_kind::per_group;
        EXPECT_TRUE(call.ends_right(gemm(arguments)));
    }
}

TEST_F(GemmScales, ARowOfOneForEachColumnWhereNIsTheNumberOfSteps) {
    const variant_call call({.m = 4, .n = 8, .k = 1024, .scales = scaled_by::row_and_column});
    gemm_arguments arguments = call.arguments();
    arguments.b_scale = packed_tensor(arguments.b_scale.data, dtype::fp32, {1, 8});
    EXPECT_TRUE(call.ends_right(gemm(arguments)));
}

}  // namespace
}  // namespace kittens::test
