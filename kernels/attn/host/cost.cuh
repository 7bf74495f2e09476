// A model of what attention costs, in SM cycles, and the choice of the cheapest way to run one configuration.
#pragma once

#include <kittens/kernels/attn/host/scratch.cuh>

#include <cmath>

namespace kittens::kernels {

/// How one configuration runs one problem.
struct attention_strategy {
    /// Infinite if it cannot.
    double cycles = HUGE_VAL;
    int packed_heads = 1;
    attention_schedule::order order = attention_schedule::order::even;
    bool splits = false;
    /// Into how many parts each tile is cut if they are dealt out, and otherwise how many are likely.
    int parts = 1;
    /// Whether the parts are merged by a launch of their own.
    bool merges_later = true;
    /// As decoding does.
    bool reads_keys_once = false;
    /// Of equal shares.
    int groups = 0, group_size = 1;
};

/// What the host must know of a variant.
struct variant_traits {
    bool packs_heads = true;
    /// Whether it leaves out blocks, so that the host cannot tell what a tile costs.
    bool skips_blocks = false;
};

/// One step of all the consumers.
inline double step_cycles(attention_config config, attention_kind kind) {
    // For each key, a warpgroup needs the tensor cores for dim / 16 cycles, and nearly 6 for its softmax. Two
    // warpgroups overlap one's softmax with the other's only in part, and one alone hardly at all.
    const int consumers = config.tile_q / 64;
    const double tensor_cycles = (config.head_dim + config.value_dim) * size_of(kind.q) / 60.0;
    const double key_cycles = consumers == 1 ? tensor_cycles + 6 : std::max(tensor_cycles, consumers == 3 ? 5.9 : 7.1);
    const double sharing = config.cluster == 2 ? 0.98 : 1;  // fewer reads of L2 leave power for a faster clock
    const double widening = widens(kind) && !has_converter(config, kind) ? 1.3 : 1;  // the producer falls behind
    return consumers * config.tile_k * (key_cycles + tensor_cycles / 100) * sharing * widening;
}

/// The fewest steps that repay a partial result.
inline int shortest_part_steps(attention_config config) {
    return ceil_div(config.tile_q == 64 ? 128 : 512, config.tile_k);
}

/// Of one configuration and one packing of heads. Lengths that only the device knows are taken to be equal.
class attention_costs {
    using order = attention_schedule::order;

public:
    attention_costs(const attention_problem& problem, attention_config config, int packed_heads, variant_traits variant)
        : problem_(problem),
          config_(config),
          variant_(variant),
          packed_heads_(packed_heads),
          tiling_(tiling_of(problem, config, packed_heads)),
          workers_(problem.where.clusters_of(config.cluster)),
          tiles_(static_cast<double>(most_tiles(problem, tiling_))),
          queries_(1.0 * problem.tokens(problem.batch.queries) / problem.batch.size),
          keys_(1.0 * problem.tokens(problem.batch.keys) / problem.batch.size),
          step_(step_cycles(config, problem.kind)) {
        const auto steps_up_to = [&](double end_query) {
            return tiling_.steps(
                static_cast<int>(problem.is_ramp() ? std::min(end_query + keys_ - queries_, keys_) : keys_));
        };
        most_steps_ = steps_up_to(queries_);
        mean_steps_ = (steps_up_to(std::min<double>(tiling_.queries.value(), queries_)) + most_steps_) / 2;
        if (tiling_.reach < keys_ / 2) {  // a window's ends seldom lie where blocks do
            const int grain = std::gcd(tiling_.queries.value(), config.tile_k);
            most_steps_ = mean_steps_ = 1 + 1.0 * (round_up(tiling_.reach, grain) - grain) / config.tile_k;
        }
    }

    /// `slots` is 0 if the keys must not be split.
    attention_strategy cheapest(int slots) const {
        if (tiles_ > max_tiles) return {};
        // Several contexts are likely to be uneven, and equal shares cut no tile that need not be cut.
        const bool has_shares = suits_shares() && (slots > 0 || (problem_.has_tables() && most_steps_ <= 4));
        if (has_shares && problem_.has_tables() && problem_.batch.size > 1) return shared(slots > 0);
        attention_strategy best = problem_.has_tables() ? planned(slots > 0) : attention_strategy{};
        const auto consider = [&](const attention_strategy& next) { best = next.cycles < best.cycles ? next : best; };
        if (has_shares) consider(shared(true));
        if (problem_.has_tables() &&
            !(knows_tiles() && !variant_.skips_blocks && (problem_.batch.size == 1 || tiles_ <= workers_))) {
            return best;
        }
        consider(dealt(1));
        for (int waves = 1; waves <= 4 && config_.cluster == 1; ++waves) {
            const int parts = std::min(static_cast<int>(std::min(waves * workers_, slots) / tiles_), most_parts());
            if (parts > 1) consider(dealt(parts));
        }
        return best;
    }

private:
    static constexpr double planning = 7000, sharing = 3000, merging = 4000, bytes_per_cycle = 1800;

    bool knows_tiles() const { return !problem_.batch.queries.is_packed() || problem_.batch.size == 1; }
    int most_parts() const { return ceil_div(static_cast<int>(most_steps_), shortest_part_steps(config_)); }

    double task_cycles(double steps) const { return (config_.tile_q == 192 ? 3000 : 1200) + steps * step_; }
    double bytes_per_key() const { return (problem_.dim + problem_.value_dim) * size_of(problem_.kind.kv); }
    /// A packed batch's decoding tiles wait for memory in any configuration, so its prefill must decide.
    double balanced() const {
        const double singles = knows_tiles() ? 0 : problem_.batch.size - 1;
        const double reading = config_.tile_k * problem_.kv_heads * bytes_per_key() / bytes_per_cycle;
        const double waiting = std::max(reading - tiling_.head_groups * step_ / workers_, 0.0);
        return tiles_ / workers_ * task_cycles(mean_steps_) + singles * mean_steps_ * waiting;
    }
    /// To write one part for each worker, and read it back.
    double part_cycles() const {
        return 40 * std::min(queries_ * packed_heads_, 1.0 * config_.tile_q) * problem_.value_dim / 128;
    }

    attention_strategy strategy(order kind, double arithmetic, double other = 0) const {
        const double keys = std::min<double>(keys_, problem_.reach(static_cast<int>(queries_)));
        const double memory = keys * problem_.batch.size * problem_.kv_heads * bytes_per_key() / bytes_per_cycle;
        return {std::max(arithmetic, memory) + 0.1 * std::min(arithmetic, memory) + other, packed_heads_, kind};
    }

    attention_strategy dealt(int parts) const {
        const double waves = tiles_ * parts / workers_,
                     longest = task_cycles(parts > 1 ? std::ceil(most_steps_ / parts) : most_steps_);
        const bool merges_later = waves > 1 || !merges_in_launch(parts);
        const double splitting =
            parts > 1 ? merging / (merges_later ? 1 : 2) + part_cycles() * std::max(waves, 1.0) : 0;
        // What a variant hides is not known here, and the ramp's pairs suit most such masks.
        attention_strategy result =
            problem_.is_ramp() || variant_.skips_blocks
                ? strategy(order::ramp, std::max(longest, waves * task_cycles(mean_steps_ / parts)), splitting)
                : strategy(order::even, std::ceil(waves) * longest, splitting);
        // Where the tiles hardly differ, a ramp has whole waves too.
        const double shortest = task_cycles((2 * mean_steps_ - most_steps_) / parts);
        result.cycles = std::max(result.cycles, std::ceil(waves) * shortest + splitting);
        result.splits = parts > 1, result.parts = parts, result.merges_later = merges_later;
        result.reads_keys_once = suits_shares();
        return result;
    }

    attention_strategy planned(bool can_split) const {
        const double split = std::max(1.15 * balanced(), task_cycles(shortest_part_steps(config_))) + 2 * part_cycles();
        const double whole = std::max(task_cycles(most_steps_), 1.03 * balanced());
        attention_strategy result =
            strategy(order::planned, can_split ? std::min(split, whole) : whole, planning + (can_split ? merging : 0));
        result.splits = can_split, result.parts = likely_parts();
        return result;
    }

    /// About one tile for each sequence and group of heads, with no long prompt hiding among them: workers far apart in
    /// it would share nothing in L2.
    bool suits_shares() const {
        const attention_batch& batch = problem_.batch;
        const double most_steps = 1.0 * batch.size * tiling_.head_groups * tiling_.tiles(batch.queries.extent) *
                                  tiling_.steps(batch.keys.extent);
        return takes_shares(config_) && !variant_.skips_blocks && batch.size <= share_schedule::most_segments &&
               most_steps < 0x1p30 && queries_ <= tiling_.queries.value() &&
               (knows_tiles() || batch.queries.extent - batch.size <= 512);
    }

    attention_strategy shared(bool splits) const {
        // A group of 8 reads DRAM up to 9% faster than lone workers, which is worth leaving a few SMs idle.
        int group_size = std::gcd(tiling_.head_groups, 8);
        while (workers_ % group_size > workers_ / 16) group_size /= 2;
        int groups = workers_ / group_size;
        // A whole number of groups for each tile leaves each worker a single part.
        const int bundles = problem_.batch.size * (tiling_.head_groups / group_size),
                  aligned = groups / bundles * bundles;
        if (aligned >= 0.93 * groups) groups = aligned;
        const double share = tiles_ * task_cycles(most_steps_) / (groups * group_size);
        const double least = task_cycles(std::min<double>(most_steps_, shortest_part_steps(config_)));
        attention_strategy result =
            strategy(order::shares, std::max(share, least), sharing + (splits ? merging / 2 + part_cycles() : 0));
        result.splits = splits, result.parts = likely_parts();
        result.merges_later = !merges_in_launch(result.parts), result.reads_keys_once = true;
        result.groups = groups, result.group_size = group_size;
        return result;
    }

    /// A producer's four warps each merge a piece in one trip to L2, and another launch costs about four trips.
    bool merges_in_launch(int parts) const {
        const split_results splits(nullptr, nullptr, nullptr, 0, problem_.value_dim, parts);
        const int queries = static_cast<int>(std::min<double>(std::ceil(queries_), tiling_.queries.value()));
        return takes_shares(config_) && splits.pieces(queries * packed_heads_) <= 16;
    }

    int likely_parts() const {
        return std::min(most_parts(), static_cast<int>(std::ceil(std::max(workers_ / tiles_ - 0.5, 2.0))));
    }

    const attention_problem& problem_;
    attention_config config_;
    variant_traits variant_;
    int packed_heads_;
    attention_tiling tiling_;
    int workers_;
    double tiles_, queries_, keys_, step_, most_steps_ = 0, mean_steps_ = 0;
};

inline attention_strategy best_strategy(const attention_problem& problem, attention_config config, bool can_split,
                                        variant_traits variant = {}) {
    if (config.head_dim < problem.dim || config.value_dim < problem.value_dim) return {};
    if (config.cluster > 1 && (problem.has_tables() || problem.where.clusters_of(config.cluster) == 0)) return {};
    if (problem.is_empty()) return {.cycles = 0};
    attention_strategy best;
    int tried = 0;
    for (const int heads : packing_choices(problem)) {
        if (heads == std::exchange(tried, heads) || (heads > 1 && !variant.packs_heads)) continue;
        const int slots = can_split ? usable_slots(problem, slot_rows(problem, config, heads)) : 0;
        const attention_strategy next = attention_costs(problem, config, heads, variant).cheapest(slots);
        // Short sequences may hide in a packed batch, and cost less with more heads in a tile.
        if (next.cycles < best.cycles * (problem.batch.queries.is_packed() ? 1.01 : 0.99)) best = next;
    }
    return best;
}

}  // namespace kittens::kernels
