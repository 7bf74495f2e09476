// The parts that the GEMM is made of.
#include <kittens/kittens.cuh>

namespace api::gemm_parts {

using namespace kittens;

using team = roles<producer<40>, consumers<2, 232>, cluster_of<2>>;
using tile = shared_tile<bf16, 64, 64>;

KITTENS_DEVICE void take_turns(staging<team, tile>& buffers, warpgroup wg, courier me) {
    buffers.borrow(wg, [](tile& mine) { mine.set(0, 0, bf16(1.0f)); });
    buffers.of(me).set(0, 0, bf16(2.0f));
    buffers.lend(me);
}

}  // namespace api::gemm_parts
