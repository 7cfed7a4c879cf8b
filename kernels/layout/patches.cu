// Cuts photos, [batch][channels][height][width], into square patches, and lays each out as one row,
// [channels][side][side]. A vision transformer's first layer is then an ordinary linear one.
//
// Launch: a thread per Run values of out, where Run is 4 if that divides Side and else 1, with Shape.Overlap.
#include "ptx.cuh"
#include "vectors.cuh"

template <typename T, int Side, int Run>
__global__ void cut_patches(const float* in, T* out, int n, int channels, int height, int width) {
    unsigned i = (blockIdx.x * blockDim.x + threadIdx.x) * Run, across = width / Side, down = height / Side;
    unsigned plane = i / (Side * Side), patch = plane / channels, line = patch / across;
    unsigned x = patch % across * Side + i % Side, y = line % down * Side + i / Side % Side;
    wait_for_previous_kernel();
    let_next_kernel_start();
    if (i >= n) return;
    in += ((line / down * channels + plane % channels) * height + y) * width + x;
    if constexpr (Run == 4) store4(out + i, 4, load4(in, 4));
    else out[i] = T(*in);
}
