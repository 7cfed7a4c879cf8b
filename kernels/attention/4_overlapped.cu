// Rung 4: load the cache before the query exists.
//
// Rung 3 makes three trips to memory in a row: it stores the new key and value, reads the position,
// and reads the cache. But the position and the earlier tokens are known since the last step. Here
// they are asked for first, from compute capability 9.0 on perhaps while earlier kernels still run,
// and the new token joins them in registers. The models run it as a link of chain/.
//
// It also does what Llama needs: a `group` of query heads shares one head of the cache, and with Rotates
// the query and the key are normalised and turned on the way in.
//
// Launch: as rung 3, with Shape.Overlap. Between the kernels that wrote *past and the cache and this
// one, there must be a kernel that was launched without it.
#pragma once
#include "attention/3_online.cu"
#include "attention/rotation.cuh"
#include "formula/formula.cuh"
#include "ptx.cuh"

struct Rotary {
    const float *frequencies, *query_gain, *key_gain;  // the gains may be null
    float query_eps, key_eps;
};

// One of the heads. query, key, value and out are that head's, and the first three are there once wait returns.
template <typename T, int HeadSize, int Warps, int Batch, class Score, bool Rotates, class Wait>
__device__ inline void attend(int head, int heads, Wait wait, const float* query, const float* key, const float* value, T* keys, T* values,
                              float* out, int newest, int group, float scale, const float* learned, const Rotary& rotary) {
    using Attention = OnlineAttention<T, HeadSize, Warps, Batch>;
    int width = heads / group * HeadSize;
    keys += head / group * HeadSize, values += head / group * HeadSize;
    Attention a = {};
    int first = a.start();
    if (first <= newest) a.fetch(keys, values, width, first, newest);
    // The last two warps have the least else to do.
    int from_end = 32 * Warps - 1 - threadIdx.x;
    Rotation<HeadSize> rotation = {};
    if (Rotates && from_end < 64) rotation.aim(rotary.frequencies, newest);

    wait();
    if constexpr (Rotates) {
        __shared__ __align__(16) float turned_query[HeadSize], turned_key[HeadSize];
        if (from_end < 32) rotation.turn(query, turned_query, rotary.query_gain, rotary.query_eps);
        else if (from_end < 64) rotation.turn(key, turned_key, rotary.key_gain, rotary.key_eps);
        __syncthreads();
        query = turned_query, key = turned_key;
    }
    // One head of the group adds the token to the cache.
    if (int i = from_end; i < HeadSize && head % group == 0) keys[newest * width + i] = T(key[i]), values[newest * width + i] = T(value[i]);

    auto score = [&](float product, int position) { return Score::template apply<false>(scale * product, head, newest, position, learned); };
    if (first <= newest) load_floats<HeadSize>(a.query, query, a.col);
    while (first <= newest) {
        if (newest < first + Attention::Run) {
            float new_key[Attention::Size], new_value[Attention::Size];
            load_floats<HeadSize>(new_key, key, a.col);
            load_floats<HeadSize>(new_value, value, a.col);
#pragma unroll
            for (int b = 0; b < Batch; b++) {
                if (a.position(first, b) == newest) a.key[b] = to_pack(new_key), a.value[b] = to_pack(new_value);
            }
        }
        a.add(first, newest + 1, score);
        if ((first += Attention::Step) <= newest) a.fetch(keys, values, width, first, newest);
    }
    a.finish(out, newest + 1);
}

template <typename T, int HeadSize, int Warps, int Batch, class Score = PlainScore, bool Rotates = false>
__global__ void __launch_bounds__(32 * Warps)
attention_overlapped(const float* query, const float* key, const float* value, T* keys, T* values, float* out, const int* past,
                     int group, float scale, const float* learned, Rotary rotary) {
    let_next_kernel_start();
    int own = blockIdx.x * HeadSize, shared = blockIdx.x / group * HeadSize;
    attend<T, HeadSize, Warps, Batch, Score, Rotates>(blockIdx.x, gridDim.x, [] { wait_for_previous_kernel(); }, query + own, key + shared,
                                                      value + shared, keys, values, out + own, *past, group, scale, learned, rotary);
}
