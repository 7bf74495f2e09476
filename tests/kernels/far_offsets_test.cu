// Offsets past 2^31 and 2^32 elements, through views that touch little of the memory that they span.
#include <tests/kernels/attention_backward_call.cuh>
#include <tests/kernels/attention_call.cuh>
#include <tests/kernels/gemm_call.cuh>
#include <tests/kernels/merge_call.cuh>
#include <tests/kernels/mla_call.cuh>

#include <sys/mman.h>

namespace kittens::test {
namespace {

using LargeOffsets = device_test;

/// Memory that nothing fills, or null if there is not that much. The simulator's takes only the pages in use.
std::shared_ptr<void> reserve(size_t bytes) {
    void* data = nullptr;
#ifdef KITTENS_SIMULATED
    data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (data == MAP_FAILED) return nullptr;
    return {data, [bytes](void* start) { munmap(start, bytes); }};
#else
    if (cudaMalloc(&data, bytes) == cudaSuccess) return {data, memory::release};
    static_cast<void>(cudaGetLastError());
    return nullptr;
#endif
}

/// Copies between views of the same shape that are both contiguous along the last axis, or both not.
void copy_elements(const tensor& to, const tensor& from) {
    std::vector<int64_t> sources;
    for_each_run(from, [&](int64_t /*packed*/, int64_t offset, int64_t /*bytes*/) { sources.push_back(offset); });
    auto source = sources.begin();
    for_each_run(to, [&](int64_t /*packed*/, int64_t offset, int64_t bytes) {
        memory::copy(static_cast<char*>(to.data) + offset, static_cast<char*>(from.data) + *source++, bytes);
    });
}

/// Runs the call with one tensor moved, and stretched so that the last entry of `axis` lies past 2^32 elements.
template <class Call, class Arguments>
void check_stretched(Call& call, status (*start)(const Arguments&, const call_options&), tensor Arguments::*member,
                     int axis) {
    Arguments arguments = call.arguments();
    const tensor near = arguments.*member;
    tensor& far = arguments.*member;
    far.strides[axis] = round_up((int64_t{1} << 32) / (far.extents[axis] - 1) + 1, 16);
    int64_t span = 1;
    for (int each = 0; each < far.rank; ++each) span += (far.extents[each] - 1) * far.strides[each];
    const std::shared_ptr<void> room = reserve(span * size_of(far.type));
    if (!room) GTEST_SKIP() << "skipped: there is no room for " << span << " elements";
    far.data = room.get();

    call.clear_outputs();
    copy_elements(far, near);
    call_options options;
    if constexpr (requires { call.with_workspace(); }) options = call.with_workspace();
    ASSERT_TRUE(completed(start(arguments, options)));
    copy_elements(near, far);
    EXPECT_TRUE(call.is_right()) << ", axis " << axis;
}

TEST_F(LargeOffsets, InEachTensorOfAGemm) {
    using all = gemm_arguments;
    gemm_call call(integer_inputs({200, 264, 384}));
    for (const auto member : {&all::a, &all::b, &all::d, &all::a_scale, &all::b_scale}) {
        check_stretched(call, gemm, member, 0);
    }
    check_stretched(call, gemm, &all::a_scale, 1);
}

TEST_F(LargeOffsets, InAGemmOutputThatTmaCannotAddress) {
    for (const int k : {0, 144}) {
        gemm_call call(integer_inputs({20, 35, k}), {.d = {.order = {1, 0}}});
        for (const int axis : {0, 1}) check_stretched(call, gemm, &gemm_arguments::d, axis);
    }
}

TEST_F(LargeOffsets, InEachTensorOfAttention) {
    using all = attention_arguments;
    attention_call call(normal_inputs({.batch = 3, .queries = 70, .keys = 140, .heads = 2, .kv_heads = 2, .dim = 64}));
    for (const auto member : {&all::q, &all::k, &all::v, &all::o, &all::lse}) {
        for (const int axis : {0, 1}) check_stretched(call, attention, member, axis);
    }
}

TEST_F(LargeOffsets, InEachTensorOfPackedFp8Attention) {
    using all = attention_arguments;
    attention_call call(
        normal_inputs({.heads = 2, .kv_heads = 2, .dim = 64, .type = dtype::e4m3, .lengths = {{70, 9}, {20, 140}}}));
    for (const auto member : {&all::q, &all::k, &all::v, &all::o, &all::lse, &all::v_descale}) {
        check_stretched(call, attention, member, 0);
    }
}

TEST_F(LargeOffsets, InEachTensorOfPagedAttention) {
    using all = attention_arguments;
    attention_call call(normal_inputs({.heads = 2, .dim = 64, .lengths = {{2, 9}, {2, 700}}, .page_size = 16}));
    for (const auto member : {&all::q, &all::k, &all::v, &all::o, &all::lse, &all::page_table}) {
        check_stretched(call, attention, member, 0);
    }
}

TEST_F(LargeOffsets, InEachTensorOfTheBackwardPass) {
    backward_call call(normal_inputs({.batch = 2, .queries = 9, .keys = 5, .heads = 2, .dim = 8, .causal = true}),
                       {.dlse = layout{}});
    attention_arguments& in = call.arguments;
    attention_gradients& out = call.gradients;
    for (tensor* const far : {&in.q, &in.k, &in.v, &in.o, &in.lse, &out.dout, &out.dlse, &out.dq, &out.dk, &out.dv}) {
        const tensor near = *far;
        const int64_t step = int64_t{1} << 32, span = step + near.strides[0];
        const std::shared_ptr<void> room = reserve(span * size_of(near.type));
        if (!room) GTEST_SKIP() << "skipped: there is no room for " << span << " elements";
        far->data = room.get(), far->strides[0] = step;
        call.clear_outputs();
        copy_elements(*far, near);
        ASSERT_TRUE(completed(call.start({})));
        copy_elements(near, *far);
        EXPECT_TRUE(call.is_right());
        *far = near;
    }
}

TEST_F(LargeOffsets, InEachTensorOfLatentAttention) {
    using all = attention_arguments;
    const auto over_own_keys = +[](const all& given, const call_options& options) {
        all arguments = given;
        arguments.v = given.k, arguments.v.extents[3] = 512;
        return attention(arguments, options);
    };
    mla_call paged({.lengths = {{1, 9}, {1, 300}}}), sparse({.lengths = {{1, 9}, {1, 70}}, .list = 20});
    for (const auto member : {&all::q, &all::k, &all::o}) check_stretched(paged, over_own_keys, member, 0);
    for (const auto member : {&all::k, &all::key_slots}) check_stretched(sparse, over_own_keys, member, 0);
}

TEST_F(LargeOffsets, InEachTensorOfAMerge) {
    using all = merge_attention_arguments;
    merge_call call(normal_parts(dtype::bf16, {3, 2, 5, 2, 16}), dtype::bf16);
    for (const auto member : {&all::o_parts, &all::lse_parts, &all::o, &all::lse}) {
        check_stretched(call, merge_attention, member, 0);
    }
}

}  // namespace
}  // namespace kittens::test
