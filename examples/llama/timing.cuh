// Times decoding against one long read, which is all that a step would take if nothing but its bytes counted.
#pragma once

#include "weights.cuh"

#include <algorithm>
#include <chrono>

namespace llama {

/// Values from `mean - spread` to `mean + spread`.
struct random_kernel {
    using team = warps<8>;
    struct shared {};

    bf16* to;
    int64_t count;
    float mean, spread;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        const block me = this_block();
        for (int64_t i = me.index().x * team::threads + me.thread(); i < count; i += me.grid().x * team::threads) {
            uint64_t bits = reinterpret_cast<uintptr_t>(to + i) * 0x9E3779B97F4A7C15;
            bits = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15;
            to[i] = bf16(mean + spread * (static_cast<float>(bits >> 40) * 0x1p-23f - 1));
        }
    }
};

inline void fill_randomly(const std::string& /*name*/, const std::vector<int64_t>& shape, bf16* to) {
    const bool is_norm = shape.size() == 1;
    const int64_t count = shape[0] * (is_norm ? 1 : shape[1]);
    const random_kernel kernel{to, count, is_norm ? 1.0f : 0.0f, std::sqrt(3.0f / static_cast<float>(shape.back()))};
    check(launch(kernel, {.blocks = {static_cast<int>(std::min<int64_t>(ceil_div(count, 4096), 4096))}}));
}

/// Each block reads 32 KiB with TMA, and several fit on an SM.
struct read_kernel {
    using team = warps<1>;
    using piece = shared_vector<bf16, 16384>;
    struct shared {
        piece values;
        semaphore<> landed{"values"};
    };

    const bf16* from;

    KITTENS_DEVICE void operator()(shared& memory) const {
        elect(this_block(), [&](const issuer& me) {
            memory.landed.expect_bytes(me, piece::bytes);
            tma::load(me, memory.values, from + int64_t{piece::size} * this_block().index().x, memory.landed);
        });
        memory.landed.wait(0);
    }
};

/// The median of 5 times, each the mean of `count` calls in a row.
inline double seconds_of(const std::function<void()>& call, int count) {
    std::vector<double> times;
    for (int round = 0; round < 5; ++round) {
        check(synchronize());
        const auto began = std::chrono::steady_clock::now();
        for (int i = 0; i < count; ++i) call();
        check(synchronize());
        times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count() / count);
    }
    std::ranges::sort(times);
    return times[2];
}

constexpr int steps_per_round = 8, timed_steps = 5 * steps_per_round;

inline void time_decoding(const config& sizes, const weights& model, int batch, int context,
                          const std::function<void()>& decode) {
    int64_t bytes = model.head.bytes;
    for (const layer& at : model.layers) {
        bytes += at.qkv.bytes + at.out.bytes + at.gate_up.bytes + at.down.bytes;
        bytes += int64_t{4} * batch * (context + timed_steps / 2) * sizes.kv_heads * sizes.head_dim;
    }
    const double step = seconds_of(decode, steps_per_round);

    arena memory;
    const int pieces = static_cast<int>(ceil_div(bytes, read_kernel::piece::bytes));
    const auto as_many = memory.make<bf16>({int64_t{pieces} * read_kernel::piece::size});
    fill_randomly("", {1, as_many.extents[0]}, as_many.data);
    const double read = seconds_of([&] { check(launch(read_kernel{as_many.data}, {.blocks = {pieces}})); }, 4);
    printf("A step takes %.0f us for %.2f GB of weights and cache: %.0f tokens/s, and %.1f%% of one read's %.2f TB/s\n",
           1e6 * step, 1e-9 * bytes, batch / step, 100 * read / step, 1e-12 * bytes / read);
}

}  // namespace llama
