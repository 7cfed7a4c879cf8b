// Loads and stores of several neighbouring elements of a row at once.
//
// One vector instruction does it where it may: the address must be a multiple of the vector's size,
// and the whole vector must lie inside the row. Elsewhere these go element by element. `left` is
// the number of elements from p to the end of the row; at zero or less, p is never touched.
// With Whole, the caller promises rows of whole, aligned vectors.
#pragma once
#include <cuda_fp16.h>

__device__ inline bool aligned(const void* p, int bytes) {
    return reinterpret_cast<size_t>(p) % bytes == 0;
}

template <bool Whole = false>
__device__ inline float4 load4(const float* p, int left, float fill = 0.0f) {
    if (left >= 4 && (Whole || aligned(p, 16))) return *reinterpret_cast<const float4*>(p);
    if (Whole) left = 0;
    return make_float4(left > 0 ? p[0] : fill, left > 1 ? p[1] : fill,
                       left > 2 ? p[2] : fill, left > 3 ? p[3] : fill);
}

template <bool Whole = false>
__device__ inline float4 load4(const __half* p, int left) {
    if (left >= 4 && (Whole || aligned(p, 8))) {
        uint2 bits = *reinterpret_cast<const uint2*>(p);
        float2 low = __half22float2(*reinterpret_cast<__half2*>(&bits.x)), high = __half22float2(*reinterpret_cast<__half2*>(&bits.y));
        return make_float4(low.x, low.y, high.x, high.y);
    }
    if (Whole) left = 0;
    return make_float4(left > 0 ? float(p[0]) : 0.0f, left > 1 ? float(p[1]) : 0.0f,
                       left > 2 ? float(p[2]) : 0.0f, left > 3 ? float(p[3]) : 0.0f);
}

template <bool Whole = false>
__device__ inline void store4(float* p, int left, float4 v) {
    if (left >= 4 && (Whole || aligned(p, 16))) {
        *reinterpret_cast<float4*>(p) = v;
        return;
    }
    if (Whole) return;
    if (left > 0) p[0] = v.x;
    if (left > 1) p[1] = v.y;
    if (left > 2) p[2] = v.z;
    if (left > 3) p[3] = v.w;
}

// Two floats rounded to halves, as the 32 bits that they take in memory.
__device__ inline unsigned round_pair(float first, float second) {
    __half2 pair = __floats2half2_rn(first, second);
    return *reinterpret_cast<unsigned*>(&pair);
}

template <bool Whole = false>
__device__ inline void store4(__half* p, int left, float4 v) {
    if (left >= 4 && (Whole || aligned(p, 8))) {
        *reinterpret_cast<uint2*>(p) = make_uint2(round_pair(v.x, v.y), round_pair(v.z, v.w));
        return;
    }
    if (Whole) return;
    if (left > 0) p[0] = __float2half(v.x);
    if (left > 1) p[1] = __float2half(v.y);
    if (left > 2) p[2] = __float2half(v.z);
    if (left > 3) p[3] = __float2half(v.w);
}

// Eight halves as 16 raw bytes, with zeros past the end of the row.
__device__ inline uint4 load8(const __half* p, int left) {
    if (left >= 8 && aligned(p, 16)) return *reinterpret_cast<const uint4*>(p);
    unsigned pairs[4] = {};
#pragma unroll
    for (int i = 0; i < 8; i++) {
        if (i < left) pairs[i / 2] |= unsigned(__half_as_ushort(p[i])) << (i % 2 * 16);
    }
    return make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
}

__device__ inline void store8(__half* p, int left, const unsigned (&pairs)[4]) {
    if (left >= 8 && aligned(p, 16)) {
        *reinterpret_cast<uint4*>(p) = make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
        return;
    }
#pragma unroll
    for (int i = 0; i < 8; i++) {
        if (i < left) p[i] = __ushort_as_half(pairs[i / 2] >> (i % 2 * 16));
    }
}

// Between a vector and four elements of an array in registers. `from` is aligned and all there.
__device__ inline void read4(float* to, const float* from) {
    float4 v = *reinterpret_cast<const float4*>(from);
    to[0] = v.x, to[1] = v.y, to[2] = v.z, to[3] = v.w;
}

__device__ inline float4 four(const float* from) { return make_float4(from[0], from[1], from[2], from[3]); }
