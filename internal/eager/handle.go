package eager

import (
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Handle is a value on a device, which an asynchronous executor may have yet to compute.
// It is immutable, does not keep the inputs that it was computed from, and is a grad.Handle.
//
// The collector frees a handle's memory, unless that has an [Owner]. Only code that
// calls Borrow or Wrap need ever call Retain and Release.
type Handle struct {
	id     grad.ID
	value  *tensor.Tensor // nil if pending, or on a custom device or another task
	device *Device
	loan   *loan
	task   *promise
	output int32 // of task
	dtype  tensor.DType
}

// Owner is whoever lends a handle its memory.
type Owner interface {
	// Release is called once, by the goroutine that drops the last reference.
	Release()
}

// Foreign is a value in a custom device's own form.
type Foreign interface {
	Owner
	Dims() (tensor.Shape, error)
}

// Described is a Foreign that can say more than its Dims do.
type Described interface {
	Shape() tensor.Partial
	Content() (tensor.DType, tensor.Partial)
}

// loan counts the references to an owner's memory, through all the handles that share it.
type loan struct {
	owner Owner
	count atomic.Int64
}

func newLoan(owner Owner) *loan {
	l := &loan{owner: owner}
	l.count.Store(1)
	return l
}

// variableIDs marks the IDs that come from a variable, so that all its handles have one gradient.
const variableIDs grad.ID = 1 << 63

// NewHandle returns a handle to t, which nobody changes, on the first CPU. It copies a borrowed tensor.
func NewHandle(t *tensor.Tensor) *Handle {
	h := &Handle{id: grad.NewIDs(1), value: t.Keep(), device: host, dtype: t.DType()}
	h.identify()
	return h
}

func (h *Handle) identify() {
	if variable := h.Variable(); variable != nil {
		h.id = variableIDs | grad.ID(variable.Serial())
	}
}

// Borrow returns a handle that shares t's memory and never writes to it. The caller holds the one
// reference. Ops store only copies, but the output of an op that merely reshapes shares the loan.
// A nil device is the first CPU.
func Borrow(t *tensor.Tensor, device *Device, owner Owner) *Handle {
	if device == nil {
		device = host
	}
	if !t.Borrowed() {
		t = t.Lend()
	}
	h := &Handle{id: grad.NewIDs(1), value: t, device: device, dtype: t.DType(), loan: newLoan(owner)}
	h.identify()
	return h
}

// Wrap returns a handle to a value of the custom or remote device d. The caller holds the one reference.
func (d *Device) Wrap(dtype tensor.DType, value Foreign) *Handle {
	return &Handle{id: grad.NewIDs(1), device: d, dtype: dtype, loan: newLoan(value)}
}

// Owner returns the owner of h's memory, or nil if that is the collector.
func (h *Handle) Owner() Owner {
	if h.loan == nil {
		return nil
	}
	return h.loan.owner
}

// Retain adds a reference, and returns h.
func (h *Handle) Retain() *Handle {
	if h.loan != nil {
		h.loan.count.Add(1)
	}
	return h
}

// Release drops a reference: one from Retain, or the one that came with h.
func (h *Handle) Release() {
	if h.loan != nil && h.loan.count.Add(-1) == 0 {
		h.loan.owner.Release()
	}
}

// ID implements grad.Value.
func (h *Handle) ID() grad.ID { return h.id }

// DType returns the element type, without waiting.
func (h *Handle) DType() tensor.DType { return h.dtype }

// Device returns where the value lives, without waiting.
func (h *Handle) Device() *Device { return h.device }

// Wait waits for the value, and returns the error of the op that was to compute it.
func (h *Handle) Wait() error {
	if remote, ok := h.Owner().(Remote); ok {
		_, err := remote.Dims()
		return err
	}
	if h.task == nil {
		return nil
	}
	<-h.task.done
	return h.task.err
}

// Resolve waits for the value and returns it, without a copy. Nobody may write to it.
// If h has an owner the tensor is borrowed, and valid while a reference is held.
func (h *Handle) Resolve() (*tensor.Tensor, error) {
	switch {
	case h.value != nil:
		return h.value, nil
	case h.task == nil:
		return h.fetch()
	}
	if err := h.Wait(); err != nil {
		return nil, err
	}
	return h.task.values[h.output], nil
}

// fetch copies a value out of its custom device or its task.
func (h *Handle) fetch() (*tensor.Tensor, error) {
	if remote, ok := h.Owner().(Remote); ok {
		return remote.Fetch()
	}
	local, err := h.CopyTo(host)
	if err != nil {
		return nil, err
	}
	defer local.Release()
	if local.device.custom != nil {
		return nil, status.Errorf(status.Internal, "device %s did not copy a value to the CPU", h.device.Name)
	}
	value, err := local.Resolve()
	if err != nil {
		return nil, err
	}
	return value.Keep(), nil
}

// Dims waits for the value and returns its dimensions. The caller must not change them.
func (h *Handle) Dims() (tensor.Shape, error) {
	if h.value == nil && h.task == nil {
		return h.loan.owner.(Foreign).Dims()
	}
	value, err := h.Resolve()
	if err != nil {
		return nil, err
	}
	return value.Shape(), nil
}

// Shape is Dims for grad.Value: nothing is known of a value that failed.
func (h *Handle) Shape() tensor.Partial {
	if value, ok := h.Owner().(Described); ok {
		return value.Shape()
	}
	dims, err := h.Dims()
	return tensor.Partial{Dims: dims, Ranked: err == nil}
}

// Constant is Resolve for grad.Value: it is nil for a value that failed or is on a custom device or another task.
func (h *Handle) Constant() *tensor.Tensor {
	if h.device.custom != nil || h.device.task != nil {
		return nil
	}
	value, _ := h.Resolve()
	return value
}

// Variable returns the variable that h refers to, or nil.
func (h *Handle) Variable() *kernel.Variable {
	if h.dtype != tensor.Resource {
		return nil
	}
	variable, _ := resourceOf(h.Constant()).(*kernel.Variable)
	return variable
}

// resourceOf returns the object behind a scalar resource handle, or nil.
func resourceOf(t *tensor.Tensor) tensor.Object {
	if t == nil || t.DType() != tensor.Resource || t.Rank() != 0 {
		return nil
	}
	return tensor.Data[tensor.Object](t)[0]
}

// Content implements grad.Handle.
func (h *Handle) Content() (tensor.DType, tensor.Partial) {
	if value, ok := h.Owner().(Described); ok {
		return value.Content()
	}
	if variable := h.Variable(); variable != nil {
		dtype, dims, initialized := variable.Describe()
		return dtype, tensor.Partial{Dims: dims, Ranked: initialized}
	}
	return tensor.Invalid, tensor.Partial{}
}

// CopyTo returns the value on another device, with a reference of its own. Between the CPUs of one task
// it neither waits nor copies. Between any CPUs the result has h's ID, so gradients flow through it.
func (h *Handle) CopyTo(device *Device) (*Handle, error) {
	switch {
	case h.device == device:
		return h.Retain(), nil
	case h.device.custom != nil:
		return h.device.custom.CopyOut(h, device)
	case device.custom != nil:
		return device.custom.CopyIn(h)
	case h.device.task != device.task:
		return h.copyAcross(device)
	}
	moved := *h
	moved.device = device
	return moved.Retain(), nil
}
