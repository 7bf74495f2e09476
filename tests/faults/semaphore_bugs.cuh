// Bugs in pipelines built by hand from semaphores.
#pragma once

#include <tests/faults/planted.cuh>

namespace kittens::faults {

/// Loads piece after piece through one buffer. `Bug` overrides the part that it gets wrong.
template <class Bug>
struct one_buffer : arguments {
    using team = warps<4>;
    struct shared {
        buffer values;
        semaphore<> landed{"landed"};
    };

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup all = this_warpgroup();
        for (int step = 0; step < steps; ++step) {
            planted ? Bug::expect(all, s.landed) : correct::expect(all, s.landed);
            elect(all, [&](const issuer& me) { tma::load(me, s.values, in + step * piece, s.landed); });
            sync(all);
            planted ? Bug::await(s.landed, step) : correct::await(s.landed, step);
            emit(all, s.values, step);
            sync(all);
        }
    }

    struct correct {
        static KITTENS_DEVICE void expect(warpgroup all, semaphore<>& landed) {
            elect(all, [&](const issuer& me) { landed.expect_bytes(me, buffer::bytes); });
        }
        static KITTENS_DEVICE void await(semaphore<>& landed, int step) { landed.wait(step); }
    };
};
using correct_steps = one_buffer<void>::correct;

/// The public interface does not compile this, so it goes underneath.
struct whole_warp_expects : correct_steps {
    static KITTENS_DEVICE void expect(warpgroup all, semaphore<>& landed) {
        if (all.my_warp().index() == 0) detail::barrier_of(landed).expect(buffer::bytes, detail::site::here());
        sync(all);
    }
};

struct every_warp_expects : correct_steps {
    static KITTENS_DEVICE void expect(warpgroup all, semaphore<>& landed) {
        elect(all.my_warp(), [&](const issuer& me) { landed.expect_bytes(me, buffer::bytes); });
        sync(all);
    }
};

struct issues_too_few_bytes : correct_steps {
    static KITTENS_DEVICE void expect(warpgroup all, semaphore<>& landed) {
        elect(all, [&](const issuer& me) { landed.expect_bytes(me, 2 * buffer::bytes); });
    }
};

struct issues_too_many_bytes : correct_steps {
    static KITTENS_DEVICE void expect(warpgroup all, semaphore<>& landed) {
        elect(all, [&](const issuer& me) { landed.expect_bytes(me, piece); });
    }
};

struct never_expects : correct_steps {
    static KITTENS_DEVICE void expect(warpgroup /*all*/, semaphore<>& /*landed*/) {}
};

struct keeps_one_phase : correct_steps {
    static KITTENS_DEVICE void await(semaphore<>& landed, int /*step*/) { landed.wait(0); }
};

struct counts_phases_from_one : correct_steps {
    static KITTENS_DEVICE void await(semaphore<>& landed, int step) { landed.wait(step + 1); }
};

struct never_waits : correct_steps {
    static KITTENS_DEVICE void await(semaphore<>& /*landed*/, int /*step*/) {}
};

/// Each warp fills a quarter of the buffer and arrives, but the last forgets to.
struct arrival_missing : arguments {
    using team = warps<4>;
    struct shared {
        buffer values;
        semaphore<4> filled{"filled"};
    };

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup all = this_warpgroup();
        s.values.set(127 - all.thread(), in[127 - all.thread()]);
        sync(all.my_warp());
        if (!planted || all.my_warp().index() < 3) elect(all.my_warp(), [&](const issuer& me) { s.filled.arrive(me); });
        s.filled.wait(0);
        emit(all, s.values, 0);
        copy_rest(all, 1);
    }
};

/// The semaphore counts one arrival for the warpgroup, and gets one from each warp.
struct every_warp_arrives : arguments {
    using team = warps<4>;
    struct shared {
        semaphore<1> done{"done"};
    };

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup all = this_warpgroup();
        copy_rest(all, 0);
        const auto arrive = [&](const issuer& me) { s.done.arrive(me); };
        planted ? elect(all.my_warp(), arrive) : elect(all, arrive);
        sync(all);
        s.done.wait(0);
    }
};

/// Prefetches one piece more than it waits for.
struct exits_during_load : arguments {
    using team = warps<4>;
    struct shared {
        buffer values;
        semaphore<> landed{"landed"};
    };

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup all = this_warpgroup();
        copy_rest(all, 0);
        elect(all, [&](const issuer& me) {
            s.landed.expect_bytes(me, buffer::bytes);
            tma::load(me, s.values, in, s.landed);
        });
        if (!planted) s.landed.wait(0);
    }
};

}  // namespace kittens::faults
