// From dot products to weights, for every route. Logits are in base 2.
#pragma once

#include "attention/problem.cuh"

namespace kernspec {

constexpr float LOG2_E = 1.4426950408889634f;

// The factor on a head's mask: ALiBi's slope, or 1 with no bias, in base 2.
DEVICE float mask_slope(const AttentionArguments& a, int head) {
    if (a.max_bias == 0.0f) return LOG2_E;
    // The largest power of two that is not above the number of heads.
    const float power = bit_cast<float>(bit_cast<u32>(float(a.heads)) & 0x7F800000u);
    const float steps = head < power ? head + 1.0f : head - power + 0.5f;
    return LOG2_E * fast_exp2(-a.max_bias * steps * fast_reciprocal(power));
}

DEVICE float hyperbolic_tangent(float x) {
    // Near 0 the closed form cancels, which a large cap would magnify.
    const float square = x * x;
    const float tail = 2.0f / 15 + square * (-17.0f / 315 + square * (62.0f / 2835));
    const float series = x + x * square * (-1.0f / 3 + square * tail);
    const float closed = 1.0f - 2.0f * fast_reciprocal(fast_exp2(2.0f * LOG2_E * x) + 1.0f);
    return square < 0.09f ? series : closed;
}

// Scale, softcap, ALiBi and mask.
template <bool CAPPED> struct Logits {
    float inner, outer;

    DEVICE explicit Logits(const AttentionArguments& a)
        : inner(CAPPED ? a.scale * fast_reciprocal(a.softcap) : 0.0f), outer(LOG2_E * (CAPPED ? a.softcap : a.scale)) {}

    // `presence` is 0, or −∞ for a key past the end.
    DEVICE float of(float dot, float presence) const {
        return multiply_add(outer, CAPPED ? hyperbolic_tangent(inner * dot) : dot, presence);
    }
    DEVICE float of(float dot, float presence, half mask, float slope) const {
        return multiply_add(to_float(mask), slope, of(dot, presence));
    }
};

// The online softmax of one row. A key weighs 2^(logit - reference), and whatever has been summed
// with such weights is rescaled when the reference rises.
struct Softmax {
    // Finite, so that a masked key weighs 0 and not NaN while no other key has been seen.
    float reference = -3.402823466e38f;
    float sum = 0.0f;

    // Returns the factor on all that was weighed so far.
    DEVICE float raise(float logit) {
        const float old = reference;
        reference = maximum(reference, logit);
        const float factor = weight(old);
        sum *= factor;
        return factor;
    }
    DEVICE float weight(float logit) const { return fast_exp2(logit - reference); }
};

}  // namespace kernspec
