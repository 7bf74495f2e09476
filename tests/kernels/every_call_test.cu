// What every host call promises about streams, graphs, threads and SMs.
#include <tests/kernels/append_call.cuh>
#include <tests/kernels/attention_backward_call.cuh>
#include <tests/kernels/attention_call.cuh>
#include <tests/kernels/four_bit_call.cuh>
#include <tests/kernels/gemm_call.cuh>
#include <tests/kernels/gemm_variant_call.cuh>
#include <tests/kernels/merge_call.cuh>
#include <tests/kernels/mla_call.cuh>
#include <tests/kernels/streams.cuh>

#include <future>
#include <thread>

namespace kittens::test {
namespace {

struct call_kind {
    const char* name;
    /// A call of several ragged tiles. `growth` multiplies its sizes.
    std::unique_ptr<kernel_call> (*make)(uint64_t seed, int growth);
};

std::unique_ptr<kernel_call> make_gemm(uint64_t seed, int growth) {
    return std::make_unique<gemm_call>(normal_inputs(gemm_shape{140 * growth, 200 * growth, 272}, seed));
}

std::unique_ptr<kernel_call> make_expert_gemm(uint64_t seed, int growth) {
    const int moved = 9 * static_cast<int>(seed);
    return std::make_unique<variant_call>(gemm_variant{.n = 256 * growth,
                                                       .k = 144,
                                                       .d = dtype::e4m3,
                                                       .groups = grouped_by::offsets,
                                                       .sizes = {40 * growth + moved, 0, 30 * growth - moved},
                                                       .function = activation::swiglu,
                                                       .seed = seed});
}

std::unique_ptr<kernel_call> make_four_bit_gemm(uint64_t seed, int growth) {
    return std::make_unique<four_bit_call>(
        gemm_variant{.m = 9 * growth, .n = 136 * growth, .k = 384 * growth, .a = dtype::bf16, .seed = seed});
}

template <bool Causal>
std::unique_ptr<kernel_call> make_attention(uint64_t seed, int growth) {
    const attention_case size{.queries = 140 * growth, .keys = 150 * growth, .heads = 2 * growth, .causal = Causal};
    return std::make_unique<attention_call>(normal_inputs(size, seed));
}

/// Each seed gives the sequences other lengths, in tensors of the same shapes.
std::vector<sequence_lengths> rotated(std::vector<sequence_lengths> lengths, uint64_t seed) {
    std::rotate(lengths.begin(), lengths.begin() + static_cast<int>(seed % lengths.size()), lengths.end());
    return lengths;
}

std::unique_ptr<kernel_call> make_packed_attention(uint64_t seed, int growth) {
    const auto lengths = rotated({{70 * growth, 140 * growth}, {0, 3}, {9 * growth, 5}}, seed);
    return std::make_unique<attention_call>(
        normal_inputs({.heads = growth, .dim = 64, .causal = true, .type = dtype::e4m3, .lengths = lengths}, seed));
}

std::unique_ptr<kernel_call> make_paged_attention(uint64_t seed, int growth) {
    const auto lengths = rotated({{1, 600 * growth}, {1, 0}, {1, 5 * growth}}, seed);
    return std::make_unique<attention_call>(
        normal_inputs({.heads = 4 * growth, .kv_heads = growth, .dim = 64, .lengths = lengths, .page_size = 16}, seed));
}

std::unique_ptr<kernel_call> make_latent_attention(uint64_t seed, int growth) {
    const auto lengths = rotated({{1, 200 * growth}, {1, 5 * growth}}, seed);
    return std::make_unique<mla_call>(mla_case{.lengths = lengths, .heads = 8 * growth * growth, .seed = seed});
}

std::unique_ptr<kernel_call> make_backward(uint64_t seed, int growth) {
    const auto lengths = rotated({{20 * growth, 140 * growth}, {9 * growth, 0}}, seed);
    auto call = std::make_unique<backward_call>(
        normal_inputs({.heads = growth, .dim = 8, .sinks = true, .lengths = lengths}, seed),
        backward_layouts{.dlse = layout{}});
    call->gradients.deterministic = true;
    call->with_workspace();  // a capture forbids allocating it later
    return call;
}

std::unique_ptr<kernel_call> make_merge(uint64_t seed, int growth) {
    return std::make_unique<merge_call>(normal_parts(dtype::bf16, {3, 10 * growth, 2, 64}, seed), dtype::bf16);
}

std::unique_ptr<kernel_call> make_append(uint64_t seed, int growth) {
    return std::make_unique<append_call>(append_case{.sequences = {{9 * growth, 60}, {1, 5 + static_cast<int>(seed)}},
                                                     .packed = true,
                                                     .cache = dtype::e4m3,
                                                     .q_out = dtype::bf16,
                                                     .seed = seed});
}

class EveryCall : public device_test, public testing::WithParamInterface<call_kind> {
protected:
    static std::unique_ptr<kernel_call> make(uint64_t seed, int growth = 1) { return GetParam().make(seed, growth); }
};
using LargeEveryCall = EveryCall;

const auto kinds = testing::Values(
    call_kind{"Gemm", make_gemm}, call_kind{"ExpertGemm", make_expert_gemm},
    call_kind{"FourBitGemm", make_four_bit_gemm}, call_kind{"Attention", make_attention<false>},
    call_kind{"CausalAttention", make_attention<true>}, call_kind{"PackedFp8Attention", make_packed_attention},
    call_kind{"PagedAttention", make_paged_attention}, call_kind{"LatentAttention", make_latent_attention},
    call_kind{"AttentionBackward", make_backward}, call_kind{"MergeAttention", make_merge},
    call_kind{"Append", make_append});
std::string name_of_kind(const testing::TestParamInfo<call_kind>& info) { return info.param.name; }
INSTANTIATE_TEST_SUITE_P(, EveryCall, kinds, name_of_kind);
INSTANTIATE_TEST_SUITE_P(, LargeEveryCall, kinds, name_of_kind);

TEST_P(EveryCall, IsRightUnderAnyLimitOnSms) {
    const auto call = make(1);
    for (const int max_sms : {1, 2, 3, sms - 1, sms, INT32_MAX}) EXPECT_TRUE(call->runs_right({.max_sms = max_sms}));
}

TEST_P(EveryCall, RefusesANegativeLimitOnSms) {
    const auto call = make(1);
    EXPECT_TRUE(call->was_refused(call->start({.max_sms = -1}), "max_sms: it is -1"));
}

TEST_P(EveryCall, RunsFromAThreadThatHasMadeNoCudaCall) {
    const auto call = make(1);
    status started;
    std::thread([&] { started = call->start({}); }).join();
    EXPECT_TRUE(call->ends_right(started));
}

TEST_P(EveryCall, RunsFromSeveralThreadsAtOnce) {
    constexpr int threads = 4;
    const own_stream streams[threads];
    std::vector<std::unique_ptr<kernel_call>> calls(threads);
    std::vector<std::future<status>> results(threads);
    for (int thread = 0; thread < threads; ++thread) calls[thread] = make(thread);
    for (int thread = 0; thread < threads; ++thread) {
        results[thread] = std::async(std::launch::async, [&, thread]() -> status {
            for (int repeat = 0; repeat < 3; ++repeat)
                KITTENS_TRY(calls[thread]->start({streams[thread].get(), thread}));
            return {};
        });
    }
    for (int thread = 0; thread < threads; ++thread) {
        EXPECT_TRUE(calls[thread]->ends_right(results[thread].get(), streams[thread].get()));
    }
}

TEST_P(LargeEveryCall, GivesTheSameBitsAHundredTimesOnTwoStreamsAtOnce) {
    const int growth = simulated ? 1 : 6, repeats = simulated ? 5 : 100;
    const own_stream streams[2];
    const std::unique_ptr<kernel_call> calls[] = {make(1, growth), make(1, growth)};
    ASSERT_TRUE(calls[0]->runs_right());
    const auto first = calls[0]->output_bits();
    for (int repeat = 0; repeat < repeats; ++repeat) {
        for (const auto& call : calls) call->clear_outputs();
        for (const int side : {0, 1}) ASSERT_TRUE(succeeded(calls[side]->start({streams[side].get()})));
        for (const int side : {0, 1}) {
            ASSERT_TRUE(succeeded(synchronize(streams[side].get())));
            ASSERT_TRUE(calls[side]->output_bits() == first) << "in repeat " << repeat;
        }
    }
}

/// Lets the next kernel start at once, and then takes its time over a copy, from the end to the start.
struct slow_copy {
    using team = warps<4>;
    struct shared {};
    unsigned char* to;
    const unsigned char* from;
    int64_t bytes;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        allow_dependent_launch();
        for (int64_t at = bytes - 1 - this_block().thread(); at >= 0; at -= team::threads) to[at] = from[at];
    }
};

status copy_slowly(device_tensor& to, device_tensor& from, cudaStream_t stream) {
    return launch(slow_copy{to.storage().data(), from.storage().data(), static_cast<int64_t>(to.storage().size())},
                  {.blocks = {1}, .stream = stream, .dependent = true});
}

TEST_P(EveryCall, WaitsForThePredecessorThatWritesEachInput) {
    const own_stream stream;
    const auto call = make(1), twin = make(1);
    ASSERT_TRUE(twin->runs_right());
    for (size_t input = 0; input < call->inputs().size(); ++input) {
        call->inputs()[input]->storage().fill_with_nan();
        call->clear_outputs();
        ASSERT_TRUE(succeeded(copy_slowly(*call->inputs()[input], *twin->inputs()[input], stream.get())));
        ASSERT_TRUE(completed(call->start({stream.get()}), stream.get()));
        EXPECT_TRUE(call->output_bits() == twin->output_bits()) << "input " << input;
    }
}

TEST_P(EveryCall, HasWrittenItsOutputsBeforeADependentLaunchReadsThem) {
    const own_stream stream;
    const auto call = make(1), twin = make(1);
    for (size_t output = 0; output < call->outputs().size(); ++output) {
        call->clear_outputs();
        ASSERT_TRUE(succeeded(call->start({stream.get()})));
        ASSERT_TRUE(
            completed(copy_slowly(*twin->outputs()[output], *call->outputs()[output], stream.get()), stream.get()));
    }
    EXPECT_TRUE(twin->is_right());
}

#ifdef KITTENS_SIMULATED

TEST_P(EveryCall, StreamsGraphsAndDeviceMemory) { GTEST_SKIP() << "skipped: the simulator has none of them"; }

#else

void copy_inputs(kernel_call& to, kernel_call& from, cudaStream_t stream) {
    for (size_t input = 0; input < to.inputs().size(); ++input) {
        const auto& source = from.inputs()[input]->storage();
        check_cuda(cudaMemcpyAsync(to.inputs()[input]->storage().data(), source.data(), source.bytes(),
                                   cudaMemcpyDefault, stream));
    }
}

TEST_P(EveryCall, IsCapturedInAGraphAndReplayedWithNewData) {
    const own_stream stream;
    const auto call = make(1);
    const captured_graph graph(stream.get(), [&] {
        for (int repeat = 0; repeat < 2; ++repeat) EXPECT_TRUE(succeeded(call->start({stream.get()})));
    });
    check_cuda(cudaDeviceSynchronize());
    EXPECT_TRUE(call->outputs_untouched()) << "it ran during the capture";
    for (const int seed : {2, 3}) {
        const auto fresh = make(seed);
        ASSERT_TRUE(fresh->runs_right());
        call->clear_outputs();  // a cache keeps what the last replay wrote to other pages
        check_cuda(cudaDeviceSynchronize());
        copy_inputs(*call, *fresh, stream.get());
        graph.replay(stream.get());
        ASSERT_TRUE(succeeded(synchronize(stream.get())));
        EXPECT_TRUE(call->output_bits() == fresh->output_bits());
    }
}

TEST_P(EveryCall, LaunchesNoMoreBlocksThanItsLimitOnSms) {
    const own_stream stream;
    const auto call = make(1, 4);
    for (const int max_sms : {1, 2, 3, 7}) {
        const captured_graph graph(stream.get(), [&] { EXPECT_TRUE(succeeded(call->start({stream.get(), max_sms}))); });
        EXPECT_GE(graph.most_blocks(), 1u);
        EXPECT_LE(graph.most_blocks(), static_cast<unsigned>(max_sms));
    }
}

// In a Large suite because compute-sanitizer makes every launch wait.
TEST_P(LargeEveryCall, QueuesOnTheCallersStreamWithoutWaitingForIt) {
    const own_stream stream;
    const auto call = make(1), fresh = make(2);
    ASSERT_TRUE(fresh->runs_right());  // the first launch loads the kernel, which may wait
    std::promise<void> open;
    std::future<void> gate = open.get_future();
    const auto hold = [](void* until) { static_cast<std::future<void>*>(until)->wait_for(std::chrono::seconds(5)); };
    check_cuda(cudaLaunchHostFunc(stream.get(), hold, &gate));
    copy_inputs(*call, *fresh, stream.get());
    const auto before = std::chrono::steady_clock::now();
    const status started = call->start({stream.get()});
    EXPECT_LT(std::chrono::duration<double>(std::chrono::steady_clock::now() - before).count(), 2.5);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));  // time to run too early, on any other stream
    open.set_value();
    ASSERT_TRUE(completed(started, stream.get()));
    EXPECT_TRUE(call->output_bits() == fresh->output_bits());
}

#endif

using LargeAttentionMemory = device_test;

// The scores of this call would take 16 GiB in bf16.
TEST_F(LargeAttentionMemory, DoesNotGrowWithTheLengths) {
#ifdef KITTENS_SIMULATED
    GTEST_SKIP() << "skipped: the simulator has no device memory";
#else
    const attention_call call(normal_inputs({.queries = 65'536, .keys = 65'536, .heads = 2, .dim = 64}));
    const auto free_bytes = [] {
        size_t free = 0, total = 0;
        check_cuda(cudaMemGetInfo(&free, &total));
        return free;
    };
    // A capture forbids allocating, so the first call cannot set memory aside for the later ones.
    const own_stream stream;
    EXPECT_GE(captured_graph(stream.get(), [&] { EXPECT_TRUE(succeeded(call.start({stream.get()}))); }).most_blocks(),
              1u);
    // Other processes on the GPU change the figure too, but not every time.
    bool unchanged = false;
    for (int attempt = 0; attempt < 200 && !unchanged; ++attempt) {
        const size_t before = free_bytes();
        ASSERT_TRUE(succeeded(call.start({})));
        const size_t during = free_bytes();
        ASSERT_TRUE(succeeded(synchronize()));
        unchanged = during == before && free_bytes() == before;
    }
    EXPECT_TRUE(unchanged);
    EXPECT_TRUE(call.is_right());
#endif
}

}  // namespace
}  // namespace kittens::test
