// Stands in for OpenMP. Its pragmas are ignored, so a parallel region runs on one thread.
#pragma once

static inline int omp_get_thread_num(void) { return 0; }
static inline int omp_get_num_threads(void) { return 1; }
static inline int omp_get_max_threads(void) { return 1; }
