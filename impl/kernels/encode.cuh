// Chooses codes and scales for any declared format, operation for operation as the NumPy codecs do.
//
// Each aligned group of F::values / SHARE lanes holds one block, and the whole warp must call.
#pragma once

#include "rotation.cuh"

namespace kernspec {

constexpr int SHARE = 8;  // consecutive values a lane

// A lane's codes, and the numbers of its group and block. A format stores those that it declares.
struct Fitted {
    int codes[SHARE];
    float scale, minimum, minimum_scale, sum_of_inputs, sum_of_decoded;
    int group_scale, group_minimum;
};

DEVICE float reciprocal_or_zero(float value) { return magnitude(value) >= 0x1p-126f ? 1.0f / value : 0.0f; }
DEVICE float as_stored(float value) { return to_float(to_half(value)); }

// Combines neighbours, then neighbouring pairs, and so on, over VALUES values.
template <int VALUES, class Combine> DEVICE float fold(const float (&x)[SHARE], Combine combine) {
    float result = combine(combine(combine(x[0], x[1]), combine(x[2], x[3])),
                           combine(combine(x[4], x[5]), combine(x[6], x[7])));
    UNROLL for (int distance = 1; distance < VALUES / SHARE; distance *= 2) {
        const float other = shuffle_xor(result, distance);
        result = lane_index() & distance ? combine(other, result) : combine(result, other);
    }
    return result;
}

template <int VALUES> DEVICE float sum_of(const float (&x)[SHARE]) {
    return fold<VALUES>(x, [](float a, float b) { return a + b; });
}

template <int VALUES> DEVICE float norm_of(const float (&x)[SHARE]) {
    float squares[SHARE];
    UNROLL for (int i = 0; i < SHARE; ++i) squares[i] = rounded_product(x[i], x[i]);
    return square_root(sum_of<VALUES>(squares));
}

// The first value of the largest magnitude.
template <int VALUES> DEVICE float extreme_of(const float (&x)[SHARE]) {
    return fold<VALUES>(x, [](float a, float b) { return magnitude(b) > magnitude(a) ? b : a; });
}

template <class F> DEVICE Fitted fit_signed_bytes(const float (&x)[SHARE]) {
    Fitted fitted = {};
    fitted.scale = magnitude(extreme_of<F::group>(x)) / 127.0f;
    const float inverse = reciprocal_or_zero(fitted.scale);
    float codes[SHARE];
    UNROLL for (int i = 0; i < SHARE; ++i) fitted.codes[i] = int(codes[i] = round_away(x[i] * inverse));
    if constexpr (F::SumOfInputs::present) fitted.sum_of_inputs = sum_of<F::group>(x);
    if constexpr (F::SumOfDecoded::present) fitted.sum_of_decoded = as_stored(fitted.scale) * sum_of<F::group>(codes);
    return fitted;
}

template <class F> DEVICE Fitted fit_centroids(float (&x)[SHARE]) {
    Fitted fitted = {};
    const float norm = norm_of<F::values>(x), inverse = norm > 1e-10f ? 1.0f / norm : 0.0f;
    UNROLL for (int i = 0; i < SHARE; ++i) x[i] = rounded_product(x[i], inverse);
    rotate<F>(x);
    UNROLL for (int i = 0; i < SHARE; ++i) {
        UNROLL for (int above = 0; above < (1 << F::bits) - 1; ++above) fitted.codes[i] += x[i] >= F::boundary(above);
        x[i] = F::centroid(fitted.codes[i]);
    }
    fitted.scale = norm / norm_of<F::values>(x);
    return fitted;
}

// Makes a group's number a multiple, up to MOST, of a unit that the block shares. Gives the product.
template <class F, int MOST> DEVICE float share_unit(float wanted, float& unit, int& multiple) {
    unit = as_stored(warp_max<F::values / SHARE>(magnitude(wanted)) / float(MOST));
    multiple = greatest(-MOST, least(MOST, int(round_even(wanted * reciprocal_or_zero(unit)))));
    return rounded_product(unit, float(multiple));
}

template <class F> DEVICE Fitted fit_levels(const float (&x)[SHARE]) {
    constexpr int HIGHEST = (1 << F::bits) - 1;
    Fitted fitted = {};
    if constexpr (F::fit == Fit::extreme) {
        fitted.scale = extreme_of<F::group>(x) / float(-F::zero);
    } else {
        fitted.minimum = fold<F::group>(x, [](float a, float b) { return least(a, b); });
        if constexpr (F::Pairs::present) fitted.minimum = least(fitted.minimum, 0.0f);
        const float top = fold<F::group>(x, [](float a, float b) { return greatest(a, b); });
        fitted.scale = (top - fitted.minimum) / float(HIGHEST);
    }
    float step = fitted.scale, base = fitted.minimum;
    if constexpr (F::GroupScale::present) step = share_unit<F, 127>(step, fitted.scale, fitted.group_scale);
    if constexpr (F::Pairs::present) {
        step = share_unit<F, 63>(step, fitted.scale, fitted.group_scale);
        base = -share_unit<F, 63>(-base, fitted.minimum_scale, fitted.group_minimum);
    }
    const float inverse = reciprocal_or_zero(step);
    UNROLL for (int i = 0; i < SHARE; ++i) {
        const float code = rounded_product(x[i] - base, inverse) + (F::zero + 0.5f);
        fitted.codes[i] = int(least(maximum(code, 0.0f), float(HIGHEST)));
    }
    return fitted;
}

template <class F> DEVICE Fitted fit(float (&x)[SHARE]) {
    if constexpr (F::fit == Fit::magnitude) return fit_signed_bytes<F>(x);
    else if constexpr (F::fit == Fit::norm) return fit_centroids<F>(x);
    else return fit_levels<F>(x);
}

}  // namespace kernspec
