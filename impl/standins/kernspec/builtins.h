// What a GPU compiler puts in the global namespace. The device names serve only the bodies that
// device_bodies.py keeps, and are never called on the host.
#pragma once

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include "vectors.h"

#define KERNSPEC_MIN_MAX(Result, A, B)                                                       \
    KERNSPEC_INLINE Result min(A a, B b) { return (Result) a < (Result) b ? (Result) a : (Result) b; } \
    KERNSPEC_INLINE Result max(A a, B b) { return (Result) a > (Result) b ? (Result) a : (Result) b; }
#define KERNSPEC_INTEGER_MIN_MAX(T)                      \
    KERNSPEC_MIN_MAX(T, T, T)                            \
    KERNSPEC_MIN_MAX(unsigned T, unsigned T, unsigned T) \
    KERNSPEC_MIN_MAX(unsigned T, T, unsigned T)          \
    KERNSPEC_MIN_MAX(unsigned T, unsigned T, T)
#define KERNSPEC_FLOAT_MIN_MAX(Result, A, B, suffix)                                \
    KERNSPEC_INLINE Result min(A a, B b) { return __builtin_fmin##suffix(a, b); } \
    KERNSPEC_INLINE Result max(A a, B b) { return __builtin_fmax##suffix(a, b); }

#ifdef __HIP_PLATFORM_AMD__
// HIP's host side has a template for equal types and an int overload, which narrows mixed ones.
KERNSPEC_MIN_MAX(int, int, int)
template <class T> KERNSPEC_INLINE T min(T a, T b) { return a < b ? a : b; }
template <class T> KERNSPEC_INLINE T max(T a, T b) { return a > b ? a : b; }
#else
KERNSPEC_INTEGER_MIN_MAX(int)
KERNSPEC_INTEGER_MIN_MAX(long)
KERNSPEC_INTEGER_MIN_MAX(long long)
KERNSPEC_FLOAT_MIN_MAX(float, float, float, f)
KERNSPEC_FLOAT_MIN_MAX(double, double, double, )
KERNSPEC_FLOAT_MIN_MAX(double, float, double, )
KERNSPEC_FLOAT_MIN_MAX(double, double, float, )
#endif

KERNSPEC_INLINE float rsqrtf(float x) { return 1.0f / __builtin_sqrtf(x); }
KERNSPEC_INLINE double rsqrt(double x) { return 1.0 / __builtin_sqrt(x); }

#ifndef KERNSPEC_DEVICE  // on the device side, device.h has these
extern const __device__ uint3 threadIdx, blockIdx;
extern const __device__ dim3 blockDim, gridDim;
extern const __device__ int warpSize;
#endif

__device__ void __syncthreads();
__device__ void __syncwarp(unsigned long long mask = ~0ull);
__device__ void __threadfence();
__device__ void __trap();
__device__ int __popc(unsigned);
__device__ int __clz(int);
__device__ int __ffs(int);
__device__ unsigned __umulhi(unsigned, unsigned);
__device__ unsigned __byte_perm(unsigned, unsigned, unsigned selector);
__device__ int __dp4a(int, int, int);
__device__ int __float2int_rn(float), __float2int_rz(float), __float2int_rd(float), __float2int_ru(float);
__device__ unsigned __float2uint_rn(float), __float2uint_rz(float);
__device__ float __int2float_rn(int), __uint2float_rn(unsigned);
__device__ float __expf(float), __logf(float), __log2f(float), __frcp_rn(float), __saturatef(float);
__device__ float __fdividef(float, float), __fmul_rn(float, float), __fadd_rn(float, float);
__device__ float __fmaf_rn(float, float, float);
__device__ float __int_as_float(int);
__device__ float __uint_as_float(unsigned);
__device__ int __float_as_int(float);
__device__ unsigned __float_as_uint(float);
template <class T> __device__ T __ldg(const T *);
template <class T> __device__ T __shfl_sync(unsigned long long mask, T, int lane, int width = warpSize);
template <class T> __device__ T __shfl_xor_sync(unsigned long long mask, T, int lanes, int width = warpSize);
template <class T> __device__ T __shfl_up_sync(unsigned long long mask, T, unsigned by, int width = warpSize);
template <class T> __device__ T __shfl_down_sync(unsigned long long mask, T, unsigned by, int width = warpSize);
