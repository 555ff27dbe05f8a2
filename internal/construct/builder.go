package construct

import (
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Builder is the grad.Builder that adds nodes to a graph. It serves one goroutine at a time.
type Builder struct {
	Graph *Graph
	// Scope, unless it is empty, starts the name of each node, followed by a slash.
	Scope string
	// Device and Controls are given to each node.
	Device   string
	Controls []*Node

	err error
}

// Builder returns a builder for the graph.
func (g *Graph) Builder() *Builder { return &Builder{Graph: g} }

// Fail implements grad.Builder.
func (b *Builder) Fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// Err implements grad.Builder.
func (b *Builder) Err() error { return b.err }

// Apply implements grad.Builder. attrs is as in a Spec. The operation's inputs are the values given,
// even where the node has captured them, and a call, If, Case or While has its backward function.
func (b *Builder) Apply(op string, attrs opdef.Values, inputs ...grad.Value) *grad.Operation {
	if b.err != nil {
		return nil
	}
	if late, ok := attrs[lateOutputsAttr].(*grad.Operation); ok {
		return late
	}
	spec := Spec{Op: op, Unique: true, Attrs: attrs, Device: b.Device, Controls: b.Controls, Inputs: make([]Output, len(inputs))}
	if b.Scope != "" {
		spec.Name = b.Scope + "/" + op
	}
	for i, input := range inputs {
		if spec.Inputs[i], b.err = b.Graph.Use(input); b.err != nil {
			b.err = status.AtNode(b.err, spec.Name, op)
			return nil
		}
	}
	n, err := b.Graph.Add(spec)
	if b.err = err; err != nil {
		return nil
	}
	applied := n.Operation()
	applied.Inputs = inputs
	return applied
}

// Const implements grad.Builder.
func (b *Builder) Const(t *tensor.Tensor) grad.Value {
	return first(apply(b, "Const", opdef.Values{"dtype": t.DType(), "value": t}))
}

// Use returns v as an output of the graph. The graph of a Body captures it if need be.
func (g *Graph) Use(v grad.Value) (Output, error) {
	if g.body != nil {
		return g.body.Capture(v)
	}
	o, ok := v.(Output)
	if !ok {
		return Output{}, status.Invalidf("a value is missing, or is not of a graph")
	}
	return o, g.Check(o)
}

// Operation returns the node as a tape records it. That of a call, If, Case, While, Switch or Merge
// has a backward function. Calling it may give the node more outputs, to keep what it needs.
func (n *Node) Operation() *grad.Operation {
	n.graph.mu.Lock()
	defer n.graph.mu.Unlock()
	return &grad.Operation{Node: n.bound, Inputs: values(n.inputs), Outputs: values(n.outputs()), Backward: n.ownBackward()}
}

// CustomGradient returns an operation whose outputs equal outputs, and whose gradient with respect to
// inputs is given by backward alone. That holds for a tape that records the operation, for
// AddGradients, and for calls of a function made of the graph, but it is not exported in a GraphDef.
func (b *Builder) CustomGradient(inputs, outputs []grad.Value, backward grad.Backward) *grad.Operation {
	count := len(outputs)
	joined := b.Apply("IdentityN", nil, append(outputs[:count:count], inputs...)...)
	if joined == nil {
		return nil
	}
	n := joined.Outputs[0].(Output).Node
	n.graph.mu.Lock()
	defer n.graph.mu.Unlock()
	n.backward = func(b grad.Builder, op *grad.Operation, upstream []grad.Gradient, wanted []bool) []grad.Gradient {
		own := &grad.Operation{Inputs: op.Inputs[count:], Outputs: op.Outputs[:count], Backward: backward}
		return append(make([]grad.Gradient, count), own.Gradients(b, upstream[:count], wanted[count:])...)
	}
	for i := range n.outlets {
		n.outlets[i].same = Output{}
	}
	return &grad.Operation{Node: n.bound, Inputs: inputs, Outputs: joined.Outputs[:count], Backward: backward}
}

func values(outputs []Output) []grad.Value {
	return mapSlice(outputs, func(o Output) grad.Value { return o })
}

// apply returns the outputs of an op, or nil if b has failed.
func apply(b grad.Builder, op string, attrs opdef.Values, inputs ...grad.Value) []grad.Value {
	if applied := b.Apply(op, attrs, inputs...); applied != nil {
		return applied.Outputs
	}
	return nil
}

func first(outputs []grad.Value) grad.Value { return nth(outputs, 0) }

func nth(outputs []grad.Value, i int) grad.Value {
	if i >= len(outputs) {
		return nil
	}
	return outputs[i]
}
