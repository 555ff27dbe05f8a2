package construct

import (
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Node is one operation of a graph. It keeps its address for as long as the graph lives.
type Node struct {
	graph    *Graph
	index    int
	name, op string
	deriving sync.Mutex // held while the node is changed to serve a gradient

	// An edit replaces def, bound, inputs and controls, and never writes to them.
	def        *pb.NodeDef
	bound      *opdef.Node
	inputs     []Output
	controls   []*Node
	outlets    []outlet
	dependents []*Node
	inferred   bool
	legacy     bool          // from a time when a Placeholder's shape [] meant any shape
	backward   grad.Backward // a custom gradient
	loop       *Loop         // the one that this node is an exit of
}

// outlet is what a node knows of one of its outputs.
type outlet struct {
	fact
	id        grad.ID
	consumers []Input
}

// Output is one of a node's outputs. It is a grad.Value and a grad.Handle.
// For one that does not exist its methods return zero values.
type Output struct {
	Node  *Node
	Index int
}

// Input is one of a node's inputs, with lists flattened.
type Input struct {
	Node  *Node
	Index int
}

// read returns what get finds with the graph locked.
func read[T any](g *Graph, get func() T) T {
	g.mu.Lock()
	defer g.mu.Unlock()
	return get()
}

// Name returns the node's name.
func (n *Node) Name() string { return n.name }

// Op returns the name of the op or function that the node was added with.
func (n *Node) Op() string { return n.op }

// Device returns the device that was asked for.
func (n *Node) Device() string { return read(n.graph, func() string { return n.def.Device }) }

// Bound returns the node's signature, attributes, types and the ranges of its list arguments.
func (n *Node) Bound() *opdef.Node { return read(n.graph, func() *opdef.Node { return n.bound }) }

// Def returns the node as a NodeDef, with default attributes filled in.
func (n *Node) Def() *pb.NodeDef { return read(n.graph, n.fullDef) }

// Attr returns an attribute, or its default.
func (n *Node) Attr(name string) (*pb.AttrValue, error) {
	value := read(n.graph, func() *pb.AttrValue { return n.def.Attr[name] })
	if value == nil {
		value = n.Bound().Attr.Value(name)
	}
	if value == nil {
		return nil, status.Invalidf("node %q has no attribute %q", n.name, name)
	}
	return value, nil
}

// Inputs returns what feeds the node. The caller must not change the slice.
func (n *Node) Inputs() []Output {
	return read(n.graph, func() []Output { return slices.Clip(n.inputs) })
}

// ControlInputs returns the nodes that must run first. The caller must not change the slice.
func (n *Node) ControlInputs() []*Node {
	return read(n.graph, func() []*Node { return slices.Clip(n.controls) })
}

// ControlOutputs returns the nodes that have this one as a control input.
func (n *Node) ControlOutputs() []*Node {
	return read(n.graph, func() []*Node { return slices.Clone(n.dependents) })
}

// NumOutputs returns the number of outputs. Differentiating a call, If or While may add some.
func (n *Node) NumOutputs() int { return len(n.Bound().OutTypes) }

// Output returns one of the node's outputs, which need not exist.
func (n *Node) Output(i int) Output { return Output{n, i} }

// Outputs returns all of the node's outputs.
func (n *Node) Outputs() []Output { return read(n.graph, n.outputs) }

func (n *Node) outputs() []Output {
	outputs := make([]Output, len(n.outlets))
	for i := range outputs {
		outputs[i] = Output{n, i}
	}
	return outputs
}

// bind gives the node its signature, and an outlet for each output that lacks one.
func (n *Node) bind(bound *opdef.Node) {
	added := len(bound.OutTypes) - len(n.outlets)
	n.bound, n.outlets = bound, slices.Grow(n.outlets, added)
	for first, i := grad.NewIDs(added), 0; i < added; i++ {
		n.outlets = append(n.outlets, outlet{id: first + grad.ID(i)})
	}
}

// copyDef returns a NodeDef that shares its parts with def.
func copyDef(def *pb.NodeDef) *pb.NodeDef {
	copied := &pb.NodeDef{Name: def.Name, Op: def.Op, Input: def.Input, Device: def.Device, Attr: def.Attr}
	copied.ProtoReflect().SetUnknown(def.ProtoReflect().GetUnknown())
	return copied
}

func cloneAttrs(attrs map[string]*pb.AttrValue) map[string]*pb.AttrValue {
	cloned := make(map[string]*pb.AttrValue, len(attrs)+2)
	maps.Copy(cloned, attrs)
	return cloned
}

func (n *Node) fullDef() *pb.NodeDef {
	def := copyDef(n.def)
	def.Attr = cloneAttrs(def.Attr)
	for _, attr := range n.bound.Def.GetAttr() {
		if def.Attr[attr.Name] == nil {
			def.Attr[attr.Name] = attr.DefaultValue
		}
	}
	return def
}

func inputNames(inputs []Output, controls []*Node) []string {
	names := make([]string, 0, len(inputs)+len(controls))
	for _, input := range inputs {
		if input.Index == 0 {
			names = append(names, input.Node.name)
		} else {
			names = append(names, input.String())
		}
	}
	for _, control := range controls {
		names = append(names, "^"+control.name)
	}
	return names
}

// link tells the node's producers of it.
func (n *Node) link() {
	for i, input := range n.inputs {
		from := input.outlet()
		from.consumers = append(from.consumers, Input{n, i})
	}
	for _, control := range n.controls {
		control.dependents = append(control.dependents, n)
	}
}

// String returns the tensor's name, such as "add:0".
func (o Output) String() string {
	if o.Node == nil {
		return "<no output>"
	}
	return o.Node.name + ":" + strconv.Itoa(o.Index)
}

func (o Output) outlet() *outlet     { return &o.Node.outlets[o.Index] }
func (o Output) dtype() tensor.DType { return o.Node.bound.OutTypes[o.Index] }
func (o Output) exists() bool        { return 0 <= o.Index && o.Index < len(o.Node.outlets) }

// inspect is read for an output that may not exist.
func inspect[T any](o Output, get func() T) (found T) {
	if o.Node == nil {
		return found
	}
	o.Node.graph.mu.Lock()
	defer o.Node.graph.mu.Unlock()
	if o.exists() {
		found = get()
	}
	return found
}

// ID implements grad.Value.
func (o Output) ID() grad.ID { return inspect(o, func() grad.ID { return o.outlet().id }) }

// DType returns the output's type, which may be a reference.
func (o Output) DType() tensor.DType { return inspect(o, o.dtype) }

// Shape returns what is known of the output's shape.
func (o Output) Shape() tensor.Partial { return inspect(o, o.fact).Shape }

// Constant returns the output's value if it is small and known, or else nil. Evaluate tries harder.
func (o Output) Constant() *tensor.Tensor { return inspect(o, o.fact).Value }

// Content returns the type and shape of the variable behind a handle, or of the items of a list.
// The type is Invalid if it is unknown.
func (o Output) Content() (tensor.DType, tensor.Partial) {
	held := inspect(o, o.fact).held
	return held.dtype, held.shape
}

// Consumers returns the inputs that the output feeds.
func (o Output) Consumers() []Input {
	return inspect(o, func() []Input { return slices.Clone(o.outlet().consumers) })
}

// Output returns the tensor named "node:1", or "node" for output 0.
func (g *Graph) Output(name string) (Output, error) {
	node, index := graph.ParseName(name)
	o := Output{g.Node(node), index}
	if o.Node == nil {
		return Output{}, status.Errorf(status.NotFound, "the graph has no node %q", node)
	}
	return o, g.Check(o)
}

// Check returns an error unless the outputs are the graph's: OutOfRange if only an index is wrong.
func (g *Graph) Check(outputs ...Output) error {
	return read(g, func() error { return g.check(outputs...) })
}

func (g *Graph) check(outputs ...Output) error {
	for _, o := range outputs {
		if err := g.checkNodes(o.Node); err != nil {
			return err
		}
		if !o.exists() {
			return status.Errorf(status.OutOfRange, "there is no tensor %q: its node has %d outputs", o, len(o.Node.outlets))
		}
	}
	return nil
}

func (g *Graph) checkNodes(nodes ...*Node) error {
	for _, n := range nodes {
		if n == nil {
			return status.Invalidf("an operation or output is missing")
		}
		if n.graph != g {
			return status.Invalidf("node %q belongs to another graph", n.name)
		}
	}
	return nil
}

// walk visits roots and all that they depend on, each node after what before lists for it, but for
// the back edges of loops. It skips the nodes that enter refuses, and fails at any other cycle.
func walk(roots []*Node, before func(*Node) []*Node, enter func(*Node) bool, visit func(*Node)) error {
	type frame struct {
		node    *Node
		pending []*Node
	}
	done := map[*Node]bool{} // false while on the stack
	for stack := []frame{{pending: roots}}; ; {
		top := &stack[len(stack)-1]
		if len(top.pending) == 0 {
			if top.node == nil {
				return nil
			}
			done[top.node], stack = true, stack[:len(stack)-1]
			visit(top.node)
			continue
		}
		next := top.pending[0]
		top.pending = top.pending[1:]
		switch finished, seen := done[next]; {
		case finished || top.node != nil && graph.IsBackEdge(next.op, top.node.op):
		case seen:
			return status.Invalidf("the graph has a cycle through node %q", next.name)
		case enter(next):
			done[next], stack = false, append(stack, frame{next, before(next)})
		}
	}
}

func producer(o Output) *Node { return o.Node }

func (n *Node) producers() []*Node    { return mapSlice(n.inputs, producer) }
func (n *Node) predecessors() []*Node { return append(n.producers(), n.controls...) }
