// The product of 16 rows and 8 columns over a span of 256 values, all in shared memory.
// As in tensor_cores.cuh, g is lane / 4 and t is lane % 4.
#pragma once

#include "matvec/problem.cuh"
#include "matvec/tensor_cores.cuh"

namespace kernspec {

constexpr int SPAN = 256, STEP = 32, STEPS = SPAN / STEP;  // a step has one scale for each column
template <class F> constexpr int SPAN_SIZE = SPAN / F::values * F::size;

// A span of activations, in the registers of a warp. Columns that do not exist hold anything:
// no other column's result depends on them.
struct Columns {
    u32 codes[STEPS][2];     // of column g
    float scales[STEPS][2];  // of columns 2t and 2t + 1
    u32 sums[2][2];          // d·Σq of column g in steps t and t + 4, as two tf32 terms

    template <class A, bool WITH_SUMS> DEVICE void read(const u8* span) {
        const int g = lane_index() / 4, t = lane_index() % 4;
        const u8* column = span + g * SPAN_SIZE<A>;
        int totals[4] = {};
        UNROLL for (int step = 0; step < STEPS; ++step) {
            UNROLL for (int i = 0; i < 2; ++i) {
                codes[step][i] = load<u32>(column + code_offset<A>(step * STEP + 16 * i) + 4 * t);
                scales[step][i] = activation_scale<A>(span + (2 * t + i) * SPAN_SIZE<A>, step * STEP);
            }
            if constexpr (WITH_SUMS) {
                // The codes serve as rows here, and a column of ones sends their sum to its lane.
                const u32 ones = g == step % 4 * 2 + step / 4 ? 0x01010101u : 0;
                mma_bytes(totals, {codes[step][0], 0, codes[step][1], 0}, {ones, ones});
            }
        }
        if constexpr (WITH_SUMS) {
            UNROLL for (int i = 0; i < 2; ++i) {
                const float sum = totals[i] * activation_scale<A>(column, (t + 4 * i) * STEP);
                sums[0][i] = bit_cast<u32>(sum) & TF32_BITS;
                sums[1][i] = bit_cast<u32>(sum - bit_cast<float>(sums[0][i]));
            }
        }
    }
};

// The word `offset` bytes from a place that is a multiple of 4 if ALIGNED, and otherwise of 2.
template <bool ALIGNED> DEVICE u32 word_at(const u8* place, int offset) {
    if (ALIGNED && offset % 4 == 0) return load<u32>(place + offset);
    return permute_bytes(load<u16>(place + offset), load<u16>(place + offset + 2), 0x5410);
}

// This lane's four of the 16 levels from `value` on.
template <class W, bool ALIGNED> DEVICE u32 levels_at(const u8* row, int value) {
    const u8* place = row + lane_index() % 4 * 4;
    const int block = value / W::values * W::size, first = value % W::values;
    const u32 low = word_at<ALIGNED>(place, block + W::LowBits::offset + W::LowBits::byte_of(first));
    u32 high = 0;
    if constexpr (W::HighBits::present) high = word_at<ALIGNED>(place, block + W::HighBits::offset + W::HighBits::byte_of(first));
    return levels_of<W>(low, high, first);
}

// The integer factor on a group's levels, where a block has such.
template <class W, bool ALIGNED> DEVICE int group_multiple(const u8* row, int group) {
    if constexpr (W::Pairs::present) {
        const u32 first = word_at<ALIGNED>(row, W::Pairs::offset), third = word_at<ALIGNED>(row, W::Pairs::offset + 8);
        return permute_bytes(W::Pairs::scales(first, third, group / 4), 0, 0x4440 + group % 4);
    } else {
        return W::GroupScale::read(row, group);
    }
}

template <class W, bool ALIGNED> DEVICE void subtract_minima(float (&sums)[4], const u8* const (&rows)[2], const Columns& x) {
    u32 minima[4];
    UNROLL for (int i = 0; i < 4; ++i) {
        const u32 second = word_at<ALIGNED>(rows[i % 2], W::Pairs::offset + 4);
        const u32 third = word_at<ALIGNED>(rows[i % 2], W::Pairs::offset + 8);
        minima[i] = bit_cast<u32>(float(int(permute_bytes(W::Pairs::minima(second, third, i / 2), 0, 0x4440 + lane_index() % 4))));
    }
    float products[4] = {};
    UNROLL for (int term = 0; term < 2; ++term) mma_tf32(products, minima, x.sums[term]);
    UNROLL for (int i = 0; i < 4; ++i) sums[i] -= to_float(W::MinimumScale::read(rows[i / 2])) * products[i];
}

// `rows` are rows g and g + 8. The sums are laid out as the tensor cores' results are.
template <class W, bool ALIGNED> DEVICE void multiply_span(float (&sums)[4], const u8* const (&rows)[2], const Columns& x) {
    constexpr bool ONE_BLOCK = W::values == SPAN;
    constexpr int GROUPS = STEP / W::group;  // in a step
    UNROLL for (int step = 0; step < STEPS; ++step) {
        u32 levels[4];
        UNROLL for (int i = 0; i < 4; ++i) levels[i] = levels_at<W, ALIGNED>(rows[i % 2], step * STEP + i / 2 * 16);
        int dots[4] = {};
        UNROLL for (int group = 0; group < GROUPS; ++group) {
            int products[4] = {};
            mma_bytes(products, levels, {group == 0 ? x.codes[step][0] : 0, group == GROUPS - 1 ? x.codes[step][1] : 0});
            UNROLL for (int i = 0; i < 4; ++i) {
                if constexpr (ONE_BLOCK) dots[i] += products[i] * group_multiple<W, ALIGNED>(rows[i / 2], step * GROUPS + group);
                else dots[i] = products[i];
            }
        }
        UNROLL for (int i = 0; i < 4; ++i) {
            float scale = x.scales[step][i % 2];
            if constexpr (!ONE_BLOCK) scale *= to_float(W::Scale::read(rows[i / 2] + step * W::size));
            sums[i] = multiply_add(float(dots[i]), scale, sums[i]);
        }
    }
    UNROLL for (int i = 0; i < 4; ++i) {
        sums[i] *= (ONE_BLOCK ? to_float(W::Scale::read(rows[i / 2])) : 1.0f) * (1.0f / LEVEL_FACTOR<W>);
    }
    if constexpr (W::Pairs::present) subtract_minima<W, ALIGNED>(sums, rows, x);
}

}  // namespace kernspec
