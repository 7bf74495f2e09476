// Checks gated linear attention against its recurrence and, on a GPU, times it against a copy.
#pragma once

#include "support.cuh"

#ifndef KITTENS_SIMULATED
#include "burst.cuh"
#endif

namespace example {

struct linear_attention_tensors {
    kittens::global_view<const kittens::bf16, 3> q, k, v;
    kittens::global_view<const float, 2> gate;
    kittens::global_view<kittens::bf16, 3> o;
};

struct linear_attention_problem {
    static constexpr int dim = 128;
    array<kittens::bf16, 3> q, k, v, o;
    array<float, 2> gate;

    /// Most gates forget slowly, so that the state matters, and a few forget nearly everything.
    linear_attention_problem(int heads, int length)
        : q({heads, length, dim}, uniform),
          k({heads, length, dim}, uniform),
          v({heads, length, dim}, uniform),
          o({heads, length, dim}),
          gate({heads, length}, [] { return uniform() > 0.99f ? -100 : -0.02f * std::abs(uniform()); }) {}

    linear_attention_tensors tensors() const { return {q.view(), k.view(), v.view(), gate.view(), o.view()}; }
};

/// Gives the program's exit status, which the speed does not affect.
inline int drive_linear_attention(status (*start)(const linear_attention_tensors&)) {
    constexpr int heads = 2, length = 300, dim = linear_attention_problem::dim;
    linear_attention_problem small(heads, length);
    check(start(small.tensors()));
    small.o.download();

    verdict verdict;
    for (int head = 0; head < heads; ++head) {
        for (int col = 0; col < dim; ++col) {
            double state[dim] = {}, squares[dim] = {};
            for (int token = 0; token < length; ++token) {
                const double decay = std::exp(small.gate(head, token));
                double sum = 0, variance = 0;
                for (int i = 0; i < dim; ++i) {
                    const double added = small.k(head, token, i) * small.v(head, token, col),
                                 q = small.q(head, token, i);
                    state[i] = decay * state[i] + added, squares[i] = decay * decay * squares[i] + added * added;
                    sum += q * state[i], variance += q * q * squares[i];
                }
                // The result is rounded to BF16, and so is each of its terms, twice.
                verdict.expect(small.o(head, token, col), sum, 0x1p-8 * std::abs(sum) + 0x1p-6 * std::sqrt(variance));
            }
        }
    }
#ifndef KITTENS_SIMULATED
    const linear_attention_problem large(128, 4096);
    const size_t bytes = sizeof(kittens::bf16) * 128 * 4096 * dim;
    const float ours = time_burst([&] { check(start(large.tensors())); });
    const float copy = time_burst(
        [&] { check(cudaMemcpyAsync(large.o.view().data, large.q.view().data, bytes, cudaMemcpyDeviceToDevice)); });
    printf("128 heads of 4096: %.0f us, %.2f TB/s, %.0f%% of a copy's rate\n", 1e3 * ours, 4e-9 * bytes / ours,
           200 * copy / ours);
#endif
    return verdict.report();
}

}  // namespace example
