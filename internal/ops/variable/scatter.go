package variable

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func scatterOps() []kernel.Op {
	ops := []kernel.Op{{Name: "StridedSliceAssign", Shape: sliceAssignShape, Run: sliceAssign}}
	for name, how := range map[string]layout.Combiner{
		"Update": layout.Assign, "Add": layout.Add, "Sub": layout.Sub,
		"Mul": layout.Mul, "Div": layout.Div, "Min": layout.Min, "Max": layout.Max,
	} {
		ops = append(ops, kernel.Op{Name: "Scatter" + name, Shape: kernel.UnknownOutputs, Run: scatter(how)})
		if how != layout.Mul && how != layout.Div {
			ops = append(ops, kernel.Op{Name: "ScatterNd" + name, Shape: kernel.UnknownOutputs, Run: scatterNd(how)})
		}
	}
	for _, twin := range ops {
		twin.Name = "Resource" + twin.Name
		ops = append(ops, twin)
	}
	return ops
}

func scatter(how layout.Combiner) kernel.Kernel {
	return func(c *kernel.Context) error {
		rows, updates := c.Ints(1), c.In(2)
		return update(c, updates.DType(), func(value *tensor.Tensor) error {
			if value.Rank() == 0 {
				return status.Invalidf("a scalar variable has no rows to update")
			}
			row := value.Shape()[1:]
			if want := slices.Concat(c.In(1).Shape(), row); updates.Rank() > 0 && !updates.Shape().Equal(want) {
				return status.Invalidf("the updates must be a scalar or have shape %v, but have shape %v", want, updates.Shape())
			}
			if err := layout.CheckRows(rows, value.Dim(0)); err != nil || len(rows) == 0 {
				return err
			}
			if updates.Rank() > 0 {
				return layout.Scatter(how, value, updates, rows, row.Len())
			}
			return scatterScalar(c, how, value, updates, rows)
		})
	}
}

func scatterScalar(c *kernel.Context, how layout.Combiner, value, scalar *tensor.Tensor, rows []int) error {
	filled, err := c.NewTensor(value.DType(), value.Shape()[1:])
	if err != nil {
		return err
	}
	layout.Fill(nil, filled, scalar)
	for i := range rows {
		if c.Team.Cancelled() {
			return c.Interrupted()
		}
		if err := layout.Scatter(how, value, filled, rows[i:i+1], filled.Len()); err != nil {
			return err
		}
	}
	return nil
}

func scatterNd(how layout.Combiner) kernel.Kernel {
	return func(c *kernel.Context) error {
		return update(c, c.InTypes[2], func(value *tensor.Tensor) error { return layout.ScatterNd(c, how, value, 1, c.In(2)) })
	}
}

func sliceAssignShape(s *kernel.Shapes) { layout.SliceShape(s, tensor.Partial{}, 1) }

func sliceAssign(c *kernel.Context) error {
	return update(c, c.InTypes[4], func(value *tensor.Tensor) error {
		slice, err := layout.MasksOf(c.Node).Of(c, 1, layout.Slice{}, value.Shape())
		if err != nil {
			return err
		}
		return slice.Write(c.Team, value, c.In(4))
	})
}
