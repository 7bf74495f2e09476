/* What programs compiled against the first release's C header rely on. */
#include <kittens/kernels/c/kittens.h>

#define HOLDS(condition) _Static_assert(condition, #condition)
#define AT(type, field, offset) HOLDS(offsetof(type, field) == (offset))
#define TENSOR(type, field, start, index) AT(type, field, (start) + 96 * (index))
#define CALL(type) AT(type, size, 0); AT(type, stream, 8); AT(type, max_sms, 16)
/* Padding at the end could hold anything, and would hide a field that was added there. When a struct
 * grows, this alone moves to its new last field. */
#define ENDS_WITH(type, field) HOLDS(offsetof(type, field) + sizeof(((type*)0)->field) == sizeof(type))

HOLDS(KITTENS_OK == 0 && KITTENS_INVALID_ARGUMENT == 1 && KITTENS_NO_DEVICE == 2 && KITTENS_CUDA_ERROR == 3);
HOLDS(KITTENS_KERNEL_FAULT == 4 && KITTENS_NONE == 0 && KITTENS_FP32 == 1 && KITTENS_BF16 == 2 && KITTENS_FP16 == 3);
HOLDS(KITTENS_E4M3 == 4 && KITTENS_E5M2 == 5 && KITTENS_INT32 == 6);
HOLDS(KITTENS_NO_ACTIVATION == 0 && KITTENS_GELU == 1 && KITTENS_SILU == 2 && KITTENS_SWIGLU == 3);

typedef kittens_tensor tensor;
HOLDS(sizeof(tensor) == 96);
AT(tensor, data, 0); AT(tensor, type, 8); AT(tensor, rank, 12); AT(tensor, extents, 16); AT(tensor, strides, 56);

typedef kittens_gemm_arguments gemm;
CALL(gemm);
TENSOR(gemm, a, 24, 0); TENSOR(gemm, b, 24, 1); TENSOR(gemm, d, 24, 2); TENSOR(gemm, a_scale, 24, 3);
TENSOR(gemm, b_scale, 24, 4); TENSOR(gemm, d_scale, 24, 5); TENSOR(gemm, bias, 24, 6); TENSOR(gemm, residual, 24, 7);
TENSOR(gemm, m_indices, 24, 8); TENSOR(gemm, masked_m, 24, 9); TENSOR(gemm, offsets, 24, 10);
TENSOR(gemm, k_offsets, 24, 11);
AT(gemm, expected_m, 1176); AT(gemm, activation, 1180); AT(gemm, fast_accum, 1184); AT(gemm, accumulate, 1188);
AT(gemm, packed_b, 1520);
ENDS_WITH(gemm, packed_b);

typedef kittens_quantize_arguments quantize;
CALL(quantize);
TENSOR(quantize, x, 24, 0); TENSOR(quantize, q, 24, 1); TENSOR(quantize, scale, 24, 2);
AT(quantize, block_rows, 312); AT(quantize, block_cols, 316);
AT(quantize, min_amax, 320); AT(quantize, reserved, 324);
ENDS_WITH(quantize, reserved);

typedef kittens_attention_arguments forward;
CALL(forward); AT(forward, workspace, 24); AT(forward, workspace_bytes, 32);
TENSOR(forward, q, 40, 0); TENSOR(forward, k, 40, 1); TENSOR(forward, v, 40, 2); TENSOR(forward, o, 40, 3);
TENSOR(forward, lse, 40, 4); TENSOR(forward, alibi_slopes, 40, 5); TENSOR(forward, sinks, 40, 6);
TENSOR(forward, cu_seqlens_q, 40, 7); TENSOR(forward, cu_seqlens_k, 40, 8); TENSOR(forward, page_table, 40, 9);
TENSOR(forward, seq_lens, 40, 10); TENSOR(forward, q_descale, 40, 11); TENSOR(forward, k_descale, 40, 12);
TENSOR(forward, v_descale, 40, 13);
AT(forward, causal, 1384); AT(forward, has_window_left, 1388); AT(forward, window_left, 1392);
AT(forward, has_window_right, 1396); AT(forward, window_right, 1400); AT(forward, scale, 1404);
AT(forward, softcap, 1408); AT(forward, reserved, 1412);
AT(forward, batch_invariant, 1416); AT(forward, reuse_plan, 1420);
AT(forward, key_slots, 1424);
ENDS_WITH(forward, key_slots);

typedef kittens_attention_backward_arguments backward;
CALL(backward); AT(backward, workspace, 24); AT(backward, workspace_bytes, 32); AT(backward, forward, 40);
TENSOR(backward, dout, 48, 0); TENSOR(backward, dq, 48, 1); TENSOR(backward, dk, 48, 2); TENSOR(backward, dv, 48, 3);
TENSOR(backward, dsinks, 48, 4); AT(backward, deterministic, 528);
TENSOR(backward, dlse, 536, 0);
ENDS_WITH(backward, dlse);

typedef kittens_merge_attention_backward_arguments merge_backward;
CALL(merge_backward); TENSOR(merge_backward, o_parts, 24, 0); TENSOR(merge_backward, lse_parts, 24, 1);
TENSOR(merge_backward, dout, 24, 2); TENSOR(merge_backward, dout_parts, 24, 3); TENSOR(merge_backward, dlse_parts, 24, 4);
TENSOR(merge_backward, dlse, 24, 5);
ENDS_WITH(merge_backward, dlse);

typedef kittens_merge_attention_arguments merge;
CALL(merge);
TENSOR(merge, o_parts, 24, 0); TENSOR(merge, lse_parts, 24, 1); TENSOR(merge, o, 24, 2); TENSOR(merge, lse, 24, 3);
ENDS_WITH(merge, lse);

typedef kittens_append_arguments append;
CALL(append);
TENSOR(append, k, 24, 0); TENSOR(append, v, 24, 1); TENSOR(append, k_cache, 24, 2); TENSOR(append, v_cache, 24, 3);
TENSOR(append, page_table, 24, 4); TENSOR(append, seq_lens, 24, 5); TENSOR(append, cu_seqlens, 24, 6);
TENSOR(append, q, 24, 7); TENSOR(append, q_out, 24, 8); TENSOR(append, cos, 24, 9); TENSOR(append, sin, 24, 10);
TENSOR(append, positions, 24, 11); TENSOR(append, q_descale, 24, 12); TENSOR(append, k_descale, 24, 13);
TENSOR(append, v_descale, 24, 14); AT(append, interleaved, 1464); AT(append, first_rotated, 1468);
ENDS_WITH(append, first_rotated);
int kittens_append_to_cache(const append* arguments);

HOLDS(KITTENS_UINT8 == 7 && KITTENS_INT4 == 1 && KITTENS_MXFP4 == 2);
typedef kittens_packed_header header;
HOLDS(sizeof(header) == 64 && sizeof(kittens_packed_weights) == 80);
AT(header, magic, 0); AT(header, version, 8); AT(header, format, 12); AT(header, scale_type, 16); AT(header, rank, 20);
AT(header, groups, 24); AT(header, n, 28); AT(header, k, 32); AT(header, scale_span, 36); AT(header, has_zero, 40);
AT(kittens_packed_weights, data, 0); AT(kittens_packed_weights, bytes, 8); AT(kittens_packed_weights, header, 16);
typedef kittens_pack_arguments pack;
CALL(pack);
TENSOR(pack, codes, 24, 0); TENSOR(pack, scale, 24, 1); TENSOR(pack, zero, 24, 2);
AT(pack, packed, 312); AT(pack, format, 320); AT(pack, reserved, 324);
ENDS_WITH(pack, reserved);
int kittens_packed_weights_bytes(const pack* arguments, size_t* bytes);
int kittens_pack_weights(const pack* arguments);

/* A declaration that differs from the header's is an error. */
int kittens_gemm(const gemm* arguments);
int kittens_quantize(const quantize* arguments);
int kittens_attention_workspace(const forward* arguments, size_t* bytes);
int kittens_attention_prepare(const forward* arguments);
int kittens_attention(const forward* arguments);
int kittens_attention_backward_workspace(const backward* arguments, size_t* bytes);
int kittens_attention_backward_prepare(const backward* arguments);
int kittens_attention_backward(const backward* arguments);
int kittens_merge_attention(const merge* arguments);
int kittens_merge_attention_backward(const merge_backward* arguments);
int kittens_load_tuning(const char* path);
int kittens_synchronize(void* stream);
const char* kittens_last_error(void);
