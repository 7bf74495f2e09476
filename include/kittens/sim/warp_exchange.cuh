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

/// Checks the access to one of a matrix's rows, which belongs to the lanes that hold its elements.
inline unsigned char* use_matrix_row(const warp_state& warp, int matrix, int row, bool transposed, effect what) {
    const thread_state& addresser = *warp.lanes[8 * matrix + row];
    const shared_range range = locate(addresser, addresser.operands.value, 16, 16);
    const uint32_t lanes = transposed ? 0x11111111u << row / 2 : 0xFu << 4 * row;
    const thread_state& last = *warp.lanes[31 - __builtin_clz(lanes)];
    touch_shared(last, range, instant_access(last, access_kind::matrix, {last.where}), lanes, what);
    return range.pointer();
}

// For ldmatrix and stmatrix, a lane's `value` is its row's address, and `selector` is 2 * count + transposed.
inline bool execute_ldmatrix(warp_state& warp) {
    const int count = static_cast<int>(warp.lanes[0]->operands.selector / 2);
    const bool transposed = warp.lanes[0]->operands.selector % 2 != 0;
    align_lanes(warp);
    for (int index = 0; index < count; ++index) {
        small_matrix matrix{};
        for (int row = 0; row < 8; ++row) {
            memcpy(matrix.rows[row], use_matrix_row(warp, index, row, transposed, effect::read), 16);
        }
        for (const thread_state* lane : warp.lanes) {
            static_cast<uint32_t*>(lane->operands.target)[index] = matrix.word_of(lane->lane(), transposed);
        }
    }
    return true;
}

inline bool execute_stmatrix(warp_state& warp) {
    const int count = static_cast<int>(warp.lanes[0]->operands.selector / 2);
    const bool transposed = warp.lanes[0]->operands.selector % 2 != 0;
    align_lanes(warp);
    for (int index = 0; index < count; ++index) {
        small_matrix matrix{};
        for (const thread_state* lane : warp.lanes) {
            matrix.set_word_of(lane->lane(), transposed, lane->operands.source[index]);
        }
        for (int row = 0; row < 8; ++row) {
            memcpy(use_matrix_row(warp, index, row, transposed, effect::write), matrix.rows[row], 16);
        }
    }
    return true;
}

inline constexpr collective warp_sync{"a warp's sync", false, lane_order::visible, false, execute_nothing};
inline constexpr collective warp_shuffle{"a shuffle", false, lane_order::ended, true, execute_shuffle};
inline constexpr collective vote{"a vote", false, lane_order::ended, true, execute_vote};
inline constexpr collective election{"an election", false, lane_order::none, false, execute_elect};
inline constexpr collective movmatrix{"movmatrix", true, lane_order::ended, true, execute_movmatrix};
inline constexpr collective ldmatrix{"ldmatrix", true, lane_order::ended, false, execute_ldmatrix};
inline constexpr collective stmatrix{"stmatrix", true, lane_order::ended, true, execute_stmatrix};

inline uint32_t exchange(const collective& instruction, uint32_t value = 0, uint32_t selector = 0,
                         const uint32_t* source = nullptr, void* target = nullptr) {
    lane_operands& operands = running->operands;
    operands.value = value;
    operands.selector = selector;
    operands.source = source;
    operands.target = target;
    converge(instruction);
    return operands.result;
}

KITTENS_SIM_ENTRY bool elect() { return exchange(election) != 0; }
KITTENS_SIM_ENTRY uint32_t shuffle(uint32_t value, int from_lane) { return exchange(warp_shuffle, value, from_lane); }
KITTENS_SIM_ENTRY bool vote_any(bool value) { return exchange(vote, value ? 1 : 0) != 0; }
KITTENS_SIM_ENTRY void sync_warp() { converge(warp_sync); }
KITTENS_SIM_ENTRY uint32_t transpose_matrix(uint32_t word) { return exchange(movmatrix, word); }

KITTENS_SIM_ENTRY void load_matrices(uint32_t* words, uint32_t address, int count, bool transposed) {
    exchange(ldmatrix, address, 2 * count + int{transposed}, nullptr, words);
}
KITTENS_SIM_ENTRY void store_matrices(uint32_t address, const uint32_t* words, int count, bool transposed) {
    exchange(stmatrix, address, 2 * count + int{transposed}, words);
}

}  // namespace kittens::detail::sim
