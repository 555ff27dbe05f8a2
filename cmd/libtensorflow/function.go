package main

// #include "internal.h"
import "C"

import (
	"maps"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb"
)

// function is a TF_Function. Graphs and contexts share its definition, so a change replaces that.
type function struct {
	def  atomic.Pointer[pb.FunctionDef]
	name cStrings
}

var functions table[*C.TF_Function, function]

// newFunction returns a TF_Function that the caller owns. def must not change afterwards.
func newFunction(def *pb.FunctionDef) *C.TF_Function {
	f := new(function)
	f.def.Store(def)
	return functions.add(f)
}

// functionDef returns a definition that nobody changes.
func functionDef(f *C.TF_Function) *pb.FunctionDef { return functions.get(f).def.Load() }

//export TF_FunctionImportFunctionDef
func TF_FunctionImportFunctionDef(encoded C.const_bytes, size C.size_t, s *C.TF_Status) *C.TF_Function {
	defer guard(s)
	return newFunction(parse[pb.FunctionDef](bytesAt(encoded, size)))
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
	return functions.get(f).name.get(functionDef(f).GetSignature().GetName())
}

//export TF_FunctionToFunctionDef
func TF_FunctionToFunctionDef(f *C.TF_Function, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	fill(out, encode(functionDef(f)))
}

//export TF_FunctionSetAttrValueProto
func TF_FunctionSetAttrValueProto(f *C.TF_Function, name *C.const_char, encoded C.const_bytes, size C.size_t, s *C.TF_Status) {
	defer guard(s)
	def := proto.CloneOf(functionDef(f))
	attrs := map[string]*pb.AttrValue{}
	maps.Copy(attrs, def.Attr)
	attrs[goString(name)] = parse[pb.AttrValue](bytesAt(encoded, size))
	def.Attr = attrs
	functions.get(f).def.Store(def)
}

//export TF_FunctionGetAttrValueProto
func TF_FunctionGetAttrValueProto(f *C.TF_Function, name *C.const_char, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	def := functionDef(f)
	value, found := def.Attr[goString(name)]
	if !found {
		failf("function %q has no attribute %q", def.GetSignature().GetName(), goString(name))
	}
	fill(out, encode(value))
}
