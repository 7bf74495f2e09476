// Causal attention in BF16, with an online softmax. Each block takes 128 queries of one head.
#include "support/attention_driver.cuh"

using namespace kittens;

struct attention_kernel {
    static constexpr int dim = 128, step = 128;

    using team = roles<producer<40>, consumers<2, 232>>;
    using tile = shared_tile<bf16, step, dim>;
    using o_outbox = outbox<team, bf16, 64>;

    struct shared {
        ring<1, team, tile> q{"q"};
        ring<2, team, tile> k{"k"}, v{"v"};  // apart, as K is free before V is
        o_outbox out;
    };

    tensor_map<tile, 3> q, k, v;  // [heads, length, dim]
    tensor_map<o_outbox::tile, 3> o;
    float scale;  // includes log2(e), for exp2

    KITTENS_DEVICE void operator()(shared& memory) const {
        const int head = this_block().index().y;
        const int diagonal = this_block().grid().x - 1 - this_block().index().x;  // the longest go first
        team::run([&](const issuer& me) { produce(me, memory, head, diagonal); },
                  [&](warpgroup wg) { consume(wg, memory, head, diagonal); });
    }

    KITTENS_DEVICE void produce(const issuer& me, shared& memory, int head, int diagonal) const {
        auto queries = memory.q.open_writer(me);
        auto keys = memory.k.open_writer(me), values = memory.v.open_writer(me);
        queries.push(q.at({head, step * diagonal, 0}));
        for (int index = 0; index <= diagonal; ++index) {
            keys.push(k.at({head, step * index, 0}));
            values.push(v.at({head, step * index, 0}));
        }
    }

    KITTENS_DEVICE void consume(warpgroup wg, shared& memory, int head, int diagonal) const {
        auto queries = memory.q.open_reader(wg);
        auto keys = memory.k.open_reader(wg), values = memory.v.open_reader(wg);
        const auto q_stage = queries.pop();
        const auto my_queries = subtile<64, dim>(slot(q_stage), {wg.index(), 0});

        // For each query: the highest score so far and, relative to that, the sums of weights and of weighted values.
        col_vector<64> peak, total{};
        reg_tile<float, 64, dim> sum{};
        fill(peak, -infinity);
        const auto weight = [&](float score, float highest) { return fast::exp2((score - highest) * scale); };

        for (int index = 0; index <= diagonal; ++index) {
            reg_tile<float, 64, step> scores;
            const auto k_stage = keys.pop();
            wait(mma(wg, scores, my_queries, transposed(slot(k_stage)), write_mode::overwrite));
            k_stage.release();
            const auto up_to_own_key = [&](int row) { return column_range{.end = 64 * wg.index() + row + 1}; };
            if (index == diagonal) mask(wg, scores, up_to_own_key, -infinity);

            col_vector<64> shrink, raised = reduce_rows(wg, scores, maximum{});
            map(raised, maximum{}, raised, peak);
            map(shrink, weight, peak, raised);
            peak = raised;
            map(scores, weight, scores, peak);
            map(total, times{}, total, shrink);
            map(total, plus{}, total, reduce_rows(wg, scores, plus{}));
            map(sum, times{}, sum, shrink);

            const auto weights = convert<bf16>(wg, scores);
            const auto v_stage = values.pop();
            wait(mma(wg, sum, weights, slot(v_stage), write_mode::accumulate));
            v_stage.release();
        }
        q_stage.release();

        const auto divide = [](float value, float by) { return value * fast::reciprocal(by); };
        map(sum, divide, sum, total);
        memory.out.open(wg).send(o.at({head, step * diagonal + 64 * wg.index(), 0}), sum);
    }
};

/// All four are [heads, length, 128]. The caller sees to it that the shapes agree.
status start_attention(global_view<const bf16, 3> q, global_view<const bf16, 3> k, global_view<const bf16, 3> v,
                       global_view<bf16, 3> o) {
    attention_kernel kernel{};
    KITTENS_TRY(make_tensor_map("q", kernel.q, q));
    KITTENS_TRY(make_tensor_map("k", kernel.k, k));
    KITTENS_TRY(make_tensor_map("v", kernel.v, v));
    KITTENS_TRY(make_tensor_map("o", kernel.o, o));
    kernel.scale = 1.44269504f / std::sqrt(float{attention_kernel::dim});
    const int tiles = ceil_div<int>(q.extents[1], attention_kernel::step), heads = static_cast<int>(q.extents[0]);
    return launch(kernel, {.blocks = {tiles, heads}});
}

int main() { return example::drive_attention(start_attention); }
