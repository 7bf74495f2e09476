#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Packed = device_test;

template <class Code>
struct plain_widening {
    template <class T>
    KITTENS_DEVICE element_pair<T> pair(uint32_t word, pair_index at) const {
        return Code::template widen<T>(word, at.pair);
    }
};

/// The thread's first row has the zero point 3 and the scale 0.5, and its second 127 and -2. Nothing falls below -1.
struct affine_widening {
    template <class T>
    KITTENS_DEVICE element_pair<T> pair(uint32_t word, pair_index at) const {
        const auto zero = u4::zero_points<T>(0x7F03), scale = element_pair<T>::of(0.5f, -2);
        const auto value = u4::widen<T>(word, at.pair, zero.repeated(at.half)) * scale.repeated(at.half);
        return value.at_least(element_pair<T>::of(-1, -1));
    }
};

/// A format that the library does not know: codes in their natural order, which stand for their squares.
struct squares {
    static uint32_t bits(uint32_t code, int index) { return code << 4 * index; }

    template <class T>
    KITTENS_DEVICE element_pair<T> pair(uint32_t word, pair_index at) const {
        const auto codes = element_pair<T>::of(static_cast<float>(word >> 8 * at.pair & 15),
                                               static_cast<float>(word >> (8 * at.pair + 4) & 15));
        return codes * codes;
    }
};

/// Block `i` widens tile `i`, 32 columns at a time. It loads the tile with the four words before it, as a span that is
/// shorter than its slot.
template <class T, int Cols, class Widening>
struct widening_kernel {
    using team = roles<producer<40>, consumers<1, 232>>;
    using tile = packed_tile<Cols>;
    struct shared {
        ring<1, team, shared_vector<uint32_t, 2 * tile::size>> words{"words"};
    };
    const uint32_t* in;
    global_view<T, 2> out;

    KITTENS_DEVICE void operator()(shared& memory) const {
        team::run([&](const issuer& me) { produce(me, memory); }, [&](warpgroup wg) { consume(wg, memory); });
    }

    KITTENS_DEVICE void produce(const issuer& me, shared& memory) const {
        const auto span =
            tma::span(in + this_block().index().x * tile::size, 4 * (4 + tile::size), cache_hint::evict_first);
        tma::prefetch(me, span);
        auto words = memory.words.open_writer(me);
        const auto stage = words.claim(span.bytes);
        stage.template load<0>(slot(stage), span);
    }

    KITTENS_DEVICE void consume(warpgroup wg, shared& memory) const {
        const int which = this_block().index().x;
        auto words = memory.words.open_reader(wg);
        const auto stage = words.pop();
        tile codes;
        load(wg, codes, slot(stage), 4);
        stage.release();
        KITTENS_UNROLL
        for (int piece = 0; piece < Cols / 32; ++piece) {
            reg_tile<T, 64, 32> values;
            widen(values, codes, piece,
                  [](uint32_t word, pair_index at) { return Widening{}.template pair<T>(word, at); });
            store(wg, out.at({64 * which, 32 * piece}), values);
        }
    }
};

/// Over 16 tiles, every position has every code, beside ever different neighbours.
int code_at(int row, int col) { return (row / 64 + ((row % 64 * 131 + col) * 2654435761U >> 20)) % 16; }

template <class T, int Cols, class Code, class Widening = plain_widening<Code>>
void expect_widening(float (*value_of)(int code, int row)) {
    TRACE_INSTANCE();
    using tile = packed_tile<Cols>;
    std::vector<uint32_t> words(4 + 16 * tile::size);
    for (int word = 0; word < 16 * tile::size; ++word) {
        for (int index = 0; index < 8; ++index) {
            const position at = tile::position_of(word % tile::size, index);
            words[4 + word] |= Code::bits(code_at(word / tile::size * 64 + at.row, at.col), index);
        }
    }
    const device_buffer<uint32_t> in(words);
    const device_matrix<T> out(16 * 64, Cols);
    ASSERT_TRUE(runs(widening_kernel<T, Cols, Widening>{in.data(), out.view()}, 16));
    EXPECT_TRUE(same(out.download(),
                     tabulate(16 * 64, Cols, [&](int row, int col) { return value_of(code_at(row, col), row); })));
}

TEST_F(Packed, WidensEveryIntegerCodeAtEveryPosition) {
    const auto itself = [](int code, int /*row*/) { return static_cast<float>(code); };
    expect_widening<bf16, 128, u4>(itself);
    expect_widening<fp16, 32, u4>(itself);
}

TEST_F(Packed, WidensEveryFp4CodeAtEveryPosition) {
    const auto value = [](int code, int /*row*/) {
        constexpr float magnitudes[] = {0, 0.5f, 1, 1.5f, 2, 3, 4, 6};
        return code < 8 ? magnitudes[code] : -magnitudes[code - 8];
    };
    expect_widening<bf16, 64, e2m1>(value);
    expect_widening<fp16, 64, e2m1>(value);
}

TEST_F(Packed, TakesAZeroPointAndAScaleForEachRow) {
    const auto value = [](int code, int row) {
        return std::max(-1.0f,
                        row % 16 < 8 ? 0.5f * static_cast<float>(code - 3) : -2 * static_cast<float>(code - 127));
    };
    expect_widening<bf16, 32, u4, affine_widening>(value);
    expect_widening<fp16, 32, u4, affine_widening>(value);
}

TEST_F(Packed, ServesAFormatOfTheCallersOwn) {
    expect_widening<bf16, 32, squares, squares>([](int code, int /*row*/) { return static_cast<float>(code * code); });
}

}  // namespace
}  // namespace kittens::test
