// Stands in for the 4-bit float types.
#pragma once

#include "cuda_fp8.h"

typedef unsigned char __nv_fp4_storage_t, __nv_fp4x2_storage_t;
typedef unsigned short __nv_fp4x4_storage_t;
enum __nv_fp4_interpretation_t { __NV_E2M1 };

KERNSPEC_PACKED_FLOAT(__nv_fp4_e2m1, __nv_fp4_storage_t, float, 2, 1, 1, 7);
KERNSPEC_PACKED_FLOAT(__nv_fp4x2_e2m1, __nv_fp4x2_storage_t, float2, 2, 1, 1, 7);
KERNSPEC_PACKED_FLOAT(__nv_fp4x4_e2m1, __nv_fp4x4_storage_t, float4, 2, 1, 1, 7);

KERNSPEC_INLINE __half2_raw __nv_cvt_fp4x2_to_halfraw2(__nv_fp4x2_storage_t codes, __nv_fp4_interpretation_t) {
    const float2 wide = float2(__builtin_bit_cast(__nv_fp4x2_e2m1, codes));
    return {half(wide.x).bits, half(wide.y).bits};
}
