// A and B on their way to the tensor cores: the ring's slots, and the TMA loads that fill them.
#pragma once

#include <kittens/kernels/gemm/device/forms.cuh>

namespace kittens::kernels {

enum operand_slot { a_slot, b_slot, a_scale_slot, b_scale_slot };

template <gemm_key Key>
struct operand_tiles {
    static constexpr gemm_config config = Key.config;
    /// B comes in two boxes if it is paired.
    static constexpr int halves = Key.paired ? 2 : 1, half_n = config.tile_n / halves;
    /// The halves may start in the middle of a block of scales.
    static constexpr int scale_n = clamp(scale_cols(config, Key.kind), 1, Key.paired ? clamp(half_n, 1, 64) : 128);

    /// Rows of an operand and one step of K. A transposed tile is cut into panels that divide each Box.
    template <class T, bool Transposed, int Rows, int Box = Rows>
    using tile = std::conditional_t<Transposed, shared_tile<T, 64, Rows, swizzle(2 * clamp(Box & -Box, 8, 64))>,
                                    shared_tile<T, Rows, step_bytes / sizeof(T)>>;
    /// TMA loads a transposed tile in these.
    template <int Rows>
    using panel = tile<bf16, true, clamp(Rows & -Rows, 8, 64)>;

    template <int Rows, bool Shared>
    using slot_for = std::conditional_t<Shared, multicast<tile<e4m3, false, Rows>>, tile<e4m3, false, Rows>>;
    template <class Team, int Stages, class... Gathered>
    using ring_with = ring<Stages, Team, slot_for<config.tile_m, (config.cluster > 1 && config.swap != 0)>,
                           slot_for<config.tile_n, (config.cluster > 1 && config.swap == 0)>, gathered<Gathered>...>;
    /// Without scales it still has a gathered slot, so that a gatherer can bring A's rows.
    template <class Team, int Stages>
    using ring_of = std::conditional_t<
        scales_each_step(Key.kind),
        ring_with<Team, Stages, shared_vector<float, config.tile_m>, shared_vector<float, config.tile_n / scale_n>>,
        ring_with<Team, Stages, char>>;

    /// A stage's [M, K] and [N, K].
    template <class Form, class Stage>
    static KITTENS_DEVICE auto a_of(const Stage& stage) {
        using a_tile = tile<typename Form::a_type, Form::a_transposed, config.tile_m>;
        return transposed_if<Form::a_transposed>(tile_in<a_tile>(slot<a_slot>(stage)));
    }
    template <class Form, class Stage>
    static KITTENS_DEVICE auto b_of(const Stage& stage) {
        using b_tile = tile<typename Form::b_type, Form::b_transposed, config.tile_n, half_n>;
        return transposed_if<Form::b_transposed>(tile_in<b_tile>(slot<b_slot>(stage)));
    }

    /// A consumer's [64, K] and [K, sum_cols].
    template <class Form, class Stage>
    static KITTENS_DEVICE auto left_of(const Stage& stage, warpgroup wg) {
        constexpr int length = step_bytes / sizeof(typename Form::a_type);
        if constexpr (config.swap != 0) {
            return subtile<64, length>(b_of<Form>(stage), {wg.index(), 0});
        } else {
            return subtile<64, length>(a_of<Form>(stage), {wg.index(), 0});
        }
    }
    template <class Form, class Stage>
    static KITTENS_DEVICE auto right_of(const Stage& stage) {
        if constexpr (config.swap != 0) {
            return transposed(a_of<Form>(stage));
        } else {
            return transposed(b_of<Form>(stage));
        }
    }
};

/// The TMA boxes of Rows rows of one operand: one box for each step or, if it is transposed, one for each panel.
template <gemm_key Key, int Rows, answer Transposes>
struct operand_boxes {
    using panel = typename operand_tiles<Key>::template panel<Rows>;
    /// To TMA, types are alike.
    using plain = shared_tile<bf16, Rows, 64>;
    static constexpr int panels = Rows / panel::cols;

    const short_tensor_map<any_tile, 3>& map;
    bool is_transposed;
    int group, row;

    KITTENS_DEVICE int bytes() const { return map.bytes * (Transposes != answer::no && is_transposed ? panels : 1); }

    KITTENS_DEVICE bool is_usual() const { return Transposes != answer::either || !is_transposed; }

    /// Calls `visit(tile, place)` for each box. `slot` holds several such sets of Rows rows, and these are set `index`.
    template <bool Usual, class Slot, class Visit>
    KITTENS_DEVICE void for_each(Slot& slot, int index, int k, cache_hint hint, Visit&& visit) const {
        with_answer<(Usual && Transposes == answer::either ? answer::no : Transposes)>(is_transposed, [&](auto flag) {
            if constexpr (decltype(flag)::value) {
                KITTENS_ROLLED
                for (int one = 0; one < panels; ++one) {
                    visit(tile_in<panel>(slot, index * panels + one),
                          map.at<panel>({group, k, row + one * panel::cols}, hint));
                }
            } else {
                visit(tile_in<plain>(slot, index), map.at<plain>({group, row, k}, hint));
            }
        });
    }
};

/// The producer's loads for one tile.
template <gemm_key Key, int Stages>
class operand_loads {
    using tiles = operand_tiles<Key>;
    static constexpr gemm_config config = Key.config;
    using a_boxes = operand_boxes<Key, config.tile_m, transposes_a(Key)>;
    using b_boxes = operand_boxes<Key, tiles::half_n, transposes_b(Key)>;

public:
    KITTENS_DEVICE operand_loads(const gemm_operands& given, const gemm_tile& tile)
        : given_(given),
          a_(boxes_of_a(given, tile.group, inside(tile.row, given.m))),
          b_{{given.b, given.kind.b_transposed, tile.group, inside(tile.b_rows[0], given.n)},
             {given.b, given.kind.b_transposed, tile.group, tile.b_rows[1]}},
          k_(tile.first_k),
          steps_(tile.steps),
          length_(step_length<Key>(given.kind)),
          bytes_(a_.bytes() + config.tile_n * step_bytes),
          b_hint_(given.b_hint),
          gathers_(given.a_rows != nullptr) {}

    /// For a block's first tile: starts what it may while the previous kernel still runs, waits for that kernel, and
    /// completes those steps. Fetching into L2 is always safe, as that kernel's writes go there too.
    template <class Writer>
    KITTENS_DEVICE void start_early(const issuer& me, Writer& in) {
        const auto prefetch = [&](auto& /*tile*/, const auto& place) { tma::prefetch(me, place); };
        const int early = given_.is_b_constant ? clamp(steps_, 0, Stages) : 0;
        auto stage = in.upcoming();
        KITTENS_ROLLED
        for (int step = 0; step < early; ++step) load_b(in.claim(bytes_), k_ + step * length_);
        KITTENS_ROLLED
        for (int step = early; step < clamp(given_.prefetch_steps, 0, steps_); ++step) {
            for_each_of_b(stage, k_ + step * length_, cache_hint::normal, prefetch);
        }
        wait_for_prior_launch();
        KITTENS_ROLLED
        for (int step = 0; step < early; ++step, stage = stage.next(), k_ += length_, --steps_) load_a(stage, k_);
    }

    template <class Writer>
    KITTENS_DEVICE void load_rest(Writer& in) {
        // The usual case has a loop of its own, as each branch between a stage's release and its loads delays them.
        gathers_ || !a_.is_usual() || !b_[0].is_usual() ? load_steps<false>(in) : load_steps<true>(in);
    }

private:
    /// A cluster's block that lies past the edge loads any rows that exist, as TMA is slow to make zeros.
    static KITTENS_DEVICE int inside(int row, int rows) { return config.cluster > 1 && row >= rows ? 0 : row; }

    static KITTENS_DEVICE a_boxes boxes_of_a(const gemm_operands& given, int group, int row) {
        const bool in_tail = row >= given.tail_row;
        return {given.a[in_tail ? 1 : 0], given.kind.a_transposed, group, in_tail ? row - given.tail_row : row};
    }

    template <bool Usual, class Writer>
    KITTENS_DEVICE void load_steps(Writer& in) {
        KITTENS_ROLLED
        for (; steps_ > 0; --steps_, k_ += length_) {
            const auto stage = in.claim(bytes_);
            load_b<Usual>(stage, k_);
            load_a<Usual>(stage, k_);
        }
    }

    template <bool Usual = false, class Stage>
    KITTENS_DEVICE void load_a(const Stage& stage, int k) const {
        if (!Usual && gathers_) return;
        a_.template for_each<Usual>(slot<a_slot>(stage), 0, k, cache_hint::normal,
                                    [&](auto& tile, const auto& place) { stage.template load<a_slot>(tile, place); });
        if constexpr (!scales_each_step(Key.kind)) stage.skip_gatherer();
    }
    template <bool Usual = false, class Stage>
    KITTENS_DEVICE void load_b(const Stage& stage, int k) const {
        for_each_of_b<Usual>(stage, k, b_hint_,
                             [&](auto& tile, const auto& place) { stage.template load<b_slot>(tile, place); });
    }
    template <bool Usual = false, class Stage, class Visit>
    KITTENS_DEVICE void for_each_of_b(const Stage& stage, int k, cache_hint hint, Visit&& visit) const {
        KITTENS_UNROLL
        for (int half = 0; half < tiles::halves; ++half)
            b_[half].template for_each<Usual>(slot<b_slot>(stage), half, k, hint, visit);
    }

    const gemm_operands& given_;
    a_boxes a_;
    b_boxes b_[2];
    int k_, steps_, length_, bytes_;
    cache_hint b_hint_;
    bool gathers_;
};

}  // namespace kittens::kernels
