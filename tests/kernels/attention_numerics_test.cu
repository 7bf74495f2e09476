// Attention's bits, and its results for extreme scores.
#include <tests/kernels/attention_call.cuh>

namespace kittens::test {
namespace {

using AttentionNumerics = device_test;
using LargeAttentionNumerics = device_test;

/// One case for each type and each source of keys.
std::vector<attention_case> every_path(attention_case size) {
    std::vector<attention_case> all(5, size);
    all[1].type = dtype::fp16, all[1].page_size = 8;
    all[2].type = dtype::e4m3;
    all[3].page_size = 5, all[3].fp8_cache = true;
    all[4].type = dtype::e4m3, all[4].page_size = 16;
    return all;
}

/// The output of a call that succeeded, and then its LSE.
std::vector<float> results_of(const attention_call& call, int max_sms = 0) {
    EXPECT_TRUE(completed(call.start({.max_sms = max_sms}))) << call.host.size;
    std::vector<float> all = call.o.download().values;
    for (const float lse : call.lse.download().values) all.push_back(lse);
    return all;
}

// Every third key scores 1 + 2^-3 times as much as the rest, so the result is the mean of those values, or of the rest
// if the scores are negative. The parts of a split hold unequal numbers of them.
TEST_F(AttentionNumerics, EveryFiniteScore) {
    for (const attention_case& size : every_path({.queries = 2, .keys = 700, .dim = 16})) {
        for (const auto& [product, scale] : {std::pair{1.0f, 1e6f}, {64.0f, 3e7f}, {1.0f, 1e12f}, {65536.0f, 1e30f}}) {
            attention_inputs inputs{size, host_tensor(size.type, size.q_extents()),
                                    host_tensor(size.kv_type(), size.k_extents()),
                                    integer_tensor(size.kv_type(), size.v_extents(), 1, 0, 8), scale};
            *inputs.q.at({0, 0}) = std::sqrt(product), *inputs.q.at({0, 1}) = -std::sqrt(product);
            double sums[2] = {}, counts[2] = {};
            for (int key = 0; key < size.keys; ++key) {
                const int row = key % 3 == 0 && key > 200 ? 0 : 1;
                *inputs.k.at({0, key}) = std::sqrt(product) * (row == 0 ? 1.125f : 1);
                sums[row] += *inputs.v.at({0, key}), ++counts[row];
            }
            const std::vector<float> results = results_of(attention_call(inputs));
            for (const int row : {0, 1}) {
                const double score = 1.0 * product * scale * (row == 0 ? 1.125 : -1);
                EXPECT_NEAR(results[16 * row], sums[row] / counts[row], 0.05) << size << ", score " << score;
                EXPECT_NEAR(results[32 + row], score + std::log(counts[row]), 0x1p-22 * std::abs(score)) << size;
            }
        }
    }
}

// An FP8 cache is multiplied in FP16, whose range is far smaller.
TEST_F(AttentionNumerics, Bf16QueriesOfAnySizeOverAnFp8Cache) {
    for (const float size : {0x1p-80f, 0x1p80f}) {
        attention_inputs inputs =
            normal_inputs({.queries = 3, .keys = 70, .dim = 32, .page_size = 8, .fp8_cache = true});
        for (size_t at = 0; at < inputs.q.values.size(); ++at) inputs.q.values[at] *= at < 32 ? size * 0x1p-30f : size;
        inputs.scale = 0.2f / size;
        EXPECT_TRUE(attention_call(inputs).runs_right());
    }
}

TEST_F(AttentionNumerics, ARowsBitsDependOnNoOtherQueryAndOnNoKeyThatItCannotSee) {
    constexpr int length = 270, kept = 133;
    for (const attention_case& size : every_path({.queries = length, .keys = length, .dim = 32, .causal = true})) {
        attention_inputs inputs = normal_inputs(size);
        inputs.scale = 0.5f;
        const std::vector<float> before = results_of(attention_call(inputs));
        for (int token = 0; token < length; ++token) {
            for (int col = 0; col < size.dim; ++col) {
                if (token % 2 == 1 || token >= kept) inputs.q.at({0, token})[col] *= 64;
                if (token >= kept) inputs.k.at({0, token})[col] = inputs.v.at({0, token})[col] = -448;
            }
        }
        const std::vector<float> after = results_of(attention_call(inputs));
        for (int token = 0; token < kept; token += 2) {
            const int first = token * size.dim;
            ASSERT_TRUE(std::equal(&before[first], &before[first + size.dim], &after[first])) << size << ", " << token;
            ASSERT_EQ(before[length * size.dim + token], after[length * size.dim + token]) << size << ", " << token;
        }
    }
}

// The last tokens of a prompt are decoded again, one by one, beside another sequence and from pages.
TEST_F(LargeAttentionNumerics, BatchInvariantTokensHaveTheSameBitsPrefilledAndDecoded) {
    const int keys = simulated ? 1160 : 4200, queries = simulated ? 12 : 300;
    for (attention_case size :
         every_path({.queries = queries, .keys = keys, .heads = 3, .dim = simulated ? 16 : 128, .causal = true})) {
        size.batch_invariant = true;
        if (size.page_size == 8) size.window.left = 700, size.softcap = 20, size.alibi = slopes_for::each_head;
        attention_inputs prompt = normal_inputs(size);
        prompt.scale = 0.7f;
        const std::vector<float> prefilled = results_of(attention_call(prompt));
        for (const int query : {0, queries - 1}) {
            const int seen = keys - queries + query + 1, row = static_cast<int>(size.heads * size.dim);
            size.lengths = {{1, seen}, {query == 0 ? 1 : 70, 90}}, size.page_size = query == 0 ? 1 : 48;
            attention_inputs step = normal_inputs(size);
            std::copy_n(prompt.q.at({0, query}), row, step.q.values.begin());
            std::copy_n(prompt.k.values.begin(), seen * size.dim, step.k.values.begin());
            std::copy_n(prompt.v.values.begin(), seen * size.dim, step.v.values.begin());
            step.scale = prompt.scale;
            const std::vector<float> decoded = results_of(attention_call(step), query == 0 ? 0 : 1);
            EXPECT_TRUE(std::equal(&decoded[0], &decoded[row], &prefilled[query * row])) << size << ", " << query;
        }
    }
}

// Each query hears the loud key at another loudness. The simulator sums in FP32, so it tests only the probabilities.
TEST_F(LargeAttentionNumerics, OneLoudKeyAmongManyQuietOnesInFp8) {
    constexpr int queries = 128;
    for (const int keys : {4096, 131'072}) {
        for (const int loud : {0, keys / 2 + 5, keys - 1}) {
            if (simulated && keys > 4096) continue;
            const attention_case size{
                .queries = queries, .keys = keys, .dim = 16, .type = dtype::e4m3, .batch_invariant = true};
            attention_inputs inputs{size, host_tensor(size.type, size.q_extents()),
                                    host_tensor(size.type, size.k_extents()),
                                    integer_tensor(size.type, size.v_extents(), 1, 1, 1), 1.0f};
            for (int query = 0; query < queries; ++query) {
                inputs.q.at({0, query})[0] = rounded(size.type, query < 120 ? query * 0.1875f : query * 3.0f);
                inputs.q.at({0, query})[1] = static_cast<float>(query % 8) / 8;
            }
            inputs.k.at({0, loud})[0] = inputs.k.at({0, loud})[1] = 1;
            const std::vector<float> results = results_of(attention_call(inputs));
            for (int query = 0; query < queries; ++query) {
                EXPECT_NEAR(results[16 * query], 1, 0.05) << "key " << loud << " of " << keys << ", query " << query;
            }
        }
    }
}

}  // namespace
}  // namespace kittens::test
