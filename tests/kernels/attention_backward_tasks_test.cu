// How the backward pass shares its work between blocks, and what it makes of device-side tables.
#include <kittens/kernels/attn/backward/host/plan.cuh>
#include <kittens/kernels/tuning/tuning.cuh>
#include <tests/kernels/attention_backward_call.cuh>
#include <tests/kernels/streams.cuh>

#include <fstream>
#include <set>

namespace kittens::test {
namespace {

using BackwardTasks = device_test;
using LargeBackwardTasks = device_test;

kernels::backward_problem problem_of(const backward_call& call) {
    kernels::backward_problem problem;
    EXPECT_TRUE(succeeded(kernels::check_backward(call.arguments, call.gradients, {}, true, problem)));
    return problem;
}

// The last tile has two steps, so its last split has none.
TEST_F(BackwardTasks, ATuningFileChoosesTheKernelAndTheSplitsUnlessTheCallIsDeterministic) {
    backward_call call(normal_inputs({1, 390, 390, 2, 1, 8, true}));
    const std::string path = testing::TempDir() + "backward-tuning-" + std::to_string(getpid());
    std::ofstream(path) << "kittens-tuning 2\nattn_backward dtype=bf16 changes_scores=no mask=causal packed=no : "
                           "batch=1 queries=390 keys=390 heads=2 kv_heads=1 dim=8 value_dim=8 : tile_dim=128 "
                           "tile_value_dim=0 tile_q=0 q_stages=0 dout_stages=0 k_stages=0 splits=3\n";
    ASSERT_TRUE(succeeded(load_tuning(path.c_str())));
    std::remove(path.c_str());
    EXPECT_TRUE(kernels::choose_config(problem_of(call)) == (attention_backward_config{.head_dim = 128, .splits = 3}));
    EXPECT_TRUE(call.runs_right());
    call.gradients.deterministic = true;
    EXPECT_EQ(kernels::choose_config(problem_of(call)).head_dim, 64);
    EXPECT_TRUE(succeeded(load_tuning(nullptr)));
}

TEST_F(LargeBackwardTasks, PrepareCompilesACloserKernel) {
    backward_call call(normal_inputs({1, 140, 130, 2, 1, 80, true, dtype::fp16}));
    ASSERT_TRUE(succeeded(prepare(call.arguments, call.gradients)));
    EXPECT_EQ(kernels::choose_config(problem_of(call)).head_dim, simulated ? 128 : 96);
    EXPECT_TRUE(call.runs_right());
}

// Few tiles of keys and many steps, so that the cost model splits them, by heads or by queries.
TEST_F(BackwardTasks, SplitTilesAddUpTheirDkAndDv) {
    for (const auto [dim, value_dim] : {position{64, 64}, {128, 72}, {192, 128}, {256, 256}}) {
        EXPECT_TRUE(has_right_gradients({1, 70, 20, dim == 64 ? 14 : 7, 1, dim, false, dtype::bf16, value_dim}));
    }
    EXPECT_TRUE(has_right_gradients({.queries = 900, .keys = 9, .dim = 128, .type = dtype::fp16}));
    EXPECT_TRUE(has_right_gradients({.queries = 130, .keys = 130, .heads = 5, .dim = 72, .causal = true}));
    EXPECT_TRUE(has_right_gradients({.heads = 5, .dim = 72, .lengths = {{3, 9}, {130, 10}, {0, 5}}}));
}

TEST_F(BackwardTasks, DeterministicBitsDependOnNeitherTheSmsNorTheBatch) {
    const attention_case alone{.queries = 1, .keys = 130, .heads = 64, .dim = 8};
    attention_case batched = alone;
    batched.lengths = {{1, 130}, {0, 10}};
    const attention_inputs both = normal_inputs(batched);
    attention_inputs first = normal_inputs(alone);
    for (const auto part : {&attention_inputs::q, &attention_inputs::k, &attention_inputs::v}) {
        std::copy_n((both.*part).values.begin(), (first.*part).values.size(), (first.*part).values.begin());
    }
    backward_call dense(first), packed(both);  // dout is a prefix of the same random values
    dense.gradients.deterministic = packed.gradients.deterministic = true;
    ASSERT_TRUE(dense.runs_right({.max_sms = 1}));
    ASSERT_TRUE(packed.runs_right());
    for (int index = 0; index < 3; ++index) {
        const std::vector<float> wanted = dense.outputs()[index]->download().values;
        EXPECT_TRUE(std::equal(wanted.begin(), wanted.end(), packed.outputs()[index]->download().values.begin()));
    }
}

#ifdef KITTENS_SIMULATED
TEST_F(BackwardTasks, WaitsEndUnderAnySeedAndWithSmsTakenAway) {
    backward_call split(normal_inputs({1, 70, 260, 12, 1, 8, true})),
        short_tasks(normal_inputs({1, 20, 300, 3, 3, 136}));
    const uint64_t before = sim::seed();
    for (int seed = 2; seed < 8; ++seed) {
        sim::set_seed(before + seed), sim::set_busy_sms(seed % 3 == 0 ? 2 : 0);
        split.gradients.deterministic = short_tasks.gradients.deterministic = seed >= 5;
        EXPECT_TRUE(split.runs_right());
        EXPECT_TRUE(short_tasks.runs_right());
    }
    sim::set_seed(before), sim::set_busy_sms(0);
}
#endif

// A task waits for the tile before it and for the split before it, so both must come earlier in the queue.
TEST(BackwardOrder, IsAPermutationThatPutsEveryWaitBehindItsCause) {
    random_stream random(1);
    for (int run = 0; run < 300; ++run) {
        const int queries = random.integer(1, 3000), keys = random.integer(1, 3000), rows = random.integer(1, 70);
        const sliding_window window{.right = run % 2 == 0 ? 0 : sliding_window::unbounded};
        const kernels::backward_tiling tiling{
            64, 128, 1, divisor(random.integer(1, 8)), window, random.integer(1, 132), 0, 1, false};
        const int cols = tiling.tiles_of(keys), later = random.integer(0, 200);
        const auto place = [&](int row, int col) { return tiling.place_of({row, col}, rows, queries, keys, 1, later); };
        std::set<int> places;
        for (int task = 0; task < rows * cols; ++task) {
            const int row = task / cols, col = task % cols;
            ASSERT_TRUE(row == 0 || place(row - 1, col) < place(row, col));
            ASSERT_TRUE(col == 0 || place(row, col - 1) < place(row, col));
            places.insert(place(row, col));
        }
        ASSERT_TRUE(std::ssize(places) == rows * cols && *places.begin() == 0 && *places.rbegin() == rows * cols - 1);
    }
}

/// Replaces a packed call's cu_seqlens.
struct own_tables {
    device_buffer<int> queries, keys;

    own_tables(backward_call& call, const std::vector<int>& of_queries, const std::vector<int>& of_keys)
        : queries(of_queries), keys(of_keys) {
        call.arguments.cu_seqlens_q = packed_view(queries.data(), {std::ssize(of_queries)});
        call.arguments.cu_seqlens_k = packed_view(keys.data(), {std::ssize(of_keys)});
    }
};

/// Expects `outside` of the tokens that are not in [begin, end).
void expect_outside(std::vector<expectation>& gradient, int tokens, int begin, int end, expectation outside) {
    const int64_t width = std::ssize(gradient) / tokens;
    std::fill_n(gradient.begin(), begin * width, outside);
    std::fill(gradient.begin() + end * width, gradient.end(), outside);
}
void expect_outside(backward_call& call, column_range queries, column_range keys, expectation outside) {
    const sequence_lengths total = call.forward.host.size.total();
    expect_outside(call.expected.dq, total.queries, queries.begin, queries.end, outside);
    expect_outside(call.expected.dk, total.keys, keys.begin, keys.end, outside);
    expect_outside(call.expected.dv, total.keys, keys.begin, keys.end, outside);
}

TEST_F(BackwardTasks, TokensOutsideEverySequenceGetZeros) {
    backward_call call(normal_inputs({.heads = 2, .dim = 40, .lengths = {{10, 7}, {70, 140}, {150, 30}}}));
    {
        const own_tables middle(call, {10, 80}, {7, 147});
        expect_outside(call, {10, 80}, {7, 147}, {});
        EXPECT_TRUE(both_modes_right(call));
    }
    const own_tables none(call, {0}, {0});
    expect_outside(call, {0, 0}, {0, 0}, {});
    EXPECT_TRUE(call.runs_right());
}

#ifndef KITTENS_CHECKED
/// As in a release build, bad entries are not reported.
class BackwardBadTables : public device_test {
#ifdef KITTENS_SIMULATED
public:
    BackwardBadTables() { sim::set_requirements(false); }
    ~BackwardBadTables() override { sim::set_requirements(true); }
#endif
};

TEST_F(BackwardBadTables, ASequenceAfterThemIsRight) {
    backward_call call(normal_inputs({.dim = 64, .lengths = {{90, 140}, {70, 140}}}));
    const own_tables tables(call, {-7, 80, 20, 90, 160, 9000}, {0, 130, -1, 140, 280, INT32_MAX});
    expect_outside(call, {90, 160}, {140, 280}, {0, 1e30});
    EXPECT_TRUE(both_modes_right(call));
}

// The buffers' guard bands, AddressSanitizer and memcheck see any access outside the tensors.
TEST_F(BackwardBadTables, TheCallEndsAndWritesEveryGradient) {
    random_stream random(7);
    for (const int dim : {8, 136}) {
        backward_call call(normal_inputs({.heads = 2, .dim = dim, .causal = dim == 8, .lengths = {{200, 270}}}));
        for (int run = 0; run < (simulated ? 10 : 40); ++run) {
            const auto table = [&, entries = run == 9 ? 300 : random.integer(2, 7)] {
                constexpr int wild[] = {INT32_MIN, -1, 0, INT32_MAX};
                std::vector<int> starts(entries);
                for (int& start : starts)
                    start = random.integer(0, 7) > 0 ? random.integer(-20, 320) : wild[random.integer(0, 3)];
                if (run % 3 == 2) std::ranges::sort(starts);
                return starts;
            };
            const own_tables tables(call, table(), table());
            call.gradients.deterministic = run % 2 == 1;
            call.clear_outputs();
            ASSERT_TRUE(completed(call.start({}))) << "in run " << run;
            ASSERT_TRUE(call.is_finite()) << "in run " << run;
        }
    }
}
#endif

TEST_F(BackwardTasks, TheWorkspaceGrowsLinearlyWithTheTokens) {
    const auto bytes_for_each_query = [](int64_t tokens, int64_t kv_heads) {
        const tensor q = packed_tensor(nullptr, dtype::bf16, {1, tokens, 32, 128});
        const tensor k = packed_tensor(nullptr, dtype::bf16, {1, tokens, kv_heads, 128});
        size_t bytes = 0;
        EXPECT_TRUE(succeeded(attention_backward_workspace(
            {q, k, k, q, packed_tensor(nullptr, dtype::fp32, {1, 32, tokens})}, {q, q, k, k}, bytes)));
        return static_cast<double>(bytes) / static_cast<double>(tokens * 32);
    };
    for (const int64_t tokens : {1 << 12, 1 << 22}) {
        EXPECT_NEAR(bytes_for_each_query(tokens, 32), 520 + 1, 1);
        EXPECT_NEAR(bytes_for_each_query(tokens, 4), 520 + (1024 + 48) / 8.0, 1);
    }
}

TEST_F(LargeBackwardTasks, DeterministicCallsGiveTheSameBitsOnTwoStreams) {
    if (simulated) GTEST_SKIP() << "skipped: too slow on the simulator";
    for (const attention_case& size : {attention_case{1, 1100, 400, 8, 1, 64, false},
                                       {.heads = 2, .window = {300, 200}, .lengths = {{600, 700}, {500, 300}}}}) {
        backward_call first(normal_inputs(size)), second(normal_inputs(size));
        first.gradients.deterministic = second.gradients.deterministic = true;
        ASSERT_TRUE(first.runs_right());
        const auto bits = first.output_bits();
        const own_stream one, other;
        for (int run = 0; run < 100; ++run) {
            ASSERT_TRUE(succeeded(first.start({one.get()})));
            ASSERT_TRUE(completed(second.start({other.get(), 1 + run % 7}), other.get()));
            ASSERT_TRUE(succeeded(synchronize(one.get())));
            ASSERT_TRUE(first.output_bits() == bits && second.output_bits() == bits) << "in run " << run;
        }
    }
}

// Blocks meet these heads in different orders, and each task is a single step.
TEST_F(LargeBackwardTasks, BlocksWithShortTasksNeverWaitInACircle) {
    if (simulated) GTEST_SKIP() << "skipped: too slow on the simulator";
    for (const int dim : {128, 256}) {
        backward_call call(normal_inputs({1, 20, 600, 6, 6, dim, true}));
        for (int run = 0; run < 2000; ++run) ASSERT_TRUE(succeeded(call.start({.max_sms = 2 + run % 23})));
        EXPECT_TRUE(call.runs_right());
    }
}

}  // namespace
}  // namespace kittens::test
