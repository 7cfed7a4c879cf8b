// A product's vector, on its way from other blocks to this one's shared memory, with any norm of it.
#pragma once
#include "chain/link.cuh"

enum Norm { NoNorm, RmsNorm, LayerNorm };

// The block's last Warps warps do it, and each thread holds Held fours of it.
template <int Cols, Norm Kind, int Held>
struct Gather {
    static constexpr int Fours = Cols / 4, Warps = (Fours - 1) / (32 * Held) + 1;
    float x[Held][4] = {};
    bool works = own() >= 0;

    __device__ static int own() { return int(threadIdx.x) - (BlockThreads - 32 * Warps); }
    __device__ static int place(int h) { return h * 32 * Warps + own(); }
    __device__ static bool inside(int h) { return Fours == 32 * Warps * Held || place(h) < Fours; }

    // What a warp knows of its part of the vector: its mean, and the sum of the squares about that. For an RMS
    // norm the mean counts as zero.
    __device__ static float2& of_warp(int warp) {
        __shared__ __align__(16) float2 all[Warps];
        return all[warp];
    }

    __device__ static float count(int warp) {
        int fours = 0;
        for (int h = 0; h < Held; h++) fours += min(max(Fours - 32 * (h * Warps + warp), 0), 32);
        return 4 * fours;
    }

    // Summing about a value near the mean takes one round of shuffles, and loses next to nothing to cancellation.
    __device__ void measure() {
        if (!works) return;
        float near = Kind == LayerNorm ? __shfl_sync(0xffffffff, 0.25f * ((x[0][0] + x[0][1]) + (x[0][2] + x[0][3])), 0) : 0.0f;
        float sum = 0.0f, squares = 0.0f;
#pragma unroll
        for (int i = 0; i < 4 * Held; i++) {
            float off = inside(i / 4) ? x[i / 4][i % 4] - near : 0.0f;
            sum += off, squares += off * off;
        }
        squares = across_warp(squares, Plus());
        sum = Kind == LayerNorm ? across_warp(sum, Plus()) : 0.0f;
        float off = __fdividef(sum, Fours == 32 * Warps * Held ? 128 * Held : count(own() / 32));
        if (threadIdx.x % 32 == 0) of_warp(own() / 32) = make_float2(near + off, squares - off * sum);
    }

    // After a barrier, gives the whole vector's mean and the norm's scale.
    __device__ float2 moments(const Link& l) const {
        float mean = 0.0f, squares = 0.0f;
#pragma unroll
        for (int w = 0; w < Warps; w++) mean += Kind == LayerNorm ? count(w) / Cols * of_warp(w).x : 0.0f, squares += of_warp(w).y;
#pragma unroll
        for (int w = 0; w < Warps && Kind == LayerNorm; w++) squares += count(w) * (of_warp(w).x - mean) * (of_warp(w).x - mean);
        return make_float2(mean, rsqrtf(squares * (1.0f / Cols) + l.number));
    }

    __device__ void wait(const float4* in) {
        float4 v[Held] = {};
        // No value can have come yet, and looking for them would slow the stores that bring them.
        constexpr unsigned Pause = 450;  // clock cycles
        for (unsigned start = clock(); unsigned(clock()) - start < Pause;) {}
#pragma unroll
        for (int h = 0; h < Held; h++) {
            if (inside(h)) v[h] = peek(in + place(h));
        }
        // Looking at all that is missing again, before waiting for any of it, keeps the trips side by side.
        for (int tries = 0;; tries++) {
            bool all = true;
#pragma unroll
            for (int h = 0; h < Held; h++) {
                if (missing(v[h])) v[h] = peek(in + place(h)), all = false;
            }
            if (all) break;
            if (tries == MostTries) __trap();
        }
#pragma unroll
        for (int h = 0; h < Held; h++) x[h][0] = v[h].x, x[h][1] = v[h].y, x[h][2] = v[h].z, x[h][3] = v[h].w;
    }

    // Every thread must call. An RMS norm's scale is left out: it can as well multiply the rows' sums, and so hold nothing up.
    __device__ void into(float* vector, const Link& l) {
        float gain[Held][4] = {}, shift[Held][4] = {};
        if (works) {
#pragma unroll
            for (int h = 0; h < Held; h++) {
                if (Kind != NoNorm && inside(h)) load_values(gain[h], in_global(l.product.gain) + 4 * place(h));
                if (Kind == LayerNorm && inside(h)) load_values(shift[h], in_global(l.product.shift) + 4 * place(h));
            }
            wait(reinterpret_cast<const float4*>(l.in));
        }
        float2 m = make_float2(0.0f, 1.0f);
        if constexpr (Kind == LayerNorm) {
            measure();
            __syncthreads();
            if (works) m = moments(l);
        }
#pragma unroll
        for (int h = 0; h < Held; h++) {
            float values[4];
#pragma unroll
            for (int i = 0; i < 4; i++) values[i] = Kind == NoNorm ? x[h][i] : (x[h][i] - m.x) * m.y * gain[h][i] + shift[h][i];
            if (works && inside(h)) store_values(vector + 4 * place(h), values);
        }
        __syncthreads();
        if constexpr (Kind == RmsNorm) measure();
    }
};
