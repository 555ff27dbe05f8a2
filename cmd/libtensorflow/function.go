package main

// #include "internal.h"
import "C"

import (
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/pb"
)

// function is a TF_Function. Graphs and contexts share its value, so a change replaces that.
type function struct {
	value atomic.Pointer[construct.Function]
	name  cStrings
}

var functions table[*C.TF_Function, function]

// exportFunction returns a TF_Function that the caller owns.
func exportFunction(value *construct.Function) *C.TF_Function {
	f := new(function)
	f.value.Store(value)
	return functions.add(f)
}

// newFunction is exportFunction for a definition, which must not change afterwards.
func newFunction(def *pb.FunctionDef) *C.TF_Function {
	return exportFunction(must(construct.NewFunction(def)))
}

func functionOf(f *C.TF_Function) *construct.Function { return functions.get(f).value.Load() }

// functionDef returns a definition that nobody changes.
func functionDef(f *C.TF_Function) *pb.FunctionDef { return functionOf(f).Def() }

//export TF_GraphToFunction
func TF_GraphToFunction(g *C.const_TF_Graph, name *C.const_char, hash C.uchar, nodeCount C.int, body *C.const_operation_item,
	inputCount C.int, inputs *C.const_TF_Output, outputCount C.int, outputs *C.const_TF_Output, outputNames *C.const_string,
	options *C.const_TF_FunctionOptions, description *C.const_char, s *C.TF_Status) *C.TF_Function {
	return TF_GraphToFunctionWithControlOutputs(g, name, hash, nodeCount, body, inputCount, inputs, outputCount, outputs, outputNames,
		0, nil, nil, options, description, s)
}

//export TF_GraphToFunctionWithControlOutputs
func TF_GraphToFunctionWithControlOutputs(g *C.const_TF_Graph, name *C.const_char, hash C.uchar, nodeCount C.int, body *C.const_operation_item,
	inputCount C.int, inputs *C.const_TF_Output, outputCount C.int, outputs *C.const_TF_Output, outputNames *C.const_string,
	controlCount C.int, controls *C.const_operation_item, controlNames *C.const_string,
	options *C.const_TF_FunctionOptions, description *C.const_char, s *C.TF_Status) *C.TF_Function {
	defer guard(s)
	spec := construct.FunctionSpec{
		Name: goString(name), Hash: hash != 0, Description: goString(description),
		Inputs: outputsOf(inputs, inputCount), Outputs: outputsOf(outputs, outputCount), ControlOutputs: nodesOf(controls, controlCount),
	}
	if nodeCount != -1 {
		spec.Nodes = nodesOf(body, nodeCount)
	}
	if outputNames != nil {
		spec.OutputNames = goStrings(outputNames, outputCount)
	}
	if controlNames != nil {
		spec.ControlOutputNames = goStrings(controlNames, controlCount)
	}
	return exportFunction(must(graphs.get(g).ToFunction(spec)))
}

//export TF_FunctionImportFunctionDef
func TF_FunctionImportFunctionDef(encoded C.const_bytes, size C.size_t, s *C.TF_Status) *C.TF_Function {
	defer guard(s)
	return exportFunction(must(construct.ParseFunction(bytesAt(encoded, size))))
}

//export TF_DeleteFunction
func TF_DeleteFunction(p *C.TF_Function) {
	defer guard(nil)
	if f := functions.remove(p); f != nil {
		f.name.free()
	}
}

//export TF_FunctionName
func TF_FunctionName(f *C.TF_Function) *C.const_char {
	defer guard(nil)
	return functions.get(f).name.get(functionOf(f).Name())
}

//export TF_FunctionDebugString
func TF_FunctionDebugString(f *C.TF_Function, size *C.size_t) *C.char {
	defer guard(nil)
	return mallocString(functionOf(f).String(), size)
}

//export TF_FunctionToFunctionDef
func TF_FunctionToFunctionDef(f *C.TF_Function, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	fill(out, encode(functionDef(f)))
}

//export TF_FunctionSetAttrValueProto
func TF_FunctionSetAttrValueProto(f *C.TF_Function, name *C.const_char, encoded C.const_bytes, size C.size_t, s *C.TF_Status) {
	defer guard(s)
	functions.get(f).value.Store(functionOf(f).WithAttr(goString(name), parse[pb.AttrValue](bytesAt(encoded, size))))
}

//export TF_FunctionGetAttrValueProto
func TF_FunctionGetAttrValueProto(f *C.TF_Function, name *C.const_char, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	fill(out, encode(must(functionOf(f).Attr(goString(name)))))
}

//export TF_GraphCopyFunction
func TF_GraphCopyFunction(g *C.TF_Graph, f, gradient *C.const_TF_Function, s *C.TF_Status) {
	defer guard(s)
	var backward *construct.Function
	if gradient != nil {
		backward = functionOf(gradient)
	}
	check(graphs.get(g).AddFunction(functionOf(f), backward))
}

//export TF_GraphRemoveFunction
func TF_GraphRemoveFunction(g *C.TF_Graph, name *C.const_char, s *C.TF_Status) {
	defer guard(s)
	check(graphs.get(g).RemoveFunction(goString(name)))
}

//export TF_GraphNumFunctions
func TF_GraphNumFunctions(g *C.TF_Graph) C.int {
	defer guard(nil)
	return C.int(len(graphs.get(g).Functions()))
}

//export TF_GraphGetFunctions
func TF_GraphGetFunctions(g *C.TF_Graph, out **C.TF_Function, room C.int, s *C.TF_Status) C.int {
	defer guard(s)
	return min(max(room, 0), writeSome(out, room, graphs.get(g).Functions(), exportFunction))
}
