#include <kittens/kittens.cuh>

namespace {

struct meet {
    using team = kittens::warps<2>;
    struct shared {
        kittens::semaphore<2> both;
    };

    KITTENS_DEVICE void operator()(shared& s) const {
        elect(kittens::this_warp(), [&](const kittens::issuer& me) { s.both.arrive(me); });
        s.both.wait(0);
    }
};

kittens::status run() {
    KITTENS_TRY(kittens::launch(meet{}));
    return kittens::synchronize();
}

}  // namespace

int main() {
    const kittens::status result = run();
    puts(result.ok() ? "done" : result.message());
    return result.ok() ? 0 : 1;
}
