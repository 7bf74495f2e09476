// The warpgroup matrix instruction, for every N from 8 to 256.
#pragma once

#include <kittens/ptx/opcode.cuh>

namespace kittens::detail::ptx {

KITTENS_DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
KITTENS_DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Pending>
KITTENS_DEVICE void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// Emits nothing; stops the compiler from moving the register's accesses, or ending its life, across this point.
KITTENS_DEVICE void pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }
KITTENS_DEVICE void pin(const float& value) { asm volatile("" ::"f"(value) : "memory"); }
KITTENS_DEVICE void pin(uint32_t& value) { asm volatile("" : "+r"(value)::"memory"); }
KITTENS_DEVICE void pin(const uint32_t& value) { asm volatile("" ::"r"(value) : "memory"); }

/// Only 16-bit operands in shared memory have a transpose flag.
template <class T, bool... MnMajor>
using wgmma_flags = spelled<opcode("1, 1", (sizeof(T) == 1 ? ""
                                            : MnMajor      ? ", 1"
                                                           : ", 0")...)>;

/// d[64, N] = a[64, 32 bytes] * b[32 bytes, N] + (accumulate ? d : 0), with N / 2 values of d in each thread.
/// `from_shared` takes a descriptor for a, and `from_registers` four words.
template <int N>
struct wgmma;

// clang-format off
// Rung N of the ladder is rung N - 8 and four more registers. It expands once as operand text, once as bindings.
#define KITTENS_UP_TO_8(first, next) first(0, 1, 2, 3)
#define KITTENS_UP_TO_16(first, next) KITTENS_UP_TO_8(first, next) next(4, 5, 6, 7)
#define KITTENS_UP_TO_24(first, next) KITTENS_UP_TO_16(first, next) next(8, 9, 10, 11)
#define KITTENS_UP_TO_32(first, next) KITTENS_UP_TO_24(first, next) next(12, 13, 14, 15)
#define KITTENS_UP_TO_40(first, next) KITTENS_UP_TO_32(first, next) next(16, 17, 18, 19)
#define KITTENS_UP_TO_48(first, next) KITTENS_UP_TO_40(first, next) next(20, 21, 22, 23)
#define KITTENS_UP_TO_56(first, next) KITTENS_UP_TO_48(first, next) next(24, 25, 26, 27)
#define KITTENS_UP_TO_64(first, next) KITTENS_UP_TO_56(first, next) next(28, 29, 30, 31)
#define KITTENS_UP_TO_72(first, next) KITTENS_UP_TO_64(first, next) next(32, 33, 34, 35)
#define KITTENS_UP_TO_80(first, next) KITTENS_UP_TO_72(first, next) next(36, 37, 38, 39)
#define KITTENS_UP_TO_88(first, next) KITTENS_UP_TO_80(first, next) next(40, 41, 42, 43)
#define KITTENS_UP_TO_96(first, next) KITTENS_UP_TO_88(first, next) next(44, 45, 46, 47)
#define KITTENS_UP_TO_104(first, next) KITTENS_UP_TO_96(first, next) next(48, 49, 50, 51)
#define KITTENS_UP_TO_112(first, next) KITTENS_UP_TO_104(first, next) next(52, 53, 54, 55)
#define KITTENS_UP_TO_120(first, next) KITTENS_UP_TO_112(first, next) next(56, 57, 58, 59)
#define KITTENS_UP_TO_128(first, next) KITTENS_UP_TO_120(first, next) next(60, 61, 62, 63)
#define KITTENS_UP_TO_136(first, next) KITTENS_UP_TO_128(first, next) next(64, 65, 66, 67)
#define KITTENS_UP_TO_144(first, next) KITTENS_UP_TO_136(first, next) next(68, 69, 70, 71)
#define KITTENS_UP_TO_152(first, next) KITTENS_UP_TO_144(first, next) next(72, 73, 74, 75)
#define KITTENS_UP_TO_160(first, next) KITTENS_UP_TO_152(first, next) next(76, 77, 78, 79)
#define KITTENS_UP_TO_168(first, next) KITTENS_UP_TO_160(first, next) next(80, 81, 82, 83)
#define KITTENS_UP_TO_176(first, next) KITTENS_UP_TO_168(first, next) next(84, 85, 86, 87)
#define KITTENS_UP_TO_184(first, next) KITTENS_UP_TO_176(first, next) next(88, 89, 90, 91)
#define KITTENS_UP_TO_192(first, next) KITTENS_UP_TO_184(first, next) next(92, 93, 94, 95)
#define KITTENS_UP_TO_200(first, next) KITTENS_UP_TO_192(first, next) next(96, 97, 98, 99)
#define KITTENS_UP_TO_208(first, next) KITTENS_UP_TO_200(first, next) next(100, 101, 102, 103)
#define KITTENS_UP_TO_216(first, next) KITTENS_UP_TO_208(first, next) next(104, 105, 106, 107)
#define KITTENS_UP_TO_224(first, next) KITTENS_UP_TO_216(first, next) next(108, 109, 110, 111)
#define KITTENS_UP_TO_232(first, next) KITTENS_UP_TO_224(first, next) next(112, 113, 114, 115)
#define KITTENS_UP_TO_240(first, next) KITTENS_UP_TO_232(first, next) next(116, 117, 118, 119)
#define KITTENS_UP_TO_248(first, next) KITTENS_UP_TO_240(first, next) next(120, 121, 122, 123)
#define KITTENS_UP_TO_256(first, next) KITTENS_UP_TO_248(first, next) next(124, 125, 126, 127)

#define KITTENS_TEXT(i, j, k, l) "%" #i ",%" #j ",%" #k ",%" #l
#define KITTENS_MORE_TEXT(i, j, k, l) "," KITTENS_TEXT(i, j, k, l)
#define KITTENS_BIND(i, j, k, l) "+f"(d[i]), "+f"(d[j]), "+f"(d[k]), "+f"(d[l])
#define KITTENS_BIND_MORE(i, j, k, l) , KITTENS_BIND(i, j, k, l)

#define KITTENS_WGMMA(n, types, flags, add, b_operand, a_text, flag_text, ...)                                 \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %" #add ", 0; wgmma.mma_async.sync.aligned.m64n" #n "%" #types \
                 " {" KITTENS_UP_TO_##n(KITTENS_TEXT, KITTENS_MORE_TEXT) "}, " a_text ", %" #b_operand          \
                 ", p, %" #flags "; }"                                                                          \
                 : KITTENS_UP_TO_##n(KITTENS_BIND, KITTENS_BIND_MORE)                                           \
                 : "C"(product_types<A, B>::text), "C"(flag_text), "r"(int{accumulate}), "l"(b), __VA_ARGS__)

// The arguments after N are the numbers of the eight operands that follow the accumulator.
#define KITTENS_RUNG(n, types, flags, add, b_operand, a0, a1, a2, a3)                                           \
    template <>                                                                                                 \
    struct wgmma<n> {                                                                                           \
        template <class A, class B, bool AMnMajor, bool BMnMajor>                                               \
        static KITTENS_DEVICE void from_shared(float* d, uint64_t a, uint64_t b, bool accumulate) {             \
            using options = wgmma_flags<A, AMnMajor, BMnMajor>;                                                 \
            KITTENS_WGMMA(n, types, flags, add, b_operand, "%" #a0, options::text, "l"(a));                     \
        }                                                                                                       \
        template <class A, class B, bool BMnMajor>                                                              \
        static KITTENS_DEVICE void from_registers(float* d, const uint32_t* a, uint64_t b, bool accumulate) {   \
            using options = wgmma_flags<A, BMnMajor>;                                                           \
            KITTENS_WGMMA(n, types, flags, add, b_operand, "{" KITTENS_TEXT(a0, a1, a2, a3) "}", options::text, \
                          "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]));                                          \
        }                                                                                                       \
    };

KITTENS_RUNG(8, 4, 5, 6, 7, 8, 9, 10, 11)
KITTENS_RUNG(16, 8, 9, 10, 11, 12, 13, 14, 15)
KITTENS_RUNG(24, 12, 13, 14, 15, 16, 17, 18, 19)
KITTENS_RUNG(32, 16, 17, 18, 19, 20, 21, 22, 23)
KITTENS_RUNG(40, 20, 21, 22, 23, 24, 25, 26, 27)
KITTENS_RUNG(48, 24, 25, 26, 27, 28, 29, 30, 31)
KITTENS_RUNG(56, 28, 29, 30, 31, 32, 33, 34, 35)
KITTENS_RUNG(64, 32, 33, 34, 35, 36, 37, 38, 39)
KITTENS_RUNG(72, 36, 37, 38, 39, 40, 41, 42, 43)
KITTENS_RUNG(80, 40, 41, 42, 43, 44, 45, 46, 47)
KITTENS_RUNG(88, 44, 45, 46, 47, 48, 49, 50, 51)
KITTENS_RUNG(96, 48, 49, 50, 51, 52, 53, 54, 55)
KITTENS_RUNG(104, 52, 53, 54, 55, 56, 57, 58, 59)
KITTENS_RUNG(112, 56, 57, 58, 59, 60, 61, 62, 63)
KITTENS_RUNG(120, 60, 61, 62, 63, 64, 65, 66, 67)
KITTENS_RUNG(128, 64, 65, 66, 67, 68, 69, 70, 71)
KITTENS_RUNG(136, 68, 69, 70, 71, 72, 73, 74, 75)
KITTENS_RUNG(144, 72, 73, 74, 75, 76, 77, 78, 79)
KITTENS_RUNG(152, 76, 77, 78, 79, 80, 81, 82, 83)
KITTENS_RUNG(160, 80, 81, 82, 83, 84, 85, 86, 87)
KITTENS_RUNG(168, 84, 85, 86, 87, 88, 89, 90, 91)
KITTENS_RUNG(176, 88, 89, 90, 91, 92, 93, 94, 95)
KITTENS_RUNG(184, 92, 93, 94, 95, 96, 97, 98, 99)
KITTENS_RUNG(192, 96, 97, 98, 99, 100, 101, 102, 103)
KITTENS_RUNG(200, 100, 101, 102, 103, 104, 105, 106, 107)
KITTENS_RUNG(208, 104, 105, 106, 107, 108, 109, 110, 111)
KITTENS_RUNG(216, 108, 109, 110, 111, 112, 113, 114, 115)
KITTENS_RUNG(224, 112, 113, 114, 115, 116, 117, 118, 119)
KITTENS_RUNG(232, 116, 117, 118, 119, 120, 121, 122, 123)
KITTENS_RUNG(240, 120, 121, 122, 123, 124, 125, 126, 127)
KITTENS_RUNG(248, 124, 125, 126, 127, 128, 129, 130, 131)
KITTENS_RUNG(256, 128, 129, 130, 131, 132, 133, 134, 135)
// clang-format on

}  // namespace kittens::detail::ptx
