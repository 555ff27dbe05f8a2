package array

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func broadcastOps() []kernel.Op {
	return []kernel.Op{
		{Name: "BroadcastTo", Shape: broadcastToShape, Run: broadcastTo},
		{Name: "Tile", Shape: tileShape, Run: tile},
		{Name: "BroadcastArgs", Shape: broadcastArgsShape, Run: broadcastArgs},
		{Name: "BroadcastGradientArgs", Shape: gradientArgsShape, Run: broadcastGradientArgs},
	}
}

func broadcastToShape(s *kernel.Shapes) {
	s.Rank(1, 1)
	to, ranked := s.AsShape(1)
	if !ranked {
		return
	}
	from, _ := s.In(0)
	fits := len(from) <= len(to)
	for i := 0; fits && i < len(from); i++ {
		if size := &to[len(to)-len(from)+i]; from[i] >= 0 && from[i] != 1 {
			if fits = *size < 0 || *size == from[i]; fits {
				*size = from[i]
			}
		}
	}
	if !fits {
		s.Fail("shape %v cannot be broadcast to %v", from, to)
	}
	s.Set(0, to...)
}

func broadcastTo(c *kernel.Context) error {
	var stack [layout.StackRank]layout.Axis
	layout.Copy(c.Team, c.Out(0), 0, c.In(0), 0, layout.Broadcast(stack[:0], c.OutShape(0), c.In(0).Shape())...)
	return nil
}

func tileShape(s *kernel.Shapes) {
	dims, ok := rankedBy(s, 1, 1)
	if !ok {
		return
	}
	tiled, known := s.AsShape(1)
	if !known || len(tiled) != len(dims) {
		tiled = tensor.UnknownDims(len(dims))
	}
	for i, d := range dims {
		tiled[i] = product(s, d, tiled[i])
	}
	s.Set(0, tiled...)
}

func tile(c *kernel.Context) error {
	var boxStack [layout.StackRank]layout.Axis
	var stack [2 * layout.StackRank]layout.Axis
	dims, multiples, axes := c.In(0).Shape(), c.Ints(1), stack[:0]
	for i, a := range layout.Box(boxStack[:0], dims, c.OutShape(0), dims) {
		axes = append(axes, layout.Axis{Size: multiples[i], Dst: a.Dst * a.Size}, a)
	}
	layout.Copy(c.Team, c.Out(0), 0, c.In(0), 0, axes...)
	return nil
}

func broadcastArgsShape(s *kernel.Shapes) {
	a, b := s.Rank(0, 1)[0], s.Rank(1, 1)[0]
	if a < 0 || b < 0 {
		s.Set(0, tensor.Unknown)
	} else {
		s.Set(0, max(a, b))
	}
}

func broadcastInputs(c *kernel.Context) (a, b, both tensor.Shape, err error) {
	a, b = c.Ints(0), c.Ints(1)
	both = slices.Concat(slices.Repeat([]int{1}, max(len(b)-len(a), 0)), a)
	for i, size := range b { // not kernel.Broadcast, to which a negative size is unknown
		if own := &both[len(both)-len(b)+i]; *own == 1 {
			*own = size
		} else if size != 1 && size != *own {
			return nil, nil, nil, status.Invalidf("shapes %v and %v are incompatible", []int(a), []int(b))
		}
	}
	return a, b, both, nil
}

func broadcastArgs(c *kernel.Context) error {
	_, _, both, err := broadcastInputs(c)
	if err == nil {
		layout.SetInts(c.Out(0), both)
	}
	return err
}

func gradientArgsShape(s *kernel.Shapes) {
	s.Rank(0, 1)
	s.Rank(1, 1)
	setAll(s, tensor.UnknownDims(1))
}

// broadcastGradientArgs lists each operand's axes of size 1, or none if the shapes are equal.
func broadcastGradientArgs(c *kernel.Context) error {
	a, b, both, err := broadcastInputs(c)
	if err != nil {
		return err
	}
	equal := a.Equal(b)
	for i, dims := range [...]tensor.Shape{a, b} {
		var axes []int
		for axis := range both {
			if own := axis - len(both) + len(dims); !equal && (own < 0 || dims[own] == 1) {
				axes = append(axes, axis)
			}
		}
		if err := layout.PutInts(c, i, axes); err != nil {
			return err
		}
	}
	return nil
}
