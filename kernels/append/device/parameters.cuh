// What the host tells the kernel that appends to a cache.
#pragma once

#include <kittens/kernels/common/parameters.cuh>

namespace kittens::kernels {

/// Q, K or V on its way. A head is cut into pieces of two runs of elements, and one thread moves each piece. The
/// rotated pieces come first, and hold whole pairs, so rotating in place needs no barrier.
struct appended_tensor {
    global_view<const void, 4> from;      // [batch, head, token, dim]
    global_view<void, 4> to;              // the same, or [page, head, slot, dim]
    global_view<const float, 2> descale;  // [batch, KV head]; it may have no data
    divisor heads_per_kv, pieces_per_head;
    int rotated = 0;  // elements of a head
    int pieces = 0;   // of a token
    bool is_paged = false, is_fp8 = false;
};

struct append_parameters {
    appended_tensor tensors[3];
    attention_batch batch;
    global_view<const int, 2> page_table;
    divisor page_size;
    int pages;

    global_view<const void, 2> cos, sin;
    global_view<const int, 2> positions;  // [batch, token]; it may have no data
    int first_rotated;
    bool angles_are_fp32, interleaved;

    /// Whether runs are of 8 elements, or else of one.
    bool has_wide_runs;
    /// In the whole batch.
    int tokens;
    /// Warps that share each token, so that a decoding step's few tokens still spread over the GPU.
    divisor warps_per_token;
    bool fills_gpu;
};

}  // namespace kittens::kernels
