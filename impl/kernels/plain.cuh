// Lets ordinary CUDA kernels run on the CPU, and checks the arguments that they are given.
#pragma once

#include "platform.cuh"

namespace kernspec {

// As Python's struct module spells a parameter's type.
template <class T> constexpr char CODE = T(0.5) != T(0) ? '?' : sizeof(T) == 4 ? 'i' : sizeof(T) == 8 ? 'q' : '?';
template <class T> constexpr char CODE<T*> = 'Q';
template <> constexpr char CODE<float> = 'f';

template <class... Parameters> constexpr bool takes(void (*)(Parameters...), const char* codes) {
    return ((*codes && *codes++ == CODE<Parameters>) && ...) && !*codes;
}

}  // namespace kernspec

#if ON_CPU

namespace kernspec {

template <class T> T next_argument(const u8*& at) {
    at += -u64(at) % alignof(T) + sizeof(T);
    T value;
    __builtin_memcpy(&value, at - sizeof(T), sizeof(T));
    return value;
}

struct InOrder {  // braces evaluate their contents from left to right
    template <class... Parameters> InOrder(void (*kernel)(Parameters...), Parameters... given) { kernel(given...); }
};

template <class... Parameters> void call(void (*kernel)(Parameters...), const void* arguments) {
    const u8* at = static_cast<const u8*>(arguments);
    InOrder{kernel, next_argument<Parameters>(at)...};
}

}  // namespace kernspec

#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ SHARED
#define __syncthreads() kernspec::sync_block(__LINE__)

struct dim3 { unsigned x, y, z; };
#define threadIdx (*reinterpret_cast<const dim3*>(simt.thread))
#define blockIdx (*reinterpret_cast<const dim3*>(simt.block))
#define blockDim (*reinterpret_cast<const dim3*>(simt.threads))
#define gridDim (*reinterpret_cast<const dim3*>(simt.blocks))
constexpr int warpSize = WARP;
using size_t = unsigned long;
struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };

// Every lane of the warp must take part, whatever the mask says.
inline void __syncwarp(unsigned long long = 0) { kernspec::sync_warp(); }
template <class T> T __shfl_sync(unsigned long long, T value, int lane, int width = WARP) {
    return kernspec::exchange(value)[simt.lane / width * width + lane % width];
}
template <class T> T __shfl_xor_sync(unsigned long long, T value, int bits, int = WARP) {
    return kernspec::exchange(value)[(simt.lane ^ bits) % WARP];
}
template <class T> T __shfl_down_sync(unsigned long long, T value, int by, int width = WARP) {
    return kernspec::exchange(value)[simt.lane + (simt.lane % width + by < width ? by : 0)];
}
template <class T> T __shfl_up_sync(unsigned long long, T value, int by, int width = WARP) {
    return kernspec::exchange(value)[simt.lane - (simt.lane % width >= by ? by : 0)];
}
inline void __threadfence() {}
template <class T> T __ldg(const T* address) { return *address; }
template <class T, class U> T atomicAdd(T* address, U value) {
    const T old = *address;
    *address += value;
    return old;
}
template <class T, class U> auto min(T a, U b) { return b < a ? b : a; }
template <class T, class U> auto max(T a, U b) { return a < b ? b : a; }
extern "C" float expf(float), exp2f(float), logf(float), log2f(float), sqrtf(float), tanhf(float), sinf(float), cosf(float),
    fabsf(float), floorf(float), ceilf(float), roundf(float), erff(float), fmaxf(float, float), fminf(float, float),
    powf(float, float), fmaf(float, float, float);
inline float __expf(float x) { return expf(x); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }

#endif

#ifndef KERNSPEC_DEVICE  // the stand-in headers bring the C library's
using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long long;
using uint64_t = unsigned long long;
#endif
#ifndef INFINITY
#define INFINITY kernspec::infinity()
#endif
