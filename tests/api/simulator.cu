// The simulator's later settings, and a test of a count that it can follow.
#include <kittens/kittens.cuh>

namespace api::simulator {

inline void keep_settings() {
    kittens::sim::set_busy_sms(kittens::sim::busy_sms());
    kittens::sim::set_requirements(kittens::sim::requirements());
}

KITTENS_DEVICE bool is_ready(const kittens::issuer& me, kittens::global_counter parts) {
    return parts.has_reached(me, 2);
}

}  // namespace api::simulator
