package plan

import (
	"errors"

	"github.com/warpbook/warpbook/gpulib"
	"github.com/warpbook/warpbook/gpulib/model/graph"
	"github.com/warpbook/warpbook/gpulib/ops"
)

// Text is a language model's text on the device, with the keys and values of its tokens.
type Text struct {
	ops.Text
	// Cached are the first tokens, whose keys and values the caches hold.
	Cached []int

	whole    *gpulib.Buffer[int32] // Past and then IDs, so that one upload starts a text
	capacity int                   // tokens
	caches   map[string]*bytes
}

func (t *Text) forget() (err error) {
	for _, cache := range t.caches {
		err = errors.Join(err, cache.Free())
	}
	t.caches, t.Cached = nil, nil
	return err
}

func (t *Text) free() error { return t.whole.Free() }

// grown copies a buffer into a longer one, and frees it.
func grown[T any](dev *gpulib.Device, old *gpulib.Buffer[T], length int) (*gpulib.Buffer[T], error) {
	b, err := gpulib.Alloc[T](dev, length)
	if err != nil {
		return old, err
	}
	if err = b.Zero(); err == nil && old != nil {
		start, _ := b.Slice(0, min(old.Len(), length))
		from, _ := old.Slice(0, start.Len())
		err = gpulib.Copy(start, from)
	}
	return b, errors.Join(err, old.Free())
}

// Reserve makes room for a text of that length, and keeps what there is. The room grows by half at least,
// since every plan must be made again.
func (e *Engine) Reserve(length int) (err error) {
	t, dev := &e.Text, e.Kit.Device()
	if e.Stream == nil {
		return ErrClosed
	}
	if length <= t.capacity {
		return nil
	}
	if err := e.dropPlans(func(graph.Pass) bool { return true }); err != nil {
		return err
	}
	capacity := roundUp(max(length, t.capacity*3/2), 64)
	for name, cache := range t.caches {
		if t.caches[name], err = grown(dev, cache, cache.Len()/t.capacity*capacity); err != nil {
			return errors.Join(err, t.forget())
		}
	}
	if t.whole, err = grown(dev, t.whole, capacity+2); err != nil {
		return errors.Join(err, t.forget())
	}
	t.Past, _ = t.whole.Slice(0, 1) // they lie inside
	t.IDs, _ = t.whole.Slice(1, capacity+2)
	t.capacity = capacity
	return nil
}

// Cached gives the tokens whose keys and values the current graph would find in the caches.
func (e *Engine) Cached() []int {
	if e.running != e.Current {
		return nil
	}
	return e.Text.Cached
}

// Start writes a text's tokens, and is Seek too.
func (t *Text) Start(ids []int, past int) error { return t.write(0, append([]int{past}, ids...)) }

// SetIDs writes tokens into the text, from that position on.
func (t *Text) SetIDs(first int, ids []int) error { return t.write(1+first, ids) }

func (t *Text) write(at int, numbers []int) error {
	values := make([]int32, len(numbers))
	for i, n := range numbers {
		values[i] = int32(n)
	}
	part, err := t.whole.Slice(at, at+len(values))
	if err != nil {
		return err
	}
	return part.Write(values)
}

// Seek says how many tokens the model has read. A model of photos has no text, and nothing happens.
func (t *Text) Seek(past int) error {
	if t.Past == nil {
		return nil
	}
	return t.Past.Write([]int32{int32(past)})
}

func (t *Text) cache(dev *gpulib.Device, name string, rowBytes int) (b *bytes, err error) {
	if t.caches[name] == nil {
		if b, err = gpulib.Alloc[byte](dev, t.capacity*rowBytes); err != nil {
			return nil, err
		}
		if t.caches == nil {
			t.caches = map[string]*bytes{}
		}
		t.caches[name] = b
	}
	return t.caches[name], nil
}
