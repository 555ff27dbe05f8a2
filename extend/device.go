package extend

import (
	"context"
	"io"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/parallel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	tf "github.com/runnel-ml/runnel/tensorflow"
)

// Device takes over the eager ops that are placed on it, and those with no device that have an input on it.
// Its methods run on their callers' goroutines, and a panic in one becomes an error.
// If it is an [io.Closer], it is closed with its context.
type Device interface {
	// CopyIn brings a tensor to the device. It may keep t, but not change it.
	CopyIn(t *runnel.Tensor) (Value, error)
	// CopyOut takes a value off the device. Nothing may change the result afterwards.
	CopyOut(v Value) (*runnel.Tensor, error)
	// Execute returns a value for each of an op's outputs.
	Execute(ctx context.Context, call *Call) ([]Value, error)
}

// Packer is a [Device] whose values have components. It serves [Pack] and [Unpack].
type Packer interface {
	Device
	// Pack makes one value of its components. It may keep them, but not change them.
	Pack(components []*runnel.Tensor) (Value, error)
	// Unpack returns the components of a value. Nothing may change them afterwards.
	Unpack(v Value) ([]*runnel.Tensor, error)
}

// Value is a tensor in a device's own form. A [*runnel.Tensor] is one.
type Value interface {
	// DType returns the type of the elements.
	DType() runnel.DType
	// Shape returns the size of each dimension.
	Shape() []int64
}

// Call is an op, or a function, that a [Device] is to run.
type Call struct {
	// Op names the op or function.
	Op string
	// Attrs has its attributes.
	Attrs Attrs
	// Inputs are all the device's own: any others have been through CopyIn. Lists are flattened.
	Inputs []Value

	device *adapter
	attrs  opdef.Values
}

// Run runs the op on the CPU, with these tensors in place of its inputs.
func (c *Call) Run(ctx context.Context, inputs ...*runnel.Tensor) ([]*runnel.Tensor, error) {
	if c.device == nil {
		return nil, binding.Error(status.Invalidf("only a Call that a device was given can run"))
	}
	handles, err := mapErr(inputs, handleOf)
	if err == nil {
		handles, _, err = c.device.context.Execute(ctx, &eager.Op{Name: c.Op, Attrs: c.attrs, Inputs: handles, Executor: c.device.executor}, nil)
	}
	if err != nil {
		return nil, binding.Error(err)
	}
	outputs, err := mapErr(handles, tensorOf)
	return outputs, binding.Error(err)
}

// RegisterDevice adds a device to c under a full name that no other has,
// such as "/job:localhost/replica:0/task:0/device:CUSTOM:0".
func RegisterDevice(c *tf.Context, name string, device Device) error {
	engine, err := (*binding.Context)(c).Open()
	if err != nil {
		return binding.Error(err)
	}
	if device == nil {
		return binding.Error(status.Invalidf("device %s is nil", name))
	}
	if _, packs := device.(Packer); packs {
		parallel.RegisterGradients()
	}
	_, err = engine.RegisterDevice(name, &adapter{device, name, engine, eager.NewExecutor(false, 0)})
	return binding.Error(err)
}

// adapter is a user's device as an eager.CustomDevice.
type adapter struct {
	device   Device
	name     string
	context  *eager.Context
	executor *eager.Executor // synchronous, whatever the caller's is
}

// held is a Value behind a handle.
type held struct {
	value Value
	dims  tensor.Shape
}

func (held) Release() {}

func (h held) Dims() (tensor.Shape, error) { return h.dims, nil }

// guard, when deferred, gives a code to the device's error, and makes one of its panic.
func (a *adapter) guard(err *error) {
	if cause := recover(); cause != nil {
		*err = status.Errorf(status.Internal, "device %s panicked: %v", a.name, cause)
	} else if *err != nil {
		*err = coded(*err, status.CodeOf(*err))
	}
}

func (a *adapter) Close() (err error) {
	defer a.guard(&err)
	if closer, ok := a.device.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

func (a *adapter) CopyIn(h *eager.Handle) (_ *eager.Handle, err error) {
	defer a.guard(&err)
	value, err := a.valueOf(h)
	if err != nil {
		return nil, err
	}
	return a.wrap(value, h.DType())
}

func (a *adapter) CopyOut(h *eager.Handle, target *eager.Device) (_ *eager.Handle, err error) {
	defer a.guard(&err)
	t, err := a.device.CopyOut(h.Owner().(held).value)
	if err != nil {
		return nil, err
	}
	local, err := a.release(t, h.DType())
	if err != nil {
		return nil, err
	}
	return local.CopyTo(target)
}

func (a *adapter) Execute(ctx context.Context, op *eager.Op) (_ []*eager.Handle, err error) {
	node, err := a.context.Describe(op)
	if err != nil {
		return nil, err
	}
	if err := a.context.WaitBefore(ctx, op); err != nil {
		return nil, err
	}
	defer func() { err = node.Blame(err) }()
	defer a.guard(&err)
	packer, packs := a.device.(Packer)
	if packs && op.Name == parallel.UnpackOp {
		return a.unpack(packer, op.Inputs[0], node.OutTypes)
	}
	var values []Value
	if packs && op.Name == parallel.PackOp {
		values, err = a.pack(packer, op.Inputs, node)
	} else {
		values, err = a.execute(ctx, op, node)
	}
	if err != nil {
		return nil, err
	}
	return checkAll(a, values, node.OutTypes, a.wrap)
}

func (a *adapter) execute(ctx context.Context, op *eager.Op, node *opdef.Node) (_ []Value, err error) {
	call := &Call{Op: op.Name, device: a, attrs: opdef.Values{}}
	for name, value := range node.Attr.Given() {
		call.attrs[name] = value
	}
	if call.Attrs, err = attrsOf(node); err != nil {
		return nil, err
	}
	if call.Inputs, err = mapErr(op.Inputs, a.valueOf); err != nil {
		return nil, err
	}
	return a.device.Execute(ctx, call)
}

func (a *adapter) pack(packer Packer, inputs []*eager.Handle, node *opdef.Node) ([]Value, error) {
	components := make([]*runnel.Tensor, len(inputs))
	for i, input := range inputs {
		if node.Attr.Bool(parallel.Diagonal) {
			parts, err := a.unpack(packer, input, node.InTypes)
			if err != nil {
				return nil, err
			}
			input = parts[i]
		}
		var err error
		if components[i], err = tensorOf(input); err != nil {
			return nil, err
		}
	}
	value, err := packer.Pack(components)
	return []Value{value}, err
}

func (a *adapter) unpack(packer Packer, input *eager.Handle, types []tensor.DType) ([]*eager.Handle, error) {
	value, err := a.valueOf(input)
	if err != nil {
		return nil, err
	}
	components, err := packer.Unpack(value)
	if err != nil {
		return nil, err
	}
	return checkAll(a, components, types, a.release)
}

// valueOf returns h as the device's own, through CopyIn if it lies elsewhere.
func (a *adapter) valueOf(h *eager.Handle) (Value, error) {
	if h.Device().Custom() == a {
		return h.Owner().(held).value, nil
	}
	t, err := tensorOf(h)
	if err != nil {
		return nil, err
	}
	return a.device.CopyIn(t)
}

func (a *adapter) check(value Value, want tensor.DType) error {
	if value == nil {
		return status.Errorf(status.Internal, "device %s gave no value", a.name)
	}
	if got := tensor.DType(value.DType()); got != want || !binding.Dims(value.Shape()).Known() {
		return status.Errorf(status.Internal, "device %s gave %v%v for a tensor of %v", a.name, got, value.Shape(), want)
	}
	return nil
}

// wrap returns a handle, on the device, to a value that should have a type.
func (a *adapter) wrap(value Value, want tensor.DType) (*eager.Handle, error) {
	if err := a.check(value, want); err != nil {
		return nil, err
	}
	self, err := a.context.Device(a.name)
	if err != nil {
		return nil, err
	}
	return self.Wrap(want, held{value, binding.Dims(value.Shape())}), nil
}

// release is wrap for a tensor that leaves the device.
func (a *adapter) release(t *runnel.Tensor, want tensor.DType) (*eager.Handle, error) {
	if err := a.check(t, want); err != nil {
		return nil, err
	}
	return handleOf(t)
}

func checkAll[V any](a *adapter, values []V, types []tensor.DType, convert func(V, tensor.DType) (*eager.Handle, error)) ([]*eager.Handle, error) {
	if len(values) != len(types) {
		return nil, status.Errorf(status.Internal, "device %s gave %d values for %d outputs", a.name, len(values), len(types))
	}
	handles := make([]*eager.Handle, len(values))
	for i, value := range values {
		var err error
		if handles[i], err = convert(value, types[i]); err != nil {
			return nil, err
		}
	}
	return handles, nil
}

func handleOf(t *runnel.Tensor) (*eager.Handle, error) {
	value, err := openTensor(t)
	if err != nil {
		return nil, err
	}
	return eager.NewHandle(value), nil
}

func tensorOf(h *eager.Handle) (*runnel.Tensor, error) {
	value, err := h.Resolve()
	if err != nil {
		return nil, err
	}
	return wrapTensor(value.Keep()), nil
}

func mapErr[From, To any](values []From, convert func(From) (To, error)) ([]To, error) {
	converted := make([]To, len(values))
	for i, value := range values {
		var err error
		if converted[i], err = convert(value); err != nil {
			return nil, err
		}
	}
	return converted, nil
}
