// Mistakes in the make-up of a block.
#include <kittens/kittens.cuh>

namespace kittens::test::teams {

#if defined(MISTAKE_REGISTERS_DO_NOT_FIT)  // the roles need more registers than an SM has
using team = roles<producer<40>, consumers<2, 240>>;
#elif defined(MISTAKE_REGISTERS_NOT_IN_EIGHTS)  // give each role a multiple of 8 registers
using team = roles<producer<24>, consumers<2, 236>>;
#elif defined(MISTAKE_LAST_CONSUMER_HAS_MORE)   // give the last consumer a multiple of 8 registers fewer
using team = roles<producer<24>, consumers<2, 232, 240>>;
#elif defined(MISTAKE_CLUSTER_TOO_LARGE)        // a cluster has 1 to 8 blocks
using team = roles<producer<24>, consumers<2, 240>, cluster_of<16>>;
#else
using team = roles<producer<24>, consumers<2, 240>, cluster_of<8>>;
#endif
static_assert(team::threads == 384 && team::cluster_size == 8);

#ifdef MISTAKE_RESERVED_BARRIER  // use a named barrier Id from 0 to 2
using barrier = named_barrier<3, 4>;
#else
using barrier = named_barrier<2, 4>;
#endif
static_assert(std::is_empty_v<barrier>);

}  // namespace kittens::test::teams
