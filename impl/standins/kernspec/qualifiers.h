// The CUDA keywords, and the macros with which the stand-in headers declare things.
#pragma once

#include <stddef.h>
#include <stdint.h>

// device_bodies.py looks for these exact spellings.
#if defined(__CUDACC__) || defined(__HIPCC__)
#define KERNSPEC_CUDA_LANGUAGE
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#else
#define __host__
#define __device__
#define __global__
#define __shared__
#define __constant__
#define __managed__
#define __launch_bounds__(...)
#endif

// Not forced: a function that stays a function keeps its name in a route.
#define __forceinline__ __inline__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define __grid_constant__
#define __maxnreg__(count)
#define __cluster_dims__(...)
#define CUDART_CB
#define CUDARTAPI

// Such a helper leaves no call in the IR, and takes the source line of its caller.
#define KERNSPEC_HOST_INLINE inline __attribute__((always_inline, nodebug))
#define KERNSPEC_INLINE __host__ __device__ KERNSPEC_HOST_INLINE

// One function under two names, with CUDA's as the link symbol. Macros would not do, because
// programs define cudaX as hipX themselves.
#define KERNSPEC_FUNCTION(result, cuda_name, hip_name, ...) \
    extern "C" result cuda_name(__VA_ARGS__);               \
    extern "C" result hip_name(__VA_ARGS__) __asm__(#cuda_name)

#define KERNSPEC_ENUMERATOR(name, value) cuda##name = value, hip##name = value
