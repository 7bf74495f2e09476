// Mistakes with a relay and its couriers.
#include <kittens/kittens.cuh>

namespace kittens::test::relays {

#ifdef MISTAKE_RELAY_FOR_FOUR_CONSUMERS  // a relay serves 1 to 3 consumers
constexpr int senders = 4;
#else
constexpr int senders = 3;
#endif

#ifdef MISTAKE_RELAY_PIECES_DO_NOT_DIVIDE  // make the relay's Cols divide the columns of the tile sent
constexpr int width = 48;
#else
constexpr int width = 64;
#endif

#ifdef MISTAKE_WARPGROUP_PRODUCER_WITH_COURIERS  // are producer warps, so make the producer take
using loader = warpgroup;
#else
using loader = warp;
#endif

struct with_relay {
    using team = roles<producer<32>, consumers<senders, 112>>;
    struct shared {
        relay<team, bf16, 32> out;
    };
    global_view<bf16, 2> target;

    KITTENS_DEVICE void operator()(shared& s) const {
        team::run([](loader /*idle*/) {},
                  [&](warpgroup consumer) {
                      reg_tile<float, 64, width> zeros;
                      fill(zeros, 0);
                      s.out.open(consumer).send(zeros);
                  },
                  [&](courier me) {
                      s.out.open(me).deliver<width>(target.at({64 * me.consumer(), 0}));
                  });
    }
};

status launch_relay() { return launch(with_relay{}); }

}  // namespace kittens::test::relays
