// A GEMM with an epilogue of your own: a projection to attention heads, each normalised before it is stored.
#include <kernels/gemm/launch.cuh>

#include <memory>
#include <random>

using namespace kittens;

namespace {

constexpr int head_dim = 64;
constexpr float epsilon = 1e-6f;

/// RMS normalisation of each head's columns, then a weight for each column of d.
struct head_norm {
    static constexpr int cols = head_dim;

    global_view<const bf16, 1> weight;

    KITTENS_DEVICE void operator()(warpgroup wg, reg_tile<float, 64, cols>& x, epilogue_place at) const {
        reg_tile<float, 64, cols> squares;
        map(squares, times{}, x, x);
        auto factor = reduce_rows(wg, squares, plus{});
        const auto inverse_root_mean = [](float sum) { return fast::exp2(-0.5f * fast::log2(sum / cols + epsilon)); };
        map(factor, inverse_root_mean, factor);
        map(x, times{}, x, factor);

        row_vector<cols> weights;
        load(wg, weights, along<0>(weight, {at.col}));
        map(x, times{}, x, weights);
    }
};

constexpr gemm_config config{.tile_m = 128, .tile_n = 128, .stages = 4};
constexpr gemm_kind kind{.a = dtype::bf16, .b = dtype::bf16, .d = dtype::bf16, .summing = gemm_summing::direct};
constexpr int m = 150, n = 3 * head_dim, k = 200;

struct tensors {
    alignas(16) bf16 a[m][k], b[n][k], d[m][n], weight[n];
};

status project(tensors& t) {
    const gemm_arguments arguments{
        .a = packed_view(t.a[0], {m, k}), .b = packed_view(t.b[0], {n, k}), .d = packed_view(t.d[0], {m, n})};
    KITTENS_TRY(gemm<config, kind>(arguments, {}, head_norm{packed_view(t.weight, {n})}));
    return synchronize();
}

status project_on_device(tensors& host) {
#ifdef KITTENS_SIMULATED
    return project(host);
#else
    const auto check = [](cudaError_t error) {
        return error == cudaSuccess ? status{} : status{status_code::cuda_error, "%s", cudaGetErrorString(error)};
    };
    tensors* device = nullptr;
    KITTENS_TRY(check(cudaMalloc(&device, sizeof(tensors))));
    const std::unique_ptr<void, cudaError_t (*)(void*)> owner(device, cudaFree);
    KITTENS_TRY(check(cudaMemcpy(device, &host, sizeof(tensors), cudaMemcpyDefault)));
    KITTENS_TRY(project(*device));
    return check(cudaMemcpy(&host, device, sizeof(tensors), cudaMemcpyDefault));
#endif
}

/// The sums of small integers are exact, which leaves the fast logarithm and the rounding to BF16.
int count_wrong(const tensors& t) {
    int wrong = 0;
    for (int row = 0; row < m; ++row) {
        double sums[n] = {}, squares[n / head_dim] = {};
        for (int col = 0; col < n; ++col) {
            for (int i = 0; i < k; ++i) sums[col] += float(t.a[row][i]) * float(t.b[col][i]);
            squares[col / head_dim] += sums[col] * sums[col];
        }
        for (int col = 0; col < n; ++col) {
            const double wanted =
                sums[col] / std::sqrt(squares[col / head_dim] / head_dim + epsilon) * float(t.weight[col]);
            if (!(std::abs(float(t.d[row][col]) - wanted) <= (0x1p-8 + 0x1p-16) * std::abs(wanted))) ++wrong;
        }
    }
    return wrong;
}

}  // namespace

int main() {
    int sms = 0;
    if (const status found = count_sms(sms); found.code() == status_code::no_device) {
        printf("skipped: %s\n", found.message());
        return 0;
    }

    const auto t = std::make_unique<tensors>();
    std::minstd_rand random;
    const auto small_integer = [&] { return bf16(static_cast<float>(random() % 7) - 3); };
    for (auto& row : t->a) std::ranges::generate(row, small_integer);
    for (auto& row : t->b) std::ranges::generate(row, small_integer);
    for (auto& row : t->d) std::ranges::fill(row, bf16(NAN));
    std::ranges::generate(t->weight, small_integer);

    if (const status result = project_on_device(*t); !result.ok()) {
        fprintf(stderr, "%s\n", result.message());
        return 1;
    }
    const int wrong = count_wrong(*t);
    printf("M %d, N %d, K %d: %d of %d elements are wrong\n", m, n, k, wrong, m * n);
    return wrong == 0 ? 0 : 1;
}
