// Package parallel is a custom device that runs each op at once on several others.
// Each of its values has a component on every one of them.
package parallel

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// The ops that make a value of its components, and take one apart.
const (
	PackOp   = "TPUReplicatedInput"
	UnpackOp = "TPUReplicatedOutput"
)

// Device is an eager.CustomDevice and an eager.Packer. It holds no state of its own.
type Device struct {
	context    *eager.Context
	name       string
	underlying []*eager.Device
	executor   *eager.Executor // synchronous, whatever the caller's is
}

// New returns a device for c to register under name. The underlying devices may be custom ones too.
func New(c *eager.Context, name string, underlying []string) (*Device, error) {
	if len(underlying) == 0 {
		return nil, status.Invalidf("parallel device %s needs an underlying device", name)
	}
	d := &Device{context: c, name: name, executor: eager.NewExecutor(false, 0)}
	self, _ := c.Device(name)
	for _, name := range underlying {
		device, err := c.Device(name)
		if err != nil {
			return nil, err
		}
		if device == self && device.Custom() != nil {
			return nil, status.Invalidf("parallel device %s cannot lie on itself", d.name)
		}
		d.underlying = append(d.underlying, device)
	}
	RegisterGradients()
	return d, nil
}

// Close implements eager.CustomDevice.
func (*Device) Close() error { return nil }

// CopyIn gives every component the value of h.
func (d *Device) CopyIn(h *eager.Handle) (*eager.Handle, error) {
	return d.Pack(slices.Repeat([]*eager.Handle{h}, len(d.underlying)))
}

// CopyOut fails, since it would have to choose a component.
func (d *Device) CopyOut(*eager.Handle, *eager.Device) (*eager.Handle, error) {
	return nil, status.Errorf(status.Unimplemented, "a tensor cannot be copied off parallel device %s: unpack its components with %s",
		d.name, UnpackOp)
}

// Pack returns the value that has these components.
func (d *Device) Pack(parts []*eager.Handle) (*eager.Handle, error) {
	self, err := d.context.Device(d.name)
	if err != nil {
		return nil, err
	}
	if len(parts) != len(d.underlying) {
		return nil, status.Invalidf("parallel device %s has %d components, but was given %d", d.name, len(d.underlying), len(parts))
	}
	for i, part := range parts {
		if part.Device() == self {
			return nil, status.Invalidf("component %d is itself a tensor of parallel device %s", i, d.name)
		}
		if part.DType() != parts[0].DType() {
			return nil, status.Invalidf("components cannot be both %v and %v", parts[0].DType(), part.DType())
		}
	}
	var value components
	for i, part := range parts {
		moved, err := part.CopyTo(d.underlying[i])
		if err != nil {
			value.Release()
			return nil, err
		}
		value = append(value, moved)
	}
	return self.Wrap(parts[0].DType(), value), nil
}

// Execute implements eager.CustomDevice.
func (d *Device) Execute(ctx context.Context, op *eager.Op) ([]*eager.Handle, error) {
	node, err := d.context.Describe(op)
	if err != nil {
		return nil, err
	}
	switch op.Name {
	case PackOp:
		parts := slices.Clone(op.Inputs)
		if node.Attr.Bool(Diagonal) && len(parts) == len(d.underlying) {
			for i := range parts {
				parts[i] = componentOf(parts[i], op.Device, i)
			}
		}
		packed, err := d.Pack(parts)
		if err != nil {
			return nil, node.Blame(err)
		}
		return []*eager.Handle{packed}, nil
	case UnpackOp:
		parts, err := d.unpack(op.Inputs[0], op.Device, len(node.OutTypes))
		return parts, node.Blame(err)
	}
	if err := d.context.WaitBefore(ctx, op); err != nil {
		return nil, err
	}
	results, err := d.runAll(ctx, op, node)
	if err != nil {
		return nil, err
	}
	outputs := make([]*eager.Handle, len(node.OutTypes))
	for i, dtype := range node.OutTypes {
		value := make(components, len(results))
		for j, result := range results {
			value[j] = result[i]
		}
		outputs[i] = op.Device.Wrap(dtype, value)
	}
	return outputs, nil
}

func (d *Device) unpack(h *eager.Handle, self *eager.Device, count int) ([]*eager.Handle, error) {
	if h.Device() != self {
		return nil, status.Invalidf("the input is not a tensor of parallel device %s", d.name)
	}
	if count != len(d.underlying) {
		return nil, status.Invalidf("parallel device %s has %d components, not %d", d.name, len(d.underlying), count)
	}
	parts := make([]*eager.Handle, count)
	for i := range parts {
		parts[i] = componentOf(h, self, i).Anew()
	}
	return parts, nil
}

// runAll returns each component's outputs. The first to fail cancels the others, which may be waiting for it.
func (d *Device) runAll(ctx context.Context, op *eager.Op, node *opdef.Node) ([][]*eager.Handle, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make([][]*eager.Handle, len(d.underlying))
	var failure error
	var first sync.Once
	run := func(i int) {
		var err error
		if results[i], err = d.runOne(ctx, op, node, i); err != nil {
			first.Do(func() { failure = err })
			cancel()
		}
	}
	var others sync.WaitGroup
	for i := 1; i < len(results); i++ {
		others.Go(func() { run(i) })
	}
	run(0)
	others.Wait()
	if failure != nil {
		components(slices.Concat(results...)).Release()
		return nil, failure
	}
	return results, nil
}

func (d *Device) runOne(ctx context.Context, op *eager.Op, node *opdef.Node, i int) (outputs []*eager.Handle, err error) {
	defer status.Recover(&err)
	own := &eager.Op{Name: op.Name, Attrs: op.Attrs, Device: d.underlying[i], Executor: d.executor}
	for _, input := range op.Inputs {
		own.Inputs = append(own.Inputs, componentOf(input, op.Device, i))
	}
	// All CPUs share one set of resources, but a name must mean another on each device.
	if name := node.Attr.String("shared_name"); name != "" && name != kernel.AnonymousName && i > 0 {
		own.Attrs = maps.Clone(op.Attrs)
		own.Attrs["shared_name"] = name + " on " + own.Device.Name
	}
	outputs, _, err = d.context.Execute(collective.WithRank(ctx, i, len(d.underlying)), own, nil)
	return outputs, err
}

// componentOf returns what component i sees of h: its own part, or the whole of a value from elsewhere.
func componentOf(h *eager.Handle, self *eager.Device, i int) *eager.Handle {
	if value, ok := h.Owner().(components); ok && h.Device() == self {
		return value[i]
	}
	return h
}

// components is an eager.Foreign that holds a reference to each of its parts. Their shapes may differ.
type components []*eager.Handle

func (c components) Release() {
	for _, part := range c {
		part.Release()
	}
}

// Dims has -1 for a size on which the components differ.
func (c components) Dims() (tensor.Shape, error) {
	for _, part := range c {
		if _, err := part.Dims(); err != nil {
			return nil, err
		}
	}
	shape := c.Shape()
	if !shape.Ranked {
		return nil, status.Errorf(status.Unimplemented, "the components of a parallel tensor have different ranks")
	}
	return shape.Dims, nil
}

func (c components) Shape() tensor.Partial {
	shape := c[0].Shape()
	for _, part := range c[1:] {
		shape = shape.Union(part.Shape())
	}
	return shape
}

func (c components) Content() (tensor.DType, tensor.Partial) {
	dtype, shape := c[0].Content()
	for _, part := range c[1:] {
		_, other := part.Content()
		shape = shape.Union(other)
	}
	return dtype, shape
}
