// Decoders for any declared format. They ask for no more alignment than the format's own.
#pragma once

#include "formats.cuh"

namespace kernspec {

struct Affine { float scale, minimum; };

// A value of this group is scale * level + minimum.
template <class F> DEVICE Affine affine_of(const void* block, int group) {
    Affine affine = {to_float(F::Scale::read(block, group)), 0.0f};
    if constexpr (F::Minimum::present) affine.minimum = to_float(F::Minimum::read(block));
    if constexpr (F::GroupScale::present) affine.scale *= F::GroupScale::read(block, group);
    if constexpr (F::Pairs::present) {
        const u8* bytes = static_cast<const u8*>(block) + F::Pairs::offset + group % 4;
        affine.scale *= u8(F::Pairs::scales(bytes[0], bytes[8], group / 4));
        affine.minimum = -to_float(F::MinimumScale::read(block)) * u8(F::Pairs::minima(bytes[4], bytes[8], group / 4));
    }
    return affine;
}

// ORs one plane's bits of N values into their codes.
template <class P, int N> DEVICE void gather_bits(const u8* block, int first, int shift, int (&codes)[N]) {
    constexpr int BYTES = P::byte_of(N - 1) + 1, WIDTH = BYTES > 1 ? 2 : 1;
    static_assert(P::run == 1 || N <= P::run);
    Vector<u8, WIDTH> pieces[BYTES / WIDTH];
    UNROLL for (int i = 0; i < BYTES / WIDTH; ++i) {
        pieces[i] = load<Vector<u8, WIDTH>>(block + P::offset + P::byte_of(first) + i * WIDTH);
    }
    UNROLL for (int i = 0; i < N; ++i) {
        const u8 byte = pieces[P::byte_of(i) / WIDTH].at[P::byte_of(i) % WIDTH];
        const int bits = byte >> (P::shift_of(first) + P::shift_of(i)) & ((1 << P::bits) - 1);
        codes[i] |= P::bits == 8 ? int(i8(byte)) : bits << shift;
    }
}

// Values `first` to `first + N - 1` of a row. N is a power of two up to 16, and divides `first`.
// Rotated formats stay rotated.
template <class F, int N> DEVICE void decode(const void* row, int first, float (&out)[N]) {
    const u8* block = static_cast<const u8*>(row) + u32(first) / F::values * F::size;
    if constexpr (!F::quantized) {
        UNROLL for (int i = 0; i < N; ++i) out[i] = to_float(F::Value::read(block + i * F::size));
    } else {
        first = u32(first) % F::values;
        int codes[N] = {};
        gather_bits<typename F::LowBits>(block, first, 0, codes);
        if constexpr (F::HighBits::present) gather_bits<typename F::HighBits>(block, first, F::LowBits::bits, codes);
        const Affine affine = affine_of<F>(block, first / F::group);
        UNROLL for (int i = 0; i < N; ++i) {
            if constexpr (F::fit == Fit::norm) out[i] = affine.scale * F::centroid(codes[i]);
            else out[i] = multiply_add(affine.scale, float(codes[i] - F::zero), affine.minimum);
        }
    }
}

template <class F, int PAIRS> DEVICE void decode(const void* row, int first, half2 (&out)[PAIRS]) {
    float values[2 * PAIRS];
    decode<F>(row, first, values);
    UNROLL for (int i = 0; i < PAIRS; ++i) out[i] = to_half2(values[2 * i], values[2 * i + 1]);
}

}  // namespace kernspec
