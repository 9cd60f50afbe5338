// Copies from global to shared memory that run while the block computes.
#pragma once

#include "platform.cuh"

namespace kernspec {

constexpr int CHUNK = 16;  // bytes that one instruction copies, between addresses aligned to it

// The bytes of a chunk from `start` up to `end`, which are even, among zeros.
// It is for the ends of tensors, so it saves registers rather than time.
DEVICE void copy_part(u8* to, const u8* from, int start, int end) {
    NO_UNROLL for (int at = 0; at < CHUNK; at += 2) store<u16>(to + at, start <= at && at < end ? load<u16>(from + at) : 0);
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
    // Zeros follow the first `size` bytes. compute-sanitizer asks that the whole chunk be readable.
    DEVICE void start(u8* to, const u8* from, int size) {
#if NVIDIA_SM >= 80
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from), "r"(size));
#else
        if (size == CHUNK) start(to, from);
        else copy_part(to, from, 0, size);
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
        if (u64(from) % CHUNK) simt_fail("copies from a misaligned address");
        copies[started++ % CAPACITY] = {load<Words4>(from), to, batch};
        if (size < CHUNK) copy_part(reinterpret_cast<u8*>(&copies[(started - 1) % CAPACITY].words), from, 0, size);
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

// Asks L2 for the whole chunks among these bytes. It is safe before `wait_for_previous_launch`.
DEVICE void prefetch(const u8* from, int size) {
#if ON_CUDA && NVIDIA_SM >= 90
    const int skipped = -u32(u64(from)) % CHUNK, whole = (size - skipped) & -CHUNK;
    if (whole > 0) asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from + skipped), "r"(whole));
#endif
}

}  // namespace kernspec
