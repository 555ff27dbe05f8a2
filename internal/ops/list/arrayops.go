package list

import (
	"fmt"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// handleLen is the elements of a TensorArray's handle, which once were a container and a name.
const handleLen = 2

func arrayOps() []kernel.Op {
	ops := []kernel.Op{{Name: "TensorArrayGradWithShape", Shape: gradientShape, Run: onArray(arrayGradient)}}
	for _, op := range []kernel.Op{
		{Name: "TensorArray", Shape: newArrayShape, Run: newArray},
		{Name: "TensorArrayGrad", Shape: gradientShape, Run: onArray(arrayGradient)},
		{Name: "TensorArrayWrite", Shape: indexedShape, Run: writing(2, writeArray)},
		{Name: "TensorArrayScatter", Shape: kernel.ScalarOutputs, Run: writing(2, scatterArray)},
		{Name: "TensorArraySplit", Shape: kernel.ScalarOutputs, Run: writing(1, splitArray)},
		{Name: "TensorArrayRead", Shape: func(s *kernel.Shapes) { s.Scalars(1) }, Run: onArray(readArray)},
		{Name: "TensorArrayGather", Shape: gatherArrayShape, Run: onArray(gatherArray)},
		{Name: "TensorArrayConcat", Shape: concatArrayShape, Run: onArray(concatArray)},
		{Name: "TensorArraySize", Shape: kernel.ScalarOutputs, Run: onArray(arraySize)},
		{Name: "TensorArrayClose", Shape: kernel.ScalarOutputs, Run: onArray(closeArray)},
	} {
		v2, v3 := op, op
		v2.Name, v3.Name = op.Name+"V2", op.Name+"V3"
		ops = append(ops, v2, v3)
	}
	return ops
}

func arrayKey(name string) kernel.Key { return kernel.Key{Kind: "TensorArray", Name: name} }

// setArray gives a node's outputs: a handle, which for the V2 ops is a name that the run knows, and any flow.
func setArray(c *kernel.Context, a *tensorArray) error {
	if c.OutTypes[0] == tensor.Resource {
		c.Set(0, tensor.OfType(tensor.Resource, []tensor.Object{a, a}, handleLen))
		c.Zeros(1)
		return nil
	}
	name := fmt.Sprintf("%p", a)
	c.Set(0, tensor.Vector("_tensor_arrays", name))
	_, err := kernel.Obtain(c.Step(), arrayKey(name), func() (*tensorArray, error) { return a, nil })
	return err
}

func arrayAt(c *kernel.Context) (*tensorArray, error) {
	handle := c.In(0)
	if handle.DType() == tensor.String && handle.Len() == handleLen {
		return kernel.Find[*tensorArray](c.Step(), arrayKey(tensor.Data[string](handle)[1]))
	}
	if handle.DType() == tensor.Resource && handle.Len() > 0 {
		if a, ok := tensor.Data[tensor.Object](handle)[0].(*tensorArray); ok {
			return a, nil
		}
	}
	return nil, status.Invalidf("the handle is not that of a TensorArray")
}

// onArray makes a kernel that holds the lock of the array at input 0.
func onArray(run func(c *kernel.Context, a *tensorArray) error) kernel.Kernel {
	return func(c *kernel.Context) error {
		a, err := arrayAt(c)
		if err != nil {
			return err
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.closed {
			return status.Invalidf("the TensorArray is closed")
		}
		for _, attr := range [...]string{"dtype", "T"} {
			if dtype := c.Attr.Type(attr); dtype != tensor.Invalid && dtype != a.dtype {
				return status.Invalidf("the TensorArray holds %v, not %v", a.dtype, dtype)
			}
		}
		return run(c, a)
	}
}

// writing is onArray for an op that stores an input and passes on its flow.
func writing(input int, write func(c *kernel.Context, a *tensorArray, value *tensor.Tensor) error) kernel.Kernel {
	return onArray(func(c *kernel.Context, a *tensorArray) error {
		c.Zeros(0)
		value, err := c.Keep(c.In(input))
		if err != nil {
			return err
		}
		return write(c, a, value)
	})
}

func handleShape(s *kernel.Shapes) {
	kernel.ScalarOutputs(s)
	s.Set(0, handleLen)
}

func newArrayShape(s *kernel.Shapes) {
	s.Scalars(0)
	handleShape(s)
}

func newArray(c *kernel.Context) error {
	a := &tensorArray{
		dtype: c.Attr.Type("dtype"), shape: c.Attr.Shape("element_shape"), maxBytes: c.MaxBytes(),
		dynamic: c.Attr.Bool("dynamic_size"), clearAfterRead: c.Attr.Bool("clear_after_read"),
		identicalShapes: c.Attr.Bool("identical_element_shapes"),
	}
	size := c.Int(0)
	if size < 0 {
		return status.Invalidf("a TensorArray cannot have size %d", size)
	}
	if err := a.grow(size); err != nil {
		return err
	}
	return setArray(c, a)
}

func gradientShape(s *kernel.Shapes) {
	if s.NumInputs() > 2 {
		elementShape(s, 2)
	}
	handleShape(s)
}

func arrayGradient(c *kernel.Context, a *tensorArray) error {
	leading := tensor.Ranked()
	if len(c.Inputs) > 2 {
		leading = shapeAt(c, 2)
	}
	g, err := a.gradient(c.Attr.String("source"), leading)
	if err != nil {
		return err
	}
	return setArray(c, g)
}

func writeArray(c *kernel.Context, a *tensorArray, value *tensor.Tensor) error {
	return a.write(c.Walk(), c.Int(1), value)
}

func scatterArray(c *kernel.Context, a *tensorArray, rows *tensor.Tensor) error {
	if err := checkScatter(rows, c.In(1)); err != nil {
		return err
	}
	for row, i := range c.Ints(1) {
		if err := a.write(c.Walk(), i, rows.Row(row)); err != nil {
			return err
		}
	}
	return nil
}

func splitArray(c *kernel.Context, a *tensorArray, whole *tensor.Tensor) error {
	parts, err := split(c, whole, c.In(2))
	if err != nil {
		return err
	}
	if len(parts) < len(a.cells) || len(parts) > len(a.cells) && !a.dynamic {
		return status.Invalidf("%d parts cannot fill a TensorArray of size %d", len(parts), len(a.cells))
	}
	a.splitSize = len(parts)
	for i, part := range parts {
		if err := a.write(c.Walk(), i, part); err != nil {
			return err
		}
	}
	return nil
}

func readArray(c *kernel.Context, a *tensorArray) error {
	value, err := a.read(c.Int(1))
	c.Set(0, value)
	return err
}

func gatherArrayShape(s *kernel.Shapes) {
	s.SetPartial(0, prepend(s.Rank(1, 1)[0], s.Attr.Shape("element_shape")))
}

func gatherArray(c *kernel.Context, a *tensorArray) error {
	shape, err := merge(a.shape, c.Attr.Shape("element_shape"))
	if err != nil {
		return err
	}
	a.shape = shape
	indices := c.Ints(1)
	items, err := readCells(a, len(indices), shape, func(row int) int { return indices[row] })
	if err != nil {
		return err
	}
	return stack(c, len(items), shape, items.present)
}

// readCells reads count cells to be joined. If there are none, shape alone must describe the result.
func readCells(a *tensorArray, count int, shape tensor.Partial, index func(int) int) (items sequence, err error) {
	if count == 0 && !shape.Known() {
		return nil, status.Errorf(status.Unimplemented, "there is nothing to join, and the shape %v is not fully known", shape)
	}
	if err := limits.Reserve(tensor.MulDims(count, int(unsafe.Sizeof(a)))); err != nil {
		return nil, err
	}
	items = make(sequence, count)
	for i := range items {
		if items[i], err = a.read(index(i)); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func concatArrayShape(s *kernel.Shapes) {
	s.SetPartial(0, prepend(tensor.Unknown, s.Attr.Shape("element_shape_except0")))
	s.Set(1, tensor.Unknown)
}

func concatArray(c *kernel.Context, a *tensorArray) error {
	count, rest := len(a.cells), c.Attr.Shape("element_shape_except0")
	if a.isGradient && a.splitSize > 0 {
		count = a.splitSize
	}
	items, err := readCells(a, count, rest, func(i int) int { return i })
	if err != nil {
		return err
	}
	return concat(c, items, rest, nil)
}

func arraySize(c *kernel.Context, a *tensorArray) error {
	kernel.Out[int32](c, 0)[0] = int32(len(a.cells))
	return nil
}

func closeArray(_ *kernel.Context, a *tensorArray) error {
	a.cells, a.closed = nil, true
	return nil
}
