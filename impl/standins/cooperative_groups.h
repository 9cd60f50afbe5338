// Stands in for cooperative groups, which host code meets only in signatures.
#pragma once

namespace cooperative_groups {
class grid_group;
class thread_block;
template <unsigned Size, class Parent = void> class thread_block_tile;
}
