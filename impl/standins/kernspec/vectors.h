// Vector types, and dim3.
#pragma once

#include "qualifiers.h"

#define KERNSPEC_VECTORS(name, T)                                                         \
    struct name##1 { T x; };                                                              \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                  \
    struct name##3 { T x, y, z; };                                                        \
    struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };       \
    KERNSPEC_INLINE name##1 make_##name##1(T x) { return {x}; }                           \
    KERNSPEC_INLINE name##2 make_##name##2(T x, T y) { return {x, y}; }                   \
    KERNSPEC_INLINE name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }           \
    KERNSPEC_INLINE name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

KERNSPEC_VECTORS(char, signed char)
KERNSPEC_VECTORS(uchar, unsigned char)
KERNSPEC_VECTORS(short, short)
KERNSPEC_VECTORS(ushort, unsigned short)
KERNSPEC_VECTORS(int, int)
KERNSPEC_VECTORS(uint, unsigned)
KERNSPEC_VECTORS(long, long)
KERNSPEC_VECTORS(ulong, unsigned long)
KERNSPEC_VECTORS(longlong, long long)
KERNSPEC_VECTORS(ulonglong, unsigned long long)
KERNSPEC_VECTORS(float, float)
KERNSPEC_VECTORS(double, double)

struct dim3 {
    unsigned x, y, z;
    KERNSPEC_INLINE constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    KERNSPEC_INLINE constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    KERNSPEC_INLINE constexpr operator uint3() const { return {x, y, z}; }
};
