// The manual's code, where it is not an excerpt of an example.
#include <kittens/kernels/attn/backward/launch.cuh>
#include <kittens/kernels/gemm/launch.cuh>
#include <kittens/kernels/quantize/quantize.cuh>
#include <kittens/kernels/tuning/tuning.cuh>

namespace api::manual {

using namespace kittens;

void* allocate(size_t bytes);

status scaled_product(e4m3* a, e4m3* b, bf16* d, float* a_scale, float* b_scale, int64_t m, int64_t n, int64_t k,
                      cudaStream_t stream) {
    const int64_t steps = ceil_div(k, 128);
    KITTENS_TRY(gemm({.a = packed_view(a, {m, k}),  // e4m3*
                      .b = packed_view(b, {n, k}),  // e4m3*
                      .d = packed_view(d, {m, n}),  // bf16*
                      .a_scale = global_view<float, 2>{a_scale, {m, steps}, {1, round_up(m, 4)}},
                      .b_scale = packed_view(b_scale, {ceil_div(n, 128), steps})},
                     {.stream = stream}));
    return {};
}

status expert_layer(tensor x, tensor gate_up, tensor h, tensor down, tensor y, tensor x_scale, tensor gate_up_scale,
                    tensor h_scale, tensor down_scale, tensor offsets) {
    KITTENS_TRY(gemm({.a = x,
                      .b = gate_up,
                      .d = h,
                      .a_scale = x_scale,
                      .b_scale = gate_up_scale,
                      .groups = {.offsets = offsets},
                      .activation = activation::swiglu,
                      .d_scale = h_scale}));
    KITTENS_TRY(
        gemm({.a = h, .b = down, .d = y, .a_scale = h_scale, .b_scale = down_scale, .groups = {.offsets = offsets}}));
    return {};
}

struct scale_rows {
    static constexpr int cols = 32;  // how many columns it sees at a time
    global_view<const float, 1> weight;

    KITTENS_DEVICE void operator()(warpgroup wg, reg_tile<float, 64, cols>& x, epilogue_place at) const {
        col_vector<64> weights;
        load(wg, weights, along<0>(weight, {at.row}));
        map(x, times{}, x, weights);
    }
};

status activations(bf16* x, e4m3* q, float* scale, int64_t m, int64_t k, cudaStream_t stream) {
    const int64_t blocks = ceil_div(k, 128);
    KITTENS_TRY(quantize({.x = packed_view(x, {m, k}),  // bf16*
                          .q = packed_view(q, {m, k}),  // e4m3*
                          .scale = global_view<float, 2>{scale, {m, blocks}, {1, round_up(m, 4)}}},
                         {.stream = stream}));
    return {};
}

status dense(bf16* q, bf16* k, bf16* v, bf16* o, int B, int Sq, int Sk, int H, int Hk, int D, cudaStream_t stream) {
    KITTENS_TRY(attention({.q = packed_view(q, {B, Sq, H, D}),
                           .k = packed_view(k, {B, Sk, Hk, D}),
                           .v = packed_view(v, {B, Sk, Hk, D}),
                           .o = packed_view(o, {B, Sq, H, D}),
                           .causal = true},
                          {.stream = stream}));
    return {};
}

status with_workspace(const attention_arguments& arguments, cudaStream_t stream) {
    call_options options{.stream = stream};
    KITTENS_TRY(attention_workspace(arguments, options.workspace_bytes, options));
    options.workspace = allocate(options.workspace_bytes);
    KITTENS_TRY(attention(arguments, options));
    return {};
}

status merged(tensor o_parts, tensor lse_parts, tensor o, tensor lse, cudaStream_t stream) {
    KITTENS_TRY(merge_attention({.o_parts = o_parts, .lse_parts = lse_parts, .o = o, .lse = lse}, {.stream = stream}));
    return {};
}

status backward(const attention_arguments& forward, tensor dout, tensor dq, tensor dk, tensor dv, cudaStream_t stream) {
    const attention_gradients gradients{.dout = dout, .dq = dq, .dk = dk, .dv = dv};
    call_options options{.stream = stream};
    KITTENS_TRY(attention_backward_workspace(forward, gradients, options.workspace_bytes, options));
    options.workspace = allocate(options.workspace_bytes);  // device memory; it may hold anything
    KITTENS_TRY(attention_backward(forward, gradients, options));
    return {};
}

status own_kernels(const gemm_arguments& arguments, global_view<const float, 1> weight, const call_options& options,
                   const attention_arguments& forward, const attention_gradients& gradients) {
    KITTENS_TRY(gemm<gemm_config{}, gemm_kind{}>(arguments, options, scale_rows{weight}));
    constexpr attention_backward_config config{.head_dim = 64};
    KITTENS_TRY(attention_backward<config>(forward, gradients, options, soft_cap{30}));
    return {};
}

status tuned() {
    KITTENS_TRY(kittens::load_tuning("tuned.txt"));  // in C, kittens_load_tuning
    return {};
}

struct relay_ends {
    using d_relay = relay<roles<producer<40>, consumers<2, 232>>, bf16, 64>;
    struct shared {
        d_relay out;
    };
    tensor_map<d_relay::tile> d;

    KITTENS_DEVICE void consume(warpgroup wg, shared& memory, const reg_tile<float, 64, 128>& result) const {
        auto out = memory.out.open(wg);
        out.send(result);
    }

    KITTENS_DEVICE void deliver(courier me, shared& memory) const {
        auto out = memory.out.open(me);
        out.deliver<128>(d.at({64 * me.consumer(), 0}));
    }
};

struct indexing_kernel {
    using team = warps<1>;
    struct shared {};
    int group, groups;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        require(group < groups, "m_indices", group, "it must be less than the number of groups");
    }
};

status reported(const indexing_kernel& kernel) {
    KITTENS_TRY(launch(kernel, {.blocks = {4}}));
    KITTENS_TRY(synchronize());
    return {};
}

}  // namespace api::manual
