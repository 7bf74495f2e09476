// The C interface.
#include <kittens/kernels/c/kittens.h>
#include <kittens/kernels/c/growth.cuh>
#include <tests/kernels/attention_call.cuh>
#include <tests/kernels/gemm_call.cuh>
#include <tests/kernels/merge_call.cuh>
#include <tests/kernels/streams.cuh>

#include <thread>

namespace kittens::test {
namespace {

using CInterface = device_test;

kittens_tensor to_c(const tensor& view) {
    kittens_tensor result{view.data, static_cast<int32_t>(view.type), view.rank, {}, {}};
    std::copy_n(view.extents, view.rank, result.extents);
    std::copy_n(view.strides, view.rank, result.strides);
    return result;
}

kittens_tensor to_c(const device_tensor& source) { return to_c(source.view()); }

kittens_gemm_arguments to_c(const gemm_call& call) {
    kittens_gemm_arguments result{};
    result.size = sizeof(result);
    result.a = to_c(call.a);
    result.b = to_c(call.b);
    result.d = to_c(call.d);
    result.a_scale = to_c(call.a_scale);
    result.b_scale = to_c(call.b_scale);
    return result;
}

kittens_attention_arguments to_c(const attention_call& call) {
    const attention_arguments from = call.arguments();
    return {.size = sizeof(kittens_attention_arguments),
            .stream = nullptr,
            .max_sms = 0,
            .workspace = nullptr,
            .workspace_bytes = 0,
            .q = to_c(from.q),
            .k = to_c(from.k),
            .v = to_c(from.v),
            .o = to_c(from.o),
            .lse = to_c(from.lse),
            .alibi_slopes = to_c(from.alibi_slopes),
            .sinks = to_c(from.sinks),
            .cu_seqlens_q = to_c(from.cu_seqlens_q),
            .cu_seqlens_k = to_c(from.cu_seqlens_k),
            .page_table = to_c(from.page_table),
            .seq_lens = to_c(from.seq_lens),
            .q_descale = to_c(from.q_descale),
            .k_descale = to_c(from.k_descale),
            .v_descale = to_c(from.v_descale),
            .causal = from.causal ? 1 : 0,
            .has_window_left = from.window.left ? 1 : 0,
            .window_left = from.window.left.value_or(-1),
            .has_window_right = from.window.right ? 1 : 0,
            .window_right = from.window.right.value_or(-1),
            .scale = from.scale.value_or(0),
            .softcap = from.softcap.value_or(0),
            .reserved = 0,
            .batch_invariant = from.batch_invariant,
            .reuse_plan = from.reuse_plan,
            .key_slots = {}};
}

status from_c(int code) { return {static_cast<status_code>(code), "%s", kittens_last_error()}; }

TEST_F(CInterface, RunsAGemmOnAStream) {
    const own_stream stream;
    const gemm_call call(integer_inputs({130, 200, 272}));
    kittens_gemm_arguments arguments = to_c(call);
    arguments.stream = stream.get();
    arguments.max_sms = int64_t{1} << 40;
    ASSERT_TRUE(succeeded(from_c(kittens_gemm(&arguments))));
    ASSERT_EQ(kittens_synchronize(stream.get()), KITTENS_OK);
    EXPECT_TRUE(call.is_right());
}

TEST_F(CInterface, Quantises) {
    const host_tensor values = normal_tensor(dtype::bf16, {130, 200}, 1);
    const scaled_matrix wanted = quantised(values, dtype::e4m3, 1);
    const device_tensor x(values), q(dtype::e4m3, values.extents), scale(dtype::fp32, wanted.scales.extents);
    const kittens_quantize_arguments arguments{sizeof(arguments), nullptr, 0,   to_c(x), to_c(q),
                                               to_c(scale),       1,       128, 0,       0};
    ASSERT_TRUE(completed(from_c(kittens_quantize(&arguments))));
    EXPECT_TRUE(q.download().values == wanted.data.values);
    EXPECT_TRUE(scale.download().values == wanted.scales.values);
}

TEST_F(CInterface, RunsAttentionWithAndWithoutItsOptions) {
    for (const bool with_options : {false, true}) {
        attention_inputs inputs = normal_inputs({.queries = 70, .keys = 140, .heads = 2, .causal = with_options});
        if (with_options) inputs.scale = 0.2f;
        const attention_call call(inputs);
        const kittens_attention_arguments arguments = to_c(call);
        EXPECT_TRUE(call.ends_right(from_c(kittens_attention(&arguments))));
    }
}

TEST_F(CInterface, RunsPackedAndPagedAttentionInTheWorkspaceThatItAsksFor) {
    const attention_case sizes[] = {
        {.heads = 2, .type = dtype::e4m3, .window = {9, 0}, .softcap = 2, .lengths = {{20, 30}, {5, 70}}},
        {.heads = 2,
         .window = {0, 2},
         .alibi = slopes_for::each_head,
         .sinks = true,
         .lengths = {{4, 30}},
         .page_size = 8}};
    for (const attention_case& size : sizes) {
        attention_call call(normal_inputs(size));
        kittens_attention_arguments arguments = to_c(call);
        EXPECT_TRUE(call.was_refused(from_c(kittens_attention(&arguments)), "workspace: it has 0 bytes"));
        EXPECT_TRUE(refused(from_c(kittens_attention_workspace(&arguments, nullptr)), "bytes: the pointer is null"));
        ASSERT_TRUE(succeeded(from_c(kittens_attention_workspace(&arguments, &arguments.workspace_bytes))));
        const device_buffer<unsigned char> workspace(arguments.workspace_bytes);
        arguments.workspace = workspace.data();
        EXPECT_TRUE(call.ends_right(from_c(kittens_attention(&arguments))));
    }
}

TEST_F(CInterface, MergesAttention) {
    const merge_call call(normal_parts(dtype::fp32, {2, 5, 3, 16}), dtype::bf16);
    const kittens_merge_attention_arguments arguments{
        sizeof(arguments), nullptr, 0, to_c(call.o_parts), to_c(call.lse_parts), to_c(call.o), to_c(call.lse)};
    EXPECT_TRUE(call.ends_right(from_c(kittens_merge_attention(&arguments))));
}

TEST_F(CInterface, RefusesANullPointerAWrongSizeAndANegativeLimit) {
    gemm_call call(integer_inputs({8, 16, 128}));
    EXPECT_TRUE(refused(from_c(kittens_gemm(nullptr)), "arguments: the pointer is null"));
    EXPECT_TRUE(refused(from_c(kittens_attention(nullptr)), "arguments: the pointer is null"));
    kittens_gemm_arguments arguments = to_c(call);
    arguments.size = 0;
    EXPECT_TRUE(call.was_refused(from_c(kittens_gemm(&arguments)), "arguments->size: it is 0"));
    arguments.size = sizeof(arguments) + 8;
    const std::string too_large = "arguments->size: it is " + std::to_string(arguments.size);
    EXPECT_TRUE(call.was_refused(from_c(kittens_gemm(&arguments)), too_large));
    kittens_attention_arguments unknown_field{};
    unknown_field.size = sizeof(unknown_field), unknown_field.reserved = 1;
    EXPECT_TRUE(refused(from_c(kittens_attention(&unknown_field)), "reserved: it is 1"));
    arguments = to_c(call);
    arguments.max_sms = -(int64_t{1} << 32);  // 0, if it were cut to an int
    EXPECT_TRUE(call.was_refused(from_c(kittens_gemm(&arguments)), "max_sms: "));
}

TEST(CStructs, ALaterReleaseTakesTodaysAndZeroesItsNewFields) {
    struct later_arguments {
        kittens_quantize_arguments today;
        int64_t added[2];
    };
    constexpr size_t first = sizeof(kittens_quantize_arguments);
    later_arguments given{{}, {5, 6}}, read{{}, {-1, -1}};  // to today's caller, `added` is memory past the struct
    given.today.block_cols = 128;
    for (const int fields : {2, 1, 0}) {
        given.today.size = first + 8 * fields;
        ASSERT_TRUE(succeeded(kernels::read_c_struct("arguments", &given, first, read)));
        EXPECT_EQ(read.today.block_cols, 128);
        EXPECT_EQ(read.added[0], fields > 0 ? 5 : 0);
        EXPECT_EQ(read.added[1], fields > 1 ? 6 : 0);
    }
    for (const size_t size : {first - 8, first + 4, first + 24}) {
        given.today.size = size;
        EXPECT_TRUE(refused(kernels::read_c_struct("arguments", &given, first, read), "arguments->size: it is "));
    }
}

TEST_F(CInterface, KeepsTheLastMessageOfEachThread) {
    ASSERT_EQ(kittens_gemm(nullptr), KITTENS_INVALID_ARGUMENT);
    std::thread([] { EXPECT_STREQ(kittens_last_error(), ""); }).join();
    EXPECT_STRNE(kittens_last_error(), "");
    ASSERT_EQ(kittens_synchronize(nullptr), KITTENS_OK);
    EXPECT_STREQ(kittens_last_error(), "");
}

}  // namespace
}  // namespace kittens::test
