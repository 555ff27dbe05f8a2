// Package variable holds resource and reference variables, their updates, and the optimisers.
//
// A reference is a handle too, so most kernels serve an op and its Resource twin.
package variable

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	r.Add(handleOps()...)
	r.Add(assignOps()...)
	r.Add(gatherOps()...)
	r.Add(scatterOps()...)
	r.Add(optimizerOps()...)
}

func variableAt(c *kernel.Context, i int) (*kernel.Variable, error) {
	return kernel.Object[*kernel.Variable](c, i)
}

// view lends the value of the variable at input 0, which must have the given type.
func view(c *kernel.Context, dtype tensor.DType, read func(value *tensor.Tensor) error) error {
	v, err := variableAt(c, 0)
	if err != nil {
		return err
	}
	return v.View(func(value *tensor.Tensor) error {
		if value.DType() != dtype {
			return wrongType(v, value.DType(), dtype)
		}
		return read(value)
	})
}

// update lets write change the variable at input 0, which must have the given type.
func update(c *kernel.Context, dtype tensor.DType, write func(value *tensor.Tensor) error) error {
	v, err := variableAt(c, 0)
	if err != nil {
		return err
	}
	forwardReference(c)
	return kernel.Update(func(values []*tensor.Tensor) error {
		if values[0].DType() != dtype {
			return wrongType(v, values[0].DType(), dtype)
		}
		return write(values[0])
	}, v)
}

// forwardReference gives an op on a reference its output, which is that reference.
func forwardReference(c *kernel.Context) {
	if len(c.OutTypes) > 0 && c.OutTypes[0].IsRef() {
		c.Set(0, c.In(0).Keep())
	}
}

func wrongType(v *kernel.Variable, has, want tensor.DType) error {
	return status.Invalidf("variable %q has type %v, not %v", v.Name, has, want)
}
