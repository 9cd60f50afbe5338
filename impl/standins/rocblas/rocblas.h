// Stands in for rocBLAS.
#pragma once

extern "C" void rocblas_initialize();
