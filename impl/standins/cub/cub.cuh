// Stands in for the device-wide algorithms of CUB 2.8, which CUDA 12.9 holds. They take any
// arguments. Each asks for scratch and then writes all of it; what they launch is not known.
#pragma once

#include "../cuda_runtime.h"

#define CUB_VERSION 200802
#define CCCL_VERSION 2008002
#define CCCL_MAJOR_VERSION 2
#define CCCL_MINOR_VERSION 8
#define CCCL_PATCH_VERSION 2

extern "C" cudaError_t kernspec_library_call(void *scratch, size_t &bytes);

#define KERNSPEC_ALGORITHM(name)                                            \
    template <class... Arguments>                                           \
    static cudaError_t name(void *scratch, size_t &bytes, Arguments...) {   \
        return kernspec_library_call(scratch, bytes);                       \
    }
#define KERNSPEC_SORTS                       \
    KERNSPEC_ALGORITHM(SortKeys);            \
    KERNSPEC_ALGORITHM(SortKeysDescending);  \
    KERNSPEC_ALGORITHM(SortPairs);           \
    KERNSPEC_ALGORITHM(SortPairsDescending)
#define KERNSPEC_REDUCTIONS      \
    KERNSPEC_ALGORITHM(Reduce);  \
    KERNSPEC_ALGORITHM(Sum);     \
    KERNSPEC_ALGORITHM(Min);     \
    KERNSPEC_ALGORITHM(Max);     \
    KERNSPEC_ALGORITHM(ArgMax)

// A kernel that uses one of these compiles, and is not analysed.
#define KERNSPEC_IN_BLOCK(name, ...)                               \
    template <class T, auto...> struct name {                      \
        struct TempStorage {};                                     \
        __device__ explicit name(TempStorage &);                   \
        __VA_ARGS__                                                \
    }
#define KERNSPEC_STEP(name) template <class... Arguments> __device__ T name(Arguments &&...);

namespace cub {
enum { BLOCK_LOAD_DIRECT, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE };
enum { BLOCK_STORE_DIRECT, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE };
KERNSPEC_IN_BLOCK(BlockLoad, KERNSPEC_STEP(Load));
KERNSPEC_IN_BLOCK(BlockStore, KERNSPEC_STEP(Store));
KERNSPEC_IN_BLOCK(BlockScan, KERNSPEC_STEP(InclusiveSum) KERNSPEC_STEP(ExclusiveSum));
KERNSPEC_IN_BLOCK(BlockReduce, KERNSPEC_STEP(Sum) KERNSPEC_STEP(Reduce));
struct DeviceRadixSort { KERNSPEC_SORTS; };
struct DeviceSegmentedRadixSort { KERNSPEC_SORTS; };
struct DeviceSegmentedSort { KERNSPEC_SORTS; };
struct DeviceReduce { KERNSPEC_REDUCTIONS; };
struct DeviceSegmentedReduce { KERNSPEC_REDUCTIONS; };
struct DeviceScan {
    KERNSPEC_ALGORITHM(InclusiveSum);
    KERNSPEC_ALGORITHM(ExclusiveSum);
};
}
