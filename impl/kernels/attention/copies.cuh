// Copies from global to shared memory that run while the block computes.
#pragma once

#include "platform.cuh"

namespace kernspec {

constexpr int CHUNK = 16;  // bytes that one instruction copies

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

    __attribute__((noinline)) void start(u8* to, const u8* from) {
        if (started - landed == CAPACITY) simt_fail("has too many copies in flight");
        copies[started++ % CAPACITY] = {load<Words4>(from), to, batch};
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
template <int ROW_BYTES, int ALIGNMENT> struct StagedRows {
    static constexpr int CHUNKS = (ROW_BYTES + CHUNK - ALIGNMENT + CHUNK - 1) / CHUNK;
    static constexpr int PITCH = (CHUNKS | 1) * CHUNK;  // odd, which spreads rows over the banks

    const u8* tensor;
    i64 extent;

    // How far into its first chunk a row lies, from its offset in the tensor.
    DEVICE int shift(i64 row) const {
        return ALIGNMENT == CHUNK ? 0 : (u32(u64(tensor)) + u32(row)) & (CHUNK - ALIGNMENT);
    }

    // Whether all chunks of the rows from one offset to another lie inside the tensor.
    DEVICE bool inside(i64 first_row, i64 last_row) const {
        return first_row >= shift(first_row) && last_row - shift(last_row) + CHUNKS * CHUNK <= extent;
    }

    // Bytes outside the tensor are not read, and become zeros.
    DEVICE void copy_with_care(CopyQueue& queue, u8* to, i64 row, int chunk) const {
        const i64 start = row - shift(row) + chunk * CHUNK;
        if (start >= 0 && start + CHUNK <= extent) return queue.start(to, tensor + start);
        Vector<u16, CHUNK / 2> pieces;
        UNROLL for (int i = 0; i < CHUNK / 2; ++i) {
            const i64 offset = start + 2 * i;
            pieces.at[i] = offset >= 0 && offset < extent ? load<u16>(tensor + offset) : u16(0);
        }
        store(to, pieces);
    }

    // ROWS rows that lie `stride` apart. Those from `present` on become zeros.
    template <int ROWS, int THREADS>
    DEVICE void copy_tile(CopyQueue& queue, u8* tile, i64 first_row, i64 stride, int present) const {
        if (present >= ROWS && inside(first_row, first_row + (ROWS - 1) * stride)) {
            // A pass takes a multiple of 8 rows, after which shifts repeat, so a thread only adds.
            constexpr int TEAM = least(CHUNKS, THREADS / 8), PASS = THREADS / TEAM / 8 * 8;
            const int row = u32(thread_x()) / TEAM, chunk = u32(thread_x()) % TEAM;
            if (row >= PASS) return;
            const i64 offset = first_row + row * stride;
            const u8* from = tensor + (offset - shift(offset) + chunk * CHUNK);
            u8* to = tile + row * PITCH + chunk * CHUNK;
            UNROLL for (int down = 0; down < ROWS; down += PASS, from += PASS * stride) {
                if (down + PASS > ROWS && down + row >= ROWS) break;
                UNROLL for (int across = 0; across < CHUNKS; across += TEAM) {
                    if (across + TEAM > CHUNKS && across + chunk >= CHUNKS) break;
                    queue.start(to + down * PITCH + across * CHUNK, from + across * CHUNK);
                }
            }
            return;
        }
        NO_UNROLL for (u32 index = thread_x(); index < ROWS * CHUNKS; index += THREADS) {
            const int row = index / CHUNKS, chunk = index % CHUNKS;
            u8* to = tile + row * PITCH + chunk * CHUNK;
            if (row < present) copy_with_care(queue, to, first_row + row * stride, chunk);
            else store(to, Words4{});
        }
    }
};

}  // namespace kernspec
