package kernel

import (
	"sync"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// Constant is a value that never changes and that may not have been read yet.
// A weight that is only used in packed form is never held in memory as it was stored.
type Constant struct {
	DType tensor.DType
	Shape tensor.Shape

	id      atomic.Uint64
	mu      sync.Mutex
	value   *tensor.Tensor
	load    Loader
	derived sync.Map
}

// NewConstant wraps a tensor that is not borrowed.
func NewConstant(t *tensor.Tensor) *Constant {
	return &Constant{DType: t.DType(), Shape: t.Shape(), value: t}
}

// Loader reads a value. It may borrow the memory of scratch, unless that is nil.
type Loader func(scratch *tensor.Buffer) (*tensor.Tensor, error)

// LazyConstant returns a constant that calls load, perhaps more than once, when its value is needed.
func LazyConstant(dtype tensor.DType, shape tensor.Shape, load Loader) *Constant {
	return &Constant{DType: dtype, Shape: shape, load: load}
}

// Value returns the tensor, and keeps it in memory from now on.
func (c *Constant) Value() (*tensor.Tensor, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.value == nil {
		value, err := c.load(nil)
		if err != nil {
			return nil, err
		}
		c.value, c.load = value, nil
	}
	return c.value, nil
}

// Peek returns the tensor without keeping it.
func (c *Constant) Peek() (*tensor.Tensor, error) { return c.peek(nil) }

func (c *Constant) peek(scratch *tensor.Buffer) (*tensor.Tensor, error) {
	c.mu.Lock()
	value, load := c.value, c.load
	c.mu.Unlock()
	if value != nil {
		return value, nil
	}
	return load(scratch)
}

// scratchBuffers holds weights between reading and packing. Garbage of their size would double the peak memory.
var scratchBuffers = sync.Pool{New: func() any { return new(tensor.Buffer) }}

// Use lends the tensor to use, which must not keep it.
func (c *Constant) Use(use func(*tensor.Tensor)) error {
	scratch := scratchBuffers.Get().(*tensor.Buffer)
	defer scratchBuffers.Put(scratch)
	value, err := c.peek(scratch)
	if err == nil {
		use(value)
	}
	return err
}

var constantCount atomic.Uint64

// ID returns a number that no other constant of the process has.
func (c *Constant) ID() uint64 {
	c.id.CompareAndSwap(0, constantCount.Add(1))
	return c.id.Load()
}

// Reshape returns c with another shape of the same length, without reading it.
func (c *Constant) Reshape(shape tensor.Shape) *Constant {
	if shape.Equal(c.Shape) {
		return c
	}
	type shapeKey string
	view, _ := Derive(c, shapeKey(shape.String()), func() (*Constant, error) {
		return LazyConstant(c.DType, shape, func(scratch *tensor.Buffer) (*tensor.Tensor, error) {
			value, err := c.peek(scratch)
			if err != nil {
				return nil, err
			}
			return value.Reshape(shape...), nil
		}), nil
	})
	return view
}

// Derive returns the form of c that key names, such as a packed one, building it on first use.
// Every plan that uses c shares it.
func Derive[K comparable, V any](c *Constant, key K, build func() (V, error)) (V, error) {
	if cached, found := c.derived.Load(key); found {
		return cached.(V), nil
	}
	built, err := build()
	if err != nil {
		return built, err
	}
	cached, _ := c.derived.LoadOrStore(key, built)
	return cached.(V), nil
}
