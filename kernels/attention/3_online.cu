// Rung 3: one pass, with an online softmax.
//
// Rung 2 cannot ask for a value before it has seen every key, because it needs the largest score.
// Here each warp weighs by the largest score that it has seen so far, and scales its sums down when
// a larger one comes. Keys and values are then loaded together, Batch of them at a time, and no
// score is stored, so the text may be of any length.
//
// Launch: a block of 32 * Warps threads per head.
#pragma once
#include "attention/2_teams.cu"
#include "ptx.cuh"

template <typename T, int HeadSize, int Warps, int Batch>
struct OnlineAttention : Teams<T, HeadSize, Warps> {
    using Team = Teams<T, HeadSize, Warps>;
    static constexpr int InWarp = 32 / Team::Lanes;                     // teams
    static constexpr int Run = Batch * InWarp, Step = Warps * Run;  // positions that a warp and the block take at once
    static_assert(HeadSize <= 32 * Warps, "a thread for each value of the result");
    float query[Team::Size], mixed[Team::Size] = {}, largest = Lowest, sum = 0.0f;
    Pack<T> key[Batch], value[Batch];

    // A warp takes a run of positions, so in a short text most warps have none, and take no turns from the others.
    __device__ static int start() { return threadIdx.x / 32 * Run; }
    __device__ int position(int first, int b) const { return first + b * InWarp + this->own % InWarp; }

    // Loads the team's keys and values of the run from `first` on, with zeros from `end` on.
    __device__ void fetch(const T* keys, const T* values, int width, int first, int end) {
#pragma unroll
        for (int b = 0; b < Batch; b++) {
            int p = position(first, b), col = p < end ? this->col : HeadSize;
            key[b] = load_from_row<HeadSize>(keys + p * width, col);
            value[b] = load_from_row<HeadSize>(values + p * width, col);
        }
    }

    // Takes in what was fetched. score(product, position) gives the score of a key.
    template <class Score>
    __device__ void add(int first, int end, Score score) {
        float scores[Batch], new_largest = largest;
#pragma unroll
        for (int b = 0; b < Batch; b++) {
            scores[b] = score(Team::dot(query, key[b]), min(position(first, b), end - 1));
            if (position(first, b) >= end) scores[b] = __uint_as_float(0xff800000);  // minus infinity
            new_largest = fmaxf(new_largest, scores[b]);
        }
#pragma unroll
        for (int gap = Team::Lanes; gap < 32; gap *= 2) new_largest = fmaxf(new_largest, __shfl_xor_sync(0xffffffff, new_largest, gap));
        float factor = fast_exp(largest - new_largest);
        largest = new_largest, sum *= factor;
#pragma unroll
        for (int i = 0; i < Team::Size; i++) mixed[i] *= factor;
#pragma unroll
        for (int b = 0; b < Batch; b++) {
            float weight = fast_exp(scores[b] - largest);
            sum += weight;
#pragma unroll
            for (int i = 0; i < Team::Size; i++) mixed[i] += weight * float(value[b].v[i]);
        }
    }

    // The warps' sums can be added once all are scaled by the same largest score. They are taken in fours, as far as
    // any had work.
    __device__ void finish(float* out, int positions) {
        __shared__ __align__(16) float mixed_of[Warps][Team::Lanes * Team::Size], sum_of[Warps], largest_of[Warps];
        int warp = threadIdx.x / 32;
        if (warp / 4 * 4 * Run < positions) this->add_up_teams(mixed, sum, mixed_of[warp]);
        if (threadIdx.x % 32 == 0) sum_of[warp] = sum, largest_of[warp] = largest;
        __syncthreads();
        if (int i = threadIdx.x; i < HeadSize) {
            float all = Lowest, all_mixed = 0.0f, all_sum = 0.0f;
#pragma unroll
            for (int w = 0; w < Warps; w++) all = fmaxf(all, largest_of[w]);
#pragma unroll
            for (int w = 0; w < Warps; w++) {
                if (w % 4 == 0 && w * Run >= positions) break;
                float factor = fast_exp(largest_of[w] - all);
                all_mixed += factor * mixed_of[w][i], all_sum += factor * sum_of[w];
            }
            out[i] = __fdividef(all_mixed, all_sum);
        }
    }
};

template <typename T, int HeadSize, int Warps, int Batch>
__global__ void __launch_bounds__(32 * Warps)
attention_online(const float* qkv, T* keys, T* values, float* out, const int* past, int heads, float scale) {
    int width = heads * HeadSize, head = blockIdx.x * HeadSize, positions = *past + 1;
    qkv += head, keys += head, values += head, out += head;
    remember<HeadSize>(qkv, keys, values, *past, width);
    __syncthreads();

    OnlineAttention<T, HeadSize, Warps, Batch> a;
    load_floats<HeadSize>(a.query, qkv, a.col);
    for (int first = a.start(); first < positions; first += a.Step) {
        a.fetch(keys, values, width, first, positions);
        a.add(first, positions, [&](float product, int) { return scale * product; });
    }
    a.finish(out, positions);
}
