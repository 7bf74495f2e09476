// WGMMA, from the PTX ISA's matrix descriptors. Each warp computes its own sixteen rows, and only when it waits.
#pragma once

#include <kittens/sim/mma.cuh>

namespace kittens::detail::sim {

KITTENS_SIM_ENTRY void report_early_accumulator_read() {
    open_report("accumulator read in flight", *running->block)
        .add("\n  %s, after %s, converts a value that it took from a WGMMA's result before the wait",
             name_of(running->warp->who, *running->block).c_str(), name_of(running->where).c_str());
    abandon_launch();
}

/// An operand in shared memory, as 16-byte chunks: a line of `rows` elements along M or N takes 2 * rows of them.
class shared_operand {
public:
    shared_operand(uint64_t descriptor, bool mn_major)
        : start_(field(descriptor, 0)),
          leading_(field(descriptor, 16)),
          stride_(field(descriptor, 32)),
          swizzle_bits_(descriptor >> 62 == 0 ? 0 : 4 - static_cast<int>(descriptor >> 62)),
          mn_major_(mn_major) {}

    /// The offset in the block's memory of chunk `index` (0 to 15) of the eight rows that start at `first_row`.
    /// K-major, that is half `index % 2` of row `index / 2`; MN-major, it is all eight rows at k = `index`.
    uint32_t offset(uint32_t first_row, uint32_t index) const {
        const uint32_t pitch = 16u << swizzle_bits_, group = first_row / 8;
        uint32_t address = start_;
        if (!mn_major_) {
            address += group * stride_ + index / 2 * pitch + index % 2 * (swizzle_bits_ == 0 ? leading_ : 16);
        } else if (swizzle_bits_ == 0) {
            address += group * stride_ + index % 8 * pitch + index / 8 * leading_;
        } else {
            address += (group >> swizzle_bits_) * leading_ + (16 * group & (pitch - 1)) + index % 8 * pitch +
                       index / 8 * stride_;
        }
        return apply_swizzle(address, swizzle_bits_) - window_start;
    }

    /// Decodes eight rows into values[row][k].
    [[gnu::noinline]] void decode(const unsigned char* memory, int first_row, number_format format,
                                  float (&values)[8][32]) const {
        for (size_t index = 0; index < 16; ++index) {
            const unsigned char* const chunk = memory + offset(first_row, static_cast<uint32_t>(index));
            if (format.bytes == 1) {
#pragma GCC unroll 16
                for (size_t i = 0; i < 16; ++i) values[index / 2][index % 2 * 16 + i] = format.values[chunk[i]];
                continue;
            }
            uint16_t bits[8];
            memcpy(bits, chunk, 16);
            if (mn_major_) {
#pragma GCC unroll 8
                for (size_t i = 0; i < 8; ++i) values[i][index] = format.values[bits[i]];
            } else {
#pragma GCC unroll 8
                for (size_t i = 0; i < 8; ++i) values[index / 2][index % 2 * 8 + i] = format.values[bits[i]];
            }
        }
    }

    [[gnu::noinline]] void record_read(const thread_state& thread, int first_row, int rows,
                                       const counted<access>& reads) const {
        block_state& block = *thread.block;
        const access_checker checker(thread, reads, thread.lane_bit(), effect::read, &block);
        for (int row = first_row; row < first_row + rows; row += 8) {
            for (int index = 0; index < 16; ++index) {
                const uint32_t at = offset(row, index);
                if (uint64_t{at} + 16 > block.bytes) {
                    report_bad_address(thread, (block.rank << rank_shift) + window_start + at, 16, 16);
                }
                checker.visit(block.shadow[at / chunk_bytes], block.memory + at);
            }
        }
    }

private:
    static uint32_t field(uint64_t descriptor, int first_bit) { return (descriptor >> first_bit & 0x3FFF) << 4; }

    uint32_t start_, leading_, stride_;
    int swizzle_bits_;
    bool mn_major_;
};

/// Finds the accumulator that earlier products in flight share with this one, or starts one.
inline void choose_accumulator(warp_state& warp, product& added, int lane, const float* registers) {
    const int count = static_cast<int>(warp.accumulators.size());
    int chosen = count;
    for (int index = 0; index < count; ++index) {
        const accumulator& other = warp.accumulators[index];
        if (other.users == 0) chosen = index;
        if (other.users > 0 && other.registers[lane] == registers) {
            chosen = index;
            break;
        }
    }
    if (chosen == count) warp.accumulators.emplace_back();
    accumulator& sums = warp.accumulators[chosen];
    added.accumulator_index = chosen;
    added.first_user = sums.users++ == 0;
    sums.where = added.where;
    if (added.first_user) sums.columns.resize(added.operands.cols);
    if (sums.columns.size() != static_cast<size_t>(added.operands.cols)) {
        fail(*running, "invalid WGMMA",
             phrase().add("a product of another shape is in flight on the same accumulator"));
    }
}

KITTENS_SIM_CALL void add_product(thread_state& me, const wgmma_operands& operands, const float* registers) {
    warp_state& warp = *me.warp;
    if (warp.index() / 4 * 4 + 4 > me.block->warp_count) {
        fail(me, "invalid WGMMA", phrase().add("the warp is not part of a whole warpgroup"));
    }
    if (((operands.a | operands.b) >> 49 & 7) != 0) {
        fail(me, "invalid WGMMA", phrase().add("the simulator does not model a descriptor's base offset"));
    }
    const bool same_group = !warp.products.empty() && warp.products.back().group == me.product_groups;
    counted<access> reads = same_group ? warp.products.back().reads : begin_access(me, access_kind::wgmma);
    product& added = warp.products.emplace_back();
    added.operands = operands;
    added.where = me.where;
    added.group = me.product_groups;
    added.reads = std::move(reads);
    choose_accumulator(warp, added, me.lane(), registers);
}

/// Lanes do not wait for each other here: each leaves its part. Lane 31, which is never elected, checks the shared
/// operands.
KITTENS_SIM_ENTRY void issue_wgmma(const wgmma_form& form, float* registers, const uint32_t* a_registers, uint64_t a,
                                   uint64_t b, bool accumulate) {
    const wgmma_operands operands{form, a, b, accumulate};
    thread_state& me = *running;
    warp_state& warp = *me.warp;
    const int lane = me.lane();
    const size_t index = me.products_issued++ - warp.products_retired;
    if (index == warp.products.size()) add_product(me, operands, registers);
    product& mine = warp.products[index];
    if (mine.operands.a != operands.a || mine.operands.b != operands.b || mine.operands.cols != operands.cols ||
        mine.operands.accumulate != operands.accumulate) {
        fail(me, "divergent warp", phrase().add("its lanes give one WGMMA different operands"));
    }
    mine.a_registers[lane] = a_registers;
    if (a_registers != nullptr) memcpy(mine.a_words[lane], a_registers, sizeof(mine.a_words[lane]));
    if (mine.first_user) {
        accumulator& sums = warp.accumulators[mine.accumulator_index];
        sums.registers[lane] = registers;
        for (int i = 0; i < operands.cols / 2; ++i) {
            if (operands.accumulate) accumulator_element(sums.columns.data(), lane, i) = registers[i];
            memcpy(registers + i, &in_flight_bits, sizeof(float));
        }
    }
    ++mine.lanes;
    finish_loads(me);
    if (lane < 31) return;
    if (a_registers == nullptr) {
        shared_operand(operands.a, operands.a_mn_major).record_read(me, warp.index() % 4 * 16, 16, mine.reads);
    }
    shared_operand(operands.b, operands.b_mn_major).record_read(me, 0, operands.cols, mine.reads);
}

[[noreturn]] KITTENS_SIM_COLD void report_changed_registers(const warp_state& warp, site started, const char* fault) {
    open_report(fault, *warp.block);
    add_deed(*warp.block, {warp.who, {started}}, "starts a WGMMA")
        .add("\n  its registers change before the wait at %s", name_of(warp.first_lane().where).c_str());
    abandon_launch();
}

inline void gather_a(const warp_state& warp, const product& done, matrix_column* a) {
    const wgmma_operands& operands = done.operands;
    const number_format format = format_of(operands.a_type);
    if (done.a_registers[0] != nullptr) {
        for (int lane = 0; lane < 32; ++lane) {
            if (memcmp(done.a_registers[lane], done.a_words[lane], sizeof(done.a_words[lane])) != 0) {
                report_changed_registers(warp, done.where, "register operand changed in flight");
            }
            place_a_words(a, lane, done.a_words[lane], format);
        }
        return;
    }
    const shared_operand source(operands.a, operands.a_mn_major);
    const int depth = depth_of(format);
    float values[8][32];
    for (int first = 0; first < 16; first += 8) {
        source.decode(warp.block->memory, warp.index() % 4 * 16 + first, format, values);
        for (int row = 0; row < 8; ++row) {
            for (int k = 0; k < depth; ++k) a[k].rows[first + row] = values[row][k];
        }
    }
}

inline void return_to_registers(const warp_state& warp, accumulator& sums) {
    const int count = static_cast<int>(sums.columns.size()) / 2;
    for (int lane = 0; lane < 32; ++lane) {
        float* const registers = sums.registers[lane];
        for (int i = 0; i < count; ++i) {
            if (bit_cast<uint32_t>(registers[i]) != in_flight_bits) {
                report_changed_registers(warp, sums.where, "accumulator changed in flight");
            }
            registers[i] = accumulator_element(sums.columns.data(), lane, i);
        }
    }
}

inline void retire(warp_state& warp, const product& done) {
    const wgmma_operands& operands = done.operands;
    if (done.lanes != 32) {
        fail(warp.first_lane(), "divergent warp", phrase().add("only %d lanes started the WGMMA", done.lanes));
    }
    matrix_column a[32];
    gather_a(warp, done, a);
    accumulator& sums = warp.accumulators[done.accumulator_index];
    if (!operands.accumulate) memset(sums.columns.data(), 0, operands.cols * sizeof(matrix_column));
    const shared_operand source(operands.b, operands.b_mn_major);
    const number_format format = format_of(operands.b_type);
    const int depth = depth_of(format);
    float b[8][32];
    for (int first = 0; first < operands.cols; first += 8) {
        source.decode(warp.block->memory, first, format, b);
        multiply_add(&sums.columns[first], a, b, depth);
    }
    if (--sums.users == 0) return_to_registers(warp, sums);
    done.reads->time = warp.latest_time;
    ++warp.block->cluster->launch->progress;
}

/// The lanes' `value` is how many groups may stay in flight.
inline bool execute_wgmma_wait(warp_state& warp) {
    const thread_state& lane = warp.first_lane();
    auto next = warp.products.begin();
    for (; next != warp.products.end() && next->group + lane.operands.value < lane.product_groups; ++next) {
        retire(warp, *next);
        ++warp.products_retired;
    }
    warp.products.erase(warp.products.begin(), next);
    end_accesses(warp);
    return true;
}

inline constexpr collective wgmma_wait{"a WGMMA wait", true, lane_order::none, false, execute_wgmma_wait};

KITTENS_SIM_ENTRY void commit_products() { ++running->product_groups; }
KITTENS_SIM_ENTRY uint32_t product_groups() { return running->product_groups; }
KITTENS_SIM_ENTRY void wait_for_products(uint32_t pending) { exchange(wgmma_wait, pending); }

KITTENS_SIM_ENTRY void check_product_wait(uint32_t started, int newer) {
    const auto since = static_cast<int>(running->product_groups - started);
    if (since >= newer) return;
    fail(*running, "wait that leaves its product running",
         phrase().add("wait<%d> needs that many newer products, but %d started after this one", newer, since));
}

}  // namespace kittens::detail::sim
