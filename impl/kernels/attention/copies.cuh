// Copies from global to shared memory that run while the block computes.
#pragma once

#include "platform.cuh"

namespace kernspec {

constexpr int CHUNK = 16;  // bytes that one instruction copies

// A chunk of which only the bytes from `first` up to `end` may be read. The others become zeros.
DEVICE void copy_in_pieces(u8* to, const u8* from, int first, int end) {
    NO_UNROLL for (int at = 0; at < CHUNK; at += 2) {
        store(to + at, first <= at && at < end ? load<u16>(from + at) : u16(0));
    }
}

#if ON_CUDA

DEVICE u32 shared_address(const void* pointer) { return u32(__cvta_generic_to_shared(pointer)); }

// A thread's copies, in batches that land in order. Before sm_80 each copy lands at once.
struct CopyQueue {
    DEVICE void start(u8* to, const u8* from) {
#if NVIDIA_SM >= 80
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from));
#else
        store(to, load<Words4>(from));
#endif
    }
    // Reads only the first `size` bytes, and writes zeros for the rest.
    DEVICE void start(u8* to, const u8* from, int size) {
#if NVIDIA_SM >= 80
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from), "r"(size));
#else
        if (size == CHUNK) start(to, from);
        else copy_in_pieces(to, from, 0, size);
#endif
    }
    DEVICE void end_batch() {
#if NVIDIA_SM >= 80
        asm volatile("cp.async.commit_group;");
#endif
    }
    // Returns when all but the last PENDING batches have landed.
    template <int PENDING> DEVICE void wait() {
#if NVIDIA_SM >= 80
        asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
    }
};

#else

// The worst that a GPU may do: the target is spoilt at once, and written as late as is allowed.
struct CopyQueue {
    static constexpr int CAPACITY = 256;
    struct Copy { Words4 words; u8* to; int batch; } copies[CAPACITY];
    int started = 0, landed = 0, batch = 0;

    __attribute__((noinline)) void start(u8* to, const u8* from, int size = CHUNK) {
        if (started - landed == CAPACITY) simt_fail("has too many copies in flight");
        if (u64(from) % CHUNK != 0) simt_fail("copies from a misaligned address");
        Copy& copy = copies[started++ % CAPACITY] = {{}, to, batch};
        copy_in_pieces(reinterpret_cast<u8*>(&copy.words), from, 0, size);
        store(to, Words4{~0u, ~0u, ~0u, ~0u});
    }
    void end_batch() { ++batch; }
    template <int PENDING> void wait() {
        for (; landed < started && copies[landed % CAPACITY].batch < batch - PENDING; ++landed) {
            store(copies[landed % CAPACITY].to, copies[landed % CAPACITY].words);
        }
    }
};

#endif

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
                else if (ALIGNMENT < CHUNK && start < 0) copy_in_pieces(to, tensor + start, -start, end - at);
                else queue.start(to, tensor + start, least(end - at, CHUNK));
            }
        }
    }
};

// Strides that `copy_quickly` takes. With less, more than a tensor's end rows might stick out.
DEVICE bool is_usual_stride(i64 stride) { return CHUNK <= stride && stride < 1ll << 32; }

}  // namespace kernspec
