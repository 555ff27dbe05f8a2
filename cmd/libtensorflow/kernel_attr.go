package main

// #include "kernel.h"
import "C"

import (
	"cmp"
	"math"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// construction is a TF_OpKernelConstruction. Its context is that of the node's first run.
type construction struct {
	*kernel.Context
	state   *kernelState
	failure error
}

var constructions table[*C.TF_OpKernelConstruction, construction]

// nodeAttr returns an attribute's value if it is of the kind V, such as *pb.AttrValue_I.
func nodeAttr[V any](n *kernel.Node, name *C.char, kind string) V {
	given := n.Attr.Value(peek(name))
	if given == nil {
		check(status.Errorf(status.NotFound, "there is no attribute %q", peek(name)))
	}
	value, ok := given.Value.(V)
	if !ok {
		failf("attribute %q is not %s", peek(name), kind)
	}
	return value
}

func kernelAttr[V any](p *C.TF_OpKernelConstruction, name *C.char, kind string) V {
	return nodeAttr[V](constructions.get(p).Node, name, kind)
}

// kernelList returns the values of a list that is empty, or of the kind that get selects.
func kernelList[T any](p *C.TF_OpKernelConstruction, name *C.char, kind string, get func(*pb.AttrValue_ListValue) []T) []T {
	list := kernelAttr[*pb.AttrValue_List](p, name, "a list").List
	if int(listMetadata(list, "").list_size) != len(get(list)) {
		failf("attribute %q is not a list of %s", peek(name), kind)
	}
	return get(list)
}

func narrow(value int64) C.int32_t {
	if value < math.MinInt32 || value > math.MaxInt32 {
		failf("the attribute's value %d does not fit in an int32", value)
	}
	return C.int32_t(value)
}

//export TF_OpKernelConstruction_Failure
func TF_OpKernelConstruction_Failure(p *C.TF_OpKernelConstruction, cause *C.TF_Status) {
	defer guard(nil)
	made := constructions.get(p)
	made.failure = cmp.Or(made.failure, errorOf(cause))
}

//export TF_OpKernelConstruction_GetName
func TF_OpKernelConstruction_GetName(p *C.TF_OpKernelConstruction) C.TF_StringView {
	defer guard(nil)
	made := constructions.get(p)
	return made.state.texts.view(made.Name)
}

//export TF_OpKernelConstruction_GetNodeDef
func TF_OpKernelConstruction_GetNodeDef(p *C.TF_OpKernelConstruction, s *C.TF_Status) *C.TF_Buffer {
	defer guard(s)
	return newBuffer(encode(nodeDefOf(constructions.get(p).Context)))
}

//export TF_OpKernelConstruction_HasAttr
func TF_OpKernelConstruction_HasAttr(p *C.TF_OpKernelConstruction, name *C.const_char, s *C.TF_Status) C.bool {
	defer guard(s)
	return C.bool(constructions.get(p).Attr.Has(peek(name)))
}

//export TF_OpKernelConstruction_GetAttrSize
func TF_OpKernelConstruction_GetAttrSize(p *C.TF_OpKernelConstruction, name *C.const_char, listSize, totalSize *C.int32_t, s *C.TF_Status) {
	defer guard(s)
	length, total := C.int32_t(-1), C.int32_t(-1)
	switch value := constructions.get(p).Attr.Value(peek(name)).GetValue().(type) {
	case nil:
		failf("there is no attribute %q", peek(name))
	case *pb.AttrValue_S:
		total = C.int32_t(len(value.S))
	case *pb.AttrValue_Shape:
		total = rankOf(tensor.PartialFromProto(value.Shape))
	case *pb.AttrValue_List:
		m := listMetadata(value.List, "")
		length, total = C.int32_t(m.list_size), C.int32_t(m.total_size)
	}
	*place(listSize), *place(totalSize) = length, total
}

//export TF_OpKernelConstruction_GetAttrType
func TF_OpKernelConstruction_GetAttrType(p *C.TF_OpKernelConstruction, name *C.const_char, out *C.TF_DataType, s *C.TF_Status) {
	defer guard(s)
	*place(out) = C.TF_DataType(kernelAttr[*pb.AttrValue_Type](p, name, "a type").Type)
}

//export TF_OpKernelConstruction_GetAttrInt32
func TF_OpKernelConstruction_GetAttrInt32(p *C.TF_OpKernelConstruction, name *C.const_char, out *C.int32_t, s *C.TF_Status) {
	defer guard(s)
	*place(out) = narrow(kernelAttr[*pb.AttrValue_I](p, name, "an int").I)
}

//export TF_OpKernelConstruction_GetAttrInt64
func TF_OpKernelConstruction_GetAttrInt64(p *C.TF_OpKernelConstruction, name *C.const_char, out *C.int64_t, s *C.TF_Status) {
	defer guard(s)
	*place(out) = cInt64(kernelAttr[*pb.AttrValue_I](p, name, "an int").I)
}

//export TF_OpKernelConstruction_GetAttrFloat
func TF_OpKernelConstruction_GetAttrFloat(p *C.TF_OpKernelConstruction, name *C.const_char, out *C.float, s *C.TF_Status) {
	defer guard(s)
	*place(out) = C.float(kernelAttr[*pb.AttrValue_F](p, name, "a float").F)
}

//export TF_OpKernelConstruction_GetAttrBool
func TF_OpKernelConstruction_GetAttrBool(p *C.TF_OpKernelConstruction, name *C.const_char, out *C.uchar, s *C.TF_Status) {
	defer guard(s)
	*place(out) = cBool(kernelAttr[*pb.AttrValue_B](p, name, "a bool").B)
}

//export TF_OpKernelConstruction_GetAttrString
func TF_OpKernelConstruction_GetAttrString(p *C.TF_OpKernelConstruction, name *C.const_char, out *C.char, room C.size_t, s *C.TF_Status) {
	defer guard(s)
	text := kernelAttr[*pb.AttrValue_S](p, name, "a string").S
	copy(bytesAt(unsafe.Pointer(out), min(room, C.size_t(len(text)))), text)
}

//export TF_OpKernelConstruction_GetAttrTensor
func TF_OpKernelConstruction_GetAttrTensor(p *C.TF_OpKernelConstruction, name *C.const_char, out **C.TF_Tensor, s *C.TF_Status) {
	defer guard(s)
	*place(out) = exportProto(kernelAttr[*pb.AttrValue_Tensor](p, name, "a tensor").Tensor)
}

//export TF_OpKernelConstruction_GetAttrTensorShape
func TF_OpKernelConstruction_GetAttrTensorShape(p *C.TF_OpKernelConstruction, name *C.const_char, dims *C.int64_t, rank C.size_t, s *C.TF_Status) {
	defer guard(s)
	shape := tensor.PartialFromProto(kernelAttr[*pb.AttrValue_Shape](p, name, "a shape").Shape)
	if !shape.Known() {
		failf("attribute %q is %v, which is not fully known", peek(name), shape)
	}
	writeShape(dims, C.int(min(rank, math.MaxInt32)), shape.Dims)
}

//export TF_OpKernelConstruction_GetAttrFunction
func TF_OpKernelConstruction_GetAttrFunction(p *C.TF_OpKernelConstruction, name *C.const_char, s *C.TF_Status) *C.TF_Buffer {
	defer guard(s)
	return newBuffer(encode(kernelAttr[*pb.AttrValue_Func](p, name, "a function").Func))
}

//export TF_OpKernelConstruction_GetAttrTypeList
func TF_OpKernelConstruction_GetAttrTypeList(p *C.TF_OpKernelConstruction, name *C.const_char, out *C.TF_DataType, room C.int, s *C.TF_Status) {
	defer guard(s)
	writeSome(out, room, kernelList(p, name, "types", (*pb.AttrValue_ListValue).GetType), func(v pb.DataType) C.TF_DataType { return C.TF_DataType(v) })
}

//export TF_OpKernelConstruction_GetAttrInt32List
func TF_OpKernelConstruction_GetAttrInt32List(p *C.TF_OpKernelConstruction, name *C.const_char, out *C.int32_t, room C.int, s *C.TF_Status) {
	defer guard(s)
	writeSome(out, room, kernelList(p, name, "ints", (*pb.AttrValue_ListValue).GetI), narrow)
}

//export TF_OpKernelConstruction_GetAttrInt64List
func TF_OpKernelConstruction_GetAttrInt64List(p *C.TF_OpKernelConstruction, name *C.const_char, out *C.int64_t, room C.int, s *C.TF_Status) {
	defer guard(s)
	writeSome(out, room, kernelList(p, name, "ints", (*pb.AttrValue_ListValue).GetI), cInt64)
}

//export TF_OpKernelConstruction_GetAttrFloatList
func TF_OpKernelConstruction_GetAttrFloatList(p *C.TF_OpKernelConstruction, name *C.const_char, out *C.float, room C.int, s *C.TF_Status) {
	defer guard(s)
	writeSome(out, room, kernelList(p, name, "floats", (*pb.AttrValue_ListValue).GetF), func(v float32) C.float { return C.float(v) })
}

//export TF_OpKernelConstruction_GetAttrBoolList
func TF_OpKernelConstruction_GetAttrBoolList(p *C.TF_OpKernelConstruction, name *C.const_char, out *C.uchar, room C.int, s *C.TF_Status) {
	defer guard(s)
	writeSome(out, room, kernelList(p, name, "bools", (*pb.AttrValue_ListValue).GetB), cBool)
}

//export TF_OpKernelConstruction_GetAttrTensorList
func TF_OpKernelConstruction_GetAttrTensorList(p *C.TF_OpKernelConstruction, name *C.const_char, out **C.TF_Tensor, room C.int, s *C.TF_Status) {
	defer guard(s)
	writeSome(out, room, kernelList(p, name, "tensors", (*pb.AttrValue_ListValue).GetTensor), exportProto)
}

//export TF_OpKernelConstruction_GetAttrStringList
func TF_OpKernelConstruction_GetAttrStringList(p *C.TF_OpKernelConstruction, name *C.const_char,
	out **C.char, sizes *C.size_t, room C.int, storage unsafe.Pointer, storageSize C.size_t, s *C.TF_Status,
) {
	defer guard(s)
	texts := kernelList(p, name, "strings", (*pb.AttrValue_ListValue).GetS)
	writeStrings(texts, (*unsafe.Pointer)(unsafe.Pointer(out)), sizes, room, storage, storageSize)
}
