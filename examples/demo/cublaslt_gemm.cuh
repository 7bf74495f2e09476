// cuBLASLt's block-scaled FP8 GEMM, as a baseline.
#pragma once

#include <examples/demo/device_array.cuh>
#include <kittens/kernels/gemm/gemm.cuh>

#include <cublasLt.h>

#include <string>

namespace demo {

struct cublaslt_refusal : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// cuBLASLt is column-major, so it computes D^T = B A^T: its first operand is our B, transposed, and its second our A.
/// It takes A's scales with strides (1, M), and B's row-major with rows of a multiple of 4.
class cublaslt_gemm {
public:
    /// Plans for packed tensors of the same shapes as `model`.
    explicit cublaslt_gemm(const gemm_arguments& model) {
        const int64_t m = model.a.extents[0], n = model.b.extents[0], k = model.a.extents[1];
        if (m % 4 != 0 || k % 512 != 0) throw cublaslt_refusal("its scales need padding at this shape");
        handle_ = create(cublasLtCreate, cublasLtDestroy);
        operation_ = create(cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy, CUBLAS_COMPUTE_32F, CUDA_R_32F);
        b_ = create(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy, CUDA_R_8F_E4M3, k, n, k);
        a_ = create(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy, CUDA_R_8F_E4M3, k, m, k);
        d_ = create(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy, CUDA_R_16BF, n, m, n);
        set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{CUBLAS_OP_T});
        set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, int32_t{CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F});
        set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, int32_t{CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F});
        set_scales(model);

        const auto preference = create(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy);
        const uint64_t limit = workspace_bytes;
        require(cublasLtMatmulPreferenceSetAttribute(preference.get(), CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &limit,
                                                     sizeof(limit)));
        int found = 0;
        require(cublasLtMatmulAlgoGetHeuristic(handle_.get(), operation_.get(), b_.get(), a_.get(), d_.get(), d_.get(),
                                               preference.get(), 1, &choice_, &found));
        if (found == 0) throw cublaslt_refusal("it has no algorithm for this shape");
    }

    void start(const gemm_arguments& arguments, cudaStream_t stream) const {
        const float one = 1, zero = 0;
        set_scales(arguments);
        require(cublasLtMatmul(handle_.get(), operation_.get(), &one, arguments.b.data, b_.get(), arguments.a.data,
                               a_.get(), &zero, arguments.d.data, d_.get(), arguments.d.data, d_.get(), &choice_.algo,
                               workspace_.view().data, workspace_bytes, stream));
    }

private:
    static constexpr int64_t workspace_bytes = 32 << 20;

    template <class Handle>
    using owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

    static void require(cublasStatus_t result) {
        if (result != CUBLAS_STATUS_SUCCESS) throw cublaslt_refusal(cublasLtGetStatusString(result));
    }

    template <class Create, class Object, class... Arguments>
    static std::shared_ptr<Object> create(Create make, cublasStatus_t (*destroy)(Object*), Arguments... arguments) {
        Object* object = nullptr;
        require(make(&object, arguments...));
        return {object, destroy};
    }

    template <class Value>
    void set(cublasLtMatmulDescAttributes_t attribute, Value value) const {
        require(cublasLtMatmulDescSetAttribute(operation_.get(), attribute, &value, sizeof(value)));
    }

    void set_scales(const gemm_arguments& arguments) const {
        set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, arguments.b_scale.data);
        set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, arguments.a_scale.data);
    }

    owned<cublasLtHandle_t> handle_;
    owned<cublasLtMatmulDesc_t> operation_;
    owned<cublasLtMatrixLayout_t> a_, b_, d_;
    cublasLtMatmulHeuristicResult_t choice_{};
    device_array workspace_{dtype::e4m3, {workspace_bytes}};
};

}  // namespace demo
