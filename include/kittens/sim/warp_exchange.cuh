// Instructions that move values between the lanes of a warp: shuffles, votes, ldmatrix, stmatrix and movmatrix.
#pragma once

#include <kittens/sim/scheduler.cuh>
#include <kittens/sim/shared_memory.cuh>

namespace kittens::detail::sim {

inline bool execute_nothing(warp_state& /*warp*/) { return true; }

inline bool execute_shuffle(warp_state& warp) {
    for (thread_state* lane : warp.lanes)
        lane->operands.result = warp.lanes[lane->operands.selector & 31]->operands.value;
    return true;
}

inline bool execute_vote(warp_state& warp) {
    uint32_t ballot = 0;
    for (const thread_state* lane : warp.lanes) ballot |= (lane->operands.value & 1) << lane->lane();
    for (thread_state* lane : warp.lanes) lane->operands.result = ballot & warp.alive;
    return true;
}

inline bool execute_elect(warp_state& warp) {
    for (thread_state* lane : warp.lanes) lane->operands.result = lane == &warp.first_lane() ? 1 : 0;
    return true;
}

/// An 8x8 matrix of 16-bit elements. In registers, lane 4r + q holds elements 2q and 2q + 1 of row r.
struct small_matrix {
    uint16_t rows[8][8];

    uint32_t word_of(int lane, bool transposed) const {
        const int row = lane / 4, col = lane % 4 * 2;
        return transposed ? rows[col][row] | uint32_t{rows[col + 1][row]} << 16
                          : rows[row][col] | uint32_t{rows[row][col + 1]} << 16;
    }
    void set_word_of(int lane, bool transposed, uint32_t word) {
        const int row = lane / 4, col = lane % 4 * 2;
        (transposed ? rows[col][row] : rows[row][col]) = static_cast<uint16_t>(word);
        (transposed ? rows[col + 1][row] : rows[row][col + 1]) = static_cast<uint16_t>(word >> 16);
    }
};

inline bool execute_movmatrix(warp_state& warp) {
    small_matrix matrix{};
    for (const thread_state* lane : warp.lanes) matrix.set_word_of(lane->lane(), false, lane->operands.value);
    for (thread_state* lane : warp.lanes) lane->operands.result = matrix.word_of(lane->lane(), true);
    return true;
}

// For ldmatrix and stmatrix, a lane's `value` is its row's address, and `selector` is 2 * count + transposed.
inline bool execute_ldmatrix(warp_state& warp) {
    const uint32_t form = warp.lanes[0]->operands.selector;
    for (uint32_t index = 0; index < form / 2; ++index) {
        small_matrix matrix{};
        for (int row = 0; row < 8; ++row) {
            const thread_state& lane = *warp.lanes[8 * index + row];
            memcpy(matrix.rows[row], use_shared(lane, access_kind::read, lane.operands.value, 16, 16), 16);
        }
        for (const thread_state* lane : warp.lanes) {
            static_cast<uint32_t*>(lane->operands.target)[index] = matrix.word_of(lane->lane(), form % 2 != 0);
        }
    }
    return true;
}

inline bool execute_stmatrix(warp_state& warp) {
    const uint32_t form = warp.lanes[0]->operands.selector;
    for (uint32_t index = 0; index < form / 2; ++index) {
        small_matrix matrix{};
        for (const thread_state* lane : warp.lanes) {
            matrix.set_word_of(lane->lane(), form % 2 != 0, lane->operands.source[index]);
        }
        for (int row = 0; row < 8; ++row) {
            const thread_state& lane = *warp.lanes[8 * index + row];
            memcpy(use_shared(lane, access_kind::write, lane.operands.value, 16, 16), matrix.rows[row], 16);
        }
    }
    return true;
}

inline constexpr collective warp_sync{"a warp's sync", false, execute_nothing};
inline constexpr collective shuffle{"a shuffle", false, execute_shuffle};
inline constexpr collective vote{"a vote", false, execute_vote};
inline constexpr collective election{"an election", false, execute_elect};
inline constexpr collective movmatrix{"movmatrix", true, execute_movmatrix};
inline constexpr collective ldmatrix{"ldmatrix", true, execute_ldmatrix};
inline constexpr collective stmatrix{"stmatrix", true, execute_stmatrix};

KITTENS_SIM_CALL uint32_t exchange(const collective& instruction, uint32_t value = 0, uint32_t selector = 0,
                                   const uint32_t* source = nullptr, void* target = nullptr) {
    lane_operands& operands = running->operands;
    operands.value = value;
    operands.selector = selector;
    operands.source = source;
    operands.target = target;
    converge(instruction);
    return operands.result;
}

}  // namespace kittens::detail::sim
