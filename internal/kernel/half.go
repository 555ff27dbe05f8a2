package kernel

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// widenNode returns n with Float32 in place of each 16-bit float among its input and output types.
func widenNode(n *Node) *Node {
	widen := func(types []tensor.DType) []tensor.DType {
		wide := slices.Clone(types)
		for i, dtype := range wide {
			if dtype.IsHalf() {
				wide[i] = tensor.Float32
			}
		}
		return wide
	}
	wide := *n
	wide.InTypes, wide.OutTypes = widen(n.InTypes), widen(n.OutTypes)
	return &wide
}

// viaFloat32 runs a float32 kernel on 16-bit floats, rounding once at the end.
func viaFloat32(wide *Node, run Kernel) Kernel {
	return func(c *Context) error {
		inner := NewContext(wide, Impl{})
		inner.Run = c.Run
		inner.shapes.out = c.shapes.out
		for i, input := range c.Inputs {
			if input.DType().IsHalf() {
				if err := c.admitLarge(2 * input.Footprint()); err != nil {
					return err
				}
			}
			inner.Inputs[i] = tensor.Widen(input)
		}
		if c.large {
			if err := inner.admitOutputs(); err != nil {
				return err
			}
		}
		if err := run(inner); err != nil {
			return err
		}
		for i, output := range inner.Outputs {
			if output == nil || !c.OutTypes[i].IsHalf() {
				c.Set(i, output)
				continue
			}
			narrow, err := c.Alloc(i, output.Shape()...)
			if err != nil {
				return err
			}
			tensor.Narrow(narrow, tensor.Data[float32](output))
		}
		return nil
	}
}
