package main

// #include "internal.h"
import "C"

import (
	"maps"
	"slices"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func attrValue(op *C.TF_Operation, name *C.char) *pb.AttrValue {
	return must(nodeOf(op).Attr(goString(name)))
}

// attrAs returns an attribute's value if it is of the kind V, such as *pb.AttrValue_I.
func attrAs[V any](op *C.TF_Operation, name *C.char, kind string) V {
	value, ok := attrValue(op, name).GetValue().(V)
	if !ok {
		failf("attribute %q of node %q is not %s", goString(name), nodeOf(op).Name(), kind)
	}
	return value
}

func attrList(op *C.TF_Operation, name *C.char) *pb.AttrValue_ListValue {
	return attrAs[*pb.AttrValue_List](op, name, "a list").List
}

func attrName(op *C.TF_Operation, index C.int) string {
	return at(slices.Sorted(maps.Keys(nodeOf(op).Def().Attr)), index, "attribute")
}

//export TF_OperationGetNumAttrs
func TF_OperationGetNumAttrs(op *C.TF_Operation) C.int {
	defer guard(nil)
	return C.int(len(nodeOf(op).Def().Attr))
}

//export TF_OperationGetAttrNameLength
func TF_OperationGetAttrNameLength(op *C.TF_Operation, index C.int) (length C.int) {
	defer guard(nil)
	length = -1
	return C.int(len(attrName(op, index)))
}

//export TF_OperationGetAttrName
func TF_OperationGetAttrName(op *C.TF_Operation, index C.int, out *C.char, s *C.TF_Status) {
	defer guard(s)
	name := attrName(op, index)
	copy(bytesAt(unsafe.Pointer(out), C.size_t(len(name))), name)
}

//export TF_OperationGetAttrMetadata
func TF_OperationGetAttrMetadata(op *C.TF_Operation, name *C.const_char, s *C.TF_Status) C.TF_AttrMetadata {
	defer guard(s)
	m := C.TF_AttrMetadata{list_size: -1, total_size: -1}
	switch value := attrValue(op, name).GetValue().(type) {
	case *pb.AttrValue_S:
		m._type, m.total_size = C.TF_ATTR_STRING, cInt64(len(value.S))
	case *pb.AttrValue_I:
		m._type = C.TF_ATTR_INT
	case *pb.AttrValue_F:
		m._type = C.TF_ATTR_FLOAT
	case *pb.AttrValue_B:
		m._type = C.TF_ATTR_BOOL
	case *pb.AttrValue_Type:
		m._type = C.TF_ATTR_TYPE
	case *pb.AttrValue_Shape:
		m._type, m.total_size = C.TF_ATTR_SHAPE, C.int64_t(rankOf(tensor.PartialFromProto(value.Shape)))
	case *pb.AttrValue_Tensor:
		m._type = C.TF_ATTR_TENSOR
	case *pb.AttrValue_Placeholder:
		m._type = C.TF_ATTR_PLACEHOLDER
	case *pb.AttrValue_Func:
		m._type = C.TF_ATTR_FUNC
	case *pb.AttrValue_List:
		declared := nodeOf(op).Bound().Def.Attr
		if i := slices.IndexFunc(declared, func(a *pb.OpDef_AttrDef) bool { return a.Name == goString(name) }); i >= 0 {
			return listMetadata(value.List, declared[i].Type)
		}
		return listMetadata(value.List, "")
	default:
		failf("attribute %q has no value", goString(name))
	}
	return m
}

// listMetadata takes the type of an empty list from the one that its op declares.
func listMetadata(list *pb.AttrValue_ListValue, declared string) C.TF_AttrMetadata {
	var bytes, dims int
	for _, text := range list.GetS() {
		bytes += len(text)
	}
	for _, shape := range list.GetShape() {
		dims += len(tensor.PartialFromProto(shape).Dims)
	}
	m := C.TF_AttrMetadata{is_list: 1, total_size: -1}
	for _, kind := range []struct {
		name        string
		code        C.TF_AttrType
		size, total int
	}{
		{"string", C.TF_ATTR_STRING, len(list.GetS()), bytes},
		{"int", C.TF_ATTR_INT, len(list.GetI()), -1},
		{"float", C.TF_ATTR_FLOAT, len(list.GetF()), -1},
		{"bool", C.TF_ATTR_BOOL, len(list.GetB()), -1},
		{"type", C.TF_ATTR_TYPE, len(list.GetType()), -1},
		{"shape", C.TF_ATTR_SHAPE, len(list.GetShape()), dims},
		{"tensor", C.TF_ATTR_TENSOR, len(list.GetTensor()), -1},
		{"func", C.TF_ATTR_FUNC, len(list.GetFunc()), -1},
	} {
		if kind.size > 0 {
			return C.TF_AttrMetadata{is_list: 1, _type: kind.code, list_size: cInt64(kind.size), total_size: cInt64(kind.total)}
		}
		if declared == "list("+kind.name+")" {
			m._type = kind.code
		}
	}
	return m
}

func exportProto(value *pb.TensorProto) *C.TF_Tensor {
	return export(must(tensor.FromProto(value)).Lend())
}

//export TF_OperationGetAttrValueProto
func TF_OperationGetAttrValueProto(op *C.TF_Operation, name *C.const_char, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	fill(out, encode(attrValue(op, name)))
}

//export TF_OperationGetAttrString
func TF_OperationGetAttrString(op *C.TF_Operation, name *C.const_char, out unsafe.Pointer, room C.size_t, s *C.TF_Status) {
	defer guard(s)
	text := attrAs[*pb.AttrValue_S](op, name, "a string").S
	copy(bytesAt(out, min(room, C.size_t(len(text)))), text)
}

//export TF_OperationGetAttrStringList
func TF_OperationGetAttrStringList(op *C.TF_Operation, name *C.const_char,
	out *unsafe.Pointer, sizes *C.size_t, room C.int, storage unsafe.Pointer, storageSize C.size_t, s *C.TF_Status) {
	defer guard(s)
	writeStrings(attrList(op, name).GetS(), out, sizes, room, storage, storageSize)
}

// writeStrings copies as many texts as there is room for into storage, and says where each is.
func writeStrings(texts [][]byte, out *unsafe.Pointer, sizes *C.size_t, room C.int, storage unsafe.Pointer, storageSize C.size_t) {
	free := bytesAt(storage, storageSize)
	writeSome(sizes, room, texts, func(text []byte) C.size_t { return C.size_t(len(text)) })
	writeSome(out, room, texts, func(text []byte) unsafe.Pointer {
		if len(text) > len(free) {
			failf("%d bytes cannot hold the strings", uint64(storageSize))
		}
		start := unsafe.Add(storage, int(storageSize)-len(free))
		free = free[copy(free, text):]
		return start
	})
}

//export TF_OperationGetAttrInt
func TF_OperationGetAttrInt(op *C.TF_Operation, name *C.const_char, out *C.int64_t, s *C.TF_Status) {
	defer guard(s)
	*place(out) = cInt64(attrAs[*pb.AttrValue_I](op, name, "an int").I)
}

//export TF_OperationGetAttrIntList
func TF_OperationGetAttrIntList(op *C.TF_Operation, name *C.const_char, out *C.int64_t, room C.int, s *C.TF_Status) {
	defer guard(s)
	writeSome(out, room, attrList(op, name).GetI(), cInt64)
}

//export TF_OperationGetAttrFloat
func TF_OperationGetAttrFloat(op *C.TF_Operation, name *C.const_char, out *C.float, s *C.TF_Status) {
	defer guard(s)
	*place(out) = C.float(attrAs[*pb.AttrValue_F](op, name, "a float").F)
}

//export TF_OperationGetAttrFloatList
func TF_OperationGetAttrFloatList(op *C.TF_Operation, name *C.const_char, out *C.float, room C.int, s *C.TF_Status) {
	defer guard(s)
	writeSome(out, room, attrList(op, name).GetF(), func(v float32) C.float { return C.float(v) })
}

//export TF_OperationGetAttrBool
func TF_OperationGetAttrBool(op *C.TF_Operation, name *C.const_char, out *C.uchar, s *C.TF_Status) {
	defer guard(s)
	*place(out) = cBool(attrAs[*pb.AttrValue_B](op, name, "a bool").B)
}

//export TF_OperationGetAttrBoolList
func TF_OperationGetAttrBoolList(op *C.TF_Operation, name *C.const_char, out *C.uchar, room C.int, s *C.TF_Status) {
	defer guard(s)
	writeSome(out, room, attrList(op, name).GetB(), cBool)
}

//export TF_OperationGetAttrType
func TF_OperationGetAttrType(op *C.TF_Operation, name *C.const_char, out *C.TF_DataType, s *C.TF_Status) {
	defer guard(s)
	*place(out) = C.TF_DataType(attrAs[*pb.AttrValue_Type](op, name, "a type").Type)
}

//export TF_OperationGetAttrTypeList
func TF_OperationGetAttrTypeList(op *C.TF_Operation, name *C.const_char, out *C.TF_DataType, room C.int, s *C.TF_Status) {
	defer guard(s)
	writeSome(out, room, attrList(op, name).GetType(), func(v pb.DataType) C.TF_DataType { return C.TF_DataType(v) })
}

//export TF_OperationGetAttrShape
func TF_OperationGetAttrShape(op *C.TF_Operation, name *C.const_char, dims *C.int64_t, room C.int, s *C.TF_Status) {
	defer guard(s)
	writeSome(dims, room, tensor.PartialFromProto(attrAs[*pb.AttrValue_Shape](op, name, "a shape").Shape).Dims, cInt64)
}

//export TF_OperationGetAttrShapeList
func TF_OperationGetAttrShapeList(op *C.TF_Operation, name *C.const_char,
	dims **C.int64_t, ranks *C.int, room C.int, storage *C.int64_t, storageSize C.int, s *C.TF_Status) {
	defer guard(s)
	shapes, free := mapped(attrList(op, name).GetShape(), tensor.PartialFromProto), items(storage, max(storageSize, 0))
	writeSome(ranks, room, shapes, rankOf)
	writeSome(dims, room, shapes, func(shape tensor.Partial) *C.int64_t {
		if len(shape.Dims) > len(free) {
			failf("%d dimensions cannot hold the shapes", int(storageSize))
		}
		start := unsafe.SliceData(free)
		free = free[copy(free, mapped(shape.Dims, cInt64)):]
		return start
	})
}

//export TF_OperationGetAttrTensorShapeProto
func TF_OperationGetAttrTensorShapeProto(op *C.TF_Operation, name *C.const_char, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	fill(out, encode(attrAs[*pb.AttrValue_Shape](op, name, "a shape").Shape))
}

//export TF_OperationGetAttrTensorShapeProtoList
func TF_OperationGetAttrTensorShapeProtoList(op *C.TF_Operation, name *C.const_char, out **C.TF_Buffer, room C.int, s *C.TF_Status) {
	defer guard(s)
	writeSome(out, room, attrList(op, name).GetShape(), func(v *pb.TensorShapeProto) *C.TF_Buffer { return newBuffer(encode(v)) })
}

//export TF_OperationGetAttrTensor
func TF_OperationGetAttrTensor(op *C.TF_Operation, name *C.const_char, out **C.TF_Tensor, s *C.TF_Status) {
	defer guard(s)
	*place(out) = nil
	*out = exportProto(attrAs[*pb.AttrValue_Tensor](op, name, "a tensor").Tensor)
}

//export TF_OperationGetAttrTensorList
func TF_OperationGetAttrTensorList(op *C.TF_Operation, name *C.const_char, out **C.TF_Tensor, room C.int, s *C.TF_Status) {
	defer guard(s)
	writeSome(out, room, attrList(op, name).GetTensor(), exportProto)
}
