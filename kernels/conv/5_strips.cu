// Rung 5: fetch each pixel once, not nine times.
//
// Rung 4 fetches a tile of inputs for each tap of the filter. For a 3x3 filter at stride 1 those are
// nearly the same pixels: number them through the whole batch, and a tap only adds a constant to the
// number. So one strip of pixels, two rows longer than the tile, serves all nine taps. Each lane hands
// load_matrix_x4 an address of its own, and a lane whose tap falls outside the image hands it zeros.
// The models time this against rung 4 for each layer that it can run.
#include "conv/split.cuh"
#include "conv/sums.cuh"

constexpr int Packs = 8;  // of a pixel's channels that a strip holds; the rest come in later strips

// Bit 3 * row + col says that this tap of the filter, centred on the pixel, is inside the image.
__device__ inline unsigned taps_inside(const Conv& c, unsigned pixel) {
    unsigned line = pixel / c.width, x = pixel - line * c.width, y = line % c.height;
    unsigned outside = (y == 0) * 0b000000111 | (y + 1 == c.height) * 0b111000000
                     | (x == 0) * 0b001001001 | (x + 1 == c.width) * 0b100100100;
    return ~outside;
}

// A stage of the ring holds the weights of Taps taps.
template <typename T, int Pixels, int Filters, int WarpsDown, int WarpsAcross, int Stages, int Taps,
          class Units = Mma, class Formula = Unchanged, typename Out = T>
__global__ void __launch_bounds__(32 * WarpsDown * WarpsAcross)
conv_strips(Conv c, const T* in, const T* weight, const float* bias, const Out* residual, Out* out,
            const float* learned, float4* partial, unsigned* arrived) {
    constexpr int Threads = 32 * WarpsDown * WarpsAcross, Depth = Packs * Pack<T>::Size;
    static_assert(9 % Taps == 0 && Stages - 1 <= 9 / Taps, "a strip must arrive while the one before it is in use");
    using Sums = typename Units::template Sums<T, Pixels / WarpsDown, Filters / WarpsAcross>;
    using Weights = Tile<T, Filters, Packs>;
    using Mine = Share<Filters, Packs, Threads>;

    // Shared memory: the ring, one pixel of zeros, and two strips that take turns.
    extern __shared__ __align__(1024) uint4 memory[];  // wgmma's swizzle repeats every 1024 bytes
    Weights* ring = reinterpret_cast<Weights*>(memory);
    Pack<T>* zeros = reinterpret_cast<Pack<T>*>(ring + Stages * Taps);
    int strip_pixels = (Pixels + 2 * c.width + 2 + 7) / 8 * 8;
    auto strip_start = [&](int strip) { return (1 + strip % 2 * strip_pixels) * Packs; };
    if (threadIdx.x < Packs) zeros[threadIdx.x] = {};

    int tiles_across = (c.filters + Filters - 1) / Filters;
    int first_pixel = blockIdx.x / tiles_across * Pixels, first_filter = blockIdx.x % tiles_across * Filters;
    int warp = threadIdx.x / 32;
    int warp_pixel = warp % WarpsDown * (Pixels / WarpsDown), warp_filter = warp / WarpsDown * (Filters / WarpsAcross);
    Part part((c.channels + Depth - 1) / Depth);
    int first_channel = part.first * Depth + Mine::col() * Pack<T>::Size;

    // A strip is swizzled as a Tile is. Any eight rows in a run use all banks, wherever a tap starts them.
    auto fetch_strip = [&](int strip) {
        int channel = first_channel + strip * Depth;
        Pack<T>* to = zeros + strip_start(strip) + (Mine::col() ^ Mine::row(0) % 8);
        for (int row = Mine::row(0); row < strip_pixels; row += Mine::Step) {
            int pixel = first_pixel - c.width - 1 + row;
            copy_async_16(to + row * Packs, in + (pixel * c.channels + channel), unsigned(pixel) < c.pixels() && channel < c.channels);
        }
    };
    WeightGather<T, Filters, Packs, Threads> weight_gather(c, first_filter, 0, Sums::filter_of_row);
    auto fetch_weights = [&](int strip, int tap, int stage) {
        int channel = first_channel + strip * Depth;
        if (strip >= part.count) return;
#pragma unroll
        for (int t = 0; t < Taps; t++) weight_gather.fetch_at(weight, (tap + t) * c.channels + channel, channel < c.channels, ring[stage * Taps + t]);
    };

#pragma unroll
    for (int stage = 0; stage < Stages - 1; stage++) fetch_weights(0, stage * Taps, stage);
    unsigned inside[Sums::Down];
#pragma unroll
    for (int i = 0; i < Sums::Down; i++) inside[i] = taps_inside(c, first_pixel + warp_pixel + 16 * i + threadIdx.x % 16);
    typename Sums::template Last<Formula> last(c, first_filter + warp_filter, learned);
    wait_for_previous_kernel();
    if (c.is_small()) let_next_kernel_start();
    if (part.count > 0) fetch_strip(0);
#pragma unroll
    for (int stage = 0; stage < Stages - 1; stage++) commit_copies();  // wait_copies counts groups

    Sums sums;
    if (blockIdx.z == 0) sums.start_from(c, first_filter + warp_filter, bias);
    int oldest = 0, spare = Stages - 1;
    for (int strip = 0; strip < part.count; strip++) {
#pragma unroll
        for (int first_tap = 0; first_tap < 9; first_tap += Taps) {
            auto refill = [&] {
                int ahead = first_tap + (Stages - 1) * Taps;
                fetch_weights(strip + ahead / 9, ahead % 9, spare);
                if (first_tap == 0 && strip + 1 < part.count) fetch_strip(strip + 1);
                commit_copies();
            };
            wait_copies<Stages - 2>();
            if constexpr (Sums::InBackground) sums.publish();
            __syncthreads();  // the oldest stage has arrived for all, and all have left the spare one
            if constexpr (!Sums::InBackground) refill();
#pragma unroll
            for (int t = 0; t < Taps; t++) {
                unsigned tap = first_tap + t, row = warp_pixel + threadIdx.x % 16 + tap / 3 * c.width + tap % 3;
                auto input = [&](int i, unsigned col) {
                    int start = inside[i] >> tap & 1 ? strip_start(strip) + (row + 16 * i) * Packs : 0;
                    return zeros + start + (col ^ row % 8);
                };
                sums.add(input, ring[oldest * Taps + t], warp_filter);
            }
            if constexpr (Sums::InBackground) refill(), sums.wait();
            spare = oldest;
            oldest = oldest + 1 == Stages ? 0 : oldest + 1;
        }
    }
    let_next_kernel_start();
    if (!join_parts<Threads>(sums.sum, partial, arrived)) return;
    sums.store(c, first_pixel + warp_pixel, first_filter + warp_filter, residual, out, last);
}
