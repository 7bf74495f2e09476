// A consumer's queries, as the first product's operand.
#pragma once

#include <kittens/kernels/attn/config.cuh>
#include <kittens/kernels/attn/device/parameters.cuh>

namespace kittens::kernels {

/// `Ring` has one stage. The queries move to registers if they fit, which saves reading them in every step.
template <attention_config Config, attention_kind Kind, class Ring>
class query_operand {
    using tile = typename Ring::tile;
    using operand = typename tile::value_type;
    static constexpr bool is_held = holds_queries(Config, Kind);

public:
    /// What multiplies each row's products.
    using scale_type = std::conditional_t<widens(Kind), col_vector<64>, float>;

    /// Takes the first task's.
    KITTENS_DEVICE query_operand(warpgroup wg, Ring& ring, bool is_fp16)
        : wg_(wg), reader_(ring.open_reader(wg, false)), stage_(reader_.pop()), is_fp16_(is_fp16) {
        prepare();
    }

    /// Takes the next task's.
    KITTENS_DEVICE void next() {
        stage_ = reader_.pop();
        prepare();
    }

    /// Call it once the task's last scores are complete.
    KITTENS_DEVICE void release() const {
        if constexpr (!is_held) stage_.release_after_mma();
    }

    KITTENS_DEVICE decltype(auto) values() const {
        if constexpr (is_held) {
            return (held_);
        } else {
            auto view = slot(stage_).view();
            schedule_fence(view);  // or all its descriptors stay in registers
            return view;
        }
    }

    KITTENS_DEVICE scale_type scale(float of_task) const {
        if constexpr (widens(Kind)) {
            const auto product = [&](float unit) { return maximum{}(unit * of_task, 1e-30f); };
            col_vector<64> scales;
            map(scales, product, units_);
            return scales;
        } else {
            return of_task;
        }
    }

    static KITTENS_DEVICE scale_type unscaled() {
        scale_type one;
        if constexpr (widens(Kind)) {
            fill(one, 1);
        } else {
            one = 1;
        }
        return one;
    }

private:
    KITTENS_DEVICE void prepare() {
        if constexpr (widens(Kind)) {
            fill(units_, 1);
            if (!is_fp16_) convert_from_bf16(slot(stage_));
        }
        if constexpr (is_held) {
            load(wg_, held_, slot(stage_));
            stage_.release();
        }
    }

    /// FP8 widens to FP16 in one instruction for each pair, and to BF16 in four, so an FP8 cache is multiplied in FP16.
    /// Each row of BF16 queries is divided by a power of two that brings its largest to the top of FP16's range. Only
    /// elements under 2^-31 of that one then lose any bits.
    KITTENS_DEVICE void convert_from_bf16(tile& queries) {
        const auto& given = reinterpret_cast<const shared_tile<bf16, 64, Config.head_dim>&>(queries);
        const auto larger = [](float a, float b) { return maximum{}(fabsf(a), fabsf(b)); };
        const auto unit_for = [](float largest) {
            const auto power = __builtin_bit_cast(float, __builtin_bit_cast(int, largest) & 0x7F800000);
            return maximum{}(power * 0x1p-14f, 0x1p-126f);
        };
        const auto in_units = [](float value, float unit) { return value * fast::reciprocal(unit); };
        reg_tile<bf16, 64, 64> part;
        reg_tile<fp16, 64, 64> converted;
        fill(units_, 0);
        KITTENS_ROLLED
        for (int piece = 0; piece < Config.head_dim / 64; ++piece) {
            load(wg_, part, subtile<64, 64>(given, {0, piece}));
            map(units_, larger, units_, partial_rows(part, larger));
        }
        map(units_, unit_for, finish_rows(wg_, units_, larger));
        KITTENS_ROLLED
        for (int piece = 0; piece < Config.head_dim / 64; ++piece) {
            load(wg_, part, subtile<64, 64>(given, {0, piece}));
            map(converted, in_units, part, units_);
            store(wg_, subtile<64, 64>(queries, {0, piece}), converted);
        }
        publish(wg_);
    }

    warpgroup wg_;
    typename Ring::reader reader_;
    typename Ring::stage stage_;
    bool is_fp16_;
    reg_tile<operand, 64, Config.head_dim> held_;
    col_vector<64> units_;
};

}  // namespace kittens::kernels
