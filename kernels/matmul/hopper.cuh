// Instructions that came with Hopper (compute capability 9.0, compiled as sm_90a), each under a name.
// Later chips keep the clusters and the Tensor Memory Accelerator, but not wgmma.
#pragma once
#include <cuda_fp16.h>

#include "ptx.cuh"

// ---- Clusters: blocks that run at the same time and can reach each other's shared memory.

__device__ inline void sync_cluster() {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// ---- Barriers in shared memory. A phase ends when all arrivals, and all expected bytes, have come.

struct Barrier { unsigned long long state; };

// Others may use the barrier after the next sync_cluster.
__device__ inline void init_barrier(Barrier& b, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1; fence.mbarrier_init.release.cluster;"
                 :: "r"(shared_address(&b)), "r"(arrivals) : "memory");
}

__device__ inline void arrive_expecting(Barrier& b, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(shared_address(&b)), "r"(bytes) : "memory");
}

// Arrives at the barrier that lies at b's place in the given block of the cluster.
__device__ inline void arrive_in_block(Barrier& b, int block) {
    asm volatile("{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [there]; }"
                 :: "r"(shared_address(&b)), "r"(block) : "memory");
}

__device__ inline bool phase_ended(Barrier& b, int parity) {
    unsigned ended;
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(ended) : "r"(shared_address(&b)), "r"(parity) : "memory");
    return ended;
}

// Waits for the end of the latest phase of this parity. A new barrier counts as having ended an odd
// phase. A miscounted barrier would hang the card, so after some seconds this stops the kernel.
__device__ inline void wait_for(Barrier& b, int parity) {
    if (phase_ended(b, parity)) return;
    long long limit = clock64() + (1ll << 32);
    while (!phase_ended(b, parity)) {
        if (clock64() > limit) __trap();
    }
}

// ---- The Tensor Memory Accelerator (TMA) moves a box of a matrix to shared memory, swizzled, with zeros past the edges.

struct __align__(128) TensorMap { unsigned opaque[32]; };

// Describes a matrix of halves, with rows `pitch` elements apart, and the box in which it is copied.
// The matrix and each row start on 16 bytes. A box is 32 or 64 halves wide, which is also its swizzle.
template <int BoxRows, int BoxCols>
__device__ inline void describe_matrix(TensorMap* map, const __half* matrix, int rows, int cols, int pitch) {
    *map = TensorMap{};
    asm volatile("tensormap.replace.tile.global_address.global.b1024.b64 [%0], %1;"
                 "tensormap.replace.tile.rank.global.b1024.b32 [%0], 1;"  // dimensions less one
                 "tensormap.replace.tile.box_dim.global.b1024.b32 [%0], 0, %2;"
                 "tensormap.replace.tile.box_dim.global.b1024.b32 [%0], 1, %3;"
                 "tensormap.replace.tile.global_dim.global.b1024.b32 [%0], 0, %4;"
                 "tensormap.replace.tile.global_dim.global.b1024.b32 [%0], 1, %5;"
                 "tensormap.replace.tile.global_stride.global.b1024.b64 [%0], 0, %6;"
                 "tensormap.replace.tile.element_stride.global.b1024.b32 [%0], 0, 1;"
                 "tensormap.replace.tile.element_stride.global.b1024.b32 [%0], 1, 1;"
                 "tensormap.replace.tile.elemtype.global.b1024.b32 [%0], 6;"  // half
                 "tensormap.replace.tile.interleave_layout.global.b1024.b32 [%0], 0;"
                 "tensormap.replace.tile.swizzle_mode.global.b1024.b32 [%0], %7;"
                 "tensormap.replace.tile.fill_mode.global.b1024.b32 [%0], 0;"
                 "fence.proxy.tensormap::generic.release.gpu;"
                 :: "l"(__cvta_generic_to_global(map)), "l"(matrix), "r"(BoxCols), "r"(BoxRows), "r"(cols), "r"(rows),
                    "l"(2ll * pitch), "n"(BoxCols == 64 ? 3 : 2) : "memory");
}

// The TMA may not see a description that a kernel wrote, so a thread calls this before it uses one.
__device__ inline void acquire_map(const TensorMap* map) {
    asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" :: "l"(map) : "memory");
}

// Starts copying the box at (row, col). Its bytes count towards `done`.
__device__ inline void copy_box(void* to, const TensorMap* map, int row, int col, Barrier& done) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                 :: "r"(shared_address(to)), "l"(map), "r"(col), "r"(row), "r"(shared_address(&done)) : "memory");
}

// As copy_box, to the same place, and the same barrier, in each of the cluster's blocks.
__device__ inline void copy_box_to_all(void* to, const TensorMap* map, int row, int col, Barrier& done, int blocks) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                 " [%0], [%1, {%2, %3}], [%4], %5;"
                 :: "r"(shared_address(to)), "l"(map), "r"(col), "r"(row), "r"(shared_address(&done)),
                    "h"(static_cast<unsigned short>((1 << blocks) - 1)) : "memory");
}

// ---- wgmma: four warps multiply tiles that lie in shared memory, in the background.

// Tells wgmma where an operand starts among swizzled boxes that are BoxCols halves wide, and how many
// bytes lie between one box and the next to its right. Adding 1 to the result moves on by 8 halves.
template <int BoxCols>
__device__ inline unsigned long long operand(const __half* start, int box_bytes) {
    unsigned long long eight_rows = 8 * BoxCols * 2, swizzle = BoxCols == 64 ? 1 : 2;
    auto bits = (shared_address(start) & 0x3ffff) / 16 | box_bytes / 16 << 16 | eight_rows / 16 << 32 | swizzle << 62;
    asm volatile("" : "+l"(bits));  // works it out here, and not after the wait that follows, when time is short
    return bits;
}

// After a thread's own stores to shared memory, and before a barrier, lets wgmma and the TMA see them.
__device__ inline void publish_shared() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits until at most the newest `Pending` groups of products are still running.
template <int Pending>
__device__ inline void wait_products() { asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(Pending) : "memory"); }

// Keeps the compiler from moving a use of the sums to before the wait that precedes this.
template <int N>
__device__ inline void settle(float (&sums)[N]) {
#pragma unroll
    for (int i = 0; i < N; i++) asm volatile("" : "+f"(sums[i]) :: "memory");
}

#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS_32(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12), SUMS_4(i + 16), SUMS_4(i + 20), SUMS_4(i + 24), SUMS_4(i + 28)

#define FROM_0 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define FROM_32 "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define FROM_64 "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, " \
    "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define FROM_96 "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
    "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"

// Starts sums (64 x 256 floats) += a (64 x 16 halves) times b (16 x 256 halves), both stored row by row.
// Each warp holds 16 rows, as 32 fragments of mma_16x8x16 side by side.
__device__ inline void wgmma_64x256x16(float (&sums)[128], unsigned long long a, unsigned long long b) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {" FROM_0 ", " FROM_32 ", " FROM_64 ", " FROM_96 "}, "
                 "%128, %129, 1, 1, 1, 0, 1;"  // add to the sums; negate neither; b's rows run along n
                 : SUMS_32(0), SUMS_32(32), SUMS_32(64), SUMS_32(96) : "l"(a), "l"(b));
}

// The low half of operand<64>, for a single box. The high half never changes, and 32-bit sums are cheaper.
__device__ inline unsigned tile_operand(const void* start) { return shared_address(start) / 16 % (1 << 14) | 1 << 16; }

#define WGMMA(n, sums, a_whole, a, b, flags) "{ .reg .b64 a, b; " a_whole "mov.b64 b, {" b ", 0x40000040}; " \
    "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.f16.f16 {" sums "}, " a ", b, 1, 1, 1, " flags "; }"
#define IN_SHARED(n, sums, a, b) WGMMA(n, sums, "mov.b64 a, {" a ", 0x40000040}; ", "a", b, "0, 0")
#define IN_REGISTERS(n, sums, a, b) WGMMA(n, sums, "", "{" a "}", b, "0")

// The same for N columns, where b is stored column by column, and both come from tile_operand.
template <int N>
__device__ inline void wgmma_64xNx16(float* sums, unsigned a, unsigned b) {
    static_assert(N == 64 || N == 128 || N == 192, "each width is an instruction of its own");
    if constexpr (N == 64) asm volatile(IN_SHARED(64, FROM_0, "%32", "%33") : SUMS_32(0) : "r"(a), "r"(b));
    if constexpr (N == 128) asm volatile(IN_SHARED(128, FROM_0 ", " FROM_32, "%64", "%65") : SUMS_32(0), SUMS_32(32) : "r"(a), "r"(b));
    if constexpr (N == 192) {
        asm volatile(IN_SHARED(192, FROM_0 ", " FROM_32 ", " FROM_64, "%96", "%97") : SUMS_32(0), SUMS_32(32), SUMS_32(64) : "r"(a), "r"(b));
    }
}

// The same with a in each warp's registers, as mma_16x8x16 has it.
template <int N>
__device__ inline void wgmma_64xNx16(float* sums, const unsigned (&a)[4], unsigned b) {
    static_assert(N == 64 || N == 128, "each width is an instruction of its own");
    if constexpr (N == 64) {
        asm volatile(IN_REGISTERS(64, FROM_0, "%32, %33, %34, %35", "%36") : SUMS_32(0) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b));
    } else {
        asm volatile(IN_REGISTERS(128, FROM_0 ", " FROM_32, "%64, %65, %66, %67", "%68")
                     : SUMS_32(0), SUMS_32(32) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b));
    }
}

#undef SUMS_4
#undef SUMS_32
#undef FROM_0
#undef FROM_32
#undef FROM_64
#undef FROM_96
#undef WGMMA
#undef IN_SHARED
#undef IN_REGISTERS
