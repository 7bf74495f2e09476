// Attention with masks of your own: documents that share a sequence, and a block-sparse pattern.
#include <kittens/kernels/attn/launch.cuh>

#include "support/support.cuh"

using namespace kittens;

/// A token sees only its own document. Documents lie one after another, so their bounds say it all.
struct document_mask {
    static constexpr bool same_mask_for_all_heads = true;
    global_view<const int, 2> document_of;  // [B, S]
    global_view<const int, 2> starts;       // [B, documents + 1]

    KITTENS_DEVICE column_range visible(const attention_row& row) const {
        const int document = document_of[{row.batch, row.query}];
        return {starts[{row.batch, document}], starts[{row.batch, document + 1}]};
    }
};

/// Each head has its own table of which squares of queries and keys attend.
struct block_sparse_mask {
    static constexpr int side = 64;
    global_view<const uint8_t, 3> attends;  // [H, ceil(Sq / side), ceil(Sk / side)]

    KITTENS_DEVICE bool sees(const attention_row& row, int key) const {
        return attends[{row.head, row.query / side, key / side}] != 0;
    }

    KITTENS_DEVICE coverage covers(const attention_row& first, const attention_row& last, column_range keys) const {
        bool any = false, all = true;
        KITTENS_ROLLED  // the producer calls this, and has few registers
            for (int row = first.query / side; row <= last.query / side; ++row) {
            KITTENS_ROLLED
            for (int col = keys.begin / side; col <= (keys.end - 1) / side; ++col) {
                const bool seen = attends[{first.head, row, col}] != 0;
                any |= seen, all &= seen;
            }
        }
        return all ? coverage::full : any ? coverage::partial : coverage::empty;
    }
};

constexpr int length = 400, heads = 2, dim = 64, side = block_sparse_mask::side, squares = ceil_div(length, side);
constexpr attention_config config{.head_dim = dim, .tile_k = side};

/// Runs attention under the mask, and compares it with plain loops over the keys for which `sees` holds.
template <class Mask, class Sees>
void check_mask(const Mask& mask, bool causal, Sees sees, example::verdict& verdict) {
    const auto wide = [] { return 2 * example::uniform(); };
    example::array<bf16, 4> q({1, length, heads, dim}, wide), k({1, length, heads, dim}, wide);
    example::array<bf16, 4> v({1, length, heads, dim}, wide), o({1, length, heads, dim});
    const attention_arguments arguments{.q = q.view(), .k = k.view(), .v = v.view(), .o = o.view(), .causal = causal};
    example::check(attention<config>(arguments, {}, mask));
    o.download();

    for (int head = 0; head < heads; ++head) {
        for (int query = 0; query < length; ++query) {
            double total = 0, sums[dim] = {}, sizes[dim] = {};
            for (int key = 0; key < (causal ? query + 1 : length); ++key) {
                if (!sees(head, query, key)) continue;
                double score = 0;
                for (int i = 0; i < dim; ++i) score += q(0, query, head, i) * k(0, key, head, i);
                const double weight = std::exp(score / std::sqrt(dim));
                total += weight;
                for (int i = 0; i < dim; ++i) {
                    sums[i] += weight * v(0, key, head, i);
                    sizes[i] += weight * std::abs(v(0, key, head, i));
                }
            }
            // The weights and the result are each rounded to BF16.
            for (int i = 0; i < dim; ++i) {
                verdict.expect(o(0, query, head, i), sums[i] / total, 0x1p-7 * sizes[i] / total);
            }
        }
    }
}

int main() {
    example::verdict verdict;

    const std::vector<int> bounds{0, 150, 151, 330, length};
    const auto document = [&](int token) { return std::ranges::upper_bound(bounds, token) - bounds.begin() - 1; };
    const example::array<int, 2> document_of({1, length}, [&, token = 0]() mutable { return document(token++); });
    const example::array<int, 2> starts({1, std::ssize(bounds)}, [next = bounds.begin()]() mutable { return *next++; });
    const auto same_document = [&](int /*head*/, int query, int key) { return document(query) == document(key); };
    check_mask(document_mask{document_of.view(), starts.view()}, true, same_document, verdict);

    // Every row of squares attends to its first, and to some others at random.
    const auto pattern = [index = 0]() mutable { return index++ % squares == 0 || example::uniform() > 0.3f; };
    const example::array<uint8_t, 3> attends({heads, squares, squares}, pattern);
    const auto in_pattern = [&](int head, int query, int key) { return attends(head, query / side, key / side) != 0; };
    check_mask(block_sparse_mask{attends.view()}, false, in_pattern, verdict);

    return verdict.report();
}
