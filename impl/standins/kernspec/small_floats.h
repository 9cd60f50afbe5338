// The shape that the half and bfloat16 types share. Arithmetic goes through float.
#pragma once

#include <type_traits>

#include "vectors.h"

#ifdef KERNSPEC_MACHINE_CODE  // where a pair must stay in one register
#define KERNSPEC_PAIR(One, Native) union { Native __attribute__((ext_vector_type(2))) packed; struct { One x, y; }; }
#define KERNSPEC_PAIR_OF(Native, x, y) packed{__builtin_bit_cast(Native, x.bits), __builtin_bit_cast(Native, y.bits)}
#define KERNSPEC_PAIRWISE(a, op, b) a.packed = a.packed op b.packed; return a
#else
#define KERNSPEC_PAIR(One, Native) One x, y
#define KERNSPEC_PAIR_OF(Native, x, y) x(x), y(y)
#define KERNSPEC_PAIRWISE(a, op, b) return {a.x op b.x, a.y op b.y}
#endif

#define KERNSPEC_SMALL_FLOAT_OPERATOR(One, Two, op)                                                 \
    KERNSPEC_INLINE One operator op(One a, One b) { return float(a) op float(b); }                  \
    KERNSPEC_INLINE Two operator op(Two a, Two b) { KERNSPEC_PAIRWISE(a, op, b); }                  \
    KERNSPEC_INLINE One &operator op##=(One &a, One b) { return a = a op b; }                       \
    KERNSPEC_INLINE Two &operator op##=(Two &a, Two b) { return a = a op b; }

#define KERNSPEC_SMALL_FLOAT(One, Two, Native)                                                      \
    struct One##_raw { unsigned short x; };                                                         \
    struct __align__(4) Two##_raw { unsigned short x, y; };                                         \
    struct One {                                                                                    \
        unsigned short bits;                                                                        \
        One() = default;                                                                            \
        KERNSPEC_INLINE constexpr One(One##_raw raw) : bits(raw.x) {}                               \
        template <class T, class = std::enable_if_t<std::is_arithmetic<T>::value>>                  \
        KERNSPEC_INLINE One(T value) : bits(__builtin_bit_cast(unsigned short, Native(value))) {}   \
        KERNSPEC_INLINE operator float() const { return float(__builtin_bit_cast(Native, bits)); }  \
        KERNSPEC_INLINE operator One##_raw() const { return {bits}; }                               \
    };                                                                                              \
    struct __align__(4) Two {                                                                       \
        KERNSPEC_PAIR(One, Native);                                                                 \
        Two() = default;                                                                            \
        KERNSPEC_INLINE constexpr Two(const One &x, const One &y) : KERNSPEC_PAIR_OF(Native, x, y) {} \
        KERNSPEC_INLINE constexpr Two(Two##_raw raw) : x(One##_raw{raw.x}), y(One##_raw{raw.y}) {}  \
    };                                                                                              \
    KERNSPEC_SMALL_FLOAT_OPERATOR(One, Two, +)                                                      \
    KERNSPEC_SMALL_FLOAT_OPERATOR(One, Two, -)                                                      \
    KERNSPEC_SMALL_FLOAT_OPERATOR(One, Two, *)                                                      \
    KERNSPEC_SMALL_FLOAT_OPERATOR(One, Two, /)
