// A matrix-vector product as a link. It does what the top rung of matvec/ does, with that rung's row groups.
//
// Each block takes a Share of the rows. It reads the vector once, into shared memory, and its warps form teams
// that span the columns. A warp leaves its part of each row's sum in shared memory, so that no warp waits
// for another while the weights stream in.
//
// A link of a small model is over in a few hundred instructions, so all that can be is known to the compiler.
#pragma once
#include "chain/gather.cuh"
#include "quantized/3_integers.cu"

// Warps and Rows are those of a RowGroup, and Held is a Gather's. The matrix has AllRows.
template <typename T, int Cols, int Warps, int Rows, int Teams, int Held, int AllRows, int Share,
          class Formula, Norm Before, bool Gated, bool Biased, bool WithOther>
struct ProductLink {
    using Group = RowGroup<T, Cols, Warps, Rows, true>;
    static constexpr int Matrices = Gated ? 2 : 1, Outputs = Rows / Matrices, Round = Teams * Outputs;

    __device__ static void run(const Workspace& w, const Link& l) {
        const ProductOperands& o = l.product;
        int begin = blockIdx.x * Share, count = AllRows % Share == 0 ? Share : min(Share, AllRows - begin);
        if (begin >= AllRows) return look_ahead(l);

        int warp = threadIdx.x / 32, lane = threadIdx.x % 32, first = warp < Teams * Warps ? warp / Warps * Outputs : count;
        Group group = {};
        auto load_weights = [&] {
            group.template load<0, Outputs>(in_global(static_cast<const T*>(o.matrix)), begin + first, begin + count);
            if constexpr (Gated) group.template load<Outputs, Outputs>(in_global(static_cast<const T*>(o.second_matrix)), begin + first, begin + count);
        };
        float bias = 0.0f, other = 0.0f;
        auto load_extras = [&](int row) {
            if (Biased && o.bias) bias = in_global(o.bias)[row];
            if (Gated) other = Biased && o.second_bias ? in_global(o.second_bias)[row] : 0.0f;
            if (WithOther) other = peek(o.other + row);
        };
        if (first < count) load_weights();
        if (from_end() < count) load_extras(begin + from_end());

        Gather<Cols, Before, Held> gather;
        gather.into(w.vector, l);
        if (Share <= Round) look_ahead(l);
        if (first < count) {
            typename Group::Vector x;
            x.load(w.vector);
            typename Group::Operand operand = x;
#pragma unroll 1
            while (true) {
                if (Share > Round && first + Round >= count) look_ahead(l);
                float sum = group.template times<1>(operand);
                int row = first + lane % Outputs;
                if (lane < Rows && row < count) w.sums[(row * Matrices + lane / Outputs) * Warps + warp % Warps] = sum;
                if (Share <= Round || (first += Round) >= count) break;
                load_weights();
            }
        }
        __syncthreads();

#pragma unroll 1
        for (int row = from_end(); row < count; row += BlockThreads) {
            if (Share > BlockThreads && row != from_end()) load_extras(begin + row);
            float scale = Before == RmsNorm ? gather.moments(l).y : 1.0f, sum[Matrices] = {};
#pragma unroll
            for (int i = 0; i < Matrices * Warps; i++) sum[i / Warps] += w.sums[row * Matrices * Warps + i];
            if (Gated) other += scale * sum[Matrices - 1];
            if (WithOther) other = await(o.other + begin + row, other);
            hand_over(l.out + begin + row, finish<Formula>(scale * sum[0] + bias, other, l.learned, begin + row));
            if (Share <= BlockThreads) break;
        }
    }
};
