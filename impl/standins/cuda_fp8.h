// Stands in for the 8-bit float types. Conversions saturate, and know no NaN or infinity.
#pragma once

#include "cuda_bf16.h"
#include "cuda_fp16.h"

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

// Several floats in one word, each with a sign, E bits of exponent and M of mantissa.
template <class Storage, class Wide, int E, int M, int BIAS, unsigned LARGEST> struct kernspec_packed {
    static constexpr int COUNT = sizeof(Wide) / 4, BITS = 1 + E + M;
    Storage __x;

    static KERNSPEC_INLINE float size_of(unsigned code) {
        const unsigned exponent = code >> M & ((1 << E) - 1), mantissa = code & ((1 << M) - 1);
        const float unit = __builtin_bit_cast(float, (exponent + !exponent + 127 - BIAS - M) << 23);
        return unit * (mantissa | (exponent ? 1 << M : 0));
    }

    kernspec_packed() = default;
    KERNSPEC_INLINE explicit kernspec_packed(Wide wide) : __x(0) {
        for (int at = 0; at < COUNT; at++) {
            const float value = ((const float *) &wide)[at], twice = 2 * __builtin_fabsf(value);
            unsigned code = 0;
            for (; code < LARGEST; code++) {
                const float middle = size_of(code) + size_of(code + 1);
                if (twice < middle || (twice == middle && code % 2 == 0)) break;
            }
            __x |= (code | (value < 0) << (E + M)) << BITS * at;
        }
    }
    KERNSPEC_INLINE explicit operator Wide() const {
        Wide wide;
        for (int at = 0; at < COUNT; at++) {
            const unsigned code = __x >> BITS * at;
            ((float *) &wide)[at] = code >> (E + M) & 1 ? -size_of(code) : size_of(code);
        }
        return wide;
    }
};

#define KERNSPEC_PACKED_FLOAT(Name, ...)                       \
    struct Name : kernspec_packed<__VA_ARGS__> {               \
        using kernspec_packed<__VA_ARGS__>::kernspec_packed;   \
    }
KERNSPEC_PACKED_FLOAT(__nv_fp8_e4m3, __nv_fp8_storage_t, float, 4, 3, 7, 0x7E);
KERNSPEC_PACKED_FLOAT(__nv_fp8_e5m2, __nv_fp8_storage_t, float, 5, 2, 15, 0x7B);
KERNSPEC_PACKED_FLOAT(__nv_fp8x2_e4m3, __nv_fp8x2_storage_t, float2, 4, 3, 7, 0x7E);
KERNSPEC_PACKED_FLOAT(__nv_fp8x4_e4m3, __nv_fp8x4_storage_t, float4, 4, 3, 7, 0x7E);
KERNSPEC_PACKED_FLOAT(__hip_fp8_e4m3_fnuz, __nv_fp8_storage_t, float, 4, 3, 8, 0x7F);
typedef __nv_fp8_e4m3 __hip_fp8_e4m3;
typedef __nv_fp8_e5m2 __hip_fp8_e5m2;

struct __nv_fp8_e8m0 {
    __nv_fp8_storage_t __x;
    __nv_fp8_e8m0() = default;
    __host__ __device__ explicit __nv_fp8_e8m0(float);
    __host__ __device__ explicit operator float() const;
};

KERNSPEC_INLINE __nv_fp8_storage_t __nv_cvt_float_to_fp8(float x, __nv_saturation_t, __nv_fp8_interpretation_t kind) {
    return kind == __NV_E4M3 ? __nv_fp8_e4m3(x).__x : __nv_fp8_e5m2(x).__x;
}
KERNSPEC_INLINE __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t code, __nv_fp8_interpretation_t kind) {
    const float e4m3 = float(__builtin_bit_cast(__nv_fp8_e4m3, code));
    return {kind == __NV_E4M3 ? half(e4m3).bits : (unsigned short) (code << 8)};
}
KERNSPEC_INLINE __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t codes, __nv_fp8_interpretation_t kind) {
    return {__nv_cvt_fp8_to_halfraw(codes & 0xFF, kind).x, __nv_cvt_fp8_to_halfraw(codes >> 8, kind).x};
}
KERNSPEC_INLINE __nv_bfloat16_raw __nv_cvt_e8m0_to_bf16raw(__nv_fp8_storage_t code) {
    return {(unsigned short) (code ? code << 7 : 0x40)};
}
