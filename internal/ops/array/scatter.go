package array

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func scatterOps() []kernel.Op {
	return []kernel.Op{
		{Name: "ScatterNd", Shape: scatterNdShape, Run: scatterNd},
		tensorScatter("ScatterNdNonAliasingAdd", layout.Add),
		tensorScatter("TensorScatterUpdate", layout.Assign),
		tensorScatter("TensorScatterAdd", layout.Add),
		tensorScatter("TensorScatterSub", layout.Sub),
		tensorScatter("TensorScatterMin", layout.Min),
		tensorScatter("TensorScatterMax", layout.Max),
		inplace("InplaceUpdate", layout.Assign),
		inplace("InplaceAdd", layout.Add),
		inplace("InplaceSub", layout.Sub),
		{Name: "DynamicStitch", Shape: stitchShape, Run: stitch},
		{Name: "ParallelDynamicStitch", Shape: stitchShape, Run: stitch},
	}
}

func scatterNdShape(s *kernel.Shapes) {
	s.Rank(2, 1)
	dims, ranked := s.AsShape(2)
	target := tensor.Partial{Dims: dims, Ranked: ranked}
	if indices, _ := s.In(0); len(indices) == 1 && indices[0] > 0 {
		s.Fail("indices must have rank 2 or more, but have shape %v", indices)
	}
	s.Check(layout.CheckScatterNd(target, s.Partial(0), s.Partial(1)))
	s.SetPartial(0, target)
}

func scatterNd(c *kernel.Context) error {
	return layout.ScatterNd(c, layout.Add, c.Zeros(0), 0, c.In(1))
}

func tensorScatter(name string, how layout.Combiner) kernel.Op {
	return kernel.Op{
		Name: name,
		Shape: func(s *kernel.Shapes) {
			s.Check(layout.CheckScatterNd(s.Partial(0), s.Partial(1), s.Partial(2)))
			kernel.Unchanged(s)
		},
		Run: func(c *kernel.Context) error { return layout.ScatterNd(c, how, cloned(c), 1, c.In(2)) },
	}
}

func inplaceShape(s *kernel.Shapes) {
	count := s.Rank(1, 1)[0]
	if dims, ok := s.MinRank(0, 1); ok {
		s.Want(2, withDim(dims, 0, count)...)
	}
	kernel.Unchanged(s)
}

// inplace returns an op that updates rows of a copy. Indices wrap around.
func inplace(name string, how layout.Combiner) kernel.Op {
	return kernel.Op{Name: name, Shape: inplaceShape, Run: func(c *kernel.Context) error {
		out, rows := cloned(c), c.Ints(1)
		if out.Len() == 0 {
			return nil
		}
		size := out.Dim(0)
		for i, row := range rows {
			rows[i] = (row%size + size) % size
		}
		return layout.Scatter(how, out, c.In(2), rows, out.Len()/size)
	}}
}

func stitchShape(s *kernel.Shapes) {
	var row tensor.Partial
	lists, size, sizeKnown := s.NumInputs()/2, 0, true
	for i := range lists {
		own := rowShape(s, lists+i, i)
		merged, ok := row.Merge(own)
		if !ok {
			s.Fail("the slices of all data must have one shape, but have %v and %v", row, own)
		}
		indices, known := s.Ints(i)
		row, sizeKnown = merged, sizeKnown && known
		for _, index := range indices {
			if index < 0 || index == math.MaxInt32 {
				s.Fail("indices[%d] holds %d, which is out of range", i, index)
			}
			size = max(size, index+1)
		}
	}
	if !sizeKnown {
		size = tensor.Unknown
	}
	if row.Ranked {
		s.Set(0, append([]int{size}, row.Dims...)...)
	}
}

func stitch(c *kernel.Context) error {
	out, lists := c.Zeros(0), len(c.Inputs)/2
	for i := range lists {
		if c.Team.Cancelled() {
			return c.Interrupted()
		}
		if err := layout.Scatter(layout.Assign, out, c.In(lists+i), c.Ints(i), out.Shape()[1:].Len()); err != nil {
			return err
		}
	}
	return nil
}
