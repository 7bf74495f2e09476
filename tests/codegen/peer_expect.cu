// A peer's `expect_bytes` publishes the issuer's writes to the cluster.
//
// ptx: 1 mbarrier.arrive.expect_tx.release.cluster
// sass: 1 MEMBAR.ALL.GPU
#include <kittens/kittens.cuh>

namespace kittens::test::peer_expect {

struct kernel {
    using team = warps<1, cluster_of<2>>;
    struct shared {
        semaphore<> told{"told"};
    };

    KITTENS_DEVICE void operator()(shared& s) const {
        elect(this_warp(), [&](const issuer& me) { s.told.expect_bytes(me, 0, peer{this_cluster().rank() ^ 1}); });
        s.told.wait(this_cluster(), 0);
    }
};

status start(const kernel& arguments) { return launch(arguments, {.blocks = {2}}); }

}  // namespace kittens::test::peer_expect
