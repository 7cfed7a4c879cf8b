// A warp's Pixels x Filters outputs, summed on the tensor cores.
//
// Counted in bytes, the instructions for half and for tf32 take the same shapes: 16 pixels and
// 8 filters, each 32 bytes deep. So one piece of code serves both.
#pragma once
#include "conv/gather.cuh"

template <typename T, int Pixels, int Filters>
struct WarpSums {
    static constexpr int Down = Pixels / 16, Across = Filters / 8, Size = Pack<T>::Size;
    static constexpr bool InBackground = false;  // the sums are there when add returns
    static_assert(Pixels % 16 == 0 && Filters % 32 == 0, "whole instructions, and whole packs for each lane");
    float sum[Down * Across][4] = {};

    // The tensor cores leave each lane two columns of every eight. With the filters put into the tile
    // in this order, a lane's columns are neighbours in `out`, and it can store 16 bytes at once.
    __device__ static unsigned filter_of_row(unsigned row) {
        unsigned group = row / (4 * Size), block = row % (4 * Size) / 8, lane = row % 8 / 2;
        return (group * 4 + lane) * Size + block * 2 + row % 2;
    }

    // So a lane holds Groups packs of filters, 4 * Size apart, for each of Rows pixels, 8 apart.
    static constexpr int Groups = Filters / (4 * Size), Rows = Pixels / 8;
    __device__ float& at(int row, int group, int k) { return sum[row / 2 * Across + (group * Size + k) / 2][row % 2 * 2 + k % 2]; }

    // Starting from the bias instead of zero saves adding it later.
    __device__ void start_from(const Conv& c, int filter, const float* bias, const float* second_bias = nullptr) {
        if (!bias && !second_bias) return;
#pragma unroll
        for (int group = 0; group < Groups; group++) {
            int first = min(filter + (group * 4 + int(threadIdx.x % 4)) * Size, c.filters - Size);
#pragma unroll
            for (int k = 0; k < Size; k++) {
                auto of = [&](const float* all) { return all ? load_pack(all + first + k / 4 * 4).v[k % 4] : 0.0f; };
                float value = second_bias ? of(bias) + of(second_bias) : of(bias);
#pragma unroll
                for (int row = 0; row < Rows; row++) at(row, group, k) = value;
            }
        }
    }

    // Adds products that are two packs deep. Each lane says where one pack lies in shared memory:
    //   input(i)   that of pixel 16 * i + lane % 16; the second pack if lane >= 16
    //   weight(j)  that of filter row 16 * j + lane / 16 * 8 + lane % 8; the second if lane % 16 >= 8
    template <typename Input, typename Weight>
    __device__ void add_two_packs(Input input, Weight weight) {
        unsigned a[Down][4], b[Across / 2][4];
#pragma unroll
        for (int i = 0; i < Down; i++) load_matrix_x4(a[i], input(i));
#pragma unroll
        for (int j = 0; j < Across / 2; j++) load_matrix_x4(b[j], weight(j));
#pragma unroll
        for (int i = 0; i < Down; i++) {
#pragma unroll
            for (int j = 0; j < Across; j++) {
                unsigned b0 = b[j / 2][j % 2 * 2], b1 = b[j / 2][j % 2 * 2 + 1];
                if constexpr (sizeof(T) == 2) mma_16x8x16(sum[i * Across + j], a[i], b0, b1);
                else mma_16x8x8_tf32(sum[i * Across + j], a[i], b0, b1);
            }
        }
    }

    // Adds the product of a tile of weights, from row `filter` on, and of the pixels whose packs
    // input(i, column) finds.
    template <typename Input, int TileFilters, int Packs>
    __device__ void add(Input input, Tile<T, TileFilters, Packs>& weights, int filter) {
        unsigned lane = threadIdx.x % 32;
#pragma unroll
        for (int p = 0; p < Packs; p += 2) {
            Pack<T>* first = &weights.at(lane / 16 * 8 + lane % 8, p + lane / 8 % 2) + filter * Packs;
            add_two_packs([&](int i) { return input(i, p + lane / 16); }, [&](int j) { return first + j * 16 * Packs; });
        }
    }

    // The same, with the pixels in the rows of a tile, from `pixel` on.
    template <int TilePixels, int TileFilters, int Packs>
    __device__ void add(Tile<T, TilePixels, Packs>& inputs, int pixel, Tile<T, TileFilters, Packs>& weights, int filter) {
        add([&](int i, unsigned col) { return &inputs.at(threadIdx.x % 16, col) + (pixel + i * 16) * Packs; }, weights, filter);
    }

    // A formula with its parameters for the lane's filters. Making it early hides the time that they take to load.
    template <class Formula>
    struct Last {
        int first[Groups];
        float learned[Groups][Formula::Learned ? Size * Formula::Learned : 1];

        __device__ Last(const Conv& c, int filter, const float* all) {
#pragma unroll
            for (int group = 0; group < Groups; group++) {
                first[group] = min(filter + (group * 4 + int(threadIdx.x % 4)) * Size, c.filters - Size);
                if constexpr (Formula::Learned > 0) load_values(learned[group], all + first[group] * Formula::Learned);
            }
        }

        __device__ float operator()(float x, float other, int group, int k) const {
            return Formula::apply(x, other, &learned[group][k * Formula::Learned], first[group] + k);
        }
    };

    // Finishes the sums and writes them to `out`, from `pixel` and `filter` on.
    template <class Formula, typename Out>
    __device__ void store(const Conv& c, int pixel, int filter, const Out* residual, Out* out, const Last<Formula>& last) {
        pixel += threadIdx.x % 32 / 4;
        filter += threadIdx.x % 4 * Size;
        // No load comes after a store, so the loads are all in flight together. Beyond the edge, they
        // read the last pixel or filter again, which needs no branch.
        if (residual) {
#pragma unroll
            for (int i = 0; i < Rows * Groups; i++) {
                int row = i / Groups, group = i % Groups;
                float others[Size];
                load_values(others, residual + (min(pixel + 8 * row, c.pixels() - 1) * c.filters + last.first[group]));
#pragma unroll
                for (int k = 0; k < Size; k++) {
                    float& x = at(row, group, k);
                    x = Formula::TakesOther ? last(x, others[k], group, k) : x + others[k];
                }
            }
        }
#pragma unroll
        for (int row = 0; row < Rows; row++, pixel += 8) {
            if (pixel >= c.pixels()) return;
            Out* line = out + (pixel * c.filters + filter);
#pragma unroll
            for (int group = 0; group < Groups; group++) {
                float values[Size];
#pragma unroll
                for (int k = 0; k < Size; k++) values[k] = Formula::TakesOther ? at(row, group, k) : last(at(row, group, k), 0.0f, group, k);
                if (filter + group * 4 * Size < c.filters) store_values(line + group * 4 * Size, values);
            }
        }
    }
};
