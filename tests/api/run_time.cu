// Kernels whose tiles, type or place on the GPU are only known at run time.
#include <kittens/kittens.cuh>

namespace api::run_time {

using namespace kittens;

using tile = shared_tile<bf16, 64, 64>;

struct kernel {
    using team = warps<1>;
    struct shared {
        tile values;
    };
    static constexpr bool starts_early = true;
    tensor_map<any_tile> plain;
    short_tensor_map<any_tile> clipped;
    ragged_tensor_map<any_tile> ragged;
    arrival_counter counter;
    packet<float, 4>* target;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        elect(this_warp(), [&](const issuer& me) {
            tma::prefetch(me, plain.at<tile>({0, 0}));
            tma::prefetch(me, clipped.at<tile>({0, 0}, cache_hint::evict_first));
            tma::prefetch(me, ragged.at<tile>(0, 1, {0, 0}));
            wait_for_prior_launch();
            counter.open(me);
            if (counter.arrive(me, arrival_counter::most_parties)) target->values[0] = 0;
        });
    }
};

#ifdef __CUDACC_RTC__
KITTENS_EXPORT_KERNEL(kernel)
#endif

KITTENS_DEVICE float quantized(float value) {
    const float scale = scale_for_amax<e4m3>(value) + scale_for_amax<e5m2>(value, default_min_amax);
    return divide_by_scale(value, scale, 1 / scale);
}

status start(const void* cubin, global_view<const void, 2> view, void* workspace, cudaStream_t stream) {
    loaded_kernel loaded;
    tile_shape shape = shape_of<tile>;
    KITTENS_TRY(loaded.load(cubin));
    KITTENS_TRY(loaded.read("shape", shape));

    kernel object{};
    KITTENS_TRY(check_tma_layout("view", view, shape.element_bytes));
    KITTENS_TRY(make_tensor_map("view", object.plain, view, shape));
    KITTENS_TRY(make_tensor_map("view", object.clipped, view, shape));
    KITTENS_TRY(make_tensor_map("view", object.ragged, view, shape));

    workspace_layout layout(workspace);
    object.counter = {.word = layout.take<uint64_t>(shape.rows * shape.cols)};
    KITTENS_TRY(layout.check(layout.bytes(), "the query"));

    stream_capacity capacity;
    KITTENS_TRY(query_capacity(stream, capacity));
    return loaded.launch(object, {.blocks = {capacity.sms + capacity.clusters[2]}, .stream = stream});
}

}  // namespace api::run_time
