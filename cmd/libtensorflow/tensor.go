package main

// #include "internal.h"
import "C"

import (
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// copyLimit is the most bytes that export copies. Copying these costs less than pinning them and
// crossing into Go again to unpin them.
const copyLimit = 8 << 10

// value is a Go tensor behind a TF_Tensor: large numbers, or resources or variants.
type value struct {
	tensor *tensor.Tensor
	pinner runtime.Pinner
}

var values table[*C.rn_value, value]

//export releaseValue
func releaseValue(p *C.rn_value) {
	defer guard(nil)
	values.remove(p).pinner.Unpin()
}

// share returns another reference to t's memory. End it with C.TF_DeleteTensor.
func share(t *C.TF_Tensor) *C.TF_Tensor { return C.rn_tensor_share(present(t)) }

func present(t *C.TF_Tensor) *C.TF_Tensor {
	if t == nil {
		failf("a TF_Tensor is NULL")
	}
	return t
}

func tensorArray(first *C.const_tensor_item) **C.TF_Tensor {
	return (**C.TF_Tensor)(unsafe.Pointer(first))
}

// view returns the current contents of t. Numbers are borrowed: the result is valid while any
// tensor refers to that memory. Strings are copied, so look again at each use.
func view(t *C.TF_Tensor) *tensor.Tensor { return new(loan).view(t) }

// keep returns a copy of t that does not depend on it.
func keep(t *C.TF_Tensor) *tensor.Tensor {
	value := view(t)
	check(limits.Reserve(value.Footprint()))
	return value.Keep()
}

// loan is room for a view, so that it can be made again without allocating.
type loan struct {
	tensor tensor.Tensor
	shape  tensor.Shape // replaced, never changed: a plan remembers the shapes that it was last given
}

func (l *loan) view(t *C.TF_Tensor) *tensor.Tensor {
	size := func(dim C.int64_t) int { return tensor.ToInt(int64(dim)) }
	if dims := items(present(t).dims, t.rank); !slices.EqualFunc(l.shape, dims, func(old int, dim C.int64_t) bool { return old == size(dim) }) {
		l.shape = mapped(dims, size)
	}
	dtype, memory := tensor.DType(t.dtype), bytesAt(t.memory.data, t.memory.size)
	switch dtype {
	case tensor.String:
		return tensor.Of(readStrings(memory, l.shape.Len()), l.shape...)
	case tensor.Resource, tensor.Variant:
		held := values.find(t.value)
		if held == nil || held.tensor.Len() != l.shape.Len() {
			failf("a %v tensor must be one that an op returned", dtype)
		}
		return held.tensor.Reshape(l.shape...)
	}
	check(l.tensor.SetForeign(dtype, l.shape, memory))
	return &l.tensor
}

// readStrings copies an array of TF_TStrings.
func readStrings(memory []byte, count int) []string {
	if count < 0 || count > len(memory)/C.sizeof_TF_TString {
		failf("%d bytes cannot hold %d TF_TStrings", len(memory), count)
	}
	texts, total := make([]string, count), 0
	for i := range texts {
		texts[i] = borrowString(unsafe.Pointer(&memory[i*C.sizeof_TF_TString]))
		if total = tensor.AddDims(total, len(texts[i])); total < 0 || total > tensor.MaxBytes() {
			failf("string %d of a tensor has an impossible size", i)
		}
	}
	check(limits.Reserve(total)) // the strings may all be views of the same bytes
	var all strings.Builder
	all.Grow(total)
	for i, text := range texts {
		all.WriteString(text)
		texts[i] = all.String()[all.Len()-len(text):]
	}
	return texts
}

// borrowString reads a TF_TString without crossing into C.
func borrowString(element unsafe.Pointer) string {
	var data unsafe.Pointer
	var size C.size_t
	switch tag := *(*uint8)(element); tag & C.TF_TSTR_TYPE_MASK {
	case C.TF_TSTR_SMALL:
		data, size = unsafe.Add(element, 1), C.size_t(min(tag/4, C.TF_TString_SmallCapacity))
	case C.TF_TSTR_LARGE:
		large := (*C.TF_TString_Large)(element)
		data, size = unsafe.Pointer(large.ptr), large.size/4
	case C.TF_TSTR_OFFSET:
		offset := (*C.TF_TString_Offset)(element)
		data, size = unsafe.Add(element, offset.offset), C.size_t(offset.size/4)
	default:
		view := (*C.TF_TString_View)(element)
		data, size = unsafe.Pointer(view.ptr), view.size/4
	}
	bytes := bytesAt(data, size)
	return unsafe.String(unsafe.SliceData(bytes), len(bytes))
}

// export returns a new TF_Tensor with the contents of t. Unless t is borrowed the two may share
// memory, which C may write to; pass t.Lend() to prevent that.
func export(t *tensor.Tensor) *C.TF_Tensor {
	dtype, dims, rank := C.TF_DataType(t.DType()), cDims(t.Shape()), C.int(t.Rank())
	content := t.Bytes()
	data, size := unsafe.Pointer(unsafe.SliceData(content)), C.size_t(len(content))
	var made *C.TF_Tensor
	switch {
	case t.DType() == tensor.String:
		made = exportStrings(tensor.Data[string](t), dims, rank)
	case t.DType().Size() == 0:
		held := values.add(&value{tensor: t.Keep()})
		made = C.rn_tensor_of_value(dtype, dims, rank, unsafe.Pointer(cellOf(held)), 0, held)
	case size > copyLimit && !t.Borrowed() && uintptr(data)%C.RN_ALIGNMENT == 0:
		made = pin(t)
	default:
		if made = C.TF_AllocateTensor(dtype, dims, rank, size); made != nil {
			copy(bytesAt(made.memory.data, size), content)
		}
	}
	if made == nil {
		check(status.Errorf(status.ResourceExhausted, "no memory for a %v tensor of shape %v", t.DType(), t.Shape()))
	}
	return made
}

// pin returns a TF_Tensor in the memory of t, which must be numbers.
func pin(t *tensor.Tensor) *C.TF_Tensor {
	held, data := &value{tensor: t}, unsafe.Pointer(unsafe.SliceData(t.Bytes()))
	held.pinner.Pin(data)
	return C.rn_tensor_of_value(C.TF_DataType(t.DType()), cDims(t.Shape()), C.int(t.Rank()), data, C.size_t(len(t.Bytes())), values.add(held))
}

// exportOwned is export for a tensor that nothing else refers to.
func exportOwned(t *tensor.Tensor) *C.TF_Tensor {
	made := export(t)
	made.memory.movable = true
	return made
}

func exportStrings(texts []string, dims *C.int64_t, rank C.int) *C.TF_Tensor {
	ends, total := make([]C.size_t, len(texts)), 0
	for i, text := range texts {
		total += len(text)
		ends[i] = C.size_t(total)
	}
	check(limits.Reserve(tensor.MulDims(2, total))) // joined here, and copied there
	all := (*C.char)(unsafe.Pointer(unsafe.StringData(strings.Join(texts, ""))))
	return C.rn_tensor_of_strings(dims, rank, all, unsafe.SliceData(ends), C.size_t(len(texts)))
}

// cDims returns dimensions for a C function that does not keep them.
func cDims(shape tensor.Shape) *C.int64_t {
	if unsafe.Sizeof(int(0)) == C.sizeof_int64_t {
		return (*C.int64_t)(unsafe.Pointer(unsafe.SliceData(shape)))
	}
	return unsafe.SliceData(mapped(shape, cInt64))
}

//export TF_TensorFromProto
func TF_TensorFromProto(from *C.const_TF_Buffer, to *C.TF_Tensor, s *C.TF_Status) {
	defer guard(s)
	made := exportOwned(must(tensor.FromProto(parse[pb.TensorProto](contents(from)))))
	defer C.TF_DeleteTensor(made)
	C.rn_tensor_assign(present(to), made)
}
