// The example's ring attention, with threads as its ranks, against the reference over the whole sequence.
#include <examples/context_parallel/ring_attention.cuh>
#include <tests/kernels/attention_backward_call.cuh>
#include <tests/kernels/streams.cuh>

#include <barrier>
#include <thread>

namespace kittens::test {
namespace {

using ContextParallel = device_test;

/// A receiver copies as late as the link allows, so a ring that touches a buffer before its `finish` goes wrong.
class thread_link final : public example::ring_link {
public:
    struct transfer {
        const void* from;
        void* to;
        size_t bytes;
    };
    struct world {
        std::barrier<> meeting;
        std::vector<std::vector<transfer>> posted;
    };

    thread_link(world& all, int rank, cudaStream_t stream) : all_(all), rank_(rank), stream_(stream) {}

    status exchange(const void* from, void* to, size_t bytes) override {
        KITTENS_TRY(synchronize(stream_));
        memory::fill(to, nan_byte, bytes);
        all_.posted[rank_].push_back({from, to, bytes});
        return {};
    }

    status finish() override {
        KITTENS_TRY(synchronize(stream_));
        all_.meeting.arrive_and_wait();
        std::vector<transfer>& mine = all_.posted[rank_];
        const std::vector<transfer>& previous = all_.posted[(rank_ + all_.posted.size() - 1) % all_.posted.size()];
        for (size_t index = 0; index < std::min(mine.size(), previous.size()); ++index) {
            memory::copy(mine[index].to, previous[index].from, mine[index].bytes);
        }
        all_.meeting.arrive_and_wait();
        mine.clear();
        return {};
    }

private:
    world& all_;
    int rank_;
    cudaStream_t stream_;
};

/// The rows of a rank's own tokens, of one tensor or of two in a row.
template <class Value>
std::vector<Value> share_of(const example::ring_shape& ring, std::initializer_list<const std::vector<Value>*> wholes) {
    std::vector<Value> share;
    for (const std::vector<Value>* whole : wholes) {
        const int64_t width = std::ssize(*whole) / (2 * ring.ranks * ring.chunk);
        for (int64_t token = 0; token < 2 * ring.chunk; ++token) {
            const auto row = whole->begin() + ring.position_of(token) * width;
            share.insert(share.end(), row, row + width);
        }
    }
    return share;
}

device_buffer<bf16> uploaded(const std::vector<float>& values) {
    return device_buffer(std::vector<bf16>(values.begin(), values.end()));
}

void run_rank(const example::ring_shape& ring, thread_link::world& world, const attention_inputs& inputs,
              const host_tensor& all_dout, const expected_gradients& expected, comparison& result) {
    const own_stream stream;
    thread_link link(world, ring.rank, stream.get());
    example::ring_attention attention(ring, link, {.stream = stream.get(), .max_sms = 3});
    size_t bytes = 0;
    ASSERT_TRUE(succeeded(attention.lay_out(nullptr, bytes)));
    const device_buffer<unsigned char> buffers(bytes);
    ASSERT_TRUE(succeeded(attention.lay_out(buffers.data(), bytes)));

    const auto q = uploaded(share_of(ring, {&inputs.q.values})), dout = uploaded(share_of(ring, {&all_dout.values}));
    const auto kv = uploaded(share_of(ring, {&inputs.k.values, &inputs.v.values}));
    const device_buffer<bf16> o(q.size()), dq(q.size()), dkv(kv.size());
    const device_buffer<float> lse(2 * ring.chunk * ring.heads);
    ASSERT_TRUE(succeeded(attention.forward(q.data(), kv.data(), o.data(), lse.data())));
    ASSERT_TRUE(
        completed(attention.backward(q.data(), kv.data(), o.data(), lse.data(), dout.data(), dq.data(), dkv.data()),
                  stream.get()));

    // The steps' shares are each rounded to BF16 before they are added, which doubles a single call's bound.
    const auto compare = [&](const char* name, const std::vector<bf16>& found, const std::vector<expectation>& wanted) {
        for (int64_t at = 0; at < std::ssize(wanted); ++at) {
            result.add(name, {ring.rank, at}, float(found[at]), {wanted[at].value, 2 * wanted[at].bound});
        }
    };
    std::vector<expectation> wanted_o;
    for (int64_t row = 0; row < 2 * ring.chunk * ring.heads; ++row) {
        const expected_row one = attention_reference(inputs, {0, row % ring.heads, ring.position_of(row / ring.heads)});
        wanted_o.insert(wanted_o.end(), one.o.begin(), one.o.end());
    }
    compare("o", o.download(), wanted_o);
    compare("dq", dq.download(), share_of(ring, {&expected.dq}));
    compare("dkv", dkv.download(), share_of(ring, {&expected.dk, &expected.dv}));
}

TEST_F(ContextParallel, OneTwoAndFourRanksAgreeWithTheWholeSequence) {
    const int64_t length = simulated ? 168 : 600, heads = 2, dim = 64;
    const attention_inputs inputs = normal_inputs({1, length, length, heads, 1, dim, true});
    const host_tensor dout = normal_tensor(dtype::bf16, inputs.size.o_extents(), 77);
    const expected_gradients expected = backward_reference(inputs, dout);
    for (const int ranks : {1, 2, 4}) {
        thread_link::world world{std::barrier(ranks), decltype(world.posted)(ranks)};
        std::vector<comparison> results(ranks);
        std::vector<std::thread> threads;
        threads.reserve(ranks);
        for (int rank = 0; rank < ranks; ++rank) {
            threads.emplace_back([&, rank] {
                run_rank({rank, ranks, length / (2 * ranks), heads, 1, dim}, world, inputs, dout, expected,
                         results[rank]);
                world.meeting.arrive_and_drop();  // so that a rank that fails stalls no other
            });
        }
        for (std::thread& thread : threads) thread.join();
        for (const comparison& result : results) EXPECT_TRUE(agrees(result)) << " with " << ranks << " ranks";
    }
}

}  // namespace
}  // namespace kittens::test
