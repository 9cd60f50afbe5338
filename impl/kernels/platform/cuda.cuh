// The primitives in PTX. This file also says what each of them means.
#pragma once

#define KERNEL(threads, blocks) __global__ void __launch_bounds__(threads, blocks)
#define DEVICE __device__ __forceinline__
#define SHARED __shared__

namespace kernspec {

template <class To, class From> DEVICE To bit_cast(From value) {
    static_assert(sizeof(To) == sizeof(From));
    To result;
    memcpy(&result, &value, sizeof(To));
    return result;
}

DEVICE int thread_x() { return threadIdx.x; }
DEVICE int thread_y() { return threadIdx.y; }
DEVICE int block_x() { return blockIdx.x; }
DEVICE int block_y() { return blockIdx.y; }
DEVICE int block_z() { return blockIdx.z; }
DEVICE int threads_x() { return blockDim.x; }
DEVICE int blocks_x() { return gridDim.x; }
DEVICE int blocks_y() { return gridDim.y; }
DEVICE int blocks_z() { return gridDim.z; }

DEVICE u8* dynamic_shared_bytes() {
    extern __shared__ __attribute__((aligned(1024))) u8 bytes[];
    return bytes;
}

DEVICE void sync_block() { __syncthreads(); }
DEVICE bool sync_block_any(bool condition) { return __syncthreads_or(condition); }
// Orders the shared-memory accesses of a warp's lanes.
DEVICE void sync_warp() { __syncwarp(); }
// Keeps the compiler from moving instructions across it, on the compilers that need telling.
DEVICE void scheduling_barrier() {}
// Orders this thread's global accesses for every other block.
DEVICE void fence_device() { __threadfence(); }
DEVICE int atomic_add(int* address, int value) { return atomicAdd(address, value); }

// For launches that are `early`. A launch that never lets the next one start does so by ending.
DEVICE void wait_for_previous_launch() {
#if NVIDIA_SM >= 90
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
DEVICE void let_next_launch_start() {
#if NVIDIA_SM >= 90
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

DEVICE u32 shuffle_word(u32 value, int from_lane) { return __shfl_sync(~0u, value, from_lane); }
DEVICE u32 shuffle_word_xor(u32 value, int mask) { return __shfl_xor_sync(~0u, value, mask); }
DEVICE bool warp_any(bool condition) { return __any_sync(~0u, condition); }

// 16 aligned bytes of global memory that the launch never writes, and reads only once.
DEVICE Words4 load_streaming(const void* address) {
#if NVIDIA_SM >= 70
    Words4 words;
    asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.at[0]), "=r"(words.at[1]), "=r"(words.at[2]), "=r"(words.at[3])
                 : "l"(address));
    return words;
#else
    return *static_cast<const Words4*>(address);
#endif
}

// Byte i of the result is the byte of high:low that nibble i of the selector names, 0 to 7.
DEVICE u32 permute_bytes(u32 low, u32 high, u32 selector) {
    u32 result;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(selector));
    return result;
}

// sum + the dot product of four signed bytes.
DEVICE int dp4a(u32 a, u32 b, int sum) {
#if NVIDIA_SM >= 61
    asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
#else
    UNROLL for (int shift = 0; shift < 32; shift += 8) sum += i8(a >> shift) * i8(b >> shift);
#endif
    return sum;
}

DEVICE float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
// A product that is rounded, and never fused with a later sum.
DEVICE float rounded_product(float a, float b) { return __fmul_rn(a, b); }
DEVICE float maximum(float a, float b) { return fmaxf(a, b); }  // ignores a NaN
DEVICE float magnitude(float value) { return fabsf(value); }
DEVICE float square_root(float value) { return sqrtf(value); }
DEVICE float round_away(float value) { return roundf(value); }
DEVICE float round_even(float value) { return rintf(value); }

// These two are good to about 2 units in the last place, and may flush subnormals.
DEVICE float fast_exp2(float value) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}
DEVICE float fast_reciprocal(float value) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}
DEVICE float fast_log2(float value) { return __log2f(value); }

DEVICE float to_float(half value) {
    float result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
    return result;
}
DEVICE half to_half(float value) {
    half result;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
    return result;
}
DEVICE half2 to_half2(float first, float second) {
#if NVIDIA_SM >= 80
    half2 result;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(result.bits) : "f"(second), "f"(first));
    return result;
#else
    return {to_half(first).bits | u32(to_half(second).bits) << 16};
#endif
}

#define HALF2_OPERATOR(symbol, instruction)                                                \
    DEVICE half2 operator symbol(half2 a, half2 b) {                                       \
        half2 c;                                                                           \
        asm(instruction ".f16x2 %0, %1, %2;" : "=r"(c.bits) : "r"(a.bits), "r"(b.bits));   \
        return c;                                                                          \
    }
HALF2_OPERATOR(+, "add")
HALF2_OPERATOR(-, "sub")
HALF2_OPERATOR(*, "mul")
#undef HALF2_OPERATOR

DEVICE half2 multiply_add(half2 a, half2 b, half2 c) {
    half2 d;
    asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(d.bits) : "r"(a.bits), "r"(b.bits), "r"(c.bits));
    return d;
}

#if HAS_MMA
// C (16×8) += A (16×16) · B (16×8). With g = lane / 4 and t = lane % 4, a lane holds
//   a[i]: row g + 8 (i % 2), columns 2t + 8 (i / 2) and the next
//   b[i]: column g, rows 2t + 8i and the next
//   c[i]: row g + 8 (i / 2), column 2t + i % 2
DEVICE void mma(float (&c)[4], const half2 (&a)[4], const half2 (&b)[2]) {
#if NVIDIA_SM >= 80
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0].bits), "r"(a[1].bits), "r"(a[2].bits), "r"(a[3].bits), "r"(b[0].bits),
          "r"(b[1].bits));
#else
    UNROLL for (int i = 0; i < 2; ++i) {
        asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
            "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
            : "r"(a[2 * i].bits), "r"(a[2 * i + 1].bits), "r"(b[i].bits));
    }
#endif
}
#endif

}  // namespace kernspec
