// What packing refuses, and what the GEMM refuses of packed weights.
#include <tests/kernels/four_bit_call.cuh>

namespace kittens::test {
namespace {

using FourBitRefuses = device_test;

template <class Arguments>
struct four_bit_mistake {
    const char* message;
    void (*make)(Arguments&);
};

void expect_no_packing(weight_case kind, std::initializer_list<four_bit_mistake<pack_arguments>> mistakes) {
    device_weights weights(host_weights(kind, dtype::bf16, {2, 16, 256}, 1));
    for (const auto& [message, make] : mistakes) {
        pack_arguments arguments = weights.arguments();
        packed_weights packed = weights.packed();
        make(arguments);
        EXPECT_TRUE(refused(pack_weights(arguments, packed), message)) << "; wanted: " << message;
        EXPECT_EQ(packed.header.version, 0);
    }
    EXPECT_TRUE(all_nan_bytes(weights.storage().download()));
}

TEST_F(FourBitRefuses, ToPackWhatDoesNotFit) {
    using all = pack_arguments;
    expect_no_packing(
        {.span = 64, .has_zero = true},
        {{"format: it is 3", [](all& x) { x.format = static_cast<weight_format>(3); }},
         {"codes: the type is int32; it must be uint8", [](all& x) { x.codes.type = dtype::int32; }},
         {"codes: the rank is 4", [](all& x) { x.codes.rank = 4; }},
         {"codes: the pointer is null", [](all& x) { x.codes.data = nullptr; }},
         {"codes: N is 12; it must be 16, a multiple of 8", [](all& x) { x.codes.extents[1] = 12; }},
         {"scale: the type is fp32; it must be bf16 or fp16", [](all& x) { x.scale.type = dtype::fp32; }},
         {"scale: the rank is 2", [](all& x) { x.scale.rank = 2; }},
         {"scale: G is 1; it must be 2", [](all& x) { x.scale.extents[0] = 1; }},
         {"scale: N is 8; it must be 16", [](all& x) { x.scale.extents[1] = 8; }},
         {"scale: the last axis is 3; with K = 256", [](all& x) { x.scale.extents[2] = x.zero.extents[2] = 3; }},
         {"scale: the last axis is 0; with K = 256", [](all& x) { x.scale.extents[2] = x.zero.extents[2] = 0; }},
         {"scale: the last axis is 4; with K = 64", [](all& x) { x.codes.extents[2] = 64; }},
         {"zero: the type is bf16", [](all& x) { x.zero.type = dtype::bf16; }},
         {"zero: the last axis is 2; it must be 4", [](all& x) { x.zero.extents[2] = 2; }},
         {"packed: bytes is", [](all& x) { x.zero = {}; }}});
    expect_no_packing(mxfp4_case,
                      {{"scale: the type is bf16; it must be uint8", [](all& x) { x.scale.type = dtype::bf16; }},
                       {"zero: the type is uint8; it must be not given", [](all& x) { x.zero = x.scale; }},
                       {"it must be exactly K / 32", [](all& x) { x.scale.extents[2] = 4; }},
                       {"codes: G * ceil(N / 64) is", [](all& x) {
                            for (tensor* one : {&x.codes, &x.scale}) one->extents[0] = one->extents[1] = 1 << 30;
                        }}});
}

TEST_F(FourBitRefuses, WeightsPackedForAnotherVersionFormatOrShape) {
    using all = gemm_arguments;
    const four_bit_mistake<all> mistakes[] = {
        {"packed_b: the layout's version is 2; this library reads 1", [](all& x) { x.packed_b.header.version = 2; }},
        {"packed_b: the header does not start with KITTENS4", [](all& x) { x.packed_b.header = {}; }},
        {"packed_b: the format is 3", [](all& x) { x.packed_b.header.format = static_cast<weight_format>(3); }},
        {"pack_weights makes no such header", [](all& x) { x.packed_b.header.format = weight_format::mxfp4; }},
        {"pack_weights makes no such header", [](all& x) { x.packed_b.header.n = -8; }},
        {"pack_weights makes no such header", [](all& x) { x.packed_b.header.scale_span = 0; }},
        {"pack_weights makes no such header", [](all& x) { x.packed_b.header.reserved[4] = 1; }},
        {"packed_b: bytes is 8576; weights of this shape and format have 8832",
         [](all& x) { x.packed_b.header.scale_span = 64; }},
        {"packed_b: bytes is 100", [](all& x) { x.packed_b.bytes = 100; }},
        {"packed_b: the pointer is null", [](all& x) { x.packed_b.data = nullptr; }},
        {"packed_b: the address is", [](all& x) { x.packed_b.data = static_cast<char*>(x.packed_b.data) + 4; }},
        {"a: the type is fp16; it must be bf16, as the weights were packed", [](all& x) { x.a.type = dtype::fp16; }},
        {"a: the type is e4m3; it must be bf16 or fp16", [](all& x) { x.a.type = dtype::e4m3; }},
        {"a: M is its contiguous axis", [](all& x) { x.a.strides[0] = 1, x.a.strides[1] = 8; }},
        {"b: K is 256; it must be 128", [](all& x) { x.a.extents[1] = 128; }},
        {"d: N is 8; it must be 16", [](all& x) { x.d.extents[1] = 8; }},
        {"b: the rank is 2; it must be 3", [](all& x) { x.groups.offsets = x.a; }},
        {"b: packed_b is given too", [](all& x) { x.b = x.a; }},
        {"b_scale: it is given", [](all& x) { x.b_scale = x.a; }},
        {"k_offsets: it is given", [](all& x) { x.groups.k_offsets = x.a; }}};
    four_bit_call call({.m = 8, .n = 16, .k = 256, .a = dtype::bf16});
    for (const auto& [message, make] : mistakes) {
        gemm_arguments arguments = call.arguments();
        make(arguments);
        EXPECT_TRUE(call.was_refused(gemm(arguments), message)) << "; wanted: " << message;
    }
    EXPECT_TRUE(call.runs_right());
}

TEST_F(FourBitRefuses, BytesAsAnOrdinaryOperand) {
    variant_call call({.m = 8, .n = 16, .k = 128, .scales = scaled_by::nothing});
    gemm_arguments arguments = call.arguments();
    arguments.b.type = dtype::uint8;
    EXPECT_TRUE(call.was_refused(gemm(arguments), "b: the type is uint8"));
}

#ifdef KITTENS_SIMULATED
TEST_F(FourBitRefuses, OnTheSimulatorWhatOnlyTheDeviceSees) {
    const auto is_reported = [](const status& started, const char* text) {
        return refused(started.ok() ? synchronize() : started, text, status_code::kernel_fault);
    };
    host_weights host({.has_zero = true}, dtype::bf16, {8, 128}, 1);
    host.zero.values[3] = 17;
    EXPECT_TRUE(is_reported(device_weights(host).pack(), "zero is 17"));
    host.zero.values[3] = 0, host.codes.values[3] = 16;
    EXPECT_TRUE(is_reported(device_weights(host).pack(), "codes is 16"));

    four_bit_call call({.m = 8, .n = 16, .k = 128, .a = dtype::bf16});
    gemm_arguments arguments = call.arguments();
    arguments.a.type = arguments.packed_b.header.scale_type = dtype::fp16;
    EXPECT_TRUE(is_reported(gemm(arguments), "packed_b's stored header"));
}
#endif

}  // namespace
}  // namespace kittens::test
