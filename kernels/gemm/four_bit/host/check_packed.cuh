// Checking packed weights, and the arguments that they are made from.
#pragma once

#include <kittens/kernels/gemm/four_bit/device/layout.cuh>
#include <kittens/kernels/gemm/host/check_tensor.cuh>

namespace kittens::kernels {

inline constexpr char packed_magic[8] = {'K', 'I', 'T', 'T', 'E', 'N', 'S', '4'};
/// Far above any GPU's memory, and low enough that no size overflows.
inline constexpr int64_t most_packed_blocks = int64_t{1} << 30;

inline bool is_known(weight_format format) { return format == weight_format::int4 || format == weight_format::mxfp4; }

inline bool has_valid_span(const packed_header& header) {
    const int span = header.scale_span;
    const bool is_int4 = header.format == weight_format::int4;
    return (span == 32 || (is_int4 && (span == 64 || span == 128 || (span == header.k && span > 0)))) &&
           header.k % span == 0;
}

inline status check_packed_size(const char* name, const packed_header& header) {
    const packed_layout layout = packed_layout::of(header);
    const int64_t rows = int64_t{header.groups} * layout.row_blocks;
    KITTENS_TRY(check_at_most(name, "G * ceil(N / 64)", rows, most_packed_blocks));
    return check_at_most(name, "G * ceil(N / 64) * ceil(K / 128)", rows * layout.k_blocks, most_packed_blocks);
}

/// For a header that has been checked.
inline status check_packed_memory(const char* name, const packed_weights& packed, const packed_header& header) {
    const auto bytes = static_cast<size_t>(4 * packed_words(header));
    if (packed.bytes != bytes) {
        return {status_code::invalid_argument, "%s: bytes is %zu; weights of this shape and format have %zu", name,
                packed.bytes, bytes};
    }
    if (reinterpret_cast<uintptr_t>(packed.data) % 16 != 0) {
        return {status_code::invalid_argument, "%s: the address is %p; it must be a multiple of 16", name, packed.data};
    }
    return check_view(name, global_view<const char, 1>{static_cast<const char*>(packed.data), {1}, {1}});
}

/// It may have come from a file.
inline status check_header(const char* name, const packed_header& header) {
    if (memcmp(header.magic, packed_magic, sizeof(packed_magic)) != 0) {
        return refuse_argument(name, "the header does not start with KITTENS4; it must come from pack_weights");
    }
    if (header.version != packed_version) {
        return {status_code::invalid_argument,
                "%s: the layout's version is %d; this library reads %d, so pack them again", name, header.version,
                packed_version};
    }
    if (!is_known(header.format)) {
        return {status_code::invalid_argument, "%s: the format is %d; it must be 1, int4, or 2, mxfp4", name,
                static_cast<int>(header.format)};
    }
    const auto is_extent = [](int extent) { return extent >= 0 && extent <= max_extent; };
    const bool has_shape = (header.rank == 3 || (header.rank == 2 && header.groups == 1)) && is_extent(header.groups) &&
                           is_extent(header.n) && is_extent(header.k) && header.n % 8 == 0 && has_valid_span(header);
    const bool has_types = header.format == weight_format::mxfp4
                               ? header.scale_type == dtype::uint8 && header.has_zero == 0
                               : size_of(header.scale_type) == 2 && (header.has_zero == 0 || header.has_zero == 1);
    if (!has_shape || !has_types || std::ranges::count(header.reserved, 0) != std::ssize(header.reserved)) {
        return {
            status_code::invalid_argument,
            "%s: the header has rank %d, [%d, %d, %d], a scale span of %d, %s scales and has_zero = %d; pack_weights "
            "makes no such header",
            name,
            header.rank,
            header.groups,
            header.n,
            header.k,
            header.scale_span,
            name_of(header.scale_type),
            header.has_zero};
    }
    return check_packed_size(name, header);
}

/// `pack_arguments` with rank 3.
struct pack_problem {
    tensor codes, scale, zero;
    packed_header header;
};

inline status widen_for_packing(const gemm_caller& caller, const char* name, tensor from, int rank, tensor& to) {
    if (from.type == dtype::uint8) from.type = dtype::e4m3;  // only its size matters from here on
    return widen(caller, name, from, rank == 0 ? 2 : rank, rank == 0 ? 3 : rank,
                 rank == 0 ? "2 or 3, [N, K] or [G, N, K]" : "that of codes", to);
}

inline status check_pack_types(const pack_arguments& arguments) {
    const auto& [codes, scale, zero, format] = arguments;
    if (!is_known(format)) {
        return {status_code::invalid_argument, "format: it is %d; it must be 1, int4, or 2, mxfp4",
                static_cast<int>(format)};
    }
    KITTENS_TRY(check_type("codes", codes.type, codes.type == dtype::uint8, "uint8"));
    if (format == weight_format::mxfp4) {
        KITTENS_TRY(check_type("scale", scale.type, scale.type == dtype::uint8, "uint8 for mxfp4"));
        return check_type("zero", zero.type, !zero.given(), "not given for mxfp4");
    }
    KITTENS_TRY(check_type("scale", scale.type, size_of(scale.type) == 2, "bf16 or fp16 for int4"));
    return check_type("zero", zero.type, !zero.given() || zero.type == dtype::uint8, "uint8");
}

inline status check_pack(const pack_arguments& arguments, const gemm_caller& caller, pack_problem& problem) {
    KITTENS_TRY(check_pack_types(arguments));
    const int rank = arguments.codes.rank;
    KITTENS_TRY(widen_for_packing(caller, "codes", arguments.codes, 0, problem.codes));
    KITTENS_TRY(widen_for_packing(caller, "scale", arguments.scale, rank, problem.scale));
    const int64_t *const codes = problem.codes.extents, *const scale = problem.scale.extents;
    KITTENS_TRY(check_extent("codes", "N", codes[1], round_up(codes[1], 8), "a multiple of 8"));
    KITTENS_TRY(check_extent("scale", "G", scale[0], codes[0], "as in codes"));
    KITTENS_TRY(check_extent("scale", "N", scale[1], codes[1], "as in codes"));
    if (arguments.zero.given()) {
        KITTENS_TRY(widen_for_packing(caller, "zero", arguments.zero, rank, problem.zero));
        for (int axis = 0; axis < 3; ++axis) {
            const char* const names[] = {"G", "N", "the last axis"};
            KITTENS_TRY(check_extent("zero", names[axis], problem.zero.extents[axis], scale[axis], "as in scale"));
        }
    }
    const bool divides = scale[2] > 0 && codes[2] % scale[2] == 0;
    problem.header = {.version = packed_version,
                      .format = arguments.format,
                      .scale_type = arguments.scale.type,
                      .rank = rank,
                      .groups = static_cast<int>(codes[0]),
                      .n = static_cast<int>(codes[1]),
                      .k = static_cast<int>(codes[2]),
                      .scale_span = codes[2] == 0 && scale[2] <= 1 ? 32
                                    : divides                      ? static_cast<int>(codes[2] / scale[2])
                                                                   : 0,
                      .has_zero = arguments.zero.given() ? 1 : 0};
    memcpy(problem.header.magic, packed_magic, sizeof(packed_magic));
    if (!has_valid_span(problem.header)) {
        return {status_code::invalid_argument,
                "scale: the last axis is %" PRId64 "; with K = %" PRId64 " it must be %s", scale[2], codes[2],
                arguments.format == weight_format::int4 ? "1, or exactly K / 32, K / 64 or K / 128" : "exactly K / 32"};
    }
    return check_packed_size("codes", problem.header);
}

}  // namespace kittens::kernels
