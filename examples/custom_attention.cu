// Attention with masks of your own: documents that share a sequence, and a block-sparse pattern.
#include <kernels/attn/launch.cuh>

#include <memory>
#include <random>

using namespace kittens;

namespace {

/// A token sees only its own document. Documents lie one after another, so their bounds say it all.
struct document_mask {
    global_view<const int, 2> document_of;  // [B, S]
    global_view<const int, 2> starts;       // [B, documents + 1]

    KITTENS_DEVICE column_range visible(const attention_row& row) const {
        const int document = document_of.data[document_of.offset({row.batch, row.query})];
        return {starts.data[starts.offset({row.batch, document})],
                starts.data[starts.offset({row.batch, document + 1})]};
    }
};

/// Each head has its own table of which squares of queries and keys attend.
struct block_sparse_mask {
    static constexpr int side = 64;
    global_view<const bool, 3> attends;  // [H, ceil(Sq / side), ceil(Sk / side)]

    KITTENS_DEVICE bool sees(const attention_row& row, int key) const {
        return attends.data[attends.offset({row.head, row.query / side, key / side})];
    }

    KITTENS_DEVICE coverage covers(const attention_row& first, const attention_row& last, column_range keys) const {
        bool any = false, all = true;
        for (int row = first.query / side; row <= last.query / side; ++row) {
            for (int col = keys.begin / side; col <= (keys.end - 1) / side; ++col) {
                const bool seen = attends.data[attends.offset({first.head, row, col})];
                any |= seen, all &= seen;
            }
        }
        return all ? coverage::full : any ? coverage::partial : coverage::empty;
    }
};

constexpr int length = 400, heads = 2, dim = 64, side = block_sparse_mask::side, squares = ceil_div(length, side);
constexpr attention_config config{.head_dim = dim, .tile_k = side};

using activations = bf16[length][heads][dim];
struct tensors {
    alignas(16) activations q, k, v, by_document, sparse;
    int document_of[length], starts[5] = {0, 150, 151, 330, length};
    bool attends[heads][squares][squares];
};

status attend(tensors& t) {
    const auto view = [](activations& x) { return packed_view(x[0][0], {1, length, heads, dim}); };
    const document_mask documents{packed_view(t.document_of, {1, length}), packed_view(t.starts, {1, 5})};
    KITTENS_TRY(attention<config>(
        {.q = view(t.q), .k = view(t.k), .v = view(t.v), .o = view(t.by_document), .causal = true}, {}, documents));
    const block_sparse_mask pattern{packed_view(t.attends[0][0], {heads, squares, squares})};
    KITTENS_TRY(attention<config>({.q = view(t.q), .k = view(t.k), .v = view(t.v), .o = view(t.sparse)}, {}, pattern));
    return synchronize();
}

status attend_on_device(tensors& host) {
#ifdef KITTENS_SIMULATED
    return attend(host);
#else
    const auto check = [](cudaError_t error) {
        return error == cudaSuccess ? status{} : status{status_code::cuda_error, "%s", cudaGetErrorString(error)};
    };
    tensors* device = nullptr;
    KITTENS_TRY(check(cudaMalloc(&device, sizeof(tensors))));
    const std::unique_ptr<void, cudaError_t (*)(void*)> owner(device, cudaFree);
    KITTENS_TRY(check(cudaMemcpy(device, &host, sizeof(tensors), cudaMemcpyDefault)));
    KITTENS_TRY(attend(*device));
    return check(cudaMemcpy(&host, device, sizeof(tensors), cudaMemcpyDefault));
#endif
}

/// The weights and the result each round to BF16.
template <class Sees>
bool is_right(const char* name, const tensors& t, const activations& o, Sees sees) {
    int wrong = 0;
    for (int head = 0; head < heads; ++head) {
        for (int query = 0; query < length; ++query) {
            double total = 0, sums[dim] = {}, sizes[dim] = {};
            for (int key = 0; key < length; ++key) {
                if (!sees(head, query, key)) continue;
                double score = 0;
                for (int i = 0; i < dim; ++i) score += float(t.q[query][head][i]) * float(t.k[key][head][i]);
                const double weight = std::exp(score / std::sqrt(dim));
                total += weight;
                for (int i = 0; i < dim; ++i) {
                    sums[i] += weight * float(t.v[key][head][i]);
                    sizes[i] += weight * std::abs(float(t.v[key][head][i]));
                }
            }
            for (int i = 0; i < dim; ++i) {
                if (!(std::abs(float(o[query][head][i]) * total - sums[i]) <= (0x1p-7 + 0x1p-12) * sizes[i])) ++wrong;
            }
        }
    }
    printf("%s: %d of %d elements are wrong\n", name, wrong, length * heads * dim);
    return wrong == 0;
}

}  // namespace

int main() {
    int sms = 0;
    if (const status found = count_sms(sms); found.code() == status_code::no_device) {
        printf("skipped: %s\n", found.message());
        return 0;
    }

    const auto t = std::make_unique<tensors>();
    std::minstd_rand random;
    std::normal_distribution<float> normal;
    for (int token = 0; token < length; ++token) {
        t->document_of[token] = static_cast<int>(std::ranges::upper_bound(t->starts, token) - t->starts) - 1;
        for (int head = 0; head < heads; ++head) {
            for (auto* input : {t->q, t->k, t->v})
                std::ranges::generate(input[token][head], [&] { return bf16(normal(random)); });
            for (auto* output : {t->by_document, t->sparse}) std::ranges::fill(output[token][head], bf16(NAN));
            // Each square attends to the first, and to a band that is wider in later heads.
            const int row = token / side;
            for (int col = 0; col < squares; ++col)
                t->attends[head][row][col] = col == 0 || std::abs(row - col) <= head;
        }
    }

    if (const status result = attend_on_device(*t); !result.ok()) {
        fprintf(stderr, "%s\n", result.message());
        return 1;
    }
    const auto in_document = [&](int /*head*/, int query, int key) {
        return key <= query && t->document_of[key] == t->document_of[query];
    };
    const auto in_pattern = [&](int head, int query, int key) { return t->attends[head][query / side][key / side]; };
    const bool documents_right = is_right("Causal documents", *t, t->by_document, in_document);
    return is_right("Block-sparse", *t, t->sparse, in_pattern) && documents_right ? 0 : 1;
}
