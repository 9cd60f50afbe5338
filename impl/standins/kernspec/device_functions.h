// Bodies for the device functions of builtins.h, and those that only device code names.
// A run that calls one with no body is not understood.
#pragma once

#include <cstdio>  // before printf is a macro

#include "../cuda_fp16.h"

KERNSPEC_DEVICE void __syncthreads() { kernspec_barrier(0); }
KERNSPEC_DEVICE int __syncthreads_count(int vote) { return kernspec_barrier(vote != 0); }
KERNSPEC_DEVICE int __syncthreads_or(int vote) { return kernspec_barrier(vote != 0) != 0; }
KERNSPEC_DEVICE int __syncthreads_and(int vote) { return kernspec_barrier(vote == 0) == 0; }
KERNSPEC_DEVICE void __syncwarp(unsigned long long) { kernspec_ballot(0); }
KERNSPEC_DEVICE void __threadfence() {}
KERNSPEC_DEVICE void __threadfence_block() {}
KERNSPEC_DEVICE void __threadfence_system() {}
KERNSPEC_DEVICE void __nanosleep(unsigned) {}
KERNSPEC_DEVICE void cudaGridDependencySynchronize() {}
KERNSPEC_DEVICE void cudaTriggerProgrammaticLaunchCompletion() {}
KERNSPEC_DEVICE void __trap() { __builtin_trap(); }
static KERNSPEC_DEVICE void abort() { __trap(); }
static KERNSPEC_DEVICE int abs(int x) { return __builtin_abs(x); }
namespace std { using ::abs; }
static KERNSPEC_DEVICE void *memcpy(void *to, const void *from, size_t size) { return __builtin_memcpy(to, from, size); }
static KERNSPEC_DEVICE void *memset(void *to, int byte, size_t size) { return __builtin_memset(to, byte, size); }
#define printf(...) 0
static KERNSPEC_DEVICE void __assert_fail(const char *, const char *, int, const char *) { __trap(); }

template <class T> KERNSPEC_DEVICE T kernspec_from_lane(T value, int lane, int width) {
    if constexpr (sizeof(T) == 4) {
        return __builtin_bit_cast(T, kernspec_shuffle(__builtin_bit_cast(unsigned, value), lane, width));
    } else {
        static_assert(sizeof(T) <= 8);
        unsigned words[2] = {};
        __builtin_memcpy(words, &value, sizeof value);
        words[0] = kernspec_shuffle(words[0], lane, width);
        words[1] = kernspec_shuffle(words[1], lane, width);
        __builtin_memcpy(&value, words, sizeof value);
        return value;
    }
}
template <class T> KERNSPEC_DEVICE T __shfl_sync(unsigned long long, T value, int lane, int width) {
    return kernspec_from_lane(value, (kernspec_lane() & -width) | (lane & (width - 1)), width);
}
template <class T> KERNSPEC_DEVICE T __shfl_xor_sync(unsigned long long, T value, int lanes, int width) {
    const unsigned own = kernspec_lane(), other = own ^ lanes;
    return kernspec_from_lane(value, other <= (own | (width - 1)) ? other : own, width);
}
template <class T> KERNSPEC_DEVICE T __shfl_up_sync(unsigned long long, T value, unsigned by, int width) {
    const unsigned own = kernspec_lane();
    return kernspec_from_lane(value, own - by * (own % width >= by), width);
}
template <class T> KERNSPEC_DEVICE T __shfl_down_sync(unsigned long long, T value, unsigned by, int width) {
    const unsigned own = kernspec_lane();
    return kernspec_from_lane(value, own + by * (own % width + by < width), width);
}
#define KERNSPEC_UNMASKED(name) \
    template <class T> KERNSPEC_DEVICE T name(T value, int by, int width = warpSize) { return name##_sync(~0ull, value, by, width); }
KERNSPEC_UNMASKED(__shfl) KERNSPEC_UNMASKED(__shfl_xor) KERNSPEC_UNMASKED(__shfl_up) KERNSPEC_UNMASKED(__shfl_down)

#ifdef __AMDGCN__
typedef unsigned long long kernspec_lanes;
#else
typedef unsigned kernspec_lanes;
#endif
KERNSPEC_DEVICE kernspec_lanes __ballot(int vote) { return kernspec_ballot(vote); }
KERNSPEC_DEVICE int __any(int vote) { return kernspec_ballot(vote) != 0; }
KERNSPEC_DEVICE int __all(int vote) { return kernspec_ballot(!vote) == 0; }
KERNSPEC_DEVICE kernspec_lanes __ballot_sync(unsigned long long, int vote) { return __ballot(vote); }
KERNSPEC_DEVICE int __any_sync(unsigned long long, int vote) { return __any(vote); }
KERNSPEC_DEVICE int __all_sync(unsigned long long, int vote) { return __all(vote); }
template <class T> KERNSPEC_DEVICE T __reduce_add_sync(unsigned long long, T value) {
    for (int lanes = warpSize / 2; lanes; lanes /= 2) {
        value += kernspec_from_lane(value, kernspec_lane() ^ lanes, warpSize);
    }
    return value;
}

template <class T> KERNSPEC_DEVICE T __ldg(const T *address) { return *address; }
template <class T> KERNSPEC_DEVICE T __ldcg(const T *address) { return *address; }
template <class T> KERNSPEC_DEVICE T __ldcs(const T *address) { return *address; }
KERNSPEC_DEVICE size_t __cvta_generic_to_shared(const void *address) { return (size_t) address; }
#define KERNSPEC_ATOMIC(name, operation)                               \
    template <class T, class U> KERNSPEC_DEVICE T name(T *address, U value) { \
        return operation(address, (T) value, __ATOMIC_RELAXED);        \
    }
KERNSPEC_ATOMIC(atomicAdd, __atomic_fetch_add) KERNSPEC_ATOMIC(atomicAdd_system, __atomic_fetch_add)
KERNSPEC_ATOMIC(atomicSub, __atomic_fetch_sub) KERNSPEC_ATOMIC(atomicExch, __atomic_exchange_n)
KERNSPEC_ATOMIC(atomicOr, __atomic_fetch_or) KERNSPEC_ATOMIC(atomicAnd, __atomic_fetch_and)
KERNSPEC_ATOMIC(atomicMin, __atomic_fetch_min) KERNSPEC_ATOMIC(atomicMax, __atomic_fetch_max)

KERNSPEC_DEVICE int __popc(unsigned x) { return __builtin_popcount(x); }
KERNSPEC_DEVICE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
KERNSPEC_DEVICE int __clz(int x) { return __builtin_clzg((unsigned) x, 32); }
KERNSPEC_DEVICE int __ffs(int x) { return __builtin_ffs(x); }
KERNSPEC_DEVICE int __ffsll(long long x) { return __builtin_ffsll(x); }
KERNSPEC_DEVICE unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long) a * b >> 32; }
KERNSPEC_DEVICE float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
KERNSPEC_DEVICE float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
KERNSPEC_DEVICE int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
KERNSPEC_DEVICE unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
KERNSPEC_DEVICE int __float2int_rn(float x) { return __builtin_rintf(x); }
KERNSPEC_DEVICE int __float2int_rz(float x) { return x; }
KERNSPEC_DEVICE int __float2int_rd(float x) { return __builtin_floorf(x); }
KERNSPEC_DEVICE int __float2int_ru(float x) { return __builtin_ceilf(x); }
KERNSPEC_DEVICE unsigned __float2uint_rn(float x) { return __builtin_rintf(x); }
KERNSPEC_DEVICE unsigned __float2uint_rz(float x) { return x; }
KERNSPEC_DEVICE float __int2float_rn(int x) { return x; }
KERNSPEC_DEVICE float __uint2float_rn(unsigned x) { return x; }
KERNSPEC_DEVICE float __fmul_rn(float a, float b) { return a * b; }
KERNSPEC_DEVICE float __fadd_rn(float a, float b) { return a + b; }
KERNSPEC_DEVICE float __fmaf_rn(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
KERNSPEC_DEVICE float __saturatef(float x) { return __builtin_fminf(__builtin_fmaxf(x, 0), 1); }
KERNSPEC_DEVICE float __log2f(float x) { return __builtin_log2f(x); }
KERNSPEC_DEVICE float __expf(float x) { return __builtin_expf(x); }
KERNSPEC_DEVICE float __logf(float x) { return __builtin_logf(x); }
KERNSPEC_DEVICE float __frcp_rn(float x) { return 1 / x; }
KERNSPEC_DEVICE float __fdividef(float a, float b) { return a / b; }
KERNSPEC_DEVICE int __isnanf(float x) { return __builtin_isnan(x); }
using std::isinf, std::isnan, std::isfinite, std::signbit;

KERNSPEC_DEVICE unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    const unsigned long long bytes = (unsigned long long) high << 32 | low;
    unsigned chosen = 0;
    for (unsigned at = 0; at < 4; at++) {
        chosen |= unsigned(bytes >> 8 * (selector >> 4 * at & 7) & 0xFF) << 8 * at;
    }
    return chosen;
}

#ifndef __AMDGCN__  // where programs bring their own
#define KERNSPEC_BYTEWISE(name, byte)                              \
    inline __device__ unsigned name(unsigned as, unsigned bs) {    \
        unsigned bytes = 0;                                        \
        for (unsigned at = 0; at < 32; at += 8) {                  \
            const int a = int8_t(as >> at), b = int8_t(bs >> at);  \
            bytes |= unsigned(uint8_t(byte)) << at;                \
        }                                                          \
        return bytes;                                              \
    }
KERNSPEC_BYTEWISE(__vadd4, a + b)
KERNSPEC_BYTEWISE(__vsub4, a - b)
KERNSPEC_BYTEWISE(__vsubss4, max(-128, min(a - b, 127)))
KERNSPEC_BYTEWISE(__vcmpeq4, -(a == b))
KERNSPEC_BYTEWISE(__vcmpne4, -(a != b))
inline __device__ int __dp4a(int as, int bs, int sum) {
    for (unsigned at = 0; at < 32; at += 8) {
        sum += unsigned(int8_t(as >> at) * int8_t(bs >> at));
    }
    return sum;
}
KERNSPEC_DEVICE unsigned __hgt2_mask(half2 a, half2 b) {
    return 0xFFFFu * (float(a.x) > float(b.x)) | 0xFFFF0000u * (float(a.y) > float(b.y));
}
#else
#define KERNSPEC_MIXED(A, B, R) KERNSPEC_DEVICE R min(A a, B b) { return (R) a < (R) b ? (R) a : (R) b; } \
    KERNSPEC_DEVICE R max(A a, B b) { return (R) a > (R) b ? (R) a : (R) b; }
KERNSPEC_MIXED(int, unsigned, unsigned) KERNSPEC_MIXED(unsigned, int, unsigned)
KERNSPEC_MIXED(float, double, double) KERNSPEC_MIXED(double, float, double)
#endif

#define KERNSPEC_HALF_OPERATOR(name, op)                                \
    KERNSPEC_DEVICE half name(half a, half b) { return a op b; }        \
    KERNSPEC_DEVICE half2 name##2(half2 a, half2 b) { return a op b; }
KERNSPEC_HALF_OPERATOR(__hadd, +) KERNSPEC_HALF_OPERATOR(__hsub, -)
KERNSPEC_HALF_OPERATOR(__hmul, *) KERNSPEC_HALF_OPERATOR(__hdiv, /)
KERNSPEC_DEVICE half2 __hfma2(half2 a, half2 b, half2 c) { return a * b + c; }
KERNSPEC_DEVICE half __hmax(half a, half b) { return __builtin_fmaxf(a, b); }
KERNSPEC_DEVICE half __hmin(half a, half b) { return __builtin_fminf(a, b); }
KERNSPEC_DEVICE half __habs(half a) { return __builtin_fabsf(a); }
KERNSPEC_DEVICE bool __hgt(half a, half b) { return float(a) > float(b); }
KERNSPEC_DEVICE int __hisinf(half a) { return __builtin_isinf_sign(float(a)); }
KERNSPEC_DEVICE bool __hisnan(half a) { return __builtin_isnan(float(a)); }
KERNSPEC_DEVICE half hexp(half a) { return __builtin_expf(a); }
KERNSPEC_DEVICE half2 h2exp(half2 a) { return {hexp(a.x), hexp(a.y)}; }
KERNSPEC_DEVICE half2 __lows2half2(half2 a, half2 b) { return {a.x, b.x}; }
KERNSPEC_DEVICE half2 __highs2half2(half2 a, half2 b) { return {a.y, b.y}; }
KERNSPEC_DEVICE half2 __low2half2(half2 a) { return {a.x, a.x}; }
KERNSPEC_DEVICE half2 __high2half2(half2 a) { return {a.y, a.y}; }
#ifndef __AMDGCN__
KERNSPEC_DEVICE half2 __hmax2(half2 a, half2 b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }
#endif
