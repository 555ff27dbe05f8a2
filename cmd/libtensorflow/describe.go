package main

// #include "internal.h"
import "C"

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// description is a TF_OperationDescription.
type description struct {
	graph *graph
	spec  construct.Spec
	err   error // the first mistake, which finishing reports
}

var descriptions table[*C.TF_OperationDescription, description]

// amend changes a description for a function that has no status.
func amend(p *C.TF_OperationDescription, change func(*construct.Spec)) {
	defer guard(nil)
	d := descriptions.get(p)
	d.err = cmp.Or(d.err, attempt(func() { change(&d.spec) }))
}

// setAttr is amend for one attribute. value converts it.
func setAttr(p *C.TF_OperationDescription, name *C.char, value func() *pb.AttrValue) {
	amend(p, func(spec *construct.Spec) {
		name, value := goString(name), value()
		if old, found := spec.Attrs[name].(*pb.AttrValue); found && name != "_class" && !proto.Equal(old, value) {
			failf("attribute %q of node %q was given two values", name, spec.Name)
		}
		spec.Attrs[name] = value
	})
}

// setAttrOrFail is setAttr for a function that has a status. A value that is refused is left out.
func setAttrOrFail(p *C.TF_OperationDescription, name *C.char, s *C.TF_Status, convert func() *pb.AttrValue) {
	defer guard(s)
	descriptions.get(p)
	value := convert()
	setAttr(p, name, func() *pb.AttrValue { return value })
}

//export TF_NewOperation
func TF_NewOperation(g *C.TF_Graph, op, name *C.const_char) *C.TF_OperationDescription {
	defer guard(nil)
	spec := construct.Spec{Op: goString(op), Name: goString(name), AnyName: true, Args: []construct.Arg{}, Attrs: opdef.Values{}}
	return descriptions.add(&description{graph: graphs.get(g), spec: spec})
}

//export TF_FinishOperation
func TF_FinishOperation(p *C.TF_OperationDescription, s *C.TF_Status) *C.TF_Operation {
	defer guard(s)
	d := descriptions.get(p)
	descriptions.remove(p)
	check(d.err)
	if d.spec.Name == "" {
		failf("an operation of type %s has no name", d.spec.Op)
	}
	return d.graph.operation(must(d.graph.Add(d.spec)))
}

//export TF_NewOperationLocked
func TF_NewOperationLocked(g *C.TF_Graph, op, name *C.const_char) *C.TF_OperationDescription {
	return TF_NewOperation(g, op, name)
}

//export TF_FinishOperationLocked
func TF_FinishOperationLocked(d *C.TF_OperationDescription, s *C.TF_Status) *C.TF_Operation {
	return TF_FinishOperation(d, s)
}

//export TF_SetDevice
func TF_SetDevice(d *C.TF_OperationDescription, device *C.const_char) {
	amend(d, func(spec *construct.Spec) { spec.Device = goString(device) })
}

//export TF_AddInput
func TF_AddInput(d *C.TF_OperationDescription, input C.TF_Output) {
	amend(d, func(spec *construct.Spec) { spec.Args = append(spec.Args, construct.One(outputOf(input))) })
}

//export TF_AddInputList
func TF_AddInputList(d *C.TF_OperationDescription, inputs *C.const_TF_Output, count C.int) {
	amend(d, func(spec *construct.Spec) { spec.Args = append(spec.Args, construct.List(outputsOf(inputs, count)...)) })
}

//export TF_AddControlInput
func TF_AddControlInput(d *C.TF_OperationDescription, input *C.TF_Operation) {
	amend(d, func(spec *construct.Spec) { spec.Controls = append(spec.Controls, nodeOf(input)) })
}

//export TF_ColocateWith
func TF_ColocateWith(d *C.TF_OperationDescription, other *C.TF_Operation) {
	amend(d, func(spec *construct.Spec) { spec.Colocate = append(spec.Colocate, nodeOf(other)) })
}

//export TF_SetAttrString
func TF_SetAttrString(d *C.TF_OperationDescription, name *C.const_char, value C.const_bytes, size C.size_t) {
	setAttr(d, name, func() *pb.AttrValue { return attrOf(string(bytesAt(value, size))) })
}

//export TF_SetAttrStringList
func TF_SetAttrStringList(d *C.TF_OperationDescription, name *C.const_char, values *C.const_bytes_item, sizes *C.const_size, count C.int) {
	setAttr(d, name, func() *pb.AttrValue { return stringsAttr(values, sizes, count) })
}

//export TF_SetAttrInt
func TF_SetAttrInt(d *C.TF_OperationDescription, name *C.const_char, value C.int64_t) {
	setAttr(d, name, func() *pb.AttrValue { return attrOf(int64(value)) })
}

//export TF_SetAttrIntList
func TF_SetAttrIntList(d *C.TF_OperationDescription, name *C.const_char, values *C.const_int64, count C.int) {
	setAttr(d, name, func() *pb.AttrValue { return intsAttr(values, count) })
}

//export TF_SetAttrFloat
func TF_SetAttrFloat(d *C.TF_OperationDescription, name *C.const_char, value C.float) {
	setAttr(d, name, func() *pb.AttrValue { return attrOf(float32(value)) })
}

//export TF_SetAttrFloatList
func TF_SetAttrFloatList(d *C.TF_OperationDescription, name *C.const_char, values *C.const_float, count C.int) {
	setAttr(d, name, func() *pb.AttrValue { return floatsAttr(values, count) })
}

//export TF_SetAttrBool
func TF_SetAttrBool(d *C.TF_OperationDescription, name *C.const_char, value C.uchar) {
	setAttr(d, name, func() *pb.AttrValue { return attrOf(value != 0) })
}

//export TF_SetAttrBoolList
func TF_SetAttrBoolList(d *C.TF_OperationDescription, name *C.const_char, values *C.const_uchar, count C.int) {
	setAttr(d, name, func() *pb.AttrValue { return boolsAttr(values, count) })
}

//export TF_SetAttrType
func TF_SetAttrType(d *C.TF_OperationDescription, name *C.const_char, value C.TF_DataType) {
	setAttr(d, name, func() *pb.AttrValue { return attrOf(tensor.DType(value)) })
}

//export TF_SetAttrTypeList
func TF_SetAttrTypeList(d *C.TF_OperationDescription, name *C.const_char, values *C.const_TF_DataType, count C.int) {
	setAttr(d, name, func() *pb.AttrValue { return typesAttr(values, count) })
}

//export TF_SetAttrPlaceholder
func TF_SetAttrPlaceholder(d *C.TF_OperationDescription, name *C.const_char, placeholder *C.const_char) {
	setAttr(d, name, func() *pb.AttrValue {
		return &pb.AttrValue{Value: &pb.AttrValue_Placeholder{Placeholder: goString(placeholder)}}
	})
}

//export TF_SetAttrFuncName
func TF_SetAttrFuncName(d *C.TF_OperationDescription, name *C.const_char, function *C.const_char, size C.size_t) {
	setAttr(d, name, func() *pb.AttrValue { return attrOf(&pb.NameAttrList{Name: sizedString(function, size)}) })
}

//export TF_SetAttrShape
func TF_SetAttrShape(d *C.TF_OperationDescription, name *C.const_char, dims *C.const_int64, rank C.int) {
	setAttr(d, name, func() *pb.AttrValue { return attrOf(partial(dims, rank)) })
}

//export TF_SetAttrShapeList
func TF_SetAttrShapeList(d *C.TF_OperationDescription, name *C.const_char, dims *C.const_dims, ranks *C.const_int, count C.int) {
	setAttr(d, name, func() *pb.AttrValue { return shapesAttr(dims, ranks, count) })
}

//export TF_SetAttrTensorShapeProto
func TF_SetAttrTensorShapeProto(d *C.TF_OperationDescription, name *C.const_char, value C.const_bytes, size C.size_t, s *C.TF_Status) {
	setAttrOrFail(d, name, s, func() *pb.AttrValue {
		return &pb.AttrValue{Value: &pb.AttrValue_Shape{Shape: parse[pb.TensorShapeProto](bytesAt(value, size))}}
	})
}

//export TF_SetAttrTensorShapeProtoList
func TF_SetAttrTensorShapeProtoList(d *C.TF_OperationDescription, name *C.const_char, values *C.const_bytes_item, sizes *C.const_size, count C.int, s *C.TF_Status) {
	setAttrOrFail(d, name, s, func() *pb.AttrValue {
		return listAttr(&pb.AttrValue_ListValue{Shape: mapped(byteStrings(values, sizes, count), parse[pb.TensorShapeProto])})
	})
}

//export TF_SetAttrTensor
func TF_SetAttrTensor(d *C.TF_OperationDescription, name *C.const_char, value *C.TF_Tensor, s *C.TF_Status) {
	setAttrOrFail(d, name, s, func() *pb.AttrValue { return tensorAttr(value) })
}

//export TF_SetAttrTensorList
func TF_SetAttrTensorList(d *C.TF_OperationDescription, name *C.const_char, values *C.const_tensor_item, count C.int, s *C.TF_Status) {
	setAttrOrFail(d, name, s, func() *pb.AttrValue {
		return listAttr(&pb.AttrValue_ListValue{Tensor: mapped(items(tensorArray(values), count), tensorProto)})
	})
}

//export TF_SetAttrValueProto
func TF_SetAttrValueProto(d *C.TF_OperationDescription, name *C.const_char, value C.const_bytes, size C.size_t, s *C.TF_Status) {
	setAttrOrFail(d, name, s, func() *pb.AttrValue { return parse[pb.AttrValue](bytesAt(value, size)) })
}
