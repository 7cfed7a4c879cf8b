// What every rung of the convolution shares: its sizes, and the work fused onto its end.
//
//   in        [batch][height][width][channels]
//   weight    [filters][rows][cols][channels]
//   out       [batch][out_height][out_width][filters], and residual likewise
//
// Channels come last, so the values under one tap of the filter lie side by side. Both `channels`
// and `filters` are multiples of Pack<T>::Size. A linear layer is a convolution of size 1.
//
// Stock PyTorch runs batch norm, the residual sum and ReLU as three more kernels, each a trip
// through memory. Here batch norm is folded into the weights and the bias on loading. The residual
// and a Formula, such as ReLU, are applied while the sum is still in a register. bias and residual may be null.
#pragma once
#include "formula/formula.cuh"
#include "pack.cuh"
#include "ptx.cuh"

struct Conv {
    int batch, height, width, channels;
    int filters, rows, cols;
    int stride_y, stride_x, pad_y, pad_x;
    int out_height, out_width;

    // As a matrix product, out is pixels x filters, and each element is a sum of `depth` products.
    __device__ int pixels() const { return batch * out_height * out_width; }
    __device__ int depth() const { return rows * cols * channels; }

    // Blocks of the next kernel that start early take whatever places are free, and so may crowd on some
    // multiprocessors. Only a layer of a few microseconds gains more by the head start than that costs.
    __device__ bool is_small() const { return float(pixels()) * filters * depth() < 1e9f; }
};

// A second convolution with the same outputs, which are added to the first's: the shortcut of a residual
// block. As further terms of the same sums, its outputs are never written and read back.
template <typename T>
struct Shortcut {
    Conv c;
    const T *in, *weight;
    const float* bias;
};
