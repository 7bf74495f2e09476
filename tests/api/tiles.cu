// Scopes, tiles and the operations on them.
#include <kittens/kittens.cuh>

namespace api::tiles {

using namespace kittens;

static_assert(element<float> && element<bf16> && element<fp16> && element<e4m3> && element<e5m2> && !element<int>);
static_assert(ceil_div(7, 2) == 4 && round_up(7, 4) == 8 && clamp(7, 0, 3) == 3 && infinity > 1e38f);
static_assert(7 / divisor(2) == 3 && 7 % divisor(2) == 1 && divisor(2).value() == 2);
static_assert(position{.row = 1, .col = 2}.col == 2 && grid_index{.x = 2}.y == 1 && grid_index{.y = 2, .z = 3}.x == 1);
static_assert(max_shared_bytes == 227 * 1024 && max_extent == (int64_t{1} << 31) - 4096);

using tile = shared_tile<bf16, 64, 64>;
static_assert(std::is_same_v<tile, shared_tile<bf16, 64, 64, swizzle::bytes128>>);
static_assert(std::is_same_v<shared_tile<bf16, 8, 32>, shared_tile<bf16, 8, 32, swizzle::bytes64>>);
static_assert(std::is_same_v<shared_tile<bf16, 8, 16>, shared_tile<bf16, 8, 16, swizzle::bytes32>>);
static_assert(std::is_same_v<shared_tile<bf16, 8, 8>, shared_tile<bf16, 8, 8, swizzle::none>>);
static_assert(tile::rows == 64 && tile::cols == 64 && tile::bytes == 8192 && std::is_same_v<tile::value_type, bf16>);
static_assert(shared_vector<float, 8>::size == 8 && shared_vector<float, 8>::bytes == 32);
static_assert(reg_tile<float, 64, 8>::rows == 64 && reg_tile<float, 16, 8, warp>::cols == 8);
static_assert(std::is_same_v<reg_tile<fp16, 64, 8>::value_type, fp16>);

struct storage {
    tile a, b;
    shared_tile<e4m3, 64, 64> narrow;
    shared_vector<float, 256> scratch;
};

KITTENS_HOST_DEVICE int64_t views(float* data) {
    const global_view<float, 3> packed = packed_view(data, {2, 3, 4});
    const global_view<const float, 3> readable = packed;
    const global_view<float, 2> strided{.data = data, .extents = {3, 4}, .strides = {1, 3}};
    const global_view<const float, 2> matrix = readable.at({1, 0, 0});
    const global_view<float, 1> line = along<0>(strided, {0, 1});
    return matrix.empty() ? line.extents[0] : matrix.offset({1, 2});
}

KITTENS_DEVICE void scopes(int* counter, float* peak, KITTENS_CALLER) {
    const warp lanes = this_warp();
    const warpgroup wg = this_warpgroup();
    const block all = this_block();
    const cluster blocks = this_cluster();
    const grid_index place = all.index(), size = all.grid();
    int sum = lanes.index() + lanes.thread() + lanes.threads() + wg.index() + wg.thread() + wg.threads();
    sum += wg.my_warp().index() + all.thread() + all.threads() + blocks.rank() + blocks.size() + place.x + size.y;
    sync(lanes), sync(wg), sync(all), sync(blocks, where);
    publish(lanes), publish(wg), publish(all);
    if (any(lanes, sum > 0)) allow_dependent_launch();
    require(sum >= 0, "sum", sum, "it must not be negative");
    const trace_span span("atomics");
    atomic_max(peak, atomic_add(peak, 1.0f) + static_cast<float>(atomic_add(counter, 1)));
}

KITTENS_DEVICE void copies(warpgroup wg, storage& memory, global_view<bf16, 2> matrix, global_view<float, 1> line) {
    reg_tile<bf16, 64, 64> values{};
    load(wg, values, memory.a), store(wg, transposed(memory.b), values);
    load(wg, values, matrix), store(wg, matrix, values);
    load(wg, values, in_peer(memory.a, peer{.rank = 1})), store(wg, in_peer(memory.a, peer{1}), values);
    const auto row_start = [&](int row) { return matrix.data + matrix.offset({row, 0}); };
    store_rows(wg, row_start, values, 64);

    col_vector<64> by_row;
    row_vector<64> by_col;
    load(wg, by_row, line), store(wg, line, by_row);
    load(wg, by_col, memory.scratch), store(wg, memory.scratch, by_col, 64);

    load_async(wg, memory.a, matrix);
    load_async(wg, memory.scratch, [&](int index) { return line.data + index; });
    load_rows_async(wg, memory.b, row_start, 64);
    wait_for_loads(wg);
    convert(wg, memory.a, memory.narrow);
    store(this_block(), matrix, memory.a), store_added(wg, matrix, subtile<32, 32>(memory.b, {1, 0}));
    memory.a.set(0, 0, memory.b.get(1, 1)), memory.scratch.set(0, memory.scratch.get(1));
}

KITTENS_DEVICE void products(warpgroup wg, storage& memory) {
    reg_tile<float, 64, 64> first{}, second{};
    const auto held = convert<bf16>(wg, first);
    auto right = memory.b.view();
    schedule_fence(held, right);
    const in_flight<decltype(first)> older = mma(wg, first, memory.a, transposed(right), write_mode::overwrite);
    const auto newer = mma(wg, second, held, right, write_mode::accumulate);
    wait<1>(older), wait(newer);

    const warp lanes = wg.my_warp();
    reg_tile<float, 16, 16, warp> small{};
    const reg_tile<bf16, 16, 16, warp> left{};
    mma(lanes, small, left, transposed(left), write_mode::overwrite);
    mma(lanes, small, subtile<16, 16>(memory.a, {0, 0}), transpose(lanes, left), write_mode::accumulate);
    [[maybe_unused]] const row_vector<16, warp> sums = reduce_cols(lanes, small, plus{});
}

KITTENS_DEVICE bool arithmetic(warpgroup wg, storage& memory) {
    reg_tile<float, 64, 32> values;
    fill(values, 1);
    KITTENS_UNROLL
    for (int piece = 0; piece < 2; ++piece) set_columns(values, piece, columns<16>(values, 1 - piece));
    [[maybe_unused]] const reg_tile<e4m3, 64, 32> narrow = convert_interleaved<e4m3>(values);

    const col_vector<64> peaks = reduce_rows(wg, values, maximum{});
    const col_vector<64> least = finish_rows(wg, partial_rows(values, minimum{}), minimum{});
    const row_vector<32> products = reduce_cols(wg, values, times{}, memory.scratch);
    const auto mixed = [](float value, float by_row, float by_col, position at, int step) {
        return fast::exp2(value) + fast::log2(by_row) + fast::tanh(by_col) + fast::reciprocal(at.row + at.col + step);
    };
    KITTENS_ROLLED
    for (int step = 0; step < 2; ++step) map(values, mixed, values, peaks, products, coordinates(wg), step);
    const auto biased = [](float value, int distance) { return value - static_cast<float>(distance); };
    map(values, biased, values, diagonals(wg, 32));
    const auto band = [](int row) { return column_range{.begin = row, .end = row + 2}; };
    mask(wg, values, band, 0);
    const auto differ = [](float high, float low) { return high > low; };
    return any_row(wg, differ, peaks, least);
}

}  // namespace api::tiles
