package variable

import (
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func assignOps() []kernel.Op {
	return []kernel.Op{
		{Name: "AssignVariableOp", Shape: assignShape, Run: assign},
		{Name: "AssignAddVariableOp", Shape: assignShape, Run: assignWith(layout.Add)},
		{Name: "AssignSubVariableOp", Shape: assignShape, Run: assignWith(layout.Sub)},
		{Name: "Assign", Shape: assignShape, Run: assign},
		{Name: "AssignAdd", Shape: assignShape, Run: assignWith(layout.Add)},
		{Name: "AssignSub", Shape: assignShape, Run: assignWith(layout.Sub)},
		{Name: "CountUpTo", Shape: kernel.ScalarOutputs, Run: countUpTo},
		{Name: "ResourceCountUpTo", Shape: kernel.ScalarOutputs, Run: countUpTo},
	}
}

func assignShape(s *kernel.Shapes) {
	if len(s.OutTypes) > 0 {
		s.SetPartial(0, s.Partial(1))
	}
}

func assign(c *kernel.Context) error {
	v, err := variableAt(c, 0)
	if err != nil {
		return err
	}
	value := c.In(1)
	switch dtype, shape, initialized := v.Describe(); {
	case initialized && dtype != value.DType():
		return wrongType(v, dtype, value.DType())
	case initialized && !shape.Equal(value.Shape()) && c.Attr.Bool("validate_shape"):
		return status.Invalidf("variable %q has shape %v, but the value has shape %v", v.Name, shape, value.Shape())
	}
	if value.Borrowed() {
		if err := c.Admit(value.Footprint()); err != nil {
			return err
		}
	}
	v.Assign(value)
	forwardReference(c)
	return nil
}

func assignWith(op layout.Combiner) kernel.Kernel {
	return func(c *kernel.Context) error {
		delta := c.In(1)
		return update(c, delta.DType(), func(value *tensor.Tensor) error {
			if !value.Shape().Equal(delta.Shape()) {
				return status.Invalidf("the variable has shape %v, but the update has shape %v", value.Shape(), delta.Shape())
			}
			if value.DType() != tensor.Float32 {
				return layout.Scatter(op, value, delta, []int{0}, delta.Len())
			}
			sign, dst, src := float32(1), tensor.Data[float32](value), tensor.Data[float32](delta)
			if op == layout.Sub {
				sign = -1
			}
			c.Team.For(len(dst), 1, func(lo, hi int) { cpu.Axpy(dst[lo:hi], sign, src[lo:hi]) })
			return nil
		})
	}
}

func countUpTo(c *kernel.Context) error {
	return update(c, c.OutTypes[0], func(value *tensor.Tensor) error {
		if value.Rank() != 0 {
			return status.Invalidf("the counter must be a scalar, but has shape %v", value.Shape())
		}
		tensor.Copy(c.Out(0), 0, value, 0, 1)
		if value.DType() == tensor.Int32 {
			return increment(&tensor.Data[int32](value)[0], c.Attr.Int64("limit"))
		}
		return increment(&tensor.Data[int64](value)[0], c.Attr.Int64("limit"))
	})
}

func increment[T int32 | int64](count *T, limit int64) error {
	if int64(*count) >= limit {
		return status.Errorf(status.OutOfRange, "the counter has reached its limit of %d", limit)
	}
	*count++
	return nil
}
