// D = A * B^T in BF16, with one producer and two consumers. It checks its own result, on a Hopper or on the simulator.
// docs/writing-a-kernel.md walks through it.
#include <kittens/kittens.cuh>

#include <memory>
#include <random>
#include <vector>

using namespace kittens;

namespace {

struct gemm_kernel {
    static constexpr int tile_m = 128, tile_n = 256, tile_k = 64;

    using team = roles<producer<40>, consumers<2, 232>>;
    using a_tile = shared_tile<bf16, tile_m, tile_k>;
    using b_tile = shared_tile<bf16, tile_n, tile_k>;
    using d_outbox = outbox<team, bf16, 64>;

    struct shared {
        ring<4, team, a_tile, b_tile> in{"in"};
        d_outbox out;
    };

    tensor_map<a_tile> a;
    tensor_map<b_tile> b;
    tensor_map<d_outbox::tile> d;
    grid_schedule tiles;
    int k_steps;

    KITTENS_DEVICE void operator()(shared& memory) const {
        team::run([&](const issuer& me) { produce(me, memory); }, [&](warpgroup wg) { consume(wg, memory); });
    }

    KITTENS_DEVICE void produce(const issuer& me, shared& memory) const {
        auto in = memory.in.open_writer(me);
        for (const position tile : my_tiles<team>(tiles)) {
            for (int k = 0; k < k_steps; ++k) {
                in.push(a.at({tile.row * tile_m, k * tile_k}), b.at({tile.col * tile_n, k * tile_k}));
            }
        }
    }

    KITTENS_DEVICE void consume(warpgroup wg, shared& memory) const {
        auto in = memory.in.open_reader(wg);
        auto out = memory.out.open(wg);
        for (const position tile : my_tiles<team>(tiles)) {
            reg_tile<float, 64, tile_n> sum{};
            for (int k = 0; k < k_steps; ++k) {
                const auto stage = in.pop();
                const auto my_rows = subtile<64, tile_k>(slot<0>(stage), {wg.index(), 0});
                wait(mma(wg, sum, my_rows, transposed(slot<1>(stage)), write_mode::accumulate));
                stage.release();
            }
            out.send(d.at({tile.row * tile_m + 64 * wg.index(), tile.col * tile_n}), sum);
        }
    }
};

/// Starts d[M, N] = a[M, K] * b[N, K]^T. The caller sees to it that the shapes agree.
status start_gemm(global_view<const bf16, 2> a, global_view<const bf16, 2> b, global_view<bf16, 2> d) {
    int sms = 0;
    KITTENS_TRY(count_sms(sms));
    gemm_kernel kernel{};
    KITTENS_TRY(make_tensor_map("a", kernel.a, a));
    KITTENS_TRY(make_tensor_map("b", kernel.b, b));
    KITTENS_TRY(make_tensor_map("d", kernel.d, d));
    kernel.tiles = grid_schedule(ceil_div<int>(d.extents[0], gemm_kernel::tile_m),
                                 ceil_div<int>(d.extents[1], gemm_kernel::tile_n), sms);
    kernel.k_steps = ceil_div<int>(a.extents[1], gemm_kernel::tile_k);
    return launch(kernel, {.blocks = {kernel.tiles.workers()}});
}

using host_array = std::vector<bf16>;
using device_array = std::shared_ptr<bf16[]>;

#ifdef KITTENS_SIMULATED  // where device memory is host memory
status allocate(device_array& array, size_t count) {
    array.reset(new bf16[count]);
    return {};
}
status copy(bf16* to, const bf16* from, size_t count) {
    std::uninitialized_copy_n(from, count, to);
    return {};
}
#else
status from_cuda(cudaError_t error) {
    return error == cudaSuccess ? status{} : status{status_code::cuda_error, "%s", cudaGetErrorString(error)};
}
status allocate(device_array& array, size_t count) {
    bf16* data = nullptr;
    KITTENS_TRY(from_cuda(cudaMalloc(&data, count * sizeof(bf16))));
    array.reset(data, cudaFree);
    return {};
}
status copy(bf16* to, const bf16* from, size_t count) {
    return from_cuda(cudaMemcpy(to, from, count * sizeof(bf16), cudaMemcpyDefault));
}
#endif

status upload(device_array& to, const host_array& from) {
    KITTENS_TRY(allocate(to, from.size()));
    return copy(to.get(), from.data(), from.size());
}

// No extent is a multiple of its tile's, and K goes more than once round the ring.
constexpr int m = 300, n = 520, k = 328;

status multiply_on_device(const host_array& a, const host_array& b, host_array& d) {
    device_array device_a, device_b, device_d;
    KITTENS_TRY(upload(device_a, a));
    KITTENS_TRY(upload(device_b, b));
    KITTENS_TRY(upload(device_d, d));
    KITTENS_TRY(start_gemm(packed_view(device_a.get(), {m, k}), packed_view(device_b.get(), {n, k}),
                           packed_view(device_d.get(), {m, n})));
    KITTENS_TRY(synchronize());
    return copy(d.data(), device_d.get(), d.size());
}

/// Sums of these are exact in float, in any order, so the result can be compared exactly.
host_array small_integers(int count, std::minstd_rand& random) {
    host_array values(count);
    for (bf16& value : values) value = bf16(static_cast<float>(random() % 7) - 3);
    return values;
}

int count_wrong(const host_array& a, const host_array& b, const host_array& d) {
    const std::vector<float> left(a.begin(), a.end()), right(b.begin(), b.end());
    int wrong = 0;
    for (int row = 0; row < m; ++row) {
        for (int col = 0; col < n; ++col) {
            float sum = 0;
            for (int i = 0; i < k; ++i) sum += left[row * k + i] * right[col * k + i];
            if (static_cast<float>(d[row * n + col]) != static_cast<float>(bf16(sum))) ++wrong;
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

    std::minstd_rand random;
    const host_array a = small_integers(m * k, random), b = small_integers(n * k, random);
    host_array d(m * n, bf16(NAN));
    if (const status result = multiply_on_device(a, b, d); !result.ok()) {
        fprintf(stderr, "%s\n", result.message());
        return 1;
    }
    const int wrong = count_wrong(a, b, d);
    printf("M %d, N %d, K %d: %d of %d elements are wrong\n", m, n, k, wrong, m * n);
    return wrong == 0 ? 0 : 1;
}
