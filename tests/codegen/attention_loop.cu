// The shipped attention's default kernel. Its products overlap the softmax, and take Q and the probabilities from
// registers. It has six products of eight WGMMAs: one to start with, two in the main loop, two between tasks and one to
// end with. Of those, each pair has one wait that leaves a product running. A block of 64 scores is exponentiated and
// rounded in three places (a task's first, a guess, and after a wrong one), at one instruction for each step of the
// formula. The totals and sinks take the rest. A further wait would be a copy that only some warps reach, which
// synccheck refuses.
//
// ptx: 48 wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16
// ptx: 2 wgmma.wait_group.sync.aligned 1
// ptx: 4 wgmma.wait_group.sync.aligned 0
// ptx: 210 ex2.approx.ftz
// ptx: 128 cvt.rn.bf16x2.f32
// ptx: 8 stmatrix.sync.aligned.m8n8.x4
// ptx: 1+ cp.async.cg.shared.global
// ptx: 1 setmaxnreg.dec.sync.aligned.u32 40
// ptx: 1 setmaxnreg.inc.sync.aligned.u32 232
// ptx: 0 \.local|call|trap|div\.[su]64|%clock|%globaltimer
// sass: 48 HGMMA.64x128x16.F32.BF16 R[0-9]+, R[0-9]+, gdesc
// sass: 6 WARPGROUP.DEPBAR
// sass: 210 MUFU.EX2
// sass: 2 USETMAXREG
// sass: 0 STL|LDL|CALL
#include <kittens/kernels/attn/device/forward.cuh>

namespace kittens::test::attention_loop {

using kernel = kernels::attention_forward<attention_config{}, attention_kind{.paged = true}>;

status instantiate(const kernel& arguments) { return launch(arguments); }

}  // namespace kittens::test::attention_loop
