package array

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func sliceOps() []kernel.Op {
	return []kernel.Op{
		{Name: "Slice", Shape: sliceShape, Run: slice},
		{Name: "StridedSlice", Shape: stridedSliceShape, New: newStridedSlice},
		{Name: "StridedSliceGrad", Shape: stridedSliceGradShape, Run: stridedSliceGrad},
		{Name: "TensorStridedSliceUpdate", Shape: sliceUpdateShape, Run: sliceUpdate},
	}
}

func sliceShape(s *kernel.Shapes) {
	rankedBy(s, 1, 1)
	dims, ok := rankedBy(s, 2, 1)
	if !ok {
		return
	}
	begin, beginKnown := s.Ints(1)
	sizes, known := s.Ints(2)
	if !known {
		if sizes, ok = s.AsShape(2); !ok {
			sizes = tensor.UnknownDims(len(dims))
		}
		s.Set(0, sizes...)
		return
	}
	if s.Merge("the lengths of begin and size", s.Rank(1, 1)[0], len(sizes)); s.Failed() {
		return
	}
	for i, d := range dims {
		start := 0
		if beginKnown {
			start = begin[i]
		}
		switch size := sizes[i]; {
		case start < 0 || size < -1 || d >= 0 && (start > d || size > d-start):
			s.Fail("a slice of size %d at %d does not fit dimension %d of shape %v", size, start, i, dims)
		case size == -1 && beginKnown && (d >= 0 || start == 0):
			sizes[i] = d - start
		}
	}
	s.Set(0, sizes...)
}

func slice(c *kernel.Context) error {
	var stack [layout.StackRank]layout.Axis
	axes := layout.Box(stack[:0], c.OutShape(0), c.OutShape(0), c.In(0).Shape())
	at := 0
	for i, start := range c.Ints(1) {
		at += start * axes[i].Src
	}
	layout.Copy(c.Team, c.Out(0), 0, c.In(0), at, axes...)
	return nil
}

func stridedSliceShape(s *kernel.Shapes) { s.SetPartial(0, layout.SliceShape(s, s.Partial(0), 1)) }

func newStridedSlice(n *kernel.Node) (kernel.Kernel, error) {
	masks := layout.MasksOf(n)
	return func(c *kernel.Context) error {
		var ranges [layout.StackRank]layout.Range
		var dims [layout.StackRank]int
		part, err := masks.Of(c, 1, layout.Slice{Ranges: ranges[:0], Shape: dims[:0]}, c.In(0).Shape())
		if err == nil {
			part.Read(c.Team, c.Out(0), c.In(0))
		}
		return err
	}, nil
}

func stridedSliceGradShape(s *kernel.Shapes) {
	s.Rank(0, 1)
	dims, ranked := s.AsShape(0)
	whole := tensor.Partial{Dims: dims, Ranked: ranked}
	if part := layout.SliceShape(s, whole, 1); part.Ranked {
		s.Want(4, part.Dims...)
	}
	s.SetPartial(0, whole)
}

func stridedSliceGrad(c *kernel.Context) error { return writeSlice(c, c.Zeros(0)) }

func sliceUpdateShape(s *kernel.Shapes) {
	layout.SliceShape(s, s.Partial(0), 1)
	kernel.Unchanged(s)
}

func sliceUpdate(c *kernel.Context) error { return writeSlice(c, cloned(c)) }

func writeSlice(c *kernel.Context, out *tensor.Tensor) error {
	part, err := layout.MasksOf(c.Node).Of(c, 1, layout.Slice{}, out.Shape())
	if err != nil {
		return err
	}
	return part.Write(c.Team, out, c.In(4))
}
