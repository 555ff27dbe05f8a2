package array

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func joinOps() []kernel.Op {
	return []kernel.Op{
		{Name: "Concat", Shape: func(s *kernel.Shapes) { concatShape(s, 1, 0) }, Run: concat},
		{Name: "ConcatV2", Shape: func(s *kernel.Shapes) { concatShape(s, 0, s.NumInputs()-1) }, Run: concatV2},
		{Name: "ConcatOffset", Shape: concatOffsetShape, Run: concatOffset},
		{Name: "ParallelConcat", Shape: parallelConcatShape, Run: func(c *kernel.Context) error { return join(c, c.Inputs, 0) }},
		{Name: "Pack", Shape: packShape, Run: func(c *kernel.Context) error { return join(c, c.Inputs, c.Attr.Int("axis")) }},
		{Name: "Unpack", Shape: unpackShape, Run: func(c *kernel.Context) error { return split(c, c.In(0), c.Attr.Int("axis")) }},
		{Name: "Split", Shape: splitShape, Run: func(c *kernel.Context) error { return split(c, c.In(1), c.Int(0)) }},
		{Name: "SplitV", Shape: splitVShape, Run: func(c *kernel.Context) error { return split(c, c.In(0), c.Int(2)) }},
	}
}

// concatShape is the rule for values that start at input first.
func concatShape(s *kernel.Shapes, first, axisInput int) {
	maxRank(s, axisInput, 1)
	rank, end := tensor.Unknown, first+s.NumInputs()-1
	for i := first; i < end; i++ {
		if dims, ok := s.MinRank(i, 1); ok {
			rank = s.Merge("the ranks of the values", rank, len(dims))
		}
	}
	if rank < 0 || s.Failed() {
		return
	}
	joined := tensor.UnknownDims(rank)
	if axis, ok := axisOf(s, axisInput, rank); ok {
		joined[axis] = 0
		for i := first; i < end; i++ {
			for k, d := range s.Rank(i, rank) {
				if k == axis {
					joined[k] = sum(s, joined[k], d)
				} else {
					joined[k] = s.Merge("the values' dimensions other than the axis", joined[k], d)
				}
			}
		}
	}
	s.Set(0, joined...)
}

func concat(c *kernel.Context) error { return join(c, c.Inputs[1:], c.Int(0)) }

func concatV2(c *kernel.Context) error {
	last := len(c.Inputs) - 1
	return join(c, c.Inputs[:last], c.Int(last))
}

func join(c *kernel.Context, parts []*tensor.Tensor, axis int) error {
	out := c.Out(0)
	layout.Join(c.Team, out, parts, out.Shape()[:fromFront(axis, out.Rank())].Len())
	return nil
}

func split(c *kernel.Context, whole *tensor.Tensor, axis int) error {
	for i := range c.Outputs {
		c.Out(i)
	}
	layout.Split(c.Team, c.Outputs, whole, whole.Shape()[:fromFront(axis, whole.Rank())].Len())
	return nil
}

func concatOffsetShape(s *kernel.Shapes) {
	s.Scalars(0)
	rank := tensor.Unknown
	for i := 1; i < s.NumInputs(); i++ {
		rank = s.Merge("the lengths of the shapes", rank, s.Rank(i, 1)[0])
	}
	if rank >= 0 {
		axisOf(s, 0, rank)
	}
	setAll(s, tensor.Shape{rank})
}

func concatOffset(c *kernel.Context) error {
	first := c.Ints(1)
	axis, offset := fromFront(c.Int(0), len(first)), make([]int, len(first))
	for i := range c.Outputs {
		dims := c.Ints(i + 1)
		if !withDim(dims, axis, first[axis]).Equal(first) {
			return status.Invalidf("shapes %v and %v must be equal except in dimension %d", first, dims, axis)
		}
		layout.SetInts(c.Out(i), offset)
		offset[axis] += dims[axis]
	}
	return nil
}

// commonShape requires all inputs to have one shape, and returns it.
func commonShape(s *kernel.Shapes) tensor.Partial {
	inputs := make([]int, s.NumInputs())
	for i := range inputs {
		inputs[i] = i
	}
	return s.Same(inputs...)
}

func parallelConcatShape(s *kernel.Shapes) {
	shape, row := s.Attr.Shape("shape"), commonShape(s)
	if !shape.Known() || len(shape.Dims) == 0 || shape.Dims[0] != s.NumInputs() || !row.Admits(withDim(shape.Dims, 0, 1)) {
		s.Fail("%d values of shape %v are not the rows of shape %v", s.NumInputs(), row, shape)
	}
	s.SetPartial(0, shape)
}

func packShape(s *kernel.Shapes) {
	if shape := commonShape(s); shape.Ranked {
		axis, _ := s.Axis(s.Attr.Int("axis"), len(shape.Dims)+1)
		s.Set(0, slices.Insert(shape.Dims.Clone(), axis, s.NumInputs())...)
	}
}

func unpackShape(s *kernel.Shapes) {
	dims, ranked := s.In(0)
	if !ranked {
		return
	}
	if axis, ok := s.Axis(s.Attr.Int("axis"), len(dims)); ok {
		s.Merge("num and the size of the axis", len(s.OutTypes), dims[axis])
		setAll(s, slices.Delete(dims.Clone(), axis, axis+1))
	}
}

// splitAxis returns the dimensions to be split and the axis. If that is not known it sets the outputs' rank.
func splitAxis(s *kernel.Shapes, value, axisInput int) (dims tensor.Shape, axis int, ok bool) {
	if dims, ok = s.MinRank(value, 1); !ok {
		return nil, 0, false
	}
	if axis, ok = axisOf(s, axisInput, len(dims)); !ok {
		setAll(s, tensor.UnknownDims(len(dims)))
	}
	return dims, axis, ok
}

func splitShape(s *kernel.Shapes) {
	s.Scalars(0)
	if dims, axis, ok := splitAxis(s, 1, 0); ok {
		setAll(s, withDim(dims, axis, quotient(s, "the size of the axis", dims[axis], len(s.OutTypes))))
	}
}

func splitVShape(s *kernel.Shapes) {
	s.Want(1, len(s.OutTypes))
	dims, axis, ok := splitAxis(s, 0, 2)
	if !ok || s.Failed() {
		return
	}
	if len(s.OutTypes) == 1 { // TensorFlow does not look at the size of a single part
		s.Set(0, dims...)
		return
	}
	sizes, known := s.Ints(1)
	if !known {
		setAll(s, withDim(dims, axis, tensor.Unknown))
		return
	}
	free, total := slices.Index(sizes, -1), 0
	for i, size := range sizes {
		if i != free {
			total = tensor.AddDims(total, size)
		}
	}
	switch size := dims[axis]; {
	case total < 0:
		s.Fail("size_splits must have no negative size but for one -1, and is %v", sizes)
	case size >= 0 && (total > size || free < 0 && total < size):
		s.Fail("size_splits %v does not add up to %d, the size of the axis", sizes, size)
	case size >= 0 && free >= 0:
		sizes[free] = size - total
	}
	for i, size := range sizes {
		s.Set(i, withDim(dims, axis, size)...)
	}
}
