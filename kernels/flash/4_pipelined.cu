// Rung 4: fetch one tile while working on the other.
//
// Rung 3's tensor cores stand still while each pair of tiles arrives. But the values are not needed
// while the keys are scored, nor the keys while the values are mixed. So each tile is fetched during
// the other's product, in the same shared memory, or further ahead where that holds more Stages than two.
// This is flash attention, and the models' kernel in fp16.
//
// Launch: as rung 3, with Shape.Overlap, Ways times the warps, and Stages tiles of Ways * Keys rows.
#include "flash/3_tensor_cores.cu"
#include "flash/ways.cuh"
#include "pack.cuh"

// With Remembers, the new tokens' keys and values are not in the cache yet. The kernel reads them here, and adds them to it.
struct Fresh {
    const __half *keys, *values;
    int key_pitch, value_pitch;
};

template <int HeadSize, int Warps, int Down, int Keys, class Score = PlainScore, int Ways = 1, int Stages = 2, bool Remembers = false>
__global__ void __launch_bounds__(32 * Warps * Ways)
flash_pipelined(Heads h, const __half* q, __half* keys, __half* values, __half* out, const int* past, const float* learned, Fresh fresh) {
    using Tiles = FlashTiles<HeadSize, Warps, Down, Keys, Score, Ways>;
    constexpr int Step = Keys * Ways;
    extern __shared__ uint4 memory[];
    struct Shared {
        typename Tiles::Row queries[Tiles::Queries], ring[Stages][Step];
    }& tiles = *reinterpret_cast<Shared*>(memory);
    wait_for_previous_kernel();
    let_next_kernel_start();
    Tiles t(h, past);
    HeadStart<HeadSize> start(h, t.head);
    q += start.q, keys += start.keys, values += start.values, out += start.out;
    fresh.keys += start.keys, fresh.values += start.values;
    // Tiles of keys and of values take turns.
    auto fetch = [&](int step, int ahead) {
        int first = (step + ahead / 2) * Step;
        if (first >= t.end) return commit_copies();
        auto& tile = tiles.ring[(2 * step + ahead) % unsigned(Stages)];
        const __half *cached = ahead % 2 ? values : keys, *added = ahead % 2 ? fresh.values : fresh.keys;
        int pitch = ahead % 2 ? h.value_pitch : h.key_pitch, added_pitch = ahead % 2 ? fresh.value_pitch : fresh.key_pitch;
        if (!Remembers) t.fetch(tile, cached, pitch, first, t.end);
        else if (first >= t.before) t.fetch(tile, added, added_pitch, first - t.before, t.end - t.before);
        else t.fetch(tile, [&](int row, unsigned col) { return (row < t.before ? cached + row * pitch : added + (row - t.before) * added_pitch) + col; }, first, t.end);
    };
    t.fetch(tiles.queries, q, h.q_pitch, t.first_token, h.tokens);
#pragma unroll
    for (int i = 0; i < Stages - 1; i++) fetch(0, i);
    if (Remembers && t.head % h.group == 0) {
        for (int i = threadIdx.x; i < min(Tiles::Queries, h.tokens - t.first_token) * Tiles::Packs; i += blockDim.x) {
            int token = t.first_token + i / Tiles::Packs, col = i % Tiles::Packs * 8;
            Pack<__half> key = load_pack(fresh.keys + token * fresh.key_pitch + col), value = load_pack(fresh.values + token * fresh.value_pitch + col);
            store_pack(keys + (t.before + token) * h.key_pitch + col, key), store_pack(values + (t.before + token) * h.value_pitch + col, value);
        }
    }
    int own = Ways > 1 ? threadIdx.x / (32 * Warps) * Keys : 0;
    for (int step = 0; step * Step < t.end; step++) {
        wait_copies<Stages - 2>();
        __syncthreads();  // the keys have arrived for all, and all have left the last values
        fetch(step, Stages - 1);
        int first = step * Step + own;
        bool sees = t.sees(h, first) && (Ways == 1 || first < t.end);
        if (sees) t.score(tiles.queries, tiles.ring[2 * step % unsigned(Stages)] + own);
        wait_copies<Stages - 2>();
        __syncthreads();  // the values have arrived for all, and all have left the keys
        fetch(step, Stages);
        if (sees) t.weigh(h, first, learned), t.mix(tiles.ring[(2 * step + 1) % unsigned(Stages)] + own);
    }
    if (Ways == 1 || join_ways<Ways, 32 * Warps>(t, t.mixed, reinterpret_cast<float4*>(memory))) t.store(h, out);
}
