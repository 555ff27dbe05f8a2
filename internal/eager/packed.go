package eager

import (
	"context"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Pack returns one handle that stands for several, which it retains, on a composite device. It has
// their type and shape. It cannot be resolved, and an op that is given it sees them stacked.
func (c *Context) Pack(parts []*Handle) (*Handle, error) {
	if len(parts) == 0 {
		return nil, status.Invalidf("there are no handles to pack")
	}
	held := make(packed, len(parts))
	for i, part := range parts {
		if part.dtype != parts[0].dtype {
			return nil, status.Invalidf("handles of types %v and %v cannot be packed", parts[0].dtype, part.dtype)
		}
		held[i] = part
	}
	for _, part := range held {
		part.Retain()
	}
	return c.composite.Wrap(parts[0].dtype, held), nil
}

type packed []*Handle

func (p packed) Dims() (tensor.Shape, error) { return p[0].Dims() }

func (p packed) Release() {
	for _, part := range p {
		part.Release()
	}
}

type composite struct{ context *Context }

func (c composite) Execute(ctx context.Context, op *Op) ([]*Handle, error) {
	op.Device = nil
	for i, input := range op.Inputs {
		if parts, ok := input.Owner().(packed); ok {
			stacked, _, err := c.context.Execute(ctx, &Op{Name: "Pack", Inputs: parts, Executor: op.Executor}, nil)
			if err != nil {
				return nil, err
			}
			op.Inputs[i] = stacked[0]
		}
	}
	outputs, _, err := c.context.Execute(ctx, op, nil)
	return outputs, err
}

func (composite) CopyIn(*Handle) (*Handle, error) {
	return nil, status.Invalidf("a handle cannot be copied to a composite device")
}

func (composite) CopyOut(*Handle, *Device) (*Handle, error) {
	return nil, status.Invalidf("a packed handle has no single value")
}

func (composite) Close() error { return nil }
