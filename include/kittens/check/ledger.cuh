// The ledger of a checked build. Every arrival and copy is entered before its instruction runs, so that a count which
// the hardware would answer with a fault or a hang becomes a finding first.
#pragma once

#include <kittens/check/events.cuh>
#include <kittens/check/stop.cuh>

namespace kittens::detail::check {

/// The ledger's page for the mbarrier at one address of one block. Without a page, nothing is audited.
class account {
public:
    KITTENS_DEVICE account(uint32_t address, int rank) : identity_(identity_of(address, rank)) {
        if (this_context().book == nullptr) return;
        KITTENS_ROLLED
        for (int probe = 0; probe < probes && entry_ == nullptr; ++probe) {
            ledger_entry& entry = candidate(identity_, probe);
            if (ptx::load_word(&entry.key) >> needed_bits == identity_) entry_ = &entry;
        }
    }

    /// Takes a page, from a block that has probably long gone.
    static KITTENS_DEVICE void open(uint32_t address, int needed, barrier_label label) {
        if (this_context().book == nullptr || needed > tally::max_arrivals) return;
        const uint64_t identity = identity_of(address, ptx::cluster_rank());
        KITTENS_ROLLED
        for (int probe = 0; probe < probes; ++probe) {
            ledger_entry& entry = candidate(identity, probe);
            const uint64_t owner = ptx::load_word(&entry.key) >> needed_bits;
            if (owner != identity && owner >> address_bits == identity >> address_bits) continue;
            take(entry, identity << needed_bits | needed, label);
            return;
        }
    }

    KITTENS_DEVICE void note_expectation(site where) const {
        if (entry_ == nullptr) return;
        entry_->expected_at = where;
        entry_->expected_by = ptx::thread_index() / 32;
    }

    KITTENS_DEVICE bool is_in_round(int parity) const {
        return entry_ != nullptr &&
               static_cast<int>(bit_cast<tally>(ptx::load_word(&entry_->counts)).parity) == parity &&
               ptx::load_word(&entry_->key) >> needed_bits == identity_;
    }

    /// Applies the event atomically. If it breaks a rule, or `found` is a fault already, the kernel stops.
    template <class Event>
    KITTENS_DEVICE void enter(Event&& event, site where, fault found = fault::none, int value = 0) const {
        const ledger_entry* page = entry_;
        uint64_t old = page != nullptr ? ptx::load_word(&page->counts) : 0;
        tally counts{};
        KITTENS_ROLLED
        while (page != nullptr) {
            const uint64_t key = ptx::load_word(&page->key);
            if (key >> needed_bits != identity_) {
                page = nullptr;
                break;
            }
            counts = bit_cast<tally>(old);
            if (found == fault::none) found = event.apply(counts, static_cast<int>(key & tally::max_arrivals));
            const auto changed = bit_cast<uint64_t>(counts);
            if (found != fault::none || changed == old) break;
            const uint64_t present = ptx::compare_and_swap(&entry_->counts, old, changed);
            if (present == old) break;
            old = present;
        }
        if (found != fault::none) stop_at(page, counts, found, where, value);
    }

    /// Called by the block's last thread: no copy or release that nobody waited for may be left.
    static KITTENS_DEVICE void close_all(uint64_t block) {
        KITTENS_ROLLED
        for (const ledger_entry& entry : ledger_of(block).entries) {
            const auto counts = bit_cast<tally>(ptx::load_word(&entry.counts));
            if ((counts.issued == 0 && counts.arrived == 0) || counts.seen != 0) continue;
            if (ptx::load_word(&entry.key) >> (needed_bits + address_bits) != (block & block_mask)) continue;
            const bool is_release = entry.label.use == barrier_use::ring_empty;
            if (counts.issued == 0 && !is_release) continue;
            stop_at(&entry, counts, is_release ? fault::leftover_release : fault::early_exit, {}, 0);
        }
    }

private:
    static constexpr int needed_bits = 12, address_bits = 15, probes = 8;
    static constexpr uint64_t block_mask = ~uint64_t{0} >> (needed_bits + address_bits);

    static KITTENS_DEVICE uint64_t identity_of(uint32_t address, int rank) {
        return (block_number(rank) & block_mask) << address_bits | address / 8 % (1 << address_bits);
    }

    static KITTENS_DEVICE ledger_entry& candidate(uint64_t identity, int probe) {
        const uint32_t scattered = static_cast<uint32_t>(identity % (1 << address_bits)) * 0x9E3779B9u >> 25;
        return ledger_of(identity >> address_bits).entries[(scattered + probe) % block_ledger::entry_count];
    }

    /// The key changes before the counts, and `enter` reads them in the other order, so that a former owner that is
    /// still running never takes the new counts for its own.
    static KITTENS_DEVICE void take(ledger_entry& entry, uint64_t key, barrier_label label) {
        while (true) {
            const uint64_t old = ptx::load_word(&entry.counts);
            tally fresh{};
            fresh.previous_seen = 1;
            fresh.generation = bit_cast<tally>(old).generation + 1;
            entry.key = key;
            entry.label = label;
            entry.expected_at = {};
            if (ptx::compare_and_swap(&entry.counts, old, bit_cast<uint64_t>(fresh)) == old) return;
        }
    }

    [[noreturn]] static KITTENS_DEVICE void stop_at(const ledger_entry* page, tally counts, fault kind, site where,
                                                    int value) {
        finding* const found = begin_finding(where, value);
        if (found != nullptr && page != nullptr) {
            found->needed = static_cast<int>(page->key & tally::max_arrivals);
            found->counts = counts;
            found->use = page->label.use;
            found->stage = page->label.stage;
            found->expected_by = page->expected_by;
            copy_text(found->name, page->label.name);
            copy_site(found->expected_at, page->expected_at);
        }
        stop(found, kind);
    }

    uint64_t identity_;
    ledger_entry* entry_ = nullptr;
};

}  // namespace kittens::detail::check
