#pragma once
#include "../cublas_v2.h"
#include "../hip/hip_runtime.h"
