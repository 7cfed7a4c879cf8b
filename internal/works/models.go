package works

import (
	"errors"
	"fmt"
	"io"

	"github.com/warpbook/warpbook/gpulib"
	"github.com/warpbook/warpbook/gpulib/bench"
	"github.com/warpbook/warpbook/gpulib/model"
	"github.com/warpbook/warpbook/gpulib/ops"
)

// A network is a pretrained model, with roughly the memory that stock PyTorch takes for it in fp32.
type network struct {
	name, hub  string
	random     *randomLlama // in place of a hub name
	bytes      int64        // for the weights, and whatever else does not grow with the batch
	photoBytes int64        // for each photo of a batch
}

// A loader is a family's Load.
type loader[M any] func(dev *gpulib.Device, name string, opts ...model.Option) (M, error)

type (
	classifier interface {
		bench.Classifier
		io.Closer
	}
	decoder interface {
		bench.Decoder
		io.Closer
	}
)

// memory is what ours and stock PyTorch take together.
func (n network) memory(forms []string, batch int, p ops.Precision) int64 {
	bytes := n.bytes + int64(batch)*n.photoBytes
	bytes = bytes / 32 * int64(p.Matrices().Bits())
	if p.Matrices().Packed() {
		bytes += bytes / 2 // for the scales, the larger embeddings and an unpacked matrix
	}
	if len(forms) > 0 {
		bytes *= 2
	}
	return bytes
}

// classifiers are the works NAME/bBATCH/PRECISION. A batch that the card has no room for is halved until it fits.
func classifiers[M classifier](load loader[M], n network, batches []int, precisions ...ops.Precision) (works []work) {
	for _, p := range precisions {
		name := func(batch int) string { return fmt.Sprintf("%s/b%d/%s", n.name, batch, p) }
		for _, full := range batches {
			works = append(works, work{name(full), func(r *run) ([]bench.Row, error) {
				var sizes []size
				forms := r.among("eager", "graph", "compiled")
				for batch := full; batch > 0; batch /= 2 {
					sizes = append([]size{{name: name(batch), n: batch, bytes: n.memory(forms, batch, p)}}, sizes...)
				}
				return timeModel(r, load, n, p, sizes, nil, forms, func(net M, at size) (bench.Row, stock, error) {
					reference, err := bench.NewReference(r.torch, n.hub, net)
					if err != nil {
						return bench.Row{}, nil, err
					}
					ours, err := reference.Time(at.name, net, at.n)
					return ours, func(form string) (bench.Row, error) { return reference.TimeStock(at.name, r.torch, form, p, at.n) }, err
				})
			}})
		}
	}
	return works
}

// decoders are the works NAME/128/PRECISION: 32 tokens in, and 128 out.
func decoders[M decoder](load loader[M], n network, precisions ...ops.Precision) (works []work) {
	for _, p := range precisions {
		w, forms := bench.TextWork{Name: fmt.Sprintf("%s/128/%s", n.name, p), Prompt: 32, Tokens: 128}, []string{"eager", "compiled", "expert"}
		if p.Matrices().Packed() {
			forms = nil // its peer is our own fp16
		}
		works = append(works, textWork(load, n, p, w, forms...))
	}
	return works
}

// prompt is the work NAME/promptTOKENS/fp16: reading that many tokens, and choosing the next.
func prompt[M decoder](load loader[M], n network, tokens int) work {
	return textWork(load, n, ops.FP16, bench.TextWork{Name: fmt.Sprintf("%s/prompt%d/fp16", n.name, tokens), Prompt: tokens, Tokens: 1}, "eager", "graph")
}

func textWork[M decoder](load loader[M], n network, p ops.Precision, w bench.TextWork, forms ...string) work {
	return work{w.Name, func(r *run) ([]bench.Row, error) {
		forms, rungs := r.among(forms...), []ourForm(nil)
		if w.Tokens > 1 && p == ops.FP16 {
			rungs = []ourForm{{"portable", "unchained", []model.Option{model.Portable(), model.Unchained()}}}
		}
		return timeModel(r, load, n, p, []size{{name: w.Name, bytes: n.memory(forms, 0, p)}}, rungs, forms, func(net M, _ size) (bench.Row, stock, error) {
			ours, err := w.Time(r.torch, net)
			return ours, func(form string) (bench.Row, error) { return w.TimeStock(r.torch, form, net) }, err
		})
	}}
}

// stock times one form of stock PyTorch on the work that ours has just done.
type stock func(form string) (bench.Row, error)

// ourForm is another way to load the model, with the names of its row.
type ourForm struct {
	by, variant string
	options     []model.Option
}

// timeModel loads a model, and times it, its portable and other forms and then stock PyTorch at the largest size that fits.
func timeModel[M io.Closer](r *run, load loader[M], n network, p ops.Precision, sizes []size, others []ourForm, forms []string,
	time func(net M, at size) (bench.Row, stock, error)) (rows []bench.Row, err error) {
	if _, err := p.For(r.dev); err != nil {
		return nil, leftOut{err}
	}
	if _, err := r.pyTorch(); err != nil {
		return nil, err
	}
	if sizes, err = r.fitting(sizes); err != nil {
		return nil, err
	}
	source, err := r.source(n)
	if err != nil {
		return nil, err
	}
	freeBefore, _, err := r.dev.MemoryInfo()
	if err != nil {
		return nil, err
	}
	net, err := load(r.dev, source, model.Precision(p))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, net.Close()) }()
	ours, timeStock, err := time(net, sizes[len(sizes)-1])
	if err != nil {
		return nil, err
	}
	freeAfter, _, err := r.dev.MemoryInfo()
	if err != nil {
		return nil, err
	}
	ours.PeakBytes = max(freeBefore-freeAfter, 0)
	rows = append(rows, ours)
	if r.card.Major >= 9 { // on older cards it is the same
		others = append([]ourForm{{"portable", "", []model.Option{model.Portable()}}}, others...)
	}
	for _, other := range others {
		plain, err := load(r.dev, source, append(other.options, model.Precision(p))...)
		if err != nil {
			return rows, err
		}
		row, _, err := time(plain, sizes[len(sizes)-1])
		if err = errors.Join(err, plain.Close()); err != nil {
			return rows, err
		}
		row.By, row.Variant, row.Layers = other.by, other.variant, nil
		rows = append(rows, row)
	}
	for _, form := range forms {
		row, err := timeStock(form)
		if err != nil {
			return rows, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}
