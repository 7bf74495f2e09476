// cuBLASLt is column-major, so it computes D^T = B A^T: its first operand is our b, and its second our a.
#include <kittens/kernels/registry/shared_library.cuh>
#include <tools/profiler/device/device.cuh>
#include <tools/profiler/host/cublaslt.cuh>

#include <cublasLt.h>

namespace kittens::profiler::detail {
namespace {

const kernels::shared_library& cublaslt() {
    static const kernels::shared_library only("libcublasLt.so." + std::to_string(CUBLAS_VER_MAJOR));
    return only;
}

#define KITTENS_LT(function) KITTENS_FROM(cublaslt(), cublasLt##function)

void require_success(cublasStatus_t result) {
    if (result != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(KITTENS_LT(GetStatusString)(result));
}

template <class Create, class Object, class... Arguments>
std::shared_ptr<Object> create(Create make, cublasStatus_t (*destroy)(Object*), Arguments... arguments) {
    Object* object = nullptr;
    require_success(make(&object, arguments...));
    return {object, destroy};
}

auto layout_for(const tensor& matrix, bool transposed) {
    constexpr cudaDataType types[] = {CUDA_R_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_16F, CUDA_R_8F_E4M3, CUDA_R_8F_E5M2};
    const int inner = transposed ? 0 : 1;
    return create(KITTENS_LT(MatrixLayoutCreate), KITTENS_LT(MatrixLayoutDestroy), types[static_cast<int>(matrix.type)],
                  matrix.extents[inner], matrix.extents[1 - inner], matrix.strides[1 - inner]);
}

}  // namespace

std::string describe_cublaslt() { return std::to_string(KITTENS_LT(GetVersion)()); }

start_function cublaslt_gemm(gemm_kind kind, const std::function<gemm_arguments(call)>& arguments) {
    constexpr uint64_t workspace_bytes = 32 << 20;
    const gemm_arguments model = arguments({});
    const auto handle = create(KITTENS_LT(Create), KITTENS_LT(Destroy));
    const auto product =
        create(KITTENS_LT(MatmulDescCreate), KITTENS_LT(MatmulDescDestroy), CUBLAS_COMPUTE_32F, CUDA_R_32F);
    const auto set = [product](cublasLtMatmulDescAttributes_t attribute, auto value) {
        require_success(KITTENS_LT(MatmulDescSetAttribute)(product.get(), attribute, &value, sizeof(value)));
    };
    const auto set_scales = [set](const gemm_arguments& given) {
        if (!given.a_scale.given()) return;
        set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, given.b_scale.data);
        set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, given.a_scale.data);
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{kind.b_transposed ? CUBLAS_OP_N : CUBLAS_OP_T});
    set(CUBLASLT_MATMUL_DESC_TRANSB, int32_t{kind.a_transposed ? CUBLAS_OP_T : CUBLAS_OP_N});
    if (model.fast_accum) set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, int8_t{1});
    if (kittens::kernels::scales_each_step(kind)) {
#if CUBLAS_VERSION >= 120900
        constexpr int32_t rows = CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F,
                          blocks = CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F;
        set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, kind.summing == gemm_summing::fine ? rows : blocks);
        set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, rows);
#else
        throw std::runtime_error("block scales need version 12.9");
#endif
    }
    set_scales(model);

    const auto a = layout_for(model.a, kind.a_transposed), b = layout_for(model.b, kind.b_transposed);
    const auto d = layout_for(model.d, false);
    const auto wishes = create(KITTENS_LT(MatmulPreferenceCreate), KITTENS_LT(MatmulPreferenceDestroy));
    require_success(KITTENS_LT(MatmulPreferenceSetAttribute)(wishes.get(), CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                             &workspace_bytes, sizeof(workspace_bytes)));
    cublasLtMatmulHeuristicResult_t choice{};
    int found = 0;
    require_success(KITTENS_LT(MatmulAlgoGetHeuristic)(handle.get(), product.get(), b.get(), a.get(), d.get(), d.get(),
                                                       wishes.get(), 1, &choice, &found));
    if (found == 0) throw std::runtime_error("it has no algorithm for this shape");

    return [=, workspace = device::allocate(workspace_bytes)](call which) {
        const gemm_arguments given = arguments(which);
        const float one = 1, zero = 0;
        set_scales(given);
        require_success(KITTENS_LT(Matmul)(handle.get(), product.get(), &one, given.b.data, b.get(), given.a.data,
                                           a.get(), &zero, given.d.data, d.get(), given.d.data, d.get(), &choice.algo,
                                           workspace.get(), workspace_bytes, which.stream));
        return status{};
    };
}

}  // namespace kittens::profiler::detail
