// One pipeline twice: through the library with all of its checks and tracing, and as bare instructions.
#include <kittens/kittens.cuh>

using namespace kittens;
namespace ptx = kittens::detail::ptx;

namespace {

struct storage {
    shared_vector<float, 128> values;
    semaphore<> landed{"landed"};
    semaphore<> free{"free"};
};

constexpr int bytes = 512;

}  // namespace

extern "C" __global__ void with_checks(const float* in, float* out, int steps, int rank) {
    storage& s = make_shared_storage<storage, warps<4>>();
    const warpgroup all = this_warpgroup();
    for (int step = 0; step < steps; ++step) {
        require(step < rank, "step", step, "it must be less than the rank");
        elect(all, [&](const issuer& me) {
            s.landed.expect_bytes(me, bytes);
            tma::load(me, s.values, in, s.landed);
        });
        const trace_span span("step");
        s.landed.wait(step);
        out[all.thread()] += s.values.get(all.thread());
        named_barrier<0, 4>::sync(all);
        elect(all, [&](const issuer& me) { s.free.arrive(me, peer{rank}); });
    }
}

extern "C" __global__ void bare(const float* in, float* out, int steps, int rank) {
    auto& s = *static_cast<storage*>(ptx::shared_base());
    elect(this_block(), [&](const issuer& /*me*/) {
        ptx::mbarrier_init(ptx::shared_address(&s.landed), 1);
        ptx::mbarrier_init(ptx::shared_address(&s.free), 1);
        ptx::fence_mbarrier_init();
        ptx::fence_async_proxy();
    });
    ptx::sync_block();
    const warpgroup all = this_warpgroup();
    for (int step = 0; step < steps; ++step) {
        elect(all, [&](const issuer& /*me*/) {
            ptx::mbarrier_arrive_expect(ptx::shared_address(&s.landed), bytes);
            ptx::bulk_load(ptx::shared_address(&s.values), in, bytes, ptx::shared_address(&s.landed));
        });
        ptx::mbarrier_wait<false>(ptx::shared_address(&s.landed), step & 1);
        out[all.thread()] += ptx::load_shared<float>(ptx::shared_address(reinterpret_cast<float*>(&s) + all.thread()));
        ptx::barrier_sync(detail::first_user_barrier, 128);
        elect(all, [&](const issuer& /*me*/) {
            ptx::mbarrier_arrive_remote<true>(ptx::map_to_rank(ptx::shared_address(&s.free), rank));
        });
    }
}
