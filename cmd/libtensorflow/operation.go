package main

// #include "internal.h"
import "C"

import (
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
)

//export TF_OperationName
func TF_OperationName(p *C.TF_Operation) *C.const_char {
	defer guard(nil)
	op := operations.get(p)
	return op.graph.strings.get(op.Name())
}

//export TF_OperationOpType
func TF_OperationOpType(p *C.TF_Operation) *C.const_char {
	defer guard(nil)
	op := operations.get(p)
	return op.graph.strings.get(op.Op())
}

//export TF_OperationDevice
func TF_OperationDevice(p *C.TF_Operation) *C.const_char {
	defer guard(nil)
	op := operations.get(p)
	return op.graph.strings.get(op.Device())
}

//export TF_OperationToNodeDef
func TF_OperationToNodeDef(op *C.TF_Operation, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	fill(out, encode(nodeOf(op).Def()))
}

//export TF_OperationNumInputs
func TF_OperationNumInputs(op *C.TF_Operation) C.int {
	defer guard(nil)
	return C.int(len(nodeOf(op).Inputs()))
}

//export TF_OperationNumOutputs
func TF_OperationNumOutputs(op *C.TF_Operation) C.int {
	defer guard(nil)
	return C.int(nodeOf(op).NumOutputs())
}

//export TF_OperationInputType
func TF_OperationInputType(in C.TF_Input) C.TF_DataType {
	defer guard(nil)
	return C.TF_DataType(at(nodeOf(in.oper).Bound().InTypes, in.index, "input"))
}

//export TF_OperationOutputType
func TF_OperationOutputType(o C.TF_Output) C.TF_DataType {
	defer guard(nil)
	return C.TF_DataType(outputOf(o).DType())
}

func listLength(op *C.TF_Operation, arg *C.char, find func(*opdef.Node, string) (start, end int)) C.int {
	node := nodeOf(op)
	start, end := find(node.Bound(), goString(arg))
	if start < 0 {
		failf("node %q has no such argument as %q", node.Name(), goString(arg))
	}
	return C.int(end - start)
}

//export TF_OperationInputListLength
func TF_OperationInputListLength(op *C.TF_Operation, arg *C.const_char, s *C.TF_Status) (length C.int) {
	defer guard(s)
	length = -1
	return listLength(op, arg, (*opdef.Node).InputRange)
}

//export TF_OperationOutputListLength
func TF_OperationOutputListLength(op *C.TF_Operation, arg *C.const_char, s *C.TF_Status) (length C.int) {
	defer guard(s)
	length = -1
	return listLength(op, arg, (*opdef.Node).OutputRange)
}

//export TF_OperationInput
func TF_OperationInput(in C.TF_Input) (source C.TF_Output) {
	defer guard(nil)
	source.index = -1
	op := operations.get(in.oper)
	return op.graph.output(at(op.Inputs(), in.index, "input"))
}

//export TF_OperationAllInputs
func TF_OperationAllInputs(p *C.TF_Operation, out *C.TF_Output, room C.int) {
	defer guard(nil)
	op := operations.get(p)
	writeSome(out, room, op.Inputs(), op.graph.output)
}

//export TF_OperationOutputNumConsumers
func TF_OperationOutputNumConsumers(o C.TF_Output) C.int {
	return TF_OperationOutputConsumers(o, nil, 0)
}

//export TF_OperationOutputConsumers
func TF_OperationOutputConsumers(o C.TF_Output, out *C.TF_Input, room C.int) C.int {
	defer guard(nil)
	g := operations.get(o.oper).graph
	return writeSome(out, room, outputOf(o).Consumers(), func(in construct.Input) C.TF_Input {
		return C.TF_Input{oper: g.operation(in.Node), index: C.int(in.Index)}
	})
}

//export TF_OperationNumControlInputs
func TF_OperationNumControlInputs(op *C.TF_Operation) C.int {
	return TF_OperationGetControlInputs(op, nil, 0)
}

//export TF_OperationGetControlInputs
func TF_OperationGetControlInputs(p *C.TF_Operation, out **C.TF_Operation, room C.int) C.int {
	defer guard(nil)
	op := operations.get(p)
	return writeSome(out, room, op.ControlInputs(), op.graph.operation)
}

//export TF_OperationNumControlOutputs
func TF_OperationNumControlOutputs(op *C.TF_Operation) C.int {
	return TF_OperationGetControlOutputs(op, nil, 0)
}

//export TF_OperationGetControlOutputs
func TF_OperationGetControlOutputs(p *C.TF_Operation, out **C.TF_Operation, room C.int) C.int {
	defer guard(nil)
	op := operations.get(p)
	return writeSome(out, room, op.ControlOutputs(), op.graph.operation)
}

//export TF_UpdateEdge
func TF_UpdateEdge(g *C.TF_Graph, from C.TF_Output, to C.TF_Input, s *C.TF_Status) {
	defer guard(s)
	check(graphs.get(g).UpdateEdge(outputOf(from), construct.Input{Node: nodeOf(to.oper), Index: int(to.index)}))
}

//export TF_AddWhileInputHack
func TF_AddWhileInputHack(g *C.TF_Graph, from C.TF_Output, op *C.TF_Operation, s *C.TF_Status) {
	defer guard(s)
	check(nodeOf(op).AddWhileInput(outputOf(from)))
}

//export TF_AddOperationControlInput
func TF_AddOperationControlInput(g *C.TF_Graph, op, input *C.TF_Operation) {
	defer guard(nil)
	check(nodeOf(op).AddControlInput(nodeOf(input)))
}

//export TF_RemoveAllControlInputs
func TF_RemoveAllControlInputs(g *C.TF_Graph, op *C.TF_Operation) {
	defer guard(nil)
	check(nodeOf(op).RemoveControlInputs())
}

//export TF_SetAttr
func TF_SetAttr(g *C.TF_Graph, op *C.TF_Operation, name *C.const_char, value *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	check(nodeOf(op).SetAttr(goString(name), parse[pb.AttrValue](contents(value))))
}

//export TF_ClearAttr
func TF_ClearAttr(g *C.TF_Graph, op *C.TF_Operation, name *C.const_char, s *C.TF_Status) {
	defer guard(s)
	check(nodeOf(op).SetAttr(goString(name), nil))
}

//export TF_SetRequestedDevice
func TF_SetRequestedDevice(g *C.TF_Graph, op *C.TF_Operation, device *C.const_char) {
	defer guard(nil)
	check(nodeOf(op).SetDevice(goString(device)))
}

//export TF_SetFullType
func TF_SetFullType(g *C.TF_Graph, op *C.TF_Operation, encoded *C.const_TF_Buffer) {
	defer guard(nil)
	check(nodeOf(op).SetFullType(contents(encoded)))
}
