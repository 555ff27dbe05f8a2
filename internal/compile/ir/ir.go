// Package ir is the form in which the compiler rewrites a graph: nodes in the
// order in which they run, with what is known of each value.
package ir

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Kind says who runs a node: a kernel, or the executor itself.
type Kind uint8

// The kinds of node. Those from Switch on need the dataflow scheduler.
const (
	Op Kind = iota
	Param
	Const
	Call  // Bodies is the function
	If    // input 0 is the condition; Bodies is then, else
	Case  // input 0 is the index into Bodies
	While // Bodies is the condition, the body
	Switch
	Merge
	Enter
	Exit
	NextIteration
	ControlTrigger
	Send
	Recv
)

// Graph is a list of nodes, each after its inputs except across a loop's back edge.
//
// In a plain graph that order is all that control edges asked for, so there are none.
// A dataflow graph keeps them, as its nodes run when their inputs arrive.
type Graph struct {
	Params   []*Node
	Nodes    []*Node
	Results  []Value
	Dataflow bool
}

// Node is an op applied to values.
type Node struct {
	*kernel.Node
	Kind    Kind
	Inputs  []Value
	Control []*Node
	Facts   []kernel.Fact // for each output

	Constant *kernel.Constant // of a Const
	Bodies   []*Graph
	Fused    Fused     // of an op that the compiler made
	Counting *Counting // of a While whose trips the executor counts

	// Pinned nodes run even if nothing uses their outputs.
	Pinned bool
	// Impure nodes read or write state, so they are neither folded nor moved.
	Impure bool
	// Conditional nodes follow a Switch, Enter or the like: they may be dead, or run many times.
	Conditional bool

	outputs     []output
	controlUses int
	dead        bool
}

type output struct {
	uses        int
	replacement Value
}

// Counting takes the place of a While's condition, and of its body's increments.
type Counting struct {
	Counters []int // the arguments, int32 scalars, to which each trip adds one
	Bounds   []Bound
}

// Bound says that a loop goes on only while one argument is less than another, which does not change.
type Bound struct{ Counter, Limit int }

// Fused is an op that only the compiler makes. It is immutable.
type Fused interface {
	// Shape is the op's rule.
	Shape(s *kernel.Shapes)
	// Prepare packs the op's weights and returns its kernel.
	Prepare() (kernel.Impl, error)
	// Flops counts the arithmetic of one run, if that is the op's main cost.
	Flops(in, out []tensor.Shape) float64
	// String says what was fused, for a person reading the plan.
	String() string
}

// NewNode returns a node of kind Op of which nothing is known.
func NewNode(op *kernel.Node, inputs ...Value) *Node {
	count := len(op.OutTypes)
	return &Node{Node: op, Inputs: inputs, Facts: make([]kernel.Fact, count), outputs: make([]output, count)}
}

// Synthetic returns a node of an op that has no signature.
func Synthetic(op, name string, outputs []tensor.DType, inputs ...Value) *Node {
	return NewNode(&kernel.Node{Name: name, Op: op, InTypes: Types(inputs), OutTypes: outputs}, inputs...)
}

// NewParam returns a parameter for a graph.
func NewParam(name string, dtype tensor.DType) *Node {
	n := Synthetic("Param", name, []tensor.DType{dtype})
	n.Kind = Param
	return n
}

// NewConst returns a node for a constant.
func NewConst(name string, constant *kernel.Constant) *Node {
	n := Synthetic("Const", name, []tensor.DType{constant.DType})
	n.Kind, n.Constant = Const, constant
	return n
}

// Out returns an output.
func (n *Node) Out(i int) Value { return Value{n, i} }

// Outs returns all outputs.
func (n *Node) Outs() []Value {
	values := make([]Value, len(n.outputs))
	for i := range values {
		values[i] = n.Out(i)
	}
	return values
}

// Anchored reports whether control edges or the scheduler depend on n staying as it is.
func (n *Node) Anchored() bool { return len(n.Control) > 0 || n.controlUses > 0 || n.Kind >= Switch }

// Value is one output of a node.
type Value struct {
	Node  *Node
	Index int
}

// Types returns the type of each value.
func Types(values []Value) []tensor.DType {
	types := make([]tensor.DType, len(values))
	for i, v := range values {
		types[i] = v.DType()
	}
	return types
}

// DType returns the value's type.
func (v Value) DType() tensor.DType { return v.Node.OutTypes[v.Index] }

// Fact returns what is known of the value.
func (v Value) Fact() kernel.Fact { return v.Node.Facts[v.Index] }

// Dims returns the value's dimensions, and whether its rank is known.
func (v Value) Dims() (tensor.Shape, bool) {
	shape := v.Node.Facts[v.Index].Shape
	return slices.Clip(shape.Dims), shape.Ranked
}

// Uses counts the inputs and results that are this value. It is exact during a Rewrite.
func (v Value) Uses() int { return v.Node.outputs[v.Index].uses }

// Constant returns the value if it is a constant that is available everywhere, or nil.
func (v Value) Constant() *kernel.Constant {
	if len(v.Node.Control) > 0 {
		return nil
	}
	return v.Node.Constant
}

// From returns the node that makes the value if it is one of these ops and may be bypassed, or nil.
func (v Value) From(ops ...string) *Node {
	if v.Node.Anchored() || !slices.Contains(ops, v.Node.Op) {
		return nil
	}
	return v.Node
}

// OnlyFrom is From for a value with a single use, so that its user may absorb its node.
func (v Value) OnlyFrom(ops ...string) *Node {
	if v.Uses() != 1 || v.Node.Pinned {
		return nil
	}
	return v.From(ops...)
}

// Walk calls visit on g and on every graph nested in it, the outer first.
func (g *Graph) Walk(visit func(*Graph)) {
	visit(g)
	for _, n := range g.Nodes {
		for _, body := range n.Bodies {
			body.Walk(visit)
		}
	}
}

// Args returns the inputs that a Call, If, Case or While passes to its bodies.
func (n *Node) Args() []Value {
	if n.Kind == If || n.Kind == Case {
		return n.Inputs[1:]
	}
	return n.Inputs
}

// Invariant reports whether a While passes its argument i from one trip to the next unchanged.
func (n *Node) Invariant(i int) bool {
	body := n.Bodies[1]
	return body.Results[i] == body.Params[i].Out(0)
}
