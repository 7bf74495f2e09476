// Teams, TMA, synchronisation, pipelines, schedules and launches.
#include <kittens/kittens.cuh>

namespace api::pipelines {

using namespace kittens;

using tile = shared_tile<bf16, 64, 64>;
using vector = shared_vector<float, 64>;

struct by_hand {
    using team = warps<4, cluster_of<2>>;
    static_assert(team::threads == 128 && team::consumer_warps == 4 && team::cluster_size == 2);
    struct shared {
        tile values, theirs;
        vector line;
        semaphore<> landed{"landed"};
        semaphore<2> both;
    };

    tensor_map<tile> matrix;
    ragged_tensor_map<tile> ragged;
    short_tensor_map<tile> few_rows;
    float* line;
    global_counter done;

    KITTENS_DEVICE void prepare(const issuer& me) const { tma::prefetch(me, matrix), tma::prefetch(me, few_rows.map); }

    KITTENS_DEVICE void operator()(shared& memory) const {
        elect(this_block(), [&](const issuer& me) {
            memory.landed.expect_bytes(me, few_rows.bytes), memory.landed.expect_bytes(me, tile::bytes, peer{1});
            memory.both.arrive(me), memory.both.arrive(me, peer{1});
            tma::prefetch(me, matrix.at({0, 0}, cache_hint::evict_last));
            tma::load(me, memory.values, few_rows.at({0, 0}, cache_hint::evict_first), memory.landed);
            tma::multicast(me, memory.values, matrix.at({0, 0}, cache_hint::normal), memory.landed, 0b11);
            tma::store(me, matrix.at({0, 0}), memory.values),
                tma::reduce_add(me, ragged.at(0, 1, {0, 0}), memory.values);
            tma::prefetch(me, ragged.map), tma::prefetch(me, ragged.at(0, 1, {0, 0}, cache_hint::normal));
            tma::load(me, memory.line, line, memory.landed), tma::store(me, line, memory.line);
            tma::send(me, memory.theirs, memory.values, memory.landed, peer{1});
            tma::wait_for_reads<1>(me), tma::wait_for_writes(me);
            done.raise(me), done.raise(me, 2), done.wait_for(me, done.value(me));
        });
        memory.landed.wait(0), memory.both.wait(this_cluster(), 0);
        named_barrier<0, 4>::arrive(this_warp()), named_barrier<2, 4>::sync(this_warpgroup());
    }
};

struct with_roles {
    using team = roles<producer<40>, consumers<2, 232>, cluster_of<2>>;
    static_assert(team::consumer_count == 2);
    using inputs = ring<2, team, tile, multicast<tile>, gathered<vector>>;
    using direct = outbox<team, bf16, 64, 2>;
    using relayed = relay<team, bf16, 64, 32>;
    struct shared {
        inputs in{"in"};
        ring<1, team::one_consumer, gathered<position>> orders;
        direct out;
        relayed handed;
    };

    tensor_map<tile> source;
    tensor_map<direct::tile> target;
    tensor_map<relayed::tile> relayed_target;
    global_view<bf16, 2> strided;
    float* sums;
    ramp_schedule tiles;

    KITTENS_DEVICE void operator()(shared& memory) const {
        const auto produce = [&](const issuer& me) {
            inputs::writer in = memory.in.open_writer(me);
            for (const position at : my_tiles<team>(tiles)) in.push(source.at({at.row, 0}), source.at({at.col, 0}));
            memory.orders.open_gatherer(me).push([](position& order) { order = {1, 2}; });
        };
        const auto gather = [&](warp lanes) {
            inputs::gatherer<warp> in = memory.in.open_gatherer(lanes);
            in.push([&](int index) { return sums + index; });
        };
        const auto deliver = [&](courier me) {
            relayed::deliverer out = memory.handed.open(me);
            out.deliver(relayed_target.at({64 * me.consumer(), me.my_warp().index()}));
            out.deliver<128>(strided, write_mode::accumulate);
            out.deliver_sums<64>(sums, 64, write_mode::overwrite);
        };
        const auto consume = [&](warpgroup wg) {
            const turnstile<team> turn(wg);
            inputs::reader in = memory.in.open_reader(wg);
            const inputs::stage stage = in.pop();
            reg_tile<float, 64, 64> sum;
            load_sums(wg, sum, sums), load_sums(wg, sum, sums, 8);
            turn.wait();
            wait(mma(wg, sum, slot(stage), slot<1>(stage), write_mode::accumulate));
            turn.pass();
            stage.release(), in.pop().release_after_mma();
            direct::sender<warpgroup> out = memory.out.open(wg);
            out.send(target.at({0, 0}), sum);
            relayed::sender handed = memory.handed.open(wg);
            handed.send(sum), handed.send_sums(sum);
        };
        team::run(produce, consume, gather, deliver);
    }
};

KITTENS_DEVICE void other_ways_in() {
    using team = roles<producer<24>, consumers<1, 256>>;
    [[maybe_unused]] vector& memory = make_shared_storage<vector, team>();
    team::run([](warp /*lanes*/) {}, [](warpgroup /*wg*/) {});
    team::run([](warpgroup /*wg*/) {}, [](warpgroup /*wg*/) {});
}

constexpr grid_schedule grid(2, 3, 4, 2);
static_assert(grid.workers() == 4 && grid.size() == 6 && grid[1].row == 1 && grid_schedule(2, 3, 4)[1].col == 1);
static_assert((*++grid.of(1)).col == 2 && (++grid.of(2)).empty() && ramp_schedule(2, 3, 4).workers() == 4);

status on_the_host(global_view<bf16, 2> view, cudaStream_t stream) {
    sim::set_seed(sim::seed() + 1), sim::set_sm_count(sim::sm_count());
    int sms = 0;
    by_hand kernel{};
    KITTENS_TRY(count_sms(sms));
    KITTENS_TRY(check_view("view", view));
    KITTENS_TRY(check_tma_layout("view", view));
    KITTENS_TRY(make_tensor_map("view", kernel.matrix, view));
    KITTENS_TRY(make_tensor_map("view", kernel.few_rows, view));
    KITTENS_TRY(make_tensor_map("view", kernel.ragged, view));
    KITTENS_TRY(launch(kernel, launch_options{.blocks = {2, 1, 1}, .stream = stream, .dependent = true}));
    KITTENS_TRY(launch(kernel, {.blocks = {2}, .cluster_size = 1}));
    const status result = synchronize(stream);
    return result.ok() ? synchronize() : status{result.code(), "in the end: %s", result.message()};
}

static_assert(int(status_code::ok) == 0 && int(status_code::invalid_argument) == 1 &&
              int(status_code::no_device) == 2 && int(status_code::cuda_error) == 3 &&
              int(status_code::kernel_fault) == 4);

}  // namespace api::pipelines
