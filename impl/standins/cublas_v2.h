// Stands in for cuBLAS and hipBLAS.
#pragma once

#include "cuda_bf16.h"
#include "cuda_fp16.h"
#include "cuda_runtime.h"

#ifndef __HIP_PLATFORM_AMD__
#define CUBLAS_VER_MAJOR 12
#define CUBLAS_VER_MINOR 9
#define CUBLAS_VER_PATCH 1
#define CUBLAS_VERSION 120901
#endif

#define KERNSPEC_BLAS_VALUE(name, value) CUBLAS_##name = value, HIPBLAS_##name = value

typedef enum cublasStatus_t {
    KERNSPEC_BLAS_VALUE(STATUS_SUCCESS, 0),
    KERNSPEC_BLAS_VALUE(STATUS_NOT_INITIALIZED, 1),
    KERNSPEC_BLAS_VALUE(STATUS_ALLOC_FAILED, 3),
    KERNSPEC_BLAS_VALUE(STATUS_INVALID_VALUE, 7),
    KERNSPEC_BLAS_VALUE(STATUS_ARCH_MISMATCH, 8),
    KERNSPEC_BLAS_VALUE(STATUS_MAPPING_ERROR, 11),
    KERNSPEC_BLAS_VALUE(STATUS_EXECUTION_FAILED, 13),
    KERNSPEC_BLAS_VALUE(STATUS_INTERNAL_ERROR, 14),
    KERNSPEC_BLAS_VALUE(STATUS_NOT_SUPPORTED, 15),
} hipblasStatus_t;

typedef enum cublasComputeType_t {
    KERNSPEC_BLAS_VALUE(COMPUTE_16F, 64),
    KERNSPEC_BLAS_VALUE(COMPUTE_32F, 68),
    KERNSPEC_BLAS_VALUE(COMPUTE_32I, 72),
    KERNSPEC_BLAS_VALUE(COMPUTE_32F_FAST_16F, 74),
    KERNSPEC_BLAS_VALUE(COMPUTE_32F_FAST_16BF, 75),
    KERNSPEC_BLAS_VALUE(COMPUTE_32F_FAST_TF32, 77),
} hipblasComputeType_t;

typedef enum cublasOperation_t { KERNSPEC_BLAS_VALUE(OP_N, 0), KERNSPEC_BLAS_VALUE(OP_T, 1) } hipblasOperation_t;
enum cublasSideMode_t { KERNSPEC_BLAS_VALUE(SIDE_LEFT, 0), KERNSPEC_BLAS_VALUE(SIDE_RIGHT, 1) };
enum cublasFillMode_t { KERNSPEC_BLAS_VALUE(FILL_MODE_LOWER, 0), KERNSPEC_BLAS_VALUE(FILL_MODE_UPPER, 1) };
enum cublasDiagType_t { KERNSPEC_BLAS_VALUE(DIAG_NON_UNIT, 0), KERNSPEC_BLAS_VALUE(DIAG_UNIT, 1) };
enum cublasGemmAlgo_t { KERNSPEC_BLAS_VALUE(GEMM_DEFAULT, -1), CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99 };
enum cublasMath_t { KERNSPEC_BLAS_VALUE(DEFAULT_MATH, 0), CUBLAS_TENSOR_OP_MATH = 1, CUBLAS_TF32_TENSOR_OP_MATH = 3 };
typedef struct cublasContext *cublasHandle_t, *hipblasHandle_t;

KERNSPEC_FUNCTION(const char *, cublasGetStatusString, hipblasStatusToString, cublasStatus_t);

#define KERNSPEC_BLAS(name, ...) KERNSPEC_FUNCTION(cublasStatus_t, cublas##name, hipblas##name, __VA_ARGS__)
KERNSPEC_BLAS(Create, cublasHandle_t *);
KERNSPEC_BLAS(Destroy, cublasHandle_t);
KERNSPEC_BLAS(SetStream, cublasHandle_t, cudaStream_t);
KERNSPEC_BLAS(SetMathMode, cublasHandle_t, cublasMath_t);
KERNSPEC_BLAS(GetMathMode, cublasHandle_t, cublasMath_t *);
KERNSPEC_BLAS(SetWorkspace, cublasHandle_t, void *, size_t);

#define KERNSPEC_GEMM(name, ...) \
    KERNSPEC_BLAS(name, cublasHandle_t, cublasOperation_t, cublasOperation_t, int m, int n, int k, __VA_ARGS__)
KERNSPEC_GEMM(Sgemm, const float *alpha, const float *a, int lda, const float *b, int ldb, const float *beta,
              float *c, int ldc);
KERNSPEC_GEMM(Hgemm, const half *alpha, const half *a, int lda, const half *b, int ldb, const half *beta,
              half *c, int ldc);
KERNSPEC_GEMM(SgemmBatched, const float *alpha, const float *const *a, int lda, const float *const *b, int ldb,
              const float *beta, float *const *c, int ldc, int batches);
KERNSPEC_GEMM(SgemmStridedBatched, const float *alpha, const float *a, int lda, long long stride_a,
              const float *b, int ldb, long long stride_b, const float *beta, float *c, int ldc, long long stride_c,
              int batches);
KERNSPEC_GEMM(GemmEx, const void *alpha, const void *a, cudaDataType, int lda, const void *b, cudaDataType, int ldb,
              const void *beta, void *c, cudaDataType, int ldc, cublasComputeType_t, cublasGemmAlgo_t);
KERNSPEC_GEMM(GemmBatchedEx, const void *alpha, const void *const *a, cudaDataType, int lda,
              const void *const *b, cudaDataType, int ldb, const void *beta, void *const *c, cudaDataType, int ldc,
              int batches, cublasComputeType_t, cublasGemmAlgo_t);
KERNSPEC_GEMM(GemmStridedBatchedEx, const void *alpha, const void *a, cudaDataType, int lda, long long stride_a,
              const void *b, cudaDataType, int ldb, long long stride_b, const void *beta,
              void *c, cudaDataType, int ldc, long long stride_c, int batches, cublasComputeType_t, cublasGemmAlgo_t);
KERNSPEC_BLAS(StrsmBatched, cublasHandle_t, cublasSideMode_t, cublasFillMode_t, cublasOperation_t, cublasDiagType_t,
              int m, int n, const float *alpha, const float *const *a, int lda, float *const *b, int ldb, int batches);
