// Indexing, arithmetic in place and scans.
#include <kittens/kittens.cuh>

namespace api::comforts {

using namespace kittens;

KITTENS_DEVICE void running_mean(warpgroup wg, reg_tile<float, 64, 64>& tile, const row_vector<64>& counts,
                                 global_view<const float, 2> table) {
    tile -= table[{0, 1}];
    tile *= reduce_rows(wg, tile, maximum{});
    scan_rows(wg, tile, plus{});
    tile /= counts;
    tile += tile;
}

}  // namespace api::comforts
