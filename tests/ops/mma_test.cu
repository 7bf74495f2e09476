#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Wgmma = device_test;

/// Small enough that sums stay exact in the few bits that FP8 products accumulate in.
constexpr int operand_limit = 3;

/// Which axis of an operand runs along its stored rows.
enum class order { k_major, mn_major };

/// Overwrites the result with a * b from shared memory, then adds other_a * b from registers.
template <class A, order AOrder, class B, order BOrder>
struct multiply_twice {
    using team = warps<4>;
    static constexpr int m = AOrder == order::k_major ? A::rows : A::cols;
    static constexpr int k = AOrder == order::k_major ? A::cols : A::rows;
    static constexpr int n = BOrder == order::k_major ? B::rows : B::cols;
    struct shared {
        A a;
        B b;
        shared_tile<typename A::value_type, m, k> other_a;
        shared_tile<float, m, n> result;
    };
    global_view<typename A::value_type, 2> a, other_a;
    global_view<typename B::value_type, 2> b;
    global_view<float, 2> first, second;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup group = this_warpgroup();
        const auto left = transposed_if<AOrder == order::mn_major>(s.a);
        const auto right = transposed_if<BOrder == order::k_major>(s.b);
        set_elements(left, a);
        set_elements(right, b);
        set_elements(s.other_a, other_a);

        reg_tile<float, m, n> result;
        fill(result, infinity);
        wait(mma(group, result, left, right, write_mode::overwrite));
        store(group, s.result, result);
        get_elements(first, s.result);

        reg_tile<typename A::value_type, m, k> held;
        load(group, held, s.other_a);
        wait(mma(group, result, held, right, write_mode::accumulate));
        store(group, s.result, result);
        get_elements(second, s.result);
    }
};

/// The inputs and outputs of `multiply_twice`, shared by all shapes of the same types.
template <class AType, class BType>
struct two_products {
    two_products(int m, int n, int k)
        : a(integer_matrix(m, k, 1, operand_limit)),
          other_a(integer_matrix(m, k, 2, operand_limit)),
          b(integer_matrix(k, n, 3, operand_limit)) {}

    void check() const {
        EXPECT_TRUE(same(first.download(), product_of(a, b))) << "with a in shared memory";
        EXPECT_TRUE(same(second.download(), product_of(sum_of(a, other_a), b))) << "with a in registers";
    }

    matrix a, other_a, b;
    device_matrix<AType> device_a{a}, device_other_a{other_a};
    device_matrix<BType> device_b{b};
    device_matrix<float> first{a.rows, b.cols}, second{a.rows, b.cols};
};

template <class A, order AOrder, class B, order BOrder>
void check_products() {
    TRACE_INSTANCE();
    using kernel = multiply_twice<A, AOrder, B, BOrder>;
    const two_products<typename A::value_type, typename B::value_type> p(kernel::m, kernel::n, kernel::k);
    ASSERT_TRUE(
        runs(kernel{p.device_a.view(), p.device_other_a.view(), p.device_b.view(), p.first.view(), p.second.view()}));
    p.check();
}

/// The widths take turns with the types and with b's two orders.
template <int N>
void check_width() {
    if constexpr (N / 8 % 3 == 0) {
        check_products<shared_tile<e4m3, 64, 32>, order::k_major, shared_tile<e4m3, N, 32>, order::k_major>();
    } else if constexpr (N / 8 % 3 == 1) {
        check_products<shared_tile<fp16, 64, 16>, order::k_major, shared_tile<fp16, 16, N>, order::mn_major>();
    } else {
        check_products<shared_tile<bf16, 64, 16>, order::k_major, shared_tile<bf16, N, 16>, order::k_major>();
    }
    if constexpr (N < 256) check_width<N + 8>();
}

TEST_F(Wgmma, EveryWidthFrom8To256) { check_width<8>(); }

// Each operand has at least two panels and two groups of eight rows, so both of a descriptor's distances matter.
template <swizzle Swizzle>
void check_k_major() {
    check_products<shared_tile<bf16, 64, 128, Swizzle>, order::k_major, shared_tile<bf16, 24, 128, Swizzle>,
                   order::k_major>();
}
template <swizzle Swizzle>
void check_mn_major() {
    check_products<shared_tile<bf16, 32, 128, Swizzle>, order::mn_major, shared_tile<bf16, 32, 128, Swizzle>,
                   order::mn_major>();
}

TEST_F(Wgmma, KMajorWithEverySwizzle) {
    check_k_major<swizzle::none>();
    check_k_major<swizzle::bytes32>();
    check_k_major<swizzle::bytes64>();
    check_k_major<swizzle::bytes128>();
}

TEST_F(Wgmma, MnMajorWithEverySwizzle) {
    check_mn_major<swizzle::none>();
    check_mn_major<swizzle::bytes32>();
    check_mn_major<swizzle::bytes64>();
    check_mn_major<swizzle::bytes128>();
}

TEST_F(Wgmma, MnMajorAWithKMajorB) {
    check_products<shared_tile<fp16, 32, 64>, order::mn_major, shared_tile<fp16, 16, 32>, order::k_major>();
}

TEST_F(Wgmma, EveryPairOfFp8TypesWithEverySwizzle) {
    check_products<shared_tile<e4m3, 64, 256>, order::k_major, shared_tile<e4m3, 16, 256>, order::k_major>();
    check_products<shared_tile<e4m3, 128, 64>, order::k_major, shared_tile<e5m2, 16, 64>, order::k_major>();
    check_products<shared_tile<e5m2, 64, 96>, order::k_major, shared_tile<e4m3, 16, 96>, order::k_major>();
    check_products<shared_tile<e5m2, 64, 64, swizzle::none>, order::k_major, shared_tile<e5m2, 16, 64, swizzle::none>,
                   order::k_major>();
}

/// Four warpgroups each make a quarter of a 128 x 64 product, in steps of K that are half a panel wide.
template <order BOrder>
struct multiply_pieces {
    using team = warps<16>;
    struct shared {
        shared_tile<bf16, 128, 128> a;
        std::conditional_t<BOrder == order::k_major, shared_tile<bf16, 64, 128>, shared_tile<bf16, 128, 64>> b;
    };
    global_view<bf16, 2> a, b;
    global_view<float, 2> out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup group = this_warpgroup();
        const int row = group.index() / 2, col = group.index() % 2;
        const auto right = transposed_if<BOrder == order::k_major>(s.b);
        set_elements(s.a, a);
        set_elements(right, b);
        reg_tile<float, 64, 32> result;
        fill(result, infinity);
        for (int step = 0; step < a.extents[1] / 32; ++step) {
            wait(mma(group, result, subtile<64, 32>(s.a, {row, step}), subtile<32, 32>(right, {step, col}),
                     step == 0 ? write_mode::overwrite : write_mode::accumulate));
        }
        store(group, out.at({64 * row, 32 * col}), result);
    }
};

template <order BOrder>
void check_pieces() {
    const matrix a = integer_matrix(128, 128, 4), b = integer_matrix(128, 64, 5);
    const device_matrix<bf16> left(a), right(b);
    const device_matrix<float> out(128, 64);
    ASSERT_TRUE(runs(multiply_pieces<BOrder>{left.view(), right.view(), out.view()}));
    EXPECT_TRUE(same(out.download(), product_of(a, b)));
}

TEST_F(Wgmma, KMajorSubtiles) { check_pieces<order::k_major>(); }
TEST_F(Wgmma, MnMajorSubtiles) { check_pieces<order::mn_major>(); }

/// Attention's pattern: one product's result is converted and feeds a third while the second still runs.
struct overlap_products {
    using team = warps<4>;
    struct shared {
        shared_tile<bf16, 64, 32> a;
        shared_tile<bf16, 32, 32> b;
    };
    global_view<bf16, 2> a, b;
    global_view<float, 2> chained, flipped;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup group = this_warpgroup();
        set_elements(s.a, a);
        set_elements(s.b, b);
        reg_tile<float, 64, 32> first{}, second{}, third{};
        const auto older = mma(group, first, s.a, s.b, write_mode::overwrite);
        const auto newer = mma(group, second, s.a, transposed(s.b), write_mode::overwrite);
        wait<1>(older);
        const auto operand = convert<bf16>(group, first);
        const auto newest = mma(group, third, operand, s.b, write_mode::overwrite);
        wait<1>(newer);
        store(group, flipped, second);
        wait(newest);
        store(group, chained, third);
    }
};

TEST_F(Wgmma, WaitsForOneProductWhileANewerOneRuns) {
    const matrix a = integer_matrix(64, 32, 6, 2), b = integer_matrix(32, 32, 7, 2);
    const device_matrix<bf16> left(a), right(b);
    const device_matrix<float> chained(64, 32), flipped(64, 32);
    ASSERT_TRUE(runs(overlap_products{left.view(), right.view(), chained.view(), flipped.view()}));
    EXPECT_TRUE(same(chained.download(), product_of(product_of(a, b), b)));
    EXPECT_TRUE(same(flipped.download(), product_of(a, transpose_of(b))));
}

}  // namespace
}  // namespace kittens::test
