package main

// #include "eager.h"
import "C"

import (
	"cmp"
	"unsafe"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// An eager TF_ExecutionContext is a TFE_Context, and its TF_AbstractTensors are TFE_TensorHandles,
// by the same pointers. Those of a trace have tables of their own.

// trace is a function that is being built.
type trace struct {
	*construct.Body
	name string
}

// abstractOp is a TF_AbstractOp.
type abstractOp struct {
	context *C.TF_ExecutionContext
	eager   *C.TFE_Op      // once it has a type, in an eager context
	traced  construct.Spec // in a trace
}

type outputList []*C.TF_AbstractTensor

// maxOutputs bounds the room that a list may be given.
const maxOutputs = 1 << 20

var (
	traces            table[*C.TF_ExecutionContext, trace]
	tracedValues      table[*C.TF_AbstractTensor, construct.Output]
	abstractOps       table[*C.TF_AbstractOp, abstractOp]
	abstractFunctions table[*C.TF_AbstractFunction, pb.FunctionDef]
	outputLists       table[*C.TF_OutputList, outputList]
)

func asContext(c *C.TF_ExecutionContext) *C.TFE_Context { return (*C.TFE_Context)(unsafe.Pointer(c)) }

func asHandle(t *C.TF_AbstractTensor) *C.TFE_TensorHandle {
	return (*C.TFE_TensorHandle)(unsafe.Pointer(t))
}

func asAbstract(h *C.TFE_TensorHandle) *C.TF_AbstractTensor {
	return (*C.TF_AbstractTensor)(unsafe.Pointer(h))
}

func traceOf(c *C.TF_ExecutionContext) *trace {
	if eagerContexts.find(asContext(c)) != nil {
		failf("the context is eager, and not a function being traced")
	}
	return traces.get(c)
}

func eagerHandle(t *C.TF_AbstractTensor) *handle {
	if tracedValues.find(t) != nil {
		failf("the tensor is part of a trace, and has no value")
	}
	return handles.get(asHandle(t))
}

func (t *trace) value(p *C.TF_AbstractTensor) construct.Output {
	if handles.find(asHandle(p)) != nil {
		failf("an eager tensor cannot be part of a trace")
	}
	value := *tracedValues.get(p)
	check(t.Check(value))
	return value
}

func outOfOrder(message string) { check(status.Errorf(status.FailedPrecondition, "%s", message)) }

//export TF_SetTracingImplementation
func TF_SetTracingImplementation(name *C.const_char, s *C.TF_Status) {
	defer guard(s)
	if peek(name) != "graphdef" {
		failf("there is no tracer %q, only graphdef", peek(name))
	}
}

//export TF_CreateFunction
func TF_CreateFunction(name *C.const_char, s *C.TF_Status) *C.TF_ExecutionContext {
	defer guard(s)
	return traces.add(&trace{construct.NewBody(), goString(name)})
}

//export TF_NewEagerExecutionContext
func TF_NewEagerExecutionContext(options *C.TFE_ContextOptions, s *C.TF_Status) *C.TF_ExecutionContext {
	return (*C.TF_ExecutionContext)(unsafe.Pointer(TFE_NewContext(options, s)))
}

//export TF_DeleteExecutionContext
func TF_DeleteExecutionContext(c *C.TF_ExecutionContext) {
	defer guard(nil)
	if traces.remove(c) == nil {
		TFE_DeleteContext(asContext(c))
	}
}

//export TF_ExecutionContextGetTFEContext
func TF_ExecutionContextGetTFEContext(c *C.TF_ExecutionContext, s *C.TF_Status) *C.TFE_Context {
	defer guard(s)
	if traces.find(c) != nil {
		failf("the context is a function being traced, and not eager")
	}
	return eagerContexts.get(asContext(c)).self
}

//export TF_AddFunctionParameter
func TF_AddFunctionParameter(c *C.TF_ExecutionContext, dtype C.TF_DataType, shape C.TF_Shape, s *C.TF_Status) *C.TF_AbstractTensor {
	defer guard(s)
	param := must(traceOf(c).Param("input", tensor.DType(dtype), attrShape(shape.dim_sizes, shape.num_dims)))
	return tracedValues.add(&param)
}

//export TF_FinalizeFunction
func TF_FinalizeFunction(c *C.TF_ExecutionContext, list *C.TF_OutputList, s *C.TF_Status) *C.TF_AbstractFunction {
	defer guard(s)
	t := traceOf(c)
	defer traces.remove(c)
	results := mapped(*outputLists.get(list), func(p *C.TF_AbstractTensor) grad.Value { return t.value(p) })
	return abstractFunctions.add(renamed(must(t.Finish(t.name, results...)).Def(), t.name))
}

// renamed undoes the digest that tracing adds to a function's name.
func renamed(def *pb.FunctionDef, name string) *pb.FunctionDef {
	def = proto.CloneOf(def)
	def.Signature.Name = name
	return def
}

//export TF_DeleteAbstractFunction
func TF_DeleteAbstractFunction(f *C.TF_AbstractFunction) {
	defer guard(nil)
	abstractFunctions.remove(f)
}

//export TF_ExecutionContextRegisterFunction
func TF_ExecutionContextRegisterFunction(c *C.TF_ExecutionContext, f *C.TF_AbstractFunction, s *C.TF_Status) {
	defer guard(s)
	if t := traces.find(c); t != nil {
		check(t.AddFunction(must(construct.NewFunction(abstractFunctions.get(f))), nil))
	} else {
		check(eagerContexts.get(asContext(c)).AddFunction(abstractFunctions.get(f)))
	}
}

//export TF_CreateAbstractTensorFromEagerTensor
func TF_CreateAbstractTensorFromEagerTensor(h *C.TFE_TensorHandle, s *C.TF_Status) *C.TF_AbstractTensor {
	defer guard(s)
	return asAbstract(handles.get(h).self)
}

//export TF_AbstractTensorGetEagerTensor
func TF_AbstractTensorGetEagerTensor(t *C.TF_AbstractTensor, s *C.TF_Status) *C.TFE_TensorHandle {
	defer guard(s)
	return eagerHandle(t).self
}

//export TF_DeleteAbstractTensor
func TF_DeleteAbstractTensor(t *C.TF_AbstractTensor) {
	defer guard(nil)
	if tracedValues.remove(t) == nil {
		TFE_DeleteTensorHandle(asHandle(t))
	}
}

//export TF_NewAbstractOp
func TF_NewAbstractOp(c *C.TF_ExecutionContext) *C.TF_AbstractOp {
	defer guard(nil)
	return abstractOps.add(&abstractOp{context: c, traced: construct.Spec{Unique: true, Attrs: opdef.Values{}}})
}

//export TF_DeleteAbstractOp
func TF_DeleteAbstractOp(p *C.TF_AbstractOp) {
	defer guard(nil)
	if op := abstractOps.remove(p); op != nil {
		TFE_DeleteOp(op.eager)
	}
}

//export TF_AbstractOpSetOpType
func TF_AbstractOpSetOpType(p *C.TF_AbstractOp, name *C.const_char, s *C.TF_Status) {
	defer guard(s)
	switch op := abstractOps.get(p); {
	case traces.find(op.context) == nil:
		made := newOp(eagerContexts.get(asContext(op.context)), name)
		TFE_DeleteOp(op.eager)
		op.eager = made
	case op.traced.Name != "":
		outOfOrder("a traced op's type cannot change once it has a name")
	default:
		op.traced.Op = goString(name)
	}
}

//export TF_AbstractOpSetOpName
func TF_AbstractOpSetOpName(p *C.TF_AbstractOp, name *C.const_char, s *C.TF_Status) {
	defer guard(s)
	op := abstractOps.get(p)
	traceOf(op.context)
	if op.traced.Op == "" || op.traced.Name != "" {
		outOfOrder("a traced op is named once, after it has a type")
	}
	op.traced.Name = cmp.Or(goString(name), op.traced.Op)
}

// ready returns an op that may be given attributes and inputs.
func ready(p *C.TF_AbstractOp) *abstractOp {
	op := abstractOps.get(p)
	if op.eager == nil && op.traced.Name == "" {
		outOfOrder("the op needs a type first and, if it is traced, a name")
	}
	return op
}

//export TF_AbstractOpSetAttrType
func TF_AbstractOpSetAttrType(p *C.TF_AbstractOp, name *C.const_char, value C.TF_DataType, s *C.TF_Status) {
	defer guard(s)
	if op := ready(p); op.eager != nil {
		setOpAttr(op.eager, name, tensor.DType(value))
	} else {
		op.traced.Attrs[goString(name)] = tensor.DType(value)
	}
}

//export TF_ExecuteOperation
func TF_ExecuteOperation(p *C.TF_AbstractOp, count C.int, first *C.const_abstract_item, list *C.TF_OutputList, s *C.TF_Status) {
	defer guard(s)
	op, outputs := ready(p), outputLists.get(list)
	inputs := items((**C.TF_AbstractTensor)(unsafe.Pointer(first)), count)
	if op.eager == nil {
		t := traceOf(op.context)
		op.traced.Inputs = mapped(inputs, t.value)
		*outputs = mapped(must(t.Add(op.traced)).Outputs(), func(o construct.Output) *C.TF_AbstractTensor { return tracedValues.add(&o) })
		op.traced = construct.Spec{Unique: true, Attrs: opdef.Values{}}
		return
	}
	run := eagerOps.get(op.eager)
	for _, input := range mapped(inputs, eagerHandle) {
		run.addInput(input)
	}
	results := run.execute(len(*outputs))
	*outputs = mapped(results, func(h *eager.Handle) *C.TF_AbstractTensor { return asAbstract(newHandle(h)) })
	clear(results)
}

//export TF_NewOutputList
func TF_NewOutputList() *C.TF_OutputList {
	defer guard(nil)
	return outputLists.add(new(outputList))
}

//export TF_DeleteOutputList
func TF_DeleteOutputList(list *C.TF_OutputList) {
	defer guard(nil)
	outputLists.remove(list)
}

//export TF_OutputListSetNumOutputs
func TF_OutputListSetNumOutputs(list *C.TF_OutputList, count C.int, s *C.TF_Status) {
	defer guard(s)
	if count < 0 || count > maxOutputs {
		failf("a list cannot have %d outputs", int(count))
	}
	*outputLists.get(list) = make(outputList, count)
}

//export TF_OutputListNumOutputs
func TF_OutputListNumOutputs(list *C.TF_OutputList) C.int {
	defer guard(nil)
	return C.int(len(*outputLists.get(list)))
}

//export TF_OutputListGet
func TF_OutputListGet(list *C.TF_OutputList, index C.int) *C.TF_AbstractTensor {
	defer guard(nil)
	outputs := *outputLists.get(list)
	if index < 0 || int(index) >= len(outputs) {
		failf("a list of %d has no output %d", len(outputs), int(index))
	}
	return outputs[index]
}

//export TF_OutputListPushBack
func TF_OutputListPushBack(list *C.TF_OutputList, t *C.TF_AbstractTensor, s *C.TF_Status) {
	defer guard(s)
	outputs := outputLists.get(list)
	*outputs = append(*outputs, t)
}
