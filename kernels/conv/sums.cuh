// The three kinds of unit that can multiply a warp's part of a tile.
//
// std::conditional would choose as well, but its header takes longer to compile than a whole kernel.
#pragma once
#include "conv/group_sums.cuh"
#include "conv/lane_sums.cuh"

struct Lanes {
    template <typename T, int Pixels, int Filters> using Sums = LaneSums<Pixels, Filters>;
};
struct Mma {
    template <typename T, int Pixels, int Filters> using Sums = WarpSums<T, Pixels, Filters>;
};
struct Wgmma {
    template <typename T, int Pixels, int Filters> using Sums = GroupSums<T, Pixels, Filters>;
};
