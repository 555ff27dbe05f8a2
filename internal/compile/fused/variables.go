package fused

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/files"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// ReadRef gives the value of the variable behind a reference.
func ReadRef() Plain {
	return plain(kernel.UnknownOutputs, func(c *kernel.Context) error {
		variable, err := kernel.Object[*kernel.Variable](c, 0)
		if err != nil {
			return err
		}
		value, err := variable.Read()
		if err != nil {
			return err
		}
		c.Set(0, value)
		return checkType(c, variable, value)
	})
}

func checkType(c *kernel.Context, variable *kernel.Variable, value *tensor.Tensor) error {
	if value.DType() != c.OutTypes[0] {
		return status.Invalidf("variable %q holds %v, not %v", variable.Name, value.DType(), c.OutTypes[0])
	}
	return nil
}

// CopyVariable is ReadVariableOp that takes a copy, and no snapshot.
func CopyVariable() Plain {
	return plain(kernel.UnknownOutputs, func(c *kernel.Context) error {
		variable, err := kernel.Object[*kernel.Variable](c, 0)
		if err != nil {
			return err
		}
		return variable.View(func(value *tensor.Tensor) error {
			if err := checkType(c, variable, value); err != nil {
				return err
			}
			out, err := c.Alloc(0, value.Shape()...)
			if err == nil {
				tensor.Copy(out, 0, value, 0, value.Len())
			}
			return err
		})
	})
}

// promise is a tensor of a checkpoint that has been found and not yet read.
type promise struct{ *kernel.Constant }

func (promise) TypeName() string { return "unread tensor" }

// RestoreLazily is a RestoreV2 node that gives promises.
func RestoreLazily(restore *kernel.Node) Plain {
	return plain(kernel.ScalarOutputs, func(c *kernel.Context) error {
		original := kernel.NewContext(restore, kernel.Impl{})
		original.Run, original.Inputs = c.Run, c.Inputs
		constants, err := files.RestoreLazily(original)
		for i, constant := range constants {
			c.Set(i, tensor.Scalar[tensor.Object](promise{constant}))
		}
		return err
	})
}

// Load reads a promised tensor.
func Load() Plain {
	return plain(kernel.UnknownOutputs, func(c *kernel.Context) error {
		promised, err := kernel.Object[promise](c, 0)
		if err != nil {
			return err
		}
		value, err := promised.Peek()
		c.Set(0, value)
		return err
	})
}

// AssignLazily gives a variable a promise. Its output, if it has one, is the reference.
func AssignLazily() Plain {
	return plain(kernel.UnknownOutputs, func(c *kernel.Context) error {
		variable, err := kernel.Object[*kernel.Variable](c, 0)
		if err != nil {
			return err
		}
		promised, err := kernel.Object[promise](c, 1)
		if err != nil {
			return err
		}
		variable.AssignLazily(promised.Constant)
		copy(c.Outputs, c.Inputs)
		return nil
	})
}
