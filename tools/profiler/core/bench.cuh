// A plan's arrays in device memory: checking what calls leave in them, and timing those calls.
#pragma once

#include <tools/profiler/device/device.cuh>

namespace kittens::profiler::detail {

/// A sample is `replays` runs of a graph of about `burst_us`, after a rest.
struct method {
    double burst_us;
    int rest_ms, samples, replays = 1;
};
inline constexpr method rested_bursts{3000, 30, 7}, sustained_load{3000, 0, 7, 100}, brief_bursts{600, 1, 3};

/// Recorded calls whose results were right.
struct contestant {
    device::replay burst;
    int calls = 1;
};

/// Microseconds for each call.
struct timing {
    double median = 0, least = 0, most = 0;
};

/// The contestants take turns, so that all meet the same clock speed.
std::vector<timing> race(const std::vector<contestant>& contestants, method how);

class bench {
public:
    /// With `rotates`, it makes enough copies of the inputs that each has left L2 before its next turn.
    bench(const plan& described, uint64_t seed, bool rotates);

    int copies() const { return copies_; }
    /// How many elements `check_outputs` compares with the reference.
    int64_t compared() const;

    /// Sets the outputs to NaN.
    void poison_outputs() const;
    /// Throws, naming an element, unless the outputs are within `slack` times their bounds.
    void check_outputs(double slack = 1) const;
    /// Records a burst, and checks the results of that very graph.
    contestant verified(const start_function& start, method how, double slack = 1) const;

private:
    struct sampled_output {
        const array_state* array;
        std::vector<int64_t> places;
        std::vector<expectation> expected;
    };

    std::vector<sampled_output> outputs_;
    int copies_ = 1;
};

}  // namespace kittens::profiler::detail
