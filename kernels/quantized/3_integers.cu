// Rung 3: multiply the codes as they are.
//
// Rung 2 takes a code out of its word, converts it to a float and multiplies it, which is more than a card
// can do in the time that half a byte takes to arrive. Here the vector is converted instead, once for many
// rows: each thread rounds its part to 16-bit integers. Then one instruction multiplies two codes by two
// inputs, and adds them up.
//
// This file changes only what a thread holds of some rows. The kernel around that is the top rung of
// matvec/, with its norm, its formulas and its early loads. This is the models' kernel.
//
// Launch: matvec_overlapped<Codes<Bits>, ...>, as in that file.
#pragma once
#include "matvec/6_overlapped.cu"
#include "quantized/codes.cuh"

template <int Bits, int Cols, int Warps, int Rows, bool Several>
struct RowGroup<Codes<Bits>, Cols, Warps, Rows, Several> {
    using Row = PackedRow<Bits, Cols>;
    static constexpr int Size = Codes<Bits>::Size, Threads = 32 * Warps, Packs = (Row::Packs - 1) / Threads + 1;
    Codes<Bits> codes[Rows][Packs];
    __half2 scale_and_offset[Rows][Packs];

    __device__ static int place(int pack) { return pack * Threads + (Several ? threadIdx.x % Threads : threadIdx.x); }
    __device__ static int column(int pack, int i) { return place(pack) < Row::Packs ? Row::column(place(pack), i / 4) + i % 4 : Cols; }

    struct Vector {
        float v[Packs][Size];
        __device__ void load(const float* from) {
#pragma unroll
            for (int i = 0; i < Packs * Size; i += 4) {
                Pack<float> quad = load_from_row<Cols>(from, column(i / Size, i % Size));
#pragma unroll
                for (int j = 0; j < 4; j++) v[i / Size][i % Size + j] = quad.v[j];
            }
        }
    };

    // A pack's inputs are about step * the integers. The sum is that of the floats, so a NaN survives in it.
    struct Operand {
        unsigned pairs[Packs][Size / 2];
        float step[Packs], sum[Packs] = {};
        __device__ Operand(const Vector& x) {
#pragma unroll
            for (int p = 0; p < Packs; p++) {
                float largest = 1e-30f;
#pragma unroll
                for (int i = 0; i < Size; i++) largest = fmaxf(largest, fabsf(x.v[p][i])), sum[p] += x.v[p][i];
                float steps = 32767.0f / largest;
                step[p] = largest * (1.0f / 32767.0f);
                // Floats near 1.5 * 2^23 are whole numbers, so adding that rounds, and leaves the integer in the low bits.
                auto rounded = [&](int i) { return __float_as_uint(fmaf(x.v[p][i], steps, 12582912.0f)); };
#pragma unroll
                for (int i = 0; i < Size; i += 2) pairs[p][i / 2] = __byte_perm(rounded(i), rounded(i + 1), 0x5410);
            }
        }
    };

    // A thread past the row's end repeats the last pack, and its inputs are zeros.
    template <int At = 0, int Count = Rows>
    __device__ void load(const Codes<Bits>* matrix, int first, int rows) {
#pragma unroll
        for (int r = 0; r < Count; r++) {
            Row row(matrix, min(first + r, rows - 1));
#pragma unroll
            for (int p = 0; p < Packs; p++) {
                int pack = min(place(p), Row::Packs - 1);
                codes[At + r][p] = row.codes(pack), scale_and_offset[At + r][p] = row.scale_and_offset(pack);
            }
        }
    }

    template <int Summed = Warps>
    __device__ float times(const Operand& x) const {
        float sums[Rows] = {};
#pragma unroll
        for (int r = 0; r < Rows; r++) {
#pragma unroll
            for (int p = 0; p < Packs; p++) {
                int products = 0;
#pragma unroll
                for (int q = 0; q < Size / 4; q++) products = dot_shorts_bytes(x.pairs[p][2 * q], x.pairs[p][2 * q + 1], codes[r][p].quad(q), products);
                float2 group = __half22float2(scale_and_offset[r][p]);
                sums[r] += group.x * (x.step[p] * products) + group.y * x.sum[p];
            }
        }
        return add_up_rows<Summed>(sums);
    }
};
