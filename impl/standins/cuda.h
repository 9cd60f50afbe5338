// Stands in for the driver API: devices and virtual memory.
#pragma once

#include "cuda_runtime.h"

#ifdef __HIP_PLATFORM_AMD__
typedef cudaError_t CUresult;
typedef void *CUdeviceptr;
typedef cudaDeviceAttr CUdevice_attribute;
#else
#define CUDA_VERSION 12090
enum CUresult {
    CUDA_SUCCESS = 0,
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_NOT_SUPPORTED = 801,
};
typedef unsigned long long CUdeviceptr;
enum CUdevice_attribute {
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED = 102,
};
#endif

typedef CUdeviceptr hipDeviceptr_t;
typedef int CUdevice, hipDevice_t;
typedef cudaStream_t CUstream;
typedef struct CUctx_st *CUcontext;
typedef unsigned long long CUmemGenericAllocationHandle, hipMemGenericAllocationHandle_t;

enum CUmemAllocationType { CU_MEM_ALLOCATION_TYPE_PINNED = 1, hipMemAllocationTypePinned = 1 };
enum CUmemLocationType { CU_MEM_LOCATION_TYPE_DEVICE = 1, hipMemLocationTypeDevice = 1 };
enum CUmemAccess_flags { CU_MEM_ACCESS_FLAGS_PROT_READWRITE = 3, hipMemAccessFlagsProtReadWrite = 3 };
enum CUmemAllocationGranularity_flags {
    CU_MEM_ALLOC_GRANULARITY_MINIMUM = 0, hipMemAllocationGranularityMinimum = 0,
    CU_MEM_ALLOC_GRANULARITY_RECOMMENDED = 1, hipMemAllocationGranularityRecommended = 1,
};

struct CUmemLocation { CUmemLocationType type; int id; };
typedef struct CUmemAllocationProp { CUmemAllocationType type; CUmemLocation location; } hipMemAllocationProp;
typedef struct CUmemAccessDesc { CUmemLocation location; CUmemAccess_flags flags; } hipMemAccessDesc;

extern "C" CUresult cuGetErrorString(CUresult, const char **);
extern "C" CUresult cuDeviceGetAttribute(int *, CUdevice_attribute, CUdevice);

#define KERNSPEC_DRIVER(name, ...) KERNSPEC_FUNCTION(CUresult, cu##name, hip##name, __VA_ARGS__)
KERNSPEC_DRIVER(Init, unsigned flags);
KERNSPEC_DRIVER(DeviceGet, CUdevice *, int ordinal);
KERNSPEC_DRIVER(CtxGetCurrent, CUcontext *);
KERNSPEC_DRIVER(MemGetAllocationGranularity, size_t *, const CUmemAllocationProp *, CUmemAllocationGranularity_flags);
KERNSPEC_DRIVER(MemCreate, CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *, unsigned long long flags);
KERNSPEC_DRIVER(MemRelease, CUmemGenericAllocationHandle);
KERNSPEC_DRIVER(MemAddressReserve, CUdeviceptr *, size_t, size_t alignment, CUdeviceptr wanted, unsigned long long flags);
KERNSPEC_DRIVER(MemAddressFree, CUdeviceptr, size_t);
KERNSPEC_DRIVER(MemMap, CUdeviceptr, size_t, size_t offset, CUmemGenericAllocationHandle, unsigned long long flags);
KERNSPEC_DRIVER(MemUnmap, CUdeviceptr, size_t);
KERNSPEC_DRIVER(MemSetAccess, CUdeviceptr, size_t, const CUmemAccessDesc *, size_t count);
