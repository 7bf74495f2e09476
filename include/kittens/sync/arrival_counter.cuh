// Finding the last of several blocks to finish, so that it can combine their results and none has to wait.
#pragma once

#include <kittens/check/require.cuh>
#include <kittens/exec/issuer.cuh>

namespace kittens {

/// A word of global memory that needs no clearing, so it can lie in a workspace that holds anything. Each party calls
/// `open` and then `arrive`, once in a launch.
///
/// The word counts only while its high bits are a tag, which the last arrival removes. The tag is made of NaNs whose
/// payloads no instruction produces; 64 random bits would pass for an open counter once in 2^52.
struct arrival_counter {
    static constexpr int most_parties = 4095;

    uint64_t* word;

    /// Takes up to two trips to L2, so call it well before `arrive`.
    KITTENS_DEVICE void open(const issuer& /*me*/, KITTENS_CALLER) const {
        detail::check::at(where);
        const uint64_t found = detail::ptx::load_relaxed(word);
        if (!is_open(found)) detail::ptx::compare_and_swap_relaxed(word, found, tag);
    }

    /// True for the last of `parties`, which then sees what each of them wrote or saw before its `arrive`: a scope's
    /// writes after a `sync`, and TMA's after `tma::wait_for_writes`.
    KITTENS_DEVICE bool arrive(const issuer& /*me*/, int parties, KITTENS_CALLER) const {
        require(parties >= 1 && parties <= most_parties, "parties", parties, "it must be from 1 to 4095", where);
        detail::check::at(where);
        const uint64_t before = detail::ptx::add_acquire_release(word, 1);
        require(is_open(before), "the counter", static_cast<int64_t>(before), "each party must open it first", where);
        const bool is_last = before + 1 == tag + parties;
        if (is_last) detail::ptx::store_relaxed(word, 0);
        return is_last;
    }

    /// In one trip to L2, and with no `open`: if all the others have arrived, it is the last `arrive` and gives true.
    /// Otherwise it changes nothing. A party that comes last can so keep its own result in registers.
    KITTENS_DEVICE bool arrive_if_last(const issuer& /*me*/, int parties, KITTENS_CALLER) const {
        detail::check::at(where);
        const bool is_last = detail::ptx::load_acquire(word) == tag + parties - 1;
        if (is_last) detail::ptx::store_relaxed(word, 0);
        return is_last;
    }

private:
    static constexpr uint64_t tag = 0x7FA5'FFB3'7FC9'F000;
    static KITTENS_DEVICE bool is_open(uint64_t value) { return value - tag <= most_parties; }
};

}  // namespace kittens
