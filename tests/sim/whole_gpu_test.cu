// What the simulator promises of blocks, launches and memory: what it admits, what it must not report, and its cost.
#include <tests/faults/races/scene.cuh>
#include <tests/sim/settings.cuh>

#include <sys/mman.h>
#include <sys/resource.h>

#include <atomic>
#include <memory>
#include <set>

namespace kittens::test {
namespace {

using namespace faults;

class WholeGpu : public keeps_settings {
protected:
    /// Expects no report under a few seeds, each with fresh memory.
    template <class Start>
    static void expect_no_report(Start start) {
        for (int seed = 1; seed <= 8; ++seed) {
            sim::set_seed(seed);
            const auto memory = std::make_unique<tensors>();
            ASSERT_TRUE(completed(start(memory.get())));
        }
    }

    std::unique_ptr<tensors> memory = std::make_unique<tensors>();
    tensors* t = memory.get();
};

class WholeGpuWithHooks : public WholeGpu {
#ifndef KITTENS_SIM_HOOKS
    void SetUp() override { GTEST_SKIP() << "skipped: this build has no hooks"; }
#endif
};

testing::AssertionResult reports(const status& result, std::string_view text) {
    return refused(result, text, status_code::kernel_fault);
}

/// Every block raises a count and waits for all the others.
status meet_all(int blocks, int* count) {
    *count = 0;
    return run<nothing, warps<1>>(blocks, [=](nothing&) {
        once([&](const issuer& me) {
            global_counter{count}.raise(me);
            global_counter{count}.wait_for(me, blocks);
        });
    });
}

TEST_F(WholeGpu, HoldsABlockOnEverySmThatIsNotBusy) {
    sim::set_sm_count(132);
    EXPECT_TRUE(succeeded(meet_all(132, t->counts)));
    sim::set_sm_count(6);
    sim::set_busy_sms(2);
    EXPECT_TRUE(succeeded(meet_all(4, t->counts)));
    EXPECT_TRUE(reports(meet_all(6, t->counts), "so 2 more cannot start"));
}

TEST_F(WholeGpu, OnlyOddSeedsStartBlocksInOrder) {
    const auto wait_for_the_block_before = [&] {
        t->counts[0] = 0;
        return run<nothing, warps<1>>(4 * sim::sm_count(), [count = t->counts](nothing&) {
            once([&](const issuer& me) {
                global_counter{count}.wait_for(me, my_block());
                global_counter{count}.raise(me);
            });
        });
    };
    sim::set_seed(1);
    EXPECT_TRUE(succeeded(wait_for_the_block_before()));
    sim::set_seed(2);
    EXPECT_TRUE(reports(wait_for_the_block_before(), "blocks start in any order"));
}

TEST_F(WholeGpu, EverySeedRunsEachBlockOnceAndInterleavesThem) {
    const auto take_two_tickets = [t = t](nothing&) {
        const grid_index at = this_block().index();
        for (int turn = 0; turn < 2; ++turn) {
            once([&](const issuer& /*me*/) {
                t->out[turn][at.x + 4 * (at.y + 3 * at.z)] = atomic_add(t->counts, 1) + 1;
            });
        }
    };
    const kernel_of<warps<1, cluster_of<2>>, nothing, decltype(take_two_tickets), false> kernel{take_two_tickets};
    int interrupted = 0;
    for (int seed = 1; seed <= 12; ++seed) {
        sim::set_seed(seed);
        *t = {};
        ASSERT_TRUE(completed(launch(kernel, {.blocks = {4, 3, 2}})));
        EXPECT_EQ(t->counts[0], 48);
        EXPECT_EQ(std::count(t->out[1], t->out[1] + 24, 0), 0);
        for (int block = 0; block < 24; ++block) interrupted += t->out[1][block] - t->out[0][block] > 3 ? 1 : 0;
    }
    EXPECT_GT(interrupted, 12) << "other clusters seldom come between a block's two tickets";
}

TEST_F(WholeGpu, APollThatGivesUpIsNoDeadlock) {
    expect_no_report([](tensors* t) {
        return run<nothing, warps<1>>(2, [=](nothing&) {
            once([&](const issuer& me) {
                for (int tries = 0; tries < 5000 && global_counter{t->counts}.value(me) == 0; ++tries) continue;
            });
        });
    });
}

TEST_F(WholeGpu, AWaitAfterATicketSeesAllThatCameBeforeTheTicket) {
    expect_no_report([](tensors* t) {
        return run<nothing, warps<1>>(3, [=](nothing&) {
            once([&](const issuer& me) {
                const global_counter done{t->counts};
                t->partial[my_block()][0] = 1;
                done.raise(me);
                if (atomic_add(done.count, 0) < 3) return;
                done.wait_for(me, 1);
                t->out[my_block()][0] = t->partial[0][0] + t->partial[1][0] + t->partial[2][0];
            });
        });
    });
}

TEST_F(WholeGpu, NeighbouringBytesAreNotARace) {
    expect_no_report([](tensors* t) {
        return run(4, [bytes = reinterpret_cast<unsigned char*>(t->in)](nothing&) {
            unsigned char& mine = bytes[4 * my_thread() + my_block()];
            mine += my_thread();
        });
    });
}

TEST_F(WholeGpuWithHooks, VolatileAccessesAreAtomicAndOrderNothing) {
    const auto hand_over = [](tensors* t, bool with_data) {
        return run<nothing, warps<1>>(2, [=](nothing&) {
            volatile int* const flag = t->counts;
            if (my_block() == 1) t->partial[0][my_thread()] = 1;
            if (my_block() == 1) *flag = 1 + my_thread();
            while (*flag == 0) continue;
            if (with_data) t->out[my_block()][my_thread()] = t->partial[0][my_thread()];
        });
    };
    expect_no_report([&](tensors* t) { return hand_over(t, false); });
    EXPECT_TRUE(reports(hand_over(t, true), "global-memory race"));
}

TEST_F(WholeGpuWithHooks, TheCompilersAtomicsAndFencesOrderAsTheySay) {
    const auto hand_over = [](tensors* t, std::memory_order fence) {
        return run<nothing, warps<1>>(2, [=](nothing&) {
            const std::atomic_ref<int> flag(t->counts[0]);
            if (my_thread() > 0) return;
            if (my_block() == 1) {
                t->partial[0][0] = 1;
                flag.fetch_or(2, std::memory_order_release);
                return;
            }
            for (int expected = 2; !flag.compare_exchange_weak(expected, 0, std::memory_order_relaxed);) expected = 2;
            std::atomic_thread_fence(fence);
            t->out[0][0] = t->partial[0][0];
        });
    };
    expect_no_report([&](tensors* t) { return hand_over(t, std::memory_order_acquire); });
    EXPECT_TRUE(reports(hand_over(t, std::memory_order_release), "global-memory race"));
}

TEST_F(WholeGpuWithHooks, WithoutRequirementsGlobalMemoryGoesUnchecked) {
    const auto overlap = [t = t](nothing&) {
        require(my_block() == 0, "the block", my_block(), "it must be 0");
        t->out[0][0] = my_block();
    };
    EXPECT_TRUE(reports(run(2, overlap), "the block is 1"));
    sim::set_requirements(false);
    EXPECT_TRUE(succeeded(run(2, overlap)));
}

status write_row(float* to, cudaStream_t stream = nullptr) {
    const auto body = [=](nothing&) { to[my_thread()] = 1; };
    return launch(kernel_of<warps<4>, nothing, decltype(body), false>{body}, {.blocks = {1}, .stream = stream});
}

status read_row_early(const float* from, float* to, cudaStream_t stream = nullptr) {
    const auto body = [=](nothing&) {
        const float value = from[my_thread()];
        wait_for_prior_launch();
        to[my_thread()] = value;
    };
    return run_early(body, stream);
}

TEST_F(WholeGpuWithHooks, OnlyAnUnfinishedLaunchOfTheSameStreamOverlaps) {
    auto* const other = reinterpret_cast<cudaStream_t>(t);
    ASSERT_TRUE(completed(write_row(t->in)));
    EXPECT_TRUE(completed(read_row_early(t->in, t->out[0])));

    ASSERT_TRUE(succeeded(write_row(t->in)));
    EXPECT_TRUE(completed(read_row_early(t->in, t->out[0], other), other));
    EXPECT_TRUE(reports(read_row_early(t->in, t->out[0]), "before the dependency wait"));

    ASSERT_TRUE(succeeded(write_row(t->in)));
    ASSERT_TRUE(succeeded(write_row(t->partial[0])));
    EXPECT_TRUE(completed(read_row_early(t->in, t->out[0]))) << "an ordinary launch waits for the one before";
}

TEST_F(WholeGpuWithHooks, AHostThatReusesOrFreesALaunchsMemoryHasWaitedForIt) {
    ASSERT_TRUE(succeeded(write_row(t->in)));
    t->in[77] = 2;
    EXPECT_TRUE(completed(read_row_early(t->in, t->out[0])));

    void* const page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const auto write_both = [page, t = t](nothing&) {
        static_cast<float*>(page)[my_thread()] = t->in[my_thread()] = 1;
    };
    ASSERT_TRUE(succeeded(run(1, write_both)));
    munmap(page, 4096);
    EXPECT_TRUE(completed(read_row_early(t->in, t->out[0])));
}

int64_t peak_bytes() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return int64_t{usage.ru_maxrss} << 10;
}

TEST_F(WholeGpuWithHooks, MemoryGrowsWithTheBytesTouchedAndNotWithExtentsOrReaders) {
    constexpr size_t extent = size_t{1} << 36, stride = extent / width / sizeof(float);
    void* const far = mmap(nullptr, extent, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ASSERT_NE(far, MAP_FAILED);
    const int64_t before = peak_bytes();
    const auto read_sparsely = [far, t = t](nothing&) {
        if (static_cast<const float*>(far)[my_thread() * stride] != 0) t->out[0][0] = 1;
    };
    EXPECT_TRUE(completed(run(5000, read_sparsely)));
    EXPECT_LT(peak_bytes() - before, 32 << 20);
    munmap(far, extent);
}

}  // namespace
}  // namespace kittens::test
