// A call that cannot be right is refused by name, and writes nothing.
#include <tests/kernels/attention_call.cuh>
#include <tests/kernels/gemm_call.cuh>
#include <tests/kernels/merge_call.cuh>

#include <span>

namespace kittens::test {
namespace {

using GemmRefuses = device_test;
using AttentionRefuses = device_test;
using MergeRefuses = device_test;

template <class Arguments>
struct mistake {
    const char* message;
    void (*make)(Arguments&);
};

template <class Arguments>
struct named_tensor {
    std::string name;
    std::function<tensor&(Arguments&)> in;
};

status start(const gemm_arguments& arguments) { return gemm(arguments); }
status start(const attention_arguments& arguments) { return attention(arguments); }
status start(const merge_attention_arguments& arguments) { return merge_attention(arguments); }

void shift(tensor& view, int bytes) { view.data = static_cast<char*>(view.data) + bytes; }

gemm_call valid_gemm() { return gemm_call(integer_inputs({70, 136, 256})); }
attention_call valid_attention() {
    return attention_call(normal_inputs({.batch = 2, .queries = 9, .keys = 20, .heads = 4, .kv_heads = 2}));
}

/// Two sequences, with every table that a packed or a paged call takes.
attention_call attention_with_tables(int page_size) {
    return attention_call(normal_inputs({.heads = 4,
                                         .kv_heads = 2,
                                         .type = page_size > 0 ? dtype::bf16 : dtype::e4m3,
                                         .alibi = slopes_for::each_sequence,
                                         .sinks = true,
                                         .lengths = {{9, 20}, {3, 5}},
                                         .page_size = page_size,
                                         .fp8_cache = page_size > 0}));
}
merge_call valid_merge() { return {normal_parts(dtype::bf16, {3, 2, 5, 4, 16}), dtype::bf16}; }

std::vector<named_tensor<gemm_arguments>> tensors_of(const gemm_call& /*call*/) {
    using all = gemm_arguments;
    return {{"a", &all::a}, {"b", &all::b}, {"d", &all::d}, {"a_scale", &all::a_scale}, {"b_scale", &all::b_scale}};
}
std::vector<named_tensor<attention_arguments>> tensors_of(const attention_call& /*call*/) {
    using all = attention_arguments;
    return {{"q", &all::q}, {"k", &all::k}, {"v", &all::v}, {"o", &all::o}, {"lse", &all::lse}};
}

std::vector<named_tensor<merge_attention_arguments>> tensors_of(const merge_call& /*call*/) {
    using all = merge_attention_arguments;
    return {{"o_parts", &all::o_parts}, {"lse_parts", &all::lse_parts}, {"o", &all::o}, {"lse", &all::lse}};
}

template <class Call, class Arguments = decltype(std::declval<Call>().arguments())>
void expect_refusals(Call call, std::initializer_list<std::type_identity_t<mistake<Arguments>>> mistakes) {
    for (const auto& [message, make] : mistakes) {
        Arguments arguments = call.arguments();
        make(arguments);
        EXPECT_TRUE(call.was_refused(start(arguments), message)) << "; wanted: " << message;
    }
    EXPECT_TRUE(call.runs_right()) << "a refusal must not affect the next call";
}

/// Spoils each tensor in turn. The message must start with its name and hold `text`.
template <class Call>
void expect_refusal_of_each_tensor(Call call, const char* text, const std::function<void(tensor&)>& spoil) {
    for (const auto& [name, in] : tensors_of(call)) {
        auto arguments = call.arguments();
        spoil(in(arguments));
        const status result = start(arguments);
        EXPECT_TRUE(call.was_refused(result, text)) << "; for " << name;
        EXPECT_TRUE(std::string_view(result.message()).starts_with(name + ": ")) << result.message();
    }
}

void expect_refusal_of_any_tensor(const char* text, const std::function<void(tensor&)>& spoil) {
    expect_refusal_of_each_tensor(valid_gemm(), text, spoil);
    expect_refusal_of_each_tensor(valid_attention(), text, spoil);
    expect_refusal_of_each_tensor(valid_merge(), text, spoil);
}

using AnyTensorIsRefused = device_test;

TEST_F(AnyTensorIsRefused, WithANullPointer) {
    expect_refusal_of_any_tensor("the pointer is null", [](tensor& view) { view.data = nullptr; });
}

TEST_F(AnyTensorIsRefused, WithAnUnknownType) {
    expect_refusal_of_any_tensor("the type is unknown", [](tensor& view) { view.type = static_cast<dtype>(99); });
}

TEST_F(AnyTensorIsRefused, WithAWrongRank) {
    expect_refusal_of_any_tensor("the rank is 7", [](tensor& view) { view.rank = 7; });
}

TEST_F(AnyTensorIsRefused, WithAnExtentOutOfRange) {
    expect_refusal_of_any_tensor("axis 0 has -1 elements", [](tensor& view) { view.extents[0] = -1; });
    expect_refusal_of_any_tensor("axis 1 has 4294967297 elements",
                                 [](tensor& view) { view.extents[1] = (int64_t{1} << 32) + 1; });
}

TEST_F(AnyTensorIsRefused, AtAnOddAddress) {
    expect_refusal_of_any_tensor("the address is", [](tensor& view) { shift(view, 1); });
}

TEST_F(AnyTensorIsRefused, InHostMemory) {
    if (simulated) GTEST_SKIP() << "skipped: the simulator's device memory is host memory";
    std::vector<float> host(1 << 16);
    expect_refusal_of_any_tensor("is a host pointer", [&](tensor& view) { view.data = host.data(); });
}

TEST_F(AnyTensorIsRefused, OnAnotherGpu) {
#ifdef KITTENS_SIMULATED
    GTEST_SKIP() << "skipped: the simulator has one device";
#else
    int devices = 0;
    memory::finish(cudaGetDeviceCount(&devices));
    if (devices < 2) GTEST_SKIP() << "skipped: there is one GPU";
    memory::finish(cudaSetDevice(1));
    const memory::owner elsewhere(memory::allocate(1 << 18), memory::release);
    memory::finish(cudaSetDevice(0));
    expect_refusal_of_any_tensor("is on GPU 1", [&](tensor& view) { view.data = elsewhere.get(); });
#endif
}

TEST(WithoutAHopper, CallsAreRefused) {
    int sms = 0;
    if (count_sms(sms).ok()) GTEST_SKIP() << "skipped: there is a device";
    attention_arguments arguments;
    arguments.q.type = dtype::bf16;
    EXPECT_TRUE(refused(gemm({}), "device: ", status_code::no_device));
    EXPECT_TRUE(refused(attention(arguments), "device: ", status_code::no_device));
}

TEST_F(GemmRefuses, ShapesAndTypesThatDoNotFit) {
    expect_refusals(
        valid_gemm(),
        {{"b: K is 128; it must be 256", [](gemm_arguments& x) { x.b.extents[1] = 128; }},
         {"d: M is 69; it must be 70", [](gemm_arguments& x) { x.d.extents[0] = 69; }},
         {"d: N is 128; it must be 136", [](gemm_arguments& x) { x.d.extents[1] = 128; }},
         {"a_scale: the number of rows is 69; it must be 70", [](gemm_arguments& x) { x.a_scale.extents[0] = 69; }},
         {"a_scale: the number of columns is 3; it must be 2", [](gemm_arguments& x) { x.a_scale.extents[1] = 3; }},
         {"b_scale: the number of rows is 3; it must be 2", [](gemm_arguments& x) { x.b_scale.extents[0] = 3; }},
         {"b_scale: the number of columns is 3; it must be 2", [](gemm_arguments& x) { x.b_scale.extents[1] = 3; }},
         {"a: the type is fp32", [](gemm_arguments& x) { x.a.type = dtype::fp32; }},
         {"d: the type is int32", [](gemm_arguments& x) { x.d.type = dtype::int32; }},
         {"a_scale: the type is not given", [](gemm_arguments& x) { x.a_scale = {}; }}});
}

TEST_F(GemmRefuses, LayoutsThatItCannotAddress) {
    expect_refusals(valid_gemm(), {{"a: row stride is 255 bytes; TMA needs a multiple of 16",
                                    [](gemm_arguments& x) { x.a.strides[0] = 255; }},
                                   {"b: row stride is -256 bytes", [](gemm_arguments& x) { x.b.strides[0] = -256; }},
                                   {"b: the last axis has stride 2", [](gemm_arguments& x) { x.b.strides[1] = 2; }},
                                   {"a: the address is", [](gemm_arguments& x) { shift(x.a, 2); }},
                                   {"d: axis 0 has stride 0", [](gemm_arguments& x) { x.d.strides[0] = 0; }},
                                   {"d: axis 0 has stride 128", [](gemm_arguments& x) { x.d.strides[0] = 128; }}});
}

TEST_F(GemmRefuses, MoreTilesThanItCanCount) {
    expect_refusals(valid_gemm(), {{"the limit is", [](gemm_arguments& x) {
                                        constexpr int64_t side = 1 << 30;
                                        x.a.extents[0] = x.a_scale.extents[0] = x.d.extents[0] = side;
                                        x.b.extents[0] = x.d.extents[1] = x.d.strides[0] = side;
                                        x.b_scale.extents[0] = side / 128;
                                    }}});
}

TEST_F(AttentionRefuses, ShapesAndTypesThatDoNotFit) {
    using all = attention_arguments;
    expect_refusals(
        valid_attention(),
        {{"q: the head dimension is 100", [](all& x) { x.q.extents[3] = 100; }},
         {"k: the head dimension is 64; it must be 128", [](all& x) { x.k.extents[3] = 64; }},
         {"k: the number of heads is 3; it must divide", [](all& x) { x.k.extents[2] = x.v.extents[2] = 3; }},
         {"k: the number of heads is 0", [](all& x) { x.k.extents[2] = x.v.extents[2] = 0; }},
         {"k: the batch size is 1; it must be 2", [](all& x) { x.k.extents[0] = 1; }},
         {"k: the length is 1073741824; the limit", [](all& x) { x.k.extents[1] = x.v.extents[1] = 1 << 30; }},
         {"v: the length is 19; it must be 20", [](all& x) { x.v.extents[1] = 19; }},
         {"o: the length is 8; it must be 9", [](all& x) { x.o.extents[1] = 8; }},
         {"lse: the number of heads is 2; it must be 4", [](all& x) { x.lse.extents[1] = 2; }},
         {"q: the type is fp32", [](all& x) { x.q.type = dtype::fp32; }},
         {"v: the type is fp16; it must be bf16", [](all& x) { x.v.type = dtype::fp16; }},
         {"lse: the type is bf16; it must be fp32", [](all& x) { x.lse.type = dtype::bf16; }}});
}

TEST_F(AttentionRefuses, LayoutsThatItCannotAddress) {
    using all = attention_arguments;
    expect_refusals(valid_attention(),
                    {{"k: row stride is 1022 bytes; TMA needs a multiple of 16", [](all& x) { x.k.strides[1] = 511; }},
                     {"v: the last axis has stride 2", [](all& x) { x.v.strides[3] = 2; }},
                     {"q: the address is", [](all& x) { shift(x.q, 2); }},
                     {"o: the address is", [](all& x) { shift(x.o, 2); }},
                     {"o: axis 2 has stride 0", [](all& x) { x.o.strides[2] = 0; }},
                     {"lse: axis 0 has stride 0", [](all& x) { x.lse.strides[0] = 0; }}});
}

TEST_F(AttentionRefuses, AScaleThatIsNotPositiveAndFinite) {
    using all = attention_arguments;
    expect_refusals(valid_attention(), {{"scale: it is 0", [](all& x) { x.scale = 0.0f; }},
                                        {"scale: it is -1", [](all& x) { x.scale = -1.0f; }},
                                        {"scale: it is inf", [](all& x) { x.scale = INFINITY; }},
                                        {"scale: it is nan", [](all& x) { x.scale = NAN; }}});
}

TEST_F(AttentionRefuses, OptionsOutOfRange) {
    using all = attention_arguments;
    expect_refusals(valid_attention(),
                    {{"window.left: it is -1", [](all& x) { x.window.left = -1; }},
                     {"window.right: it is -2", [](all& x) { x.window.right = -2; }},
                     {"softcap: it is 0", [](all& x) { x.softcap = 0.0f; }},
                     {"softcap: it is nan", [](all& x) { x.softcap = NAN; }},
                     {"q: the head dimension is 0", [](all& x) { x.q.extents[3] = 0; }},
                     {"q: the head dimension is 264", [](all& x) { x.q.extents[3] = 264; }},
                     {"v: the head dimension is 60", [](all& x) { x.v.extents[3] = 60; }},
                     {"o: the head dimension is 128; it must be 64", [](all& x) { x.v.extents[3] = 64; }},
                     {"q: the type is e5m2", [](all& x) { x.q.type = dtype::e5m2; }},
                     {"k: the type is e4m3; it must be bf16", [](all& x) { x.k.type = x.v.type = dtype::e4m3; }},
                     {"k_descale: it is given for a bf16 tensor", [](all& x) { x.k_descale = x.lse; }}});
}

TEST_F(AttentionRefuses, AnyTableThatItCannotRead) {
    using all = attention_arguments;
    const named_tensor<all> tables[] = {
        {"alibi_slopes", &all::alibi_slopes}, {"sinks", &all::sinks},           {"cu_seqlens_q", &all::cu_seqlens_q},
        {"cu_seqlens_k", &all::cu_seqlens_k}, {"page_table", &all::page_table}, {"seq_lens", &all::seq_lens},
        {"q_descale", &all::q_descale},       {"k_descale", &all::k_descale},   {"v_descale", &all::v_descale}};
    static int on_host[64];
    const mistake<tensor> mistakes[] = {{"the pointer is null", [](tensor& x) { x.data = nullptr; }},
                                        {"the address is", [](tensor& x) { shift(x, 2); }},
                                        {"the type is bf16", [](tensor& x) { x.type = dtype::bf16; }},
                                        {"the rank is 3", [](tensor& x) { x.rank = 3; }},
                                        {"axis 0 has -1 elements", [](tensor& x) { x.extents[0] = -1; }},
                                        {"is a host pointer", [](tensor& x) { x.data = on_host; }}};
    for (const int page_size : {0, 4}) {
        attention_call call = attention_with_tables(page_size);
        for (const auto& [name, in] : tables) {
            for (const auto& [message, make] : std::span(mistakes).first(std::size(mistakes) - (simulated ? 1 : 0))) {
                all arguments = call.arguments();
                if (!in(arguments).given()) continue;
                make(in(arguments));
                const status result = attention(arguments, call.with_workspace());
                EXPECT_TRUE(call.was_refused(result, message)) << "; for " << name;
                EXPECT_TRUE(std::string_view(result.message()).starts_with(name + ": ")) << result.message();
            }
        }
    }
}

TEST_F(AttentionRefuses, APackedFp8CallThatDoesNotFit) {
    using all = attention_arguments;
    expect_refusals(
        attention_with_tables(0),
        {{"cu_seqlens_k: it is not given", [](all& x) { x.cu_seqlens_k = {}; }},
         {"cu_seqlens_k: it is given", [](all& x) { x.cu_seqlens_q = {}; }},
         {"q: the rank is 3; it must be 4", [](all& x) { x.cu_seqlens_q = x.cu_seqlens_k = {}; }},
         {"cu_seqlens_q: it has 0 elements", [](all& x) { x.cu_seqlens_q.extents[0] = 0; }},
         {"cu_seqlens_k: axis 0 has 2 elements; it must have 3", [](all& x) { x.cu_seqlens_k.extents[0] = 2; }},
         {"seq_lens: it is given alone", [](all& x) { x.seq_lens = x.cu_seqlens_k; }},
         {"lse: the length is 11; it must be 12", [](all& x) { x.lse.extents[1] = 11; }},
         {"sinks: axis 0 has 2 elements; it must have 4", [](all& x) { x.sinks.extents[0] = 2; }},
         {"alibi_slopes: axis 0 has 1 elements; it must have 2", [](all& x) { x.alibi_slopes.extents[0] = 1; }},
         {"v_descale: axis 1 has 1 elements; it must have 2", [](all& x) { x.v_descale.extents[1] = 1; }},
         {"q: the head dimension is 40; it must be a multiple of 16", [](all& x) { x.q.extents[2] = 40; }},
         {"o: the type is fp16; it must be bf16", [](all& x) { x.o.type = dtype::fp16; }}});
}

TEST_F(AttentionRefuses, APagedCallThatDoesNotFit) {
    using all = attention_arguments;
    expect_refusals(
        attention_with_tables(4),
        {{"seq_lens: it is not given", [](all& x) { x.seq_lens = {}; }},
         {"cu_seqlens_k: it is given", [](all& x) { x.cu_seqlens_k = x.cu_seqlens_q; }},
         {"k: the page size is 0", [](all& x) { x.k.extents[1] = x.v.extents[1] = 0; }},
         {"seq_lens: axis 0 has 1 elements; it must have 2", [](all& x) { x.seq_lens.extents[0] = 1; }},
         {"page_table: axis 0 has 1 elements; it must have 2", [](all& x) { x.page_table.extents[0] = 1; }},
         {"k: max_pages * page_size is 4294967296; the limit", [](all& x) { x.page_table.extents[1] = 1 << 30; }},
         {"v: the type is bf16; it must be e4m3", [](all& x) { x.v.type = dtype::bf16; }},
         {"q_descale: it is given for a bf16 tensor", [](all& x) { x.q_descale = x.k_descale; }}});
}

TEST_F(AttentionRefuses, AWorkspaceThatIsMissingShortOrMisplaced) {
    for (const int page_size : {0, 4}) {
        attention_call call = attention_with_tables(page_size);
        const call_options enough = call.with_workspace();
        const auto refuses = [&](void* workspace, size_t bytes, const std::string& text) {
            return call.was_refused(attention(call.arguments(), {nullptr, 0, workspace, bytes}), text);
        };
        const size_t bytes = enough.workspace_bytes;
        const std::string need = " bytes; the call needs " + std::to_string(bytes);
        EXPECT_TRUE(refuses(nullptr, 0, "workspace: it has 0" + need));
        EXPECT_TRUE(refuses(nullptr, bytes, "workspace: it has 0" + need));
        EXPECT_TRUE(refuses(enough.workspace, bytes - 1, "workspace: it has " + std::to_string(bytes - 1) + need));
        EXPECT_TRUE(refuses(static_cast<char*>(enough.workspace) + 8, bytes, "workspace: the address is"));
        std::vector<float> host(bytes);
        EXPECT_TRUE(simulated || refuses(host.data(), bytes, "is a host pointer"));
    }
}

TEST_F(AttentionRefuses, AWorkspaceQueryForItsShapesButNotForItsData) {
    const attention_call call = attention_with_tables(4);
    attention_arguments x = call.arguments();
    for (tensor* each : {&x.q, &x.k, &x.v, &x.o, &x.lse, &x.cu_seqlens_q, &x.page_table, &x.seq_lens}) {
        each->data = nullptr;
    }
    size_t bytes = 0;
    ASSERT_TRUE(succeeded(attention_workspace(x, bytes)));
    EXPECT_EQ(bytes, call.with_workspace().workspace_bytes);
    x.o.extents[0] = 11;
    EXPECT_TRUE(refused(attention_workspace(x, bytes), "o: the length is 11; it must be 12"));
}

TEST_F(MergeRefuses, ShapesTypesAndLayoutsThatDoNotFit) {
    using all = merge_attention_arguments;
    expect_refusals(valid_merge(),
                    {{"o_parts: the type is e4m3", [](all& x) { x.o_parts.type = dtype::e4m3; }},
                     {"o: the type is int32", [](all& x) { x.o.type = dtype::int32; }},
                     {"lse_parts: the type is bf16", [](all& x) { x.lse_parts.type = dtype::bf16; }},
                     {"o_parts: the length is 4; it must be 5", [](all& x) { x.o_parts.extents[2] = 4; }},
                     {"o_parts: the head dimension is 8; it must be 16", [](all& x) { x.o_parts.extents[4] = 8; }},
                     {"lse_parts: P is 2; it must be 3", [](all& x) { x.lse_parts.extents[0] = 2; }},
                     {"lse_parts: the number of heads is 2; it must be 4", [](all& x) { x.lse_parts.extents[2] = 2; }},
                     {"lse: the batch size is 1; it must be 2", [](all& x) { x.lse.extents[0] = 1; }},
                     {"o_parts: P is 0", [](all& x) { x.o_parts.extents[0] = x.lse_parts.extents[0] = 0; }},
                     {"o: the head dimension is 6", [](all& x) { x.o.extents[3] = x.o_parts.extents[4] = 6; }},
                     {"o_parts: the last axis has stride 2", [](all& x) { x.o_parts.strides[4] = 2; }},
                     {"o: axis 1 has stride 0", [](all& x) { x.o.strides[1] = 0; }}});
}

}  // namespace
}  // namespace kittens::test
