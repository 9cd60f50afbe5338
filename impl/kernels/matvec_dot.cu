// Mat-vec by dp4a, for any card. A warp takes two rows, or one row of the weights and of the gate.
#include "matvec/problem.cuh"

namespace kernspec {

// A lane works on a piece: the two runs of 16 values that 16 bytes of nibbles, or 32 bytes, hold.
constexpr int RUN = 16, PIECE = 2 * RUN;

// One load if ALIGNMENT is 16. AMD cards also join narrower ones, since they allow any address.
template <int ALIGNMENT> DEVICE Words4 load_run(const u8* from) {
    if constexpr (ALIGNMENT == 16) {
        return load<Words4>(from);
    } else {
        Words4 words;
        UNROLL for (int i = 0; i < 4; ++i) {
            const u8* at = from + 4 * i;
            words.at[i] = ALIGNMENT == 4 ? load<u32>(at) : load<u16>(at) | u32(load<u16>(at + 2)) << 16;
        }
        return words;
    }
}

// The first value of a run, in its row.
template <class W> DEVICE u32 start_of(u32 piece, int run) {
    constexpr int PIECES = W::values / PIECE;
    if constexpr (W::bits == 8) return piece * PIECE + run * RUN;
    else return piece / PIECES * W::values + W::LowBits::value_at(piece % PIECES * RUN, run);
}

// A piece as it was loaded, so that loads can run ahead of all arithmetic.
template <class W, int ALIGNMENT> struct WeightPiece {
    Words4 low[W::bits == 8 ? 2 : 1], high, header;
    half scale;
    i8 group_scales[2];

    DEVICE void fetch(const u8* row, u32 piece) {
        const u8* block = row + piece / (W::values / PIECE) * W::size;
        UNROLL for (int run = 0; run < 2; ++run) {
            const u32 first = start_of<W>(piece, run) % W::values;
            if (run == 0 || W::bits == 8) low[run] = load_run<ALIGNMENT>(block + W::LowBits::offset + W::LowBits::byte_of(first));
            if constexpr (W::HighBits::present) {
                if (run == 0) high = load_run<ALIGNMENT>(block + W::HighBits::offset + W::HighBits::byte_of(first));
            }
            if constexpr (W::GroupScale::present) group_scales[run] = W::GroupScale::read(block, first / W::group);
        }
        if constexpr (W::Pairs::present) {
            static_assert(W::Scale::offset == 0 && W::MinimumScale::offset == 2 && W::Pairs::offset == 4);
            header = load_run<ALIGNMENT>(block);
        } else {
            scale = W::Scale::read(block);
        }
    }

    DEVICE u32 levels(int run, int word, u32 first) const {
        return levels_of<W>(low[W::bits == 8 ? run : 0].at[word], W::HighBits::present ? high.at[word] : 0, first);
    }

    DEVICE float scale_of(int run, u32 group) const {
        if constexpr (W::Pairs::present) {
            const u8 multiple = W::Pairs::scales(header.at[1], header.at[3], group / 4) >> group % 4 * 8;
            return to_float(kernspec::low(half2{header.at[0]})) * multiple;
        } else {
            return to_float(scale) / LEVEL_FACTOR<W> * (W::GroupScale::present ? group_scales[run] : 1);
        }
    }

    DEVICE float minimum_of(u32 group) const {
        const u8 multiple = W::Pairs::minima(header.at[2], header.at[3], group / 4) >> group % 4 * 8;
        return -to_float(kernspec::high(half2{header.at[0]})) * multiple;
    }
};

template <class A> struct ActivationRun {
    Words4 codes;
    float scale;
    half stored_sum;

    DEVICE void fetch(const u8* row, u32 first) {
        codes = load_run<A::size % 16 ? 4 : 16>(row + code_offset<A>(first));
        scale = activation_scale<A>(row, first);
        if constexpr (A::SumOfDecoded::present) {
            stored_sum = A::SumOfDecoded::read(row + block_offset<A>(first), first % A::values / A::group);
        }
    }

    // This run's share of d·Σq, which a minimum multiplies. Σx would not do: it lacks the rounding
    // errors that the dot product has, and those cancel only if both terms have them.
    DEVICE float decoded_sum() const {
        if constexpr (A::SumOfDecoded::present) {
            // Both runs of a group use the same weights' minimum. Large values overflow the field.
            const float sum = to_float(stored_sum);
            if (__builtin_expect(magnitude(sum) < infinity(), true)) return sum * (float(RUN) / A::group);
        }
        int sum = 0;
        UNROLL for (int i = 0; i < 4; ++i) sum = dp4a(codes.at[i], 0x01010101u, sum);
        return scale * sum;
    }
};

// ALIGNMENT is that of every run of the weights. STEPS pieces a lane are loaded before any is used.
template <class W, class A, int ALIGNMENT, int COLUMNS, int STEPS, int WARPS>
KERNEL(WARPS * WARP, 1) matvec_dot(MatVec p) {
    wait_for_previous_launch();
    const Product product = product_of(p);
    const int row = block_x() * p.block_rows + warp_index() * (p.gate ? 1 : 2);
    if (row >= p.rows) return;
    const u8* rows[2] = {product.weights + i64(row) * p.row_stride,
                         p.gate ? product.gate + i64(row) * p.row_stride
                                : product.weights + i64(least(row + 1, p.rows - 1)) * p.row_stride};
    const u32 pieces = p.length / PIECE;
    float sums[COLUMNS][2] = {};

    NO_UNROLL for (u32 base = lane_index(); base < pieces; base += STEPS * WARP) {
        WeightPiece<W, ALIGNMENT> weights[STEPS][2];
        ActivationRun<A> early_x[STEPS][2];  // of the first column; there are no registers for more
        UNROLL for (int step = 0; step < STEPS; ++step) {
            const u32 piece = least(base + step * WARP, pieces - 1);
            weights[step][0].fetch(rows[0], piece);  // no proof follows a pointer that a loop picks
            weights[step][1].fetch(rows[1], piece);
            UNROLL for (int run = 0; run < 2; ++run) early_x[step][run].fetch(product.x, start_of<W>(piece, run));
        }
        scheduling_barrier();
        UNROLL for (int step = 0; step < STEPS; ++step) {
            const bool real = base + step * WARP < pieces;
            const u32 piece = least(base + step * WARP, pieces - 1);
            UNROLL for (int run = 0; run < 2; ++run) {
                const u32 first = start_of<W>(piece, run), group = first % W::values / W::group;
                UNROLL for (int column = 0; column < COLUMNS; ++column) {
                    ActivationRun<A> x = early_x[step][run];
                    if (column) x.fetch(product.x + least(column, p.columns - 1) * p.x_stride, first);
                    const float decoded_sum = W::Pairs::present ? x.decoded_sum() : 0.0f;
                    UNROLL for (int r = 0; r < 2; ++r) {
                        const auto& w = weights[step][r];
                        int dot = 0;
                        UNROLL for (int i = 0; i < 4; ++i) dot = dp4a(w.levels(run, i, first % W::values), x.codes.at[i], dot);
                        float term = w.scale_of(run, group) * (x.scale * dot);
                        if constexpr (W::Pairs::present) term += w.minimum_of(group) * decoded_sum;
                        sums[column][r] += real ? term : 0.0f;
                    }
                }
            }
        }
    }

    UNROLL for (int column = 0; column < COLUMNS; ++column) {
        const float first = warp_sum(sums[column][0]), second = warp_sum(sums[column][1]);
        if (lane_index() != 0 || column >= p.columns) continue;
        write_result(p, product, column, row, p.gate ? gated(p.glu, first, second) : first);
        if (!p.gate && row + 1 < p.rows) write_result(p, product, column, row + 1, second);
    }
}

}  // namespace kernspec
