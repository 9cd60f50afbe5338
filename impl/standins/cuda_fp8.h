// Stands in for the 8-bit float types. Their conversions are declared only.
#pragma once

#include "cuda_bf16.h"
#include "cuda_fp16.h"

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

#define KERNSPEC_PACKED_FLOAT(Name, Storage, Wide)          \
    struct Name {                                           \
        Storage __x;                                        \
        Name() = default;                                   \
        __host__ __device__ explicit Name(Wide);            \
        __host__ __device__ explicit operator Wide() const; \
    }

KERNSPEC_PACKED_FLOAT(__nv_fp8_e4m3, __nv_fp8_storage_t, float);
KERNSPEC_PACKED_FLOAT(__nv_fp8_e5m2, __nv_fp8_storage_t, float);
KERNSPEC_PACKED_FLOAT(__nv_fp8_e8m0, __nv_fp8_storage_t, float);
KERNSPEC_PACKED_FLOAT(__nv_fp8x2_e4m3, __nv_fp8x2_storage_t, float2);
KERNSPEC_PACKED_FLOAT(__nv_fp8x4_e4m3, __nv_fp8x4_storage_t, float4);
KERNSPEC_PACKED_FLOAT(__hip_fp8_e4m3_fnuz, __nv_fp8_storage_t, float);
typedef __nv_fp8_e4m3 __hip_fp8_e4m3;
typedef __nv_fp8_e5m2 __hip_fp8_e5m2;

__host__ __device__ __nv_fp8_storage_t __nv_cvt_float_to_fp8(float, __nv_saturation_t, __nv_fp8_interpretation_t);
__host__ __device__ __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t, __nv_fp8_interpretation_t);
__host__ __device__ __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t, __nv_fp8_interpretation_t);
__host__ __device__ __nv_bfloat16_raw __nv_cvt_e8m0_to_bf16raw(__nv_fp8_storage_t);
