// Instructions on words that hold two 16-bit values. None flushes subnormals.
#pragma once

#include <kittens/base/types.cuh>

namespace kittens::detail::ptx {

/// `word & mask | bits` in one instruction. The compiler takes two if both are constants.
KITTENS_DEVICE uint32_t mask_and_set(uint32_t word, uint32_t mask, uint32_t bits) {
    asm("lop3.b32 %0, %0, %1, %2, 0xEA;" : "+r"(word) : "r"(mask), "r"(bits));
    return word;
}

/// Both halves become half `index`. It costs nothing as an operand of the instructions below.
KITTENS_DEVICE uint32_t repeat_half(uint32_t word, int index) {
    const auto halves = bit_cast<__half2>(word);
    return bit_cast<uint32_t>(index == 0 ? __low2half2(halves) : __high2half2(halves));
}

#define KITTENS_PAIR_OP(name, opcode)                                                                \
    template <class T>                                                                               \
    KITTENS_DEVICE uint32_t name(uint32_t a, uint32_t b) {                                           \
        if constexpr (std::is_same_v<T, bf16>) asm(opcode ".bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b)); \
        if constexpr (std::is_same_v<T, fp16>) asm(opcode ".f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));  \
        return a;                                                                                    \
    }
KITTENS_PAIR_OP(multiply_pairs, "mul.rn")
KITTENS_PAIR_OP(subtract_pairs, "sub.rn")
KITTENS_PAIR_OP(max_pairs, "max")
#undef KITTENS_PAIR_OP

}  // namespace kittens::detail::ptx
