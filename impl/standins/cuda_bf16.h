// Stands in for the bfloat16 types and their conversions.
#pragma once

#include "kernspec/small_floats.h"

KERNSPEC_SMALL_FLOAT(__nv_bfloat16, __nv_bfloat162, __bf16)

#ifdef __HIP_PLATFORM_AMD__
typedef __nv_bfloat16 __hip_bfloat16, hip_bfloat16;
typedef __nv_bfloat162 __hip_bfloat162;
#else
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
#endif

KERNSPEC_INLINE __nv_bfloat16 __float2bfloat16(float x) { return x; }
KERNSPEC_INLINE __nv_bfloat16 __float2bfloat16_rn(float x) { return x; }
KERNSPEC_INLINE float __bfloat162float(__nv_bfloat16 x) { return x; }
KERNSPEC_INLINE __nv_bfloat162 make_bfloat162(__nv_bfloat16 x, __nv_bfloat16 y) { return {x, y}; }
KERNSPEC_INLINE __nv_bfloat162 __floats2bfloat162_rn(float x, float y) { return {x, y}; }
KERNSPEC_INLINE __nv_bfloat162 __float22bfloat162_rn(float2 v) { return {v.x, v.y}; }
KERNSPEC_INLINE float2 __bfloat1622float2(__nv_bfloat162 v) { return {v.x, v.y}; }
KERNSPEC_INLINE __nv_bfloat16 __low2bfloat16(__nv_bfloat162 v) { return v.x; }
KERNSPEC_INLINE __nv_bfloat16 __high2bfloat16(__nv_bfloat162 v) { return v.y; }
