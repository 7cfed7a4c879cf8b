// Rung 6: load the weights before the input exists.
//
// Rung 5 waits for the previous layer, then for its vector, then for its weights, and memory idles
// most of the time. But weights do not depend on any layer. Here they are asked for first. From
// compute capability 9.0 on, the kernel may even start while earlier ones run, and have its weights in
// registers by the time its input is ready. The models run it alone for a few tokens,
// and as a link of chain/ for one.
//
// In a Gated layer, the formula's `other` is the product of a second matrix with the same vector. Half
// of a group's rows then come from each matrix, and a shuffle brings each pair of sums together.
//
// Launch: as rung 5, with Shape.Overlap. Each row of the grid takes another vector.
#pragma once
#include "matvec/5_fused.cu"
#include "ptx.cuh"

template <typename T, int Cols, int Warps, int Rows, class Formula = Unchanged, bool Gated = false>
__global__ void __launch_bounds__(32 * Warps)
matvec_overlapped(const T* matrix, const float* in, float* out, int rows, const float* gain, const float* shift, float eps,
                  const float* bias, const float* other, const float* learned, const T* second_matrix, const float* second_bias) {
    using Group = RowGroup<T, Cols, Warps, Rows>;
    constexpr int Outputs = Gated ? Rows / 2 : Rows;
    Group group;
    typename Group::Vector x, gains, shifts = {};
    int first = blockIdx.x * Outputs;
    auto row = [&] { return first + threadIdx.x % Outputs; };
    auto stores = [&] { return threadIdx.x < Outputs && row() < rows; };
    auto load_other = [&] { return other && stores() ? other[blockIdx.y * rows + row()] : 0.0f; };
    auto load_weights = [&] {
        group.template load<0, Outputs>(matrix, first, rows);
        if constexpr (Gated) group.template load<Outputs, Outputs>(second_matrix, first, rows);
        const float* biases = Gated && threadIdx.x >= Outputs ? second_bias : bias;
        return biases && threadIdx.x < Rows && row() < rows ? biases[row()] : 0.0f;
    };

    let_next_kernel_start();
    float own_bias = load_weights();
    if (gain) gains.load(gain);
    if (shift) shifts.load(shift);

    wait_for_previous_kernel();
    x.load(in + blockIdx.y * Cols);
    float own_other = load_other();
    if (gain) normalise<Group, Cols>(x, gains, shifts, shift, eps);
    typename Group::Operand operand = x;
    while (true) {
        float sum = group.times(operand) + own_bias;
        if constexpr (Gated) own_other = __shfl_down_sync(0xffffffff, sum, Outputs);
        if (stores()) out[blockIdx.y * rows + row()] = finish<Formula>(sum, own_other, learned, row());
        first += gridDim.x * Outputs;
        if (first >= rows) return;
        own_bias = load_weights(), own_other = load_other();
    }
}
