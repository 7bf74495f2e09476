// How a GEMM call is divided into groups.
#pragma once

namespace kittens::kernels {

enum class grouping { batch, contiguous, masked, ragged, along_k };

/// Whether tiles with adjacent rows can belong to different groups.
constexpr bool splits_rows(grouping by) { return by != grouping::batch && by != grouping::along_k; }

}  // namespace kittens::kernels
