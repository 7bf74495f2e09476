// A tile's way from a consumer's sums to d: the sum over the blocks that shared its K, the epilogue, and the hand-over
// to the store warp, which writes it.
#pragma once

#include <kittens/kernels/gemm/device/fused_epilogue.cuh>

namespace kittens::kernels {

/// What both ends know. Each consumer has at most Room bytes of staging.
template <gemm_key Key, int Room>
struct result_format {
    static constexpr gemm_config config = Key.config;
    static constexpr bool swapped = config.swap != 0, is_fused = Key.kind.d == dtype::none;
    /// The sums of a tile are finished in one unit or, by the widest promoting loop or for two slabs, in two. Its
    /// results leave in parts, and those in pieces that fit the staging buffer. With `swapped`, those two divide d's
    /// rows.
    static constexpr int unit_sums = Key.paired                                 ? sum_cols(config)
                                     : Key.kind.summing == gemm_summing::direct ? sum_cols(config) / slabs_of(config)
                                                                                : part_cols(sum_cols(config));
    static constexpr int units = sum_cols(config) / unit_sums, unit_cols = Key.paired ? unit_sums / 2 : unit_sums;
    static constexpr int part = part_cols(unit_cols);

    /// A wide promoting loop has few registers to spare.
    static constexpr bool is_cramped = Key.kind.summing != gemm_summing::direct && sum_cols(config) >= 192;
    using fused =
        fused_epilogue<unit_sums, swapped, Key.paired, Key.reach, (is_cramped || unit_cols % 32 != 0 ? 16 : 32)>;
    /// What goes through the staging buffer before a unit's results, if either member is needed.
    struct header {
        std::conditional_t<is_fused, typename fused::vectors, char> vectors;
        shared_vector<int, 1> has_total;
    };
    static constexpr int least_bytes =
        round_up(clamp(int{sizeof(header)}, 64 * 16 * (is_fused ? 2 : size_of(Key.kind.d)), INT32_MAX), 1024);
    static constexpr int bytes = clamp(round_up(64 * part * (is_fused ? 2 : size_of(Key.kind.d)), 1024), least_bytes,
                                       clamp(Room / 1024 * 1024, least_bytes, INT32_MAX));
    struct alignas(1024) buffer {
        unsigned char storage[bytes];
    };

    template <class T>
    static constexpr int piece = [] {
        int cols = part;
        while (cols > 16 / int{sizeof(T) == 1 ? 1 : 2} &&
               (part % cols != 0 || 64 * cols * sizeof(T) > bytes || (sizeof(T) == 1 && cols % 16 != 0)))
            cols -= 8;
        return cols;
    }();
    template <class T>
    using tile = shared_tile<T, swapped ? piece<T> : 64, swapped ? 64 : piece<T>>;

    /// Calls `use(std::type_identity<T>{})` with d's type. Once they are rounded, FP16 results pass for BF16 ones.
    template <class Use>
    static KITTENS_DEVICE void with_stored_type([[maybe_unused]] dtype type, Use&& use) {
        if constexpr (!is_fused) {
            use(std::type_identity<std::conditional_t<size_of(Key.kind.d) == 2, bf16, element_of<Key.kind.d>>>{});
        } else if (type == dtype::bf16 || type == dtype::fp16) {
            use(std::type_identity<bf16>{});
        } else if (!fused::requantizes || type == dtype::fp32) {
            use(std::type_identity<float>{});
        } else if constexpr (fused::requantizes) {
            use(std::type_identity<e4m3>{});
        }
    }

    static KITTENS_DEVICE bool is_fp16(dtype type) { return (is_fused ? type : Key.kind.d) == dtype::fp16; }
    static KITTENS_DEVICE bool is_divided(const gemm_tile& tile) { return config.stream_k != 0 && tile.parts > 1; }
    static KITTENS_DEVICE bool has_header(const gemm_results& given, bool divided) {
        return (is_fused && (Key.paired || given.has_epilogue)) || divided;
    }
    /// The block of a split that adds up a consumer's sums. With two consumers, two blocks share that work.
    static KITTENS_DEVICE int owner_of(int consumer) {
        return Key.split_varies ? clamp(consumer, 0, split_of_launch<Key>() - 1) : consumer % config.split;
    }

    static KITTENS_DEVICE epilogue_place place_of(const gemm_tile& tile, int consumer, int unit) {
        const int row = tile.row + (swapped ? 0 : 64 * consumer),
                  col = tile.col + (swapped ? 64 * consumer + (units > 1 ? 128 * unit : 0) : unit * unit_cols);
        return {tile.group, row, col, clamp(tile.end_row - row, 0, swapped ? unit_cols : 64)};
    }
};

/// Where the blocks that share a tile's K add up their sums.
template <gemm_key Key, bool Splits = (Key.config.split > 1)>
struct split_sums {
    cluster_sum<Key.config.split, result_format<Key, 0>::unit_sums> of[consumers_of(Key.config)];
};
template <gemm_key Key>
struct split_sums<Key, false> {};

/// A consumer's end. Shared has the members `out`, `split` and `stream`.
template <gemm_key Key, class Shared, class Epilogue>
class result_sender {
    using format = typename Shared::format;
    using sum_tile = reg_tile<float, 64, format::unit_sums>;
    using result_tile = reg_tile<float, 64, format::unit_cols>;
    static constexpr bool has_scalars =
        !scales_each_step(Key.kind) && (takes_any_direct(Key) || size_of(Key.kind.a) == 1);

    /// Narrowed, a tile's results fit in registers beside the next tile's direct sums.
    static constexpr bool defers =
        Key.kind.summing == gemm_summing::direct && (format::is_fused || size_of(Key.kind.d) == 2);
    /// A wide promoting loop has no registers to spare for copies of its sums. At 192 columns, a long epilogue has none
    /// for the remedy either.
    static constexpr bool has_tight_banks =
        format::is_cramped && !Key.paired && (format::units == 2 || Key.reach == epilogue_reach::linear);
    /// Stream-K's stores are what steers the widest sums to the right banks, so that loop has them even if they never
    /// run.
    static constexpr bool has_stream_k = Key.config.stream_k != 0 || (format::units == 2 && scales_each_step(Key.kind));

public:
    static constexpr int parts = format::unit_cols / format::part;

    KITTENS_DEVICE result_sender(warpgroup wg, Shared& memory, const gemm_parameters& given, const Epilogue& epilogue)
        : wg_(wg), memory_(memory), given_(given), epilogue_(epilogue) {
        if constexpr (has_scalars) {
            const gemm_results& with = given.results;
            scalar_ = (with.a_scalar == nullptr ? 1 : *with.a_scalar) * (with.b_scalar == nullptr ? 1 : *with.b_scalar);
        }
    }

    /// Takes one unit of a tile's sums. The 16-bit results of direct sums are held until `send_held`; others go at
    /// once. A tile that `is_overlapped` with a product of the next is not divided.
    KITTENS_DEVICE void finish(sum_tile& sums, const gemm_tile& tile, int unit, bool is_overlapped = false) {
        held_ = {};  // or the last ones would keep their registers
        holds_ = false;
        if (!add_split_sums(sums)) return;
        if constexpr (format::is_fused && !Key.paired && std::is_same_v<Epilogue, no_epilogue>) {
            // This must fit in one product's shadow, so the usual case has one branch in place of five.
            const gemm_results& with = given_.results;
            if (is_overlapped && !with.has_epilogue && with.type == dtype::bf16) {
                if (has_scalars && scalar_ != 1) sums *= scalar_;
                send<bf16>(convert<bf16>(wg_, sums));
                return sync(wg_.my_warp());
            }
        }
        const auto divided = [&] { return !is_overlapped && adds_parts(tile); };  // held, it would spill
        const bool has_total = !divided() || add_streamed_sums(sums, tile, unit);
        if (has_scalars && scalar_ != 1) sums *= scalar_;
        const epilogue_place at = format::place_of(tile, wg_.index(), unit);
        if (format::has_header(given_.results, divided())) {
            memory_.out.borrow(wg_, [&](auto& buffer) {
                auto& header = tile_in<typename format::header>(buffer);
                if (divided() && wg_.thread() == 0) header.has_total.set(0, has_total);
                if constexpr (format::is_fused) {
                    if (has_total) format::fused::apply(wg_, sums, header.vectors, given_, at);
                }
            });
        }
        if (has_total) hold_or_send(own_epilogue(sums, at));
        sync(wg_.my_warp());  // or the compiler takes the main loop for divergent
    }

    static KITTENS_DEVICE bool adds_parts(const gemm_tile& tile) { return has_stream_k && tile.parts > 1; }
    KITTENS_DEVICE bool holds() const { return holds_; }
    KITTENS_DEVICE void send_held(int part) {
        if constexpr (defers) {
            if (holds_) send<bf16>(columns<format::part>(held_, part));
        }
    }

private:
    /// These two say whether this block now has the total.
    KITTENS_DEVICE bool add_split_sums([[maybe_unused]] sum_tile& sums) {
        if constexpr (Key.config.split > 1) {
            const int blocks = split_of_launch<Key>();
            return blocks == 1 ||
                   memory_.split.of[wg_.index()].collect(wg_, sums, format::owner_of(wg_.index()), round_++, blocks);
        } else {
            return true;
        }
    }
    KITTENS_DEVICE bool add_streamed_sums([[maybe_unused]] sum_tile& sums, [[maybe_unused]] const gemm_tile& tile,
                                          [[maybe_unused]] int unit) {
        if constexpr (has_stream_k) {
            const int index = (tile.divided * consumers_of(Key.config) + wg_.index()) * format::units + unit;
            float* const slots = given_.results.partial_sums + index * tile.parts * 64 * format::unit_sums;
            swap_neighbours(sums);
            const bool has_total = memory_.stream[wg_.index()].collect(wg_, sums, tile.part, tile.parts, slots,
                                                                       {given_.results.counters + index});
            swap_neighbours(sums);
            return has_total;
        } else {
            return true;
        }
    }

    /// A wide store ties its values to even and odd registers, as the product's are. Promotion would then read three
    /// operands from one register bank, which takes an extra cycle each. Stored crosswise, they are tied the other way.
    static KITTENS_DEVICE void swap_neighbours([[maybe_unused]] sum_tile& sums) {
        if constexpr (has_tight_banks) {
            struct pairs {
                float2 of[format::unit_sums / 4];
            } all = same_bits<pairs>(sums);
            KITTENS_UNROLL
            for (int i = 0; i < format::unit_sums / 4; ++i) all.of[i] = {all.of[i].y, all.of[i].x};
            sums = same_bits<sum_tile>(all);
        }
    }

    /// The caller's epilogue, if there is one.
    KITTENS_DEVICE result_tile own_epilogue(sum_tile& sums, [[maybe_unused]] epilogue_place at) const {
        result_tile results = columns<format::unit_cols>(sums, 0);
        if constexpr (paired_epilogue<Epilogue>) {
            epilogue_(wg_, results, columns<format::unit_cols>(sums, 1), at);
        } else if constexpr (!std::is_same_v<Epilogue, no_epilogue>) {
            KITTENS_UNROLL
            for (int piece = 0; piece < format::unit_cols / Epilogue::cols; ++piece) {
                auto values = columns<Epilogue::cols>(results, piece);
                epilogue_(wg_, values, epilogue_place{at.group, at.row, at.col + piece * Epilogue::cols, at.rows});
                set_columns(results, piece, values);
            }
        }
        set_columns(sums, 0, results);  // to the compiler the next product reads them, so both would keep registers
        return results;
    }

    KITTENS_DEVICE void hold_or_send(const result_tile& results) {
        format::with_stored_type(given_.results.type, [&]<class T>(std::type_identity<T> /*type*/) {
            if constexpr (defers && sizeof(T) == 2) {
                held_ = rounded<T>(results), holds_ = true;
            } else {
                send<T>(results);
            }
        });
    }

    template <class T, class From, int Cols>
    KITTENS_DEVICE reg_tile<T, 64, Cols> rounded(const reg_tile<From, 64, Cols>& values) const {
        if constexpr (sizeof(T) == 2 && sizeof(From) == 4) {
            if (format::is_fp16(given_.results.type))
                return same_bits<reg_tile<T, 64, Cols>>(convert<fp16>(wg_, values));
        }
        auto converted = convert<T>(wg_, values);
        // Multiplying by a 1 that the compiler cannot see unties the sums from this store; see swap_neighbours.
        if constexpr (sizeof(T) == 4 && has_tight_banks) converted *= static_cast<float>(clamp(given_.work.k, 0, 1));
        return converted;
    }

    template <class T, class Values>
    KITTENS_DEVICE void send(const Values& values) {
        constexpr int cols = format::template piece<T>;
        KITTENS_UNROLL
        for (int piece = 0; piece < Values::cols / cols; ++piece) {
            const auto converted = rounded<T>(columns<cols>(values, piece));
            memory_.out.borrow(wg_, [&](auto& buffer) {
                store(wg_, transposed_if<format::swapped>(tile_in<typename format::template tile<T>>(buffer)),
                      converted);
            });
        }
    }

    warpgroup wg_;
    Shared& memory_;
    const gemm_parameters& given_;
    const Epilogue& epilogue_;
    float scalar_ = 1;
    int round_ = 0;
    bool holds_ = false;
    reg_tile<bf16, 64, format::unit_cols> held_;
};

}  // namespace kittens::kernels
