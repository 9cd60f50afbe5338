// Stands in for cooperative groups. A kernel that uses one compiles, and is not analysed.
#pragma once

#include "kernspec/qualifiers.h"

namespace cooperative_groups {
struct grid_group {
    __device__ void sync() const;
};
__device__ grid_group this_grid();
class thread_block;
template <unsigned Size, class Parent = void> class thread_block_tile;
}
