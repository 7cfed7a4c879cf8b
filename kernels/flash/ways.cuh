// Sharing a query's keys among several warps.
//
// A short text has too few queries to fill the card, and the time is that of the warp with the most keys. So
// a block may have several Ways: groups of warps with the same queries, each on its own part of every tile.
#pragma once
#include "ptx.cuh"
#include "vectors.cuh"

// Adds the sums of the other ways' warps to those of the first's, through shared memory. Only the first's get true.
template <int Ways, int Threads, class Tiles, int Down, int Packs>
__device__ inline bool join_ways(Tiles& t, float (&mixed)[Down][Packs][4], float4* shared) {
    constexpr int Each = Down * (Packs + 1);
    shared += threadIdx.x % Threads;
    int way = threadIdx.x / Threads;
    __syncthreads();  // all have left the tiles
#pragma unroll
    for (int i = 0; i < Each && way > 0; i++) {
        int d = i / (Packs + 1), c = i % (Packs + 1);
        shared[((way - 1) * Each + i) * Threads] = c < Packs ? four(mixed[d][c]) : make_float4(t.largest[d][0], t.largest[d][1], t.sum[d][0], t.sum[d][1]);
    }
    __syncthreads();
    if (way > 0) return false;
#pragma unroll
    for (int i = 0; i < (Ways - 1) * Down; i++, shared += (Packs + 1) * Threads) {
        float theirs[4], own_factor[2], their_factor[2];
        read4(theirs, &shared[Packs * Threads].x);
#pragma unroll
        for (int r = 0; r < 2; r++) {
            float &largest = t.largest[i % Down][r], most = fmaxf(largest, theirs[r]);
            own_factor[r] = fast_exp(largest - most), their_factor[r] = fast_exp(theirs[r] - most), largest = most;
            t.sum[i % Down][r] = t.sum[i % Down][r] * own_factor[r] + theirs[2 + r] * their_factor[r];
        }
#pragma unroll
        for (int c = 0; c < Packs; c++) {
            read4(theirs, &shared[c * Threads].x);
#pragma unroll
            for (int k = 0; k < 4; k++) mixed[i % Down][c][k] = mixed[i % Down][c][k] * own_factor[k / 2] + theirs[k] * their_factor[k / 2];
        }
    }
    return true;
}
