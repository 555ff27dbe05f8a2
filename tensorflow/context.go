package tensorflow

import (
	"cmp"
	"context"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/status"
)

// Context is where eager ops run: it holds devices, functions and cached kernels.
// It is safe for concurrent use. op.NewEagerScope gives a scope that runs ops in it.
//
// Its ops may read and write any file that the process can.
type Context binding.Context

// ContextOptions configures a context.
type ContextOptions struct {
	// Config is a binary ConfigProto, which may give CPUs and Threads where those are zero.
	Config []byte
	// Async queues ops to run in order on another goroutine. An op's error
	// then comes from reading its outputs, from later ops, and from [Context.Wait].
	Async bool
	// CPUs is the number of logical devices. The default is one.
	CPUs int
	// Threads caps the threads of one op or function. The default is every core.
	Threads int
}

// NewContext returns a context. options may be nil.
func NewContext(options *ContextOptions) (*Context, error) {
	options = cmp.Or(options, &ContextOptions{})
	c, err := parseConfig(options.Config)
	if err == nil && options.Threads < 0 {
		err = status.Invalidf("the thread count cannot be negative")
	}
	if err != nil {
		return nil, binding.Error(err)
	}
	engine, err := eager.NewContext(eager.Options{
		Async:   options.Async,
		CPUs:    cmp.Or(options.CPUs, int(c.DeviceCount["CPU"])),
		Threads: cmp.Or(options.Threads, max(int(c.IntraOpParallelismThreads), 0)),
	})
	if err != nil {
		return nil, binding.Error(err)
	}
	return (*Context)(binding.NewContext(engine)), nil
}

func (c *Context) use(act func(*eager.Context) error) error {
	engine, err := (*binding.Context)(c).Open()
	if err == nil {
		err = act(engine)
	}
	return binding.Error(err)
}

// ListDevices returns the context's logical CPUs.
func (c *Context) ListDevices() (devices []Device, err error) {
	err = c.use(func(engine *eager.Context) error {
		devices = binding.Map(engine.Devices(), func(d *eager.Device) Device { return cpuDevice(d.Name) })
		return nil
	})
	return devices, err
}

// AddFunction registers a binary FunctionDef. An [OpSpec] can then name it as its type.
func (c *Context) AddFunction(def []byte) error {
	return c.use(func(engine *eager.Context) error {
		f, err := construct.ParseFunction(def)
		if err != nil {
			return err
		}
		return engine.AddFunction(f.Def())
	})
}

// Wait waits for the ops that an asynchronous context has queued, and returns the error
// of the one that failed, if any did. From that failure until Wait the context runs no ops.
func (c *Context) Wait() error {
	return c.use(func(engine *eager.Context) error {
		err := engine.Executor().Wait(context.Background())
		if err != nil {
			engine.Executor().ClearError()
		}
		return err
	})
}

// Close waits for queued ops and frees the context's kernels and named resources.
// Later ops fail; values stay valid.
func (c *Context) Close() error { return c.use((*eager.Context).Close) }

// TensorHandle is a tensor on a device. op.Const takes one.
type TensorHandle struct{ handle *eager.Handle }

// NewTensorHandle returns a handle to t on the first CPU.
func NewTensorHandle(t *Tensor) (*TensorHandle, error) {
	value, err := t.open()
	if err != nil {
		return nil, binding.Error(err)
	}
	return &TensorHandle{eager.NewHandle(value)}, nil
}

// ToTensor returns the tensor, without copying it.
func (th *TensorHandle) ToTensor() (*Tensor, error) {
	if th == nil || th.handle == nil {
		return nil, binding.Error(status.Invalidf("there is no tensor handle: it is nil or was never made"))
	}
	value, err := th.handle.Resolve()
	if err != nil {
		return nil, binding.Error(err)
	}
	return wrapTensor(value.Keep()), nil
}

// DataType returns the type of the elements.
func (th *TensorHandle) DataType() DataType {
	t, _ := th.ToTensor() // nil has no type
	return t.DataType()
}

// Shape returns the sizes of the dimensions.
func (th *TensorHandle) Shape() ([]int64, error) {
	t, err := th.ToTensor()
	if err != nil {
		return nil, err
	}
	return append([]int64{}, t.Shape()...), nil
}

// DeviceName returns the full name of the handle's device.
func (th *TensorHandle) DeviceName() (string, error) {
	if _, err := th.ToTensor(); err != nil {
		return "", err
	}
	return th.handle.Device().Name, nil
}

// BackingDeviceName is [TensorHandle.DeviceName]: a tensor lies where it was made.
func (th *TensorHandle) BackingDeviceName() (string, error) { return th.DeviceName() }

// CopyToDevice returns a handle to the same tensor on one of c's devices, such as "CPU:1".
func (th *TensorHandle) CopyToDevice(c *Context, deviceName string) (*TensorHandle, error) {
	if _, err := th.ToTensor(); err != nil {
		return nil, err
	}
	var moved *eager.Handle
	err := c.use(func(engine *eager.Context) error {
		device, err := engine.Device(deviceName)
		if err == nil {
			moved, err = th.handle.CopyTo(device)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &TensorHandle{moved}, nil
}
