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

    KITTENS_DEVICE int4_rows(warpgroup wg, const packed_operand& given, int /*group*/, int /*row_block*/)
        : has_zero_(given.header.has_zero != 0) {
        const int spans = given.layout.spans;
        KITTENS_UNROLL
        for (int word = 0; word < 4; ++word) {
            const int entry = word * spans / 4 * packed_layout::table_words + (wg.thread() >> 2);
            scale_at_[word] = block_codes::size + entry;
            zero_at_[word] = 2 * (block_codes::size + spans * packed_layout::table_words) + entry;
        }
    }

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
        block result;
        load(wg, result.codes, words, first);
        KITTENS_UNROLL
        for (int word = 0; word < 4; ++word) {
            result.scale[word] = {words.get(first + scale_at_[word])};
            result.zero[word] = u4::zero_points<T>(0x0808);
        }
        if (has_zero_) {
            KITTENS_UNROLL
            for (int word = 0; word < 4; ++word) {
                result.zero[word] = u4::zero_points<T>(halves.get(2 * first + zero_at_[word]));
            }
        }
        return result;
    }

    template <class Sums>
    KITTENS_DEVICE void finish(Sums& /*sums*/) const {}

private:
    int scale_at_[4], zero_at_[4];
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

/// Calls `use(std::type_identity<Rows>{})` with the type and format of the call, which is one of MainLoops.
template <int MainLoops, class Use>
KITTENS_DEVICE void with_format(int main_loop, Use&& use) {
    constexpr int first = MainLoops & -MainLoops;
    using T = std::conditional_t<(first < main_loop_for(dtype::fp16, weight_format::int4)), bf16, fp16>;
    constexpr bool is_int4 = first == main_loop_for(dtype::bf16, weight_format::int4) ||
                             first == main_loop_for(dtype::fp16, weight_format::int4);
    if constexpr (MainLoops != first) {
        if (main_loop != first) return with_format<MainLoops - first>(main_loop, use);
    }
    use(std::type_identity<std::conditional_t<is_int4, int4_rows<T>, mxfp4_rows<T>>>{});
}

}  // namespace kittens::kernels
