package kernel

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"unsafe"
	"weak"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	// largeBytes is the size from which memory is admitted before it is allocated.
	// Less is counted afterwards, which costs a warm run one addition.
	largeBytes = 64 << 10
	// maxSampleBytes is how far apart small allocations are sampled, unless the limit is low.
	maxSampleBytes = 1 << 20
	// headerBytes is about what a tensor on the heap costs beside its elements.
	headerBytes = 128
)

// ledger knows how much memory a run holds. The plan's buffers report their own size. Memory on the
// heap may be anywhere, in a list or a loop's frame, so weak pointers ask the collector what is left of it.
type ledger struct {
	buffered int // bytes in the plan's buffers, which outlast a run
	tracked  int // bytes in held
	held     []holding
	owner    *Run // of held, which a copy of the run must not share

	unsampled, interval int  // one small allocation in each interval answers for all of them
	unseen              int  // bytes that kernels may have allocated by themselves
	due                 bool // the totals must be checked once the kernel returns
}

type holding struct {
	memory weak.Pointer[byte]
	size   int
}

// Admit returns an error unless both the run and the process have room for size more bytes.
// A negative size is one that overflowed.
func (r *Run) Admit(size int) error {
	m, limit := r.ledger(), r.MaxBytes()
	m.due = false
	fits := func() bool { return size >= 0 && size <= limit-m.buffered-m.tracked }
	if !fits() {
		m.sweep()
	}
	if !fits() && size >= 0 && size <= limit-m.buffered {
		runtime.GC()
		m.sweep()
	}
	if !fits() {
		return limits.Memory.Exceeded(limit, "what the run would hold")
	}
	return limits.Reserve(size)
}

func (r *Run) ledger() *ledger {
	if m := &r.memory; m.owner != r {
		m.owner, m.held, m.tracked = r, nil, 0
	}
	return &r.memory
}

func (m *ledger) sweep() {
	m.held = slices.DeleteFunc(m.held, func(h holding) bool {
		freed := h.memory.Value() == nil
		if freed {
			m.tracked -= h.size
		}
		return freed
	})
}

// charge counts size bytes against the run for as long as memory, which is on the heap, is alive.
func (r *Run) charge(memory unsafe.Pointer, size int) {
	if m := &r.memory; size < m.interval-m.unsampled {
		m.unsampled += size
		return
	}
	r.track(memory, size)
}

func (r *Run) track(memory unsafe.Pointer, size int) {
	m, spacing := r.ledger(), min(r.MaxBytes()/256+1, maxSampleBytes)
	if size < spacing {
		// A fixed interval could fall in step with a loop, and always sample the same node.
		size, m.unsampled, m.interval = size+m.unsampled, 0, 1+rand.IntN(spacing)
	}
	if len(m.held) == cap(m.held) {
		m.sweep()
		m.held = slices.Grow(m.held, len(m.held))
	}
	m.held, m.tracked, m.due = append(m.held, holding{weak.Make((*byte)(memory)), size}), m.tracked+size, true
	limits.Note(size)
}

func (r *Run) chargeTensor(t *tensor.Tensor) {
	if t.Len() == 0 {
		r.charge(unsafe.Pointer(t), headerBytes)
	} else {
		r.charge(t.Address(), headerBytes+t.Footprint())
	}
}

// chargeText counts each string in full, though some may share bytes: the next op's copies will not.
func (r *Run) chargeText(t *tensor.Tensor) {
	if size := t.TextBytes(); size > 0 {
		r.charge(t.Address(), size)
	}
}

// note has the process's heap looked at in time, for memory that may or may not be new.
func (m *ledger) note(size int) {
	if m.unseen += size; m.unseen >= maxSampleBytes {
		limits.Note(m.unseen)
		m.unseen, m.due = 0, true
	}
}

// forget ends a run. What it left on the heap is now the caller's or a resource's.
func (m *ledger) forget() { m.held, m.tracked = m.held[:0], 0 }

// Keep is [tensor.Tensor.Keep] within the memory limit.
func (r *Run) Keep(t *tensor.Tensor) (*tensor.Tensor, error) {
	if !t.Borrowed() {
		return t, nil
	}
	return r.Clone(t)
}

// Clone is [tensor.Tensor.Clone] within the memory limit.
func (r *Run) Clone(t *tensor.Tensor) (*tensor.Tensor, error) {
	if err := r.admitLarge(t.Footprint()); err != nil {
		return nil, err
	}
	t = t.Clone()
	r.chargeTensor(t)
	return t, nil
}

// Take returns t as a tensor that the caller owns: the buffer's memory if t lies in it, and otherwise a copy.
func (r *Run) Take(buffer *tensor.Buffer, t *tensor.Tensor) (*tensor.Tensor, error) {
	if !buffer.Holds(t) {
		return r.Clone(t)
	}
	t = buffer.Take(t)
	r.chargeTensor(t)
	return t, nil
}

// KeepAll is Keep for several tensors, in a new slice.
func (r *Run) KeepAll(tensors []*tensor.Tensor) (kept []*tensor.Tensor, err error) {
	kept = make([]*tensor.Tensor, len(tensors))
	for i := 0; err == nil && i < len(kept); i++ {
		kept[i], err = r.Keep(tensors[i])
	}
	return kept, err
}

// NewTensor returns zeros for a kernel to work in or to store, within the memory limit.
func (r *Run) NewTensor(dtype tensor.DType, shape tensor.Shape) (*tensor.Tensor, error) {
	size, err := tensor.SizeOf(dtype, shape, r.MaxBytes())
	if err == nil {
		err = r.admitLarge(size)
	}
	if err != nil {
		return nil, err
	}
	t := tensor.Zeros(dtype, shape.Clone())
	r.chargeTensor(t)
	return t, nil
}

func (r *Run) admitLarge(size int) error {
	if 0 <= size && size < largeBytes {
		return nil
	}
	return r.Admit(size)
}

// Make returns zeroed working memory for the product of dims elements, or an error
// if that is too large. Use it where the inputs' own sizes do not bound the product.
func Make[T any](c *Context, dims ...int) ([]T, error) {
	var element T
	count := tensor.MulDims(dims...)
	size := tensor.MulDims(count, int(unsafe.Sizeof(element)))
	if size < 0 || size > c.MaxBytes() {
		return nil, limits.Memory.Exceeded(c.MaxBytes(), "working memory for "+tensor.Shape(dims).String()+" elements")
	}
	if err := c.admitLarge(size); err != nil {
		return nil, err
	}
	c.memory.note(size)
	return make([]T, count), nil
}

// AdmitScratch is Admit for the floats that a routine of package cpu will take for itself.
// A few megabytes of those are usual, last as long as the thread, and are not counted.
func (r *Run) AdmitScratch(floats int) error {
	const slight, usual, floatBytes = 512 << 10, 2 << 20, 4
	switch {
	case floats <= slight:
		return nil
	case floats <= usual:
		return limits.Reserve(floats * floatBytes)
	}
	return r.Admit(tensor.MulDims(floats, floatBytes))
}

// Working bounds the bytes that a kernel allocates for itself, for each element of its inputs,
// for each element of those that may be indices, for each byte of their strings, and for each element of its outputs.
type Working struct{ Element, Index, Text, Output int }

// reserveWorking returns an error unless the process has room for the kernel to work in.
// The figure is a worst case, so it is not held against the run's own limit.
func (c *Context) reserveWorking() error {
	w, size := c.impl.Working, 0
	for i, input := range c.Inputs {
		each := w.Element
		if input.DType().IsInteger() && (i > 0 || c.Def.InputArg[0].Name != "params") {
			each += w.Index
		}
		if size = tensor.AddDims(size, tensor.MulDims(each, input.Len())); w.Text > 0 {
			size = tensor.AddDims(size, tensor.MulDims(w.Text, input.TextBytes()))
		}
	}
	for _, shape := range c.shapes.out {
		if w.Output > 0 && shape.Known() {
			size = tensor.AddDims(size, tensor.MulDims(w.Output, shape.Dims.Len()))
		}
	}
	if 0 <= size && size < maxSampleBytes {
		return nil
	}
	return limits.Reserve(size)
}
