#include <kittens/base/math.cuh>
#include <tools/profiler/core/bench.cuh>

#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>
#include <thread>

namespace kittens::profiler::detail {
namespace {

constexpr int most_copies = 512;

std::vector<float> pool_of(normal distribution) {
    static const std::vector<float> standard = [] {
        std::mt19937_64 random;
        std::normal_distribution<float> draw;
        std::vector<float> values(device::pool_size);
        for (float& value : values) value = draw(random);
        return values;
    }();
    std::vector<float> pool = standard;
    for (float& value : pool) value = distribution.mean + distribution.deviation * value;
    return pool;
}

indices unflattened(int64_t flat, const indices& extents) {
    indices index(extents.size());
    for (size_t axis = extents.size(); axis-- > 0; flat /= extents[axis]) index[axis] = flat % extents[axis];
    return index;
}

/// The first element, the last, and one at random from each of the equal runs between them.
std::vector<int64_t> sample_of(int64_t count, int samples, uint64_t seed) {
    std::vector<int64_t> places;
    if (samples == 0) return places;
    const int64_t run = ceil_div(count, samples);
    std::mt19937_64 random(seed);
    for (int64_t first = 0; first < count; first += run) {
        places.push_back(first + static_cast<int64_t>(random() % std::min(run, count - first)));
    }
    places.front() = 0;
    places.back() = count - 1;
    return places;
}

}  // namespace

std::vector<timing> race(const std::vector<contestant>& contestants, method how) {
    if (device::is_simulated()) how = {0, 0, 2};
    if (how.replays > 1) contestants[0].burst(3 * how.replays);  // until the clock has settled
    std::vector<std::vector<double>> samples(contestants.size());
    for (int round = 0; round < how.samples; ++round) {
        for (size_t turn = 0; turn < contestants.size(); ++turn) {
            const size_t index = (round + turn) % contestants.size();
            std::this_thread::sleep_for(std::chrono::milliseconds(how.rest_ms));
            samples[index].push_back(contestants[index].burst(how.replays) / how.replays / contestants[index].calls);
        }
    }
    std::vector<timing> times;
    for (std::vector<double>& own : samples) {
        std::sort(own.begin(), own.end());
        times.push_back({own[own.size() / 2], own.front(), own.back()});
    }
    return times;
}

bench::bench(const plan& described, uint64_t seed, bool rotates) {
    int64_t input_bytes = 1;
    for (const auto& array : described.arrays) {
        array->copy_bytes = round_up(array->count * size_of(array->type), 1024);
        if (array->used_as == array_state::use::input) input_bytes += array->copy_bytes;
    }
    if (rotates) copies_ = static_cast<int>(clamp(ceil_div(device::cold_bytes(), input_bytes), 1, most_copies));

    std::mt19937_64 seeds(seed);
    for (const auto& array : described.arrays) {
        const bool is_input = array->used_as == array_state::use::input;
        array->seed = seeds();
        array->memory = device::allocate(array->copy_bytes * (is_input ? copies_ : 1));
        std::byte* const first = array->memory.get();
        if (array->used_as == array_state::use::table) device::copy(first, array->table.data(), array->count * 4);
        if (!is_input) continue;
        array->pool = pool_of(array->distribution);
        array->fill ? array->fill() : device::fill_from_pool(*array);
        for (int copy = 1; copy < copies_; ++copy)
            device::copy(first + copy * array->copy_bytes, first, array->copy_bytes);
    }
    for (const auto& array : described.arrays) {
        if (array->used_as != array_state::use::output) continue;
        sampled_output output{array.get(), {}, {}};
        for (const int64_t place : sample_of(array->count, array->samples, array->seed)) {
            const expectation expected = array->reference(unflattened(place, array->extents));
            if (std::isinf(expected.bound)) continue;
            output.places.push_back(place);
            output.expected.push_back(expected);
        }
        outputs_.push_back(output);
    }
}

int64_t bench::compared() const {
    int64_t count = 0;
    for (const sampled_output& output : outputs_) count += std::ssize(output.places);
    return count;
}

void bench::poison_outputs() const {
    for (const sampled_output& output : outputs_) {
        device::fill_bytes(output.array->memory.get(), 0xFF, output.array->copy_bytes);
    }
}

void bench::check_outputs(double slack) const {
    for (const sampled_output& output : outputs_) {
        const device::scan_result found = device::scan(*output.array, output.places);
        std::ostringstream text;
        text << "wrong result: output " << &output - outputs_.data();
        if (found.bad_row >= 0) {
            text << " has an element in row " << found.bad_row << " that is NaN or was not written";
            throw std::runtime_error(text.str());
        }
        for (size_t index = 0; index < output.places.size(); ++index) {
            const auto [value, bound] = output.expected[index];
            if (found.values[index] == value || std::abs(found.values[index] - value) <= slack * bound) continue;
            text << " at ";
            for (const int64_t at : unflattened(output.places[index], output.array->extents)) text << '[' << at << ']';
            text << " is " << found.values[index] << ", not " << value << " +- " << slack * bound;
            throw std::runtime_error(text.str());
        }
    }
}

contestant bench::verified(const start_function& start, method how, double slack) const {
    int rounds = 1;
    if (!device::is_simulated()) {
        const int calls = std::min(copies_, 8);
        const device::replay probe = device::record(start, calls, copies_);
        probe(1);  // the first run uploads the graph
        rounds = std::max(1, static_cast<int>(std::lround(how.burst_us * calls / copies_ / std::max(probe(1), 1.0))));
    }
    contestant made{device::record(start, rounds * copies_, copies_), rounds * copies_};
    poison_outputs();
    made.burst(1);
    check_outputs(slack);
    return made;
}

}  // namespace kittens::profiler::detail
