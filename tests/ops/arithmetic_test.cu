#include <tests/support/kernels.cuh>

#include <algorithm>
#include <numeric>

namespace kittens::test {
namespace {

using Arithmetic = device_test;

enum class function { exp2, log2, tanh, reciprocal };

struct evaluate {
    using team = warps<1>;
    struct shared {};
    function which;
    float* values;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        elect(this_warp(), [&](const issuer& /*me*/) {
            float& x = values[this_block().index().x];
            if (which == function::exp2) x = fast::exp2(x);
            if (which == function::log2) x = fast::log2(x);
            if (which == function::tanh) x = fast::tanh(x);
            if (which == function::reciprocal) x = fast::reciprocal(x);
        });
    }
};

std::vector<float> evaluated(function which, const std::vector<float>& arguments) {
    const device_buffer<float> values(arguments);
    EXPECT_TRUE(runs(evaluate{which, values.data()}, static_cast<int>(arguments.size())));
    return values.download();
}

/// The error is relative, except that results below `least_scale` count as that large.
void check_accuracy(function which, double (*exact)(double), const std::vector<float>& arguments, double limit,
                    double least_scale = 0) {
    const std::vector<float> results = evaluated(which, arguments);
    for (size_t index = 0; index < arguments.size(); ++index) {
        const double wanted = exact(arguments[index]);
        ASSERT_NEAR(results[index], wanted, limit * std::max(std::abs(wanted), least_scale))
            << "at " << arguments[index];
    }
}

// The limits are the PTX ISA's, with an ulp taken at its largest, 2^-23.
TEST_F(Arithmetic, ApproximationsMeetTheirBounds) {
    const std::vector<float> wide = random_normal(200, 1, 0, 20), narrow = random_normal(200, 2, 0, 2);
    std::vector<float> positive = narrow;
    for (float& value : positive) value = std::exp(value);
    const auto exp2 = [](double x) { return std::exp2(x); };
    const auto log2 = [](double x) { return std::log2(x); };
    const auto tanh = [](double x) { return std::tanh(x); };
    const auto reciprocal = [](double x) { return 1 / x; };
    check_accuracy(function::exp2, exp2, wide, 0x1p-22);
    check_accuracy(function::log2, log2, positive, 0x1p-22, 1);
    check_accuracy(function::tanh, tanh, narrow, 0x1p-11);
    check_accuracy(function::reciprocal, reciprocal, wide, 0x1p-23);
}

TEST_F(Arithmetic, LimitsAreExactAndSubnormalsFlush) {
    using floats = std::vector<float>;
    EXPECT_EQ(evaluated(function::exp2, {-infinity, -140, 0, 128}), (floats{0, 0, 1, infinity}));
    EXPECT_EQ(evaluated(function::log2, {0, 0x1p-140F, infinity}), (floats{-infinity, -infinity, infinity}));
    EXPECT_EQ(evaluated(function::tanh, {-infinity, 0, infinity}), (floats{-1, 0, 1}));
    EXPECT_EQ(evaluated(function::reciprocal, {0, infinity, 0x1p127F}), (floats{infinity, 0, 0}));
}

struct draw_tickets {
    using team = warps<2>;
    struct shared {};
    int *next, *tickets;
    float* total;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        tickets[this_block().index().x * 64 + this_block().thread()] = atomic_add(next, 1);
        atomic_add(total, 0.5F);
    }
};

TEST_F(Arithmetic, AtomicAddReturnsEachOldValueOnce) {
    const device_buffer<int> next(std::vector<int>{0}), tickets(256);
    const device_buffer<float> total(std::vector<float>{0});
    ASSERT_TRUE(runs(draw_tickets{next.data(), tickets.data(), total.data()}, 4));
    std::vector<int> drawn = tickets.download(), expected(256);
    std::sort(drawn.begin(), drawn.end());
    std::iota(expected.begin(), expected.end(), 0);
    EXPECT_EQ(drawn, expected);
    EXPECT_EQ(total.download()[0], 128);
}

struct raise_records {
    using team = warps<2>;
    struct shared {};
    float* records;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        const int number = this_block().index().x * 64 + this_block().thread();
        atomic_max(records + number % 3, 0.25F * static_cast<float>(number));
    }
};

TEST_F(Arithmetic, AtomicMaxKeepsTheLargest) {
    const device_buffer<float> records(std::vector<float>{0, -infinity, 100});
    ASSERT_TRUE(runs(raise_records{records.data()}, 4));
    EXPECT_EQ(records.download(), (std::vector<float>{63.75F, 63.25F, 100}));
}

}  // namespace
}  // namespace kittens::test
