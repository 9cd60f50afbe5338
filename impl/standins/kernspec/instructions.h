// The instructions that our own kernels name, as functions that can be followed and run on a CPU.
#pragma once

#ifdef __AMDGCN__

#define __builtin_amdgcn_workitem_id_x() kernspec_position(0, 0)
#define __builtin_amdgcn_workitem_id_y() kernspec_position(0, 1)
#define __builtin_amdgcn_workgroup_id_x() kernspec_position(1, 0)
#define __builtin_amdgcn_workgroup_id_y() kernspec_position(1, 1)
#define __builtin_amdgcn_workgroup_id_z() kernspec_position(1, 2)
#define __builtin_amdgcn_workgroup_size_x() kernspec_position(2, 0)
#define __builtin_amdgcn_workgroup_size_y() kernspec_position(2, 1)
#define __builtin_amdgcn_workgroup_size_z() kernspec_position(2, 2)
#define __builtin_amdgcn_grid_size_x() (kernspec_position(2, 0) * kernspec_position(3, 0))
#define __builtin_amdgcn_grid_size_y() (kernspec_position(2, 1) * kernspec_position(3, 1))
#define __builtin_amdgcn_grid_size_z() (kernspec_position(2, 2) * kernspec_position(3, 2))
#define __builtin_amdgcn_fence(...) ((void) 0)
#define __builtin_amdgcn_s_barrier() kernspec_barrier(0)
#define __builtin_amdgcn_wave_barrier() kernspec_ballot(0)
#define __builtin_amdgcn_ballot_w32 kernspec_ballot
#define __builtin_amdgcn_ballot_w64 kernspec_ballot
#define __builtin_amdgcn_exp2f __builtin_exp2f
#define __builtin_amdgcn_logf __builtin_log2f
#define __builtin_amdgcn_rcpf(x) (1.0f / (x))
#define __builtin_elementwise_fma(a, b, c) ((a) * (b) + (c))  // a CPU needs a library to fuse halves
#define __builtin_amdgcn_mbcnt_lo(mask, base) kernspec_lanes_below(mask, base, 0)
#define __builtin_amdgcn_mbcnt_hi(mask, base) kernspec_lanes_below(mask, base, 32)
// A proof knows nothing of what these give. A run has the card's usual warps, so on RDNA the halves
// of a wave of 64 exchange nothing.
#define __builtin_amdgcn_ds_bpermute(byte, word) kernspec_shuffle(word, unsigned(byte) / 4 % warpSize, warpSize)
#define __builtin_amdgcn_permlane64(word) kernspec_shuffle(word, kernspec_lane(), warpSize)

KERNSPEC_DEVICE unsigned kernspec_lanes_below(unsigned mask, unsigned base, int first) {
    const int lane = (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % WARP - first;
    return base + (lane <= 0 ? 0 : __builtin_popcount(lane < 32 ? mask & ((1u << lane) - 1) : mask));
}

#else

// Each stands in for the inline assembly whose words its name spells.
#define KERNSPEC_PTX(words, ...) extern "C" __device__ __attribute__((used, nodebug)) auto ptx_##words(__VA_ARGS__)

KERNSPEC_DEVICE half2 kernspec_pair(unsigned bits) { return __builtin_bit_cast(half2, bits); }
KERNSPEC_DEVICE unsigned kernspec_bits(half2 pair) { return __builtin_bit_cast(unsigned, pair); }

KERNSPEC_PTX(cvt_f32_f16_0_1, unsigned short bits) { return float(__ushort_as_half(bits)); }
KERNSPEC_PTX(cvt_rn_f16_f32_0_1, float x) { return half(x).bits; }
KERNSPEC_PTX(cvt_rn_f16x2_f32_0_1_2, float high, float low) { return kernspec_bits({low, high}); }
KERNSPEC_PTX(add_f16x2_0_1_2, unsigned a, unsigned b) { return kernspec_bits(kernspec_pair(a) + kernspec_pair(b)); }
KERNSPEC_PTX(sub_f16x2_0_1_2, unsigned a, unsigned b) { return kernspec_bits(kernspec_pair(a) - kernspec_pair(b)); }
KERNSPEC_PTX(mul_f16x2_0_1_2, unsigned a, unsigned b) { return kernspec_bits(kernspec_pair(a) * kernspec_pair(b)); }
KERNSPEC_PTX(fma_rn_f16x2_0_1_2_3, unsigned a, unsigned b, unsigned c) {
    return kernspec_bits(__hfma2(kernspec_pair(a), kernspec_pair(b), kernspec_pair(c)));
}
KERNSPEC_PTX(ex2_approx_ftz_f32_0_0, float x) { return __builtin_exp2f(x); }
KERNSPEC_PTX(rcp_approx_ftz_f32_0_0, float x) { return 1 / x; }
KERNSPEC_PTX(prmt_b32_0_1_2_3, unsigned low, unsigned high, unsigned selector) {
    const unsigned signs = __byte_perm((low >> 7 & 0x01010101) * 255, (high >> 7 & 0x01010101) * 255, selector);
    const unsigned are_signs = __byte_perm(0xFF00, 0, selector >> 3 & 0x1111);
    return (__byte_perm(low, high, selector) & ~are_signs) | (signs & are_signs);
}
// An operand that is also the result comes last.
KERNSPEC_PTX(lop3_b32_0_0_1_2_0x6A, unsigned b, unsigned c, unsigned a) { return (a & b) ^ c; }
KERNSPEC_PTX(cp_async_cg_shared_global_0_1_16_2, unsigned to, const char *from, int size) {
    alignas(16) char chunk[16] = {};
    __builtin_memcpy(chunk, from, size);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(chunk));
}
KERNSPEC_PTX(cp_async_bulk_prefetch_L2_global_0_1, const void *, int) {}

#endif
