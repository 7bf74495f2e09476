// 4-bit elements, in the library's types and in a format of the caller's own.
#include <kittens/kittens.cuh>

namespace api::packed_elements {

using namespace kittens;

void pack_tile(uint32_t* words, const uint8_t (&codes)[64][128]) {
    for (int word = 0; word < packed_tile<128>::size; ++word) {
        words[word] = 0;
        for (int index = 0; index < 8; ++index) {
            const position at = packed_tile<128>::position_of(word, index);
            words[word] |= e2m1::bits(codes[at.row][at.col], index);
        }
    }
}

KITTENS_DEVICE void multiply(warpgroup wg, reg_tile<float, 64, 16>& sums, const shared_vector<uint32_t, 1024>& words,
                             const shared_tile<bf16, 16, 128>& tokens, element_pair<bf16> scales) {
    packed_tile<128> codes;
    reg_tile<bf16, 64, 128> weights;
    load(wg, codes, words);
    widen(weights, codes, 0,
          [&](uint32_t word, pair_index at) { return e2m1::widen<bf16>(word, at.pair) * scales.repeated(at.half); });
    wait(mma(wg, sums, weights, transposed(tokens), write_mode::accumulate));
}

KITTENS_DEVICE void look_up(reg_tile<fp16, 64, 64>& weights, const packed_tile<64>& codes,
                            const shared_vector<uint32_t, 256>& table) {
    widen(weights, codes, 0,
          [&](uint32_t word, pair_index at) { return element_pair<fp16>{table.get(word >> 8 * at.pair & 255)}; });
}

KITTENS_DEVICE uint32_t integers(uint32_t zero_bytes) {
    const element_pair<fp16> zero = u4::zero_points<fp16>(zero_bytes), least = element_pair<fp16>::of(-4, -4);
    return (u4::widen<fp16>(u4::bits(9, 0), 0, zero) - u4::widen<fp16>(0, 1)).at_least(least).bits;
}

KITTENS_DEVICE void fetch(const issuer& me, ring<2, warps<4>, shared_vector<uint32_t, 1024>>& words,
                          const void* start) {
    auto writer = words.open_writer(me);
    const auto stage = writer.claim(2048);
    stage.load<0>(slot(stage), tma::span(start, 2048, cache_hint::evict_first));
    tma::prefetch(me, tma::span(start, 4096));
}

}  // namespace api::packed_elements
