// Typed forms of the runtime's functions, which forward to the C ones.
#pragma once

#include "runtime_functions.h"

#define KERNSPEC_FORWARD(name, parameters, arguments) \
    template <class T> KERNSPEC_HOST_INLINE cudaError_t name parameters { return ::name arguments; }
#define KERNSPEC_TYPED(name, parameters, arguments) \
    KERNSPEC_FORWARD(cuda##name, parameters, arguments) KERNSPEC_FORWARD(hip##name, parameters, arguments)

KERNSPEC_TYPED(Malloc, (T **out, size_t size), ((void **) out, size))
KERNSPEC_TYPED(MallocHost, (T **out, size_t size), ((void **) out, size))
KERNSPEC_TYPED(MallocAsync, (T **out, size_t size, cudaStream_t stream), ((void **) out, size, stream))
KERNSPEC_TYPED(MallocManaged, (T **out, size_t size, unsigned flags = 1), ((void **) out, size, flags))
KERNSPEC_TYPED(HostGetDevicePointer, (T **out, void *host, unsigned flags), ((void **) out, host, flags))
KERNSPEC_FORWARD(cudaHostAlloc, (T **out, size_t size, unsigned flags), ((void **) out, size, flags))
KERNSPEC_FORWARD(hipHostMalloc, (T **out, size_t size, unsigned flags = 0), ((void **) out, size, flags))

KERNSPEC_TYPED(GetSymbolAddress, (void **out, const T &symbol), (out, (const void *) &symbol))
KERNSPEC_TYPED(MemcpyToSymbol,
               (const T &symbol, const void *from, size_t size, size_t offset = 0,
                cudaMemcpyKind kind = cudaMemcpyHostToDevice),
               ((const void *) &symbol, from, size, offset, kind))
KERNSPEC_TYPED(MemcpyFromSymbol,
               (void *to, const T &symbol, size_t size, size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyDeviceToHost),
               (to, (const void *) &symbol, size, offset, kind))
KERNSPEC_TYPED(MemcpyToSymbolAsync,
               (const T &symbol, const void *from, size_t size, size_t offset = 0,
                cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t stream = 0),
               ((const void *) &symbol, from, size, offset, kind, stream))
KERNSPEC_TYPED(MemcpyFromSymbolAsync,
               (void *to, const T &symbol, size_t size, size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyDeviceToHost,
                cudaStream_t stream = 0),
               (to, (const void *) &symbol, size, offset, kind, stream))

KERNSPEC_TYPED(FuncGetAttributes, (cudaFuncAttributes *out, T *kernel), (out, (const void *) kernel))
KERNSPEC_TYPED(FuncSetAttribute, (T *kernel, cudaFuncAttribute which, int value), ((const void *) kernel, which, value))
KERNSPEC_TYPED(FuncSetCacheConfig, (T *kernel, cudaFuncCache choice), ((const void *) kernel, choice))
KERNSPEC_TYPED(OccupancyMaxActiveBlocksPerMultiprocessor, (int *blocks, T kernel, int threads, size_t shared),
               (blocks, (const void *) kernel, threads, shared))
KERNSPEC_TYPED(OccupancyMaxPotentialBlockSize, (int *blocks, int *threads, T kernel, size_t shared = 0, int most = 0),
               (blocks, threads, (const void *) kernel, shared, most))
KERNSPEC_TYPED(LaunchKernel,
               (T *kernel, dim3 grid, dim3 block, void **arguments, size_t shared = 0, cudaStream_t stream = 0),
               ((const void *) kernel, grid, block, arguments, shared, stream))
KERNSPEC_TYPED(LaunchCooperativeKernel,
               (T *kernel, dim3 grid, dim3 block, void **arguments, size_t shared = 0, cudaStream_t stream = 0),
               ((const void *) kernel, grid, block, arguments, shared, stream))

#ifdef KERNSPEC_CUDA_LANGUAGE
// The launch's attributes are dropped, so the limits on clusters are not seen.
template <class... Parameters, class... Arguments>
KERNSPEC_HOST_INLINE cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                                                    Arguments &&...arguments) {
    kernel<<<config->gridDim, config->blockDim, config->dynamicSmemBytes, config->stream>>>(
        static_cast<Arguments &&>(arguments)...);
    return cudaSuccess;
}
#endif
