// The instructions that the kernels write in inline PTX, each under a name.
//
// Where an older card lacks one, the function does the same thing the slow way, so that a kernel
// is written once. The matrix instructions need compute capability 7.5, and tf32 needs 8.0.
#pragma once

// Shared memory has an address space of its own, with 32-bit addresses.
__device__ inline unsigned shared_address(const void* p) {
    return static_cast<unsigned>(__cvta_generic_to_shared(p));
}

// Starts copying 16 aligned bytes from global to shared memory, without passing through registers.
// When `valid` is false it writes zeros and does not read `from`.
__device__ inline void copy_async_16(void* to, const void* from, bool valid = true) {
#if __CUDA_ARCH__ >= 800
    asm volatile("{ .reg .pred skip; setp.eq.u32 skip, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, skip; }"
                 :: "r"(shared_address(to)), "l"(from), "r"(unsigned(valid)) : "memory");
#else
    *static_cast<uint4*>(to) = valid ? *static_cast<const uint4*>(from) : make_uint4(0, 0, 0, 0);
#endif
}

// Closes the group of copies that this thread has started since the last commit.
__device__ inline void commit_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits until at most the newest `Pending` of this thread's groups are still on their way.
// Other threads see the data only after a barrier.
template <int Pending>
__device__ inline void wait_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" :: "n"(Pending) : "memory");
#endif
}

// The warp reads four matrices of 8 rows by 16 bytes from shared memory. Lane 8m + r gives the
// address of row r of matrix m. Lane 4r + w receives word w of row r of each matrix.
__device__ inline void load_matrix_x4(unsigned (&m)[4], const void* row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3]) : "r"(shared_address(row)) : "memory");
}

// As load_matrix_x4, with each 8x8 matrix of halves transposed on the way.
__device__ inline void load_matrix_x4_transposed(unsigned (&m)[4], const void* row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3]) : "r"(shared_address(row)) : "memory");
}

// sum (16x8 floats) += a (16x8 halves) times b (8x8 halves), spread over the warp.
__device__ inline void mma_16x8x8(float (&sum)[4], unsigned a0, unsigned a1, unsigned b) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3]) : "r"(a0), "r"(a1), "r"(b));
}

// sum (16x8 floats) += a (16x16 halves) times b (16x8 halves), spread over the warp.
// Lane 4r + w holds columns 2w and 2w + 1: of row r in sum[0..1], and of row r + 8 in sum[2..3].
__device__ inline void mma_16x8x16(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
    mma_16x8x8(sum, a[0], a[1], b0);
    mma_16x8x8(sum, a[2], a[3], b1);
#endif
}

// The tensor cores ignore a float's low 13 bits, which shrinks it by 0.035% on average. Growing it
// by as much first balances the errors, in one instruction. Adding half a step to the bits would
// round a little better, but it turns the GPU's NaN, 0x7fffffff, into zero.
__device__ inline unsigned for_tf32(unsigned bits) { return __float_as_uint(__uint_as_float(bits) * 1.00035f); }

// sum (16x8 floats) += a (16x8 floats) times b (8x8 floats), with the factors cut to tf32.
__device__ inline void mma_16x8x8_tf32(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                 : "r"(for_tf32(a[0])), "r"(for_tf32(a[1])), "r"(for_tf32(a[2])), "r"(for_tf32(a[3])),
                   "r"(for_tf32(b0)), "r"(for_tf32(b1)));
}

// Unlike fmaxf, this keeps a NaN, so that a fault in one layer still shows in the answer.
__device__ inline float max_or_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return a > b || a != a ? a : b;
#endif
}

// Two to the power of x, in one instruction. exp2f takes three more, for results below 2^-126.
__device__ inline float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

__device__ inline float fast_exp(float x) { return fast_exp2(x * 1.44269504f); }

// sum + the products of four signed 16-bit integers, two in each of `low` and `high`, and four unsigned bytes.
__device__ inline int dot_shorts_bytes(unsigned low, unsigned high, unsigned bytes, int sum) {
    asm("dp2a.lo.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(low), "r"(bytes));
    asm("dp2a.hi.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(high), "r"(bytes));
    return sum;
}

// Has the L2 cache fetch the bytes around an address, and does not wait for them.
__device__ inline void prefetch(const void* p) { asm volatile("prefetch.global.L2 [%0];" :: "l"(p)); }

// The same for the L1 cache. `prefetch.global.L1` does not fill it, but a copy of one word does. `sink` is in
// shared memory, and nobody reads it.
__device__ inline void prefetch_to_l1(const void* p, unsigned* sink) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" :: "r"(shared_address(sink)), "l"(p));
#else
    prefetch(p);
#endif
}

// A kernel launched with Shape.Overlap may start while the one before it still runs. It must call
// this before it reads what earlier kernels wrote, and before it writes global memory at all.
// Pointers to such data must not be `const __restrict__`, which lets the compiler load earlier.
__device__ inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Once every block has called this or ended, the next kernel, if launched with Shape.Overlap, may
// start and run up to its wait. Nothing promises that it does.
__device__ inline void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}
