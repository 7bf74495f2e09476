// Causal attention in BF16, from the library's online softmax and score rules. Each block takes 128 queries of one
// head.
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
    int length;
    float scale;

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

        const score_rules<> causal{.window = {.right = 0}, .variant = {}};
        const int first_query = step * diagonal + 64 * wg.index();
        const query_tile rows{{.batch = 0, .head = head, .query = first_query, .queries = length, .keys = length}};
        online_softmax<bf16> softmax;
        reg_tile<float, 64, dim> output{};

        for (int index = 0; index <= diagonal; ++index) {
            reg_tile<float, 64, step> scores;
            const auto k_stage = keys.pop();
            wait(mma(wg, scores, my_queries, transposed(slot(k_stage)), write_mode::overwrite));
            k_stage.release();
            if (index == diagonal) causal.mask(wg, scores, rows, step * index);

            reg_tile<bf16, 64, step> probabilities;
            if (index == 0) {
                softmax.start(wg, scores, scale);
                softmax.exponentiate(wg, probabilities, scores);
            } else if (softmax.update(wg, probabilities, scores)) {
                output *= softmax.correction();
            }

            const auto v_stage = values.pop();
            wait(mma(wg, output, probabilities, slot(v_stage), write_mode::accumulate));
            v_stage.release();
        }
        q_stage.release();

        output *= softmax.finish(wg).factor;
        memory.out.open(wg).send(o.at({head, first_query, 0}), output);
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
    kernel.length = static_cast<int>(q.extents[1]);
    kernel.scale = 1 / std::sqrt(float{attention_kernel::dim});
    const int tiles = ceil_div(kernel.length, attention_kernel::step), heads = static_cast<int>(q.extents[0]);
    return launch(kernel, {.blocks = {tiles, heads}});
}

int main() { return example::drive_attention(start_attention); }
