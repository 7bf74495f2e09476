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

/// RMSNorm, to BF16 or to e4m3 with one scale for each token. The next GEMM waits for it, so what counts is the length
/// of one thread's work.
template <class Result>
struct norm_kernel {
    using team = warps<16>;
    using piece = packet<bf16, 8>;
    static constexpr bool starts_early = true, quantizes = sizeof(Result) == 1;
    struct shared {
        float squares[team::consumer_warps], amax[team::consumer_warps];
    };

    global_view<bf16, 2> x;  // [tokens, hidden]
    global_view<Result, 2> y;
    global_view<float, 2> y_scale;  // [tokens, hidden / 128]
    const bf16* weight;
    float epsilon;

    KITTENS_DEVICE void operator()(shared& memory) const {
        allow_dependent_launch();  // before the wait, so the next GEMM loads weights as soon as the last has ended
        const block me = this_block();
        const int token = me.index().x, hidden = static_cast<int>(x.extents[1]), first = 8 * me.thread();
        const auto piece_at = [](const bf16* from) { return *reinterpret_cast<const piece*>(from); };
        const piece first_weights = first < hidden ? piece_at(weight + first) : piece{};
        wait_for_prior_launch();
        const piece first_values = first < hidden ? piece_at(&x[{token, first}]) : piece{};
        const auto for_my_pieces = [&](auto&& use) {
            KITTENS_ROLLED
            for (int col = first; col < hidden; col += 8 * team::threads) {
                use(col, col == first ? first_values : piece_at(&x[{token, col}]),
                    col == first ? first_weights : piece_at(weight + col));
            }
        };

        float squares = 0, amax = 0;
        for_my_pieces([&](int /*col*/, const piece& values, const piece& weights) {
            for (int i = 0; i < 8; ++i) {
                const float value = values.values[i];
                squares += value * value, amax = maximum{}(amax, fabsf(value * float{weights.values[i]}));
            }
        });
        const warp mine = this_warp();
        squares = reduce(mine, squares, plus{}), amax = quantizes ? reduce(mine, amax, maximum{}) : 0;
        if (mine.thread() == 0) memory.squares[mine.index()] = squares, memory.amax[mine.index()] = amax;
        sync(me);
        squares = 0;
        for (const float part : memory.squares) squares += part;
        float factor = 1 / sqrtf(squares / static_cast<float>(hidden) + epsilon);
        if constexpr (quantizes) {
            for (const float part : memory.amax) amax = maximum{}(amax, part);
            const float scale = scale_for_amax<Result>(amax * factor);
            for (int col = me.thread(); col < y_scale.extents[1]; col += team::threads) y_scale[{token, col}] = scale;
            factor /= scale;
        }
        for_my_pieces([&](int col, const piece& values, const piece& weights) {
            packet<Result, 8> result;
            for (int i = 0; i < 8; ++i)
                result.values[i] = Result(float{values.values[i]} * float{weights.values[i]} * factor);
            *reinterpret_cast<packet<Result, 8>*>(&y[{token, col}]) = result;
        });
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
