package list

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// tensorArray is a mutable array of tensors, each written once, that lasts for a run.
type tensorArray struct {
	mu       sync.Mutex
	dtype    tensor.DType
	shape    tensor.Partial // of every cell
	cells    []cell
	maxBytes int

	dynamic, clearAfterRead, identicalShapes bool
	closed                                   bool

	// A gradient array sums what is written to a cell, and reads an unwritten one as zeros.
	isGradient bool
	summed     bool // it has done so, and so has no gradient of its own
	splitSize  int  // the cells that a split filled, and that its gradient joins
	gradients  map[string]*tensorArray
}

type cell struct {
	value         *tensor.Tensor
	shape         tensor.Partial // once it, or the cell that it is the gradient of, was written
	read, cleared bool
}

func (*tensorArray) TypeName() string { return "TensorArray" }

func (a *tensorArray) grow(size int) error {
	if size <= len(a.cells) {
		return nil
	}
	if size > a.maxBytes/int(unsafe.Sizeof(cell{})) {
		return status.Errorf(status.ResourceExhausted, "a TensorArray of size %d is above the memory limit of %d bytes", size, a.maxBytes)
	}
	if size > cap(a.cells) {
		if err := reserveCells(size+len(a.cells)/4, 0); err != nil {
			return err
		}
	}
	a.cells = slices.Grow(a.cells, size-len(a.cells))[:size]
	return nil
}

// reserveCells returns an error unless the process has room for so many cells with shapes of a rank.
func reserveCells(count, rank int) error {
	return limits.Reserve(tensor.MulDims(count, int(unsafe.Sizeof(cell{}))+rank*int(unsafe.Sizeof(rank))))
}

func (a *tensorArray) cell(i int) (*cell, error) {
	if i < 0 || i >= len(a.cells) {
		return nil, status.Invalidf("index %d is outside a TensorArray of size %d", i, len(a.cells))
	}
	return &a.cells[i], nil
}

// write stores a value that is not borrowed.
func (a *tensorArray) write(w kernel.Walk, i int, value *tensor.Tensor) error {
	if a.dynamic {
		if err := a.grow(i + 1); err != nil {
			return err
		}
	}
	target, err := a.cell(i)
	switch {
	case err != nil:
		return err
	case !a.shape.Admits(value.Shape()):
		return status.Invalidf("a value of shape %v does not fit a TensorArray of shape %v", value.Shape(), a.shape)
	case target.read:
		return status.Invalidf("index %d cannot be written after it was read", i)
	case target.shape.Ranked && !a.isGradient:
		return status.Invalidf("index %d cannot be written twice", i)
	case !target.shape.Admits(value.Shape()):
		return status.Invalidf("a gradient of shape %v does not fit index %d, of shape %v", value.Shape(), i, target.shape)
	case target.value != nil:
		if value, err = addTensors(w, target.value, value); err != nil {
			return err
		}
		a.summed = true
	}
	target.value, target.shape = value, tensor.Ranked(value.Shape()...)
	if a.identicalShapes {
		a.shape = target.shape
	}
	return nil
}

func (a *tensorArray) read(i int) (*tensor.Tensor, error) {
	source, err := a.cell(i)
	if err != nil {
		return nil, err
	}
	if source.cleared {
		return nil, status.Invalidf("index %d was cleared when it was first read; clear_after_read prevents a second", i)
	}
	value := source.value
	if value == nil {
		shape := source.shape
		if !shape.Ranked {
			shape = a.shape
		}
		if !shape.Known() {
			return nil, status.Invalidf("index %d was never written, and its shape %v is not fully known", i, shape)
		}
		if err := tensor.Reserve(a.dtype, shape.Dims, a.maxBytes); err != nil {
			return nil, err
		}
		const smallItems = 5 // what tensor.Reserve lets pass, and a header
		if err := reserveItems(smallItems, 0); err != nil {
			return nil, err
		}
		value = tensor.Zeros(a.dtype, shape.Dims)
	}
	if source.read = true; a.clearAfterRead {
		source.value, source.cleared = nil, true
	}
	return value, nil
}

// gradient returns the array that accumulates one source's gradients, whose cells have extra leading dimensions.
func (a *tensorArray) gradient(source string, leading tensor.Partial) (*tensorArray, error) {
	if a.summed {
		return nil, status.Invalidf("a TensorArray that has summed several writes to one index has no gradient")
	}
	if existing := a.gradients[source]; existing != nil {
		return existing, nil
	}
	rank := 0
	for i := range a.cells {
		rank = max(rank, len(a.cells[i].shape.Dims))
	}
	if err := reserveCells(len(a.cells), len(leading.Dims)+rank); err != nil {
		return nil, err
	}
	extend := func(shape tensor.Partial) tensor.Partial {
		if !shape.Ranked || !leading.Ranked {
			return tensor.Partial{}
		}
		return tensor.Ranked(slices.Concat(leading.Dims, shape.Dims)...)
	}
	g := &tensorArray{
		dtype: a.dtype, shape: extend(a.shape), cells: make([]cell, len(a.cells)), maxBytes: a.maxBytes,
		clearAfterRead: true, identicalShapes: a.identicalShapes, isGradient: true, splitSize: a.splitSize,
	}
	for i, forward := range a.cells {
		g.cells[i].shape = extend(forward.shape)
	}
	if a.gradients == nil {
		a.gradients = map[string]*tensorArray{}
	}
	a.gradients[source], a.dynamic = g, false
	return g, nil
}
