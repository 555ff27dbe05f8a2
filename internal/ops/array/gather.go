package array

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func gatherOps() []kernel.Op {
	return []kernel.Op{
		{Name: "Gather", Shape: gatherShape, New: newGather},
		{Name: "GatherV2", Shape: gatherShape, New: newGather},
		{Name: "GatherNd", Shape: gatherNdShape, New: newGatherNd},
		{Name: "DynamicPartition", Shape: partitionShape, Run: partition},
	}
}

func gatherShape(s *kernel.Shapes) {
	axis, axisKnown, batchDims := 0, true, s.Attr.Int("batch_dims")
	if s.NumInputs() > 2 {
		s.Scalars(2)
		axis, axisKnown = s.Int(2)
	}
	params, paramsRanked := s.MinRank(0, 1)
	indices, indicesRanked := s.In(1)
	switch shared := fromFront(batchDims, len(indices)); {
	case !paramsRanked || !indicesRanked:
	case axisKnown:
		s.Set(0, layout.GatherShape(s, params, indices, axis, batchDims)...)
	case shared >= 0 && shared <= len(indices):
		s.Set(0, tensor.UnknownDims(len(params)-1+len(indices)-shared)...)
	}
}

func newGather(n *kernel.Node) (kernel.Kernel, error) {
	batchDims := n.Attr.Int("batch_dims")
	return func(c *kernel.Context) error {
		axis := 0
		if len(c.Inputs) > 2 {
			axis = fromFront(c.Int(2), c.In(0).Rank())
		}
		return layout.Gather(c.Team, c.Out(0), c.In(0), c.Ints(1), axis, fromFront(batchDims, c.In(1).Rank()))
	}, nil
}

func gatherNdShape(s *kernel.Shapes) {
	params, paramsRanked := s.MinRank(0, 1)
	indices, indicesRanked := s.MinRank(1, 1)
	if !paramsRanked || !indicesRanked {
		return
	}
	switch list, depth := indices[:len(indices)-1], indices[len(indices)-1]; {
	case depth > len(params):
		s.Fail("indices of length %d cannot index into shape %v", depth, params)
	case list.Len() > 0 && params.Len() == 0:
		s.Fail("nothing can be gathered from the empty shape %v", params)
	case depth >= 0:
		s.Set(0, slices.Concat(list, params[depth:])...)
	}
}

func newGatherNd(n *kernel.Node) (kernel.Kernel, error) {
	ignoreBad, err := layout.IgnoresBadIndices(n)
	return func(c *kernel.Context) error {
		dims, indices, out := c.In(0).Shape(), c.In(1), c.Out(0)
		depth := indices.Dim(-1)
		rows, err := layout.RowsNd(c.Ints(1), indices.Shape()[:indices.Rank()-1].Len(), dims[:depth], ignoreBad)
		if err != nil {
			return err
		}
		if ignoreBad {
			clear(out.Bytes())
		}
		layout.GatherRows(c.Team, out, c.In(0), rows, dims[depth:].Len())
		return nil
	}, err
}

// rowShape requires the shape of input data to start with that of input keys, and returns the rest.
func rowShape(s *kernel.Shapes, data, keys int) tensor.Partial {
	prefix, prefixRanked := s.In(keys)
	dims, ok := s.MinRank(data, len(prefix))
	if !ok || !prefixRanked {
		return tensor.Partial{}
	}
	if !prefix.Compatible(dims[:len(prefix)]) {
		s.Fail("the data's shape %v must start with %v, that of %s", dims, prefix, s.InputName(keys))
	}
	return tensor.Ranked(dims[len(prefix):]...)
}

func partitionShape(s *kernel.Shapes) {
	if row := rowShape(s, 0, 1); row.Ranked {
		setAll(s, append(tensor.UnknownDims(1), row.Dims...))
	}
}

func partition(c *kernel.Context) error {
	members := make([][]int, len(c.Outputs))
	for i, part := range c.Ints(1) {
		if uint(part) >= uint(len(members)) {
			return status.Invalidf("partitions[%d] = %d is not in [0, %d)", i, part, len(members))
		}
		members[part] = append(members[part], i)
	}
	for i, rows := range members {
		if err := layout.PutRows(c, i, c.In(0), rows, c.OutShape(i)[1:]...); err != nil {
			return err
		}
	}
	return nil
}
