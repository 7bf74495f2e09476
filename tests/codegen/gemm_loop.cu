// The shipped block-scaled GEMM's widest kernel. Its rings and staging cost only the instructions of hand-written ones.
// It has eight products of four WGMMAs: two to start with, two in each of the main loops, with and without gathered
// rows, and two between tiles. Each is promoted in one FFMA for each of 64 sums, and four epilogues have 64 more each.
// The producer claims stages in five loops: one before the previous kernel has ended and, for the first tile and for
// later ones, one for the usual operands and one for any others.
//
// ptx: 32 wgmma.mma_async.sync.aligned.m64n128k32.f32.e4m3.e4m3
// ptx: 8 wgmma.commit_group
// ptx: 8 wgmma.wait_group
// ptx: 5 mbarrier.arrive.expect_tx
// ptx: 8 cp.async.bulk.tensor.3d.shared::cluster
// ptx: 5 multicast::cluster
// ptx: 48 stmatrix.sync.aligned.m8n8.x4
// ptx: 1 setmaxnreg.dec.sync.aligned.u32 40
// ptx: 1 setmaxnreg.inc.sync.aligned.u32 232
// ptx: 0 \.local|call|trap|div\.[su]64|%clock|%globaltimer
// sass: 32 QGMMA.64x128x32
// sass: 8 WARPGROUP.DEPBAR
// sass: 768 FFMA
// sass: 8 UTMALDG
// sass: 2 USETMAXREG
// sass: 0 STL|LDL|CALL
#include <kittens/kernels/gemm/device/kernel.cuh>

namespace kittens::test::gemm_loop {

using kernel = kernels::gemm_kernel<kernels::gemm_key{.config = {.cluster = 2}, .kind = {.d = dtype::none}}>;

status instantiate(const kernel& arguments) { return launch(arguments); }

}  // namespace kittens::test::gemm_loop
