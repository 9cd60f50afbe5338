// The squared norm of each row, in two passes.
#include <cuda_runtime.h>

constexpr int THREADS = 128, SHARE = 1024;

__global__ void add_squares(const float *x, float *partial, int columns) {
    const long long row = blockIdx.x;
    const int end = min(columns, int(blockIdx.y + 1) * SHARE);
    float sum = 0;
    for (int at = blockIdx.y * SHARE + threadIdx.x; at < end; at += THREADS) {
        sum += x[row * columns + at] * x[row * columns + at];
    }
    partial[(row * gridDim.y + blockIdx.y) * THREADS + threadIdx.x] = sum;
}

__global__ void add_up(const float *partial, float *out, int count) {
    const long long row = blockIdx.x;
    for (int at = threadIdx.x; at < count; at += THREADS) atomicAdd(out + row, partial[row * count + at]);
}

size_t norms_workspace(int rows, int columns) {
    return sizeof(float) * THREADS * rows * (columns > SHARE ? columns / SHARE : 1);
}

void norms(const float *x, float *out, float *workspace, int rows, int columns) {
    const int parts = (columns + SHARE - 1) / SHARE;
    cudaMemsetAsync(out, 0, sizeof(float) * rows);
    add_squares<<<dim3(rows, parts), THREADS>>>(x, workspace, columns);
    add_up<<<rows, THREADS>>>(workspace, out, parts * THREADS);
}
