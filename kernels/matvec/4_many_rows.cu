// Rung 4: keep the vector in registers, and use it for many rows.
//
// Rung 3 reads the whole vector again for each row, which in fp16 is twice the bytes of the row
// itself. Here a block spans the columns. Each thread loads its part of the vector once, and then
// the same columns of Rows rows at a time.
//
// Launch: blocks of 32 * Warps threads, as many as there are groups of Rows rows, or fewer.
#pragma once
#include "row.cuh"

// Every thread of the block must call. Thread r, for r below Rows, gets the total of all threads' sums[r].
template <int Warps, int Rows>
__device__ inline float add_up_rows(float (&sums)[Rows]) {
    static_assert(Rows <= 32 && (Rows & (Rows - 1)) == 0, "a lane for each row, found by halving");
    // Adding up each row alone would take five shuffles a row. Instead two lanes split the rows
    // between them, so each step halves the sums that a lane has left.
#pragma unroll
    for (int gap = 1; gap < Rows; gap *= 2) {
        bool odd = threadIdx.x & gap;
#pragma unroll
        for (int r = 0; r < Rows; r += 2 * gap) {
            float kept = odd ? sums[r + gap] : sums[r], given = odd ? sums[r] : sums[r + gap];
            sums[r] = kept + __shfl_xor_sync(0xffffffff, given, gap);
        }
    }
    float sum = sums[0];
#pragma unroll
    for (int gap = Rows; gap < 32; gap *= 2) sum += __shfl_xor_sync(0xffffffff, sum, gap);
    if constexpr (Warps > 1) {
        __shared__ float of_warp[Warps][Rows];
        __syncthreads();  // the last call's sums have been read
        if (threadIdx.x % 32 < Rows) of_warp[threadIdx.x / 32][threadIdx.x % 32] = sum;
        __syncthreads();
        if (threadIdx.x < Rows) {
#pragma unroll
            for (int w = 1; w < Warps; w++) sum += of_warp[w][threadIdx.x];
        }
    }
    return sum;
}

// What one thread holds of Rows rows of a matrix. With Several, the block has more than one group of Warps warps.
template <typename T, int Cols, int Warps, int Rows, bool Several = false>
struct RowGroup {
    static constexpr int Size = Pack<T>::Size, Threads = 32 * Warps, Packs = (Cols - 1) / (Threads * Size) + 1;
    Pack<T> weights[Rows][Packs];

    __device__ static int column(int pack, int i = 0) { return (pack * Threads + (Several ? threadIdx.x % Threads : threadIdx.x)) * Size + i; }

    // The same columns of a vector.
    struct Vector {
        float v[Packs][Size];
        __device__ void load(const float* from) {
#pragma unroll
            for (int p = 0; p < Packs; p++) load_floats<Cols>(v[p], from, column(p));
        }
    };
    using Operand = const Vector&;  // the form in which times takes it

    // Loads Count rows from `first` on, as the group's rows from At on. Rows past the end repeat the
    // last one, and nobody stores their sums.
    template <int At = 0, int Count = Rows>
    __device__ void load(const T* matrix, int first, int rows) {
#pragma unroll
        for (int r = 0; r < Count; r++) {
#pragma unroll
            for (int p = 0; p < Packs; p++) weights[At + r][p] = load_from_row<Cols>(matrix + min(first + r, rows - 1) * Cols, column(p));
        }
    }

    // Every thread must call. Thread r, for r below Rows, gets the product of row r and x. If Summed is 1,
    // lane r of each warp gets that warp's part of it.
    template <int Summed = Warps>
    __device__ float times(Operand x) const {
        float sums[Rows] = {};
#pragma unroll
        for (int r = 0; r < Rows; r++) {
#pragma unroll
            for (int i = 0; i < Packs * Size; i++) sums[r] += float(weights[r][i / Size].v[i % Size]) * x.v[i / Size][i % Size];
        }
        return add_up_rows<Summed>(sums);
    }
};

// The 1 lets a block have many registers. Without it the compiler saves them, by loading a few rows at a time.
template <typename T, int Cols, int Warps, int Rows>
__global__ void __launch_bounds__(32 * Warps, 1) matvec_many_rows(const T* matrix, const float* in, float* out, int rows) {
    using Group = RowGroup<T, Cols, Warps, Rows>;
    typename Group::Vector x;
    x.load(in);
    for (int first = blockIdx.x * Rows; first < rows; first += gridDim.x * Rows) {
        Group group;
        group.load(matrix, first, rows);
        float sum = group.times(x);
        if (threadIdx.x < Rows && first + threadIdx.x < rows) out[first + threadIdx.x] = sum;
    }
}
