package main

// #include "kernel.h"
import "C"

import (
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/userop"
)

// opBuilder is a TF_OpDefinitionBuilder.
type opBuilder struct {
	opdef.Spec
	stateful, commutative, aggregate, allowsUninitialized bool
	deprecation                                           *pb.OpDeprecation
	shape                                                 C.rn_shape_function
}

var opBuilders table[*C.TF_OpDefinitionBuilder, opBuilder]

//export TF_NewOpDefinitionBuilder
func TF_NewOpDefinitionBuilder(name *C.const_char) *C.TF_OpDefinitionBuilder {
	defer guard(nil)
	return opBuilders.add(&opBuilder{Spec: opdef.Spec{Name: goString(name)}})
}

//export TF_DeleteOpDefinitionBuilder
func TF_DeleteOpDefinitionBuilder(p *C.TF_OpDefinitionBuilder) {
	defer guard(nil)
	opBuilders.remove(p)
}

//export TF_RegisterOpDefinition
func TF_RegisterOpDefinition(p *C.TF_OpDefinitionBuilder, s *C.TF_Status) {
	defer guard(s)
	b := opBuilders.get(p)
	opBuilders.remove(p)
	if library := loadingLibrary(); library != nil {
		library.noteOp(b.register())
	} else {
		must(b.register())
	}
}

// register returns the op's signature, if that is valid, even when its name is taken.
func (b *opBuilder) register() (*pb.OpDef, error) {
	def, err := b.Parse()
	if err != nil {
		return nil, err
	}
	def.IsStateful = def.IsStateful || b.stateful
	def.IsCommutative, def.IsAggregate, def.AllowsUninitializedInput = b.commutative, b.aggregate, b.allowsUninitialized
	def.Deprecation = b.deprecation
	return def, userop.Define(def, userop.Shape{Infer: b.infer, Advisory: true})
}

//export TF_OpDefinitionBuilderAddAttr
func TF_OpDefinitionBuilderAddAttr(p *C.TF_OpDefinitionBuilder, spec *C.const_char) {
	defer guard(nil)
	b := opBuilders.get(p)
	b.Attrs = append(b.Attrs, goString(spec))
}

//export TF_OpDefinitionBuilderAddInput
func TF_OpDefinitionBuilderAddInput(p *C.TF_OpDefinitionBuilder, spec *C.const_char) {
	defer guard(nil)
	b := opBuilders.get(p)
	b.Inputs = append(b.Inputs, goString(spec))
}

//export TF_OpDefinitionBuilderAddOutput
func TF_OpDefinitionBuilderAddOutput(p *C.TF_OpDefinitionBuilder, spec *C.const_char) {
	defer guard(nil)
	b := opBuilders.get(p)
	b.Outputs = append(b.Outputs, goString(spec))
}

//export TF_OpDefinitionBuilderSetIsStateful
func TF_OpDefinitionBuilderSetIsStateful(p *C.TF_OpDefinitionBuilder, is C.bool) {
	defer guard(nil)
	opBuilders.get(p).stateful = bool(is)
}

//export TF_OpDefinitionBuilderSetIsCommutative
func TF_OpDefinitionBuilderSetIsCommutative(p *C.TF_OpDefinitionBuilder, is C.bool) {
	defer guard(nil)
	opBuilders.get(p).commutative = bool(is)
}

//export TF_OpDefinitionBuilderSetIsAggregate
func TF_OpDefinitionBuilderSetIsAggregate(p *C.TF_OpDefinitionBuilder, is C.bool) {
	defer guard(nil)
	opBuilders.get(p).aggregate = bool(is)
}

//export TF_OpDefinitionBuilderSetAllowsUninitializedInput
func TF_OpDefinitionBuilderSetAllowsUninitializedInput(p *C.TF_OpDefinitionBuilder, allows C.bool) {
	defer guard(nil)
	opBuilders.get(p).allowsUninitialized = bool(allows)
}

//export TF_OpDefinitionBuilderDeprecated
func TF_OpDefinitionBuilderDeprecated(p *C.TF_OpDefinitionBuilder, version C.int, explanation *C.const_char) {
	defer guard(nil)
	opBuilders.get(p).deprecation = &pb.OpDeprecation{Version: int32(version), Explanation: goString(explanation)}
}

//export TF_OpDefinitionBuilderSetShapeInferenceFunction
func TF_OpDefinitionBuilderSetShapeInferenceFunction(p *C.TF_OpDefinitionBuilder, f C.rn_shape_function) {
	defer guard(nil)
	opBuilders.get(p).shape = f
}
