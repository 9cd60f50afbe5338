// Stands in for the runtime of CUDA 12.9 or, with __HIP_PLATFORM_AMD__, of ROCm 7.0.
#pragma once

#ifdef __HIP_PLATFORM_AMD__
#define HIP_VERSION_MAJOR 7
#define HIP_VERSION_MINOR 0
#define HIP_VERSION_PATCH 51831
#define HIP_VERSION (HIP_VERSION_MAJOR * 10000000 + HIP_VERSION_MINOR * 100000 + HIP_VERSION_PATCH)
#else
#define CUDART_VERSION 12090
#endif

// Programs rely on the real headers to bring these in.
#include <assert.h>
#include <limits.h>
#include <stdio.h>

#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "kernspec/builtins.h"
#include "kernspec/runtime_templates.h"
