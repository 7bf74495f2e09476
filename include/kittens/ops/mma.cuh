// Matrix products: result[M, N] = a[M, K] * b[K, N], summed in float. Pass `transposed(tile)` for a b stored as [N, K].
#pragma once

#include <kittens/ops/convert.cuh>
#include <kittens/ops/copy_registers.cuh>

namespace kittens {

namespace detail {

/// The elements along K that one instruction takes.
template <class Operand>
inline constexpr int mma_depth = 32 / sizeof(typename Operand::value_type);

/// `auto` puts these errors before those that follow from them.
template <class Result, class A, class B>
KITTENS_DEVICE auto check_product() {
    using a_type = typename A::value_type;
    using b_type = typename B::value_type;
    static_assert(register_tile<A> || shared_matrix<A>,
                  "kittens: mma cannot transpose an a that is in registers; store it and pass transposed(shared tile)");
    static_assert(A::cols == B::rows && Result::rows == A::rows && Result::cols == B::cols,
                  "kittens: these shapes do not multiply; mma needs result[M, N], a[M, K] and b[K, N], so pass "
                  "transposed(b) if b is stored as [N, K]");
    static_assert(std::is_same_v<typename Result::value_type, float>, "kittens: make mma's result a float tile");
    static_assert(
        (sizeof(a_type) == 1 && sizeof(b_type) == 1) || (sizeof(a_type) == 2 && std::is_same_v<a_type, b_type>),
        "kittens: give mma two bf16, two fp16 or two FP8 operands; convert<bf16>(scope, tile) narrows a float one");
    static_assert(A::cols % mma_depth<A> == 0, "kittens: make mma's K a multiple of 16, or of 32 for FP8");
}

template <class Tile>
KITTENS_DEVICE void pin(Tile& tile) {
    KITTENS_UNROLL
    for (int slab = 0; slab < Tile::slabs; ++slab) {
        KITTENS_UNROLL
        for (int word = 0; word < 2 * Tile::groups * Tile::run_words; ++word) ptx::pin(tile.words[slab][word]);
    }
}

/// The descriptor of the part of a shared operand that starts at (row, col).
template <bool MnMajor, class View>
KITTENS_DEVICE uint64_t descriptor_at(View view, int row, int col) {
    static_assert(!MnMajor || sizeof(typename View::value_type) == 2,
                  "kittens: WGMMA reads FP8 only along K; store a as [M, K] and pass transposed(b) stored as [N, K]");
    using layout = typename View::layout;
    constexpr uint64_t wanted = layout::template descriptor<MnMajor>(0), held = layout::template descriptor<false>(0);
    const uint32_t low = view.descriptor + static_cast<uint32_t>(wanted - held);
    return layout::advanced(wanted >> 32 << 32 | low, View::offset(row, col));
}

/// A warp's operand in registers, with K along its rows.
template <class Operand>
KITTENS_DEVICE auto to_warp_registers(warp scope, const Operand& operand, site where) {
    reg_tile<typename Operand::value_type, Operand::rows, Operand::cols, warp> tile;
    if constexpr (register_tile<Operand>) {
        tile = operand;
    } else {
        load(scope, tile, operand, where);
    }
    return tile;
}

template <class B>
KITTENS_DEVICE auto to_transposed_warp_registers(warp scope, const B& b, site where) {
    if constexpr (register_tile<B>) {
        return transpose(scope, b);
    } else if constexpr (shared_matrix<B>) {
        return to_warp_registers(scope, transposed(b), where);
    } else {
        return b.original;
    }
}

}  // namespace detail

/// A product that the tensor cores are still working on. Until `wait`, leave its result and its operands alone.
template <class Result, class RegisterOperand = void>
struct [[nodiscard]] in_flight {
    Result* result;
    const RegisterOperand* operand;
    detail::check::product_mark mark = {};
};

/// Starts a product on the tensor cores. `a` is in registers or shared memory, and `b` in shared memory.
template <detail::register_tile Result, class A, class B>
KITTENS_DEVICE auto mma(warpgroup /*scope*/, Result& result, const A& a, const B& b, write_mode mode, KITTENS_CALLER) {
    detail::check_product<Result, A, B>();
    static_assert(detail::shared_matrix<B>, "kittens: put a warpgroup's b in shared memory");
    static_assert(std::is_same_v<typename Result::scope, warpgroup>, "kittens: give a warpgroup's mma its own tiles");
    static_assert(Result::cols <= 256, "kittens: WGMMA's N is at most 256; split the result by columns");
    using instruction = detail::ptx::wgmma<Result::cols>;
    using a_type = typename A::value_type;
    using b_type = typename B::value_type;
    constexpr bool b_mn_major = !detail::view_of<B>::is_transposed;

    detail::check::at(where);
    detail::pin(result);
    if constexpr (detail::register_tile<A>) detail::pin(a);
    detail::ptx::wgmma_fence();
    KITTENS_UNROLL
    for (int k = 0; k < A::cols; k += detail::mma_depth<A>) {
        const bool add = k > 0 || mode == write_mode::accumulate;
        const uint64_t b_part = detail::descriptor_at<b_mn_major>(b.view(), k, 0);
        KITTENS_UNROLL
        for (int slab = 0; slab < Result::slabs; ++slab) {
            if constexpr (detail::register_tile<A>) {
                static_assert(std::is_same_v<typename A::scope, warpgroup>,
                              "kittens: give a warpgroup's mma its own tiles");
                const uint32_t* a_part = detail::words_of(a, {slab, 2 * k / detail::mma_depth<A>, 0});
                instruction::template from_registers<a_type, b_type, b_mn_major>(result.words[slab], a_part, b_part,
                                                                                 add);
            } else {
                constexpr bool a_mn_major = detail::view_of<A>::is_transposed;
                const uint64_t a_part = detail::descriptor_at<a_mn_major>(a.view(), 64 * slab, k);
                instruction::template from_shared<a_type, b_type, a_mn_major, b_mn_major>(result.words[slab], a_part,
                                                                                          b_part, add);
            }
        }
    }
    detail::ptx::wgmma_commit();
    if constexpr (detail::register_tile<A>) {
        return in_flight<Result, A>{&result, &a};
    } else {
        return in_flight<Result, void>{&result, nullptr};
    }
}

/// A register operand must outlive the product, which a temporary does not.
template <class Result, class T, int Rows, int Cols, class B>
KITTENS_DEVICE in_flight<Result, void> mma(warpgroup /*scope*/, Result& /*result*/, reg_tile<T, Rows, Cols>&& /*a*/,
                                           const B& /*b*/, write_mode /*mode*/) {
    static_assert(Rows == 0, "kittens: name mma's register operand, so that it lives until the wait");
    return {};
}

/// Waits for a product. Products finish in order; Newer is how many later ones may go on running.
template <int Newer = 0, class Result, class RegisterOperand>
KITTENS_DEVICE void wait(in_flight<Result, RegisterOperand> product, KITTENS_CALLER) {
    detail::check::before_product_wait(product.mark, Newer, where);
    const uint32_t began = detail::trace::now();
    detail::ptx::wgmma_wait<Newer>();
    detail::trace::record(detail::trace::kind::product, began);
    detail::pin(*product.result);
    if constexpr (!std::is_void_v<RegisterOperand>) detail::pin(*product.operand);
}

/// Finishes computing `values` (register tiles and views of shared tiles) here, and lets the compiler move nothing
/// across this point. Before a `wait`, it keeps the next product's set-up in the shadow of the running one. The
/// compiler forgets what it knew of a tile unless that is const, so pass one that repeats a few values as const.
template <class... Values>
KITTENS_DEVICE void schedule_fence(Values&... values) {
    [[maybe_unused]] const auto finish = [](auto& value) {
        if constexpr (requires { value.descriptor; }) {
            detail::ptx::pin(value.descriptor);
        } else {
            detail::pin(value);
        }
    };
    (finish(values), ...);
    detail::ptx::schedule_fence();
}

/// A warp's product, done on return. Either operand is in registers or shared memory; N is a multiple of 16.
template <class T, int Rows, int Cols, class A, class B>
KITTENS_DEVICE void mma(warp scope, reg_tile<T, Rows, Cols, warp>& result, const A& a, const B& b, write_mode mode,
                        KITTENS_CALLER) {
    detail::check_product<reg_tile<T, Rows, Cols, warp>, A, B>();
    static_assert(Cols % 16 == 0, "kittens: make N a multiple of 16 for a warp's mma");
    const auto left = detail::to_warp_registers(scope, a, where);
    const auto right = detail::to_transposed_warp_registers(scope, b, where);
    if (mode == write_mode::overwrite) fill(result, 0);
    KITTENS_UNROLL
    for (int group = 0; group < decltype(left)::groups; group += 2) {
        KITTENS_UNROLL
        for (int slab = 0; slab < Rows / 16; ++slab) {
            KITTENS_UNROLL
            for (int n = 0; n < Cols / 8; ++n) {
                detail::ptx::mma_sync<typename A::value_type, typename B::value_type>(
                    detail::words_of(result, {slab, n, 0}), detail::words_of(left, {slab, group, 0}),
                    *detail::words_of(right, {n / 2, group, n % 2}),
                    *detail::words_of(right, {n / 2, group + 1, n % 2}));
            }
        }
    }
}

}  // namespace kittens
