package main

// #include "internal.h"
import "C"

import (
	"sync"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// graph is a TF_Graph. It makes a TF_Operation for a node when C first sees that node.
type graph struct {
	*construct.Graph
	self    *C.TF_Graph
	users   atomic.Int32 // the caller until it deletes the graph, and each session
	deleted atomic.Bool
	strings cStrings
	loop    *loop // if this is the condition of an unfinished loop

	mu         sync.Mutex
	operations map[*construct.Node]*C.TF_Operation
}

type operation struct {
	*construct.Node
	graph *graph
}

var (
	graphs     table[*C.TF_Graph, graph]
	operations table[*C.TF_Operation, operation]
)

func newGraph(inner *construct.Graph) *graph {
	g := &graph{Graph: inner, operations: map[*construct.Node]*C.TF_Operation{}}
	g.users.Store(1)
	g.self = graphs.add(g)
	return g
}

func (g *graph) release() {
	if g.users.Add(-1) > 0 {
		return
	}
	graphs.remove(g.self)
	for _, p := range g.operations {
		operations.remove(p)
	}
	g.strings.free()
}

// operation returns the one address of a node, or NULL for nil.
func (g *graph) operation(n *construct.Node) *C.TF_Operation {
	g.mu.Lock()
	defer g.mu.Unlock()
	if n != nil && g.operations[n] == nil {
		g.operations[n] = operations.add(&operation{n, g})
	}
	return g.operations[n]
}

func (g *graph) output(o construct.Output) C.TF_Output {
	return C.TF_Output{oper: g.operation(o.Node), index: C.int(o.Index)}
}

// checked converts an output that must exist in the graph.
func (g *graph) checked(o C.TF_Output) construct.Output {
	check(g.Check(outputOf(o)))
	return outputOf(o)
}

func nodeOf(p *C.TF_Operation) *construct.Node { return operations.get(p).Node }

func constNodeOf(p C.const_operation_item) *construct.Node { return nodeOf(p) }

func outputOf(o C.TF_Output) construct.Output { return nodeOf(o.oper).Output(int(o.index)) }

func nodesOf(first *C.const_operation_item, count C.int) []*construct.Node {
	return mapped(items(first, count), constNodeOf)
}

func outputsOf(first *C.TF_Output, count C.int) []construct.Output {
	return mapped(items(first, count), outputOf)
}

//export TF_NewGraph
func TF_NewGraph() *C.TF_Graph {
	defer guard(nil)
	return newGraph(construct.NewGraph()).self
}

//export TF_DeleteGraph
func TF_DeleteGraph(p *C.TF_Graph) {
	defer guard(nil)
	if g := graphs.find(p); g != nil && !g.deleted.Swap(true) {
		g.release()
	}
}

//export TF_GraphOperationByName
func TF_GraphOperationByName(p *C.TF_Graph, name *C.const_char) *C.TF_Operation {
	defer guard(nil)
	g := graphs.get(p)
	return g.operation(g.Node(goString(name)))
}

//export TF_GraphNextOperation
func TF_GraphNextOperation(p *C.TF_Graph, position *C.size_t) *C.TF_Operation {
	defer guard(nil)
	g := graphs.get(p)
	nodes := g.Nodes()
	if *place(position) >= C.size_t(len(nodes)) {
		return nil
	}
	*position++
	return g.operation(nodes[*position-1])
}

//export TF_GraphToGraphDef
func TF_GraphToGraphDef(g *C.TF_Graph, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	fill(out, encode(graphs.get(g).Def()))
}

//export TF_GraphGetOpDef
func TF_GraphGetOpDef(g *C.TF_Graph, op *C.const_char, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	fill(out, encode(must(graphs.get(g).Signature(goString(op)))))
}

//export TF_GraphVersions
func TF_GraphVersions(g *C.TF_Graph, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	fill(out, encode(graphs.get(g).Versions()))
}

//export TF_GraphDebugString
func TF_GraphDebugString(g *C.TF_Graph, size *C.size_t) *C.const_char {
	defer guard(nil)
	return mallocString(graphs.get(g).String(), size)
}

func rankOf(shape tensor.Partial) C.int {
	if !shape.Ranked {
		return -1
	}
	return C.int(len(shape.Dims))
}

//export TF_GraphGetTensorNumDims
func TF_GraphGetTensorNumDims(g *C.TF_Graph, o C.TF_Output, s *C.TF_Status) (rank C.int) {
	defer guard(s)
	rank = -1
	return rankOf(graphs.get(g).checked(o).Shape())
}

//export TF_GraphGetTensorShape
func TF_GraphGetTensorShape(g *C.TF_Graph, o C.TF_Output, dims *C.int64_t, rank C.int, s *C.TF_Status) {
	defer guard(s)
	if shape := graphs.get(g).checked(o).Shape(); shape.Ranked {
		writeShape(dims, rank, shape.Dims)
	} else if rank != -1 {
		failf("the rank is unknown, not %d", int(rank))
	}
}

//export TF_GraphSetTensorShape
func TF_GraphSetTensorShape(g *C.TF_Graph, o C.TF_Output, dims *C.const_int64, rank C.int, s *C.TF_Status) {
	defer guard(s)
	check(graphs.get(g).SetShape(outputOf(o), partial(dims, rank)))
}

// An op without a shape rule has outputs of unknown shape either way.
//
//export TF_SetRequireShapeInferenceFns
func TF_SetRequireShapeInferenceFns(g *C.TF_Graph, require C.bool) {}

//export TF_GetHandleShapeAndType
func TF_GetHandleShapeAndType(g *C.TF_Graph, o C.TF_Output) *C.TF_Buffer {
	defer guard(nil)
	dtype, shape := graphs.get(g).checked(o).Content()
	if dtype == tensor.Invalid {
		return nil
	}
	return newBuffer(encode(&pb.CppShapeInferenceResult_HandleData{
		IsSet: true, ShapeAndType: []*pb.CppShapeInferenceResult_HandleShapeAndType{{Dtype: pb.DataType(dtype), Shape: shape.Proto()}},
	}))
}

//export TF_SetHandleShapeAndType
func TF_SetHandleShapeAndType(g *C.TF_Graph, o C.TF_Output, encoded C.const_bytes, size C.size_t, s *C.TF_Status) {
	defer guard(s)
	if held := parse[pb.CppShapeInferenceResult_HandleData](bytesAt(encoded, size)).ShapeAndType; len(held) > 0 {
		check(graphs.get(g).SetContent(outputOf(o), tensor.DType(held[0].Dtype), tensor.PartialFromProto(held[0].Shape)))
	}
}

//export TF_TryEvaluateConstant
func TF_TryEvaluateConstant(g *C.TF_Graph, o C.TF_Output, result **C.TF_Tensor, s *C.TF_Status) C.uchar {
	defer guard(s)
	*place(result) = nil
	if value := must(graphs.get(g).Evaluate(outputOf(o))); value != nil {
		*result = export(value.Lend())
	}
	return cBool(*result != nil)
}

//export TF_AddGradients
func TF_AddGradients(g *C.TF_Graph, ys *C.TF_Output, yCount C.int, xs *C.TF_Output, xCount C.int, seeds *C.TF_Output,
	s *C.TF_Status, out *C.TF_Output) {
	TF_AddGradientsWithPrefix(g, nil, ys, yCount, xs, xCount, seeds, s, out)
}

//export TF_AddGradientsWithPrefix
func TF_AddGradientsWithPrefix(p *C.TF_Graph, prefix *C.const_char, ys *C.TF_Output, yCount C.int, xs *C.TF_Output, xCount C.int,
	seeds *C.TF_Output, s *C.TF_Status, out *C.TF_Output) {
	defer guard(s)
	var weights []construct.Output
	if seeds != nil {
		weights = outputsOf(seeds, yCount)
	}
	g, targets, sources := graphs.get(p), outputsOf(ys, yCount), outputsOf(xs, xCount)
	severed := must(g.SeveredInputs(targets, sources))
	for _, in := range severed {
		warn("as in TensorFlow, no gradient flows from %q back to %q; list each y before the ys that it is computed from",
			in.Node.Name(), in.Node.Inputs()[in.Index])
	}
	writeSome(out, xCount, must(g.AddGradients(goString(prefix), targets, sources, weights, severed...)), g.output)
}
