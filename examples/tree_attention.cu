// Speculative decoding over pages: the draft tokens form a tree, and each sees the context and its own ancestors.
#include <kittens/kernels/attn/launch.cuh>

#include "support/support.cuh"

using namespace kittens;

/// The drafts are a sequence's queries, and its last keys. There are at most 32, and a parent comes before its
/// children.
struct tree_mask {
    static constexpr bool same_mask_for_all_heads = true;  // so the heads of a KV head share a tile, and read it once
    /// [B, drafts]: bit j is set if draft j is this one or an ancestor of it.
    global_view<const uint32_t, 2> ancestors;

    KITTENS_DEVICE bool sees(const attention_row& row, int key) const {
        const int draft = key - (row.keys - row.queries);
        return draft < 0 || (ancestors[{row.batch, row.query}] >> draft & 1) != 0;
    }

    /// Blocks of the context need no mask.
    KITTENS_DEVICE coverage covers(const attention_row& first, const attention_row& /*last*/, column_range keys) const {
        return keys.end <= first.keys - first.queries ? coverage::full : coverage::partial;
    }
};

constexpr int batch = 2, drafts = 7, heads = 4, dim = 64, page_size = 16, max_pages = 20;
constexpr int parents[drafts] = {-1, 0, 0, 1, 1, 2, 5}, lengths[batch] = {300, 131};
constexpr attention_config config{.head_dim = dim, .tile_q = 64};
constexpr attention_kind kind{.paged = true};

uint32_t ancestors_of(int draft) { return draft < 0 ? 0 : 1u << draft | ancestors_of(parents[draft]); }
int page_of(int sequence, int key) { return key / page_size * batch + sequence; }

int main() {
    const auto wide = [] { return 2 * example::uniform(); };
    example::array<bf16, 4> q({batch, drafts, heads, dim}, wide), o({batch, drafts, heads, dim});
    example::array<bf16, 4> k({batch * max_pages, page_size, 1, dim}, wide),
        v({batch * max_pages, page_size, 1, dim}, wide);
    const example::array<int, 1> seq_lens({batch}, [index = 0]() mutable { return lengths[index++]; });
    const example::array<int, 2> page_table({batch, max_pages}, [index = -1]() mutable {
        ++index;
        return page_of(index / max_pages, index % max_pages * page_size);
    });
    const example::array<uint32_t, 2> ancestors({batch, drafts},
                                                [index = 0]() mutable { return ancestors_of(index++ % drafts); });

    const attention_arguments arguments{.q = q.view(),
                                        .k = k.view(),
                                        .v = v.view(),
                                        .o = o.view(),
                                        .causal = true,
                                        .page_table = page_table.view(),
                                        .seq_lens = seq_lens.view()};
    size_t bytes = 0;
    example::check(attention_workspace<config, kind>(arguments, bytes));
    const example::array<float, 1> workspace({static_cast<int64_t>(bytes / sizeof(float))});
    const call_options options{.workspace = workspace.view().data, .workspace_bytes = bytes};
    example::check(attention<config, kind>(arguments, options, tree_mask{ancestors.view()}));
    o.download();

    example::verdict verdict;
    for (int row = 0; row < batch * drafts * heads; ++row) {
        const int sequence = row / heads / drafts, draft = row / heads % drafts, head = row % heads;
        const int context = lengths[sequence] - drafts;
        double total = 0, sums[dim] = {}, sizes[dim] = {};
        for (int key = 0; key < lengths[sequence]; ++key) {
            if (key >= context && (ancestors_of(draft) >> (key - context) & 1) == 0) continue;
            const int page = page_of(sequence, key), slot = key % page_size;
            double score = 0;
            for (int i = 0; i < dim; ++i) score += q(sequence, draft, head, i) * k(page, slot, 0, i);
            const double weight = std::exp(score / std::sqrt(dim));
            total += weight;
            for (int i = 0; i < dim; ++i) {
                sums[i] += weight * v(page, slot, 0, i);
                sizes[i] += weight * std::abs(v(page, slot, 0, i));
            }
        }
        // The probabilities and the result are each rounded to BF16.
        for (int i = 0; i < dim; ++i)
            verdict.expect(o(sequence, draft, head, i), sums[i] / total, 0x1p-7 * sizes[i] / total);
    }
    return verdict.report();
}
