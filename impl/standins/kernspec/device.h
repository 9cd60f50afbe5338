// What a GPU compiler gives device code. It is read before anything else on the device side.
#pragma once

// math.h needs these, which must not become device code.
#include <stdio.h>
#include <stdlib.h>

#include <limits>
#include <type_traits>

#pragma clang force_cuda_host_device begin
#include <math.h>
#pragma clang force_cuda_host_device end

#include "qualifiers.h"

#undef KERNSPEC_INLINE
#ifdef KERNSPEC_MACHINE_CODE
#define KERNSPEC_DEVICE __device__ KERNSPEC_HOST_INLINE
#else  // inlined, these helpers would be most of a kernel's IR
#define KERNSPEC_DEVICE __device__ inline __attribute__((nodebug))
#endif
#define KERNSPEC_INLINE __host__ KERNSPEC_DEVICE

#include "vectors.h"

// proofs/cpp/device/threads.h defines these.
extern "C" {
__device__ unsigned kernspec_position(int which, int axis);
__device__ unsigned kernspec_lane();
// Each of these waits for other threads. The barrier gives how many of them vote yes.
__device__ unsigned kernspec_shuffle(unsigned word, int from_lane, int width);
__device__ unsigned long long kernspec_ballot(int vote);
__device__ int kernspec_barrier(int vote);
}

#define KERNSPEC_AXIS(which, axis, name)                  \
    __declspec(property(get = get_##name)) unsigned name; \
    static KERNSPEC_DEVICE unsigned get_##name() { return kernspec_position(which, axis); }
#define KERNSPEC_POSITION(which, name)                                                   \
    struct kernspec_##name {                                                             \
        KERNSPEC_AXIS(which, 0, x) KERNSPEC_AXIS(which, 1, y) KERNSPEC_AXIS(which, 2, z) \
        KERNSPEC_DEVICE operator uint3() const { return {x, y, z}; }                     \
        KERNSPEC_DEVICE operator dim3() const { return {x, y, z}; }                      \
    };                                                                                   \
    static const __device__ kernspec_##name name;
KERNSPEC_POSITION(0, threadIdx)
KERNSPEC_POSITION(1, blockIdx)
KERNSPEC_POSITION(2, blockDim)
KERNSPEC_POSITION(3, gridDim)
constexpr int warpSize = KERNSPEC_WARP_SIZE;

#define __syncthreads kernspec_syncthreads  // a builtin cannot be given a body
#ifdef __AMDGCN__
#undef __launch_bounds__
#define KERNSPEC_BOUNDS(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define __launch_bounds__(...) KERNSPEC_BOUNDS(__VA_ARGS__, )
#endif
#ifdef KERNSPEC_MACHINE_CODE
#include "amdgpu.h"
#endif
