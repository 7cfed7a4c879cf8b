// The models' layer norm and RMS norm, on the top rung of the layer norm ladder.
//
// A row of `in` starts every `pitch` elements, and holds gridDim.y groups of `cols` that are each
// normalised alone. Without a bias, it is RMS norm.
//
// Launch: as the rung, with the groups along y, and with Shape.Overlap.
#include "layernorm/4_registers.cu"
#include "ptx.cuh"

// With the sizes known, most tests for the row's end cost nothing.
template <typename In, typename Out, bool Centred, int Cols, int Threads, bool Whole>
__global__ void __launch_bounds__(Threads) norm_rows(const In* in, const float* gain, const float* bias, Out* out, int pitch, float eps) {
    __builtin_assume(blockDim.x == Threads && threadIdx.x < Threads);
#pragma unroll 1
    for (int col = threadIdx.x * 16; col < Cols && blockIdx.x < 256; col += Threads * 16) {
        prefetch(gain + col);
        if (Centred) prefetch(bias + col);
    }
    wait_for_previous_kernel();
    let_next_kernel_start();
    in += blockIdx.x * pitch + blockIdx.y * Cols, out += (blockIdx.x * gridDim.y + blockIdx.y) * Cols;
    normalise_row<Centred, Whole>(in, gain, bias, out, Cols, eps);
}
