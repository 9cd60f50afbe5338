// What both mat-vec kernels share: their arguments, the integer levels of weights, and the output.
#pragma once

#include "formats.cuh"

namespace kernspec {

enum class Glu : int { none, swiglu, geglu };

// With ids, block_y() counts slots, block_z() counts tokens, and there is one column.
struct MatVec {
    const u8* weights;
    const u8* gate;  // with the strides of the weights
    const u8* x;
    const u8* ids;
    float* out;
    i64 weights_size;  // bytes from the first row's start to the last one's end
    i64 expert_stride, x_stride, x_slot_stride, ids_stride;  // bytes; x_stride is a column's or a token's
    int row_stride;
    int rows, length, columns, experts;
    Glu glu;
    int block_rows;     // of the output
    int prefetch_size;  // bytes of each row that are asked for before the previous launch ends
};

// The matrices, columns and output of one block.
struct Product {
    const u8* weights;
    const u8* gate;
    const u8* x;
    float* out;
    bool valid;  // an id that names no expert gives NaNs, and no stray read
};

DEVICE Product product_of(const MatVec& p) {
    if (!p.ids) return {p.weights, p.gate, p.x, p.out, true};
    const int slot = block_y(), token = block_z();
    const u32 expert = load<u32>(p.ids + token * p.ids_stride + slot * 4);
    const bool valid = expert < u32(p.experts);
    const i64 offset = valid ? expert * p.expert_stride : 0;
    return {p.weights + offset, p.gate ? p.gate + offset : nullptr, p.x + token * p.x_stride + slot * p.x_slot_stride,
            p.out + (i64(token) * blocks_y() + slot) * p.rows, valid};
}

// Both activations are g times the logistic function of something.
DEVICE float gated(Glu glu, float value, float g) {
    constexpr float LOG2_E = 1.4426950408889634f, TWICE_ROOT_OF_2_OVER_PI = 1.5957691216057308f;
    const float z = glu == Glu::swiglu ? g : TWICE_ROOT_OF_2_OVER_PI * g * (1.0f + 0.044715f * g * g);
    return value * (g * fast_reciprocal(1.0f + fast_exp2(-z * LOG2_E)));
}

DEVICE void write_result(const MatVec& p, const Product& product, int column, int row, float value) {
    product.out[i64(column) * p.rows + row] = product.valid ? value : bit_cast<float>(0x7FC00000u);
}

// A level that is centred on zero moves to the top of its byte, where flipping one bit subtracts
// the zero. That multiplies it by this.
template <class W> constexpr int LEVEL_FACTOR = W::zero ? 1 << (8 - W::bits) : 1;

template <class P> DEVICE u32 move_bits(u32 word, int first, int to) {
    const int from = P::shift_of(first);
    return (from < to ? word << (to - from) : word >> (from - to)) & 0x01010101u * (((1 << P::bits) - 1) << to);
}

// Four levels as signed bytes, from the planes' words that hold the four values from `first` on.
template <class W> DEVICE u32 levels_of(u32 low, u32 high, int first) {
    static_assert(W::zero == 0 || W::zero == 1 << (W::bits - 1));
    constexpr int BOTTOM = W::zero ? 8 - W::bits : 0;
    u32 levels = move_bits<typename W::LowBits>(low, first, BOTTOM);
    if constexpr (W::HighBits::present) levels |= move_bits<typename W::HighBits>(high, first, BOTTOM + W::LowBits::bits);
    return W::zero ? levels ^ 0x80808080u : levels;
}

// Where a value of a row of activations lies: its block, and its byte.
template <class A> DEVICE constexpr int block_offset(u32 value) { return value / A::values * A::size; }
template <class A> DEVICE constexpr int code_offset(u32 value) {
    return block_offset<A>(value) + A::LowBits::offset + value % A::values;
}
template <class A> DEVICE float activation_scale(const u8* row, u32 value) {
    return to_float(A::Scale::read(row + block_offset<A>(value), value % A::values / A::group));
}

}  // namespace kernspec
