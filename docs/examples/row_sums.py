from kernspec.declare import (
    F32,
    OUTPUT,
    Int32,
    Plan,
    dense,
    dispatcher,
    divide_up,
    kernel,
    launch,
    op,
    reads,
    size,
    writes,
)

SOURCE = r"""
extern "C" __global__ void partial_sums(const float* x, float* partial, int columns) {
    __shared__ float sums[256];
    const int column = blockIdx.y * 256 + threadIdx.x;
    const long long row = blockIdx.x;
    sums[threadIdx.x] = column < columns ? x[row * columns + column] : 0;
    for (int step = 128; step > 0; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step) sums[threadIdx.x] += sums[threadIdx.x + step];
    }
    if (threadIdx.x == 0) partial[row * gridDim.y + blockIdx.y] = sums[0];
}

extern "C" __global__ void finish(const float* partial, float* out, int parts) {
    float sum = 0;
    for (int part = 0; part < parts; ++part) sum += partial[1ll * blockIdx.x * parts + part];
    out[blockIdx.x] = sum;
}
"""
PARTIAL_SUMS, FINISH = kernel(SOURCE, "partial_sums"), kernel(SOURCE, "finish")
ROW_SUMS = op("ROW_SUMS", rows=size(1, 2**16), columns=size(1, 2**20, ordinary=256))


@dispatcher(
    ROW_SUMS,
    arguments=lambda rows, columns: {"x": dense(F32, rows, columns)},
    reference=lambda x: x.sum(axis=1),
    needs=["x"],
)
def row_sums(device, x):
    rows, columns = x.shape
    parts = divide_up(columns, 256)
    source, total = reads("x", rows * columns), writes(OUTPUT, rows)
    first = launch(
        PARTIAL_SUMS, (rows, parts), 256, source, writes("work", rows * parts), Int32(columns)
    )
    second = launch(FINISH, rows, 1, reads("work", rows * parts), total, Int32(parts))
    workspace = 4 * rows * max(columns // 256, 1)
    return Plan("two passes", dense(F32, rows), (first, second), {"work": workspace})
