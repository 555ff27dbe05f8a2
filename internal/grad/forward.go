package grad

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/status"
)

// Tangents returns the product of op's Jacobian with a tangent per input: a tangent per output.
// Nil stands for zeros in both. The tangent of a resource handle is that of the variable's value.
// op must not have been trimmed. Errors are also reported to b.
//
// A backward function is linear in its upstream gradients, u ↦ Jᵀu, so its own gradient is
// v ↦ Jv, wherever it is taken. A Backward must therefore apply all its ops through the builder
// that it is given, or come with a Forward.
func Tangents(b Builder, op *Operation, tangents []Value) ([]Value, error) {
	if len(tangents) != len(op.Inputs) {
		b.Fail(op.blame(status.Invalidf("got %d tangents for %d inputs", len(tangents), len(op.Inputs))))
		return nil, b.Err()
	}
	moving := false
	for i, tangent := range tangents {
		if err := checkFit(Gradient{Values: tangent}, op.Inputs[i]); err != nil {
			b.Fail(op.blame(status.Invalidf("the tangent of input %d %w", i, err)))
		}
		moving = moving || tangent != nil
	}
	forward := op.Forward
	if forward == nil && op.Backward == nil {
		forward = find(op.Node.Op).forward
	}
	if forward == nil {
		forward = transposeBackward
	}
	var result []Value
	if b.Err() == nil && moving && slices.ContainsFunc(op.Outputs, differentiable) && (op.Forward != nil || !op.Stops()) {
		result = forward(b, op, tangents)
	} else {
		result = make([]Value, len(op.Outputs))
	}
	if err := b.Err(); err != nil {
		return nil, err
	}
	return result, nil
}

func differentiable(v Value) bool { return Differentiable(v.DType()) }

// transposeBackward is the Forward of any operation that has a backward function.
func transposeBackward(b Builder, op *Operation, tangents []Value) []Value {
	upstream := make([]Gradient, len(op.Outputs))
	var probes []Value
	for i, out := range op.Outputs {
		if differentiable(out) {
			upstream[i].Values = Zeros(b, out)
			probes = append(probes, upstream[i].Values)
		}
	}
	if b.Err() != nil {
		return nil
	}
	wanted := make([]bool, len(tangents))
	for i, tangent := range tangents {
		wanted[i] = tangent != nil && differentiable(op.Inputs[i])
	}
	recorder := &Recorder{Builder: b}
	var targets []Value
	var seeds []Gradient
	for i, g := range op.Gradients(recorder, upstream, wanted) {
		if !wanted[i] || g.None() {
			continue
		}
		seed := tangents[i]
		if e := (emitter{b}); g.Sparse() {
			seed = e.wrap(seed).gather(e.wrap(g.Indices)).Value
		}
		targets, seeds = append(targets, g.Values), append(seeds, Gradient{Values: seed})
	}
	products, err := Backprop(b, recorder.Operations, targets, seeds, probes)
	if err != nil {
		return nil
	}
	result := make([]Value, len(op.Outputs))
	for i, u := range upstream {
		if !u.None() {
			result[i], products = products[0].Dense(b), products[1:]
		}
	}
	return result
}
