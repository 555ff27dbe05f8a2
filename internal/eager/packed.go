package eager

import (
	"context"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Pack returns one handle that stands for several, which it retains, on a composite device. It has
// their type and shape. It cannot be resolved, and an op that is given it sees them stacked.
func (c *Context) Pack(parts []*Handle) (*Handle, error) {
	if len(parts) == 0 {
		return nil, status.Invalidf("there are no handles to pack")
	}
	for _, part := range parts {
		if packer, ok := part.device.custom.(Packer); ok {
			return packer.Pack(parts)
		}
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
	device := c.composite
	if m := c.member.Load(); m != nil {
		device = m.composite
	}
	return device.Wrap(parts[0].dtype, held), nil
}

func (c *Context) newComposite(task string) *Device {
	return &Device{Name: task + "/device:COMPOSITE:0", Type: "COMPOSITE", custom: composite{c}}
}

// Parts returns the handles that h was packed from, or nil.
func (h *Handle) Parts() []*Handle {
	parts, _ := h.Owner().(packed)
	return parts
}

// Packer is a CustomDevice that takes over Pack when one of the parts is on it.
type Packer interface {
	Pack(parts []*Handle) (*Handle, error)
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

// Anew returns h's value under an ID of its own, and with a reference of its own, so that a tape tells the two apart.
func (h *Handle) Anew() *Handle {
	other := *h
	other.id = grad.NewIDs(1)
	return other.Retain()
}
