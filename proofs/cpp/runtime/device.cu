// A model of the CUDA and HIP runtimes with one device, on which every call succeeds.
#include "kernspec.h"

#include <cuda.h>
#include <cuda_runtime.h>
#include <string.h>

using kernspec::report;

namespace {

struct OccupancyAnswer {
    const void *kernel;
    int threads;
    size_t shared;
};
const char *const OCCUPANCY_INPUTS[] = {"occupancy", "occupancy2", "occupancy3", "occupancy4"};
OccupancyAnswer answers[4];
int answer_count = 0;

// An owner's buffers share a region. Each lies further on than the last, so that an address that
// outlives its buffer does not point into the next.
constexpr uint64_t GENERATIONS = 128, GENERATION_SIZE = uint64_t(1) << 44;

size_t extent(size_t pitch, size_t width, size_t height) {
    return width && height ? (height - 1) * pitch + width : 0;
}

}

extern "C" {

void *kernspec_reserve(const void *owner, uint64_t size) {
    const uint64_t region = kernspec_region(owner);
    const uint64_t start = kernspec_count(owner) % GENERATIONS * GENERATION_SIZE;
    report("reserve", nullptr, region, start, size);
    return (void *) (region + start);
}

int compiled_architecture() __asm__("kernspec_compiled_architecture");
int compiled_architecture() {
    return 100 * kernspec_input("device.major") + 10 * kernspec_input("device.minor");
}

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char *cudaGetErrorString(cudaError_t) { return ""; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaSetDeviceFlags(unsigned) { return cudaSuccess; }
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }

cudaError_t cudaGetDevice(int *device) {
    *device = 0;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = 1;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    static char the_stream;
    *stream = (cudaStream_t) &the_stream;
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus *status) {
    *status = kernspec_input("capturing") ? cudaStreamCaptureStatusActive
                                          : cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

// A field that is not set here keeps what it held, which the executor takes as arbitrary.
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *device, int) {
    const int64_t name = kernspec_input("device.name");  // up to seven letters, packed
    memcpy(device->name, "GPU", 4);
    memcpy(device->gcnArchName, &name, sizeof name);
    device->major = kernspec_input("device.major");
    device->minor = kernspec_input("device.minor");
    device->warpSize = kernspec_input("device.warp_size");
    device->multiProcessorCount = kernspec_input("multiprocessors");
    device->sharedMemPerBlock = kernspec_input("device.shared_default");
    device->sharedMemPerBlockOptin = kernspec_input("device.shared_most");
    device->maxThreadsPerBlock = 1024;
    device->totalGlobalMem = int64_t(1) << 37;
    device->integrated = 0;
    device->pciDomainID = device->pciBusID = device->pciDeviceID = 0;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int, int) {
    memcpy(text, "0000:00:00.0", 13);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int) {
    switch (attribute) {
    case cudaDevAttrCooperativeLaunch: *value = 1; break;
    case cudaDevAttrMultiProcessorCount: *value = kernspec_input("multiprocessors"); break;
    case cudaDevAttrWarpSize: *value = kernspec_input("device.warp_size"); break;
    case cudaDevAttrComputeCapabilityMajor: *value = kernspec_input("device.major"); break;
    case cudaDevAttrComputeCapabilityMinor: *value = kernspec_input("device.minor"); break;
    case cudaDevAttrMaxSharedMemoryPerBlock: *value = kernspec_input("device.shared_default"); break;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: *value = kernspec_input("device.shared_most"); break;
    default: report("gap", "a device attribute that has no model"); kernspec_stop();
    }
    return cudaSuccess;
}

CUresult cuDeviceGet(CUdevice *device, int) {
    *device = 0;
    return CUDA_SUCCESS;
}

// Asked only about virtual memory management, which the pool that stands in does not use.
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
    if (attribute != CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) {
        report("gap", "a device attribute that has no model");
        kernspec_stop();
    }
    *value = 0;
    return CUDA_SUCCESS;
}

cudaError_t cudaMalloc(void **pointer, size_t size) {
    *pointer = kernspec_reserve(pointer, size);
    return cudaSuccess;
}

// The kernel is not named, and its arguments cannot be counted.
cudaError_t cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **,
                                        size_t shared, cudaStream_t) {
    report("configure", nullptr, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared);
    report("launch", "a cooperative kernel", kernel);
    return cudaSuccess;
}

cudaError_t cudaFree(void *pointer) {
    report("release", nullptr, pointer);
    return cudaSuccess;
}

cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t) {
    return cudaMalloc(pointer, size);
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t) { return cudaFree(pointer); }

cudaError_t cudaMemsetAsync(void *pointer, int byte, size_t size, cudaStream_t) {
    report("memset", "a memset", pointer, size, byte);
    return cudaSuccess;
}

cudaError_t cudaMemset(void *pointer, int byte, size_t size) {
    return cudaMemsetAsync(pointer, byte, size, nullptr);
}

cudaError_t cudaMemset2DAsync(void *pointer, size_t pitch, int, size_t width, size_t height,
                              cudaStream_t) {
    report("write", "a memset", pointer, extent(pitch, width, height));
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t) {
    if (kind != cudaMemcpyDeviceToDevice && kind != cudaMemcpyHostToDevice) {
        report("gap", "a copy from the device to the host");
        kernspec_stop();
    }
    report("write", "a copy's target", to, size);
    if (kind == cudaMemcpyDeviceToDevice) {
        report("read", "a copy's source", from, size);
    }
    return cudaSuccess;
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t) {
    if (kind != cudaMemcpyDeviceToDevice) {
        report("gap", "a copy of rows to or from the host");
        kernspec_stop();
    }
    if (width > to_pitch || width > from_pitch) {
        return cudaErrorInvalidValue;
    }
    report("write", "a copy's target", to, extent(to_pitch, width, height));
    report("read", "a copy's source", from, extent(from_pitch, width, height));
    return cudaSuccess;
}

// A call of CUB. Without scratch it only says how much it needs.
cudaError_t kernspec_library_call(void *scratch, size_t &bytes) {
    if (scratch) {
        report("write", "CUB's scratch", scratch, bytes);
    } else {
        bytes = kernspec_input("library_scratch");
    }
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute attribute, int value) {
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
        report("shared_memory_request", nullptr, kernel, value);
    }
    return cudaSuccess;
}

// Any function of kernel, block and shared memory: each new question gets its own input.
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel,
                                                          int threads, size_t shared) {
    report("occupancy_query", nullptr);
    for (int index = 0; index < 4; index++) {
        OccupancyAnswer &answer = answers[index];
        if (index == answer_count) {
            answer = {kernel, threads, shared};
            answer_count++;
        } else if (answer.kernel != kernel || answer.threads != threads || answer.shared != shared) {
            continue;
        }
        *blocks = kernspec_input(OCCUPANCY_INPUTS[index]);
        return cudaSuccess;
    }
    report("gap", "more than four different occupancy queries in one op");
    kernspec_stop();
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t) {
    report("configure", nullptr, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared);
    return 0;
}

}
