// The shipped block-scaled GEMM's widest kernel. Its rings and staging cost only the instructions of hand-written ones.
// It has six products of four WGMMAs: two to start with, two in the main loop and two between tiles. All but the last
// are promoted at once, in one FFMA for each of 64 sums, and the epilogue has 128 more. The producer claims stages in
// three loops: before the previous kernel has ended, for the usual operands, and for any others.
//
// ptx: 24 wgmma.mma_async.sync.aligned.m64n128k32.f32.e4m3.e4m3
// ptx: 6 wgmma.commit_group
// ptx: 6 wgmma.wait_group
// ptx: 3 mbarrier.arrive.expect_tx
// ptx: 5 cp.async.bulk.tensor.3d.shared::cluster
// ptx: 3 multicast::cluster
// ptx: 16 stmatrix.sync.aligned.m8n8.x4
// ptx: 1 setmaxnreg.dec.sync.aligned.u32 40
// ptx: 1 setmaxnreg.inc.sync.aligned.u32 232
// ptx: 0 \.local|call|trap|div\.[su]64|%clock|%globaltimer
// sass: 24 QGMMA.64x128x32
// sass: 6 WARPGROUP.DEPBAR
// sass: 448 FFMA
// sass: 5 UTMALDG
// sass: 2 USETMAXREG
// sass: 0 STL|LDL|CALL
#include <kittens/kernels/gemm/device/kernel.cuh>

namespace kittens::test::gemm_loop {

using kernel = kernels::gemm_kernel<kernels::gemm_key{.config = {.cluster = 2}, .kind = {.d = dtype::none}}>;

status instantiate(const kernel& arguments) { return launch(arguments); }

}  // namespace kittens::test::gemm_loop
