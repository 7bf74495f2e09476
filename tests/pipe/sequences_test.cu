#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Sequences = device_test;

/// The producer hands each sequence to a consumer, with the first tile of its tokens. Unused tokens are marked.
struct read_sequences {
    using team = roles<producer<40>, consumers<1, 232>>;
    using tile = shared_tile<float, 64, 8>;
    struct shared {
        task_ring<attention_sequence, team, 2> tasks;
        ring<1, team, tile> tiles{"tiles"};
    };
    sequence_map<tile> in;
    attention_batch batch;
    global_view<float, 2> out;
    global_view<float, 1> unused;

    KITTENS_DEVICE void operator()(shared& memory) const {
        team::run([&](const issuer& me) { produce(me, memory); }, [&](warpgroup wg) { consume(wg, memory); });
    }
    KITTENS_DEVICE void produce(const issuer& me, shared& memory) const {
        auto tasks = memory.tasks.open_writer(me);
        auto tiles = memory.tiles.open_writer(me);
        int index = 0;
        const auto next = [&](attention_sequence& task) {
            if (index < batch.size) task = batch[index];
            return index++ < batch.size;
        };
        while (const attention_sequence* task = tasks.push(next)) {
            tiles.push(in.at(batch.keys.origin(task->batch, task->keys), 0, {0, 0}));
        }
    }
    KITTENS_DEVICE void consume(warpgroup wg, shared& memory) const {
        batch.keys.for_each_unused(wg.thread(), 128, [&](int token) { unused[{token}] = 1; });
        auto tiles = memory.tiles.open_reader(wg);
        for (const attention_sequence& task : memory.tasks.open_reader(wg)) {
            reg_tile<float, 64, 8> values;
            const auto stage = tiles.pop();
            load(wg, values, slot(stage));
            stage.release();
            store(wg, out.at({64 * task.batch, 0}), values);
        }
    }
};

TEST_F(Sequences, EachIsClippedAtItsEndWithOneHeadOrSeveralInATile) {
    constexpr int tokens = 200, size = 5;
    const std::vector<int> cuts{3, 8, 8, 100, 140, 141};
    const device_buffer<int> starts(cuts);
    const matrix values = integer_matrix(tokens, 16, 1);
    const device_matrix<float> source(values);
    for (const bool packed : {false, true}) {
        for (const int heads : {1, 2}) {
            const device_matrix<float> out(64 * size, 8), unused(1, tokens);
            const int each = packed ? tokens : tokens / size, per_head = 64 / heads;
            const token_axis axis{each, {packed ? starts.data() : nullptr, {size + 1}, {1}}};
            read_sequences kernel{{}, {size, axis, axis}, out.view(), unused.first_row()};
            const global_view<const float, 4> view{
                source.view().data, {tokens / each, 2, each, 8}, {16 * each, 8, 16, 1}};
            ASSERT_TRUE(
                succeeded(make_sequence_map("in", kernel.in, view, axis, shape_of<read_sequences::tile>, heads)));
            ASSERT_TRUE(runs(kernel));
            EXPECT_TRUE(same(out.download(), tabulate(64 * size, 8, [&](int row, int col) {
                                 const int batch = row / 64,
                                           token = (packed ? cuts[batch] : batch * each) + row % per_head;
                                 const bool inside = token < (packed ? cuts[batch + 1] : (batch + 1) * each);
                                 return inside ? values(token, row % 64 / per_head * 8 + col) : 0;
                             })));
            EXPECT_TRUE(same(unused.download(), tabulate(1, tokens, [&](int /*row*/, int token) {
                                 return packed && (token < 3 || token >= 141) ? 1 : not_written;
                             })));
        }
    }
}

}  // namespace
}  // namespace kittens::test
