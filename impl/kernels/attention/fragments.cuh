// From staged rows of K and V to the register operands of tensor cores.
#pragma once

#include "attention/pairs.cuh"
#include "attention/tensor_cores.cuh"

namespace kernspec {

// One unit of 16 rows, as it was read, and as a fragment for its first 16 slots and one for the rest.
struct PackedUnit { Packed at[2]; };
using UnitFragments = half2[2][4];

// K or V of one head, whose tiles of KEYS rows a block of THREADS threads stages.
template <class F, int SIZE, int ALIGNMENT, int KEYS, int THREADS>
struct Cache : StagedRows<SIZE / F::values * F::size, ALIGNMENT, THREADS> {
    using Base = StagedRows<SIZE / F::values * F::size, ALIGNMENT, THREADS>;
    using Base::PITCH;
    using Format = F;
    static constexpr int VALUES = SIZE, UNITS = (SIZE + UNIT - 1) / UNIT;
    static constexpr bool AS_MATRICES = !F::quantized && ALIGNMENT == CHUNK;

    i64 first_row, stride;  // bytes
    int keys;
    const u8* source;
    int quick_from, quick_to;  // the first keys of tiles that can be copied quickly

    DEVICE Cache(const u8* tensor, i64 extent, i64 first, i64 step, int count)
        : Base{tensor, extent}, first_row(first), stride(step), keys(count) {
        source = this->own_source(first_row, stride);
        quick_from = this->room_before(first_row) < 0;
        // A row's chunks end less than two strides after it.
        const int safe_keys = this->room_after(first_row + (keys - 1) * stride) < 0 ? keys - 2 : keys;
        quick_to = is_usual_stride(stride) ? safe_keys - KEYS : -1;
    }

    DEVICE void fetch(CopyQueue& queue, u8* tile, int first_key) const {
        if (quick_from <= first_key && first_key <= quick_to) {
            const u8* from = source + u64(u32(first_key)) * u32(stride);
            return this->template copy_quickly<KEYS>(queue, tile, from, stride, KEYS);
        }
        this->copy_with_care(queue, tile, KEYS, keys - first_key, SIZE / F::values * F::size,
                             [&](int key) { return first_row + (first_key + key) * stride; });
    }

    // Shifts repeat every 8 rows, so `rows` may be any multiple of 8 rows into any tile.
    DEVICE const u8* row(const u8* rows, u32 index) const {
        return rows + index * PITCH + this->shift(first_row + index * stride);
    }

    template <bool TRANSPOSE> static DEVICE Packed read_matrices(const u8* row, int position) {
        half2 pairs[4];
        load_matrices<TRANSPOSE>(pairs, row + 2 * (SIZE % UNIT == 0 ? position : least(position, SIZE - 8)));
        return {{pairs[0].bits, pairs[1].bits, pairs[2].bits, pairs[3].bits}};
    }

    // For K · Q: keys down, slots across. Slots past the row's end are 0.
    DEVICE PackedUnit read_keys(const u8* rows, int unit) const {
        const u32 lane = lane_index();
        PackedUnit packed = {};
        UNROLL for (int i = 0; i < 2; ++i) {
            if constexpr (AS_MATRICES) {
                const int first = unit * UNIT + 16 * i;
                if (first < SIZE) packed.at[i] = read_matrices<false>(rows + lane % 16 * PITCH, first + lane / 16 * 8);
                if (first + 8 == SIZE) packed.at[i].codes[2] = packed.at[i].codes[3] = 0;
            } else {
                const Along<ALIGNMENT> pieces{row(rows, lane / 4) + 8 * i * PITCH, lane % 4 * 2};
                packed.at[i] = read_pairs<F, SIZE>(pieces, unit);
            }
        }
        return packed;
    }

    // For Vᵀ · P: slots down, keys across. Slots past the row's end get arbitrary values.
    DEVICE PackedUnit read_values(const u8* rows, int unit) const {
        const u32 lane = lane_index();
        PackedUnit packed;
        UNROLL for (int i = 0; i < 2; ++i) {
            if constexpr (AS_MATRICES) {
                const u8* own = rows + (lane / 16 * 8 + lane % 8) * PITCH;
                packed.at[i] = read_matrices<true>(own, unit * UNIT + 16 * i + (lane & 8));
            } else {
                const u8* eight = rows + 8 * i * PITCH;
                const Across pieces{row(eight, lane % 4 * 2), row(eight, lane % 4 * 2 + 1), lane / 4};
                packed.at[i] = read_pairs<F, SIZE>(pieces, unit);
            }
        }
        return packed;
    }

    // Each part of `packed` is a whole fragment, or else 8 of the keys, for both fragments.
    template <bool KEYS_DOWN> static DEVICE void expand_unit(const PackedUnit& packed, UnitFragments& out) {
        UNROLL for (int part = 0; part < 2; ++part) {
            half2 pairs[4];
            expand<F>(packed.at[part], pairs);
            UNROLL for (int i = 0; i < 4; ++i) {
                if constexpr (AS_MATRICES) out[part][i] = pairs[i];
                else out[i / 2][KEYS_DOWN ? i % 2 * 2 + part : 2 * part + i % 2] = pairs[i];
            }
        }
    }
};

}  // namespace kernspec
