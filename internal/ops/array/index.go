package array

import (
	"math"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func indexOps() []kernel.Op {
	return []kernel.Op{
		{Name: "InvertPermutation", Shape: func(s *kernel.Shapes) { s.Set(0, s.Rank(0, 1)...) }, Run: invertPermutation},
		{Name: "UnravelIndex", Shape: unravelShape, Run: unravel},
		{Name: "DataFormatDimMap", Shape: dimMapShape, Run: dimMap},
		{Name: "DataFormatVecPermute", Shape: vecPermuteShape, Run: vecPermute},
	}
}

func invertPermutation(c *kernel.Context) error {
	perm := c.Ints(0)
	if err := layout.CheckRows(perm, len(perm)); err != nil {
		return err
	}
	inverse := slices.Repeat([]int{-1}, len(perm))
	for i, p := range perm {
		if inverse[p] >= 0 {
			return status.Invalidf("%d appears twice in the permutation", p)
		}
		inverse[p] = i
	}
	layout.SetInts(c.Out(0), inverse)
	return nil
}

func unravelShape(s *kernel.Shapes) {
	maxRank(s, 0, 1)
	rank := s.Rank(1, 1)
	if dims, ranked := s.In(0); dims.Len() == 0 || rank[0] == 0 {
		s.Fail("neither indices nor dims may be empty")
	} else if ranked {
		s.Set(0, append(rank, dims...)...)
	}
}

func unravel(c *kernel.Context) error {
	indices, dims := c.Ints(0), tensor.Shape(c.Ints(1))
	count := dims.Len()
	if count <= 0 || c.InTypes[0] == tensor.Int32 && count > math.MaxInt32 {
		return status.Invalidf("dims %v must be positive, and their product must fit in %v", []int(dims), c.InTypes[0])
	}
	out := c.Out(0)
	points, err := kernel.Make[int](c, out.Len())
	if err != nil {
		return err
	}
	for i, index := range indices {
		if index >= count {
			return status.Invalidf("index %d is out of bounds for shape %v", index, dims)
		}
		for k := len(dims) - 1; k >= 0; k-- {
			points[k*len(indices)+i], index = index%dims[k], index/dims[k]
		}
	}
	layout.SetInts(out, points)
	return nil
}

func formats(n *kernel.Node) (from, to string) {
	return n.Attr.String("src_format"), n.Attr.String("dst_format")
}

func dimMapShape(s *kernel.Shapes) {
	kernel.Unchanged(s)
	from, to := formats(s.Node)
	letters := slices.Sorted(slices.Values([]byte(from)))
	if len(from) < 4 || len(from) > 5 || !slices.Equal(letters, slices.Sorted(slices.Values([]byte(to)))) ||
		len(slices.Compact(letters)) != len(from) {
		s.Fail("formats %q and %q must be two orders of the same 4 or 5 letters", from, to)
	}
}

func dimMap(c *kernel.Context) error {
	from, to := formats(c.Node)
	axes := c.Ints(0)
	for i, axis := range axes {
		axes[i] = strings.IndexByte(to, from[(axis%len(from)+len(from))%len(from)])
	}
	layout.SetInts(c.Out(0), axes)
	return nil
}

// spatial returns the letters of a format's spatial dimensions.
func spatial(format string) string {
	return strings.Map(func(letter rune) rune {
		if letter == 'H' || letter == 'W' || letter == 'D' && len(format) == 5 {
			return letter
		}
		return -1
	}, format)
}

func vecPermuteShape(s *kernel.Shapes) {
	dimMapShape(s)
	maxRank(s, 0, 2)
	dims, ok := s.MinRank(0, 1)
	if !ok {
		return
	}
	if len(dims) == 2 {
		s.Want(0, tensor.Unknown, 2)
	}
	from, _ := formats(s.Node)
	if n := dims[0]; n >= 0 && n != len(from) && (n != len(from)-2 || n != len(spatial(from))) {
		s.Fail("%d entries are neither all dimensions of format %q nor its spatial ones", n, from)
	}
}

func vecPermute(c *kernel.Context) error {
	in := c.In(0)
	from, to := formats(c.Node)
	if in.Dim(0) != len(from) {
		from, to = spatial(from), spatial(to)
	}
	rows := make([]int, len(to))
	for i := range rows {
		rows[i] = strings.IndexByte(from, to[i])
	}
	layout.GatherRows(c.Team, c.Out(0), in, rows, in.Len()/len(rows))
	return nil
}
