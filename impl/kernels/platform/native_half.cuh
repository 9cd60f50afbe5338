// Arithmetic that clang spells alike for AMD and for the CPU. cuda.cuh says what it means.
#pragma once

namespace kernspec {

DEVICE float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
DEVICE float maximum(float a, float b) { return __builtin_fmaxf(a, b); }
DEVICE float magnitude(float value) { return __builtin_fabsf(value); }
DEVICE float square_root(float value) { return __builtin_sqrtf(value); }
DEVICE float round_away(float value) { return __builtin_roundf(value); }
DEVICE float round_even(float value) { return __builtin_rintf(value); }

using NativeHalf2 = _Float16 __attribute__((ext_vector_type(2)));
DEVICE NativeHalf2 native(half2 pair) { return bit_cast<NativeHalf2>(pair); }

DEVICE float to_float(half value) { return bit_cast<_Float16>(value); }
DEVICE half to_half(float value) { return bit_cast<half>(_Float16(value)); }
DEVICE half2 to_half2(float first, float second) {
    return bit_cast<half2>(NativeHalf2{_Float16(first), _Float16(second)});
}

DEVICE half2 operator+(half2 a, half2 b) { return bit_cast<half2>(native(a) + native(b)); }
DEVICE half2 operator-(half2 a, half2 b) { return bit_cast<half2>(native(a) - native(b)); }
DEVICE half2 operator*(half2 a, half2 b) { return bit_cast<half2>(native(a) * native(b)); }

DEVICE half2 multiply_add(half2 a, half2 b, half2 c) {
    const NativeHalf2 x = native(a), y = native(b), z = native(c);
#if ON_HIP
    return bit_cast<half2>(__builtin_elementwise_fma(x, y, z));
#else
    return to_half2(float(x.x) * float(y.x) + float(z.x), float(x.y) * float(y.y) + float(z.y));
#endif
}

#if ON_CPU && HAS_MMA
// One copy serves every call, which keeps compiling quick.
__attribute__((noinline)) inline void mma(float (&c)[4], const half2 (&a)[4], const half2 (&b)[2]) {
    using Floats = float __attribute__((ext_vector_type(4)));
    struct Fragments { Floats upper, lower, column; };  // at k = 2t, 2t + 1, 2t + 8 and 2t + 9
    const auto widen = [](half2 first, half2 second) {
        return Floats{native(first).x, native(first).y, native(second).x, native(second).y};
    };
    const Fragments* lanes = exchange(Fragments{widen(a[0], a[2]), widen(a[1], a[3]), widen(b[0], b[1])});
    const int g = hardware_lane() / 4, t = hardware_lane() % 4;
    for (int i = 0; i < 4; ++i) {
        Floats sum = 0;
        for (int part = 0; part < 4; ++part) {
            const Fragments& row = lanes[4 * g + part];
            sum += (i < 2 ? row.upper : row.lower) * lanes[4 * (2 * t + i % 2) + part].column;
        }
        c[i] += sum.x + sum.y + sum.z + sum.w;
    }
}
#endif

}  // namespace kernspec
