package construct

import (
	"cmp"
	"slices"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/status"
)

// lateOutputsAttr holds an operation that Builder.Apply returns as it is, for tapes to record.
const lateOutputsAttr = "_late_outputs"

// AddGradients adds nodes that compute the gradient of the sum of ys with respect to each of xs.
// seeds, unless it is nil, weights each y. The nodes' names start with prefix, which must be unused,
// or, if that is empty, with "gradients" made unique. It is an error if no y depends on some x.
// Where only stopped gradients lead to an x, its gradient is zeros. None flows back through severed.
func (g *Graph) AddGradients(prefix string, ys, xs, seeds []Output, severed ...Input) (_ []Output, err error) {
	defer status.Recover(&err)
	if err := cmp.Or(g.Check(ys...), g.Check(xs...), g.Check(seeds...)); err != nil {
		return nil, err
	}
	if seeds != nil && len(seeds) != len(ys) {
		return nil, status.Invalidf("there are %d outputs to differentiate, but %d gradients for them", len(ys), len(seeds))
	}
	nodes, err := g.ancestors(ys)
	if err != nil {
		return nil, err
	}
	reached := setOf(nodes)
	for _, x := range xs {
		if !grad.Differentiable(x.DType()) && !isInteger(x) {
			return nil, status.Invalidf("there is no gradient with respect to %q, which has type %v", x, x.DType())
		}
		if !reached[x.Node] && !slices.ContainsFunc(x.Node.exitsOfItsLoop(), func(o Output) bool { return reached[o.Node] }) {
			return nil, status.Invalidf("there is no gradient with respect to %q, since no output depends on it", x)
		}
	}
	b := g.Builder()
	if b.Scope, err = g.reserveScope(cmp.Or(prefix, "gradients"), prefix != ""); err != nil {
		return nil, err
	}
	weights := mapSlice(seeds, func(seed Output) grad.Gradient { return grad.Gradient{Values: seed} })
	operations, err := g.operations(ys)
	if err != nil {
		return nil, err
	}
	if sever(b, operations, severed); b.err != nil {
		return nil, b.err
	}
	gradients, err := backpropAny(b, operations, values(ys), weights, xs)
	if err != nil {
		return nil, err
	}
	dense := make([]grad.Value, len(xs))
	for i, x := range xs {
		dense[i] = denseOrZeros(b, gradients[i], x)
		if o, _ := dense[i].(Output); slices.Contains(seeds, o) { // a seed may be fed, and then cannot be fetched
			dense[i] = first(apply(b, "Identity", nil, o))
		}
	}
	if b.err != nil {
		return nil, b.err
	}
	return outputsOf(dense), nil
}

func isInteger(o Output) bool { return o.DType().Base().IsInteger() }

// backpropAny is grad.Backprop for sources of which some may be integers. It is an error if one of those has no gradient.
func backpropAny(b grad.Builder, operations []*grad.Operation, ys []grad.Value, seeds []grad.Gradient, xs []Output) ([]grad.Gradient, error) {
	gradients, err := grad.Backprop(b, slices.Clone(operations), ys, seeds, values(xs))
	if err != nil || !slices.ContainsFunc(xs, isInteger) {
		return gradients, err
	}
	ofIntegers, err := grad.BackpropIntegers(b, operations, ys, seeds, values(xs))
	for i := 0; i < len(xs) && err == nil; i++ {
		if !isInteger(xs[i]) {
			continue
		}
		if gradients[i] = ofIntegers[i]; gradients[i].None() {
			err = status.Invalidf("there is no gradient with respect to %q, since no output is computed from it in integer arithmetic", xs[i])
		}
	}
	return gradients, err
}

func (n *Node) exitsOfItsLoop() []Output {
	if loop := read(n.graph, func() *Loop { return n.loop }); loop != nil {
		return loop.exits
	}
	return nil
}

func denseOrZeros(b grad.Builder, gradient grad.Gradient, of grad.Value) grad.Value {
	if gradient.None() {
		return grad.Zeros(b, of)
	}
	return gradient.Dense(b)
}

// Gradients is grad.Backprop over the graph's nodes: gradients may be sparse, or none.
// b builds in the graph itself, or in a Body.
func (g *Graph) Gradients(b grad.Builder, ys, xs []Output, seeds []grad.Gradient) (_ []grad.Gradient, err error) {
	defer status.Recover(&err)
	if err := cmp.Or(g.Check(ys...), g.Check(xs...)); err != nil {
		return nil, err
	}
	operations, err := g.operations(ys)
	if err != nil {
		return nil, err
	}
	return grad.Backprop(b, operations, values(ys), seeds, values(xs))
}

// ancestors returns the nodes that outputs are computed from, producers first.
// The exits of a Loop stand for all of its nodes.
func (g *Graph) ancestors(outputs []Output) (nodes []*Node, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	before := func(n *Node) []*Node {
		if n.loop != nil {
			return mapSlice(n.loop.inputs, producer)
		}
		return n.producers()
	}
	err = walk(mapSlice(outputs, producer), before, func(*Node) bool { return true }, func(n *Node) { nodes = append(nodes, n) })
	return nodes, err
}

// operations is ancestors as a tape would have recorded them.
func (g *Graph) operations(outputs []Output) ([]*grad.Operation, error) {
	nodes, err := g.ancestors(outputs)
	operations, listed := make([]*grad.Operation, 0, len(nodes)), map[*Loop]bool{}
	for _, n := range nodes {
		if loop := read(g, func() *Loop { return n.loop }); loop == nil {
			operations = append(operations, n.Operation())
		} else if !listed[loop] {
			listed[loop] = true
			operations = append(operations, &grad.Operation{Inputs: values(loop.inputs), Outputs: values(loop.exits), Backward: loop.backward})
		}
	}
	return operations, err
}

// ownBackward returns the backward function of a node that no rule covers. The graph is locked.
func (n *Node) ownBackward() grad.Backward {
	switch {
	case n.backward != nil:
		return n.backward
	case n.kind() != plainOp:
		return n.backwardFrom(0)
	case n.op == "Switch" || n.op == "RefSwitch":
		return switchBackward
	case n.op == "Merge" || n.op == "RefMerge":
		return mergeBackward
	case n.op == "Exit" || n.op == "RefExit":
		return exitBackward
	}
	return nil
}
