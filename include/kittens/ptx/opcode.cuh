// Instruction text assembled at compile time, for the "C" asm constraint.
#pragma once

#include <kittens/base/types.cuh>

namespace kittens::detail::ptx {

struct opcode {
    char text[64] = {};
    size_t size = 0;

    template <class... Parts>
    KITTENS_HOST_DEVICE constexpr explicit opcode(Parts... parts) {
        const char* const pieces[] = {parts...};
        for (const char* piece : pieces) {
            while (*piece != '\0') text[size++] = *piece++;
        }
    }
};

/// The constraint takes only a whole static array, with no padding after its terminator.
template <opcode Code, class = std::make_index_sequence<Code.size + 1>>
struct spelled;
template <opcode Code, size_t... Index>
struct spelled<Code, std::index_sequence<Index...>> {
    static constexpr char text[] = {Code.text[Index]...};
};

template <class T>
KITTENS_HOST_DEVICE constexpr const char* type_suffix() {
    if (sizeof(T) == 2) return std::is_same_v<T, bf16> ? ".bf16" : ".f16";
    return std::is_same_v<T, e4m3> ? ".e4m3" : ".e5m2";
}

/// The depth and types of a matrix instruction, such as "k16.f32.bf16.bf16". The depth is always 32 bytes.
template <class A, class B>
using product_types = spelled<opcode(sizeof(A) == 2 ? "k16.f32" : "k32.f32", type_suffix<A>(), type_suffix<B>())>;

}  // namespace kittens::detail::ptx
