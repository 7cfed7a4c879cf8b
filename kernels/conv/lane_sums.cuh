// A warp's Pixels x Filters outputs, summed in plain floats: what WarpSums is to the tensor cores.
//
// The warp is 4 x 8 lanes, ordered as in the matrix product's rung 6, so that each read of shared
// memory takes the fewest passes. A lane owns every fourth pixel, and four neighbouring filters of every 32.
#pragma once
#include "conv/gather.cuh"

template <int Pixels, int Filters>
struct LaneSums {
    static constexpr int Rows = Pixels / 4, Groups = Filters / 32;
    static constexpr bool InBackground = false;
    static_assert(Pixels % 8 == 0 && Filters % 32 == 0, "whole turns of the swizzle, and whole packs for each lane");
    float sum[Rows * Groups][4] = {};

    __device__ static unsigned down() { return threadIdx.x % 32 / 16 * 2 + threadIdx.x % 2; }
    __device__ static unsigned across() { return threadIdx.x / 2 % 8; }

    // A lane reads every eighth row of the tile, and those are to be its four neighbours.
    __device__ static unsigned filter_of_row(unsigned row) { return row / 32 * 32 + row % 8 * 4 + row % 32 / 8; }

    __device__ static int first_of(const Conv& c, int filter, int group) { return min(filter + 32 * group + 4 * int(across()), c.filters - 4); }

    __device__ void start_from(const Conv& c, int filter, const float* bias) {
        if (!bias) return;
#pragma unroll
        for (int i = 0; i < Rows * Groups; i++) load_values(sum[i], bias + first_of(c, filter, i % Groups));
    }

    template <int TilePixels, int TileFilters, int Packs>
    __device__ void add(Tile<float, TilePixels, Packs>& inputs, int pixel, Tile<float, TileFilters, Packs>& weights, int filter) {
        // Unrolled whole, the loop would outgrow the instruction cache.
#pragma unroll(Rows * Groups > 16 ? 1 : 2)
        for (int p = 0; p < Packs; p++) {
            Pack<float> w[4 * Groups];
#pragma unroll
            for (int j = 0; j < 4 * Groups; j++) w[j] = load_pack((&weights.at(across(), p) + (filter + 8 * j) * Packs)->v);
#pragma unroll
            for (int row = 0; row < Rows; row++) {
                Pack<float> x = load_pack((&inputs.at(down() + row % 2 * 4, p) + (pixel + row / 2 * 8) * Packs)->v);
#pragma unroll
                for (int k = 0; k < 4; k++) {
#pragma unroll
                    for (int j = 0; j < 4 * Groups; j++) sum[row * Groups + j / 4][j % 4] += x.v[k] * w[j].v[k];
                }
            }
        }
    }

    // These sums take so long that the formula's parameters can wait until they are needed.
    template <class Formula>
    struct Last {
        const float* learned;
        __device__ Last(const Conv&, int, const float* all) : learned(all) {}
    };

    template <class Formula>
    __device__ void store(const Conv& c, int pixel, int filter, const float* residual, float* out, const Last<Formula>& last) {
        pixel += down();
        // No load comes after a store, so the loads are all in flight together.
#pragma unroll
        for (int i = 0; i < Rows * Groups; i++) {
            int first = first_of(c, filter, i % Groups);
            float others[4] = {};
            if (residual) load_values(others, residual + (min(pixel + i / Groups * 4, c.pixels() - 1) * c.filters + first));
#pragma unroll
            for (int k = 0; k < 4; k++) sum[i][k] = finish<Formula>(sum[i][k], others[k], last.learned, first + k);
        }
#pragma unroll
        for (int i = 0; i < Rows * Groups; i++) {
            int own_pixel = pixel + i / Groups * 4, first = filter + i % Groups * 32 + 4 * across();
            if (own_pixel < c.pixels() && first < c.filters) store_values(out + (own_pixel * c.filters + first), sum[i]);
        }
    }
};
