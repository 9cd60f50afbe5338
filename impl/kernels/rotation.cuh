// The signed Walsh-Hadamard transform of the turbo formats.
#pragma once

#include "formats.cuh"

namespace kernspec {

// Each aligned group of F::values / N lanes holds one block, N consecutive values a lane.
// The whole warp must call it.
template <class F, bool INVERSE, int N> DEVICE void transform(float (&x)[N]) {
    static_assert(F::values == 128 && F::values / N <= WARP);
    constexpr float NORMALISER = 0.08838834764831845f;  // 1 / √128
    const int lane = lane_index() % (F::values / N), word = lane * N / 32, shift = lane * N % 32;
    const u32 before = F::signs_before(word) >> shift, after = F::signs_after(word) >> shift;
    const auto flip = [&](u32 signs) {
        UNROLL for (int i = 0; i < N; ++i) x[i] = bit_cast<float>(bit_cast<u32>(x[i]) ^ (signs >> i << 31));
    };
    flip(INVERSE ? after : before);
    UNROLL for (int distance = 1; distance < N; distance *= 2) {
        UNROLL for (int i = 0; i < N; ++i) {
            if (i & distance) continue;
            const float sum = x[i] + x[i + distance];
            x[i + distance] = x[i] - x[i + distance];
            x[i] = sum;
        }
    }
    UNROLL for (int distance = 1; distance < F::values / N; distance *= 2) {
        UNROLL for (int i = 0; i < N; ++i) x[i] = shuffle_xor(x[i], distance) + (lane & distance ? -x[i] : x[i]);
    }
    UNROLL for (int i = 0; i < N; ++i) x[i] *= NORMALISER;
    flip(INVERSE ? before : after);
}

template <class F, int N> DEVICE void rotate(float (&x)[N]) { transform<F, false>(x); }
template <class F, int N> DEVICE void unrotate(float (&x)[N]) { transform<F, true>(x); }

}  // namespace kernspec
