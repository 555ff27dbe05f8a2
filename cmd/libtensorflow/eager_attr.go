package main

// #include "eager.h"
import "C"

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func attrDef(def *pb.OpDef, name string) *pb.OpDef_AttrDef {
	for _, attr := range def.Attr {
		if attr.Name == name {
			return attr
		}
	}
	return nil
}

func setOpAttr(p *C.TFE_Op, name *C.char, value any) {
	op := eagerOps.get(p)
	if attr := attrDef(op.def, peek(name)); attr != nil {
		op.set(attr.Name, value)
	} else {
		op.set(goString(name), value)
	}
}

// encodedAttrs returns the attributes, with the defaults of those that are not set.
func (op *eagerOp) encodedAttrs() map[string]*pb.AttrValue {
	attrs := must(op.attrs.Encode())
	for _, attr := range op.def.Attr {
		if attrs[attr.Name] == nil && attr.DefaultValue != nil {
			attrs[attr.Name] = attr.DefaultValue
		}
	}
	return attrs
}

func asFunction(p *C.TFE_Op) *pb.NameAttrList {
	op := eagerOps.get(p)
	return &pb.NameAttrList{Name: op.def.Name, Attr: op.encodedAttrs()}
}

func opOf(attrs *C.TFE_OpAttrs) *C.TFE_Op { return (*C.TFE_Op)(unsafe.Pointer(attrs)) }

// attrKinds is in the order of TF_AttrType.
var attrKinds = []string{"string", "int", "float", "bool", "type", "shape", "tensor", "placeholder", "func"}

func attrType(def *pb.OpDef, name *C.char, isList *C.uchar) C.TF_AttrType {
	attr := attrDef(def, peek(name))
	if attr == nil {
		failf("%s has no attribute %q", def.Name, peek(name))
	}
	kind, list := strings.CutPrefix(strings.TrimSuffix(attr.Type, ")"), "list(")
	items(isList, 1)[0] = cBool(list)
	return C.TF_AttrType(slices.Index(attrKinds, kind))
}

//export TFE_OpGetAttrType
func TFE_OpGetAttrType(op *C.TFE_Op, name *C.const_char, isList *C.uchar, s *C.TF_Status) (kind C.TF_AttrType) {
	defer guard(s)
	kind = C.TF_ATTR_INT
	return attrType(eagerOps.get(op).def, name, isList)
}

//export TFE_OpNameGetAttrType
func TFE_OpNameGetAttrType(c *C.TFE_Context, op, name *C.const_char, isList *C.uchar, s *C.TF_Status) (kind C.TF_AttrType) {
	defer guard(s)
	kind = C.TF_ATTR_INT
	return attrType(must(eagerContexts.get(c).Signature(peek(op))), name, isList)
}

//export TFE_OpSetAttrString
func TFE_OpSetAttrString(op *C.TFE_Op, name *C.const_char, value C.const_bytes, size C.size_t) {
	defer guard(nil)
	setOpAttr(op, name, string(bytesAt(value, size)))
}

//export TFE_OpSetAttrInt
func TFE_OpSetAttrInt(op *C.TFE_Op, name *C.const_char, value C.int64_t) {
	defer guard(nil)
	setOpAttr(op, name, int64(value))
}

//export TFE_OpSetAttrFloat
func TFE_OpSetAttrFloat(op *C.TFE_Op, name *C.const_char, value C.float) {
	defer guard(nil)
	setOpAttr(op, name, float32(value))
}

//export TFE_OpSetAttrBool
func TFE_OpSetAttrBool(op *C.TFE_Op, name *C.const_char, value C.uchar) {
	defer guard(nil)
	setOpAttr(op, name, value != 0)
}

//export TFE_OpSetAttrType
func TFE_OpSetAttrType(op *C.TFE_Op, name *C.const_char, value C.TF_DataType) {
	defer guard(nil)
	setOpAttr(op, name, tensor.DType(value))
}

//export TFE_OpSetAttrShape
func TFE_OpSetAttrShape(op *C.TFE_Op, name *C.const_char, dims *C.const_int64, rank C.int, s *C.TF_Status) {
	defer guard(s)
	setOpAttr(op, name, attrShape(dims, rank))
}

func attrShape(dims *C.int64_t, rank C.int) tensor.Partial {
	if rank > tensor.MaxRank {
		failf("rank %d is above the limit of %d", int(rank), tensor.MaxRank)
	}
	return partial(dims, rank)
}

//export TFE_OpSetAttrTensor
func TFE_OpSetAttrTensor(op *C.TFE_Op, name *C.const_char, value *C.TF_Tensor, s *C.TF_Status) {
	defer guard(s)
	setOpAttr(op, name, tensorAttr(value))
}

//export TFE_OpSetAttrFunction
func TFE_OpSetAttrFunction(op *C.TFE_Op, name *C.const_char, value *C.const_TFE_Op) {
	defer guard(nil)
	setOpAttr(op, name, asFunction(value))
}

//export TFE_OpSetAttrFunctionName
func TFE_OpSetAttrFunctionName(op *C.TFE_Op, name, value *C.const_char, size C.size_t) {
	defer guard(nil)
	setOpAttr(op, name, &pb.NameAttrList{Name: string(bytesAt(unsafe.Pointer(value), size))})
}

//export TFE_OpSetAttrStringList
func TFE_OpSetAttrStringList(op *C.TFE_Op, name *C.const_char, values *C.const_bytes_item, sizes *C.const_size, count C.int) {
	defer guard(nil)
	setOpAttr(op, name, stringsAttr(values, sizes, count))
}

//export TFE_OpSetAttrIntList
func TFE_OpSetAttrIntList(op *C.TFE_Op, name *C.const_char, values *C.const_int64, count C.int) {
	defer guard(nil)
	setOpAttr(op, name, intsAttr(values, count))
}

//export TFE_OpSetAttrFloatList
func TFE_OpSetAttrFloatList(op *C.TFE_Op, name *C.const_char, values *C.const_float, count C.int) {
	defer guard(nil)
	setOpAttr(op, name, floatsAttr(values, count))
}

//export TFE_OpSetAttrBoolList
func TFE_OpSetAttrBoolList(op *C.TFE_Op, name *C.const_char, values *C.const_uchar, count C.int) {
	defer guard(nil)
	setOpAttr(op, name, boolsAttr(values, count))
}

//export TFE_OpSetAttrTypeList
func TFE_OpSetAttrTypeList(op *C.TFE_Op, name *C.const_char, values *C.const_TF_DataType, count C.int) {
	defer guard(nil)
	setOpAttr(op, name, typesAttr(values, count))
}

//export TFE_OpSetAttrShapeList
func TFE_OpSetAttrShapeList(op *C.TFE_Op, name *C.const_char, dims **C.const_int64, ranks *C.const_int, count C.int, s *C.TF_Status) {
	defer guard(s)
	setOpAttr(op, name, shapesAttr(dims, ranks, count))
}

//export TFE_OpSetAttrFunctionList
func TFE_OpSetAttrFunctionList(op *C.TFE_Op, name *C.const_char, values **C.const_TFE_Op, count C.int) {
	defer guard(nil)
	setOpAttr(op, name, mapped(items(values, count), asFunction))
}

//export TFE_OpSetAttrValueProto
func TFE_OpSetAttrValueProto(op *C.const_TFE_Op, name *C.const_char, encoded C.const_bytes, size C.size_t, s *C.TF_Status) {
	defer guard(s)
	setOpAttr(op, name, parse[pb.AttrValue](bytesAt(encoded, size)))
}

//export TFE_OpAddAttrs
func TFE_OpAddAttrs(p *C.TFE_Op, attrs *C.const_TFE_OpAttrs) {
	defer guard(nil)
	op := eagerOps.get(p)
	for name, value := range eagerOps.get(opOf(attrs)).attrs {
		op.set(name, value)
	}
}

//export TFE_OpAttrsSerialize
func TFE_OpAttrsSerialize(attrs *C.const_TFE_OpAttrs, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	fill(out, encode(asFunction(opOf(attrs))))
}

//export TFE_InferShapes
func TFE_InferShapes(p *C.TFE_Op, shapes *C.TF_ShapeAndTypeList, tensors **C.TF_Tensor, sizes *C.TF_ShapeAndTypeList,
	contents **C.TF_ShapeAndTypeList, out **C.TF_ShapeAndTypeList, outContents ***C.TF_ShapeAndTypeList, s *C.TF_Status,
) {
	defer guard(s)
	_ = contents // TensorFlow does not use them either
	op, given := eagerOps.get(p), &items(shapes, 1)[0]
	facts := mapped(listedShapes(given), func(shape tensor.Partial) kernel.Fact { return kernel.Fact{Shape: shape} })
	for i, shape := range listedShapes(sizes) {
		if i < len(facts) && shape.Ranked && facts[i].Shape.Admits(tensor.Shape{len(shape.Dims)}) {
			facts[i].Sizes = shape.Dims
		}
	}
	for i := 0; tensors != nil && i < len(facts); i++ {
		if t := items(tensors, given.num_items)[i]; t != nil {
			value := view(t)
			facts[i] = kernel.Fact{Shape: tensor.Ranked(value.Shape()...), Value: value}
		}
	}
	result := &items(out, 1)[0]
	inferred := must(eager.InferShapes(op.def, op.encodedAttrs(), facts))
	*result = C.TF_NewShapeAndTypeList(C.int(len(inferred)))
	for i, shape := range inferred {
		if dims := mapped(shape.Dims, func(size int) int { return max(size, tensor.Unknown) }); shape.Ranked {
			C.TF_ShapeAndTypeListSetShape(*result, C.int(i), cDims(dims), C.int(len(dims)))
		} else {
			C.TF_ShapeAndTypeListSetUnknownShape(*result, C.int(i))
		}
	}
	if outContents != nil {
		*outContents = nil
	}
}

func listedShapes(list *C.TF_ShapeAndTypeList) []tensor.Partial {
	if list == nil {
		return nil
	}
	return mapped(items(list.items, list.num_items), func(item C.TF_ShapeAndType) tensor.Partial {
		return attrShape(item.dims, item.num_dims)
	})
}

// attrBuilder is a TF_AttrBuilder.
type attrBuilder struct {
	op    string
	attrs opdef.Values
}

var attrBuilders table[*C.TF_AttrBuilder, attrBuilder]

//export TF_NewAttrBuilder
func TF_NewAttrBuilder(op *C.const_char) *C.TF_AttrBuilder {
	defer guard(nil)
	return attrBuilders.add(&attrBuilder{goString(op), opdef.Values{}})
}

//export TF_DeleteAttrBuilder
func TF_DeleteAttrBuilder(b *C.TF_AttrBuilder) {
	defer guard(nil)
	attrBuilders.remove(b)
}

//export TF_AttrBuilderSetType
func TF_AttrBuilderSetType(b *C.TF_AttrBuilder, name *C.const_char, value C.TF_DataType) {
	defer guard(nil)
	attrBuilders.get(b).attrs[goString(name)] = tensor.DType(value)
}

//export TF_AttrBuilderSetTypeList
func TF_AttrBuilderSetTypeList(b *C.TF_AttrBuilder, name *C.const_char, values *C.const_TF_DataType, count C.int) {
	defer guard(nil)
	attrBuilders.get(b).attrs[goString(name)] = typesAttr(values, count)
}

//export TF_AttrBuilderCheckCanRunOnDevice
func TF_AttrBuilderCheckCanRunOnDevice(p *C.TF_AttrBuilder, deviceType *C.const_char, s *C.TF_Status) {
	defer guard(s)
	b := attrBuilders.get(p)
	check(eager.CheckKernel(b.op, goString(deviceType), must(b.attrs.Encode())))
}
