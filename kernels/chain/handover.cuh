// How one block hands values to the others, with no barrier.
//
// A barrier across the grid takes three trips to the L2 cache: the values, a count, and a look at the
// count. Reading the values is a fourth. But a value can be its own signal. Each place starts as Missing,
// and is written once. Whoever needs it reads until it has changed, which is two trips in all.
#pragma once

// A NaN that no arithmetic gives.
constexpr unsigned Missing = 0xffc5ea70;

__device__ inline bool missing(float value) { return __float_as_uint(value) == Missing; }
__device__ inline bool missing(float4 v) { return missing(v.x) | missing(v.y) | missing(v.z) | missing(v.w); }

// A relaxed access is atomic, and goes to the L2 cache, which all multiprocessors share. Before compute
// capability 7.0, a volatile one does that.
#if __CUDA_ARCH__ >= 700
#define RELAXED ".relaxed.gpu"
#else
#define RELAXED ".volatile"
#endif

__device__ inline void hand_over(float* to, float value) {
    asm volatile("st" RELAXED ".global.f32 [%0], %1;" :: "l"(to), "f"(value) : "memory");
}

__device__ inline float peek(const float* from) {
    float value;
    asm volatile("ld" RELAXED ".global.f32 %0, [%1];" : "=f"(value) : "l"(from) : "memory");
    return value;
}

__device__ inline float4 peek(const float4* from) {
    float4 v;
    asm volatile("ld" RELAXED ".global.v4.f32 {%0, %1, %2, %3}, [%4];" : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "l"(from) : "memory");
    return v;
}

#undef RELAXED

// A value that never comes stops the kernel after some seconds, and does not hang the card.
constexpr int MostTries = 1 << 24;

// Gives the value that was peeked at, once it is there.
__device__ inline float await(const float* from, float value) {
    for (int tries = 0; missing(value); tries++) {
        if (tries == MostTries) __trap();
        value = peek(from);
    }
    return value;
}
