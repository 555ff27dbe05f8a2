package layout

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// PutInts makes an Int32 or Int64 output whose shape depends on the data. Without dims it is a vector.
func PutInts(c *kernel.Context, i int, values []int, dims ...int) error {
	if len(dims) == 0 {
		dims = []int{len(values)}
	}
	out, err := c.Alloc(i, dims...)
	if err == nil {
		SetInts(out, values)
	}
	return err
}

// PutRows makes an output of the chosen rows of src, whose shape is some leading dimensions and then row.
func PutRows(c *kernel.Context, i int, src *tensor.Tensor, rows []int, row ...int) error {
	out, err := c.Alloc(i, append([]int{len(rows)}, row...)...)
	if err == nil {
		GatherRows(c.Team, out, src, rows, tensor.MulDims(row...))
	}
	return err
}
