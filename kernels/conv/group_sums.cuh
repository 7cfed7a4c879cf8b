// WarpSums for Hopper, whose wgmma is half as fast again as mma.
//
// Four warps work as a group, on all the filters of a tile. The tensor cores read the weights where they
// lie, since a Tile of 8 packs is swizzled just as wgmma expects. The products run in the background, while
// the warps ask for the next tiles.
#pragma once
#include "conv/warp_sums.cuh"
#include "matmul/hopper.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
template <typename T, int Pixels, int Filters>
struct GroupSums : WarpSums<T, Pixels, Filters> {
    static constexpr int Down = Pixels / 16, Across = Filters / 8;
    static constexpr bool InBackground = true;
    static_assert(sizeof(T) == 2, "halves only");
    unsigned group = __shfl_sync(~0u, threadIdx.x / 128, 0);  // the shuffle tells the compiler that all lanes agree

    // Pixels that lie anywhere go through the registers, as for mma.
    template <typename Input>
    __device__ void add(Input input, Tile<T, Filters, 8>& weights, int) {
        unsigned a[4][Down][4], b = tile_operand(&weights);
#pragma unroll
        for (int i = 0; i < 4 * Down; i++) load_matrix_x4(a[i / Down][i % Down], input(i % Down, i / Down * 2 + threadIdx.x % 32 / 16));
        begin_products();
#pragma unroll
        for (int i = 0; i < 4 * Down; i++) wgmma_64xNx16<Filters>(this->sum[i % Down * Across], a[i / Down][i % Down], b + i / Down * 2);
        commit_products();
    }

    // Those of a tile are read where they lie, too.
    template <int TilePixels>
    __device__ void add(Tile<T, TilePixels, 8>& inputs, int, Tile<T, Filters, 8>& weights, int) {
        static_assert(Down == 1, "wgmma gives each warp 16 rows of its group's 64");
        unsigned a = tile_operand(&inputs) + group * 64 * 8, b = tile_operand(&weights);
        begin_products();
#pragma unroll
        for (int pack = 0; pack < 8; pack += 2) wgmma_64xNx16<Filters>(this->sum[0], a + pack, b + pack);
        commit_products();
    }

    // A wide tile has no registers to hold a formula's parameters all along, so it only has the cache fetch them.
    using Base = WarpSums<T, Pixels, Filters>;
    template <class Formula>
    struct Last {
        typename Base::template Last<Formula> early;
        const float* learned;
        __device__ Last(const Conv& c, int filter, const float* all) : early(c, filter, all), learned(all) {
            if (Formula::Learned > 0 && Filters > 64) prefetch(all + min(filter + int(threadIdx.x % Filters), c.filters - 1) * Formula::Learned);
        }
    };

    template <class Formula, typename Out>
    __device__ void store(const Conv& c, int pixel, int filter, const Out* residual, Out* out, const Last<Formula>& last) {
        Base::store(c, pixel, filter, residual, out, Filters > 64 ? decltype(last.early)(c, filter, last.learned) : last.early);
    }

    // Before the barrier after which a stage is multiplied.
    __device__ void publish() { publish_shared(), settle_all(); }

    // Before the barrier after which it is overwritten.
    __device__ void wait() { wait_products<0>(), settle_all(); }

    __device__ void settle_all() {
#pragma unroll
        for (int i = 0; i < Down * Across; i++) settle(this->sum[i]);
    }
};
#else
// Anywhere else, and so under Inspect, the same tiles run on mma.
template <typename T, int Pixels, int Filters>
using GroupSums = WarpSums<T, Pixels, Filters>;
#endif
