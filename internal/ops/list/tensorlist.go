package list

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// unbounded is the limit of a list that may grow to any length.
const unbounded = -1

// itemBytes is roughly what a list spends on an item, however small.
const itemBytes = 128

// tensorList is an immutable sequence of tensors. An item that was never set stands for zeros.
// Kernels change a copy of the struct, which shares the items.
type tensorList struct {
	dtype  tensor.DType
	shape  tensor.Partial // of every item
	length int
	limit  int

	items *tree[tensor.Tensor]
	// The first baseRows items are the rows of base, unless items has others.
	base     *tensor.Tensor
	baseRows int
}

func (*tensorList) TypeName() string { return "tensorflow::TensorList" }

// at returns an item, or nil if it was never set.
func (l *tensorList) at(i int) *tensor.Tensor {
	item := l.items.at(i)
	if item == nil && i < l.baseRows {
		return l.base.Row(i)
	}
	return item
}

// present visits the items that are set, in no useful order.
func (l *tensorList) present(visit func(i int, item *tensor.Tensor) bool) {
	for i := range l.baseRows {
		if l.items.at(i) == nil && !visit(i, l.base.Row(i)) {
			return
		}
	}
	l.items.walk(0, 1, visit)
}

// put sets an item, and grows the list to hold it.
func (l *tensorList) put(i int, item *tensor.Tensor) {
	l.items, l.length = l.items.with(i, item), max(l.length, i+1)
}

func (l *tensorList) resize(length int) {
	if length == l.length-1 {
		l.items = l.items.with(length, nil)
	} else if length < l.length {
		l.items = l.items.truncated(length)
	}
	l.length, l.baseRows = length, min(l.baseRows, length)
}

func (l *tensorList) push(item *tensor.Tensor) error {
	if l.limit != unbounded && l.length >= l.limit || l.length == math.MaxInt32 {
		return status.Invalidf("the list is full, with %d items", l.length)
	}
	l.put(l.length, item)
	return l.admit(item.Shape())
}

func (l *tensorList) admit(shape tensor.Shape) error {
	if !l.shape.Admits(shape) {
		return status.Invalidf("an item of shape %v does not fit a list of shape %v", shape, l.shape)
	}
	return nil
}

// checkLength refuses a list that would be too large if every item were set.
func checkLength(c *kernel.Context, length int) error {
	if length < 0 || length > min(c.MaxBytes()/itemBytes, math.MaxInt32) {
		return status.Errorf(status.ResourceExhausted, "a list of %d items is above the memory limit of %d bytes", length, c.MaxBytes())
	}
	return nil
}

// reserveItems returns an error unless the process has room for the headers of so many new items of a rank.
func reserveItems(count, rank int) error {
	const dimBytes = 8
	return limits.Reserve(tensor.MulDims(count, 2*itemBytes+rank*dimBytes))
}

func (l *tensorList) checkIndex(i int) error {
	if i < 0 || i >= l.length {
		return status.Invalidf("index %d is outside a list of %d items", i, l.length)
	}
	return nil
}

// reserveRows is reserveItems for the rows of the base, which cost nothing until each becomes an item.
func (l *tensorList) reserveRows() error {
	if l.baseRows == 0 {
		return nil
	}
	return reserveItems(l.baseRows, l.base.Rank())
}

// blank returns a list like l with no item set.
func (l *tensorList) blank() *tensorList {
	return &tensorList{dtype: l.dtype, shape: l.shape, length: l.length, limit: l.limit}
}

// ZerosLike returns a list with zeros in place of each item.
func (l *tensorList) ZerosLike(w kernel.Walk) (tensor.Object, error) {
	if err := l.reserveRows(); err != nil {
		return nil, err
	}
	zeros := l.blank()
	for i, item := range l.present {
		zero, err := zerosLike(w, item)
		if err != nil {
			return nil, err
		}
		zeros.put(i, zero)
	}
	return zeros, nil
}

// Add returns the itemwise sum of two lists.
func (l *tensorList) Add(w kernel.Walk, object tensor.Object) (tensor.Object, error) {
	other, ok := object.(*tensorList)
	if !ok {
		return nil, status.Invalidf("only a list can be added to a list")
	}
	sum := *l
	if sum.shape, ok = l.shape.Merge(other.shape); !ok || l.dtype != other.dtype || l.length != other.length {
		return nil, status.Invalidf("cannot add a list of %d %v%v and a list of %d %v%v",
			l.length, l.dtype, l.shape, other.length, other.dtype, other.shape)
	}
	if err := other.reserveRows(); err != nil {
		return nil, err
	}
	for i, item := range other.present {
		if own := l.at(i); own != nil {
			var err error
			if item, err = addTensors(w, own, item); err != nil {
				return nil, err
			}
		}
		sum.put(i, item)
	}
	return &sum, nil
}

// listAt returns the list at input 0, which must hold the node's element_dtype, if it has one.
func listAt(c *kernel.Context) (*tensorList, error) {
	l, err := kernel.Object[*tensorList](c, 0)
	if err != nil {
		return nil, err
	}
	return l, l.checkType(c)
}

func (l *tensorList) checkType(c *kernel.Context) error {
	if want := c.Attr.Type("element_dtype"); want != tensor.Invalid && want != l.dtype {
		return status.Invalidf("the list holds %v, not %v", l.dtype, want)
	}
	return nil
}

// editing makes the kernel of an op that changes the list at input 0 into that at output 0.
func editing(edit func(c *kernel.Context, l *tensorList) error) kernel.Kernel {
	return reading(func(c *kernel.Context, l *tensorList) error {
		changed := *l
		setVariant(c, &changed)
		return edit(c, &changed)
	})
}

// reading makes the kernel of an op on the list at input 0.
func reading(read func(c *kernel.Context, l *tensorList) error) kernel.Kernel {
	return func(c *kernel.Context) error {
		l, err := listAt(c)
		if err != nil {
			return err
		}
		return read(c, l)
	}
}

// making makes the kernel of an op that fills a new list, whose element shape is an input.
func making(shapeInput int, fill func(c *kernel.Context, l *tensorList) error) kernel.Kernel {
	return func(c *kernel.Context) error {
		l := &tensorList{dtype: c.Attr.Type("element_dtype"), shape: shapeAt(c, shapeInput), limit: unbounded}
		l.shape.Dims = l.shape.Dims.Clone()
		setVariant(c, l)
		return fill(c, l)
	}
}

func setVariant(c *kernel.Context, object tensor.Object) { c.Set(0, tensor.Scalar(object)) }

// elementShape is a rule's reading of an element_shape input: sizes that may be -1, or the scalar -1.
func elementShape(s *kernel.Shapes, i int) tensor.Partial {
	holder, ranked := s.In(i)
	sizes, known := s.Ints(i)
	switch {
	case len(holder) > 1 || known && len(holder) == 0 && sizes[0] != -1 || len(sizes) > tensor.MaxRank:
		s.Fail("%s must be a vector of sizes or the scalar -1", s.InputName(i))
		return tensor.Partial{}
	case !ranked || len(holder) == 0:
		return tensor.Partial{}
	case !known:
		dims, ranked := s.AsShape(i)
		return tensor.Partial{Dims: dims, Ranked: ranked}
	}
	for _, size := range sizes {
		if size < tensor.Unknown {
			s.Fail("%s has the invalid size %d", s.InputName(i), size)
		}
	}
	return tensor.Ranked(sizes...)
}

// shapeAt is a kernel's reading of an input that elementShape has checked. It lasts as long as Context.Ints.
func shapeAt(c *kernel.Context, i int) tensor.Partial {
	if c.In(i).Rank() == 0 {
		return tensor.Partial{}
	}
	return tensor.Ranked(c.Ints(i)...)
}

func merge(a, b tensor.Partial) (tensor.Partial, error) {
	merged, ok := a.Merge(b)
	if !ok {
		return merged, status.Invalidf("element shapes %v and %v are incompatible", a, b)
	}
	return merged, nil
}

// prepend returns the shape of count stacked items.
func prepend(count int, item tensor.Partial) tensor.Partial {
	if !item.Ranked {
		return item
	}
	return tensor.Ranked(append([]int{count}, item.Dims...)...)
}

// tail returns the shape of a tensor's rows.
func tail(shape tensor.Partial) tensor.Partial {
	if len(shape.Dims) == 0 {
		return tensor.Partial{}
	}
	return tensor.Ranked(shape.Dims[1:]...)
}
