// Latent attention, and the parts that it added to the library.
#include <kittens/kernels/attn/attention.cuh>
#include <kittens/kittens.cuh>

namespace api::mla {

using namespace kittens;

using team = roles<producer<40>, consumers<2, 240, 224>>;

KITTENS_DEVICE void two_jobs() {
    team::run([](warpgroup /*producer*/) {}, [](warpgroup /*other*/) {}, [](warpgroup /*last*/) {});
}

using tile = shared_tile<bf16, 64, 64>;
using narrow_tile = shared_tile<e4m3, 64, 64>;

KITTENS_DEVICE void own_tiles(warpgroup wg, paged_ring<2, team, multicast<tile>>& plain,
                              converting_ring<2, team, tile, 1, narrow_tile>& widening, const tensor_map<tile>& map) {
    plain.open_loader(wg).push_direct(map.at({0, 0}));
    widening.open_loader(wg).push_direct(map.at({0, 0}));
}

KITTENS_DEVICE void other_columns(warpgroup wg, const split_results& splits, const reg_tile<float, 64, 64>& output) {
    const auto same_row = [](int row) { return row; };
    splits.store(wg, split_part{}, output, nullptr, same_row, 64);
}

status decode(const bf16* q, const bf16* latents, bf16* o, const tensor& page_table, const tensor& seq_lens,
              const call_options& options) {
    const int64_t B = 4, Sq = 1, H = 128, pages = 100, page_size = 64;
    const float scale = 0.1f;
    const tensor cache = packed_view(latents, {pages, page_size, 1, 576});
    tensor values = cache;
    values.extents[3] = 512;
    KITTENS_TRY(attention({.q = packed_view(q, {B, Sq, H, 576}),
                           .k = cache,
                           .v = values,
                           .o = packed_view(o, {B, Sq, H, 512}),
                           .causal = true,
                           .scale = scale,
                           .page_table = page_table,
                           .seq_lens = seq_lens},
                          options));
    return {};
}

void use_lists(attention_arguments& arguments, const tensor& slots) { arguments.key_slots = slots; }

}  // namespace api::mla
