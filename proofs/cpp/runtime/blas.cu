// A model of cuBLAS, cuBLASLt and hipBLAS: the arguments that they refuse, and the bytes that they touch.
#include "kernspec.h"

#include <cublasLt.h>
#include <cublas_v2.h>

using kernspec::report;

namespace {

struct Matrix {
    const void *data;
    cudaDataType type;
    int64_t rows, columns, leading;  // as it is stored, by columns
    int64_t stride;                  // from one of a batch to the next

    bool is_valid() const { return rows >= 0 && columns >= 0 && leading >= 1 && leading >= rows; }

    uint64_t bytes(int64_t batches) const {
        const bool is_small = type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2;
        const uint64_t size = type == CUDA_R_32F ? 4 : is_small ? 1 : 2;
        const uint64_t last = uint64_t(batches - 1) * stride + uint64_t(columns - 1) * leading;
        return rows && columns && batches ? size * (last + rows) : 0;
    }
};

Matrix factor(const void *data, cudaDataType type, cublasOperation_t how, int rows, int columns,
              int leading, int64_t stride = 0) {
    const bool as_it_is = how == CUBLAS_OP_N;
    return {data, type, as_it_is ? rows : columns, as_it_is ? columns : rows, leading, stride};
}

// With `listed`, each matrix's data is a list of addresses that a kernel has written.
cublasStatus_t product(const Matrix &a, const Matrix &b, const Matrix &c, int batches,
                       bool listed = false) {
    if (!a.is_valid() || !b.is_valid() || !c.is_valid() || batches < 0) {
        return CUBLAS_STATUS_INVALID_VALUE;
    }
    const uint64_t list = batches * sizeof(void *);
    report("read", "a BLAS factor", a.data, listed ? list : a.bytes(batches));
    report("read", "a BLAS factor", b.data, listed ? list : b.bytes(batches));
    if (listed) {
        report("read", "a BLAS result", c.data, list);
    } else {
        report("write", "a BLAS result", c.data, c.bytes(batches));
    }
    return CUBLAS_STATUS_SUCCESS;
}

}

#define GEMM(name, ...)                                                                       \
    cublasStatus_t cublas##name(cublasHandle_t handle, cublasOperation_t how_a,               \
                                cublasOperation_t how_b, int m, int n, int k, __VA_ARGS__)
#define FORWARDED handle, how_a, how_b, m, n, k, alpha

extern "C" {

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    static char the_handle;
    *handle = (cublasHandle_t) &the_handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) { return CUBLAS_STATUS_SUCCESS; }
const char *cublasGetStatusString(cublasStatus_t) { return ""; }

cublasStatus_t cublasGetMathMode(cublasHandle_t, cublasMath_t *mode) {
    *mode = CUBLAS_DEFAULT_MATH;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t, void *workspace, size_t size) {
    report("write", "BLAS's workspace", workspace, size);
    return CUBLAS_STATUS_SUCCESS;
}

GEMM(GemmStridedBatchedEx, const void *, const void *a, cudaDataType type_a, int lda,
     long long stride_a, const void *b, cudaDataType type_b, int ldb, long long stride_b,
     const void *, void *c, cudaDataType type_c, int ldc, long long stride_c, int batches,
     cublasComputeType_t, cublasGemmAlgo_t) {
    return product(factor(a, type_a, how_a, m, k, lda, stride_a),
                   factor(b, type_b, how_b, k, n, ldb, stride_b), {c, type_c, m, n, ldc, stride_c},
                   batches);
}

GEMM(GemmBatchedEx, const void *, const void *const *a, cudaDataType type_a, int lda,
     const void *const *b, cudaDataType type_b, int ldb, const void *, void *const *c,
     cudaDataType type_c, int ldc, int batches, cublasComputeType_t, cublasGemmAlgo_t) {
    return product(factor(a, type_a, how_a, m, k, lda), factor(b, type_b, how_b, k, n, ldb),
                   {c, type_c, m, n, ldc, 0}, batches, true);
}

GEMM(GemmEx, const void *alpha, const void *a, cudaDataType type_a, int lda, const void *b,
     cudaDataType type_b, int ldb, const void *beta, void *c, cudaDataType type_c, int ldc,
     cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    return cublasGemmStridedBatchedEx(FORWARDED, a, type_a, lda, 0, b, type_b, ldb, 0, beta, c,
                                      type_c, ldc, 0, 1, compute, algorithm);
}

GEMM(SgemmStridedBatched, const float *alpha, const float *a, int lda, long long stride_a,
     const float *b, int ldb, long long stride_b, const float *beta, float *c, int ldc,
     long long stride_c, int batches) {
    return cublasGemmStridedBatchedEx(FORWARDED, a, CUDA_R_32F, lda, stride_a, b, CUDA_R_32F, ldb,
                                      stride_b, beta, c, CUDA_R_32F, ldc, stride_c, batches,
                                      CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

GEMM(SgemmBatched, const float *alpha, const float *const *a, int lda, const float *const *b,
     int ldb, const float *beta, float *const *c, int ldc, int batches) {
    return cublasGemmBatchedEx(FORWARDED, (const void *const *) a, CUDA_R_32F, lda,
                               (const void *const *) b, CUDA_R_32F, ldb, beta, (void *const *) c,
                               CUDA_R_32F, ldc, batches, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

GEMM(Sgemm, const float *alpha, const float *a, int lda, const float *b, int ldb,
     const float *beta, float *c, int ldc) {
    return cublasSgemmStridedBatched(FORWARDED, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

GEMM(Hgemm, const half *alpha, const half *a, int lda, const half *b, int ldb, const half *beta,
     half *c, int ldc) {
    return cublasGemmEx(FORWARDED, a, CUDA_R_16F, lda, b, CUDA_R_16F, ldb, beta, c, CUDA_R_16F, ldc,
                        CUBLAS_COMPUTE_16F, CUBLAS_GEMM_DEFAULT);
}

cublasStatus_t cublasStrsmBatched(cublasHandle_t, cublasSideMode_t side, cublasFillMode_t,
                                  cublasOperation_t, cublasDiagType_t, int m, int n, const float *,
                                  const float *const *a, int lda, float *const *b, int ldb,
                                  int batches) {
    const int order = side == CUBLAS_SIDE_LEFT ? m : n;
    const Matrix solved = {b, CUDA_R_32F, m, n, ldb, 0};
    return product({a, CUDA_R_32F, order, order, lda, 0}, solved, solved, batches, true);
}

}

struct cublasLtMatrixLayoutOpaque_t {
    Matrix shape;
    int32_t batches;

    Matrix at(const void *data) const {
        return {data, shape.type, shape.rows, shape.columns, shape.leading, shape.stride};
    }
};

extern "C" {

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
    return cublasCreate((cublasHandle_t *) handle);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *made, cublasComputeType_t, cudaDataType) {
    return cublasCreate((cublasHandle_t *) made);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *made) {
    return cublasCreate((cublasHandle_t *) made);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *made, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
    *made = new cublasLtMatrixLayoutOpaque_t{{nullptr, type, int64_t(rows), int64_t(columns), leading, 0}, 1};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t) {
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t,
                                                    cublasLtMatmulPreferenceAttributes_t,
                                                    const void *, size_t) {
    return CUBLAS_STATUS_SUCCESS;
}

// A layout says how a matrix is stored, whether or not it is then transposed.
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t, cublasLtMatmulDescAttributes_t which,
                                              const void *value, size_t) {
    if (which == CUBLASLT_MATMUL_DESC_A_SCALE_POINTER || which == CUBLASLT_MATMUL_DESC_B_SCALE_POINTER) {
        if (const void *scale = *(const void *const *) value) {
            report("read", "a BLAS scale", scale, sizeof(float));
        }
    }
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t which,
                                                const void *value, size_t) {
    if (which == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) {
        layout->batches = *(const int32_t *) value;
    } else {
        layout->shape.stride = *(const int64_t *) value;
    }
    return CUBLAS_STATUS_SUCCESS;
}

// It has no algorithm for arguments that it would refuse, and need not have one for any others.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t, int,
                                              cublasLtMatmulHeuristicResult_t *result, int *found) {
    *result = {};
    *found = !kernspec_input("library_declines") && a->shape.is_valid() && b->shape.is_valid() &&
             d->shape.is_valid() && d->batches > 0;
    return *found ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t, const void *, const void *a,
                              cublasLtMatrixLayout_t layout_a, const void *b,
                              cublasLtMatrixLayout_t layout_b, const void *, const void *c,
                              cublasLtMatrixLayout_t layout_c, void *d, cublasLtMatrixLayout_t layout_d,
                              const cublasLtMatmulAlgo_t *, void *workspace, size_t size, cudaStream_t) {
    if (c && c != d) {
        report("read", "a BLAS addend", c, layout_c->at(c).bytes(layout_d->batches));
    }
    report("write", "BLAS's workspace", workspace, size);
    return product(layout_a->at(a), layout_b->at(b), layout_d->at(d), layout_d->batches);
}

}
