// What a consumer needs of one block, in registers, and how each format's weights come from that.
#pragma once

#include <kittens/kernels/gemm/device/forms.cuh>
#include <kittens/kernels/gemm/four_bit/device/parameters.cuh>

namespace kittens::kernels {

// A format is made for 64 rows of weights. It `read`s their blocks one by one, and may `finish` their sums.

template <class T>
class int4_rows {
public:
    using value_type = T;

    KITTENS_DEVICE int4_rows(warpgroup /*wg*/, const packed_operand& given, int /*group*/, int /*row_block*/)
        : spans_(given.layout.spans), has_zero_(given.header.has_zero != 0) {}

    struct block {
        block_codes codes;
        element_pair<T> scale[4], zero[4];

        KITTENS_DEVICE element_pair<T> operator()(uint32_t word, pair_index at) const {
            return u4::widen<T>(word, at.pair, zero[at.word].repeated(at.half)) * scale[at.word].repeated(at.half);
        }
    };

    template <int Size>
    KITTENS_DEVICE block read(warpgroup wg, shared_vector<uint32_t, Size>& words, int first) const {
        const auto& halves = tile_in<shared_vector<uint16_t, 2 * Size>>(words);
        const int tables = first + block_codes::size, entry = wg.thread() >> 2;
        block result;
        load(wg, result.codes, words, first);
        const auto read_tables = [&](int spans) {
            const int zeros = 2 * (tables + spans * packed_layout::table_words);
            KITTENS_UNROLL
            for (int span = 0; span < spans; ++span) {
                const int index = span * packed_layout::table_words + entry;
                const element_pair<T> scale{words.get(tables + index)};
                const element_pair<T> zero = u4::zero_points<T>(has_zero_ ? halves.get(zeros + index) : 0x0808);
                KITTENS_UNROLL
                for (int word = span * 4 / spans; word < (span + 1) * 4 / spans; ++word) {
                    result.scale[word] = scale, result.zero[word] = zero;
                }
            }
        };
        // With a constant count, the loads have constant offsets.
        spans_ == 1 ? read_tables(1) : spans_ == 2 ? read_tables(2) : read_tables(4);
        return result;
    }

    template <class Sums>
    KITTENS_DEVICE void finish(Sums& /*sums*/) const {}

private:
    int spans_;
    bool has_zero_;
};

/// BF16 holds every scale. FP16 does not, so there a row's scales are moved until the largest is 2^13, which still
/// leaves room for the code 6, and the sums are moved back.
template <class T>
class mxfp4_rows {
    static constexpr bool shifts = std::is_same_v<T, fp16>;

public:
    using value_type = T;

    KITTENS_DEVICE mxfp4_rows(warpgroup wg, const packed_operand& given, int group, int row_block) {
        if constexpr (shifts) {
            const uint32_t* const table =
                given.words + given.layout.exponents_at(given.header.groups, group, row_block);
            const uint32_t two = table[wg.thread() >> 3] >> (wg.thread() & 4) * 4;
            largest_[0] = static_cast<int>(two & 255), largest_[1] = static_cast<int>(two >> 8 & 255);
        }
    }

    struct block {
        block_codes codes;
        element_pair<T> scale[4];

        KITTENS_DEVICE element_pair<T> operator()(uint32_t word, pair_index at) const {
            return e2m1::widen<T>(word, at.pair) * scale[at.word].repeated(at.half);
        }
    };

    template <int Size>
    KITTENS_DEVICE block read(warpgroup wg, shared_vector<uint32_t, Size>& words, int first) const {
        block result;
        load(wg, result.codes, words, first);
        KITTENS_UNROLL
        for (int table = 0; table < 2; ++table) {
            const uint32_t four =
                words.get(first + block_codes::size + table * packed_layout::table_words + (wg.thread() >> 2));
            result.scale[2 * table] = scales(four, 0), result.scale[2 * table + 1] = scales(four, 1);
        }
        return result;
    }

    template <class Sums>
    KITTENS_DEVICE void finish([[maybe_unused]] Sums& sums) const {
        if constexpr (shifts) {
            const auto back = [&](position at) {
                return maximum{}(power_of_two(at.row % 16 < 8 ? largest_[0] : largest_[1]), 0x1p-127f) * 0x1p-13f;
            };
            col_vector<64> factors;
            map(factors, back, coordinates(this_warpgroup()));
            sums *= factors;
        }
    }

private:
    /// 2^(exponent - 127), but 0 for 0 or less.
    static KITTENS_DEVICE float power_of_two(int exponent) { return same_bits<float>(clamp(exponent, 0, 255) << 23); }

    /// From byte `index` of each half.
    KITTENS_DEVICE element_pair<T> scales(uint32_t four, int index) const {
        if constexpr (shifts) {
            const auto of_row = [&](int half) {
                return power_of_two(static_cast<int>(four >> (16 * half + 8 * index) & 255) + 127 + 13 -
                                    largest_[half]);
            };
            return element_pair<T>::of(of_row(0), of_row(1));
        } else {
            // The byte is BF16's exponent, but for 2^-127, which is subnormal.
            return element_pair<T>{(index == 0 ? four << 7 : four >> 1) & 0x7F807F80}.at_least({0x00400040});
        }
    }

    int largest_[2] = {};
};

/// Calls `use(std::type_identity<Rows>{})` with the format of the call. A kernel has a main loop for each.
template <class Use>
KITTENS_DEVICE void with_format(dtype a_type, const packed_operand& given, Use&& use) {
    const auto in_type = [&]<class T>(std::type_identity<T> /*type*/) {
        const bool is_int4 = given.header.format == weight_format::int4;
        is_int4 ? use(std::type_identity<int4_rows<T>>{}) : use(std::type_identity<mxfp4_rows<T>>{});
    };
    a_type == dtype::bf16 ? in_type(std::type_identity<bf16>{}) : in_type(std::type_identity<fp16>{});
}

}  // namespace kittens::kernels
