// Rung 4: multiply while the next tiles arrive.
//
// Rung 3's tensor cores stand still while each tile arrives. Here shared memory holds a ring of
// Stages tiles: the warps multiply the oldest while the others are on their way (from compute
// capability 8.0 on). From 9.0 on, the ring may start filling with weights while the previous layer
// still runs. Long sums are split over blocks.
// In fp16 and tf32 the models run this or rung 5. In fp32 they run rung 2, or this without the tensor
// cores. Its sizes and its Units are chosen by timing them on the card.
#include "conv/split.cuh"
#include "conv/sums.cuh"

template <typename T, int Pixels, int Filters, int Packs, int WarpsDown, int WarpsAcross, int Stages,
          class Units = Mma, bool WithShortcut = false, class Formula = Unchanged, typename Out = T>
__global__ void __launch_bounds__(32 * WarpsDown * WarpsAcross, Stages > 3 ? 0 : Units::Resident / (32 * WarpsDown * WarpsAcross))
conv_pipelined(Conv c, const T* in, const T* weight, const float* bias, const Out* residual, Out* out,
               const float* learned, float4* partial, unsigned* arrived, Shortcut<T> shortcut) {
    constexpr int Threads = 32 * WarpsDown * WarpsAcross, Depth = Packs * Pack<T>::Size;
    using Sums = typename Units::template Sums<T, Pixels / WarpsDown, Filters / WarpsAcross>;
    struct Stage {
        Tile<T, Pixels, Packs> inputs;
        Tile<T, Filters, Packs> weights;
    };
    extern __shared__ __align__(1024) uint4 memory[];  // wgmma's swizzle repeats every 1024 bytes
    Stage* ring = reinterpret_cast<Stage*>(memory);

    // Blocks that share pixels are neighbours in the grid, so that they meet in the cache.
    int tiles_across = (c.filters + Filters - 1) / Filters;
    int first_pixel = blockIdx.x / tiles_across * Pixels, first_filter = blockIdx.x % tiles_across * Filters;
    int warp = threadIdx.x / 32;
    int warp_pixel = warp % WarpsDown * (Pixels / WarpsDown), warp_filter = warp / WarpsDown * (Filters / WarpsAcross);
    int own_steps = (c.depth() + Depth - 1) / Depth;
    Part part(own_steps + (WithShortcut ? (shortcut.c.depth() + Depth - 1) / Depth : 0));
    InputGather<T, Pixels, Packs, Threads> input_gather(c, first_pixel, part.first * Depth);
    WeightGather<T, Filters, Packs, Threads> weight_gather(c, first_filter, part.first * Depth, Sums::filter_of_row);

    // A shortcut's steps follow the layer's own. At the first of them, a gather starts afresh.
    int turn = max(own_steps - part.first, 0), turn_depth = (part.first + turn - own_steps) * Depth;
    auto fetch_inputs = [&](int step, Stage& stage) {
        if (!WithShortcut || step < turn) return input_gather.fetch(c, in, stage.inputs);
        if (step == turn) input_gather = {shortcut.c, first_pixel, turn_depth};
        input_gather.fetch(shortcut.c, shortcut.in, stage.inputs);
    };
    auto fetch_weights = [&](int step, Stage& stage) {
        if (!WithShortcut || step < turn) return weight_gather.fetch(c, weight, stage.weights);
        if (step == turn) weight_gather = {shortcut.c, first_filter, turn_depth, Sums::filter_of_row};
        weight_gather.fetch(shortcut.c, shortcut.weight, stage.weights);
    };

#pragma unroll
    for (int step = 0; step < Stages - 1; step++) {
        if (step < part.count) fetch_weights(step, ring[step]);
    }
    typename Sums::template Last<Formula> last(c, first_filter + warp_filter, learned);
    wait_for_previous_kernel();
    if (c.is_small()) let_next_kernel_start();
#pragma unroll
    for (int step = 0; step < Stages - 1; step++) {
        if (step < part.count) fetch_inputs(step, ring[step]);
        commit_copies();  // also when empty: wait_copies counts groups
    }

    Sums sums;
    if (blockIdx.z == 0) {
        if constexpr (WithShortcut) sums.start_from(c, first_filter + warp_filter, bias, shortcut.bias);
        else sums.start_from(c, first_filter + warp_filter, bias);
    }
    int oldest = 0, spare = Stages - 1;
    for (int step = 0; step < part.count; step++) {
        auto refill = [&] {
            if (int ahead = step + Stages - 1; ahead < part.count) fetch_inputs(ahead, ring[spare]), fetch_weights(ahead, ring[spare]);
            commit_copies();
        };
        wait_copies<Stages - 2>();
        if constexpr (Sums::InBackground) sums.publish();
        __syncthreads();  // the oldest stage has arrived for all, and all have left the spare one
        if constexpr (!Sums::InBackground) refill();
        sums.add(ring[oldest].inputs, warp_pixel, ring[oldest].weights, warp_filter);
        if constexpr (Sums::InBackground) refill(), sums.wait();
        spare = oldest;
        oldest = oldest + 1 == Stages ? 0 : oldest + 1;
    }
    let_next_kernel_start();
    if (!join_parts<Threads>(sums.sum, partial, arrived)) return;
    sums.store(c, first_pixel + warp_pixel, first_filter + warp_filter, residual, out, last);
}
