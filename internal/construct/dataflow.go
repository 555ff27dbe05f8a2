package construct

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// switchBackward takes the gradient from the side that ran.
func switchBackward(b grad.Builder, op *grad.Operation, upstream []grad.Gradient, _ []bool) []grad.Gradient {
	sides := make([]grad.Value, len(upstream))
	for i, gradient := range upstream {
		sides[i] = nth(apply(b, "Switch", nil, denseOrZeros(b, gradient, op.Inputs[0]), op.Inputs[1]), i)
	}
	return []grad.Gradient{{Values: first(apply(b, "Merge", nil, sides...))}, {}}
}

// mergeBackward sends the gradient to the input that arrived. The others' gradients are dead, as they are.
func mergeBackward(b grad.Builder, op *grad.Operation, upstream []grad.Gradient, wanted []bool) []grad.Gradient {
	gradients, dense := make([]grad.Gradient, len(op.Inputs)), upstream[0].Dense(b)
	for i := range gradients {
		if wanted[i] {
			arrived := first(apply(b, "Equal", nil, op.Outputs[1], b.Const(tensor.Scalar(int32(i)))))
			gradients[i].Values = nth(apply(b, "Switch", nil, dense, arrived), 1)
		}
	}
	return gradients
}

func exitBackward(b grad.Builder, op *grad.Operation, _ []grad.Gradient, _ []bool) []grad.Gradient {
	b.Fail(op.Node.Blame(status.Errorf(status.Unimplemented,
		"an imported loop of Enter and Exit nodes has no gradient; export it with While nodes instead")))
	return nil
}

// backward differentiates a While that repeats the loop's work, since that can keep each trip's values.
func (l *Loop) backward(b grad.Builder, op *grad.Operation, upstream []grad.Gradient, _ []bool) []grad.Gradient {
	recorder := &grad.Recorder{Builder: b}
	// One value may start several variables, each of which has a gradient of its own.
	vars := mapSlice(op.Inputs, func(v grad.Value) grad.Value { return first(apply(b, "Identity", nil, v)) })
	exits := l.repeat(recorder, vars)
	if b.Err() != nil {
		return nil
	}
	targets, seeds := seeded(exits, upstream)
	gradients, _ := grad.Backprop(b, recorder.Operations, targets, seeds, vars) // b has the error
	return gradients
}

// seeded returns the values that have a gradient, and those gradients.
func seeded[T any](all []T, upstream []grad.Gradient) (targets []T, seeds []grad.Gradient) {
	for i, gradient := range upstream {
		if !gradient.None() {
			targets, seeds = append(targets, all[i]), append(seeds, gradient)
		}
	}
	return targets, seeds
}

func (l *Loop) repeat(b grad.Builder, vars []grad.Value) []grad.Value {
	return While(b, vars, replay(l.CondInputs, []Output{l.condition}), replay(l.BodyInputs, l.results))
}

// replay returns the Trace that computes results from params, as their graph does.
func replay(params, results []Output) Trace {
	source := params[0].Node.graph
	return func(body *Body, args []grad.Value) ([]grad.Value, error) {
		nodes, err := source.ancestors(results)
		if err != nil {
			return nil, err
		}
		b, copies := body.Builder(), map[Output]grad.Value{}
		record := func(originals []Output, made []grad.Value) {
			for i, v := range made {
				copies[originals[i]] = v
			}
		}
		copiesOf := func(originals []Output) []grad.Value {
			return mapSlice(originals, func(o Output) grad.Value { return copies[o] })
		}
		record(params, args)
		for _, n := range nodes {
			switch loop := read(source, func() *Loop { return n.loop }); {
			case copies[n.Output(0)] != nil:
			case loop != nil:
				record(loop.exits, loop.repeat(b, copiesOf(loop.inputs)))
			default:
				record(n.Outputs(), n.repeat(b, copiesOf(n.Inputs())))
			}
		}
		return copiesOf(results), b.err
	}
}

// repeat applies the node's op to other inputs, if that is sure to do the same again.
func (n *Node) repeat(b *Builder, inputs []grad.Value) []grad.Value {
	def, attrs := n.Def(), opdef.Values{}
	if read(n.graph, n.stateful) && !onlyReads(n.op) {
		b.Fail(n.Bound().Blame(status.Errorf(status.Unimplemented,
			"a loop of Enter and Exit nodes with a stateful op has no gradient; use a While node instead")))
	}
	for name, value := range def.Attr {
		attrs[name] = value
	}
	callees := slices.DeleteFunc(mapSlice(calleeNames(def), n.graph.Function), func(f *Function) bool { return f == nil })
	b.Fail(b.Graph.library.add(withCallees(callees...), nil))
	return apply(b, def.Op, attrs, inputs...)
}
