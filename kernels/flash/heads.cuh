// What every rung of attention over many tokens shares.
//
//   q, out       [batch][tokens][heads][HeadSize]
//   keys, values [batch][past + tokens][heads / group][HeadSize]
//
// A token's row starts every `pitch` elements in q, keys and values, which lets them be parts of one
// array. `past` may be null, for none; with it, the batch is 1.
#pragma once
#include <cuda_fp16.h>

#include "formula/formula.cuh"
#include "ptx.cuh"
#include "reduce/block.cuh"

struct Heads {
    int tokens, heads;
    int group;  // how many query heads share one head of keys and values
    int q_pitch, key_pitch, value_pitch;
    int causal;  // Score hides every key after its query, so tiles of them need not be read
    float scale;
};

// Where a head of text blockIdx.z starts in each array.
template <int HeadSize>
struct HeadStart {
    int q, keys, values, out;
    __device__ HeadStart(const Heads& h, int head = blockIdx.y) {
        int first = blockIdx.z * h.tokens, shared_head = head / h.group * HeadSize;
        q = first * h.q_pitch + head * HeadSize;
        keys = first * h.key_pitch + shared_head;
        values = first * h.value_pitch + shared_head;
        out = (first * h.heads + head) * HeadSize;
    }
};
