// Package autodiff differentiates code as it runs, or as it is traced.
//
// A [Builder] applies ops through an eager or graph builder and shows each to a stack of recorders:
// a [Tape] for reverse mode, an [Accumulator] for forward mode. What a recorder computes goes through
// a builder too, so stacking them gives higher orders.
package autodiff

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
)

// Recorder is a *Tape or an *Accumulator.
type Recorder interface {
	// follows reports whether any of the values depends on a watched one.
	follows(values []grad.Value) bool
	// record sees an operation that it follows. outer has the recorders that were there before it.
	record(outer Builder, op *grad.Operation)
}

// Builder is a grad.Builder under a stack of recorders. It is a small immutable value.
type Builder struct {
	// Builder runs or traces the ops. Used directly it is seen by no recorder, and so stops gradients.
	grad.Builder
	// Interpreter, when ops run eagerly, runs the calls, branches and loops that a recorder follows
	// op by op. While tracing it is nil, and their operations must bring backward functions.
	Interpreter *Interpreter
	// Recorders is the stack, the outermost first.
	Recorders []Recorder

	// expandAll has the interpreter run even the calls that no recorder follows.
	expandAll bool
}

// With returns b with r as its innermost recorder.
func (b Builder) With(r Recorder) Builder {
	b.Recorders = append(slices.Clip(b.Recorders), r)
	return b
}

// Apply implements grad.Builder.
func (b Builder) Apply(op string, attrs opdef.Values, inputs ...grad.Value) *grad.Operation {
	if len(b.Recorders) == 0 {
		return b.Builder.Apply(op, attrs, inputs...)
	}
	return b.apply(op, attrs, inputs, expansion{})
}

// apply is Apply inside function calls.
func (b Builder) apply(op string, attrs opdef.Values, inputs []grad.Value, within expansion) *grad.Operation {
	if i := slices.Index(inputs, nil); i >= 0 {
		b.Fail(status.Invalidf("input %d of %s has no value", i, op))
	}
	if b.Err() != nil {
		return nil
	}
	if b.Interpreter != nil && b.Interpreter.expands(op) && (b.expandAll || b.Follows(inputs...)) {
		return b.Interpreter.expand(b, op, attrs, inputs, within)
	}
	applied := b.Builder.Apply(op, attrs, inputs...)
	if applied != nil {
		b.Record(applied)
	}
	if b.Err() != nil {
		return nil
	}
	return applied
}

// Follows reports whether any recorder would record an op with these inputs.
func (b Builder) Follows(inputs ...grad.Value) bool {
	return slices.ContainsFunc(b.Recorders, func(r Recorder) bool { return r.follows(inputs) })
}

// Record shows the recorders an operation that was applied without them. They do not change it.
func (b Builder) Record(op *grad.Operation) {
	if !slices.ContainsFunc(op.Outputs, differentiable) {
		return
	}
	for i, r := range b.Recorders {
		if r.follows(op.Inputs) && !op.Stops() {
			outer := b
			outer.Recorders = b.Recorders[:i:i]
			r.record(outer, op)
		}
	}
}

// WithGradient returns copies of outputs whose gradient goes to inputs through backward, and not
// through the ops that computed them. It returns nil if b fails.
//
// Compute the outputs through b if backward uses values found on the way and higher orders matter.
func (b Builder) WithGradient(inputs, outputs []grad.Value, backward grad.Backward) []grad.Value {
	if len(outputs) == 0 || backward == nil || slices.Contains(inputs, nil) || slices.Contains(outputs, nil) {
		b.Fail(status.Invalidf("a custom gradient needs a backward function, an output, and a value for each input and output"))
	}
	if b.Err() != nil {
		return nil
	}
	copies := b.Builder.Apply("IdentityN", nil, outputs...)
	if copies == nil {
		return nil
	}
	b.Record(&grad.Operation{Inputs: slices.Clone(inputs), Outputs: slices.Clone(copies.Outputs), Backward: backward})
	return copies.Outputs
}

func differentiable(v grad.Value) bool { return grad.Differentiable(v.DType()) }
