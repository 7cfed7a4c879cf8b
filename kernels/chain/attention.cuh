// Attention for one token as a link. The last blocks take a head each, and run the top rung of attention/ on it.
#pragma once
#include "chain/link.cuh"

template <typename T, int Heads, int Group, int HeadSize, int Batch, class Score, bool Rotates>
struct AttentionLink {
    __device__ static void run(const Workspace& w, const Link& l) {
        constexpr int Pitch = (HeadSize + 3) / 4 * 4;
        const AttentionOperands& o = l.attention;
        int own = gridDim.x - 1 - blockIdx.x;
        if (own >= Heads) {
            // The other blocks fetch weights meanwhile, but let the queries arrive first.
            if (from_end() < 32 * Aheads) await(l.in, peek(l.in));
            look_ahead(l);
        }
#pragma unroll 1
        for (int head = own; head < Heads; head += gridDim.x) {
            auto gather = [&] {
#pragma unroll 1
                for (int i = threadIdx.x; i < 3 * HeadSize; i += BlockThreads) {
                    int part = i / HeadSize, col = i % HeadSize;
                    const float* from = part == 0 ? l.in + head * HeadSize : (part == 1 ? o.key : o.value) + head / Group * HeadSize;
                    w.vector[part * Pitch + col] = await(from + col, peek(from + col));
                }
                __syncthreads();
            };
            __shared__ float out[HeadSize];
            attend<T, HeadSize, BlockWarps, Batch, Score, Rotates>(head, Heads, gather, w.vector, w.vector + Pitch, w.vector + 2 * Pitch,
                in_global(static_cast<T*>(o.keys)), in_global(static_cast<T*>(o.values)), out, w.past, Group, l.number, l.learned, o.rotary);
            // Each thread has written these itself.
            if (int i = threadIdx.x; i < HeadSize) hand_over(l.out + head * HeadSize + i, out[i]);
            if (head == own) look_ahead(l);
        }
    }
};
