package variable

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func gatherOps() []kernel.Op {
	return []kernel.Op{
		{Name: "ResourceGather", Shape: kernel.UnknownOutputs, Run: gather},
		{Name: "ResourceGatherNd", Shape: func(s *kernel.Shapes) { s.MinRank(1, 1) }, Run: gatherNd},
	}
}

func gather(c *kernel.Context) error {
	return view(c, c.OutTypes[0], func(params *tensor.Tensor) error {
		indices, batchDims := c.In(1).Shape(), c.Attr.Int("batch_dims")
		if batchDims < 0 {
			batchDims += len(indices)
		}
		if batchDims < 0 || batchDims > len(indices) || batchDims >= params.Rank() ||
			!params.Shape()[:batchDims].Equal(indices[:batchDims]) {
			return status.Invalidf("indices of shape %v with %d batch dimensions cannot select from shape %v",
				indices, c.Attr.Int("batch_dims"), params.Shape())
		}
		out, err := allocJoined(c, indices, params.Shape()[batchDims+1:])
		if err != nil {
			return err
		}
		return layout.Gather(c.Team, out, params, c.Ints(1), batchDims, batchDims)
	})
}

func gatherNd(c *kernel.Context) error {
	return view(c, c.OutTypes[0], func(params *tensor.Tensor) error {
		indices := c.In(1)
		outer, depth := indices.Shape()[:indices.Rank()-1], indices.Dim(-1)
		if depth > params.Rank() || params.Rank() == 0 {
			return status.Invalidf("indices of depth %d cannot select from shape %v", depth, params.Shape())
		}
		out, err := allocJoined(c, outer, params.Shape()[depth:])
		if err != nil || depth == 0 && out.Len() == 0 {
			return err
		}
		rows, err := layout.RowsNd(c.Ints(1), outer.Len(), params.Shape()[:depth], false)
		if err == nil {
			layout.GatherRows(c.Team, out, params, rows, params.Shape()[depth:].Len())
		}
		return err
	})
}

func allocJoined(c *kernel.Context, outer, inner tensor.Shape) (*tensor.Tensor, error) {
	var room [layout.StackRank]int
	return c.Alloc(0, append(append(room[:0], outer...), inner...)...)
}
