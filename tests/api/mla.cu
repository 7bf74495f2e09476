// Consumers with different jobs, as latent attention has.
#include <kittens/kittens.cuh>

namespace api::mla {

using namespace kittens;

using team = roles<producer<40>, consumers<2, 224, 240>>;

KITTENS_DEVICE void two_jobs() {
    team::run([](warpgroup /*producer*/) {}, [](warpgroup /*first*/) {}, [](warpgroup /*other*/) {});
}

}  // namespace api::mla
