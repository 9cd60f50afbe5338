// Takes the place of the example's fattn.cu, with kernels that touch all that attention must.
// They compute nothing of use. A block of q8_0 is given two spare bytes here.
#include "common.cuh"

constexpr int THREADS = 64, MOST_SPLITS = 2, MOST_BLOCKS = 65535;

struct Tensor {
    const char *data;
    int64_t ne[4], nb[4];

    __device__ const char *row(int64_t i1, int64_t i2, int64_t i3) const {
        return data + i1 * nb[1] + i2 % ne[2] * nb[2] + i3 % ne[3] * nb[3];
    }
};

struct Block {
    half scale;
    char spare[2];
    int8_t codes[32];
};

template <ggml_type type, int count> __device__ float decode(const char *row, int first) {
    float sum = 0;
    for (int at = first; at < first + count; at++) {
        const Block &block = ((const Block *) row)[at / 32];
        sum += type == GGML_TYPE_F16 ? float(((const half *) row)[at]) : float(block.scale) * block.codes[at % 32];
    }
    return sum;
}

template <int head_size, ggml_type type>
__launch_bounds__(THREADS) __global__ void flash_attn_ext_rows(Tensor q, Tensor k, Tensor v, Tensor mask, uint3 sizes, float *out) {
    constexpr int scheduled = head_size / 32, decoded = scheduled;
    __shared__ float sums[THREADS];
    const int query = blockIdx.x, split = blockIdx.y, head = blockIdx.z % sizes.x, sequence = blockIdx.z / sizes.x;
    const int shared_head = head / sizes.y, first = threadIdx.x * scheduled;
    float sum = 0;
    for (int at = first; at < first + scheduled; at++) sum += ((const float *) q.row(query, head, sequence))[at];
    for (int key = split * blockDim.y + threadIdx.y; key < k.ne[1]; key += gridDim.y * blockDim.y) {
        sum += decode<type, scheduled>(k.row(key, shared_head, sequence), first);
        sum += decode<type, decoded>(v.row(key, shared_head, sequence), first);
        if (mask.data) sum += float(((const half *) mask.row(query, head, sequence))[key]);
    }
    sums[threadIdx.y * 32 + threadIdx.x] = __shfl_xor_sync(~0u, sum, 1, 32);
    __syncthreads();
    const int64_t row = ((int64_t(split) * sizes.z + sequence) * gridDim.x + query) * sizes.x + head;
    for (int at = threadIdx.y * 32 + threadIdx.x; at < head_size; at += THREADS) out[row * head_size + at] = sums[at % THREADS];
}

static __global__ void merge(const float *parts, float *out, int64_t count, int splits) {
    for (int64_t at = blockIdx.x * THREADS + threadIdx.x; at < count; at += gridDim.x * THREADS) {
        out[at] = 0;
        for (int split = 0; split < splits; split++) out[at] += parts[split * count + at];
    }
}

static Tensor described(const ggml_tensor *t) {
    Tensor own = {t ? (const char *) t->data : nullptr};
    for (int axis = 0; t && axis < 4; axis++) own.ne[axis] = t->ne[axis], own.nb[axis] = t->nb[axis];
    return own;
}

bool attention_is_supported(const ggml_tensor *dst) {
    const ggml_tensor *Q = dst->src[0], *K = dst->src[1], *V = dst->src[2];
    const bool decodes = K->type == V->type && (K->type == GGML_TYPE_F16 || K->type == GGML_TYPE_Q8_0);
    return decodes && K->ne[0] == V->ne[0] && (K->ne[0] == 64 || K->ne[0] == 128) && Q->ne[2] * Q->ne[3] <= MOST_BLOCKS;
}

size_t attention_allocation(const ggml_tensor *dst) { return ggml_nbytes(dst); }

template <int head_size, ggml_type type> static void run(ggml_backend_cuda_context &context, ggml_tensor *dst) {
    const ggml_tensor *Q = dst->src[0], *K = dst->src[1];
    const int splits = K->ne[1] > 256 ? MOST_SPLITS : 1;
    Scratch parts{context.pool()};
    if (splits > 1) parts.take(splits * ggml_nbytes(dst));
    const uint3 sizes = {unsigned(Q->ne[2]), unsigned(Q->ne[2] / K->ne[2]), unsigned(Q->ne[3])};
    const dim3 grid(Q->ne[1], splits, Q->ne[2] * Q->ne[3]), block(32, THREADS / 32);
    flash_attn_ext_rows<head_size, type><<<grid, block>>>(described(Q), described(K), described(dst->src[2]), described(dst->src[3]), sizes, (float *) (splits > 1 ? parts.memory : dst->data));
    if (splits > 1) merge<<<8, THREADS>>>((const float *) parts.memory, (float *) dst->data, ggml_nelements(dst), splits);
}

void compute_attention(ggml_backend_cuda_context &context, ggml_tensor *dst) {
    const bool is_small = dst->ne[0] == 64;
    if (dst->src[1]->type == GGML_TYPE_F16) return is_small ? run<64, GGML_TYPE_F16>(context, dst) : run<128, GGML_TYPE_F16>(context, dst);
    return is_small ? run<64, GGML_TYPE_Q8_0>(context, dst) : run<128, GGML_TYPE_Q8_0>(context, dst);
}
