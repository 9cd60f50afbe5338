// Stands in for the HIP runtime. The CUDA headers declare each HIP name beside its CUDA twin.
#pragma once

#include <algorithm>

#include "../cuda.h"

#define HIP_SYMBOL(symbol) symbol
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define hipLaunchKernelGGL(kernel, grid, block, shared, stream, ...) \
    kernel<<<(grid), (block), (shared), (stream)>>>(__VA_ARGS__)
