package variable

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func gatherOps() []kernel.Op {
	return []kernel.Op{
		{Name: "ResourceGather", Shape: kernel.UnknownOutputs, Run: gather},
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
		var room [8]int
		out, err := c.Alloc(0, append(append(room[:0], indices...), params.Shape()[batchDims+1:]...)...)
		if err != nil {
			return err
		}
		batches, size, width := params.Shape().Around(batchDims)
		rows := c.Ints(1)
		if err := checkRows(rows, size); err != nil {
			return err
		}
		if batches > 1 {
			perBatch := len(rows) / batches
			for i := range rows {
				rows[i] += i / perBatch * size
			}
		}
		for i, row := range rows {
			tensor.Copy(out, i*width, params, row*width, width)
		}
		return nil
	})
}

func checkRows(rows []int, size int) error {
	for i, row := range rows {
		if row < 0 || row >= size {
			return status.Invalidf("indices[%d] = %d is not in [0, %d)", i, row, size)
		}
	}
	return nil
}
