package array

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func fillOps() []kernel.Op {
	return []kernel.Op{
		{Name: "Fill", Shape: fillShape, Run: fill},
		{Name: "Empty", Shape: emptyShape, Run: zeros},
		{Name: "ZerosLike", Shape: kernel.Unchanged, Run: zerosLike},
		{Name: "OnesLike", Shape: kernel.Unchanged, New: newOnesLike},
		{Name: "OneHot", Shape: oneHotShape, Run: oneHot},
	}
}

func emptyShape(s *kernel.Shapes) {
	maxRank(s, 0, 1)
	if dims, ranked := s.AsShape(0); ranked {
		s.Set(0, dims...)
	}
}

func fillShape(s *kernel.Shapes) {
	emptyShape(s)
	if dims, ranked := s.In(1); ranked && len(dims) > 0 {
		s.Want(1, 1)
	}
}

func fill(c *kernel.Context) error {
	layout.Fill(c.Team, c.Out(0), c.In(1))
	return nil
}

func zeros(c *kernel.Context) error {
	c.Zeros(0)
	return nil
}

func zerosLike(c *kernel.Context) error {
	if c.InTypes[0].Storage() != tensor.Variant {
		return zeros(c)
	}
	out := kernel.Out[tensor.Object](c, 0)
	for i, element := range kernel.In[tensor.Object](c, 0) {
		if element == nil {
			continue
		}
		object, ok := element.(kernel.Summand)
		if !ok {
			return status.Invalidf("a %s has no zero", element.TypeName())
		}
		var err error
		if out[i], err = object.ZerosLike(c.Walk()); err != nil {
			return err
		}
	}
	return nil
}

func newOnesLike(n *kernel.Node) (kernel.Kernel, error) {
	one, err := tensor.New(n.OutTypes[0], nil)
	if err != nil {
		return nil, err
	}
	switch one.DType() {
	case tensor.Float16, tensor.BFloat16:
		tensor.Narrow(one, []float32{1})
	case tensor.Float32, tensor.Complex64:
		copy(one.Bytes(), tensor.Scalar[float32](1).Bytes())
	case tensor.Float64, tensor.Complex128:
		copy(one.Bytes(), tensor.Scalar[float64](1).Bytes())
	default: // the low byte of an integer, or a boolean
		copy(one.Bytes(), []byte{1})
	}
	return func(c *kernel.Context) error {
		layout.Fill(c.Team, c.Out(0), one)
		return nil
	}, nil
}

func oneHotShape(s *kernel.Shapes) {
	s.Scalars(1, 2, 3)
	depth, axis := s.Size(1), s.Attr.Int("axis")
	dims, ranked := s.In(0)
	if axis < -1 || ranked && axis > len(dims) {
		s.Fail("axis must be -1 or at most the rank of the indices %v, but is %d", s.Partial(0), axis)
	} else if ranked {
		s.Set(0, slices.Insert(dims.Clone(), fromFront(axis, len(dims)+1), depth)...)
	}
}

func oneHot(c *kernel.Context) error {
	out := c.Out(0)
	layout.Fill(c.Team, out, c.In(3))
	_, depth, inner := out.Shape().Around(fromFront(c.Attr.Int("axis"), out.Rank()))
	for i, index := range c.Ints(0) {
		if uint(index) < uint(depth) {
			tensor.Copy(out, (i/inner*depth+index)*inner+i%inner, c.In(2), 0, 1)
		}
	}
	return nil
}
