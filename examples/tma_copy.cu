// Copies a matrix through shared memory with TMA, one tile to a block, on a bare semaphore.
#include "support/support.cuh"

using namespace kittens;

struct copy_kernel {
    using team = warps<1>;
    using tile = shared_tile<bf16, 64, 64>;

    struct shared {
        tile buffer;
        semaphore<1> landed{"landed"};
    };

    tensor_map<tile> from, to;

    KITTENS_DEVICE void operator()(shared& memory) const {
        const int row = tile::rows * this_block().index().y, col = tile::cols * this_block().index().x;
        elect(this_warp(), [&](const issuer& me) {
            // Round 0 ends after one arrival, which this is, and the bytes. A tile over the edge still brings them all.
            memory.landed.expect_bytes(me, tile::bytes);
            tma::load(me, memory.buffer, from.at({row, col}), memory.landed);
            memory.landed.wait(0);

            tma::store(me, to.at({row, col}), memory.buffer);
            tma::wait_for_reads(me);  // the block's shared memory must outlive the store
        });
    }
};

int main() {
    constexpr int rows = 100, cols = 200;
    example::array<bf16, 2> from({rows, cols}, example::uniform), to({rows, cols});

    copy_kernel kernel{};
    example::check(make_tensor_map("from", kernel.from, from.view()));
    example::check(make_tensor_map("to", kernel.to, to.view()));
    example::check(launch(kernel, {.blocks = {ceil_div(cols, 64), ceil_div(rows, 64)}}));
    to.download();

    example::verdict verdict;
    for (int row = 0; row < rows; ++row) {
        for (int col = 0; col < cols; ++col) verdict.expect(to(row, col), from(row, col));
    }
    return verdict.report();
}
