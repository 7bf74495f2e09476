// What threads learn of each other's accesses from signals, meetings and fences, and what they may conclude from it.
#pragma once

#include <kittens/sim/machine.cuh>

namespace kittens::detail::sim {

template <class Visit>
void for_each_live_lane(const warp_state& warp, Visit&& visit) {
    for (uint32_t lanes = warp.alive; lanes != 0; lanes &= lanes - 1) visit(*warp.lanes[__builtin_ctz(lanes)]);
}

inline agent agent_of(const warp_state& warp) { return agent::of_warp(warp.who.block, warp.index()); }
inline agent agent_of(const thread_state& thread) {
    return agent::of_thread(thread.warp->who.block, thread.warp->index(), thread.lane());
}

/// Makes what follows distinguishable from what a signal or a fence has just covered.
inline void tick(thread_state& me) {
    me.clock.move_to(me.clock.now() + 1);
    me.warp->latest_time = std::max(me.warp->latest_time, me.clock.now());
}

/// A release by one thread: adds all that it has done and seen to `signal`.
KITTENS_SIM_CALL void release_into(vector_clock& signal, thread_state& me) {
    signal.join(me.clock.others);
    signal.raise(agent_of(*me.warp), me.clock.of_warp);
    signal.raise(agent_of(me), me.clock.of_self);
    tick(me);
}

/// A release by a warp whose lanes have just met.
inline void release_into(vector_clock& signal, const warp_state& warp) {
    signal.join(warp.first_lane().clock.others);
    signal.raise(agent_of(warp), warp.first_lane().clock.of_warp);
}

/// Gives the thread's clock the change that `apply` makes, unless another lane has worked that out already.
template <class Apply>
void change_clock(thread_state& me, clock_change& last, const vector_clock& operand, Apply&& apply) {
    if (me.clock.others != last.before || operand != last.operand) {
        last = {me.clock.others, operand, me.clock.others};
        apply(last.after);
    }
    me.clock.others = last.after;
}

KITTENS_SIM_CALL void acquire(thread_state& me, const vector_clock& signal) {
    change_clock(me, me.warp->last_join, signal, [&](vector_clock& clock) { clock.join(signal); });
}

/// The loader's loads have finished by the time that `user`, which is itself or a lane that it has met, gets here.
inline void finish_loads(const thread_state& loader, const thread_state& user) {
    if (loader.unfinished_loads) *std::exchange(loader.unfinished_loads, {}) = {user.lane(), user.clock.now()};
}
inline void finish_loads(const thread_state& me) { finish_loads(me, me); }
inline void finish_loads(const warp_state& warp) {
    for_each_live_lane(warp, [&](const thread_state& lane) { finish_loads(lane, warp.first_lane()); });
}

inline milestone fenced_in(memory_space space) {
    return space == memory_space::shared ? &times::fenced_shared : &times::fenced_global;
}

KITTENS_SIM_ENTRY void fence_proxies(memory_space space) {
    thread_state& me = *running;
    const bool is_shared = space == memory_space::shared;
    const milestone fenced = fenced_in(space);
    change_clock(me, me.warp->last_fence[is_shared ? 0 : 1], {}, [&](vector_clock& clock) {
        clock.fence(fenced, is_shared ? me.block->cluster->serials : block_range{});
    });
    me.clock.of_warp.*fenced = me.clock.of_warp.visible;
    me.clock.of_self.*fenced = me.clock.now();
    if (is_shared) finish_loads(me);
    tick(me);
}

/// Brings the lanes to one time, for an access that they make together.
inline void align_lanes(const warp_state& warp) {
    for_each_live_lane(warp, [&](thread_state& lane) { lane.clock.move_to(warp.latest_time); });
}

/// Lanes that have exchanged values are past their earlier reads, but have published nothing.
KITTENS_SIM_CALL void end_accesses(warp_state& warp) {
    const uint32_t time = warp.latest_time++;
    warp.has_open_accesses = false;
    for_each_live_lane(warp, [&](thread_state& lane) {
        lane.clock.of_warp.ended = time;
        lane.clock.move_to(time + 1);
    });
}

/// After a barrier, each lane knows what any of them did or knew.
KITTENS_SIM_CALL void meet(warp_state& warp) {
    const uint32_t time = warp.latest_time++;
    warp.has_open_accesses = false;
    vector_clock others;
    const vector_clock* joined = &others;
    times of_warp, of_all{time, time, never, never};
    for_each_live_lane(warp, [&](const thread_state& lane) {
        if (lane.clock.others != *joined) others.join(*(joined = &lane.clock.others));
        of_warp = of_warp.joined(lane.clock.of_warp);
        of_all.fenced_shared = std::min(of_all.fenced_shared, lane.clock.of_self.fenced_shared);
        of_all.fenced_global = std::min(of_all.fenced_global, lane.clock.of_self.fenced_global);
    });
    of_warp = of_warp.joined(of_all);
    for_each_live_lane(warp, [&](const thread_state& lane) {
        const times fenced{0, 0, lane.clock.of_self.fenced_shared, lane.clock.of_self.fenced_global};
        if (!of_warp.covers(fenced)) others.raise(agent_of(lane), fenced);
    });
    for_each_live_lane(warp, [&](thread_state& lane) {
        if (lane.clock.others != others) lane.clock.others = others;
        lane.clock.of_warp = of_warp;
        lane.clock.move_to(time + 1);
    });
}

// Each of these gives the lanes whose part in the earlier access is not known to have passed the milestone.

/// By program order and the warp's own meetings, for the thread `me` acting with the lanes `mine`.
inline uint32_t lanes_unknown_in_warp(const touch& earlier, milestone stage, const thread_state& me, uint32_t mine) {
    const access& done = *earlier.by;
    if (done.time == never || !done.by.is(me.warp->who)) return earlier.lanes;
    if (me.clock.of_warp.*stage >= done.time) return 0;
    if (me.clock.of_self.*stage < done.time) return earlier.lanes;
    const bool took_part = done.is_joint() && (!modifies(earlier.what) || (earlier.lanes & mine) == mine);
    return took_part ? 0 : earlier.lanes & ~mine;
}

/// By what the clock has been told, of the `lanes` that are still in question.
KITTENS_SIM_CALL uint32_t lanes_unknown_to(const vector_clock& clock, const touch& earlier, milestone stage,
                                           uint32_t lanes) {
    const access& done = *earlier.by;
    if (clock.has_passed(stage, done.on_barrier)) return 0;
    if (clock.has_passed(stage, {agent::of_warp(done.by.block, done.by.warp), done.time})) return 0;
    const bool any_lane_will_do = done.is_joint() && !modifies(earlier.what);
    for (uint32_t left = any_lane_will_do ? ~0u : lanes; left != 0 && lanes != 0; left &= left - 1) {
        const int lane = __builtin_ctz(left);
        if (!clock.has_passed(stage, {agent::of_thread(done.by.block, done.by.warp, lane), done.time})) continue;
        lanes &= any_lane_will_do ? 0 : ~(1u << lane);
    }
    return lanes;
}

/// By all that the thread knows.
inline uint32_t lanes_unknown(const touch& earlier, milestone stage, const thread_state& me, uint32_t mine) {
    const uint32_t lanes = lanes_unknown_in_warp(earlier, stage, me, mine);
    return lanes == 0 ? 0 : lanes_unknown_to(me.clock.others, earlier, stage, lanes);
}

inline bool has_passed(const touch& earlier, milestone stage, const thread_state& me) {
    return lanes_unknown(earlier, stage, me, me.lane_bit()) == 0;
}

inline bool has_happened(const actor& warp, lane_time when, const thread_state& me) {
    if (when.time == never) return false;
    if (warp.is(me.warp->who) && (when.lane == me.lane() || me.clock.of_warp.ended >= when.time)) return true;
    const vector_clock& known = me.clock.others;
    return known.has_passed(&times::ended, {agent::of_warp(warp.block, warp.warp), when.time}) ||
           known.has_passed(&times::ended, {agent::of_thread(warp.block, warp.warp, when.lane), when.time});
}

/// A thread of the block, exited or not, that knows the access to have passed the milestone; or null.
KITTENS_SIM_CALL const thread_state* find_witness(const touch& earlier, milestone stage, const block_state& block) {
    for (int index = 0; index < block.warp_count; ++index) {
        const warp_state& warp = block.warps[index];
        const vector_clock* asked = nullptr;
        for (const thread_state* lane : warp.lanes) {
            if (asked != nullptr && *asked == lane->clock.others && !earlier.by->by.is(warp.who)) continue;
            if (has_passed(earlier, stage, *lane)) return lane;
            asked = &lane->clock.others;
        }
    }
    return nullptr;
}

}  // namespace kittens::detail::sim
