// Context parallelism: causal ring attention, forward and backward, with one process for each GPU and NCCL between
// them. context_parallel/ring_attention.cuh has the ring; this file has the transport, and checks the results.
//
// Without arguments it runs as one rank. For more, give each process RANK, WORLD_SIZE and LOCAL_RANK (its GPU), and the
// name of a file that all can reach and that does not exist yet. torchrun sets the three, and so does this loop:
//
//     for r in 0 1 2 3; do RANK=$r LOCAL_RANK=$r WORLD_SIZE=4 build/bin/context_parallel_gpu ring.id & done; wait
#include <nccl.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>

#include "context_parallel/ring_attention.cuh"
#include "support/support.cuh"

using namespace kittens;
using example::check;

/// The SMs that attention leaves free, so that NCCL's kernels run beside it.
constexpr int transport_sms = 8;

status status_of(ncclResult_t result) {
    return result == ncclSuccess ? status{} : status{status_code::cuda_error, "NCCL: %s", ncclGetErrorString(result)};
}
status status_of(cudaError_t error) {
    return error == cudaSuccess ? status{} : status{status_code::cuda_error, "%s", cudaGetErrorString(error)};
}

/// Rank 0 writes NCCL's id to the file, and the others wait up to a minute for it.
ncclUniqueId shared_id(int rank, const std::string& path) {
    ncclUniqueId id;
    if (rank == 0) {
        check(status_of(ncclGetUniqueId(&id)));
        if (!path.empty() && !std::ofstream(path, std::ios::binary).write(id.internal, sizeof(id)).flush()) {
            check({status_code::invalid_argument, "cannot write %s", path.c_str()});
        }
        return id;
    }
    for (int tries = 0; !std::ifstream(path, std::ios::binary).read(id.internal, sizeof(id)); ++tries) {
        if (tries == 600) check({status_code::invalid_argument, "rank 0 did not write %s", path.c_str()});
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    return id;
}

/// Sends and receives in a stream of its own, which events tie to that of the kernels.
class nccl_link final : public example::ring_link {
public:
    nccl_link(int rank, int ranks, const std::string& id_path, cudaStream_t kernels)
        : next_((rank + 1) % ranks), previous_((rank + ranks - 1) % ranks), kernels_(kernels) {
        ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
        config.maxCTAs = transport_sms;
        check(status_of(ncclCommInitRankConfig(&ring_, ranks, shared_id(rank, id_path), rank, &config)));
        if (rank == 0 && !id_path.empty()) std::filesystem::remove(id_path);
        check(cudaStreamCreateWithFlags(&transfers_, cudaStreamNonBlocking));
        check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming));
    }
    ~nccl_link() override {
        ncclCommDestroy(ring_);
        cudaEventDestroy(event_);
        cudaStreamDestroy(transfers_);
    }

    status exchange(const void* from, void* to, size_t bytes) override {
        KITTENS_TRY(order(kernels_, transfers_));
        KITTENS_TRY(status_of(ncclGroupStart()));
        KITTENS_TRY(status_of(ncclSend(from, bytes, ncclChar, next_, ring_, transfers_)));
        KITTENS_TRY(status_of(ncclRecv(to, bytes, ncclChar, previous_, ring_, transfers_)));
        return status_of(ncclGroupEnd());
    }
    status finish() override { return order(transfers_, kernels_); }

private:
    status order(cudaStream_t first, cudaStream_t then) const {
        KITTENS_TRY(status_of(cudaEventRecord(event_, first)));
        return status_of(cudaStreamWaitEvent(then, event_));
    }

    int next_, previous_;
    ncclComm_t ring_ = nullptr;
    cudaStream_t kernels_, transfers_ = nullptr;
    cudaEvent_t event_ = nullptr;
};

int setting(const char* name, int usual, int least, int most) {
    const char* const text = getenv(name);
    char* end = nullptr;
    const long value = text == nullptr ? usual : strtol(text, &end, 10);
    if ((text != nullptr && (end == text || *end != 0)) || value < least || value > most) {
        check({status_code::invalid_argument, "%s: it is %s; it must be from %d to %d", name, text, least, most});
    }
    return static_cast<int>(value);
}

/// [1 or 2, tokens, heads, dim].
using tokens = example::array<bf16, 4>;

/// The generator of a rank's own share of a whole sequence.
auto share_of(const tokens& whole, const example::ring_shape& shape) {
    return [&, flat = int64_t{0}]() mutable {
        const int64_t heads = whole.view().extents[2], row = flat / shape.dim, token = row / heads,
                      own = 2 * shape.chunk;
        return float(whole(token / own, shape.position_of(token % own), row % heads, flat++ % shape.dim));
    };
}

/// Each row must be within 2% of that of attention over the whole sequence. Both round to BF16 several times.
void compare(tokens& own, tokens& whole, const example::ring_shape& shape, example::verdict& verdict) {
    own.download(), whole.download();
    const auto [count, length, heads, dim] = own.view().extents;
    auto next_wanted = share_of(whole, shape);
    for (int64_t row = 0; row < count * length * heads; ++row) {
        double error = 0, size = 0;
        for (int64_t col = 0; col < dim; ++col) {
            const double wanted = next_wanted(),
                         found = own(row / heads / length, row / heads % length, row % heads, col);
            error += (found - wanted) * (found - wanted), size += wanted * wanted;
        }
        verdict.expect(std::sqrt(error), 0, 0.02 * std::sqrt(size) + 1e-5);
    }
}

int main(int argc, char** argv) {
    const int ranks = setting("WORLD_SIZE", 1, 1, 64), rank = setting("RANK", 0, 0, ranks - 1);
    if (ranks > 1 && argc < 2) check({status_code::invalid_argument, "give several ranks a file for NCCL's id"});
    int sms = 0;
    check(count_sms(sms));
    check(cudaSetDevice(setting("LOCAL_RANK", 0, 0, 63)));
    const example::ring_shape shape{.rank = rank, .ranks = ranks, .chunk = 512, .heads = 8, .kv_heads = 2, .dim = 128};
    const int64_t own = 2 * shape.chunk, all = ranks * own, heads = shape.heads, dim = shape.dim;

    // Every rank makes the same whole sequence, to take its share from and to check against.
    tokens all_q({1, all, heads, dim}, example::uniform), all_dout({1, all, heads, dim}, example::uniform);
    tokens all_kv({2, all, shape.kv_heads, dim}, example::uniform), all_dkv({2, all, shape.kv_heads, dim});
    tokens all_o({1, all, heads, dim}), all_dq({1, all, heads, dim});
    tokens q({1, own, heads, dim}, share_of(all_q, shape)), dout({1, own, heads, dim}, share_of(all_dout, shape));
    tokens kv({2, own, shape.kv_heads, dim}, share_of(all_kv, shape)), dkv({2, own, shape.kv_heads, dim});
    tokens o({1, own, heads, dim}), dq({1, own, heads, dim});
    example::array<float, 3> all_lse({1, heads, all}), lse({1, heads, own});

    nccl_link link(rank, ranks, argc < 2 ? "" : argv[1], nullptr);
    example::ring_attention ring(shape, link, {.max_sms = std::max(sms - transport_sms, 1)});
    size_t bytes = 0;
    check(ring.lay_out(nullptr, bytes));
    check(ring.lay_out(example::allocate(bytes), bytes));
    check(ring.forward(q.view().data, kv.view().data, o.view().data, lse.view().data));
    check(ring.backward(q.view().data, kv.view().data, o.view().data, lse.view().data, dout.view().data, dq.view().data,
                        dkv.view().data));

    const auto half = [&](const tokens& both, int which) {
        return packed_view(&both.view()[{which, 0, 0, 0}], {1, all, shape.kv_heads, dim});
    };
    const attention_arguments whole{all_q.view(), half(all_kv, 0), half(all_kv, 1), all_o.view(), all_lse.view(), true};
    const attention_gradients gradients{all_dout.view(), all_dq.view(), half(all_dkv, 0), half(all_dkv, 1)};
    call_options options;
    check(attention_backward_workspace(whole, gradients, options.workspace_bytes));
    options.workspace = example::allocate(options.workspace_bytes);
    check(attention(whole));
    check(attention_backward(whole, gradients, options));

    example::verdict verdict;
    compare(o, all_o, shape, verdict), compare(dq, all_dq, shape, verdict), compare(dkv, all_dkv, shape, verdict);
    return verdict.report();
}
