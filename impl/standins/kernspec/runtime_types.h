// The types and constants of the runtime, under CUDA's names and HIP's. Values are CUDA's.
// Structures have the fields that programs use, and not the layout of any real toolkit.
#pragma once

#include "vectors.h"

enum cudaError {
    KERNSPEC_ENUMERATOR(Success, 0),
    KERNSPEC_ENUMERATOR(ErrorInvalidValue, 1),
    KERNSPEC_ENUMERATOR(ErrorMemoryAllocation, 2),
    KERNSPEC_ENUMERATOR(ErrorInitializationError, 3),
    cudaErrorCudartUnloading = 4, hipErrorDeinitialized = 4,
    KERNSPEC_ENUMERATOR(ErrorInvalidConfiguration, 9),
    KERNSPEC_ENUMERATOR(ErrorInsufficientDriver, 35),
    KERNSPEC_ENUMERATOR(ErrorInvalidDeviceFunction, 98),
    KERNSPEC_ENUMERATOR(ErrorNoDevice, 100),
    KERNSPEC_ENUMERATOR(ErrorInvalidDevice, 101),
    cudaErrorNoKernelImageForDevice = 209, hipErrorNoBinaryForGpu = 209,
    KERNSPEC_ENUMERATOR(ErrorNotReady, 600),
    KERNSPEC_ENUMERATOR(ErrorIllegalAddress, 700),
    KERNSPEC_ENUMERATOR(ErrorLaunchOutOfResources, 701),
    KERNSPEC_ENUMERATOR(ErrorPeerAccessAlreadyEnabled, 704),
    KERNSPEC_ENUMERATOR(ErrorPeerAccessNotEnabled, 705),
    KERNSPEC_ENUMERATOR(ErrorHostMemoryAlreadyRegistered, 712),
    KERNSPEC_ENUMERATOR(ErrorLaunchFailure, 719),
    KERNSPEC_ENUMERATOR(ErrorCooperativeLaunchTooLarge, 720),
    KERNSPEC_ENUMERATOR(ErrorNotSupported, 801),
    KERNSPEC_ENUMERATOR(ErrorStreamCaptureUnsupported, 900),
    KERNSPEC_ENUMERATOR(ErrorGraphExecUpdateFailure, 910),
    KERNSPEC_ENUMERATOR(ErrorUnknown, 999),
    hipErrorOutOfMemory = 2,
};
typedef cudaError cudaError_t, hipError_t;

enum cudaMemcpyKind {
    KERNSPEC_ENUMERATOR(MemcpyHostToHost, 0),
    KERNSPEC_ENUMERATOR(MemcpyHostToDevice, 1),
    KERNSPEC_ENUMERATOR(MemcpyDeviceToHost, 2),
    KERNSPEC_ENUMERATOR(MemcpyDeviceToDevice, 3),
    KERNSPEC_ENUMERATOR(MemcpyDefault, 4),
};
typedef cudaMemcpyKind hipMemcpyKind;

enum cudaDeviceAttr {
    cudaDevAttrMaxThreadsPerBlock = 1, hipDeviceAttributeMaxThreadsPerBlock = 1,
    cudaDevAttrMaxBlockDimX = 2, hipDeviceAttributeMaxBlockDimX = 2,
    cudaDevAttrMaxBlockDimY = 3, hipDeviceAttributeMaxBlockDimY = 3,
    cudaDevAttrMaxBlockDimZ = 4, hipDeviceAttributeMaxBlockDimZ = 4,
    cudaDevAttrMaxGridDimX = 5, hipDeviceAttributeMaxGridDimX = 5,
    cudaDevAttrMaxGridDimY = 6, hipDeviceAttributeMaxGridDimY = 6,
    cudaDevAttrMaxGridDimZ = 7, hipDeviceAttributeMaxGridDimZ = 7,
    cudaDevAttrMaxSharedMemoryPerBlock = 8, hipDeviceAttributeMaxSharedMemoryPerBlock = 8,
    cudaDevAttrWarpSize = 10, hipDeviceAttributeWarpSize = 10,
    cudaDevAttrMaxRegistersPerBlock = 12, hipDeviceAttributeMaxRegistersPerBlock = 12,
    cudaDevAttrClockRate = 13, hipDeviceAttributeClockRate = 13,
    cudaDevAttrMultiProcessorCount = 16, hipDeviceAttributeMultiprocessorCount = 16,
    cudaDevAttrIntegrated = 18, hipDeviceAttributeIntegrated = 18,
    cudaDevAttrCanMapHostMemory = 19, hipDeviceAttributeCanMapHostMemory = 19,
    cudaDevAttrMemoryClockRate = 36, hipDeviceAttributeMemoryClockRate = 36,
    cudaDevAttrGlobalMemoryBusWidth = 37, hipDeviceAttributeMemoryBusWidth = 37,
    cudaDevAttrL2CacheSize = 38, hipDeviceAttributeL2CacheSize = 38,
    cudaDevAttrMaxThreadsPerMultiProcessor = 39, hipDeviceAttributeMaxThreadsPerMultiProcessor = 39,
    cudaDevAttrComputeCapabilityMajor = 75, hipDeviceAttributeComputeCapabilityMajor = 75,
    cudaDevAttrComputeCapabilityMinor = 76, hipDeviceAttributeComputeCapabilityMinor = 76,
    cudaDevAttrMaxSharedMemoryPerMultiprocessor = 81, hipDeviceAttributeMaxSharedMemoryPerMultiprocessor = 81,
    cudaDevAttrManagedMemory = 83, hipDeviceAttributeManagedMemory = 83,
    cudaDevAttrPageableMemoryAccess = 88, hipDeviceAttributePageableMemoryAccess = 88,
    cudaDevAttrConcurrentManagedAccess = 89, hipDeviceAttributeConcurrentManagedAccess = 89,
    cudaDevAttrCanUseHostPointerForRegisteredMem = 91, hipDeviceAttributeCanUseHostPointerForRegisteredMem = 91,
    cudaDevAttrCooperativeLaunch = 95, hipDeviceAttributeCooperativeLaunch = 95,
    cudaDevAttrMaxSharedMemoryPerBlockOptin = 97, hipDeviceAttributeSharedMemPerBlockOptin = 97,
    cudaDevAttrMaxBlocksPerMultiprocessor = 106, hipDeviceAttributeMaxBlocksPerMultiProcessor = 106,
    cudaDevAttrMemoryPoolsSupported = 115, hipDeviceAttributeMemoryPoolsSupported = 115,
    hipDeviceAttributeVirtualMemoryManagementSupported = 102,
};
typedef cudaDeviceAttr hipDeviceAttribute_t;

enum cudaFuncAttribute {
    KERNSPEC_ENUMERATOR(FuncAttributeMaxDynamicSharedMemorySize, 8),
    KERNSPEC_ENUMERATOR(FuncAttributePreferredSharedMemoryCarveout, 9),
    cudaFuncAttributeNonPortableClusterSizeAllowed = 14,
};
typedef cudaFuncAttribute hipFuncAttribute;

enum cudaFuncCache {
    KERNSPEC_ENUMERATOR(FuncCachePreferNone, 0),
    KERNSPEC_ENUMERATOR(FuncCachePreferShared, 1),
    KERNSPEC_ENUMERATOR(FuncCachePreferL1, 2),
    KERNSPEC_ENUMERATOR(FuncCachePreferEqual, 3),
};
typedef cudaFuncCache hipFuncCache_t;

enum cudaMemoryAdvise {
    KERNSPEC_ENUMERATOR(MemAdviseSetReadMostly, 1),
    KERNSPEC_ENUMERATOR(MemAdviseSetPreferredLocation, 3),
    KERNSPEC_ENUMERATOR(MemAdviseSetAccessedBy, 5),
    hipMemAdviseSetCoarseGrain = 100,
};
typedef cudaMemoryAdvise hipMemoryAdvise;

enum cudaMemoryType {
    KERNSPEC_ENUMERATOR(MemoryTypeUnregistered, 0),
    KERNSPEC_ENUMERATOR(MemoryTypeHost, 1),
    KERNSPEC_ENUMERATOR(MemoryTypeDevice, 2),
    KERNSPEC_ENUMERATOR(MemoryTypeManaged, 3),
};
typedef cudaMemoryType hipMemoryType;

enum cudaStreamCaptureMode {
    KERNSPEC_ENUMERATOR(StreamCaptureModeGlobal, 0),
    KERNSPEC_ENUMERATOR(StreamCaptureModeThreadLocal, 1),
    KERNSPEC_ENUMERATOR(StreamCaptureModeRelaxed, 2),
};
typedef cudaStreamCaptureMode hipStreamCaptureMode;

enum cudaStreamCaptureStatus {
    KERNSPEC_ENUMERATOR(StreamCaptureStatusNone, 0),
    KERNSPEC_ENUMERATOR(StreamCaptureStatusActive, 1),
    KERNSPEC_ENUMERATOR(StreamCaptureStatusInvalidated, 2),
};
typedef cudaStreamCaptureStatus hipStreamCaptureStatus;

enum cudaGraphNodeType {
    KERNSPEC_ENUMERATOR(GraphNodeTypeKernel, 0),
    KERNSPEC_ENUMERATOR(GraphNodeTypeMemcpy, 1),
    KERNSPEC_ENUMERATOR(GraphNodeTypeMemset, 2),
    KERNSPEC_ENUMERATOR(GraphNodeTypeHost, 3),
};
typedef cudaGraphNodeType hipGraphNodeType;

enum cudaGraphExecUpdateResult {
    KERNSPEC_ENUMERATOR(GraphExecUpdateSuccess, 0),
    KERNSPEC_ENUMERATOR(GraphExecUpdateError, 1),
};
typedef cudaGraphExecUpdateResult hipGraphExecUpdateResult;

// Flags.
enum : unsigned {
    KERNSPEC_ENUMERATOR(StreamDefault, 0),
    KERNSPEC_ENUMERATOR(StreamNonBlocking, 1),
    KERNSPEC_ENUMERATOR(EventDefault, 0),
    KERNSPEC_ENUMERATOR(EventBlockingSync, 1),
    KERNSPEC_ENUMERATOR(EventDisableTiming, 2),
    cudaHostAllocDefault = 0, hipHostMallocDefault = 0,
    cudaHostAllocPortable = 1, hipHostMallocPortable = 1,
    cudaHostAllocMapped = 2, hipHostMallocMapped = 2,
    cudaHostAllocWriteCombined = 4, hipHostMallocWriteCombined = 4,
    KERNSPEC_ENUMERATOR(HostRegisterDefault, 0),
    KERNSPEC_ENUMERATOR(HostRegisterPortable, 1),
    KERNSPEC_ENUMERATOR(HostRegisterMapped, 2),
    KERNSPEC_ENUMERATOR(HostRegisterReadOnly, 8),
    KERNSPEC_ENUMERATOR(MemAttachGlobal, 1),
    KERNSPEC_ENUMERATOR(DeviceScheduleAuto, 0),
    KERNSPEC_ENUMERATOR(DeviceScheduleSpin, 1),
    KERNSPEC_ENUMERATOR(DeviceScheduleYield, 2),
    KERNSPEC_ENUMERATOR(DeviceScheduleBlockingSync, 4),
    KERNSPEC_ENUMERATOR(DeviceMapHost, 8),
    KERNSPEC_ENUMERATOR(OccupancyDefault, 0),
    cudaSharedmemCarveoutMaxShared = 100,
};

typedef enum cudaDataType_t {
    CUDA_R_32F = 0, HIP_R_32F = 0, HIPBLAS_R_32F = 0,
    CUDA_R_64F = 1, HIP_R_64F = 1,
    CUDA_R_16F = 2, HIP_R_16F = 2, HIPBLAS_R_16F = 2,
    CUDA_R_8I = 3, HIP_R_8I = 3,
    CUDA_R_32I = 10, HIP_R_32I = 10,
    CUDA_R_16BF = 14, HIP_R_16BF = 14, HIPBLAS_R_16B = 14,
    CUDA_R_8F_E4M3 = 28,
    CUDA_R_8F_E5M2 = 29,
    CUDA_R_4F_E2M1 = 33,
} cudaDataType, hipDataType;

typedef struct CUstream_st *cudaStream_t, *hipStream_t;
typedef struct CUevent_st *cudaEvent_t, *hipEvent_t;
typedef struct CUgraph_st *cudaGraph_t, *hipGraph_t;
typedef struct CUgraphNode_st *cudaGraphNode_t, *hipGraphNode_t;
typedef struct CUgraphExec_st *cudaGraphExec_t, *hipGraphExec_t;
typedef void (*cudaHostFn_t)(void *), (*hipHostFn_t)(void *);

#ifdef __HIP_PLATFORM_AMD__
#define hipStreamPerThread ((hipStream_t) 2)
#else
#define cudaStreamLegacy ((cudaStream_t) 1)
#define cudaStreamPerThread ((cudaStream_t) 2)
#endif

struct cudaUUID_t { char bytes[16]; };

typedef struct cudaDeviceProp {
    char name[256];
    char gcnArchName[256];
    cudaUUID_t uuid;
    size_t totalGlobalMem, totalConstMem;
    size_t sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor;
    size_t reservedSharedMemPerBlock, maxSharedMemoryPerMultiProcessor;
    int major, minor;
    int warpSize, multiProcessorCount;
    int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3];
    int maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor;
    int regsPerBlock, regsPerMultiprocessor;
    int clockRate, memoryClockRate, memoryBusWidth, l2CacheSize, persistingL2CacheMaxSize;
    int integrated, canMapHostMemory, unifiedAddressing, managedMemory;
    int concurrentManagedAccess, pageableMemoryAccess;
    int computeMode, concurrentKernels, asyncEngineCount, cooperativeLaunch, clusterLaunch;
    int pciDomainID, pciBusID, pciDeviceID;
} hipDeviceProp_t;

typedef struct cudaFuncAttributes {
    size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
    int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion;
    int maxDynamicSharedSizeBytes, preferredShmemCarveout;
} hipFuncAttributes;

typedef struct cudaPointerAttributes {
    cudaMemoryType type;
    int device;
    void *devicePointer, *hostPointer;
} hipPointerAttribute_t;

typedef struct cudaKernelNodeParams {
    void *func;
    dim3 gridDim, blockDim;
    unsigned sharedMemBytes;
    void **kernelParams, **extra;
} hipKernelNodeParams;

struct cudaGraphExecUpdateResultInfo {
    cudaGraphExecUpdateResult result;
    cudaGraphNode_t errorNode, errorFromNode;
};

struct cudaPos { size_t x, y, z; };
struct cudaExtent { size_t width, height, depth; };
struct cudaPitchedPtr { void *ptr; size_t pitch, xsize, ysize; };
KERNSPEC_INLINE cudaExtent make_cudaExtent(size_t w, size_t h, size_t d) { return {w, h, d}; }
KERNSPEC_INLINE cudaPitchedPtr make_cudaPitchedPtr(void *data, size_t pitch, size_t x, size_t y) {
    return {data, pitch, x, y};
}

struct cudaMemcpy3DPeerParms {
    cudaPos srcPos, dstPos;
    cudaPitchedPtr srcPtr, dstPtr;
    int srcDevice, dstDevice;
    cudaExtent extent;
};

enum cudaLaunchAttributeID {
    cudaLaunchAttributeIgnore = 0,
    cudaLaunchAttributeCooperative = 2,
    cudaLaunchAttributeClusterDimension = 4,
    cudaLaunchAttributeProgrammaticStreamSerialization = 6,
    cudaLaunchAttributePriority = 8,
};

union cudaLaunchAttributeValue {
    int cooperative;
    struct { unsigned x, y, z; } clusterDim;
    int programmaticStreamSerializationAllowed;
    int priority;
};

struct cudaLaunchAttribute {
    cudaLaunchAttributeID id;
    cudaLaunchAttributeValue val;
};

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
    cudaLaunchAttribute *attrs;
    unsigned numAttrs;
};
