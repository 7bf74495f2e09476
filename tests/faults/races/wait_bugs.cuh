// Waits between blocks that never end, and accesses that come before the dependency wait.
#pragma once

#include <tests/faults/races/scene.cuh>

namespace kittens::faults {

inline status circle_of_waits(bool planted, tensors* t) {
    return run<nothing, warps<1>>(3, [=](nothing&) {
        once([&](const issuer& me) {
            const global_counter mine{t->counts + my_block()}, next{t->counts + (my_block() + 1) % 3};
            if (!planted) mine.raise(me);
            next.wait_for(me, 1);  // <-
            if (planted) mine.raise(me);
        });
    });
}

inline status barrier_of_more_blocks_than_fit(bool planted, tensors* t) {
    const int blocks = sim::sm_count() + (planted ? 1 : 0);
    return run<nothing, warps<1>>(blocks, [=](nothing&) {
        once([&](const issuer& me) {
            const global_counter arrived{t->counts};
            arrived.raise(me);
            arrived.wait_for(me, blocks);  // <-
        });
    });
}

inline status spin_on_a_flag_that_nobody_sets(bool planted, tensors* t) {
    return run<nothing, warps<1>>(2, [=](nothing&) {
        if (my_block() == 0) atomic_add(t->counts + (planted ? 1 : 0), 1);
        while (atomic_add(t->counts, 0) == 0) continue;  // <-
    });
}

inline status spin_on_an_ordinary_read(bool planted, tensors* /*t*/) {
    struct storage {
        shared_vector<int, 1> flag;
    };
    return run<storage>(1, [=](storage& s) {
        if (my_thread() == 0) s.flag.set(0, 0);
        sync(this_block());
        if (my_thread() == 0) s.flag.set(0, 1);  // <-
        if (!planted) sync(this_block());
        while (my_thread() == 32 && s.flag.get(0) == 0) continue;  // <-
    });
}

/// The launch before those below. It reads `in` and writes `partial`.
inline status produce(tensors* t) {
    return run(1, [=](nothing&) {
        allow_dependent_launch();
        t->partial[0][my_thread()] = t->in[my_thread()] + 1;  // <-
    });
}

inline status read_before_the_wait(bool planted, tensors* t) {
    KITTENS_TRY(produce(t));
    return run_early([=](nothing&) {
        const float early = (planted ? t->partial[0] : t->in)[my_thread()];  // <-
        wait_for_prior_launch();
        t->out[0][my_thread()] = early;
    });
}

inline status write_before_the_wait(bool planted, tensors* t) {
    KITTENS_TRY(produce(t));
    return run_early([=](nothing&) {
        (planted ? t->in : t->out[0])[my_thread()] = 2;  // <-
        wait_for_prior_launch();
    });
}

inline status load_before_the_wait(bool planted, tensors* t) {
    KITTENS_TRY(produce(t));
    return run_early<row_storage>([=](row_storage& s) {
        once([&](const issuer& me) {
            s.landed.expect_bytes(me, row::bytes);
            if (!planted) wait_for_prior_launch();
            tma::load(me, s.values, t->partial[0], s.landed);  // <-
            wait_for_prior_launch();
        });
        s.landed.wait(0);
    });
}

inline status only_one_thread_waits(bool planted, tensors* t) {
    KITTENS_TRY(produce(t));
    return run_early([=](nothing&) {
        if (my_thread() == 0) wait_for_prior_launch();
        if (!planted) sync(this_block());
        t->out[0][my_thread()] = t->partial[0][my_thread()];  // <-
    });
}

/// The launch between lets the third start before it has waited for the first.
inline status read_from_two_launches_back(bool planted, tensors* t) {
    KITTENS_TRY(produce(t));
    KITTENS_TRY(run_early([=](nothing&) {
        if (planted) allow_dependent_launch();
        wait_for_prior_launch();
        allow_dependent_launch();
    }));
    return run_early([=](nothing&) {
        t->out[0][my_thread()] = t->partial[0][my_thread()];  // <-
        wait_for_prior_launch();
    });
}

inline status nobody_waits(bool planted, tensors* /*t*/) {
    return run_early([=](nothing&) {
        if (!planted && my_thread() == 0) wait_for_prior_launch();
    });
}

struct reads_in_prepare {
    using team = warps<1>;
    using shared = nothing;
    const float* from;
    float* to;

    KITTENS_DEVICE void prepare(const issuer& /*me*/) const { *to = *from; }  // <-
    KITTENS_DEVICE void operator()(shared& /*unused*/) const {}
};

inline status read_in_prepare(bool planted, tensors* t) {
    KITTENS_TRY(produce(t));
    return launch(reads_in_prepare{t->partial[0], t->out[0]}, {.blocks = {1}, .dependent = planted});
}

}  // namespace kittens::faults
