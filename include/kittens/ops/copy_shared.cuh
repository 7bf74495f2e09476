// Copies between global and shared memory by a scope's own threads, for any strides and alignment.
#pragma once

#include <kittens/base/math.cuh>
#include <kittens/exec/scope.cuh>
#include <kittens/ops/global_access.cuh>

namespace kittens {

namespace detail {

template <class Shared>
using chunk_of = packet<typename Shared::value_type, 16 / sizeof(typename Shared::value_type)>;

/// Shares the 16-byte chunks of the tile's first `rows` rows out among the scope's threads, calling `visit(position)`
/// for each.
template <class Shared, class T, class Scope, class Visit>
KITTENS_DEVICE void for_each_chunk(Scope scope, int64_t rows, Visit&& visit) {
    check_same_type<Shared, global_view<T, 2>>();
    static_assert(!view_of<Shared>::is_transposed,
                  "kittens: copy the shared tile as it is stored, and exchange the global view's axes instead");
    constexpr int length = 16 / sizeof(T), per_row = Shared::cols / length;
    const int chunks = static_cast<int>(clamp(rows, 0, Shared::rows)) * per_row;
    KITTENS_ROLLED
    for (int chunk = scope.thread(); chunk < chunks; chunk += scope.threads()) {
        visit(position{chunk / per_row, chunk % per_row * length});
    }
}

}  // namespace detail

/// Starts to fill a shared tile, with cp.async where the rows are aligned. Elements outside the view become zero.
template <detail::thread_scope Scope, detail::shared_matrix Shared, class T>
KITTENS_DEVICE void load_async(Scope scope, const Shared& to, const global_view<T, 2>& from, KITTENS_CALLER) {
    constexpr int length = 16 / sizeof(T);
    detail::check::at(where);
    detail::for_each_chunk<Shared, T>(scope, Shared::rows, [&](position at) {
        const uint32_t address = to.view().address(at.row, at.col);
        T* const first = from.data + from.offset({at.row, at.col});
        const int inside = detail::count_inside<length>(from, at);
        if (inside > 0 && detail::is_packet<detail::chunk_of<Shared>>(from, first)) {
            detail::ptx::copy_async<16, false>(address, first, inside * static_cast<int>(sizeof(T)));
        } else {
            detail::ptx::store_shared(address, detail::read_packet<length>(from, at));
        }
    });
}

/// Starts to gather a vector in pieces of 4 or 16 bytes: piece i is what the global pointer `source(i)` points to.
template <detail::thread_scope Scope, class T, int Size, class Source,
          class Piece = std::remove_pointer_t<std::invoke_result_t<Source, int>>>
KITTENS_DEVICE void load_async(Scope scope, shared_vector<T, Size>& to, const Source& source, KITTENS_CALLER) {
    constexpr int bytes = sizeof(Piece), pieces = shared_vector<T, Size>::bytes / bytes;
    static_assert((bytes == 4 || bytes == 16) && pieces * bytes == shared_vector<T, Size>::bytes,
                  "kittens: gather 4-byte elements, or 16-byte pieces that divide the vector; load narrower ones "
                  "through a register vector");
    detail::check::at(where);
    KITTENS_UNROLL
    for (int first = 0; first < pieces; first += scope.threads()) {
        const int index = first + scope.thread();
        const uint32_t address = detail::ptx::shared_address(&to) + bytes * index;
        // Without L1, lanes that name the same piece would each ask L2 for it.
        if (index < pieces) detail::ptx::copy_async<bytes, true>(address, source(index), bytes);
    }
}

/// Waits for the scope's `load_async` calls and publishes what they wrote.
template <detail::thread_scope Scope>
KITTENS_DEVICE void wait_for_loads(Scope scope, KITTENS_CALLER) {
    detail::check::at(where);
    detail::ptx::copy_async_wait_all();
    publish(scope, where);
}

/// Shared tile to global memory. Elements outside the view are not written. It does not synchronise.
template <detail::thread_scope Scope, class T, detail::shared_matrix Shared>
KITTENS_DEVICE void store(Scope scope, const global_view<T, 2>& to, const Shared& from, KITTENS_CALLER) {
    detail::check::at(where);
    detail::for_each_chunk<Shared, T>(scope, to.extents[0], [&](position at) {
        const uint32_t address = from.view().address(at.row, at.col);
        detail::write_packet(to, at, detail::ptx::load_shared<detail::chunk_of<Shared>>(address));
    });
}

/// A `store` that adds to what is there. It is not atomic.
template <detail::thread_scope Scope, class T, detail::shared_matrix Shared>
KITTENS_DEVICE void store_added(Scope scope, const global_view<T, 2>& to, const Shared& from, KITTENS_CALLER) {
    constexpr int length = 16 / sizeof(T);
    detail::check::at(where);
    detail::for_each_chunk<Shared, T>(scope, to.extents[0], [&](position at) {
        auto sums = detail::ptx::load_shared<detail::chunk_of<Shared>>(from.view().address(at.row, at.col));
        const auto before = detail::read_packet<length>(to, at);
        KITTENS_UNROLL
        for (int i = 0; i < length; ++i) sums.values[i] = T(float(sums.values[i]) + float(before.values[i]));
        detail::write_packet(to, at, sums);
    });
}

}  // namespace kittens
