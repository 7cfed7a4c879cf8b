package ops

import (
	"math"
	"math/bits"

	"github.com/warpbook/warpbook/gpulib"
)

// These follow chain/link.cuh.
const chainWarps, aheads, mostSectors, linkBytes = 16, 6, 1024, 208

// linkEntry is struct Link of chain/link.cuh.
type linkEntry struct {
	Kind, Outputs    int32
	Number           float32
	_                int32
	In, Learned, Out uint64
	Operands         [8]uint64
	_                uint64
	Ahead            [aheads]ahead
}

// A laidLink is a link with its share of the work for each block.
type laidLink struct {
	entry             linkEntry
	kind              Instance // without a file
	vector, sums      int      // floats of dynamic shared memory
	static            int      // bytes of the other kind, at most
	matrices, vectors []dealt  // its weights
}

func addressOf(m gpulib.Memory) uint64 {
	if m == nil {
		return 0
	}
	return m.Address()
}

func layOutProduct(l Linear, blocks int) laidLink {
	const heldPacks, spareWarps = 8, 4
	element, matrices, share := elementOf(l.Weight), 1, ceilDiv(l.Rows, blocks)
	if l.Second != nil {
		matrices = 2
	}
	// A team spans the columns, and a thread holds as many rows as it needs to, or as fit in its registers.
	packs := ceilDiv(l.Cols, 32*element.Pack()*chainWarps)
	warps := ceilDiv(l.Cols, 32*element.Pack()*packs)
	teams, rows := chainWarps/warps, max(heldPacks>>bits.Len(uint(packs-1)), matrices)
	// If one round of fewer teams does, the last warps are free to wait for the vector.
	if fewer := (chainWarps - spareWarps) / warps; fewer*rows >= matrices*share {
		teams = fewer
	}
	rows = min(rows, 1<<bits.Len(uint(matrices*ceilDiv(share, teams)-1)))
	// Those warps gather it if they can hold it. A norm's weights take registers too.
	norm, mostHeld := "NoNorm", 6
	if l.Gain != nil {
		norm, mostHeld = map[bool]string{true: "LayerNorm", false: "RmsNorm"}[l.Shift != nil], 2
	}
	held := max(min(ceilDiv(l.Cols, 4*32*spareWarps), mostHeld), ceilDiv(l.Cols, 4*32*chainWarps))

	link := laidLink{
		kind: Instance{"", "ProductLink", []any{element, l.Cols, warps, rows, teams, held, l.Rows, share,
			l.Formulas.orElse(unchanged), norm, l.Second != nil, l.Bias != nil || l.SecondBias != nil, l.Other != nil}},
		entry: linkEntry{Outputs: int32(l.Rows), Number: l.Eps, In: l.In.Address(), Learned: addressOf(l.Formulas.Learned), Out: l.Out.Address(),
			Operands: [8]uint64{l.Weight.Address(), addressOf(l.Second), addressOf(l.Gain), addressOf(l.Shift), addressOf(l.Bias),
				addressOf(l.SecondBias), addressOf(l.Other)}},
		vector: l.Cols, sums: share * matrices * warps, static: 8 * chainWarps,
		vectors: []dealt{{addressOf(l.Gain), 0, 4 * l.Cols, 0}, {addressOf(l.Shift), 0, 4 * l.Cols, 0}, {addressOf(l.Bias), 4 * share, 4 * share, 4 * l.Rows}},
	}
	rowBytes := element.Line(l.Cols) * element.Bytes()
	for _, start := range link.entry.Operands[:matrices] {
		link.matrices = append(link.matrices, dealt{start, share * rowBytes, share * rowBytes, l.Rows * rowBytes})
	}
	return link
}

func layOutAttention(h Heads, t Token) laidLink {
	r, padded := t.Rotary, max(1<<bits.Len(uint(h.HeadSize-1)), 8)
	return laidLink{
		kind: Instance{"", "AttentionLink", []any{elementOf(t.Keys), h.Heads, h.Group, h.HeadSize, attentionBatch, t.Scores.orElse(plainScore), r.Frequencies != nil}},
		entry: linkEntry{Outputs: int32(h.Heads * h.HeadSize), Number: h.Scale, In: t.Query.Address(), Learned: addressOf(t.Scores.Learned), Out: t.Out.Address(),
			Operands: [8]uint64{t.Key.Address(), t.Value.Address(), t.Keys.Address(), t.Values.Address(), addressOf(memory(r.Frequencies)),
				addressOf(memory(r.QueryGain)), addressOf(memory(r.KeyGain)), uint64(math.Float32bits(r.QueryEps)) | uint64(math.Float32bits(r.KeyEps))<<32}},
		vector: 3 * padded, static: 4 * (chainWarps + 3) * (padded + 2),
	}
}
