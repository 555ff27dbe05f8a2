package grad

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Operation is one application of an op, or of anything else that has a backward function.
type Operation struct {
	// Node may be nil if Backward is set.
	Node            *opdef.Node
	Inputs, Outputs []Value
	// Backward, if set, takes the place of the op's rule.
	Backward Backward
	// Forward, if set, takes the place of what Tangents derives from the backward function.
	Forward Forward
}

// Backward returns a gradient per input of op, given one per output, of which some may be none
// or sparse. It may skip the inputs that are not wanted. It reports errors to b, which may be
// a wrapper round the builder that made op. It keeps neither slice.
type Backward func(b Builder, op *Operation, upstream []Gradient, wanted []bool) []Gradient

// Forward returns a tangent per output of op, given one per input. Nil stands for zeros.
type Forward func(b Builder, op *Operation, tangents []Value) []Value

// Stops reports whether no gradient flows through op by definition, as with Shape and
// StopGradient, so that it need not be recorded. An op that merely lacks a rule does not stop.
func (op *Operation) Stops() bool {
	return op.Backward == nil && (!slices.ContainsFunc(op.Outputs, differentiable) || find(op.Node.Op).stops)
}

// Trim lets go of the inputs and outputs whose contents op's rule does not read. In their place
// it puts values that have only their ID, type and shape. It does not write to the old slices.
func (op *Operation) Trim() {
	if op.Backward != nil {
		return
	}
	r := find(op.Node.Op)
	if r.reads == everything {
		return
	}
	n := len(op.Inputs)
	values := append(append(make([]Value, 0, n+len(op.Outputs)), op.Inputs...), op.Outputs...)
	outlines := make([]outline, len(values))
	for i, v := range values {
		read := i < n && r.reads.input(i, n) || i >= n && r.reads.output(i-n)
		if shape := v.Shape(); !read && shape.Known() && v.DType().Size() > 0 {
			outlines[i] = outline{v.ID(), v.DType(), shape.Dims}
			values[i] = &outlines[i]
		}
	}
	op.Inputs, op.Outputs = values[:n:n], values[n:]
}

// outline is a value whose contents are gone. It never reaches a Builder.
type outline struct {
	id    ID
	dtype tensor.DType
	dims  tensor.Shape
}

func (o *outline) ID() ID                   { return o.id }
func (o *outline) DType() tensor.DType      { return o.dtype }
func (o *outline) Shape() tensor.Partial    { return tensor.Ranked(o.dims...) }
func (o *outline) Constant() *tensor.Tensor { return nil }

// Gradients applies op's backward function or rule, as a Backward. It returns nil if b fails,
// as it does if the op has no rule.
func (op *Operation) Gradients(b Builder, upstream []Gradient, wanted []bool) []Gradient {
	backward := op.Backward
	if backward == nil {
		backward = find(op.Node.Op).backward
	}
	if backward == nil {
		b.Fail(op.blame(status.Errorf(status.NotFound, "no gradient is defined for op %s", op.Node.Op)))
		return nil
	}
	gradients := backward(b, op, upstream, wanted)
	if b.Err() == nil && len(gradients) != len(op.Inputs) {
		b.Fail(op.blame(status.Invalidf("got %d gradients for %d inputs", len(gradients), len(op.Inputs))))
	}
	if b.Err() != nil {
		return nil
	}
	return gradients
}

func (op *Operation) blame(err error) error {
	if op.Node == nil {
		return err
	}
	return op.Node.Blame(err)
}

// Recorder is a Builder that lists the operations applied through it.
type Recorder struct {
	Builder
	Operations []*Operation
}

// Apply implements Builder.
func (r *Recorder) Apply(op string, attrs opdef.Values, inputs ...Value) *Operation {
	applied := r.Builder.Apply(op, attrs, inputs...)
	if applied != nil {
		own := *applied // the caller may trim its own
		r.Operations = append(r.Operations, &own)
	}
	return applied
}
