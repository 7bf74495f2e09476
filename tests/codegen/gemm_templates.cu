// The widest GEMMs as a caller's own source compiles them, with a fixed result type. None of the library's kernels is
// like these, so its build would not notice if they spilled or lost the overlap of their products.
//
// ptx: 0 \.local|call
// sass: 0 STL|LDL
#include <kittens/kernels/gemm/launch.cuh>

namespace kittens::test::gemm_templates {

status plain(const gemm_arguments& arguments) { return gemm<gemm_config{.cluster = 2}, gemm_kind{}>(arguments); }

status with_epilogue(const gemm_arguments& arguments, const standard_epilogue<bf16>& epilogue) {
    constexpr gemm_kind kind{dtype::bf16, dtype::bf16, dtype::bf16, gemm_summing::direct};
    return gemm<gemm_config{}, kind>(arguments, {}, epilogue);
}

}  // namespace kittens::test::gemm_templates
