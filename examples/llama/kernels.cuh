// What a step needs besides the shipped kernels. Each block takes one token.
#pragma once

#include <kittens/kittens.cuh>

namespace llama {

using namespace kittens;

/// Looks up each sequence's last tokens.
struct embed_kernel {
    using team = warps<8>;
    struct shared {};

    global_view<int, 2> text;     // [batch, capacity]
    global_view<int, 1> lengths;  // [batch]
    global_view<bf16, 2> table;   // [vocabulary, hidden]
    global_view<bf16, 2> x;       // [batch * tokens, hidden]

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        allow_dependent_launch();
        const block me = this_block();
        const int sequence = me.index().y, tokens = me.grid().x;
        const int id = text[{sequence, lengths[{sequence}] - tokens + me.index().x}];
        for (int col = me.thread(); col < x.extents[1]; col += me.threads()) {
            x[{sequence * tokens + me.index().x, col}] = table[{id, col}];
        }
    }
};

/// RMSNorm. A token's row is folded into lines of 64 elements, so that even one token fills a tile.
struct norm_kernel {
    using team = warps<4>;
    static constexpr bool starts_early = true;
    struct shared {
        shared_vector<float, 4 * 64> scratch;
    };

    global_view<bf16, 3> x, y;    // [tokens, hidden / 64, 64]
    global_view<bf16, 2> weight;  // [hidden / 64, 64]
    float epsilon;

    KITTENS_DEVICE void operator()(shared& memory) const {
        allow_dependent_launch();  // before the wait, so the next GEMM loads weights as soon as the last has ended
        const warpgroup wg = this_warpgroup();
        const int token = this_block().index().x, last = (static_cast<int>(weight.extents[0]) - 1) / 64 * 64;
        reg_tile<bf16, 64, 64> input, weights;
        load(wg, weights, weight.at({last, 0}));
        wait_for_prior_launch();
        reg_tile<float, 64, 64> values{};
        for (int line = 0; line <= last; line += 64) {
            load(wg, input, x.at({token, line, 0}));
            map(
                values, [](float sum, float value) { return sum + value * value; }, values, input);
        }
        map(
            values, [](float sum) { return sum; }, reduce_cols(wg, values, plus{}, memory.scratch));
        col_vector<64> factor = reduce_rows(wg, values, plus{});
        map(
            factor, [&](float squares) { return 1 / sqrtf(squares / (64 * weight.extents[0]) + epsilon); }, factor);
        for (int line = last; line >= 0; line -= 64) {  // backwards, as the last lines are still in registers
            if (line < last) load(wg, input, x.at({token, line, 0})), load(wg, weights, weight.at({line, 0}));
            map(values, times{}, input, weights);
            values *= factor;
            store(wg, y.at({token, line, 0}), convert<bf16>(wg, values));
        }
    }
};

/// Adds the likeliest token to each sequence, so that a graph can replay with nothing from the host.
struct greedy_kernel {
    using team = warps<32>;
    struct choice {
        float logit;
        int id;
    };
    struct shared {
        choice best[team::threads];
    };

    global_view<float, 2> logits;  // [batch, vocabulary]
    global_view<int, 2> text;
    global_view<int, 1> lengths;

    KITTENS_DEVICE void operator()(shared& memory) const {
        const block me = this_block();
        const int sequence = me.index().x, vocabulary = static_cast<int>(logits.extents[1]);
        const float* const row = &logits[{sequence, 0}];
        choice best{-infinity, 0};
        for (int id = me.thread(); id < vocabulary; id += team::threads) best = better(best, {row[id], id});
        for (int half = team::threads / 2; half > 0; half /= 2) {
            if (me.thread() >= half && me.thread() < 2 * half) memory.best[me.thread()] = best;
            sync(me);
            if (me.thread() < half) best = better(best, memory.best[me.thread() + half]);
        }
        if (me.thread() == 0) text[{sequence, lengths[{sequence}]++}] = best.id;
    }

    static KITTENS_DEVICE choice better(choice a, choice b) {
        return b.logit > a.logit || (b.logit == a.logit && b.id < a.id) ? b : a;
    }
};

}  // namespace llama
