// A link is one step of a chain: a matrix-vector product, or attention for one token.
#pragma once
#include "attention/4_overlapped.cu"
#include "chain/handover.cuh"

constexpr int BlockWarps = 16, BlockThreads = 32 * BlockWarps;

struct ProductOperands {
    const void *matrix, *second_matrix;
    const float *gain, *shift, *bias, *second_bias, *other;
};

struct AttentionOperands {
    const float *key, *value;
    void *keys, *values;
    Rotary rotary;
};

// Something that will soon be needed. Block b of the first `blocks` asks for some sectors from start + b * each on.
struct alignas(16) Ahead {
    const char* start;
    unsigned each;
    unsigned short sectors, blocks;
};

constexpr int Aheads = 6, MostSectors = 1024;

struct alignas(16) Link {
    int kind;      // which of the chain's functions computes it
    int outputs;   // floats of `out`
    float number;  // a norm's epsilon, or the scale of attention's scores
    const float *in, *learned;
    float* out;
    union {
        ProductOperands product;
        AttentionOperands attention;
    };
    Ahead ahead[Aheads];
};

// A pointer that was read from memory might be to any kind, and a load through it is slower.
template <typename T>
__device__ inline T* in_global(T* p) {
    __builtin_assume(__isGlobal(p));
    return p;
}

// What the links of a block share.
struct Workspace {
    float *vector, *sums;  // in shared memory
    int past;              // tokens in the cache
};

// A block's first warps multiply. Its last ones have less to do, so they take the chores.
__device__ inline int from_end() { return BlockThreads - 1 - threadIdx.x; }

// Fetches what later links will load into the L1 cache, a warp for each entry. Loads return in order, so weights
// that were still on their way would hold up a look at the next vector. These arrive while the block computes.
__device__ inline void look_ahead(const Link& l) {
    if (from_end() >= 32 * Aheads) return;
    __shared__ unsigned sink[MostSectors / 64][32 * Aheads];
    commit_copies();
    wait_copies<0>();  // the last link's have arrived long ago, and the sink is free again
    Ahead a = l.ahead[from_end() / 32];
    int sectors = blockIdx.x < a.blocks ? a.sectors : 0;
    // Asking for every second sector has proved faster than asking for each.
#pragma unroll 1
    for (unsigned i = threadIdx.x % 32 * 2; i < sectors; i += 64) prefetch_to_l1(a.start + blockIdx.x * a.each + 32 * i, &sink[i / 64][from_end()]);
}
