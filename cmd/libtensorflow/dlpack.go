package main

// #include "dlpack.h"
import "C"

import (
	"math"
	"slices"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// dlCPU is DLPack's number for the host's memory.
const dlCPU = 1

// dlKinds lists the types of each of DLPack's kinds of number, which their widths tell apart.
var dlKinds = [][]tensor.DType{
	0: {tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64},
	1: {tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64},
	2: {tensor.Float16, tensor.Float32, tensor.Float64},
	4: {tensor.BFloat16},
	5: {tensor.Complex64, tensor.Complex128},
	6: {tensor.Bool},
}

//export TFE_HandleToDLPack
func TFE_HandleToDLPack(p *C.TFE_TensorHandle, s *C.TF_Status) unsafe.Pointer {
	defer guard(s)
	h := handles.get(p)
	kind := slices.IndexFunc(dlKinds, func(types []tensor.DType) bool { return slices.Contains(types, h.DType()) })
	if kind < 0 {
		failf("DLPack cannot share a tensor of %v", h.DType())
	}
	if h.Device().Custom() != nil {
		failf("DLPack cannot share a tensor on %s: copy it to a local CPU first", h.Device().Name)
	}
	h.resolveInPlace()
	dl := C.rn_dlpack_of(h.resolve())
	dl.device_type, dl.device_id = dlCPU, C.int32_t(h.Device().Index)
	dl.kind, dl.bits = C.uint8_t(kind), C.uint8_t(8*h.DType().Size())
	return unsafe.Pointer(dl)
}

// resolveInPlace keeps resolve from copying an op's result, as it would a small one.
func (h *handle) resolveInPlace() {
	if t := must(h.Resolve()); h.resolved.Load() == nil && !t.Borrowed() && t.Len() > 0 {
		if made := pin(t); !h.resolved.CompareAndSwap(nil, made) {
			C.TF_DeleteTensor(made)
		}
	}
}

//export TFE_HandleFromDLPack
func TFE_HandleFromDLPack(managed unsafe.Pointer, s *C.TF_Status, c *C.TFE_Context) *C.TFE_TensorHandle {
	defer guard(s)
	eagerContexts.get(c)
	dl := (*C.rn_dlpack)(managed)
	switch {
	case dl == nil:
		failf("the DLManagedTensor is NULL")
	case dl.device_type != dlCPU:
		failf("only CPU memory can be shared, and this DLPack tensor is on a device of type %d", int(dl.device_type))
	case dl.rank < 0 || dl.rank > tensor.MaxRank:
		failf("a DLPack tensor cannot have rank %d", int(dl.rank))
	}
	dtype, shape := dlType(dl), partial(dl.shape, dl.rank).Dims
	size := must(tensor.SizeOf(dtype, shape, math.MaxInt))
	if size > 0 {
		checkLayout(dl, dtype, shape)
	}
	t := C.rn_dlpack_tensor(dl, C.TF_DataType(dtype), C.size_t(size))
	defer C.TF_DeleteTensor(t)
	return newHandle(borrow(t, nil))
}

func dlType(dl *C.rn_dlpack) tensor.DType {
	if int(dl.kind) < len(dlKinds) && dl.lanes == 1 {
		for _, dtype := range dlKinds[dl.kind] {
			if 8*dtype.Size() == int(dl.bits) {
				return dtype
			}
		}
	}
	failf("no type matches DLPack's type code %d with %d bits and %d lanes", int(dl.kind), int(dl.bits), int(dl.lanes))
	return tensor.Invalid
}

func checkLayout(dl *C.rn_dlpack, dtype tensor.DType, shape tensor.Shape) {
	if start := uintptr(dl.data) + uintptr(dl.byte_offset); dl.data == nil || start%uintptr(dtype.Size()) != 0 {
		failf("the data of a DLPack tensor of %v must be at a multiple of %d bytes, not at %#x", dtype, dtype.Size(), start)
	}
	if dl.strides == nil {
		return
	}
	strides := items(dl.strides, dl.rank)
	for i, dense := range shape.Strides() {
		if shape[i] != 1 && strides[i] != cInt64(dense) {
			failf("only dense row-major memory can be shared, and this DLPack tensor of shape %v has strides %v", shape, strides)
		}
	}
}
