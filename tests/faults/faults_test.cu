// Each planted bug must be named by the simulator and, where it can see it, by a checked build; each twin must pass.
#include <tests/faults/cluster_bugs.cuh>
#include <tests/faults/memory_bugs.cuh>
#include <tests/faults/pattern.cuh>
#include <tests/faults/ring_bugs.cuh>
#include <tests/faults/semaphore_bugs.cuh>
#include <tests/support/device_buffer.cuh>
#include <tests/support/device_test.cuh>

#include <unistd.h>

#include <chrono>
#include <numeric>

namespace kittens::faults {
namespace {

using launcher = status (*)(const arguments&, cudaStream_t);

template <class Kernel, auto... Bug>
status start(const arguments& given, cudaStream_t stream) {
    Kernel kernel{};
    static_cast<arguments&>(kernel) = given;
    ((kernel.bug = Bug), ...);
    if constexpr (std::is_base_of_v<ring_arguments, Kernel>) {
        KITTENS_TRY(make_tensor_map("in", kernel.rows, packed_view(given.in, {steps, piece})));
    }
    if constexpr (std::is_same_v<Kernel, release_before_product>) {
        KITTENS_TRY(make_tensor_map("in", kernel.bits, packed_view(reinterpret_cast<const bf16*>(given.in), {64, 16})));
    }
    return launch(kernel, {.blocks = {Kernel::team::cluster_size}, .stream = stream});
}

/// The reports are patterns in which `*` stands for any text.
struct planted_bug {
    const char* name;
    launcher start;
    const char* simulator_report;
    const char* checked_report;  // null if a checked build cannot see the bug
};

void PrintTo(const planted_bug& bug, std::ostream* stream) { *stream << bug.name; }

constexpr planted_bug named_by_both(const char* name, launcher start, const char* report) {
    return {name, start, report, report};
}

const planted_bug bugs[] = {
    named_by_both("WholeWarpExpectsBytes", start<one_buffer<whole_warp_expects>>,
                  "too many arrivals in block (0,0,0)*warp 0 arrives at semaphore_bugs.cuh:* on semaphore \"landed\", "
                  "which counts 1 a round*waits only for bytes"),
    named_by_both("EveryWarpExpectsBytes", start<one_buffer<every_warp_expects>>,
                  "too many arrivals*arrives at semaphore_bugs.cuh:* on semaphore \"landed\"*waits only for bytes"),
    named_by_both("TooFewBytes", start<one_buffer<issues_too_few_bytes>>,
                  "waits at semaphore_bugs.cuh:* for semaphore \"landed\"\n"
                  "  warp 0 expected 1024 bytes at semaphore_bugs.cuh:* but issued 512"),
    named_by_both(
        "TooManyBytes", start<one_buffer<issues_too_many_bytes>>,
        "too many bytes*semaphore \"landed\"\n  warp 0 expected 128 bytes at semaphore_bugs.cuh:* issued 512"),
    named_by_both(
        "MissingExpect", start<one_buffer<never_expects>>,
        "for semaphore \"landed\"\n  the round has 0 of its 1 arrival; 512 bytes were issued but none expected"),
    named_by_both("PhaseNeverFlips", start<one_buffer<keeps_one_phase>>, "wrong phase"),
    named_by_both("PhaseOffByOne", start<one_buffer<counts_phases_from_one>>, "wrong phase"),
    {"MissingWait", start<one_buffer<never_waits>>,
     "read before the load has landed*round 0 of semaphore \"landed\"*has not waited for that load", nullptr},
    named_by_both("MissingArrival", start<arrival_missing>,
                  "for semaphore \"filled\"\n  the round has 3 of its 4 arrivals"),
    named_by_both("EveryWarpArrives", start<every_warp_arrives>,
                  "too many arrivals*semaphore \"done\", which counts 1 a round*may not have been waited for"),
    {"ExitDuringLoad", start<exits_during_load>,
     "exit with traffic in flight*starts a TMA load at semaphore_bugs.cuh:*exits without waiting",
     "exit with traffic in flight*nobody waits for 512 bytes on semaphore \"landed\""},

    {"MissingRelease", start<ring_copy, ring_bug::missing_release>,
     "the producer waits at ring_bugs.cuh:* for the release of ring \"pieces\", stage 0\n"
     "  the round has 4 of its 8 arrivals; missing: consumer 1",
     "the producer waits at ring_bugs.cuh:* for the release of ring \"pieces\", stage 0\n"
     "  the round has 4 of its 8 arrivals"},
    {"EarlyRelease", start<ring_copy, ring_bug::early_release>,
     "a TMA load at ring_bugs.cuh:*ring \"pieces\"*released it too early", nullptr},
    {"ReleaseBeforeProductEnds", start<release_before_product>,
     "overwritten while still being read*consumer 0 starts a WGMMA at ring_bugs.cuh:*the producer starts a TMA load*"
     "released it too early",
     nullptr},
    named_by_both("DoubleRelease", start<ring_copy, ring_bug::double_release>,
                  "too many arrivals*ring \"pieces\", stage 1"),
    {"ConsumersMakeMoreTrips", start<ring_copy, ring_bug::extra_pop>,
     "consumer 0 waits at ring_bugs.cuh:* for ring \"pieces\", stage 0\n"
     "  the round has 0 of its 1 arrival; missing: the producer (exited)",
     "consumer 0 waits at ring_bugs.cuh:* for ring \"pieces\", stage 0\n  the round has 0 of its 1 arrival"},
    {"ProducerMakesMoreTrips", start<ring_copy, ring_bug::extra_push>,
     "the producer waits*the release of ring \"pieces\", stage 0\n"
     "  the round has 0 of its 8 arrivals; missing: consumer 0 (exited), consumer 1 (exited)",
     "the producer waits*the release of ring \"pieces\", stage 0\n  the round has 0 of its 8 arrivals"},
    named_by_both("TurnsDiffer", start<ring_copy, ring_bug::extra_turn>,
                  "consumer 1 waits at ring_bugs.cuh:* for hardware barrier *\n  it has 4 of its 8 warps"),
    named_by_both("MismatchedBarriers", start<mismatched_barriers>,
                  "for hardware barrier 13\n  it has 3 of its 4 warps*warp 3 waits*barrier 14\n  it has 1 of its 4"),

    named_by_both("BlockExitsBeforeItsCluster", start<cluster_copy, cluster_bug::exits_early>,
                  "exit with traffic in flight*cluster_bugs.cuh:*before its cluster"),
    named_by_both("PeerOutsideCluster", start<cluster_copy, cluster_bug::wrong_rank>,
                  "no such block in block (1,0,0)*cluster_bugs.cuh:*the rank is 2"),
    named_by_both("MulticastMissesABlock", start<cluster_copy, cluster_bug::multicast_to_one>,
                  "in block (1,0,0)*semaphore \"landed\"\n  warp 0 expected 512 bytes at cluster_bugs.cuh:* issued 0"),

    {"MissingFence", start<staged_store, store_bug::missing_fence>,
     "missing proxy fence*writes at memory_bugs.cuh:*warp 0 starts a TMA store at memory_bugs.cuh:", nullptr},
    {"MissingSync", start<staged_store, store_bug::missing_sync>, "starts a TMA store at memory_bugs.cuh:*no barrier",
     nullptr},
    {"BufferReusedDuringStore", start<staged_store, store_bug::reuses_buffer>,
     "overwritten while still being read*starts a TMA store*writes at memory_bugs.cuh:*nothing has waited", nullptr},
    {"ExitDuringStore", start<staged_store, store_bug::exits_during_store>,
     "exit with traffic in flight*starts a TMA store at memory_bugs.cuh:", nullptr},

    {"OperandOverwrittenInFlight", start<product_of_ones, product_bug::overwrites_operand>,
     "overwritten while still being read*starts a WGMMA at memory_bugs.cuh:*writes at memory_bugs.cuh:", nullptr},
    {"RegisterOperandChangedInFlight", start<product_of_ones, product_bug::changes_registers>,
     "register operand changed in flight*starts a WGMMA at memory_bugs.cuh:", nullptr},
    {"AccumulatorChangedInFlight", start<product_of_ones, product_bug::scales_accumulator>,
     "accumulator changed in flight*starts a WGMMA at memory_bugs.cuh:", nullptr},
    {"AccumulatorReadInFlight", start<product_of_ones, product_bug::reads_accumulator>,
     "accumulator read in flight*memory_bugs.cuh:", nullptr},
    {"ExitDuringProduct", start<product_of_ones, product_bug::never_waits>,
     "exit with traffic in flight*starts a WGMMA at memory_bugs.cuh:", nullptr},

    {"IndexPastSharedMemory", start<indexed_copy, index_bug::past_shared_memory>,
     "shared-memory access out of range*4 bytes from byte", nullptr},
    {"MisalignedWord", start<indexed_copy, index_bug::misaligned_word>,
     "misaligned shared-memory access*starts at byte 2; it needs a multiple of 4", nullptr},
    named_by_both("SubtileOutsideTile", start<indexed_copy, index_bug::past_last_subtile>,
                  "warp 0, at memory_bugs.cuh:*: the sub-tile's row is 2"),
    named_by_both("MisalignedCorner", start<indexed_copy, index_bug::misaligned_corner>,
                  "memory_bugs.cuh:*: the corner's last coordinate is 3; TMA needs a multiple of 16 bytes"),
    named_by_both("RequirementNotMet", start<indexed_copy, index_bug::breaks_own_rule>,
                  "requirement not met*memory_bugs.cuh:*: first is 7; it must be less than the number of pieces"),
};

#ifdef KITTENS_CHECKED
constexpr bool checked = true;
#else
constexpr bool checked = false;
#endif

const char* report_of(const planted_bug& bug) { return checked ? bug.checked_report : bug.simulator_report; }

std::vector<planted_bug> visible_bugs() {
    std::vector<planted_bug> visible;
    for (const planted_bug& bug : bugs) {
        if (report_of(bug) != nullptr) visible.push_back(bug);
    }
    return visible;
}

std::vector<float> counting_from_one() {
    std::vector<float> values(elements);
    std::iota(values.begin(), values.end(), 1.0f);
    return values;
}

struct tensors {
    test::device_buffer<float> in{counting_from_one()}, out{elements};

    status run(const planted_bug& bug, bool planted) const {
        KITTENS_TRY(bug.start({planted, in.data(), out.data()}, nullptr));
        return synchronize();
    }
};

testing::AssertionResult is_named(const planted_bug& bug, const status& result) {
    // Only the simulator's reports have a seed, and it must not stand in for the ledger.
    const bool right_detector = matches(result.message(), ", seed ") != checked;
    if (result.code() == status_code::kernel_fault && right_detector && matches(result.message(), report_of(bug))) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "expected: " << report_of(bug) << "\nreported: " << result.message();
}

/// Runs `action` under many seeds on the simulator, and as often on the GPU.
template <class Action>
void under_many_seeds(Action action) {
    for (int seed = 1; seed <= 20 && !testing::Test::HasFailure(); ++seed) {
#ifdef KITTENS_SIMULATED
        sim::set_seed(seed);
#endif
        action(seed);
    }
}

class bug_test : public test::device_test, public testing::WithParamInterface<planted_bug> {};
using CorrectedTwin = bug_test;
class PlantedBug : public bug_test {};

TEST_P(CorrectedTwin, CopiesItsInput) {
    tensors data;
    under_many_seeds([&](int /*seed*/) {
        data.out.fill_with_nan();
        ASSERT_TRUE(test::succeeded(data.run(GetParam(), false)));
        ASSERT_TRUE(data.out.download() == counting_from_one());
    });
}

#ifdef KITTENS_SIMULATED

TEST_P(PlantedBug, IsNamed) {
    const tensors data;
    under_many_seeds([&](int seed) {
        const status result = data.run(GetParam(), true);
        if (seed == 1) puts(result.message());
        ASSERT_TRUE(is_named(GetParam(), result));
    });
}

#else

[[noreturn]] void exit_with_verdict(const planted_bug& bug) {
    alarm(30);  // a hang fails one test, not the whole run
    // One stall takes the default time limit; the others show that it can be set, and save time.
    if (std::string_view(bug.name) != "TooFewBytes") setenv("KITTENS_WAIT_LIMIT_MS", "200", 1);
    const tensors data;
    const auto begin = std::chrono::steady_clock::now();
    const status result = data.run(bug, true);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - begin;
    printf("%s\n  (after %.2f s)\n", result.message(), took.count());
    const testing::AssertionResult named = is_named(bug, result);
    fputs(named.message(), stderr);
    fflush(nullptr);
    _exit(named && took.count() < 5 ? 0 : 1);
}

// A report costs the process its CUDA context, so each bug runs in a fresh process.
TEST_P(PlantedBug, IsNamedWithinFiveSeconds) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_EXIT(exit_with_verdict(GetParam()), testing::ExitedWithCode(0), "");
}

using CheckedLaunch = test::device_test;

// Launches of one kernel that run side by side must keep separate ledgers, although a graph repeats its launch exactly.
TEST_F(CheckedLaunch, GraphsReplayOnTwoStreamsAtOnce) {
    const tensors data[2];
    cudaStream_t streams[2];
    cudaGraphExec_t replays[2];
    for (int index = 0; index < 2; ++index) {
        cudaGraph_t graph = nullptr;
        ASSERT_EQ(cudaStreamCreateWithFlags(&streams[index], cudaStreamNonBlocking), cudaSuccess);
        ASSERT_EQ(cudaStreamBeginCapture(streams[index], cudaStreamCaptureModeGlobal), cudaSuccess);
        const arguments given{false, data[index].in.data(), data[index].out.data()};
        ASSERT_TRUE(test::succeeded(start<ring_copy>(given, streams[index])));
        ASSERT_EQ(cudaStreamEndCapture(streams[index], &graph), cudaSuccess);
        ASSERT_EQ(cudaGraphInstantiate(&replays[index], graph), cudaSuccess);
        cudaGraphDestroy(graph);
    }
    for (int replay = 0; replay < 400; ++replay) {
        ASSERT_EQ(cudaGraphLaunch(replays[replay % 2], streams[replay % 2]), cudaSuccess);
    }
    for (int index = 0; index < 2; ++index) {
        ASSERT_TRUE(test::succeeded(synchronize(streams[index])));
        EXPECT_TRUE(data[index].out.download() == counting_from_one());
        cudaGraphExecDestroy(replays[index]);
        cudaStreamDestroy(streams[index]);
    }
}

#endif

using ManyBlocks = test::device_test;

// More blocks than the ledger has room for, so that they take over each other's pages.
TEST_F(ManyBlocks, DrawNoReport) {
    const tensors data;
    ring_copy kernel{};
    static_cast<arguments&>(kernel) = {false, data.in.data(), data.out.data()};
    ASSERT_TRUE(test::succeeded(make_tensor_map("in", kernel.rows, packed_view(data.in.data(), {steps, piece}))));
    EXPECT_TRUE(test::runs(kernel, 2100));
    EXPECT_TRUE(data.out.download() == counting_from_one());
}

INSTANTIATE_TEST_SUITE_P(, CorrectedTwin, testing::ValuesIn(bugs), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, PlantedBug, testing::ValuesIn(visible_bugs()), testing::PrintToStringParamName());

}  // namespace
}  // namespace kittens::faults
