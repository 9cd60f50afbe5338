// The products of sm_80's tensor cores that mat-vec uses. With g = lane / 4 and t = lane % 4,
// c[i] is row g + 8 (i / 2) and column 2t + i % 2 of the 16×8 result.
#pragma once

#include "platform.cuh"

namespace kernspec {

#if ON_CPU
// Both products have one shape in words: `dot` adds the product of a word of A and a word of B.
template <class Sum, class Dot>
__attribute__((noinline)) void multiply_words(Sum (&c)[4], const u32 (&a)[4], const u32 (&b)[2], Dot dot) {
    struct Fragments { u32 a[4], b[2]; };
    const Fragments* lanes = exchange(Fragments{{a[0], a[1], a[2], a[3]}, {b[0], b[1]}});
    const int g = hardware_lane() / 4, t = hardware_lane() % 4;
    for (int i = 0; i < 4; ++i) {
        for (int word = 0; word < 8; ++word) {
            const u32 left = lanes[4 * g + word % 4].a[i / 2 + word / 4 * 2];
            c[i] = dot(left, lanes[4 * (2 * t + i % 2) + word % 4].b[word / 4], c[i]);
        }
    }
}
#endif

// C += A (16×32) · B (32×8), in signed bytes.
//   a[i]: row g + 8 (i % 2), four columns from 4t + 16 (i / 2)
//   b[i]: column g, four rows from 4t + 16i
DEVICE void mma_bytes(int (&c)[4], const u32 (&a)[4], const u32 (&b)[2]) {
#if ON_CUDA
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#else
    multiply_words(c, a, b, dp4a);
#endif
}

constexpr u32 TF32_BITS = 0xFFFFE000u;  // those of a float that the next product reads

// C += A (16×8) · B (8×8), given as the bits of floats.
//   a[i]: row g + 8 (i % 2), column t + 4 (i / 2)
//   b[i]: column g, row t + 4i
DEVICE void mma_tf32(float (&c)[4], const u32 (&a)[4], const u32 (&b)[2]) {
#if ON_CUDA
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#else
    multiply_words(c, a, b, [](u32 left, u32 right, float sum) {
        return sum + bit_cast<float>(left & TF32_BITS) * bit_cast<float>(right & TF32_BITS);
    });
#endif
}

}  // namespace kernspec
