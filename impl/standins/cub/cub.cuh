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

namespace cub {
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
