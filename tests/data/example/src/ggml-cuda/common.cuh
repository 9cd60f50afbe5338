// The card, the scratch pool, and what one part of the backend asks of another.
#pragma once

#include "ggml.h"

#include <memory>
#include <stdlib.h>
#include <string.h>

#ifdef GGML_USE_HIP
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
using Properties = hipDeviceProp_t;
#else
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#define GPU(name) cuda##name
using Properties = cudaDeviceProp;
#endif
using Stream = GPU(Stream_t);

struct Card {
    int major, warp_size, multiprocessors;
    size_t shared_default, shared_most;  // bytes for a block, without and with opting in
};
const Card &ggml_cuda_info();

struct ggml_cuda_pool {
    virtual ~ggml_cuda_pool() = default;
    virtual void *alloc(size_t wanted, size_t *granted) = 0;
    virtual void free(void *memory, size_t granted) = 0;
};

// Memory from the pool, which goes back at the end of the scope.
struct Scratch {
    ggml_cuda_pool &pool;
    void *memory = nullptr;
    size_t granted = 0;

    void take(size_t bytes) { memory = pool.alloc(bytes, &granted); }
    ~Scratch() { if (memory) pool.free(memory, granted); }
};

struct ggml_backend_cuda_context {
    std::unique_ptr<ggml_cuda_pool> own_pool;

    static std::unique_ptr<ggml_cuda_pool> new_pool_for_device();
    Stream stream() { return nullptr; }
    ggml_cuda_pool &pool() {
        if (!own_pool) own_pool = new_pool_for_device();
        return *own_pool;
    }
};

// Packs a tensor with any strides as dense f16.
using Converter = void (*)(const void *from, half *to, int64_t ne0, int64_t ne1, int64_t ne2,
                           int64_t ne3, const size_t *strides, Stream stream);
Converter ggml_get_to_fp16_nc_cuda(ggml_type type);

bool attention_is_supported(const ggml_tensor *dst);
size_t attention_allocation(const ggml_tensor *dst);
void compute_attention(ggml_backend_cuda_context &context, ggml_tensor *dst);
