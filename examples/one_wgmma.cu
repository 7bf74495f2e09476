// D = A * B^T in a single WGMMA instruction, m64n32k16, with both operands in shared memory.
#include "support/support.cuh"

using namespace kittens;

constexpr int m = 64, n = 32, k = 16;

struct product_kernel {
    using team = warps<4>;  // one warpgroup

    struct shared {
        shared_tile<bf16, m, k> a;
        shared_tile<bf16, n, k> b;
    };

    global_view<const bf16, 2> a, b;
    global_view<float, 2> d;

    KITTENS_DEVICE void operator()(shared& memory) const {
        const warpgroup wg = this_warpgroup();
        load_async(wg, memory.a, a);
        load_async(wg, memory.b, b);
        wait_for_loads(wg);

        reg_tile<float, m, n> result;
        const auto running = mma(wg, result, memory.a, transposed(memory.b), write_mode::overwrite);
        // The tensor cores are at work. Anything that leaves `result` and the operands alone can go here.
        wait(running);
        store(wg, d, result);
    }
};

int main() {
    example::array<bf16, 2> a({m, k}, example::small_integer), b({n, k}, example::small_integer);
    example::array<float, 2> d({m, n});
    example::check(launch(product_kernel{a.view(), b.view(), d.view()}));
    d.download();

    example::verdict verdict;
    for (int row = 0; row < m; ++row) {
        for (int col = 0; col < n; ++col) {
            double sum = 0;
            for (int i = 0; i < k; ++i) sum += a(row, i) * b(col, i);
            verdict.expect(d(row, col), sum);
        }
    }
    return verdict.report();
}
