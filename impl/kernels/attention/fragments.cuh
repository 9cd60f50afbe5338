// From staged rows of K and V to the register operands of tensor cores.
#pragma once

#include "attention/pairs.cuh"
#include "attention/tensor_cores.cuh"

namespace kernspec {

// One unit of 16 rows: a fragment for its first 16 slots, and one for the rest.
using UnitFragments = half2[2][4];

template <class F, int SIZE, int ALIGNMENT> struct Cache : StagedRows<SIZE / F::values * F::size, ALIGNMENT> {
    using Format = F;
    static constexpr int VALUES = SIZE, UNITS = (SIZE + UNIT - 1) / UNIT, PITCH = Cache::StagedRows::PITCH;
    static constexpr bool AS_MATRICES = !F::quantized && ALIGNMENT == CHUNK;

    i64 first_row, stride;  // bytes; the first row is that of key 0

    template <int KEYS, int THREADS> DEVICE void fetch(CopyQueue& queue, u8* tile, int first_key, int keys) const {
        this->template copy_tile<KEYS, THREADS>(queue, tile, first_row + first_key * stride, stride, keys - first_key);
    }

    // Shifts repeat every 8 rows, so `rows` may be any multiple of 8 rows into any tile.
    DEVICE const u8* row(const u8* rows, int index) const {
        return rows + index * PITCH + this->shift(first_row + index * stride);
    }

    // For K · Q: keys down, slots across.
    DEVICE void key_fragments(const u8* rows, int unit, UnitFragments& out) const {
        const u32 lane = lane_index();
        if constexpr (AS_MATRICES) {
            UNROLL for (int part = 0; part < 2; ++part) {
                const int first = unit * UNIT + 16 * part;
                if (first >= SIZE) break;
                const bool whole = first + 16 <= SIZE;
                const int position = first + (whole ? lane / 16 * 8 : 0);
                load_matrices<false>(out[part], rows + lane % 16 * PITCH + 2 * position);
                UNROLL for (int i = 0; i < 4; ++i) {
                    out[part][i] = whole || i < 2 ? as_halves<F>(out[part][i].bits) : half2{0};
                }
            }
        } else {
            UNROLL for (int lower = 0; lower < 2; ++lower) {
                half2 pairs[4];
                const Along<ALIGNMENT> pieces{row(rows, lane / 4) + lower * 8 * PITCH, lane % 4 * 2};
                decode_pairs<F, SIZE>(pieces, unit, pairs);
                UNROLL for (int i = 0; i < 4; ++i) out[i / 2][i % 2 * 2 + lower] = pairs[i];
            }
        }
    }

    // For Vᵀ · P: slots down, keys across. Slots past the row's end get arbitrary values.
    DEVICE void value_fragments(const u8* rows, int unit, UnitFragments& out) const {
        const u32 lane = lane_index();
        if constexpr (AS_MATRICES) {
            UNROLL for (int part = 0; part < 2; ++part) {
                int position = unit * UNIT + 16 * part + (lane & 8);
                if (SIZE % UNIT != 0) position = least(position, SIZE - 8);
                load_matrices<true>(out[part], rows + (lane / 16 * 8 + lane % 8) * PITCH + 2 * position);
                UNROLL for (int i = 0; i < 4; ++i) out[part][i] = as_halves<F>(out[part][i].bits);
            }
        } else {
            UNROLL for (int later = 0; later < 2; ++later) {
                half2 pairs[4];
                const u8* eight = rows + later * 8 * PITCH;
                const Across pieces{row(eight, lane % 4 * 2), row(eight, lane % 4 * 2 + 1), lane / 4};
                decode_pairs<F, SIZE>(pieces, unit, pairs);
                UNROLL for (int i = 0; i < 4; ++i) out[i / 2][2 * later + i % 2] = pairs[i];
            }
        }
    }
};

}  // namespace kernspec
