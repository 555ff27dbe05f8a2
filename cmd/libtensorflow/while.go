package main

// #include "internal.h"
import "C"

import (
	"unsafe"

	"github.com/runnel-ml/runnel/internal/construct"
)

// loop is what a TF_WhileParams stands for. Its arrays are in C memory.
type loop struct {
	*construct.Loop
	parent, cond, body                  *graph
	condInputs, bodyInputs, bodyOutputs []C.TF_Output
}

func loopOf(params *C.TF_WhileParams) *loop {
	if params == nil || graphs.get(params.cond_graph).loop == nil {
		failf("the TF_WhileParams did not come from TF_NewWhile")
	}
	return graphs.get(params.cond_graph).loop
}

func (l *loop) free() {
	freeArray(l.condInputs)
	freeArray(l.bodyInputs)
	freeArray(l.bodyOutputs)
	l.cond.loop = nil
	TF_DeleteGraph(l.cond.self)
	TF_DeleteGraph(l.body.self)
}

//export TF_NewWhile
func TF_NewWhile(g *C.TF_Graph, inputs *C.TF_Output, count C.int, s *C.TF_Status) C.TF_WhileParams {
	defer guard(s)
	l := &loop{parent: graphs.get(g)}
	l.Loop = must(l.parent.NewLoop(outputsOf(inputs, count)))
	l.cond, l.body = newGraph(l.Cond), newGraph(l.Body)
	l.cond.loop = l
	l.condInputs, l.bodyInputs = cCopy(l.CondInputs, l.cond.output), cCopy(l.BodyInputs, l.body.output)
	l.bodyOutputs = cCopy(l.BodyInputs, func(construct.Output) C.TF_Output { return C.TF_Output{index: -1} })
	return C.TF_WhileParams{
		ninputs: count, cond_graph: l.cond.self, cond_inputs: unsafe.SliceData(l.condInputs), cond_output: C.TF_Output{index: -1},
		body_graph: l.body.self, body_inputs: unsafe.SliceData(l.bodyInputs), body_outputs: unsafe.SliceData(l.bodyOutputs),
	}
}

func (l *loop) finish(params *C.TF_WhileParams, out *C.TF_Output) {
	if params.name == nil || params.cond_output.oper == nil {
		failf("a loop needs a name and a cond_output")
	}
	exits := must(l.Finish(goString(params.name), outputOf(params.cond_output), mapped(l.bodyOutputs, outputOf)))
	writeSome(out, C.int(len(exits)), exits, l.parent.output)
}

//export TF_FinishWhile
func TF_FinishWhile(params *C.const_TF_WhileParams, s *C.TF_Status, out *C.TF_Output) {
	defer guard(s)
	l := loopOf(params)
	defer l.free()
	l.finish(params, out)
}

// No header declares this. It is TF_FinishWhile without the releasing.
//
//export TF_FinishWhileHelper
func TF_FinishWhileHelper(params *C.const_TF_WhileParams, s *C.TF_Status, out *C.TF_Output) {
	defer guard(s)
	loopOf(params).finish(params, out)
}

//export TF_AbortWhile
func TF_AbortWhile(params *C.const_TF_WhileParams) {
	defer guard(nil)
	if params != nil && params.cond_graph != nil {
		loopOf(params).free()
	}
}
