// A ResNet's first convolution and the max pooling after it, in one kernel.
//
// That convolution has the largest output of the network, and the pooling drops three quarters of it
// at once. Here it never leaves shared memory. A block computes the 15x17 pixels that lie under 7x8
// pooled ones. As in rung 5, it fetches their inputs once, and each tap reads them at an offset.
//
// A pixel of the photo is one pack. The filter has seven rows and moves down two at a time. With Planes, the
// photo is that many planes of floats, as PyTorch has it, and the block makes its own packs.
#include "conv/warp_sums.cuh"
#include "pool/window.cuh"

constexpr int PooledRows = 7, PooledCols = 8, TileRows = 2 * PooledRows + 1, TileCols = 2 * PooledCols + 1;
constexpr int Pixels = 256, Filters = 64, Warps = 4, Threads = 32 * Warps;

// Makes packs of planes of floats. Each holds Run neighbouring pixels. at(i) gives pack i's place in the first
// plane, counted in runs, or -1 for padding. All loads come before the first store, so they travel together.
template <int Planes, int Run, typename T, int Count, class At>
__device__ inline void pack_planes(Pack<T> (&packs)[Count], const float* planes, int plane_length, At at) {
    constexpr int Size = Pack<T>::Size, Turns = (Count - 1) / Threads + 1;
    struct alignas(4 * Run) Neighbours {
        float v[Run];
    } loaded[Turns][Planes] = {};
#pragma unroll
    for (int turn = 0; turn < Turns; turn++) {
        unsigned i = turn * Threads + threadIdx.x;
        int place = at(i);
        if (i >= Count || place < 0) continue;
#pragma unroll
        for (int p = 0; p < Planes; p++) loaded[turn][p] = reinterpret_cast<const Neighbours*>(planes)[p * plane_length + place];
    }
#pragma unroll
    for (int turn = 0; turn < Turns; turn++) {
        float values[Size] = {};
#pragma unroll
        for (int k = 0; k < Run * Planes; k++) values[k / Planes * (Size / Run) + k % Planes] = loaded[turn][k % Planes].v[k / Planes];
        if (unsigned i = turn * Threads + threadIdx.x; i < Count) store_values(packs[i].v, values);
    }
}

template <typename T, int Cols, int StrideX, int Planes = 0, class Formula = Unchanged>
__global__ void __launch_bounds__(Threads)
conv_stem(Conv c, const void* in, const T* weight, const float* bias, T* out, const float* learned) {
    constexpr int Size = Pack<T>::Size, Taps = 7 * Cols, FilterPacks = Filters / Size;
    constexpr int PatchRows = (TileRows - 1) * 2 + 7, PatchCols = (TileCols - 1) * StrideX + Cols;
    constexpr int Depth = (Taps + 1) / 2 * 2;  // the tensor cores take two packs at a time
    using Sums = WarpSums<T, Pixels / Warps, Filters>;
    struct Operands {
        Pack<T> weights[Filters][Depth + 1];  // an odd length spreads a column over all banks
        Pack<T> patch[PatchRows * PatchCols];
    };
    extern __shared__ uint4 memory[];
    Operands& operands = *reinterpret_cast<Operands*>(memory);

    int pooled_height = (c.out_height + 1) / 2, pooled_width = (c.out_width + 1) / 2;
    unsigned across = (pooled_width + PooledCols - 1) / PooledCols, down = (pooled_height + PooledRows - 1) / PooledRows;
    int image = blockIdx.x / across / down, first_filter = blockIdx.y * Filters;
    int top = blockIdx.x / across % down * PooledRows * 2 - 1, left = blockIdx.x % across * PooledCols * 2 - 1;

    // Thousands of blocks want the same weights. Plain loads find them in the L1 cache, which asynchronous copies pass by.
#pragma unroll
    for (int start = 0; start < Filters * Depth; start += Threads) {
        unsigned i = start + threadIdx.x, row = i / Depth, tap = i % Depth, filter = first_filter + Sums::filter_of_row(row);
        store_pack(operands.weights[row][tap].v, tap < Taps && filter < c.filters ? load_pack(weight + (filter * Taps + tap) * Size) : Pack<T>{});
    }
    wait_for_previous_kernel();
    let_next_kernel_start();
    int area = c.height * c.width;
    auto pixel_of = [&](unsigned i) {
        int y = top * 2 - c.pad_y + i / PatchCols, x = left * StrideX - c.pad_x + i % PatchCols;
        return unsigned(y) < c.height && unsigned(x) < c.width ? y * c.width + x : -1;
    };
    if constexpr (Planes > 0) {
        constexpr int Run = 2 / StrideX;
        pack_planes<Planes, Run>(operands.patch, static_cast<const float*>(in) + image * Planes * area * Run, area, pixel_of);
    } else {
#pragma unroll
        for (unsigned i = threadIdx.x; i < PatchRows * PatchCols; i += Threads) {
            copy_async_16(&operands.patch[i], static_cast<const T*>(in) + (image * area + pixel_of(i)) * Size, pixel_of(i) >= 0);
        }
    }
    commit_copies();

    unsigned lane = threadIdx.x % 32, warp_pixel = threadIdx.x / 32 * (Pixels / Warps);
    Pack<T>* corner[Sums::Down];  // under the filter's first tap
#pragma unroll
    for (int i = 0; i < Sums::Down; i++) {
        unsigned pixel = min(warp_pixel + 16 * i + lane % 16, TileRows * TileCols - 1);
        corner[i] = &operands.patch[pixel / TileCols * 2 * PatchCols + pixel % TileCols * StrideX];
    }
    Sums sums;
    sums.start_from(c, first_filter, bias);
    wait_copies<0>();
    __syncthreads();
    auto offset_of = [](int tap) { return tap / Cols * PatchCols + tap % Cols; };
#pragma unroll
    for (int tap = 0; tap < Depth; tap += 2) {
        // A tap past the last has weights of zero, and reads the last one's input again.
        int offset = offset_of(tap) + lane / 16 * (tap + 1 < Taps ? offset_of(tap + 1) - offset_of(tap) : 0);
        sums.add_two_packs([&](int i) { return corner[i] + offset; },
                           [&](int j) { return &operands.weights[16 * j + lane / 16 * 8 + lane % 8][tap + lane / 8 % 2]; });
    }

    // The results take the operands' place. Odd pixels swap their halves, so that two fill all banks.
    auto result = [&](unsigned pixel, unsigned pack) { return reinterpret_cast<T*>(memory + pixel * FilterPacks + (pack ^ pixel % 2 * 4)); };
    typename Sums::template Last<Formula> last(c, first_filter, learned);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < Sums::Rows * Sums::Groups; i++) {
        int row = i / Sums::Groups, group = i % Sums::Groups;
        float values[Size];
#pragma unroll
        for (int k = 0; k < Size; k++) values[k] = last(sums.at(row, group, k), 0.0f, group, k);
        store_values(result(warp_pixel + 8 * row + lane / 4, 4 * group + lane % 4), values);
    }
    __syncthreads();

    for (unsigned i = threadIdx.x; i < PooledRows * PooledCols * FilterPacks; i += Threads) {
        int pack = i % FilterPacks, filter = first_filter + pack * Size;
        int y = top + 1 + i / FilterPacks / PooledCols * 2, x = left + 1 + i / FilterPacks % PooledCols * 2;
        if (y >= c.out_height || x >= c.out_width || filter >= c.filters) continue;
        auto read = [&](int row, int col) { return load_pack(result((row - top) * TileCols + col - left, pack)); };
        store_pack(out + (((image * pooled_height + y / 2) * pooled_width + x / 2) * c.filters + filter),
                   largest_around<T>(y, x, c.out_height, c.out_width, read));
    }
}
