#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Turnstile = device_test;

/// Logs who takes each turn. A second turnstile follows the first, and finds its barriers as new.
template <int Consumers>
struct take_turns {
    using team = roles<producer<32>, consumers<Consumers, 96>>;
    struct shared {};
    int turns;
    int *tickets, *log;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        team::run([](const issuer& /*me*/) {},
                  [&](warpgroup consumer) {
                      for (int use = 0; use < 2; ++use) {
                          log_turns(consumer);
                          named_barrier<0, team::consumer_warps>::sync(consumer);
                      }
                  });
    }

    KITTENS_DEVICE void log_turns(warpgroup consumer) const {
        const turnstile<team> order(consumer);
        for (int turn = 0; turn < turns; ++turn) {
            order.wait();
            elect(consumer, [&](const issuer& /*me*/) { log[atomic_add(tickets, 1)] = consumer.index(); });
            sync(consumer);
            order.pass();
        }
    }
};

template <int Consumers>
void check_turns() {
    TRACE_INSTANCE();
    for (const int turns : {0, 1, 7}) {
        std::vector<int> expected(2 * turns * Consumers);
        for (int turn = 0; turn < 2 * turns * Consumers; ++turn) expected[turn] = turn % Consumers;
        const device_buffer<int> tickets(std::vector<int>{0}), log(expected.size());
        ASSERT_TRUE(runs(take_turns<Consumers>{turns, tickets.data(), log.data()}));
        EXPECT_EQ(log.download(), expected);
    }
}

TEST_F(Turnstile, ConsumersGoInIndexOrder) {
    if (detail::for_racecheck) GTEST_SKIP() << "skipped: a build for racecheck takes no turns";
    check_turns<1>();
    check_turns<2>();
    check_turns<3>();
    check_turns<4>();
}

}  // namespace
}  // namespace kittens::test
