// Tiles of the mask in shared memory, for the tensor-core kernel.
#pragma once

#include "attention/problem.cuh"
#include "attention/tensor_cores.cuh"

namespace kernspec {

// A line is a row of the mask. Where heads share the mask, the rows of one query share a line.
template <int KEYS, int ALIGNMENT> struct StagedMask : StagedRows<2 * KEYS, ALIGNMENT> {
    using Base = StagedRows<2 * KEYS, ALIGNMENT>;
    using Base::CHUNKS;
    using Base::PITCH;

    u8* tiles;
    bool by_head;
    int first_query, lines;

    template <class AnyWork>
    DEVICE StagedMask(const AnyWork& work, u8* shared)
        : Base{work.a.mask, work.a.mask_extent}, tiles(shared), by_head(work.a.mask_head != 0),
          first_query(work.row(0).query),
          lines(by_head ? work.rows : work.row(work.rows).query - first_query + 1) {}

    DEVICE u8* tile(int stage) const { return tiles + stage * lines * PITCH; }

    // Where in a tile a row of the block finds its line.
    template <class AnyWork> DEVICE int offset_of(const AnyWork& work, int index) const {
        const Row row = work.row(index);
        const int line = by_head ? least(index, lines - 1) : row.query - first_query;
        return line * PITCH + this->shift(work.mask_offset(row));
    }

    template <int THREADS, class AnyWork>
    DEVICE void fetch(CopyQueue& queue, const AnyWork& work, int first_key, int stage) const {
        NO_UNROLL for (u32 index = thread_x(); index < lines * CHUNKS; index += THREADS) {
            const int line = index / CHUNKS, chunk = index % CHUNKS;
            const i64 start = work.mask_offset(by_head ? work.row(line) : Row{first_query + line, 0});
            this->copy_with_care(queue, tile(stage) + line * PITCH + chunk * CHUNK, start + 2 * i64(first_key), chunk);
        }
    }

    // Whether the chunks that this thread fetched hold anything but −∞. It needs no barrier first.
    template <int THREADS> DEVICE bool shows_any(int stage) const {
        u32 differences = 0;
        NO_UNROLL for (u32 index = thread_x(); index < lines * CHUNKS; index += THREADS) {
            const Words4 words = load<Words4>(tile(stage) + index / CHUNKS * PITCH + index % CHUNKS * CHUNK);
            UNROLL for (int i = 0; i < 4; ++i) differences |= words.at[i] ^ 0xFC00FC00u;
        }
        return differences != 0;
    }

    // The biases of 16 keys from `key` on, for 8 rows with these offsets, laid out as `mma`'s result.
    DEVICE void fragment(half2 (&out)[2], int stage, const int* offsets, int key) const {
        const u32 lane = lane_index();
        const u8* keys = tile(stage) + 2 * key;
        if constexpr (ALIGNMENT == CHUNK) {
            load_matrices<true>(out, keys + offsets[lane % 8] + 2 * (lane & 8));
        } else {
            const auto two = load<Vector<int, 2>>(offsets + lane % 4 * 2);
            UNROLL for (int i = 0; i < 2; ++i) {
                const u8* own = keys + 2 * (lane / 4 + 8 * i);
                out[i] = pair_of(load<half>(own + two.at[0]), load<half>(own + two.at[1]));
            }
        }
    }
};

}  // namespace kernspec
