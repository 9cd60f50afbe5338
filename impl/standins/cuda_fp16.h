// Stands in for the half-precision types and their conversions.
#pragma once

#include "kernspec/small_floats.h"

KERNSPEC_SMALL_FLOAT(__half, __half2, _Float16)
typedef __half half;
typedef __half2 half2;

KERNSPEC_INLINE half __float2half(float x) { return x; }
KERNSPEC_INLINE half __float2half_rn(float x) { return x; }
KERNSPEC_INLINE float __half2float(half x) { return x; }
KERNSPEC_INLINE half __ushort_as_half(unsigned short bits) { return __half_raw{bits}; }
KERNSPEC_INLINE unsigned short __half_as_ushort(half x) { return x.bits; }
KERNSPEC_INLINE half2 make_half2(half x, half y) { return {x, y}; }
KERNSPEC_INLINE half2 __halves2half2(half x, half y) { return {x, y}; }
KERNSPEC_INLINE half2 __half2half2(half x) { return {x, x}; }
KERNSPEC_INLINE half2 __float2half2_rn(float x) { return {x, x}; }
KERNSPEC_INLINE half2 __floats2half2_rn(float x, float y) { return {x, y}; }
KERNSPEC_INLINE half2 __float22half2_rn(float2 v) { return {v.x, v.y}; }
KERNSPEC_INLINE float2 __half22float2(half2 v) { return {v.x, v.y}; }
KERNSPEC_INLINE half __low2half(half2 v) { return v.x; }
KERNSPEC_INLINE half __high2half(half2 v) { return v.y; }
KERNSPEC_INLINE float __low2float(half2 v) { return v.x; }
KERNSPEC_INLINE float __high2float(half2 v) { return v.y; }
