package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/warpbook/warpbook/gpulib"
)

// A Link is a step of decoding that can run in one kernel with its neighbours; see kernels/chain.
type Link struct {
	product *Linear
	heads   Heads
	token   Token
}

// ProductLink is Kit.MatVec as a link. The layer has one token, and its columns are a multiple of 8.
func ProductLink(l Linear) Link { return Link{product: &l} }

// AttentionLink is Kit.AttendOne as a link.
func AttentionLink(h Heads, t Token) Link { return Link{heads: h, token: t} }

// A chain is links, laid out for a card.
type chain struct {
	links           []laidLink
	kinds           []any // the template's arguments
	longest         int   // vector, in floats
	dynamic, static int   // bytes of shared memory
}

// layOut deals the links' work out to the blocks. Where heads are few, their blocks get no rows but the last
// link's, and so have the cache loaded by the time that the query comes.
func (k *Kit) layOut(links []Link) (c chain) {
	blocks, heads, sums := k.dev.Info().SMs, 0, 0
	for _, l := range links {
		heads = max(heads, l.heads.Heads)
	}
	if heads > blocks/8 {
		heads = 0
	}
	var codes []string
	for i, l := range links {
		var laid laidLink
		switch {
		case l.product == nil:
			laid = layOutAttention(l.heads, l.token)
		case i == len(links)-1:
			laid = layOutProduct(*l.product, blocks)
		default:
			laid = layOutProduct(*l.product, blocks-heads)
		}
		name, more := laid.kind.code()
		if !slices.Contains(codes, name+more) {
			c.kinds, c.static = append(c.kinds, laid.kind.asArgument(fmt.Sprint("kind_", len(codes)))), c.static+laid.static
			codes = append(codes, name+more)
		}
		laid.entry.Kind = int32(slices.Index(codes, name+more))
		c.links, c.longest, sums = append(c.links, laid), max(c.longest, laid.vector), max(sums, laid.sums)
	}
	c.dynamic, c.static = len(links)*linkBytes+4*(c.longest+sums), c.static+2*mostSectors*aheads
	return c
}

func (k *Kit) fits(c chain) bool {
	// More kinds than a model has would take long to compile, and outgrow the instruction cache.
	const mostKinds, mostStatic = 10, 48 << 10
	return len(c.kinds) <= mostKinds && c.static <= mostStatic && c.static+c.dynamic <= portableShared(k.dev)
}

// Chainable is how many of the links, from the first on, fit in one kernel.
func (k *Kit) Chainable(links []Link) int {
	count := len(links)
	for count > 0 && !k.fits(k.layOut(links[:count])) {
		count--
	}
	return count
}

// Chain runs two or more links, which must be Chainable, in one kernel. Each has an output that shares no memory
// with anything else. past is as in Token. The caller frees the table once it no longer needs the calls.
func (k *Kit) Chain(links []Link, past gpulib.Memory) (calls Calls, table gpulib.Memory, err error) {
	info, c := k.dev.Info(), k.layOut(links)
	if len(links) < 2 || !k.fits(c) {
		return nil, nil, fmt.Errorf("cannot chain %d links: a chain has 2 or more, and %d of these fit in one kernel", len(links), k.Chainable(links))
	}
	// The L1 cache is what the shared memory leaves.
	entries, err := gpulib.Upload(k.dev, lookAhead(c.links, (info.SharedPerSM-c.static-c.dynamic)/2, info.SMs))
	if err != nil {
		return nil, nil, err
	}
	packs, _ := gpulib.As[[4]uint32](entries) // an entry is whole packs
	const file = "chain/chain.cu"
	block := xy(32*chainWarps, 1)
	clearing, clearErr := k.Call(Instance{File: file, Function: "clear_links"}, gpulib.Shape{Grid: xy(len(links)-1, 1), Block: block}, packs)
	running, err := k.Call(Instance{file, "run_links", append([]any{c.longest}, c.kinds...)},
		gpulib.Shape{Grid: xy(info.SMs, 1), Block: block, SharedBytes: c.dynamic, Cooperative: true}, packs, len(links), past)
	if err = errors.Join(clearErr, err); err != nil {
		return nil, nil, errors.Join(err, entries.Free())
	}
	return append(clearing, running...), entries, nil
}
