// The runtime's C functions. None is defined: whoever reads the IR decides what each one does.
#pragma once

#include "runtime_types.h"

#define KERNSPEC_RUNTIME(name, ...) KERNSPEC_FUNCTION(cudaError_t, cuda##name, hip##name, __VA_ARGS__)

// In a native build this is __CUDA_ARCH_LIST__, so that one compilation serves every card.
extern "C" __host__ __device__ int kernspec_compiled_architecture();

// Errors and versions.
KERNSPEC_FUNCTION(const char *, cudaGetErrorString, hipGetErrorString, cudaError_t);
KERNSPEC_FUNCTION(const char *, cudaGetErrorName, hipGetErrorName, cudaError_t);
KERNSPEC_RUNTIME(GetLastError);
KERNSPEC_RUNTIME(PeekAtLastError);
KERNSPEC_RUNTIME(RuntimeGetVersion, int *);
KERNSPEC_RUNTIME(DriverGetVersion, int *);

// Devices.
KERNSPEC_RUNTIME(GetDeviceCount, int *);
KERNSPEC_RUNTIME(GetDevice, int *);
KERNSPEC_RUNTIME(SetDevice, int);
KERNSPEC_RUNTIME(SetDeviceFlags, unsigned);
KERNSPEC_RUNTIME(GetDeviceProperties, cudaDeviceProp *, int device);
KERNSPEC_RUNTIME(DeviceGetAttribute, int *, cudaDeviceAttr, int device);
KERNSPEC_RUNTIME(DeviceGetPCIBusId, char *, int length, int device);
KERNSPEC_RUNTIME(DeviceGetStreamPriorityRange, int *least, int *greatest);
KERNSPEC_RUNTIME(DeviceSynchronize);
KERNSPEC_RUNTIME(DeviceReset);
KERNSPEC_RUNTIME(DeviceCanAccessPeer, int *, int device, int peer);
KERNSPEC_RUNTIME(DeviceEnablePeerAccess, int peer, unsigned flags);
KERNSPEC_RUNTIME(DeviceDisablePeerAccess, int peer);

// Memory.
KERNSPEC_RUNTIME(Malloc, void **, size_t);
KERNSPEC_RUNTIME(MallocAsync, void **, size_t, cudaStream_t);
KERNSPEC_RUNTIME(MallocHost, void **, size_t);
KERNSPEC_RUNTIME(MallocManaged, void **, size_t, unsigned flags = cudaMemAttachGlobal);
KERNSPEC_FUNCTION(cudaError_t, cudaHostAlloc, hipHostMalloc, void **, size_t, unsigned flags = 0);
KERNSPEC_RUNTIME(Free, void *);
KERNSPEC_RUNTIME(FreeAsync, void *, cudaStream_t);
KERNSPEC_FUNCTION(cudaError_t, cudaFreeHost, hipHostFree, void *);
KERNSPEC_RUNTIME(HostRegister, void *, size_t, unsigned flags);
KERNSPEC_RUNTIME(HostUnregister, void *);
KERNSPEC_RUNTIME(HostGetDevicePointer, void **, void *, unsigned flags);
KERNSPEC_RUNTIME(MemGetInfo, size_t *free, size_t *total);
KERNSPEC_RUNTIME(MemAdvise, const void *, size_t, cudaMemoryAdvise, int device);
KERNSPEC_RUNTIME(MemPrefetchAsync, const void *, size_t, int device, cudaStream_t = 0);
KERNSPEC_RUNTIME(PointerGetAttributes, cudaPointerAttributes *, const void *);
KERNSPEC_RUNTIME(GetSymbolAddress, void **, const void *symbol);

// Copies and fills.
KERNSPEC_RUNTIME(Memcpy, void *, const void *, size_t, cudaMemcpyKind);
KERNSPEC_RUNTIME(MemcpyAsync, void *, const void *, size_t, cudaMemcpyKind, cudaStream_t = 0);
KERNSPEC_RUNTIME(MemcpyPeer, void *, int to_device, const void *, int from_device, size_t);
KERNSPEC_RUNTIME(MemcpyPeerAsync, void *, int to_device, const void *, int from_device, size_t, cudaStream_t = 0);
KERNSPEC_RUNTIME(Memcpy2D, void *, size_t to_pitch, const void *, size_t from_pitch, size_t width, size_t height,
                 cudaMemcpyKind);
KERNSPEC_RUNTIME(Memcpy2DAsync, void *, size_t to_pitch, const void *, size_t from_pitch, size_t width, size_t height,
                 cudaMemcpyKind, cudaStream_t = 0);
KERNSPEC_RUNTIME(Memcpy3DPeerAsync, const cudaMemcpy3DPeerParms *, cudaStream_t = 0);
KERNSPEC_RUNTIME(MemcpyToSymbol, const void *symbol, const void *, size_t, size_t offset = 0,
                 cudaMemcpyKind = cudaMemcpyHostToDevice);
KERNSPEC_RUNTIME(MemcpyFromSymbol, void *, const void *symbol, size_t, size_t offset = 0,
                 cudaMemcpyKind = cudaMemcpyDeviceToHost);
KERNSPEC_RUNTIME(MemcpyToSymbolAsync, const void *symbol, const void *, size_t, size_t offset, cudaMemcpyKind,
                 cudaStream_t = 0);
KERNSPEC_RUNTIME(MemcpyFromSymbolAsync, void *, const void *symbol, size_t, size_t offset, cudaMemcpyKind,
                 cudaStream_t = 0);
KERNSPEC_RUNTIME(Memset, void *, int value, size_t);
KERNSPEC_RUNTIME(MemsetAsync, void *, int value, size_t, cudaStream_t = 0);
KERNSPEC_RUNTIME(Memset2DAsync, void *, size_t pitch, int value, size_t width, size_t height, cudaStream_t = 0);

// Streams and events.
KERNSPEC_RUNTIME(StreamCreate, cudaStream_t *);
KERNSPEC_RUNTIME(StreamCreateWithFlags, cudaStream_t *, unsigned flags);
KERNSPEC_RUNTIME(StreamCreateWithPriority, cudaStream_t *, unsigned flags, int priority);
KERNSPEC_RUNTIME(StreamDestroy, cudaStream_t);
KERNSPEC_RUNTIME(StreamQuery, cudaStream_t);
KERNSPEC_RUNTIME(StreamSynchronize, cudaStream_t);
KERNSPEC_RUNTIME(StreamWaitEvent, cudaStream_t, cudaEvent_t, unsigned flags = 0);
KERNSPEC_RUNTIME(EventCreate, cudaEvent_t *);
KERNSPEC_RUNTIME(EventCreateWithFlags, cudaEvent_t *, unsigned flags);
KERNSPEC_RUNTIME(EventDestroy, cudaEvent_t);
KERNSPEC_RUNTIME(EventQuery, cudaEvent_t);
KERNSPEC_RUNTIME(EventRecord, cudaEvent_t, cudaStream_t = 0);
KERNSPEC_RUNTIME(EventSynchronize, cudaEvent_t);
KERNSPEC_RUNTIME(EventElapsedTime, float *, cudaEvent_t start, cudaEvent_t end);

// Graphs.
KERNSPEC_RUNTIME(StreamBeginCapture, cudaStream_t, cudaStreamCaptureMode);
KERNSPEC_RUNTIME(StreamEndCapture, cudaStream_t, cudaGraph_t *);
KERNSPEC_RUNTIME(StreamIsCapturing, cudaStream_t, cudaStreamCaptureStatus *);
KERNSPEC_RUNTIME(GraphInstantiate, cudaGraphExec_t *, cudaGraph_t, cudaGraphNode_t * = 0, char *log = 0, size_t = 0);
KERNSPEC_RUNTIME(GraphLaunch, cudaGraphExec_t, cudaStream_t);
KERNSPEC_RUNTIME(GraphDestroy, cudaGraph_t);
KERNSPEC_RUNTIME(GraphExecDestroy, cudaGraphExec_t);
KERNSPEC_RUNTIME(GraphGetNodes, cudaGraph_t, cudaGraphNode_t *, size_t *count);
KERNSPEC_RUNTIME(GraphNodeGetType, cudaGraphNode_t, cudaGraphNodeType *);
KERNSPEC_RUNTIME(GraphKernelNodeGetParams, cudaGraphNode_t, cudaKernelNodeParams *);
KERNSPEC_RUNTIME(GraphKernelNodeSetParams, cudaGraphNode_t, const cudaKernelNodeParams *);
KERNSPEC_RUNTIME(GraphKernelNodeGetAttribute, cudaGraphNode_t, cudaLaunchAttributeID, cudaLaunchAttributeValue *);
#ifdef __HIP_PLATFORM_AMD__
KERNSPEC_RUNTIME(GraphExecUpdate, cudaGraphExec_t, cudaGraph_t, cudaGraphNode_t *, cudaGraphExecUpdateResult *);
#else
KERNSPEC_RUNTIME(GraphExecUpdate, cudaGraphExec_t, cudaGraph_t, cudaGraphExecUpdateResultInfo *);
#endif

// Kernels.
KERNSPEC_RUNTIME(FuncGetAttributes, cudaFuncAttributes *, const void *kernel);
KERNSPEC_RUNTIME(FuncSetAttribute, const void *kernel, cudaFuncAttribute, int value);
KERNSPEC_RUNTIME(FuncSetCacheConfig, const void *kernel, cudaFuncCache);
KERNSPEC_RUNTIME(OccupancyMaxActiveBlocksPerMultiprocessor, int *blocks, const void *kernel, int threads, size_t shared);
KERNSPEC_RUNTIME(OccupancyMaxPotentialBlockSize, int *blocks, int *threads, const void *kernel, size_t shared = 0,
                 int most_threads = 0);
KERNSPEC_RUNTIME(LaunchKernel, const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared = 0,
                 cudaStream_t = 0);
KERNSPEC_RUNTIME(LaunchCooperativeKernel, const void *kernel, dim3 grid, dim3 block, void **arguments,
                 size_t shared = 0, cudaStream_t = 0);
KERNSPEC_RUNTIME(LaunchHostFunc, cudaStream_t, cudaHostFn_t, void *);

// What clang turns <<<...>>> into.
extern "C" unsigned __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t = 0);
extern "C" unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t = 0);
extern "C" cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void *stream);
