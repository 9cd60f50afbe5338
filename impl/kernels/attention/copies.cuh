// Copies from global to shared memory that run while the block computes.
#pragma once

#include "platform/copies.cuh"

namespace kernspec {

// Rows of a tensor in shared memory, as they are stored. A row may start at any multiple of
// ALIGNMENT, so what is copied is the aligned chunks around it, and it keeps its offset in them.
template <int ROW_BYTES, int ALIGNMENT, int THREADS> struct StagedRows {
    static constexpr int CHUNKS = (ROW_BYTES + CHUNK - ALIGNMENT + CHUNK - 1) / CHUNK;
    static constexpr int PITCH = (CHUNKS | 1) * CHUNK;  // odd, which spreads rows over the banks
    // A team of threads takes a row, and a pass takes a multiple of 8, after which shifts repeat.
    static constexpr int TEAM = CHUNKS < THREADS / 8 ? CHUNKS : THREADS / 8;
    static constexpr int PASS = THREADS / TEAM / 8 * 8;

    const u8* tensor;
    i64 extent;
    const u32 own_row = u32(thread_x()) / TEAM, own_chunk = u32(thread_x()) % TEAM;

    // Rows are named by their offset in the tensor. This is how far into its first chunk one lies.
    DEVICE int shift(i64 row) const {
        return ALIGNMENT == CHUNK ? 0 : (u32(u64(tensor)) + u32(row)) & (CHUNK - ALIGNMENT);
    }
    // How many bytes of the tensor lie before and after a row's chunks: negative if they stick out.
    DEVICE i64 room_before(i64 row) const { return row - shift(row); }
    DEVICE i64 room_after(i64 row) const { return extent - room_before(row) - CHUNKS * CHUNK; }

    DEVICE const u8* own_source(i64 first_row, i64 stride) const {
        return tensor + (room_before(first_row + own_row * stride) + own_chunk * CHUNK);
    }

    // Calls visit(offset in the tile, rows down, bytes across) for this thread's chunks.
    template <int MOST_ROWS, class Visit> DEVICE void for_own_chunks(u32 rows, Visit visit) const {
        if (PASS * TEAM < THREADS && own_row >= PASS) return;
        UNROLL for (u32 down = 0; down < MOST_ROWS; down += PASS) {
            if (down + least<u32>(own_row, PASS - 1) >= rows) break;
            UNROLL for (u32 across = 0; across < CHUNKS; across += TEAM) {
                if (across + TEAM > CHUNKS && across + own_chunk >= CHUNKS) break;
                visit((down + own_row) * PITCH + (across + own_chunk) * CHUNK, down, across * CHUNK);
            }
        }
    }

    // For evenly spaced rows whose chunks all lie inside the tensor.
    template <int MOST_ROWS>
    DEVICE void copy_quickly(CopyQueue& queue, u8* tile, const u8* source, u32 stride, u32 rows) const {
        for_own_chunks<MOST_ROWS>(rows, [&](u32 offset, u32 down, u32 across) {
            queue.start(tile + offset, source + u64(down) * stride + across);
        });
    }

    // For any rows, which row_at(index) names. It reads `size` bytes of the first `present`, and
    // nothing outside the tensor. The rest becomes zeros. Threads take the same chunks as above.
    template <class RowAt>
    DEVICE void copy_with_care(CopyQueue& queue, u8* tile, u32 rows, u32 present, int size, RowAt row_at) const {
        if (own_row >= PASS) return;
        NO_UNROLL for (u32 index = own_row; index < rows; index += PASS) {
            const i64 row = index < present ? row_at(index) : 0;
            const int end = index < present ? shift(row) + size : 0;
            NO_UNROLL for (int at = own_chunk * CHUNK; at < CHUNKS * CHUNK; at += TEAM * CHUNK) {
                u8* to = tile + index * PITCH + at;
                const i64 start = room_before(row) + at;
                if (at >= end) store(to, Words4{});
                else if (start < 0 || start + CHUNK > extent) copy_part(to, tensor + start, -least<i64>(start, 0), end - at);
                else queue.start(to, tensor + start, least(end - at, CHUNK));
            }
        }
    }
};

// Strides that `copy_quickly` takes. With less, more than a tensor's end rows might stick out.
DEVICE bool is_usual_stride(i64 stride) { return CHUNK <= stride && stride < 1ll << 32; }

}  // namespace kernspec
