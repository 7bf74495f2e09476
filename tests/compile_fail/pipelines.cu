// Mistakes with one-thread operations, rings and shared memory.
#include <kittens/kittens.cuh>

namespace kittens::test::pipelines {

using tile = shared_tile<bf16, 64, 64>;

struct with_semaphore {
    using team = warps<1>;
    struct shared {
        tile values;
        semaphore<> landed;
    };
    tensor_map<tile> in;

    KITTENS_DEVICE void operator()(shared& s) const {
#if defined(MISTAKE_WARP_EXPECTS_BYTES)  // this is a one-thread operation
        s.landed.expect_bytes(this_warp(), tile::bytes);
#elif defined(MISTAKE_WARPGROUP_ISSUES_TMA)  // this is a one-thread operation
        tma::load(this_warpgroup(), s.values, in.at({0, 0}), s.landed);
#endif
        elect(this_warp(), [&](const issuer& me) {
            s.landed.expect_bytes(me, tile::bytes);
            tma::load(me, s.values, in.at({0, 0}), s.landed);
        });
        s.landed.wait(0);
    }
};

#ifdef MISTAKE_TOO_MUCH_SHARED_MEMORY  // more than the 227 KiB of shared memory
constexpr int stages = 29;
#else
constexpr int stages = 28;
#endif

#ifdef MISTAKE_WARP_RUNS_PRODUCER_LOOP  // pushing to this ring is a one-thread operation
using loader = warp;
#else
using loader = issuer;
#endif

#ifdef MISTAKE_WRONG_TILE_FOR_SLOT  // this tensor map was made for another tile type
using mapped_tile = shared_tile<bf16, 64, 64, swizzle::bytes64>;
#else
using mapped_tile = tile;
#endif

struct with_ring {
    using team = roles<producer<24>, consumers<1, 256>>;
    struct shared {
        ring<stages, team, tile> in;
    };
    tensor_map<mapped_tile> source;

    KITTENS_DEVICE void operator()(shared& s) const {
        team::run(
            [&](const loader& me) {
                auto in = s.in.open_writer(me);
#ifdef MISTAKE_MORE_SOURCES_THAN_SLOTS  // give push one source for each slot
                in.push(source.at({0, 0}), source.at({64, 0}));
#elif defined(MISTAKE_TOO_FEW_COORDINATES)  // give one coordinate for each axis
                in.push(source.at({64}));
#elif defined(MISTAKE_PUSH_OF_A_WHOLE_MAP)  // push takes a place in each tensor
                in.push(source);
#else
                in.push(source.at({0, 0}));
#endif
            },
            [&](warpgroup consumer) { s.in.open_reader(consumer).pop().release(); });
    }
};

status launch_both() {
    KITTENS_TRY(launch(with_semaphore{}));
    return launch(with_ring{});
}

}  // namespace kittens::test::pipelines
