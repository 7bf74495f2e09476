// Linear attention with a decay gate, as in Mamba-2: for each token, state = exp(gate) * state + k^T v and o = q state.
//
// A block takes one head, in chunks of 64 tokens. Within a chunk that is masked attention without a softmax; what came
// before reaches it through the state. Each consumer has half of V's columns, and so of the state's and the output's.
#include "support/linear_attention_driver.cuh"

using namespace kittens;

struct linear_attention_kernel {
    static constexpr int dim = 128, chunk = 64;

    using team = roles<producer<40>, consumers<2, 232>>;
    using tile = shared_tile<bf16, chunk, dim>;
    using gates = shared_vector<float, chunk>;
    using square = reg_tile<float, 64, 64>;
    using o_outbox = outbox<team, bf16, 64>;

    struct shared {
        ring<3, team, tile, tile, tile, gates> in{"q, k, v and gate"};
        shared_tile<bf16, dim, 64> states[2];  // each consumer's, rounded to be a product's right operand
        o_outbox out;
    };

    tensor_map<tile, 3> q, k, v;  // [heads, length, dim]
    tensor_map<gates, 2> gate;    // [heads, length]
    tensor_map<o_outbox::tile, 3> o;
    int length;

    KITTENS_DEVICE void operator()(shared& memory) const {
        const int head = this_block().index().x;
        team::run([&](const issuer& me) { produce(me, memory, head); },
                  [&](warpgroup wg) { consume(wg, memory, head); });
    }

    KITTENS_DEVICE void produce(const issuer& me, shared& memory, int head) const {
        auto in = memory.in.open_writer(me);
        for (int at = 0; at < length; at += chunk) {
            in.push(q.at({head, at, 0}), k.at({head, at, 0}), v.at({head, at, 0}), gate.at({head, at}));
        }
    }

    KITTENS_DEVICE void consume(warpgroup wg, shared& memory, int head) const {
        auto in = memory.in.open_reader(wg);
        auto out = memory.out.open(wg);
        auto& rounded_state = memory.states[wg.index()];
        const auto up_to_diagonal = [](int row) { return column_range{0, row + 1}; };
        const auto decayed = [](float value, float to, float from) { return value * fast::exp2(to - from); };
        square state[2] = {};  // rows 0 to 63 and 64 to 127

        for (int at = 0; at < length; at += chunk) {
            sync(wg);  // every warp's last product has read the old state
            KITTENS_UNROLL
            for (int half = 0; half < 2; ++half) {
                store(wg, subtile<64, 64>(rounded_state, {half, 0}), convert<bf16>(wg, state[half]));
            }
            publish(wg);

            const auto stage = in.pop();
            const auto my_values = subtile<chunk, 64>(slot<2>(stage), {0, wg.index()});
            square scores, output;
            const auto scoring = mma(wg, scores, slot<0>(stage), transposed(slot<1>(stage)), write_mode::overwrite);
            const auto recalling = mma(wg, output, slot<0>(stage), rounded_state, write_mode::overwrite);

            // The logarithm of the decay from the chunk's start: to each column's token, each row's, and the last.
            row_vector<chunk> steps;
            load(wg, steps, slot<3>(stage));
            square to_col;
            map(to_col, times{}, steps, 1.44269504f);  // to base 2
            square seen = to_col;
            mask(wg, seen, up_to_diagonal, 0);
            const col_vector<64> to_row = reduce_rows(wg, seen, plus{}), to_end = reduce_rows(wg, to_col, plus{});
            scan_rows(wg, to_col, plus{});

            wait<1>(scoring);
            map(scores, decayed, scores, to_row, to_col);
            mask(wg, scores, up_to_diagonal, 0);
            const auto weights = convert<bf16>(wg, scores);
            wait(recalling);
            map(output, decayed, output, to_row, 0.0f);
            wait(mma(wg, output, weights, my_values, write_mode::accumulate));
            out.send(o.at({head, at, 64 * wg.index()}), output);

            KITTENS_UNROLL
            for (int half = 0; half < 2; ++half) {
                reg_tile<bf16, 64, chunk> keys;
                load(wg, keys, subtile<64, chunk>(transposed(slot<1>(stage)), {half, 0}));
                map(keys, decayed, keys, to_end, to_col);
                map(state[half], decayed, state[half], to_end, 0.0f);
                wait(mma(wg, state[half], keys, my_values, write_mode::accumulate));
            }
            stage.release();
        }
    }
};

/// q, k, v and o are [heads, length, 128], and `gate` is at most 0. The caller sees to it that the shapes agree.
status start_linear_attention(const example::linear_attention_tensors& given) {
    linear_attention_kernel kernel{};
    KITTENS_TRY(make_tensor_map("q", kernel.q, given.q));
    KITTENS_TRY(make_tensor_map("k", kernel.k, given.k));
    KITTENS_TRY(make_tensor_map("v", kernel.v, given.v));
    KITTENS_TRY(make_tensor_map("gate", kernel.gate, given.gate));
    KITTENS_TRY(make_tensor_map("o", kernel.o, given.o));
    kernel.length = static_cast<int>(given.q.extents[1]);
    return launch(kernel, {.blocks = {static_cast<int>(given.q.extents[0])}});
}

int main() { return example::drive_linear_attention(start_linear_attention); }
