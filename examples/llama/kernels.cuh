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

/// RMSNorm. The next GEMM waits for it, so what counts is the length of one thread's work.
struct norm_kernel {
    using team = warps<16>;
    using piece = packet<bf16, 8>;
    static constexpr bool starts_early = true;
    struct shared {
        float squares[team::consumer_warps];
    };

    global_view<bf16, 2> x, y;  // [tokens, hidden]
    const bf16* weight;
    float epsilon;

    KITTENS_DEVICE void operator()(shared& memory) const {
        allow_dependent_launch();  // before the wait, so the next GEMM loads weights as soon as the last has ended
        const block me = this_block();
        const int token = me.index().x, hidden = static_cast<int>(x.extents[1]), first = 8 * me.thread();
        const auto piece_at = [](const bf16* from) { return *reinterpret_cast<const piece*>(from); };
        piece values{}, weights = first < hidden ? piece_at(weight + first) : piece{};
        wait_for_prior_launch();
        float squares = 0;
        KITTENS_ROLLED
        for (int col = first; col < hidden; col += 8 * team::threads) {
            const piece next = piece_at(&x[{token, col}]);
            for (const float value : next.values) squares += value * value;
            if (col == first) values = next;
        }
        const warp mine = this_warp();
        squares = reduce(mine, squares, plus{});
        if (mine.thread() == 0) memory.squares[mine.index()] = squares;
        sync(me);
        squares = 0;
        for (const float part : memory.squares) squares += part;
        const float factor = 1 / sqrtf(squares / static_cast<float>(hidden) + epsilon);
        KITTENS_ROLLED
        for (int col = first; col < hidden; col += 8 * team::threads) {
            if (col > first) values = piece_at(&x[{token, col}]), weights = piece_at(weight + col);
            piece result;
            for (int i = 0; i < 8; ++i)
                result.values[i] = bf16(float{values.values[i]} * float{weights.values[i]} * factor);
            *reinterpret_cast<piece*>(&y[{token, col}]) = result;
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
