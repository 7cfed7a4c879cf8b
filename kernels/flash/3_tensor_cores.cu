// Rung 3: both products on the tensor cores.
//
// Rung 2 reads shared memory for every multiply-add. But queries times keys, and weights times values,
// are matrix products. Here a warp takes 16 queries or more, and mma scores them against a whole tile
// of keys. The scores come out in just the lanes that the second product wants its weights in, so
// between the two they never leave the registers.
//
// The steps are named, because the next rung runs the same ones in another order. Needs 7.5, halves,
// and a HeadSize that is a multiple of 16.
//
// Launch: as rung 2, with a block per 16 * Down * Warps tokens, and shared memory for its queries, a
// tile of keys and a tile of values, in rows of HeadSize + 8.
#pragma once
#include "flash/heads.cuh"
#include "vectors.cuh"

// Ways is for rung 4.
template <int HeadSize, int Warps, int Down, int Keys, class Score, int Ways = 1>
struct FlashTiles {
    static constexpr int Queries = 16 * Down * Warps, Packs = HeadSize / 8;
    using Row = __half[HeadSize + 8];  // the spare pack spreads a column over all banks

    // A lane holds parts of two rows of each 16, eight apart. Four lanes share a row.
    float mixed[Down][HeadSize / 8][4] = {}, scores[Down][Keys / 8][4];
    float largest[Down][2], sum[Down][2] = {};
    int lane = threadIdx.x % 32, own_row = threadIdx.x / 32 % Warps * 16 * Down;
    // With a causal mask the last queries have the most keys, so their blocks start first: those of all heads,
    // unless the text is so long that the heads' keys would push each other out of the cache.
    int turn = blockIdx.y * gridDim.x + blockIdx.x, head, first_token, before, end;

    __device__ FlashTiles(const Heads& h, const int* past) {
        bool together = h.causal && h.tokens <= 1024;
        head = together ? turn % gridDim.y : blockIdx.y;
        first_token = (gridDim.x - 1 - (together ? turn / gridDim.y : blockIdx.x)) * Queries;
        before = past ? *past : 0;
        end = before + (h.causal ? min(h.tokens, first_token + Queries) : h.tokens);
#pragma unroll
        for (int i = 0; i < 2 * Down; i++) largest[i / 2][i % 2] = Lowest;
    }

    // Starts copying rows from `first` on, with zeros from `last` on. at(row, col) says where a value lies.
    template <int Rows, class At>
    __device__ static void fetch(Row (&tile)[Rows], At at, int first, int last) {
#pragma unroll
        for (int start = 0; start < Rows * Packs; start += 32 * Warps * Ways) {
            unsigned i = start + threadIdx.x, row = i / Packs, col = i % Packs * 8;
            if (Rows * Packs % (32 * Warps * Ways) != 0 && row >= Rows) break;
            copy_async_16(&tile[row][col], at(int(first + row), col), int(first + row) < last);
        }
        commit_copies();
    }

    template <int Rows>
    __device__ static void fetch(Row (&tile)[Rows], const __half* from, int pitch, int first, int last) {
        fetch(tile, [&](int row, unsigned col) { return from + (row * pitch + col); }, first, last);
    }

    // A causal mask may hide a whole tile from this warp, though not from the block's last.
    __device__ bool sees(const Heads& h, int first_key) const {
        return first_token + own_row < h.tokens && (!h.causal || first_key < before + first_token + own_row + 16 * Down);
    }

    __device__ void score(const Row* queries, const Row* keys) {
#pragma unroll
        for (int i = 0; i < Down * Keys / 2; i++) scores[i / (Keys / 2)][i / 4 % (Keys / 8)][i % 4] = 0.0f;
#pragma unroll
        for (int col = 0; col < HeadSize; col += 16) {
            unsigned a[Down][4], b[4];
#pragma unroll
            for (int d = 0; d < Down; d++) load_matrix_x4(a[d], &queries[own_row + 16 * d + lane % 16][col + lane / 16 * 8]);
#pragma unroll
            for (int j = 0; j < Keys / 8; j += 2) {
                load_matrix_x4(b, &keys[8 * j + lane / 16 * 8 + lane % 8][col + lane / 8 % 2 * 8]);
#pragma unroll
                for (int d = 0; d < Down; d++) mma_16x8x16(scores[d][j], a[d], b[0], b[1]), mma_16x8x16(scores[d][j + 1], a[d], b[2], b[3]);
            }
        }
    }

    // Turns the scores into weights, and scales the sums so far to the new largest score.
    // Edge says that the tile may reach past the last key, or past a query under a causal mask.
    template <bool Edge>
    __device__ void weigh(const Heads& h, int first_key, const float* learned) {
#pragma unroll
        for (int i = 0; i < 2 * Down; i++) {
            int d = i / 2, r = i % 2, query = before + min(first_token + own_row + 8 * i + lane / 4, h.tokens - 1);
            float most = largest[d][r];
#pragma unroll
            for (int j = 0; j < Keys / 4; j++) {
                float& s = scores[d][j / 2][2 * r + j % 2];
                int key = first_key + j / 2 * 8 + lane % 4 * 2 + j % 2;
                s = Score::template apply<Edge>(s * h.scale, head, query, key, learned);
                if (Edge && key >= end) s = __uint_as_float(0xff800000);
                most = fmaxf(most, s);
            }
            most = fmaxf(most, __shfl_xor_sync(0xffffffff, most, 1));
            most = fmaxf(most, __shfl_xor_sync(0xffffffff, most, 2));
            float factor = fast_exp(largest[d][r] - most);
            largest[d][r] = most, sum[d][r] *= factor;
#pragma unroll
            for (int j = 0; j < Keys / 4; j++) {
                float& s = scores[d][j / 2][2 * r + j % 2];
                sum[d][r] += s = fast_exp(s - most);
            }
#pragma unroll
            for (int j = 0; j < HeadSize / 4; j++) mixed[d][j / 2][2 * r + j % 2] *= factor;
        }
    }

    __device__ void weigh(const Heads& h, int first_key, const float* learned) {
        bool edge = first_key + Keys > (h.causal ? before + first_token + own_row : end);
        if (edge) weigh<true>(h, first_key, learned);
        else weigh<false>(h, first_key, learned);
    }

    __device__ void mix(const Row* values) {
#pragma unroll
        for (int j = 0; j < Keys / 8; j += 2) {
            unsigned a[Down][4], b[4];
#pragma unroll
            for (int i = 0; i < 4 * Down; i++) {
                const float* pair = &scores[i / 4][j + i % 4 / 2][i % 2 * 2];
                a[i / 4][i % 4] = round_pair(pair[0], pair[1]);
            }
#pragma unroll
            for (int c = 0; c < HeadSize / 8; c += 2) {
                load_matrix_x4_transposed(b, &values[8 * j + lane % 16][8 * c + lane / 16 * 8]);
#pragma unroll
                for (int d = 0; d < Down; d++) mma_16x8x16(mixed[d][c], a[d], b[0], b[1]), mma_16x8x16(mixed[d][c + 1], a[d], b[2], b[3]);
            }
        }
    }

    __device__ void store(const Heads& h, __half* out) {
#pragma unroll
        for (int i = 0; i < 2 * Down; i++) {
            int d = i / 2, r = i % 2, token = first_token + own_row + 8 * i + lane / 4;
            float total = sum[d][r] + __shfl_xor_sync(0xffffffff, sum[d][r], 1);
            float share = 1.0f / (total + __shfl_xor_sync(0xffffffff, total, 2));
            if (token >= h.tokens) continue;
            unsigned* row = reinterpret_cast<unsigned*>(out + token * h.heads * HeadSize) + lane % 4;
#pragma unroll
            for (int c = 0; c < HeadSize / 8; c++) row[4 * c] = round_pair(mixed[d][c][2 * r] * share, mixed[d][c][2 * r + 1] * share);
        }
    }
};

template <int HeadSize, int Warps, int Down, int Keys, class Score = PlainScore>
__global__ void __launch_bounds__(32 * Warps)
flash_tensor_cores(Heads h, const __half* q, const __half* keys, const __half* values, __half* out, const int* past, const float* learned) {
    using Tiles = FlashTiles<HeadSize, Warps, Down, Keys, Score>;
    extern __shared__ uint4 memory[];
    struct Shared {
        typename Tiles::Row queries[Tiles::Queries], keys[Keys], values[Keys];
    }& tiles = *reinterpret_cast<Shared*>(memory);
    Tiles t(h, past);
    HeadStart<HeadSize> start(h, t.head);
    q += start.q, keys += start.keys, values += start.values, out += start.out;
    t.fetch(tiles.queries, q, h.q_pitch, t.first_token, h.tokens);
    for (int first = 0; first < t.end; first += Keys) {
        t.fetch(tiles.keys, keys, h.key_pitch, first, t.end);
        t.fetch(tiles.values, values, h.value_pitch, first, t.end);
        wait_copies<0>();
        __syncthreads();
        if (t.sees(h, first)) t.score(tiles.queries, tiles.keys), t.weigh(h, first, learned), t.mix(tiles.values);
        __syncthreads();
    }
    t.store(h, out);
}
