// Configurations of the shipped kernels that why_invalid rejects.
#include <kittens/kernels/attn/device/forward.cuh>
#include <kittens/kernels/gemm/device/kernel.cuh>

namespace kittens::test::configurations {

#ifdef MISTAKE_GEMM_WITH_ONE_STAGE  // change the gemm_config; why_invalid(config) says how
constexpr gemm_config for_gemm{.tile_m = 64, .tile_n = 32, .stages = 1};
#else
constexpr gemm_config for_gemm{.tile_m = 64, .tile_n = 32, .stages = 2};
#endif

#ifdef MISTAKE_PAIRED_EPILOGUE_ON_A_NARROW_TILE  // give a paired epilogue tile_n = 256
constexpr gemm_config for_swiglu{.tile_n = 128};
#else
constexpr gemm_config for_swiglu{.tile_n = 256};
#endif

#ifdef MISTAKE_ATTENTION_WITH_TOO_MANY_STAGES  // change the attention_config; why_invalid(config, kind) says how
constexpr attention_config for_attention{.stages = 40};
#else
constexpr attention_config for_attention{.stages = 4};
#endif

struct diagonal {
#ifdef MISTAKE_VARIANT_WITH_A_MISSPELT_MEMBER  // give the variant one of
    KITTENS_DEVICE bool see(const attention_row& row, int key) const { return key == row.query; }
#else
    KITTENS_DEVICE bool sees(const attention_row& row, int key) const { return key == row.query; }
#endif
};

static_assert(sizeof(kernels::gemm_kernel<kernels::gemm_key{for_gemm, {}}>::shared) <= max_shared_bytes);
constexpr kernels::gemm_key paired{.config = for_swiglu, .kind = {}, .paired = true};
static_assert(sizeof(kernels::gemm_kernel<paired, swiglu_epilogue<>>::shared) <= max_shared_bytes);
static_assert(sizeof(kernels::attention_forward<for_attention, attention_kind{}, diagonal>::shared) <=
              max_shared_bytes);

}  // namespace kittens::test::configurations
