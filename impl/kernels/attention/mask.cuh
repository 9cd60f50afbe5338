// Tiles of the mask in shared memory, for the tensor-core kernel.
#pragma once

#include "attention/problem.cuh"
#include "attention/tensor_cores.cuh"

namespace kernspec {

// A line is a row of the mask. Where heads share the mask, the rows of one query share a line.
template <int ROWS, int KEYS, int ALIGNMENT, int THREADS>
struct StagedMask : StagedRows<2 * KEYS, ALIGNMENT, THREADS> {
    using Base = StagedRows<2 * KEYS, ALIGNMENT, THREADS>;
    using Base::PITCH;

    Work<ROWS, KEYS> work;
    u8* tiles;
    bool by_head;
    int first_query, lines;
    const u8* source;
    int quick_from, quick_to;  // the first keys of tiles that can be copied quickly

    DEVICE StagedMask(const Work<ROWS, KEYS>& block, u8* shared)
        : Base{block.a.mask, block.a.mask_extent}, work(block), tiles(shared) {
        const AttentionArguments& a = work.a;
        by_head = a.mask_head != 0;
        first_query = work.row(0).query;
        lines = by_head ? work.rows : work.row(ROWS).query - first_query + 1;
        const i64 first = work.mask_offset({first_query, 0}), last = first + (lines - 1) * a.mask_query;
        source = this->own_source(first, a.mask_query);
        quick_from = this->room_before(first) < 0;
        const bool even = !by_head && (lines == 1 || is_usual_stride(a.mask_query));
        quick_to = even ? least<i64>(this->room_after(last) >> 1, a.keys - KEYS) : -1;
    }

    DEVICE u8* tile(int stage) const { return tiles + stage * lines * PITCH; }

    // Where in a tile a row of the block finds its line.
    DEVICE int offset_of(int index) const {
        const Row row = work.row(index);
        const int line = by_head ? least(index, lines - 1) : row.query - first_query;
        return line * PITCH + this->shift(work.mask_offset(row));
    }

    DEVICE void fetch(CopyQueue& queue, int first_key, int stage) const {
        const u32 start = 2 * u32(first_key);
        if (quick_from <= first_key && first_key <= quick_to) {
            return this->template copy_quickly<ROWS>(queue, tile(stage), source + start, work.a.mask_query, lines);
        }
        const int size = 2 * least(KEYS, work.a.keys - first_key);
        this->copy_with_care(queue, tile(stage), lines, lines, size, [&](int line) {
            return work.mask_offset(by_head ? work.row(line) : Row{first_query + line, 0}) + start;
        });
    }

    // Whether the chunks that this thread fetched hold anything but −∞. It needs no barrier first.
    DEVICE bool shows_any(int stage) const {
        u32 differences = 0;
        this->template for_own_chunks<ROWS>(lines, [&](u32 offset, u32, u32) {
            const Words4 words = load<Words4>(tile(stage) + offset);
            UNROLL for (int i = 0; i < 4; ++i) differences |= words.at[i] ^ 0xFC00FC00u;
        });
        return differences != 0;
    }

    // The biases of 16 keys from `key` on, for 8 rows with these offsets, laid out as `mma`'s result.
    // Keys past the end have a bias of 0.
    DEVICE void read(half2 (&out)[2], int stage, const int* offsets, int key) const {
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
