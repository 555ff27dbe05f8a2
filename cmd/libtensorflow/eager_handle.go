package main

// #include "eager.h"
import "C"

import (
	"sync/atomic"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// handle is a TFE_TensorHandle. C and the ops that have it as an input count their references.
type handle struct {
	*eager.Handle
	self       *C.TFE_TensorHandle
	references atomic.Int32
	// resolved is the value in C's form, once that has been asked for. It keeps one address.
	resolved atomic.Pointer[C.TF_Tensor]
}

var handles table[*C.TFE_TensorHandle, handle]

// lender is a reference to a caller's tensor.
type lender struct{ tensor *C.TF_Tensor }

// Release implements eager.Owner.
func (l lender) Release() { C.TF_DeleteTensor(l.tensor) }

// newHandle takes over a reference to value.
func newHandle(value *eager.Handle) *C.TFE_TensorHandle {
	h := &handle{Handle: value}
	h.references.Store(1)
	h.self = handles.add(h)
	return h.self
}

func (h *handle) retain() *handle {
	h.references.Add(1)
	return h
}

func (h *handle) release() {
	if h.references.Add(-1) != 0 {
		return
	}
	handles.remove(h.self)
	if resolved := h.resolved.Load(); resolved != nil {
		C.TF_DeleteTensor(resolved)
	}
	h.Release()
}

// borrow returns a handle that shares t's memory.
func borrow(t *C.TF_Tensor, device *eager.Device) *eager.Handle {
	value := view(t)
	return eager.Borrow(value, device, lender{share(t)})
}

// current returns the value for an op to use. Strings were copied, and C may have filled them in since.
func (h *handle) current() *eager.Handle {
	if l, lent := h.Owner().(lender); lent && h.DType() == tensor.String {
		fresh := eager.NewHandle(view(l.tensor).Reshape(must(h.Dims())...))
		return must(fresh.CopyTo(h.Device()))
	}
	return h.Handle
}

// resolve returns the value as a tensor that lasts as long as h.
func (h *handle) resolve() *C.TF_Tensor {
	if resolved := h.resolved.Load(); resolved != nil {
		return resolved
	}
	value := must(h.Resolve())
	var made *C.TF_Tensor
	if l, lent := h.Owner().(lender); lent {
		made = share(l.tensor)
		made.dtype = C.TF_DataType(value.DType())
		C.TF_SetShape(made, cDims(value.Shape()), C.int(value.Rank()))
	} else {
		made = export(value)
	}
	if !h.resolved.CompareAndSwap(nil, made) {
		C.TF_DeleteTensor(made)
	}
	return h.resolved.Load()
}

//export TFE_NewTensorHandle
func TFE_NewTensorHandle(t *C.const_TF_Tensor, s *C.TF_Status) *C.TFE_TensorHandle {
	defer guard(s)
	return newHandle(borrow(t, nil))
}

//export TFE_NewTensorHandleFromDeviceMemory
func TFE_NewTensorHandleFromDeviceMemory(c *C.TFE_Context, device *C.const_char, dtype C.TF_DataType, dims *C.const_int64, rank C.int,
	data unsafe.Pointer, size C.size_t, deallocator C.rn_deallocator, arg unsafe.Pointer, s *C.TF_Status,
) *C.TFE_TensorHandle {
	defer guard(s)
	t := C.rn_tensor_in_place(dtype, dims, rank, data, size, deallocator, arg)
	if t == nil {
		failf("%d bytes cannot hold a tensor of that type and shape", uint64(size))
	}
	defer C.TF_DeleteTensor(t)
	place := must(eagerContexts.get(c).Device(goString(device)))
	if place.Custom() != nil {
		failf("%s is a custom device, and has no memory", place.Name)
	}
	return newHandle(borrow(t, place))
}

//export TFE_AllocateHostTensor
func TFE_AllocateHostTensor(c *C.TFE_Context, dtype C.TF_DataType, dims *C.const_int64, rank C.int, s *C.TF_Status) *C.TF_Tensor {
	defer guard(s)
	eagerContexts.get(c)
	return exportOwned(must(tensor.New(tensor.DType(dtype), partial(dims, rank).Dims)))
}

//export TFE_CreatePackedTensorHandle
func TFE_CreatePackedTensorHandle(c *C.TFE_Context, parts **C.TFE_TensorHandle, count *C.int, s *C.TF_Status) *C.TFE_TensorHandle {
	defer guard(s)
	values := mapped(items(parts, items(count, 1)[0]), func(h *C.TFE_TensorHandle) *eager.Handle { return handles.get(h).current() })
	return newHandle(must(eagerContexts.get(c).Pack(values)))
}

//export TFE_DeleteTensorHandle
func TFE_DeleteTensorHandle(p *C.TFE_TensorHandle) {
	defer guard(nil)
	if h := handles.find(p); h != nil {
		h.release()
	}
}

//export TFE_TensorHandleCopySharingTensor
func TFE_TensorHandleCopySharingTensor(h *C.TFE_TensorHandle, s *C.TF_Status) *C.TFE_TensorHandle {
	defer guard(s)
	return handles.get(h).retain().self
}

//export TFE_TensorHandleCopyToDevice
func TFE_TensorHandleCopyToDevice(h *C.TFE_TensorHandle, c *C.TFE_Context, device *C.const_char, s *C.TF_Status) *C.TFE_TensorHandle {
	defer guard(s)
	target := must(eagerContexts.get(c).Device(goString(device)))
	if custom, ok := target.Custom().(*customDevice); ok {
		return custom.copyIn(h)
	}
	return newHandle(must(handles.get(h).CopyTo(target)))
}

//export TFE_TensorHandleResolve
func TFE_TensorHandleResolve(h *C.TFE_TensorHandle, s *C.TF_Status) *C.TF_Tensor {
	defer guard(s)
	return share(handles.get(h).resolve())
}

//export TFE_TensorHandleDevicePointer
func TFE_TensorHandleDevicePointer(h *C.TFE_TensorHandle, s *C.TF_Status) unsafe.Pointer {
	defer guard(s)
	if value, ok := handles.get(h).Owner().(*customValue); ok {
		return value.data
	}
	return handles.get(h).resolve().memory.data
}

//export TFE_TensorHandleDeviceMemorySize
func TFE_TensorHandleDeviceMemorySize(h *C.TFE_TensorHandle, s *C.TF_Status) C.size_t {
	defer guard(s)
	value := must(handles.get(h).current().Resolve())
	size := len(value.Bytes())
	if value.DType() == tensor.String {
		for _, text := range tensor.Data[string](value) {
			size += C.sizeof_TF_TString + len(text)
		}
	}
	return C.size_t(size)
}

// TFE_TensorHandleGetStatus, like TensorFlow's, leaves the error of a queued op to whoever asks for its value.
//
//export TFE_TensorHandleGetStatus
func TFE_TensorHandleGetStatus(h *C.TFE_TensorHandle, s *C.TF_Status) {
	defer guard(s)
	handles.get(h)
}

//export TFE_TensorHandleDataType
func TFE_TensorHandleDataType(h *C.TFE_TensorHandle) C.TF_DataType {
	defer guard(nil)
	return C.TF_DataType(handles.get(h).DType())
}

//export TFE_TensorHandleNumDims
func TFE_TensorHandleNumDims(h *C.TFE_TensorHandle, s *C.TF_Status) (rank C.int) {
	defer guard(s)
	rank = -1
	return C.int(len(must(handles.get(h).Dims())))
}

//export TFE_TensorHandleNumElements
func TFE_TensorHandleNumElements(h *C.TFE_TensorHandle, s *C.TF_Status) (count C.int64_t) {
	defer guard(s)
	count = -1
	return C.int64_t(must(handles.get(h).Dims()).Len())
}

//export TFE_TensorHandleDim
func TFE_TensorHandleDim(h *C.TFE_TensorHandle, index C.int, s *C.TF_Status) (size C.int64_t) {
	defer guard(s)
	size = -1
	dims := must(handles.get(h).Dims())
	if index < 0 || int(index) >= len(dims) {
		check(status.Errorf(status.OutOfRange, "shape %v has no dimension %d", dims, int(index)))
	}
	return C.int64_t(dims[index])
}

//export TFE_TensorHandleDeviceName
func TFE_TensorHandleDeviceName(h *C.TFE_TensorHandle, s *C.TF_Status) *C.const_char {
	defer guard(s)
	return lastingNames.get(handles.get(h).Device().Name)
}

//export TFE_TensorHandleDeviceType
func TFE_TensorHandleDeviceType(h *C.TFE_TensorHandle, s *C.TF_Status) *C.const_char {
	defer guard(s)
	return lastingNames.get(handles.get(h).Device().Type)
}

//export TFE_TensorHandleDeviceID
func TFE_TensorHandleDeviceID(h *C.TFE_TensorHandle, s *C.TF_Status) (index C.int) {
	defer guard(s)
	index = -1
	return C.int(handles.get(h).Device().Index)
}
