package model

import (
	"context"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// AllowAnyShape lets Run take feeds of other shapes than the graph declares, as a TensorFlow session does.
// It must be called before the call is shared.
func (c *Call) AllowAnyShape() {
	for i := range c.Inputs {
		c.Inputs[i].required = tensor.Partial{}
	}
}

// CompileAhead makes the plan that the first run would, and runs nothing, so it changes no variable.
// It does nothing if there is a plan, or if the inputs leave more than their first dimension open.
func (c *Call) CompileAhead(ctx context.Context) error {
	room := 64 << 20 // for all the samples
	var samples []*tensor.Tensor
	for _, input := range c.Inputs {
		shape := input.Shape.Dims.Clone()
		if len(shape) > 0 && shape[0] < 0 {
			shape[0] = 1
		}
		size, err := tensor.SizeOf(input.DType, shape, room)
		if sampled := err == nil && input.Shape.Ranked; !sampled {
			return nil
		}
		samples, room = append(samples, tensor.Zeros(input.DType, shape)), room-size
	}
	return c.callable.CompileAhead(ctx, append(samples, c.defaults...))
}
