package binding

import (
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
)

// Graph is behind tensorflow.Graph.
type Graph struct{ graph *construct.Graph }

// NewGraph wraps a graph.
func NewGraph(graph *construct.Graph) *Graph { return &Graph{graph} }

// Open returns the graph, or an error if g is nil or zero.
func (g *Graph) Open() (*construct.Graph, error) {
	if g == nil || g.graph == nil {
		return nil, status.Invalidf("there is no graph: it is nil or was never made")
	}
	return g.graph, nil
}

// Operation is behind tensorflow.Operation. It is a node of a graph, or else a list of values
// that does not keep what they were computed from. Nil is an operation that failed.
type Operation struct {
	node *construct.Node
	// given has the attributes that a node was made with, so that tensors need no decoding.
	given opdef.Values

	bound  *opdef.Node // nil for values that no one op made
	values []grad.Value
	room   [1]grad.Value
}

// InGraph returns the operation that is a node. given may be nil.
func InGraph(node *construct.Node, given opdef.Values) *Operation {
	if node == nil {
		return nil
	}
	return &Operation{node: node, given: given}
}

// Computed returns an operation with these outputs. It does not keep the slice.
func Computed[V grad.Value](bound *opdef.Node, outputs ...V) *Operation {
	o := &Operation{bound: bound}
	o.values = o.room[:0]
	for _, output := range outputs {
		o.values = append(o.values, output)
	}
	return o
}

// Locate returns an operation of which v is an output, and its index. That of nil is nil.
func Locate(v grad.Value) (*Operation, int) {
	switch v := v.(type) {
	case nil:
		return nil, 0
	case construct.Output:
		return InGraph(v.Node, nil), v.Index
	default:
		return Computed(nil, v), 0
	}
}

// Node returns the node, or nil if the operation is not in a graph.
func (o *Operation) Node() *construct.Node {
	if o == nil {
		return nil
	}
	return o.node
}

// Given returns an attribute as it was given to InGraph, or nil.
func (o *Operation) Given(name string) any { return o.given[name] }

// Bound returns the op, attributes and types, or nil if there are none.
func (o *Operation) Bound() *opdef.Node {
	switch {
	case o == nil:
		return nil
	case o.node != nil:
		return o.node.Bound()
	}
	return o.bound
}

// NumOutputs returns the number of outputs.
func (o *Operation) NumOutputs() int {
	switch {
	case o == nil:
		return 0
	case o.node != nil:
		return o.node.NumOutputs()
	}
	return len(o.values)
}

// Value returns an output, or nil if there is no such.
func (o *Operation) Value(i int) grad.Value {
	switch {
	case i < 0 || i >= o.NumOutputs():
		return nil
	case o.node != nil:
		return o.node.Output(i)
	}
	return o.values[i]
}

// Eager returns the handle that v is, or nil if v is not an eager value.
func Eager(v grad.Value) *eager.Handle {
	switch v := v.(type) {
	case *eager.Handle:
		return v
	case variableHandle:
		return v.Handle
	}
	return nil
}
