// The simulator's later settings.
#include <kittens/kittens.cuh>

namespace api::simulator {

inline void keep_settings() {
    kittens::sim::set_busy_sms(kittens::sim::busy_sms());
    kittens::sim::set_requirements(kittens::sim::requirements());
}

}  // namespace api::simulator
