package main

// #include "custom_device.h"
import "C"

import (
	"context"
	"maps"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// customDevice is a TFE_CustomDevice as an eager.CustomDevice.
type customDevice struct {
	methods C.TFE_CustomDevice
	info    unsafe.Pointer
	name    string
	context *eagerContext
}

var _ eager.Packer = (*customDevice)(nil)

// checkVersion allows zero, which is what a C program's struct has where C++ would fill in the default.
func checkVersion(what string, version C.int) {
	if version != 0 && version != C.TFE_CUSTOM_DEVICE_VERSION {
		check(status.Errorf(status.FailedPrecondition, "the %s has version %d, and this library needs version %d",
			what, int(version), int(C.TFE_CUSTOM_DEVICE_VERSION)))
	}
}

//export TFE_RegisterCustomDevice
func TFE_RegisterCustomDevice(c *C.TFE_Context, methods C.TFE_CustomDevice, name *C.const_char, info unsafe.Pointer, s *C.TF_Status) {
	defer guard(s)
	checkVersion("TFE_CustomDevice", methods.version) // of any other, not even delete_device can be trusted
	d := &customDevice{methods: methods, info: info}
	if err := attempt(func() {
		d.context, d.name = eagerContexts.get(c), must(eager.ParseDeviceName(goString(name))).String()
		anyCustomDevice.Store(true)
		must(d.context.RegisterDevice(d.name, d))
	}); err != nil {
		check(d.Close())
		check(err)
	}
}

// customNamed returns the custom device that has a full name, or nil.
func (c *eagerContext) customNamed(name string) *eager.Device {
	device, err := c.Device(name)
	if err != nil || device.Name != name {
		return nil
	}
	if _, custom := device.Custom().(*customDevice); !custom {
		return nil
	}
	return device
}

//export TFE_IsCustomDevice
func TFE_IsCustomDevice(c *C.TFE_Context, name *C.const_char) C.bool {
	defer guard(nil)
	return eagerContexts.get(c).customNamed(goString(name)) != nil
}

// Close implements eager.CustomDevice.
func (d *customDevice) Close() error {
	if d.methods.delete_device != nil {
		C.rn_call_with(d.methods.delete_device, d.info)
	}
	return nil
}

// call runs one of the device's functions, and ends the call if that is missing or fails.
func (d *customDevice) call(function string, f pluginFunction, invoke func(*C.TF_Status)) {
	if f == nil {
		check(status.Errorf(status.Unimplemented, "custom device %s does not supply %s", d.name, function))
	}
	check(callback(invoke))
}

// produce is call for a function that returns a handle.
func (d *customDevice) produce(function string, f pluginFunction, invoke func(*C.TF_Status) *C.TFE_TensorHandle) (made *C.TFE_TensorHandle) {
	d.call(function, f, func(s *C.TF_Status) { made = invoke(s) })
	d.checkResult(function, made)
	return made
}

func (d *customDevice) checkResult(function string, h *C.TFE_TensorHandle) {
	if handles.find(h) == nil {
		check(status.Errorf(status.Internal, "%s of custom device %s gave neither a handle nor an error", function, d.name))
	}
}

func (d *customDevice) copyIn(h *C.TFE_TensorHandle) *C.TFE_TensorHandle {
	f := d.methods.copy_tensor_to_device
	return d.produce("copy_tensor_to_device", f, func(s *C.TF_Status) *C.TFE_TensorHandle {
		return C.rn_device_copy_in(f, d.context.self, h, s, d.info)
	})
}

func (d *customDevice) copyOut(h *C.TFE_TensorHandle, target string) *C.TFE_TensorHandle {
	f := d.methods.copy_tensor_from_device
	return d.produce("copy_tensor_from_device", f, func(s *C.TF_Status) *C.TFE_TensorHandle {
		return C.rn_device_copy_out(f, d.context.self, h, temporary(target), s, d.info)
	})
}

// execute has the device fill the start of room, and returns how many outputs there are.
func (d *customDevice) execute(op *C.TFE_Op, room []*C.TFE_TensorHandle) int {
	count := C.int(len(room))
	clear(room)
	d.call("execute", d.methods.execute, func(s *C.TF_Status) {
		C.rn_device_execute(d.methods.execute, op, &count, unsafe.SliceData(room), s, d.info)
	})
	if count < 0 || int(count) > len(room) {
		check(status.Errorf(status.Internal, "custom device %s gave %d outputs, with room for %d", d.name, int(count), len(room)))
	}
	for _, output := range room[:count] {
		d.checkResult("execute", output)
	}
	return int(count)
}

// showHandle returns a C handle with a reference of its own to h.
func showHandle(h *eager.Handle) *C.TFE_TensorHandle { return newHandle(h.Retain()) }

// takeHandle ends a C handle, and returns a reference to its value.
func takeHandle(p *C.TFE_TensorHandle) *eager.Handle {
	h := handles.get(p)
	defer h.release()
	return h.current().Retain()
}

// throughC applies a function of C handles to the engine's.
func throughC(f func([]*C.TFE_TensorHandle) *C.TFE_TensorHandle, inputs ...*eager.Handle) (result *eager.Handle, err error) {
	shown := mapped(inputs, showHandle)
	err = attempt(func() { result = takeHandle(f(shown)) })
	for _, h := range shown {
		TFE_DeleteTensorHandle(h)
	}
	return result, err
}

// CopyIn implements eager.CustomDevice.
func (d *customDevice) CopyIn(h *eager.Handle) (*eager.Handle, error) {
	return throughC(func(in []*C.TFE_TensorHandle) *C.TFE_TensorHandle { return d.copyIn(in[0]) }, h)
}

// CopyOut implements eager.CustomDevice.
func (d *customDevice) CopyOut(h *eager.Handle, target *eager.Device) (*eager.Handle, error) {
	return throughC(func(in []*C.TFE_TensorHandle) *C.TFE_TensorHandle { return d.copyOut(in[0], target.Name) }, h)
}

// Pack implements eager.Packer.
func (d *customDevice) Pack(parts []*eager.Handle) (*eager.Handle, error) {
	return throughC(func(in []*C.TFE_TensorHandle) *C.TFE_TensorHandle {
		return d.produce("pack", d.methods.pack, func(s *C.TF_Status) *C.TFE_TensorHandle {
			return C.rn_device_pack(d.methods.pack, d.context.self, unsafe.SliceData(in), C.int(len(in)), s, d.info)
		})
	}, parts...)
}

// Execute implements eager.CustomDevice, for the ops that do not come straight from TFE_Execute.
func (d *customDevice) Execute(ctx context.Context, call *eager.Op) (outputs []*eager.Handle, err error) {
	err = attempt(func() {
		node := must(d.context.Describe(call))
		p := newOp(d.context, temporary(call.Name))
		defer TFE_DeleteOp(p)
		op := eagerOps.get(p)
		op.device, op.canceller = d.name, eager.NewCanceller()
		defer context.AfterFunc(ctx, op.canceller.Cancel)()
		maps.Copy(op.attrs, call.Attrs)
		for name, value := range node.Attr.Given() {
			op.set(name, value)
		}
		op.inputs = append(op.inputs, mapped(mapped(call.Inputs, showHandle), handles.get)...)

		room := make([]*C.TFE_TensorHandle, len(node.OutTypes))
		if count := d.execute(p, room); count != len(room) {
			check(status.Errorf(status.Internal, "custom device %s gave %d of the %d outputs of %s", d.name, count, len(room), call.Name))
		}
		outputs = mapped(room, takeHandle)
	})
	return outputs, err
}

// customValue is what lies behind a handle on a custom device.
type customValue struct {
	methods C.TFE_CustomDeviceTensorHandle
	data    unsafe.Pointer
}

//export TFE_NewCustomDeviceTensorHandle
func TFE_NewCustomDeviceTensorHandle(c *C.TFE_Context, name *C.const_char, dtype C.TF_DataType, data unsafe.Pointer,
	methods C.TFE_CustomDeviceTensorHandle, s *C.TF_Status,
) *C.TFE_TensorHandle {
	defer guard(s)
	checkVersion("TFE_CustomDeviceTensorHandle", methods.version)
	value := &customValue{methods, data}
	device := eagerContexts.get(c).customNamed(goString(name))
	if device == nil {
		value.Release()
		failf("%q is not a custom device", goString(name))
	}
	return newHandle(device.Wrap(tensor.DType(dtype), value))
}

// Release implements eager.Owner.
func (v *customValue) Release() {
	if v.methods.deallocator != nil {
		C.rn_call_with(v.methods.deallocator, v.data)
	}
}

// Dims implements eager.Foreign.
func (v *customValue) Dims() (dims tensor.Shape, err error) {
	if v.methods.num_dims == nil || v.methods.dim == nil {
		return nil, status.Errorf(status.Unimplemented, "the custom device's handle does not supply num_dims and dim")
	}
	err = callback(func(s *C.TF_Status) {
		rank := C.rn_value_rank(v.methods.num_dims, v.data, s)
		if s.code == C.TF_OK && (rank < 0 || rank > tensor.MaxRank) {
			setStatus(s, status.Errorf(status.Internal, "the custom device's handle has rank %d", int(rank)))
		}
		for i := C.int(0); i < rank && s.code == C.TF_OK; i++ {
			dims = append(dims, tensor.ToInt(int64(C.rn_value_dim(v.methods.dim, v.data, i, s))))
		}
	})
	return dims, err
}
