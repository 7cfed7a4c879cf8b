// Rung 2: a team of lanes for each position.
//
// In rung 1 each thread walks along a key of its own, so a warp's loads are scattered, and only
// HeadSize threads sum the values, one position at a time. Here a few neighbouring lanes read a key
// or a value together, a pack each, and all the block's teams work on different positions.
//
// Launch: a block of 32 * Warps threads per head, with a float of shared memory per position.
#pragma once
#include "attention/cache.cuh"
#include "reduce/block.cuh"
#include "row.cuh"

__host__ __device__ constexpr int power_of_two_from(int n) { return n <= 1 ? 1 : 2 * power_of_two_from((n + 1) / 2); }

template <typename T, int HeadSize, int Warps>
struct Teams {
    static constexpr int Size = Pack<T>::Size, Lanes = power_of_two_from((HeadSize - 1) / Size + 1), Count = 32 * Warps / Lanes;
    static_assert(Lanes <= 32, "a team fits in a warp");
    int own = threadIdx.x / Lanes, col = threadIdx.x % Lanes * Size;

    __device__ Pack<T> load(const T* row) const { return load_from_row<HeadSize>(row, col); }

    // Every lane of the warp must call, and gets its team's answer.
    __device__ static float dot(const float (&query)[Size], const Pack<T>& key) {
        float sum = 0.0f;
#pragma unroll
        for (int i = 0; i < Size; i++) sum += query[i] * float(key.v[i]);
#pragma unroll
        for (int gap = 1; gap < Lanes; gap *= 2) sum += __shfl_xor_sync(0xffffffff, sum, gap);
        return sum;
    }

    // Adds up the mixtures of values of a warp's teams, into `to`, and their sums of weights.
    __device__ void add_up_teams(float (&mixed)[Size], float& sum, float* to) const {
#pragma unroll
        for (int gap = Lanes; gap < 32; gap *= 2) {
            sum += __shfl_xor_sync(0xffffffff, sum, gap);
#pragma unroll
            for (int i = 0; i < Size; i++) mixed[i] += __shfl_xor_sync(0xffffffff, mixed[i], gap);
        }
        if (threadIdx.x % 32 < Lanes) store_values(to + col, mixed);
    }

    // Does so for the whole block, and stores the one over the other.
    __device__ void store(float (&mixed)[Size], float sum, float* out) const {
        __shared__ __align__(16) float mixed_of_warp[Warps][Lanes * Size], sum_of_warp[Warps];
        add_up_teams(mixed, sum, mixed_of_warp[threadIdx.x / 32]);
        if (threadIdx.x % 32 == 0) sum_of_warp[threadIdx.x / 32] = sum;
        __syncthreads();
        for (int i = threadIdx.x; i < HeadSize; i += 32 * Warps) {
            float all_mixed = 0.0f, all_sum = 0.0f;
#pragma unroll
            for (int w = 0; w < Warps; w++) all_mixed += mixed_of_warp[w][i], all_sum += sum_of_warp[w];
            out[i] = all_mixed / all_sum;
        }
    }
};

template <typename T, int HeadSize, int Warps>
__global__ void __launch_bounds__(32 * Warps)
attention_teams(const float* qkv, T* keys, T* values, float* out, const int* past, int heads, float scale) {
    using Team = Teams<T, HeadSize, Warps>;
    extern __shared__ float scores[];
    int width = heads * HeadSize, head = blockIdx.x * HeadSize, positions = *past + 1;
    qkv += head, keys += head, values += head, out += head;
    remember<HeadSize>(qkv, keys, values, *past, width);
    __syncthreads();

    Team team;
    float query[Team::Size], largest = Lowest;
    load_floats<HeadSize>(query, qkv, team.col);
    for (int first = 0; first < positions; first += Team::Count) {
        int p = min(first + team.own, positions - 1);  // teams past the end still take part in the shuffles
        float score = scale * team.dot(query, team.load(keys + p * width));
        if (team.col == 0 && first + team.own < positions) scores[p] = score;
        largest = fmaxf(largest, score);
    }
    largest = block_max(largest);

    float mixed[Team::Size] = {}, sum = 0.0f;
    for (int p = team.own; p < positions; p += Team::Count) {
        float weight = expf(scores[p] - largest);
        Pack<T> value = team.load(values + p * width);
        sum += weight;
#pragma unroll
        for (int i = 0; i < Team::Size; i++) mixed[i] += weight * float(value.v[i]);
    }
    team.store(mixed, sum, out);
}
