// The three kinds of unit that can multiply a warp's part of a tile.
//
// std::conditional would choose as well, but its header takes longer to compile than a whole kernel.
#pragma once
#include "conv/group_sums.cuh"
#include "conv/lane_sums.cuh"

struct Lanes {
    static constexpr int Resident = 0;
    template <typename T, int Pixels, int Filters> using Sums = LaneSums<Pixels, Filters>;
};
struct Mma {
    static constexpr int Resident = 0;
    template <typename T, int Pixels, int Filters> using Sums = WarpSums<T, Pixels, Filters>;
};
struct Wgmma {
    // Threads that a multiprocessor is to have registers for. Else a formula could take a few more than the
    // tile was timed with, and halve the blocks that run at once.
    static constexpr int Resident = 512;
    template <typename T, int Pixels, int Filters> using Sums = GroupSums<T, Pixels, Filters>;
};
