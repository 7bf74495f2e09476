// The refusals that belong to the GEMM's types, scales, groups and epilogues.
#include <tests/kernels/gemm_variant_call.cuh>

namespace kittens::test {
namespace {

using GemmVariantRefuses = device_test;

struct gemm_mistake {
    const char* message;
    void (*make)(gemm_arguments&);
};

void expect_each_refused(const gemm_variant& valid, std::initializer_list<gemm_mistake> mistakes) {
    variant_call call(valid);
    for (const auto& [message, make] : mistakes) {
        gemm_arguments arguments = call.arguments();
        make(arguments);
        EXPECT_TRUE(call.was_refused(gemm(arguments), message)) << "; wanted: " << message;
    }
    EXPECT_TRUE(call.runs_right());
}

TEST_F(GemmVariantRefuses, SixteenBitInputsThatDoNotFit) {
    using all = gemm_arguments;
    expect_each_refused(
        {.m = 9, .n = 16, .k = 511, .a = dtype::bf16},
        {{"a: row stride is 1022 bytes; TMA needs a multiple of 16", [](all& x) { x.a.strides[0] = 511; }},
         {"b: the address is", [](all& x) { x.b.data = static_cast<char*>(x.b.data) + 2; }},
         {"b: the type is fp16; it must be bf16", [](all& x) { x.b.type = dtype::fp16; }},
         {"d: the type is e5m2", [](all& x) { x.d.type = dtype::e5m2; }},
         {"b_scale: it is given; only FP8", [](all& x) { x.b_scale = x.a; }}});
}

TEST_F(GemmVariantRefuses, ScalesThatDoNotFit) {
    using all = gemm_arguments;
    expect_each_refused(
        {.m = 9, .n = 136, .k = 256},
        {{"fast_accum: it is true", [](all& x) { x.fast_accum = true; }},
         {"b: the type is bf16; it must be FP8", [](all& x) { x.b.type = dtype::bf16; }},
         {"b_scale_kind: it is 5", [](all& x) { x.b_scale_kind = static_cast<scale_kind>(5); }},
         {"b_scale: the number of columns is 2; it must be 1", [](all& x) { x.b_scale_kind = scale_kind::per_column; }},
         {"b_scale: the type is not given", [](all& x) { x.b_scale = {}; }}});
    expect_each_refused(
        {.m = 9, .n = 136, .k = 256, .scales = scaled_by::row_and_column},
        {{"a_scale: the number of rows is 8; it must be 9", [](all& x) { x.a_scale.extents[0] = 8; }},
         {"b_scale: the number of rows is 7; it must be 136", [](all& x) { x.b_scale.extents[0] = 7; }}});
}

TEST_F(GemmVariantRefuses, GroupsThatDoNotFit) {
    using all = gemm_arguments;
    gemm_variant valid{.m = 9, .n = 16, .k = 256, .groups = grouped_by::offsets, .sizes = {4, 0, 5}};
    expect_each_refused(
        valid,
        {{"offsets: the length is 3; it must be 4", [](all& x) { x.groups.offsets.extents[0] = 3; }},
         {"offsets: the type is fp32; it must be int32", [](all& x) { x.groups.offsets.type = dtype::fp32; }},
         {"offsets: the stride is 2; it must be 1", [](all& x) { x.groups.offsets.strides[0] = 2; }},
         {"offsets: the pointer is null", [](all& x) { x.groups.offsets.data = nullptr; }},
         {"offsets: m_indices is given too", [](all& x) { x.groups.m_indices = x.groups.offsets; }},
         {"m_indices: the length is 4; it must be 9", [](all& x) { std::swap(x.groups.m_indices, x.groups.offsets); }},
         {"b: the rank is 3; it must be 2", [](all& x) { x.groups = {}; }},
         {"b_scale: G is 2; it must be 3", [](all& x) { x.b_scale.extents[0] = 2; }}});
    valid.groups = grouped_by::masked_m;
    expect_each_refused(valid,
                        {{"masked_m: the length is 2; it must be 3", [](all& x) { x.groups.masked_m.extents[0] = 2; }},
                         {"expected_m: it is -1", [](all& x) { x.groups.expected_m = -1; }},
                         {"a: G is 2; it must be 3", [](all& x) { x.a.extents[0] = 2; }},
                         {"d: G is 1; it must be 3", [](all& x) { x.d.extents[0] = 1; }},
                         {"d: axis 0 has stride 0", [](all& x) { x.d.strides[0] = 0; }}});
}

TEST_F(GemmVariantRefuses, RaggedGroupsOfATransposedA) {
    variant_call call(
        {.n = 16, .k = 64, .a = dtype::bf16, .a_transposed = true, .groups = grouped_by::offsets, .sizes = {3, 9}});
    EXPECT_TRUE(call.was_refused(call.start({}), "a: M is its contiguous axis; with offsets K must be"));
}

TEST_F(GemmVariantRefuses, EpiloguesThatDoNotFit) {
    using all = gemm_arguments;
    expect_each_refused({.m = 9, .n = 16, .k = 64, .a = dtype::bf16, .bias = bias_for::all_groups, .residual = true},
                        {{"bias: the type is e4m3; it must be fp32,", [](all& x) { x.bias.type = dtype::e4m3; }},
                         {"gate_then_up: it is true", [](all& x) { x.gate_then_up = true; }},
                         {"bias: N is 15; it must be 16", [](all& x) { x.bias.extents[0] = 15; }},
                         {"residual: the type is fp16", [](all& x) { x.residual.type = dtype::fp16; }},
                         {"residual: M is 8; it must be 9", [](all& x) { x.residual.extents[0] = 8; }},
                         {"activation: it is 4", [](all& x) { x.activation = static_cast<activation>(4); }},
                         {"b: N is 16; it must be 128", [](all& x) { x.activation = activation::swiglu; }},
                         {"d_scale: the type is bf16; it must be not given", [](all& x) { x.d_scale = x.d; }},
                         {"a: K is 0", [](all& x) { x.a.extents[1] = x.b.extents[1] = 0; }}});
    expect_each_refused({.m = 9, .n = 512, .k = 128, .d = dtype::e4m3, .function = activation::swiglu},
                        {{"d: N is 256; it must be 512", [](all& x) { x.activation = activation::none; }},
                         {"d_scale: the type is not given", [](all& x) { x.d_scale = {}; }},
                         {"d_scale: the last axis is 1; it must be 2", [](all& x) { x.d_scale.extents[1] = 1; }},
                         {"d_scale: axis 1 has stride 0", [](all& x) { x.d_scale.strides[1] = 0; }},
                         {"accumulate: it is true", [](all& x) { x.accumulate = true; }},
                         {"min_amax: it is 0", [](all& x) { x.min_amax = 0; }},
                         {"residual: it is given", [](all& x) { x.residual = x.d; }}});
}

TEST_F(GemmVariantRefuses, RowTablesThatDoNotFit) {
    using all = gemm_arguments;
    expect_each_refused(
        {.m = 9, .n = 16, .k = 64, .a = dtype::bf16, .gathers = true, .scatters = true, .weighs = true},
        {{"a_rows: the type is fp32", [](all& x) { x.a_rows = x.row_weights; }},
         {"d_rows: the length is 9; it must be 8", [](all& x) { x.a_rows.extents[0] = 8; }},
         {"row_weights: the stride is 0", [](all& x) { x.row_weights.strides[0] = 0; }},
         {"d: M is 12; it must be 9, as in a_rows", [](all& x) { x.d_rows = {}; }},
         {"a: it has 0 rows", [](all& x) { x.a.extents[0] = 0; }},
         {"a: M is its contiguous axis; with a_rows", [](all& x) { std::swap(x.a.strides[0], x.a.strides[1]); }},
         {"a: row stride is 130 bytes", [](all& x) { x.a.strides[0] = 65; }},
         {"residual: it is given", [](all& x) { x.residual = x.d; }}});
    expect_each_refused({.m = 2, .n = 16, .k = 64, .groups = grouped_by::masked_m, .sizes = {1, 2}},
                        {{"a_rows: it is given; it needs a dense call", [](all& x) { x.a_rows = x.groups.masked_m; }}});
}

TEST_F(GemmVariantRefuses, GroupSizesThatOnlyTheDeviceSees) {
    if (!simulated)
        GTEST_SKIP() << "skipped: only a checked build looks, and its report ends the process's use of the GPU";
    const auto is_reported = [](grouped_by groups, int index, int value, const char* text) {
        variant_inputs inputs({.m = 128, .n = 16, .k = 256, .groups = groups, .sizes = {128, 128}});
        inputs.table[index] = value;
        const variant_call call(inputs);
        const status started = call.start({.max_sms = 1});
        return refused(started.ok() ? synchronize() : started, text, status_code::kernel_fault);
    };
    EXPECT_TRUE(is_reported(grouped_by::m_indices, 128, 2, "m_indices"));
    EXPECT_TRUE(is_reported(grouped_by::masked_m, 1, 129, "masked_m"));
    EXPECT_TRUE(is_reported(grouped_by::offsets, 2, 100, "offsets"));
    EXPECT_TRUE(is_reported(grouped_by::k_offsets, 1, 64, "k_offsets"));
    for (const auto table : {&gemm_arguments::a_rows, &gemm_arguments::d_rows}) {
        const variant_call call({.m = 9, .n = 16, .k = 256, .gathers = true, .scatters = true});
        static_cast<int*>((call.arguments().*table).data)[4] = 12;
        const status started = call.start({});
        EXPECT_TRUE(refused(started.ok() ? synchronize() : started, "_rows is 12", status_code::kernel_fault));
    }
}

}  // namespace
}  // namespace kittens::test
