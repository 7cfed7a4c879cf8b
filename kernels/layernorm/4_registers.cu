// Rung 4: keep the row in registers.
//
// Rung 3 still reads the row twice. A block's registers can hold a row of thousands of elements,
// so it is read once and written once, which is all that a copy does. Passes over registers cost
// next to nothing, so the plain formulas of rung 2 come back. Only the part of a very long row
// that does not fit is read again.
//
// Launch: a block per row, of whole warps; best with a thread per 4 * Held elements.
#include "reduce/block.cuh"
#include "vectors.cuh"

constexpr int Held = 4;  // vectors of four that a thread keeps

// The block normalises one row, for any kernel to call. Without Centred the mean counts as zero and
// there is no bias, which is RMS norm. Whole is as in vectors.cuh.
template <bool Centred, bool Whole = false, typename In, typename Out>
__device__ inline void normalise_row(const In* in, const float* gain, const float* bias, Out* out, int cols, float eps) {
    int rest = Held * 4 * blockDim.x + threadIdx.x;  // this thread's first element beyond the held part

    float4 v[Held];
#pragma unroll
    for (int i = 0; i < Held; i++) {
        int c = (i * blockDim.x + threadIdx.x) * 4;
        v[i] = load4<Whole>(in + c, cols - c);
    }

    float sum = 0.0f;
#pragma unroll
    for (int i = 0; i < Held; i++) sum += (v[i].x + v[i].y) + (v[i].z + v[i].w);
    for (int c = rest; c < cols; c += blockDim.x) sum += float(in[c]);
    float mean = Centred ? block_sum(sum) / cols : 0.0f;

    float squares = 0.0f;
#pragma unroll
    for (int i = 0; i < Held; i++) {
        // The zeros that stand in past the end of the row must stay zeros, or they would count.
        int left = cols - (i * blockDim.x + threadIdx.x) * 4;
        v[i] = make_float4(left > 0 ? v[i].x - mean : 0.0f, left > 1 ? v[i].y - mean : 0.0f,
                           left > 2 ? v[i].z - mean : 0.0f, left > 3 ? v[i].w - mean : 0.0f);
        squares += v[i].x * v[i].x + v[i].y * v[i].y + v[i].z * v[i].z + v[i].w * v[i].w;
    }
    for (int c = rest; c < cols; c += blockDim.x) squares += (float(in[c]) - mean) * (float(in[c]) - mean);
    float scale = rsqrtf(block_sum(squares) / cols + eps);

#pragma unroll
    for (int i = 0; i < Held; i++) {
        int c = (i * blockDim.x + threadIdx.x) * 4;
        float4 g = load4<Whole>(gain + c, cols - c), b = load4<Whole>(bias + c, Centred ? cols - c : 0);
        store4<Whole>(out + c, cols - c, make_float4(v[i].x * scale * g.x + b.x, v[i].y * scale * g.y + b.y,
                                                     v[i].z * scale * g.z + b.z, v[i].w * scale * g.w + b.w));
    }
    for (int c = rest; c < cols; c += blockDim.x) out[c] = (float(in[c]) - mean) * scale * gain[c] + (Centred ? bias[c] : 0.0f);
}

__global__ void __launch_bounds__(1024)
layernorm_registers(const float* __restrict__ in, const float* __restrict__ gain, const float* __restrict__ bias,
                    float* __restrict__ out, int rows, int cols, float eps) {
    normalise_row<true>(in + blockIdx.x * cols, gain, bias, out + blockIdx.x * cols, cols, eps);
}
