package array

import (
	"math"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func shapeOps() []kernel.Op {
	return []kernel.Op{
		{Name: "Reshape", Shape: ReshapeShape, Run: kernel.View, View: true},
		{Name: "ExpandDims", Shape: expandDimsShape, Run: kernel.View, View: true},
		{Name: "Squeeze", Shape: squeezeShape, Run: kernel.View, View: true},
		{Name: "Shape", Shape: shapeShapes, Run: shapes},
		{Name: "ShapeN", Shape: shapeShapes, Run: shapes},
		{Name: "Size", Shape: kernel.ScalarOutputs, Run: func(c *kernel.Context) error { return putSizes(c, 0, c.In(0).Len()) }},
		{Name: "Rank", Shape: kernel.ScalarOutputs, Run: func(c *kernel.Context) error { return putSizes(c, 0, c.In(0).Rank()) }},
		{Name: "Bitcast", Shape: bitcastShape, Run: bitcast},
	}
}

// ReshapeShape is the rule of an op whose first output is its first input in the shape that its second holds.
func ReshapeShape(s *kernel.Shapes) {
	maxRank(s, 1, 1)
	from, ranked := s.In(0)
	to, known := s.Ints(1)
	if !known {
		if to, ok := s.AsShape(1); ok {
			s.Set(0, solveSymbolically(s.Partial(0), to)...)
		}
		return
	}
	free := slices.Index(to, -1)
	if len(to) >= tensor.MaxRank || !tensor.Shape(to[free+1:]).Known() || !tensor.Shape(to[:max(free, 0)]).Known() {
		s.Fail("a new shape must have fewer than %d sizes, none negative but for one -1, and is %v", tensor.MaxRank, to)
		return
	}
	if !ranked || !from.Known() {
		s.Set(0, solveSymbolically(s.Partial(0), to)...)
		return
	}
	dims := tensor.Shape(to).Clone()
	if free >= 0 {
		count := from.Len()
		if slices.Contains(to, 0) { // the zeros on both sides cancel
			count = positiveProduct(from)
		}
		dims[free] = count / positiveProduct(to)
	}
	if dims.Len() != from.Len() {
		s.Fail("a tensor of shape %v, with %d elements, cannot take the shape %v", from, from.Len(), to)
	}
	s.Set(0, dims...)
}

// positiveProduct multiplies the sizes that are known and not zero. It is Unknown on overflow.
func positiveProduct(dims tensor.Shape) int {
	count := 1
	for _, d := range dims {
		count = tensor.MulDims(count, max(d, 1))
	}
	return count
}

// solveSymbolically fills in the one size of to that remains unknown once the symbols
// common to both shapes have cancelled, if the others decide it.
func solveSymbolically(from tensor.Partial, to tensor.Shape) tensor.Shape {
	have, want := positiveProduct(from.Dims), positiveProduct(to)
	if !from.Ranked || have < 0 || want < 0 || slices.Contains(from.Dims, 0) || slices.Contains(to, 0) {
		return to
	}
	left := slices.DeleteFunc(from.Dims.Clone(), func(d int) bool { return d >= 0 })
	var open []int
	for i, d := range to {
		if at := slices.Index(left, d); at >= 0 && d != tensor.Unknown {
			left = slices.Delete(left, at, at+1)
		} else if d < 0 {
			open = append(open, i)
		}
	}
	switch {
	case len(open) != 1 || to[open[0]] != tensor.Unknown:
	case len(left) == 0 && have%want == 0:
		to[open[0]] = have / want
	case len(left) == 1 && have == want:
		to[open[0]] = left[0]
	}
	return to
}

func expandDimsShape(s *kernel.Shapes) {
	dims, ranked := s.In(0)
	if _, known := s.Int(1); !ranked {
		return
	} else if !known {
		s.Set(0, tensor.UnknownDims(len(dims)+1)...)
	} else if axis, ok := axisOf(s, 1, len(dims)+1); ok {
		s.Set(0, slices.Insert(dims.Clone(), axis, 1)...)
	}
}

func squeezeShape(s *kernel.Shapes) {
	dims, ranked := s.In(0)
	axes := s.Attr.Ints("squeeze_dims")
	if !ranked || len(axes) == 0 && !dims.Known() {
		return
	}
	for i := range axes {
		axes[i], _ = s.Axis(axes[i], len(dims))
	}
	var kept tensor.Shape
	for i, d := range dims {
		if named := slices.Contains(axes, i); named && d >= 0 && d != 1 {
			s.Fail("dimension %d of shape %v cannot be squeezed, as its size is not 1", i, dims)
		} else if !named && (len(axes) > 0 || d != 1) {
			kept = append(kept, d)
		}
	}
	s.Set(0, kept...)
}

func shapeShapes(s *kernel.Shapes) {
	for i := range s.NumInputs() {
		if dims, ranked := s.In(i); ranked {
			s.Set(i, len(dims))
		} else {
			s.Set(i, tensor.Unknown)
		}
	}
}

func shapes(c *kernel.Context) error {
	for i, input := range c.Inputs {
		if err := putSizes(c, i, input.Shape()...); err != nil {
			return err
		}
	}
	return nil
}

func putSizes(c *kernel.Context, i int, sizes ...int) error {
	for _, size := range sizes {
		if size > math.MaxInt32 && c.OutTypes[i] == tensor.Int32 {
			return status.Invalidf("size %d does not fit in an int32", size)
		}
	}
	layout.SetInts(c.Out(i), sizes)
	return nil
}

func bitcastShape(s *kernel.Shapes) {
	dims, ranked := s.In(0)
	switch from, to := s.InTypes[0].Size(), s.OutTypes[0].Size(); {
	case from == 0 || to == 0:
		s.Fail("%v cannot be bitcast to %v", s.InTypes[0], s.OutTypes[0])
	case !ranked:
	case from == to:
		s.Set(0, dims...)
	case from > to:
		s.Set(0, append(dims, from/to)...)
	case len(dims) > 0 && (dims[len(dims)-1] < 0 || dims[len(dims)-1] == to/from):
		s.Set(0, dims[:len(dims)-1]...)
	default:
		s.Fail("to bitcast %v to %v, the last dimension must be %d, but the shape is %v", s.InTypes[0], s.OutTypes[0], to/from, dims)
	}
}

func bitcast(c *kernel.Context) error {
	copy(c.Out(0).Bytes(), c.In(0).Bytes())
	return nil
}
