// The quantisation call against true division on the host, bit for bit.
#include <kittens/kernels/quantize/quantize.cuh>
#include <kittens/ops/fp8_scale.cuh>
#include <tests/kernels/call.cuh>
#include <tests/kernels/streams.cuh>

#include <sys/mman.h>

namespace kittens::test {
namespace {

using Quantize = device_test;
using LargeQuantize = device_test;

struct block_shape {
    int rows, cols;
};
constexpr block_shape every_block[] = {{1, 128}, {128, 128}, {128, 1}, {1, 0}, {0, 0}, {0, 1}, {128, 0}, {0, 128}};

/// By default, rows are padded as TMA needs.
struct quantize_layouts {
    layout x = {.row_multiple = 16}, q = {.row_multiple = 16}, scale = {};
};

layout column_major_matrix(int row_multiple = 16) { return {.order = {1, 0}, .row_multiple = row_multiple}; }

/// Normal values whose size changes by up to 2^10 from one row or one run of columns to the next.
host_tensor uneven_tensor(dtype type, const shape& extents, uint64_t seed = 1) {
    host_tensor x = normal_tensor(type, extents, seed);
    for (int64_t flat = 0; flat < count_of(extents); ++flat) {
        const int64_t row = flat / extents.back(), col = flat % extents.back();
        x.values[flat] = std::ldexp(x.values[flat], static_cast<int>((row * 7 + col / 50 * 3) % 11));
    }
    return x;
}

shape scale_extents(shape extents, block_shape size) {
    int64_t &rows = extents[extents.size() - 2], &cols = extents.back();
    rows = size.rows == 0 ? 1 : ceil_div(rows, size.rows);
    cols = size.cols == 0 ? 1 : ceil_div(cols, size.cols);
    return extents;
}

testing::AssertionResult same_bits(const char* name, const host_tensor& actual, const host_tensor& expected) {
    for (size_t flat = 0; flat < expected.values.size(); ++flat) {
        const float got = actual.values[flat], wanted = expected.values[flat];
        if (std::isnan(wanted) ? std::isnan(got) : got == wanted && std::signbit(got) == std::signbit(wanted)) continue;
        return testing::AssertionFailure() << name << " element " << flat << " is " << got << ", not " << wanted;
    }
    return testing::AssertionSuccess();
}

struct quantize_call final : kernel_call {
    host_tensor host;
    block_shape size;
    device_tensor x, q, scale;
    float min_amax = 1e-4f;

    quantize_call(host_tensor values, block_shape block_size, const quantize_layouts& layouts = {},
                  dtype q_type = dtype::e4m3)
        : host(std::move(values)),
          size(block_size),
          x(host, layouts.x),
          q(q_type, host.extents, layouts.q),
          scale(dtype::fp32, scale_extents(host.extents, size), layouts.scale) {}

    quantize_arguments arguments() const { return {x.view(), q.view(), scale.view(), size.rows, size.cols, min_amax}; }
    status start(const call_options& options) const override { return quantize(arguments(), options); }
    std::vector<device_tensor*> inputs() override { return {&x}; }
    std::vector<device_tensor*> outputs() override { return {&q, &scale}; }

    testing::AssertionResult is_right() const override {
        host_tensor wanted_q(q.view().type, host.extents), wanted_scale(dtype::fp32, extents_of(scale.view()));
        const size_t last = host.extents.size() - 1;
        const int64_t rows = host.extents[last - 1], cols = host.extents[last];
        const auto scale_of = [&](int64_t flat) -> float& {
            const int64_t group = flat / cols / rows;
            const int64_t down = size.rows == 0 ? 0 : flat / cols % rows / size.rows;
            const int64_t across = size.cols == 0 ? 0 : flat % cols / size.cols;
            const shape& blocks = wanted_scale.extents;
            return wanted_scale.values[(group * blocks[last - 1] + down) * blocks[last] + across];
        };
        const int64_t count = count_of(host.extents);
        for (int64_t flat = 0; flat < count; ++flat) {
            float& amax = scale_of(flat);
            amax = std::fmax(amax, std::abs(host.values[flat]));
        }
        const float largest = wanted_q.type == dtype::e4m3 ? 448 : 57344;
        for (float& value : wanted_scale.values) value = std::max(value, min_amax) / largest;
        for (int64_t flat = 0; flat < count; ++flat) {
            wanted_q.values[flat] = rounded(wanted_q.type, host.values[flat] / scale_of(flat));
        }
        testing::AssertionResult result = same_bits("scale", scale.download(), wanted_scale);
        if (result) result = same_bits("q", q.download(), wanted_q);
        return result << " in " << rows << " x " << cols << ", block " << size.rows << " x " << size.cols;
    }
};

TEST_F(Quantize, EveryBlockInEveryOrientation) {
    const host_tensor x = uneven_tensor(dtype::bf16, {144, 272});
    const layout transposed = column_major_matrix(), fast_scales = column_major_matrix(4);
    for (const block_shape size : every_block) {
        EXPECT_TRUE(quantize_call(x, size, {.scale = fast_scales}).runs_right());
        EXPECT_TRUE(quantize_call(x, size, {.q = transposed}).runs_right());
        EXPECT_TRUE(quantize_call(x, size, {.x = transposed}).runs_right());
    }
}

TEST_F(Quantize, SmallGradientsKeepTheirPrecisionUnderALowerFloor) {
    host_tensor x = normal_tensor(dtype::fp32, {130, 256}, 1);
    for (float& value : x.values) value = std::ldexp(value, -32);
    for (const block_shape size : {block_shape{1, 128}, {128, 128}, {0, 0}}) {
        quantize_call call(x, size);
        call.min_amax = 1e-30f;
        EXPECT_TRUE(call.runs_right());
    }
}

TEST_F(Quantize, RefusesAFloorWhoseScaleWouldNotBeNormal) {
    quantize_call call(normal_tensor(dtype::bf16, {4, 128}, 1), {1, 128});
    for (const float floor : {0.0f, -1.0f, 1e-35f, infinity, std::nanf("")}) {
        call.min_amax = floor;
        EXPECT_TRUE(call.was_refused(call.start({}), "min_amax: it is "));
    }
}

TEST_F(Quantize, EveryPairOfTypes) {
    for (const dtype from : {dtype::bf16, dtype::fp16, dtype::fp32}) {
        const host_tensor x = uneven_tensor(from, {80, 144});
        for (const dtype to : {dtype::e4m3, dtype::e5m2}) {
            for (const block_shape size : {block_shape{1, 128}, {128, 1}, {0, 0}}) {
                EXPECT_TRUE(quantize_call(x, size, {}, to).runs_right());
                EXPECT_TRUE(quantize_call(x, size, {.q = column_major_matrix()}, to).runs_right());
            }
        }
    }
}

TEST_F(Quantize, SizesOffTheTileAndEmptyWork) {
    const shape sizes[] = {{0, 5}, {5, 0}, {0, 0}, {0, 3, 3}, {1, 1}, {1, 129}, {127, 1}, {128, 128}, {129, 127}};
    for (const shape& extents : sizes) {
        for (const block_shape size : every_block) {
            EXPECT_TRUE(quantize_call(uneven_tensor(dtype::bf16, extents), size).runs_right());
        }
    }
}

TEST_F(Quantize, WholeRowsOfAnyLength) {
    const shape sizes[] = {{130, 128}, {50, 384}, {3, 7168}, {2, 16384}, {1, 16512}, {3, 511}, {3, 15, 384}, {2, 8192}};
    const layout padded = {.padding = 16, .spare = 1};
    for (const shape& extents : sizes) {
        const host_tensor x = uneven_tensor(dtype::bf16, extents);
        EXPECT_TRUE(quantize_call(x, {1, 0}, {.scale = {.padding = 1}}).runs_right());
        if (extents.back() <= 8192) {
            EXPECT_TRUE(quantize_call(x, {1, 0}, {.x = padded, .q = padded}).runs_right());
        }
    }
}

TEST_F(Quantize, RandomShapesAndStrides) {
    random_stream random(4);
    const auto any_layout = [&] {
        const std::vector<int> orders[] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {2, 1, 0}};
        const bool aligned = random.integer(0, 1) == 0;
        return layout{orders[random.integer(0, 3)], aligned ? 16 : 1, aligned ? 16 : random.integer(0, 3),
                      random.integer(0, 1), aligned ? 0 : random.integer(0, 3)};
    };
    for (int trial = 0; trial < 24; ++trial) {
        const shape extents{random.integer(1, 3), random.integer(1, 160), random.integer(1, 160)};
        quantize_call call(uneven_tensor(trial % 3 == 0 ? dtype::fp32 : dtype::fp16, extents, trial),
                           every_block[trial % std::size(every_block)], {any_layout(), any_layout(), any_layout()});
        EXPECT_TRUE(call.runs_right({.max_sms = random.integer(0, 2)})) << ", trial " << trial;
    }
}

TEST_F(Quantize, OneSmReusesItsBuffers) {
    const host_tensor x = uneven_tensor(dtype::bf16, {13, 16, 144});
    for (const block_shape size : {block_shape{1, 128}, {0, 0}}) {
        EXPECT_TRUE(quantize_call(x, size).runs_right({.max_sms = 1}));
        EXPECT_TRUE(quantize_call(x, size, {.x = {.offset = 1}, .q = {.offset = 1}}).runs_right({.max_sms = 1}));
    }
}

TEST_F(Quantize, ZerosExtremesAndNan) {
    host_tensor x(dtype::fp32, {4, 128});
    const float extremes[] = {-0.0f, 1e-45f, -1e-45f, -1e-38f, 3e-5f, -1, 3e38f};
    std::copy_n(extremes, 5, x.at({1}));
    std::copy_n(extremes, 7, x.at({2}));
    *x.at({3, 9}) = NAN;
    *x.at({3, 10}) = 2;
    for (const dtype to : {dtype::e4m3, dtype::e5m2}) EXPECT_TRUE(quantize_call(x, {1, 128}, {}, to).runs_right());
}

TEST_F(Quantize, InfinityMakesItsBlockNan) {
    host_tensor x(dtype::bf16, {1, 256});
    *x.at({0, 3}) = -HUGE_VALF;
    const quantize_call call(x, {1, 128});
    ASSERT_TRUE(completed(call.start({})));
    EXPECT_EQ(call.scale.download().values, (std::vector<float>{HUGE_VALF, 1e-4f / 448}));
    const host_tensor q = call.q.download();
    for (int col = 0; col < 256; ++col) EXPECT_EQ(std::isnan(q.values[col]), col < 128) << col;
}

TEST_F(Quantize, QuotientsAtAndBesideTies) {
    host_tensor x(dtype::fp32, {128, 128});
    random_stream random(2);
    for (int row = 0; row < 128; ++row) {
        float* const values = x.at({row});
        values[0] = static_cast<float>(1 + random.uniform());
        for (int col = 1; col < 128; ++col) {
            const float tie = values[0] / 448 * static_cast<float>((17 + 2 * random.integer(0, 7)) << col % 4);
            values[col] = col % 3 == 0 ? tie : std::nextafter(tie, col % 3 == 1 ? 0.0f : HUGE_VALF);
        }
    }
    EXPECT_TRUE(quantize_call(x, {1, 128}).runs_right());
}

TEST_F(Quantize, RefusesByName) {
    quantize_call call(uneven_tensor(dtype::bf16, {4, 200}), {1, 128});
    const auto refuses = [&](const char* text, auto change) {
        quantize_arguments arguments = call.arguments();
        change(arguments);
        EXPECT_TRUE(call.was_refused(quantize(arguments), text)) << text;
    };
    refuses("x: the type is e4m3", [](auto& a) { a.x.type = dtype::e4m3; });
    refuses("q: the type is bf16", [](auto& a) { a.q.type = dtype::bf16; });
    refuses("scale: the type is not given", [](auto& a) { a.scale = {}; });
    refuses("x: the rank is 1", [](auto& a) { a.x.rank = 1; });
    refuses("q: the rank is 3", [](auto& a) { a.q.rank = 3; });
    refuses("x: the pointer is null", [](auto& a) { a.x.data = nullptr; });
    refuses("x: the address is", [](auto& a) { a.x.data = static_cast<char*>(a.x.data) + 1; });
    refuses("q: the number of rows is 3; it must be 4", [](auto& a) { a.q.extents[0] = 3; });
    refuses("scale: the number of columns is 2; it must be 1", [](auto& a) { a.block_cols = 0; });
    refuses("q: axis 0 has stride 100", [](auto& a) { a.q.strides[0] = 100; });
    refuses("scale: axis 0 has stride 0", [](auto& a) { a.scale.strides[0] = 0; });
    refuses("block_rows: it is 64", [](auto& a) { a.block_rows = 64; });
    refuses("block_cols: it is -1", [](auto& a) { a.block_cols = -1; });
    refuses("block_cols: it is 1", [](auto& a) { a.block_cols = 1; });
    EXPECT_TRUE(call.was_refused(call.start({.max_sms = -1}), "max_sms: it is -1"));
}

TEST_F(Quantize, ReplaysInAGraphWithNewData) {
#ifdef KITTENS_SIMULATED
    GTEST_SKIP() << "skipped: the simulator has no graphs";
#else
    const own_stream stream;
    for (const block_shape size : every_block) {
        quantize_call call(uneven_tensor(dtype::bf16, {300, 384}), size, {.x = {}});
        const captured_graph graph(stream.get(), [&] { EXPECT_TRUE(succeeded(call.start({stream.get(), 2}))); });
        EXPECT_LE(graph.most_blocks(), 2u);
        for (int replay = 0; replay < 2; ++replay) {
            graph.replay(stream.get());
            EXPECT_TRUE(call.ends_right({}, stream.get()));
            // Smaller values show a maximum that is left over from the last replay.
            for (float& value : call.host.values) value /= -4;
            call.x.storage().upload(encoded(call.host));
        }
    }
#endif
}

TEST_F(LargeQuantize, ManyTilesForEverySm) {
    const host_tensor x = uneven_tensor(dtype::bf16, simulated ? shape{528, 1152} : shape{2064, 7168});
    for (const block_shape size : {block_shape{1, 128}, {1, 0}, {0, 0}}) {
        EXPECT_TRUE(quantize_call(x, size).runs_right());
    }
    EXPECT_TRUE(quantize_call(x, {128, 1}, {.q = column_major_matrix()}).runs_right());
}

/// Memory that nothing fills, or null if there is not that much.
std::shared_ptr<void> unfilled_memory(size_t bytes) {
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

TEST_F(LargeQuantize, OffsetsPast32Bits) {
    constexpr int64_t far_stride = (int64_t{1} << 31) + 16;
    const std::shared_ptr<void> room = unfilled_memory((2 * far_stride + 16384) * sizeof(float));
    if (!room) GTEST_SKIP() << "skipped: there is no room for 2^32 floats";
    const auto copy_rows = [](const tensor& to, const tensor& from) {
        const auto bytes = static_cast<int64_t>(size_of(to.type));
        for (int row = 0; row < to.extents[0]; ++row) {
            memory::copy(static_cast<char*>(to.data) + row * to.strides[0] * bytes,
                         static_cast<char*>(from.data) + row * from.strides[0] * bytes, to.extents[1] * bytes);
        }
    };
    for (const int cols : {200, 8192}) {
        quantize_call call(uneven_tensor(dtype::bf16, {3, cols}), {1, 0});
        for (const auto member : {&quantize_arguments::x, &quantize_arguments::q, &quantize_arguments::scale}) {
            quantize_arguments arguments = call.arguments();
            const tensor near = arguments.*member;
            tensor& far = arguments.*member;
            far.data = room.get();
            far.strides[0] = far_stride + (cols == 200 ? 1 : 0);  // both with and without TMA
            call.clear_outputs();
            copy_rows(far, near);
            ASSERT_TRUE(completed(quantize(arguments)));
            copy_rows(near, far);
            EXPECT_TRUE(call.is_right());
        }
    }
}

}  // namespace
}  // namespace kittens::test
