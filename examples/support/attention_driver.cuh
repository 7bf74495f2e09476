// Checks causal attention over BF16 tensors of [heads, length, 128].
#pragma once

#include "support.cuh"

namespace example {

/// Gives the program's exit status.
template <class Start>
int drive_attention(Start start) {
    constexpr int heads = 2, length = 300, dim = 128;
    const auto wide = [] { return 3 * uniform(); };  // so that the highest score keeps rising
    array<kittens::bf16, 3> q({heads, length, dim}, wide), k({heads, length, dim}, wide);
    array<kittens::bf16, 3> v({heads, length, dim}, uniform), o({heads, length, dim});
    check(start(q.view(), k.view(), v.view(), o.view()));
    o.download();

    verdict verdict;
    for (int head = 0; head < heads; ++head) {
        for (int query = 0; query < length; ++query) {
            double total = 0, sums[dim] = {}, sizes[dim] = {};
            for (int key = 0; key <= query; ++key) {
                double score = 0;
                for (int i = 0; i < dim; ++i) score += q(head, query, i) * k(head, key, i);
                const double weight = std::exp(score / std::sqrt(dim));
                total += weight;
                for (int i = 0; i < dim; ++i) {
                    sums[i] += weight * v(head, key, i);
                    sizes[i] += weight * std::abs(v(head, key, i));
                }
            }
            // The weights and the result are each rounded to BF16.
            for (int i = 0; i < dim; ++i) verdict.expect(o(head, query, i), sums[i] / total, 0x1p-7 * sizes[i] / total);
        }
    }
    return verdict.report();
}

}  // namespace example
