#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Roles = device_test;

using clustered_team = roles<producer<24>, consumers<2, 240>, cluster_of<2>>;
static_assert(clustered_team::threads == 384 && clustered_team::consumer_warps == 8);
static_assert(clustered_team::one_consumer::consumer_warps == 4 && clustered_team::one_consumer::cluster_size == 2);

/// Counts the threads that run as the producer, and then as each consumer.
template <class Team, class Producer>
struct roll_call {
    using team = Team;
    struct shared {};
    int* counts;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        team::run([&](const Producer& /*me*/) { atomic_add(counts, 1); },
                  [&](warpgroup consumer) {
                      sync(consumer);
                      atomic_add(counts + 1 + consumer.index(), 1);
                  });
    }
};

template <class Team, class Producer>
void check_roll_call(int producer_threads) {
    TRACE_INSTANCE();
    std::vector<int> expected(1 + Team::consumer_count, 128);
    expected[0] = producer_threads;
    const device_buffer<int> counts(std::vector<int>(expected.size(), 0));
    ASSERT_TRUE(runs(roll_call<Team, Producer>{counts.data()}));
    EXPECT_EQ(counts.download(), expected);
}

TEST_F(Roles, TheProducersParameterDecidesWhoRunsIt) {
    using team = roles<producer<40>, consumers<2, 232>>;
    check_roll_call<team, issuer>(1);
    check_roll_call<team, warp>(32);
    check_roll_call<team, warpgroup>(128);
}

TEST_F(Roles, EveryAdvertisedRegisterSplitRuns) {
    check_roll_call<roles<producer<24>, consumers<1, 256>>, issuer>(1);
    check_roll_call<roles<producer<24>, consumers<2, 240>>, issuer>(1);
    check_roll_call<roles<producer<32>, consumers<3, 160>>, issuer>(1);
    check_roll_call<roles<producer<32>, consumers<4, 112>>, issuer>(1);
}

/// Each consumer's threads add up which function they run.
struct two_jobs {
    using team = roles<producer<40>, consumers<3, 216, 40>>;
    struct shared {};
    int* sums;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        team::run([&](warp /*producer*/) { atomic_add(sums, 1); },
                  [&](warpgroup other) { atomic_add(sums + 1 + other.index(), 10); },
                  [&](warpgroup last) { atomic_add(sums + 1 + last.index(), 100); });
    }
};

TEST_F(Roles, TheLastConsumerMayHaveAJobAndRegistersOfItsOwn) {
    const device_buffer<int> sums(std::vector<int>(4, 0));
    ASSERT_TRUE(runs(two_jobs{sums.data()}));
    EXPECT_EQ(sums.download(), (std::vector<int>{32, 1280, 1280, 12800}));
}

TEST_F(Roles, RunWithoutReallocationWhenAnEvenShareIsEnough) {
    check_roll_call<roles<producer<168>, consumers<2, 168>>, issuer>(1);
}

}  // namespace
}  // namespace kittens::test
