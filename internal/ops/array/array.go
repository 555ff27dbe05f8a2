// Package array holds the ops that reshape, slice, join, gather and scatter tensors.
package array

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	for _, table := range []func() []kernel.Op{
		shapeOps, broadcastOps, fillOps, joinOps, sliceOps, padOps, permuteOps, blockOps,
		gatherOps, scatterOps, diagonalOps, searchOps, indexOps, checkOps,
	} {
		r.Add(table()...)
	}
	r.Add(kernel.Op{Name: "EditDistance", Shape: editDistanceShape, Run: editDistance})
	r.AddFloats(boundOps, boundOps)
	r.AddSigned(boundOps, boundOps, boundOps, boundOps)
	r.AddUnsigned(boundOps, boundOps, boundOps, boundOps)
}

// sum adds sizes, keeping a symbol to which nothing is added, and fails on overflow.
func sum(s *kernel.Shapes, a, b int) int {
	switch {
	case a == 0:
		return b
	case b == 0:
		return a
	}
	return checked(s, tensor.AddDims(a, b), a, b)
}

// product multiplies sizes, keeping a symbol that is multiplied by one, and fails on overflow.
func product(s *kernel.Shapes, a, b int) int {
	switch {
	case a == 1:
		return b
	case b == 1:
		return a
	}
	return checked(s, tensor.MulDims(a, b), a, b)
}

func checked(s *kernel.Shapes, result, a, b int) int {
	if result < 0 && a >= 0 && b >= 0 {
		s.Fail("a dimension computed from %d and %d overflows", a, b)
	}
	return result
}

// quotient divides a size by a positive one, and fails if that leaves a remainder.
func quotient(s *kernel.Shapes, what string, size, by int) int {
	switch {
	case by == 1:
		return size
	case size < 0 || by <= 0:
		return tensor.Unknown
	case size%by != 0:
		s.Fail("%s, %d, is not divisible by %d", what, size, by)
	}
	return size / by
}

// maxRank requires an input to have at most a rank.
func maxRank(s *kernel.Shapes, i, rank int) {
	if dims, _ := s.In(i); len(dims) > rank {
		s.Fail("%s must have rank %d or less, but has shape %v", s.InputName(i), rank, dims)
	}
}

// rankedBy returns input 0's dimensions, given that the first dimension of
// input i, of the given rank, has an entry for each of them.
func rankedBy(s *kernel.Shapes, i, rank int) (dims tensor.Shape, ok bool) {
	entries := s.Rank(i, rank)[0]
	dims, ranked := s.In(0)
	switch {
	case ranked && entries >= 0 && entries != len(dims):
		s.Fail("%s must have an entry for each dimension of shape %v, but has %d", s.InputName(i), dims, entries)
	case !ranked && entries >= 0 && entries <= tensor.MaxRank:
		dims, ranked = tensor.UnknownDims(entries), true
	}
	return dims, ranked && !s.Failed()
}

// axisOf reads an input as an axis of a tensor of some rank, and reports whether it is known and valid.
func axisOf(s *kernel.Shapes, i, rank int) (axis int, ok bool) {
	if axis, ok = s.Int(i); ok {
		return s.Axis(axis, rank)
	}
	return 0, false
}

// fromFront converts a valid axis that may count from the end.
func fromFront(axis, rank int) int {
	if axis < 0 {
		return axis + rank
	}
	return axis
}

// withDim returns a copy of dims with one size changed.
func withDim(dims tensor.Shape, axis, size int) tensor.Shape {
	dims = dims.Clone()
	dims[axis] = size
	return dims
}

// setAll gives every output the same shape.
func setAll(s *kernel.Shapes, dims tensor.Shape) {
	for i := range s.OutTypes {
		s.Set(i, dims...)
	}
}

// cloned makes output 0 a copy of input 0 that the kernel may write to.
func cloned(c *kernel.Context) *tensor.Tensor {
	out := c.Out(0)
	layout.Clone(c.Team, out, c.In(0))
	return out
}
