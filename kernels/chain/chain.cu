// A whole token in one kernel.
//
// A small model's layers each take a microsecond, and starting a kernel takes longer. Here a block stays on
// each multiprocessor, and walks through a table of links. As in the top rungs of matvec/ and attention/,
// it asks for a link's weights before the input exists, but this needs no overlapped launches, so every
// card can do it. Layers of one shape share a Kind, with its formulas compiled in. A reader's kernel
// ends one chain, and another starts after it. The models decode with this.
//
// Launch: clear_links with a block for each link but the last. Then run_links, cooperatively, with a block
// of BlockThreads per multiprocessor, and shared memory for the table, Longest floats, and the sums.
#include "chain/attention.cuh"
#include "chain/product.cuh"

__global__ void clear_links(const uint4* table) {
    const Link& l = reinterpret_cast<const Link*>(table)[blockIdx.x];
    for (int i = threadIdx.x; i < l.outputs; i += blockDim.x) l.out[i] = __uint_as_float(Missing);
}

template <int Longest, class... Kinds>
__global__ void __launch_bounds__(BlockThreads, 1) run_links(const uint4* table, int count, const int* past) {
    extern __shared__ uint4 memory[];
    __builtin_assume(threadIdx.x < BlockThreads);
    int packs = count * (sizeof(Link) / sizeof(uint4));
    for (int i = threadIdx.x; i < packs; i += BlockThreads) memory[i] = table[i];
    float* vector = reinterpret_cast<float*>(memory + packs);
    const Link* links = reinterpret_cast<const Link*>(memory);
    Workspace w{vector, vector + Longest, *past};
    __syncthreads();
    for (int i = 0; i < count; i++) {
        const Link& l = links[i];
        int kind = l.kind;
        ((kind-- == 0 && (Kinds::run(w, l), true)) || ...);
    }
    commit_copies();
    wait_copies<0>();  // those of look_ahead
}
