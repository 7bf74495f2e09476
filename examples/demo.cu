// Runs the block-scaled FP8 GEMM and attention, checks them against a reference and, on a GPU, times them.
#include <examples/demo/device_array.cuh>
#include <kittens/kernels/attn/attention.cuh>
#include <kittens/kernels/gemm/gemm.cuh>
#include <tests/reference/attention.cuh>
#include <tests/reference/gemm.cuh>

#ifndef KITTENS_SIMULATED
#include <examples/demo/cublaslt_gemm.cuh>
#include <examples/demo/timing.cuh>
#endif

#include <cinttypes>

namespace demo {
namespace {

#ifdef KITTENS_SIMULATED
constexpr gemm_shape gemm_shapes[] = {{256, 384, 512}};
const attention_case attention_cases[] = {{.queries = 384, .keys = 384, .heads = 2, .causal = true}};

int copies_to_rotate(int64_t /*input_bytes*/) { return 1; }
void print_device() { puts("Running on the CPU simulator, at small sizes. It checks results, and measures no speed."); }
#else
// Two of DeepSeek-V3's layers on 4096 tokens; Llama 3 8B's attention, and two other head dimensions.
constexpr gemm_shape gemm_shapes[] = {{4096, 4096, 7168}, {4096, 7168, 2048}};
const attention_case attention_cases[] = {
    {.queries = 8192, .keys = 8192, .heads = 32, .kv_heads = 8, .dim = 128, .causal = true},
    {.queries = 4096, .keys = 4096, .heads = 32, .kv_heads = 8, .dim = 128},
    {.queries = 4096, .keys = 4096, .heads = 24, .kv_heads = 24, .dim = 64},
    {.queries = 8192, .keys = 8192, .heads = 8, .kv_heads = 4, .dim = 256, .causal = true}};

void print_device() {
    printf("Running on %s. Each time is the median of 7 bursts of about 3 ms, with inputs rotated past L2.\n",
           current_gpu().name);
}

void print_speed(const char* who, double microseconds, double flops) {
    printf("  %-9s %.1f us, %.0f TFLOP/s\n", who, microseconds, flops / microseconds * 1e-6);
}
#endif

bool report(const char* who, const comparison& result) {
    if (result.ok()) {
        printf("  %-9s correct: relative error %.2e over %" PRId64 " elements, the worst at %.0f%% of its bound\n", who,
               result.relative_error(), result.compared(), 100 * result.worst_share());
    } else {
        printf("  %-9s WRONG: %s\n", who, result.failure().c_str());
    }
    return result.ok();
}

host_tensor transposed_copy(const host_tensor& source) {
    host_tensor result(source.type, {source.extents[1], source.extents[0]});
    for (int64_t row = 0; row < source.extents[0]; ++row) {
        for (int64_t col = 0; col < source.extents[1]; ++col) *result.at({col, row}) = *source.at({row, col});
    }
    return result;
}

bool show_gemm(const gemm_shape& size) {
    printf("\nFP8 GEMM with block scales: M %" PRId64 ", N %" PRId64 ", K %" PRId64 "\n", size.m, size.n, size.k);
    const gemm_inputs inputs = normal_inputs(size);
    const int copies = copies_to_rotate((size.m + size.n) * size.k);
    const device_array a(inputs.a.data, copies), b(inputs.b.data, copies), d(dtype::bf16, {size.m, size.n});
    const device_array a_scale(transposed_copy(inputs.a.scales)), b_scale(inputs.b.scales);

    const auto arguments = [&](int copy, const device_array& result) {
        gemm_arguments call;
        call.a = a.view(copy);
        call.b = b.view(copy);
        call.d = result.view();
        // A's scales are fastest with M innermost.
        call.a_scale = global_view<float, 2>{
            static_cast<float*>(a_scale.view().data), {size.m, ceil_div(size.k, 128)}, {1, size.m}};
        call.b_scale = b_scale.view();
        return call;
    };
    const auto ours = [&](int copy, cudaStream_t stream) { check(gemm(arguments(copy, d), {.stream = stream})); };
    const auto verify = [&](const char* who, const device_array& result) {
        check(synchronize());
        return report(who, compare_gemm(inputs, result.download(), 1e8));
    };
    ours(0, nullptr);
    if (!verify("Kittens", d)) return false;

#ifndef KITTENS_SIMULATED
    const double flops = 2.0 * size.m * size.n * size.k;
    try {
        const device_array their_d(dtype::bf16, {size.m, size.n});
        const cublaslt_gemm baseline(arguments(0, their_d));
        const auto theirs = [&](int copy, cudaStream_t stream) { baseline.start(arguments(copy, their_d), stream); };
        theirs(0, nullptr);
        const bool baseline_correct = verify("cuBLASLt", their_d);
        const std::vector<double> times = race({ours, theirs}, copies);
        print_speed("Kittens", times[0], flops);
        if (!baseline_correct) return false;
        print_speed("cuBLASLt", times[1], flops);
        printf("  Kittens runs at %.2f times the speed of cuBLASLt\n", times[1] / times[0]);
    } catch (const cublaslt_refusal& refusal) {
        printf("  cuBLASLt  refused, so there is no ratio: %s\n", refusal.what());
        print_speed("Kittens", race({ours}, copies)[0], flops);
    }
#endif
    return true;
}

bool show_attention(const attention_case& size) {
    printf("\nBF16 attention, %s: length %" PRId64 ", %" PRId64 " heads on %" PRId64 ", dimension %" PRId64 "\n",
           size.causal ? "causal" : "full", size.queries, size.heads, size.kv_heads, size.dim);
    const attention_inputs inputs = normal_inputs(size);
    const int copies = copies_to_rotate(2 * (count_of(size.q_extents()) + 2 * count_of(size.k_extents())));
    const device_array q(inputs.q, copies), k(inputs.k, copies), v(inputs.v, copies);
    const device_array o(size.type, size.q_extents()), lse(dtype::fp32, size.lse_extents());

    const auto ours = [&](int copy, cudaStream_t stream) {
        attention_arguments call;
        call.q = q.view(copy);
        call.k = k.view(copy);
        call.v = v.view(copy);
        call.o = o.view();
        call.lse = lse.view();
        call.causal = size.causal;
        check(attention(call, {.stream = stream}));
    };
    ours(0, nullptr);
    check(synchronize());
    const host_tensor sums = lse.download();
    if (!report("Kittens", compare_attention(inputs, o.download(), &sums, 1e8))) return false;

#ifndef KITTENS_SIMULATED
    const double flops = (size.causal ? 2.0 : 4.0) * count_of(size.q_extents()) * size.keys;
    print_speed("Kittens", race({ours}, copies)[0], flops);
#endif
    return true;
}

bool show_all() {
    int sms = 0;
    check(count_sms(sms));
    print_device();
    bool correct = true;
    for (const gemm_shape& size : gemm_shapes) correct &= show_gemm(size);
    for (const attention_case& size : attention_cases) correct &= show_attention(size);
    return correct;
}

}  // namespace
}  // namespace demo

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);  // making the inputs takes a while
    try {
        return demo::show_all() ? 0 : 1;
    } catch (const std::exception& error) {
        fprintf(stderr, "kittens: %s\n", error.what());
        return 1;
    }
}
