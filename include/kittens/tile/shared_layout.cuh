// Where an element of a shared tile lies, and the WGMMA descriptor that says so to the tensor cores.
#pragma once

#include <kittens/base/types.cuh>

namespace kittens {

/// The width in bytes of the panels that a shared tile is cut into. Within a panel, 16-byte chunks are permuted by
/// row, so that eight rows of one column fall in different banks.
enum class swizzle { none = 16, bytes32 = 32, bytes64 = 64, bytes128 = 128 };

namespace detail {

KITTENS_HOST_DEVICE constexpr swizzle widest_swizzle(int row_bytes) {
    if (row_bytes % 128 == 0) return swizzle::bytes128;
    if (row_bytes % 64 == 0) return swizzle::bytes64;
    return row_bytes % 32 == 0 ? swizzle::bytes32 : swizzle::none;
}

/// Panels of Rows rows by Width bytes, one after another.
template <int Rows, int Width>
struct panel_layout {
    static constexpr int width = Width;
    static constexpr int panel_bytes = Rows * Width;

    /// The distance of a byte from the tile's start, before the swizzle.
    static KITTENS_HOST_DEVICE constexpr uint32_t offset(uint32_t row, uint32_t byte) {
        return byte / Width * panel_bytes + row * Width + byte % Width;
    }

    /// The hardware swizzles whole addresses, so this holds inside any sub-tile of an aligned tile.
    static KITTENS_HOST_DEVICE constexpr uint32_t swizzled(uint32_t address) {
        return address ^ (address >> 3 & (Width - 16));
    }

    /// Describes the operand that starts at `address`. It is K-major if its rows run along K, else MN-major.
    template <bool MnMajor>
    static KITTENS_HOST_DEVICE constexpr uint64_t descriptor(uint32_t address) {
        // The two distances, between panels and between groups of eight rows, trade places in this one case.
        constexpr bool traded = MnMajor && Width == 16;
        constexpr uint32_t leading = (traded ? 8 * Width : panel_bytes) / 16;
        constexpr uint64_t stride = (traded ? panel_bytes : 8 * Width) / 16;
        constexpr uint64_t mode = Width == 128 ? 1 : Width == 64 ? 2 : Width == 32 ? 3 : 0;
        return mode << 62 | stride << 32 | (leading << 16 | (address & 0x3FFFF) / 16);
    }

    /// Moves a descriptor's start. It cannot carry out of the address field, so 32-bit arithmetic does.
    static KITTENS_HOST_DEVICE constexpr uint64_t advanced(uint64_t descriptor, uint32_t bytes) {
        return (descriptor >> 32 << 32) | (static_cast<uint32_t>(descriptor) + bytes / 16);
    }
};

}  // namespace detail
}  // namespace kittens
