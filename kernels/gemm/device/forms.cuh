// Types and layouts that are chosen at run time. They change only a main loop's instruction, so one kernel can hold a
// copy of that short loop for each and share all the rest.
#pragma once

#include <kittens/kernels/gemm/device/parameters.cuh>

namespace kittens::kernels {

/// Which answers a kernel is built for.
enum class answer { no, yes, either };

KITTENS_HOST_DEVICE constexpr bool allows(answer built, bool value) {
    return built != (value ? answer::no : answer::yes);
}

KITTENS_HOST_DEVICE constexpr answer answer_of(bool fixed, bool either) {
    return either ? answer::either : fixed ? answer::yes : answer::no;
}
KITTENS_HOST_DEVICE constexpr bool takes_any_direct(gemm_key key) {
    return key.inputs != input_reach::exact && key.kind.summing == gemm_summing::direct;
}
KITTENS_HOST_DEVICE constexpr answer transposes_a(gemm_key key) {
    return answer_of(key.kind.a_transposed, key.inputs >= input_reach::any_layout);
}
KITTENS_HOST_DEVICE constexpr answer transposes_b(gemm_key key) {
    return answer_of(key.kind.b_transposed, key.inputs >= input_reach::transposed_b);
}

/// Calls `use(std::bool_constant<value>{})`.
template <answer Built, class Use>
KITTENS_DEVICE void with_answer([[maybe_unused]] bool value, Use&& use) {
    if constexpr (Built == answer::either) {
        value ? use(std::true_type{}) : use(std::false_type{});
    } else {
        use(std::bool_constant<Built == answer::yes>{});
    }
}

template <class A, class B, bool ATransposed = false, bool BTransposed = false>
struct input_form {
    using a_type = A;
    using b_type = B;
    static constexpr bool a_transposed = ATransposed, b_transposed = BTransposed;
};

/// Calls `use(input_form<...>{})` with the types and layouts of `given`.
template <gemm_key Key, class Use>
KITTENS_DEVICE void with_input_form(const gemm_kind& given, Use&& use) {
    constexpr gemm_kind kind = Key.kind;
    const auto in_its_layout = [&]<class T>(std::type_identity<T> /*type*/) {
        with_answer<transposes_a(Key)>(given.a_transposed, [&](auto a) {
            with_answer<transposes_b(Key)>(
                given.b_transposed, [&](auto b) { use(input_form<T, T, decltype(a)::value, decltype(b)::value>{}); });
        });
    };
    if constexpr (Key.inputs == input_reach::exact) {
        use(input_form<element_of<kind.a>, element_of<kind.b>, kind.a_transposed, kind.b_transposed>{});
    } else if constexpr (kind.summing != gemm_summing::direct) {
        if (given.b == dtype::e4m3) {
            given.a == dtype::e4m3 ? use(input_form<e4m3, e4m3>{}) : use(input_form<e5m2, e4m3>{});
        } else {
            given.a == dtype::e4m3 ? use(input_form<e4m3, e5m2>{}) : use(input_form<e5m2, e5m2>{});
        }
    } else if (given.a == dtype::e4m3) {
        use(input_form<e4m3, e4m3>{});
    } else if (given.a == dtype::bf16) {
        in_its_layout(std::type_identity<bf16>{});
    } else {
        in_its_layout(std::type_identity<fp16>{});
    }
}

/// The elements of K in a step.
template <gemm_key Key>
KITTENS_DEVICE int step_length(const gemm_kind& given) {
    return size_of(takes_any_direct(Key) ? given.a : Key.kind.a) == 1 ? step_bytes : step_bytes / 2;
}

/// The same bytes as another type.
template <class To, class From>
KITTENS_DEVICE To same_bits(const From& from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(static_cast<void*>(&to), &from, sizeof(To));
    return to;
}

/// Tile number `index` of those that fill the same shared memory.
template <class Tile, class Memory>
KITTENS_DEVICE Tile& tile_in(Memory& memory, int index = 0) {
    // NOLINTNEXTLINE(misc-redundant-expression): the two types may be one
    static_assert(sizeof(Tile) <= sizeof(Memory) && alignof(Tile) <= alignof(Memory));
    return reinterpret_cast<Tile*>(&memory)[index];
}

template <bool Transpose, class Tile>
KITTENS_DEVICE auto transposed_if(const Tile& tile) {
    if constexpr (Transpose) {
        return transposed(tile);
    } else {
        return tile.view();
    }
}

}  // namespace kittens::kernels
