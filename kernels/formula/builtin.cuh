// The formulas that the models come with. A reader's formula is written just as these are.
#include "ptx.cuh"

__device__ float relu(float x) { return max_or_nan(x, 0); }

__device__ float sigmoid(float x) { return 1.0f / (1.0f + expf(-x)); }

__device__ float silu(float x) { return __fdividef(x, 1.0f + fast_exp(-x)); }

// x times the chance that a normal number is below x. The chance of one beyond |x| is two to the power of a
// fitted polynomial, which is within 1e-6 of the form with erff, in a third of the instructions.
__device__ float gelu(float x) {
    float a = fabsf(x), p = -4.87629876e-4f;
    p = p * a + 7.19438901e-3f, p = p * a - 5.21316751e-2f, p = p * a - 0.459620070f;
    p = p * a - 1.15098226f, p = p * a - 1.00000510f;
    return fmaxf(x, 0.0f) - a * fast_exp2(p);
}

// GPT-2's form of it, x (1 + tanh(u)) / 2, written with the one exponential that it needs.
__device__ float gelu_tanh(float x) {
    constexpr float Scale = -2.0f * 0.7978845608f * 1.44269504f;  // of u, and to base two
    return __fdividef(x, 1.0f + fast_exp2(x * (Scale + Scale * 0.044715f * x * x)));
}

__device__ float add(float x, float other) { return x + other; }

__device__ float mul(float x, float other) { return x * other; }

// A token sees itself and those before it.
__device__ float causal(float score, int head, int query, int key) {
    const float minus_infinity = __uint_as_float(0xff800000);
    return key <= query ? score : minus_infinity;
}
