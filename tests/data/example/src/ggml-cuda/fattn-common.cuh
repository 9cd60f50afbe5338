// The launch that every attention kernel shares.
#pragma once

#include "common.cuh"

#define FATTN_KQ_STRIDE 256  // keys that a block takes in one step

constexpr int MOST_SPLITS = 8;

using AttentionKernel = void (*)(const void *q, const void *k, const void *v, void *out);

struct Plan {
    AttentionKernel kernel;
    int queries;     // for each block
    int warps;
    size_t shared;   // bytes
    bool needs_f16;  // whether K and V of other types must be copied first
};

inline size_t copy_size(const ggml_tensor *tensor) {
    return tensor->type == GGML_TYPE_F16 ? 0 : ggml_nelements(tensor) * sizeof(half);
}

inline const void *as_f16(const ggml_tensor *tensor, char *space, Stream stream) {
    if (tensor->type == GGML_TYPE_F16) return tensor->data;
    const int64_t *ne = tensor->ne;
    const Converter converter = ggml_get_to_fp16_nc_cuda(tensor->type);
    converter(tensor->data, (half *) space, ne[0], ne[1], ne[2], ne[3], tensor->nb, stream);
    return space;
}

static __global__ void merge_splits(const void *parts, void *out, int splits) {}

inline void launch_fattn(ggml_backend_cuda_context &context, ggml_tensor *dst, const Plan &plan) {
    const ggml_tensor *Q = dst->src[0], *K = dst->src[1], *V = dst->src[2];
    const Card &card = ggml_cuda_info();
    const Stream stream = context.stream();

    // The copies lie behind the output, where attention_allocation has made room.
    const void *keys = K->data, *values = V->data;
    if (plan.needs_f16) {
        char *behind = (char *) dst->data + ggml_nbytes(dst);
        keys = as_f16(K, behind, stream);
        values = as_f16(V, behind + copy_size(K), stream);
    }

#ifndef GGML_USE_HIP
    if (plan.shared > card.shared_default) {
        cudaFuncSetAttribute(plan.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, plan.shared);
    }
#endif
    const dim3 block(card.warp_size, plan.warps);
    int resident = 0;
    GPU(OccupancyMaxActiveBlocksPerMultiprocessor)(&resident, plan.kernel, block.x * block.y, plan.shared);

    // Few queries leave the card idle, so the keys are split among several blocks.
    const int tiles = (Q->ne[1] + plan.queries - 1) / plan.queries;
    const int heads = Q->ne[2] * Q->ne[3];
    const int64_t blocks = int64_t(tiles) * heads, room = resident * card.multiprocessors;
    int splits = 1;
    while (splits < MOST_SPLITS && splits * blocks < room && splits * FATTN_KQ_STRIDE < K->ne[1]) {
        splits *= 2;
    }

    void *out = dst->data;
    Scratch parts{context.pool()};
    if (splits > 1) {
        const size_t bytes = splits * ggml_nbytes(dst);
        parts.take(bytes);
        GPU(MemsetAsync)(parts.memory, 0, bytes, stream);
        out = parts.memory;
    }
    const dim3 grid(tiles, splits, heads);
    plan.kernel<<<grid, block, plan.shared, stream>>>(Q->data, keys, values, out);
    if (splits > 1) {
        merge_splits<<<dim3(Q->ne[1], 1, heads), 64, 0, stream>>>(out, dst->data, splits);
    }
}
