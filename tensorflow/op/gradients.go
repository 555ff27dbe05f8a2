package op

import (
	"github.com/runnel-ml/runnel/internal/autodiff"
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/status"
	tf "github.com/runnel-ml/runnel/tensorflow"
)

// Gradients adds to a graph or a trace the operations that compute, for each x, the gradient
// of the sum of y. dx, if given, has a weight for each y. An eager scope needs a [Tape].
//
// In a graph it may be called once for each namespace. The scope must have no device or control dependencies.
func Gradients(scope *Scope, y []tf.Output, x []tf.Output, dx ...tf.Output) (output []tf.Output) {
	switch {
	case scope.graph == nil:
		scope.failf("Gradients needs a graph or a trace; use a Tape in an eager scope")
	case len(scope.controls) > 0 || scope.device != "":
		scope.failf("Gradients cannot be given a device or control dependencies")
	}
	if scope.Err() != nil {
		return make([]tf.Output, len(x))
	}
	prefix := scope.qualify("Gradients")
	if scope.traced {
		prefix = ""
	}
	use := func(outputs []tf.Output) []construct.Output { return scope.useAll(scope.values("Gradients", outputs)) }
	targets, sources, seeds := use(y), use(x), use(dx)
	var gradients []construct.Output
	if scope.Err() == nil {
		var err error
		gradients, err = scope.graph.AddGradients(prefix, targets, sources, seeds)
		scope.fail(err)
	}
	return scope.results(binding.Map(gradients, func(o construct.Output) grad.Value { return o }), len(x))
}

// Gradient is a gradient that may be sparse or absent.
type Gradient struct {
	// Values is the whole gradient, or the rows that Indices names. Values.Op is nil if there is no gradient.
	Values tf.Output
	// Indices.Op is nil unless the gradient is sparse. It is then zeros of shape DenseShape,
	// with Values[i] added to row Indices[i]. Indices may repeat.
	Indices, DenseShape tf.Output
}

// Dense returns the gradient as one tensor, or the zero Output if it is absent.
func (g Gradient) Dense(s *Scope) tf.Output {
	if g.Indices.Op == nil {
		return g.Values
	}
	parts := s.values("a sparse gradient", []tf.Output{g.Values, g.Indices, g.DenseShape})
	if s.Err() != nil {
		return tf.Output{}
	}
	return outputOf(grad.Gradient{Values: parts[0], Indices: parts[1], DenseShape: parts[2]}.Dense(s.builder()))
}

// CustomGradient applies forward to inputs, with backward in place of its gradient.
//
// backward is given forward's outputs and a gradient for each, and returns one for each input;
// a zero Output means none. Nothing else that forward uses gets a gradient through it, so
// pass it the values of any variables. Graphs and models that are exported lose backward.
func CustomGradient(s *Scope, forward Body, backward func(s *Scope, outputs, upstream []tf.Output) []tf.Output, inputs ...tf.Output) []tf.Output {
	if forward == nil || backward == nil {
		s.failf("CustomGradient needs a forward and a backward function")
		return nil
	}
	args := s.values("CustomGradient", inputs)
	results := s.values("the results of CustomGradient", forward(s, inputs))
	if len(results) == 0 {
		s.failf("the forward function of CustomGradient has no results")
	}
	if s.Err() != nil {
		return make([]tf.Output, len(results))
	}
	s.root.customs++
	rule := backwardRule(backward)
	if s.graph == nil {
		return s.results(s.builder().WithGradient(args, results, rule), len(results))
	}
	b := s.graphBuilder()
	applied := b.CustomGradient(args, results, rule)
	if s.fail(b.Err()) {
		return make([]tf.Output, len(results))
	}
	s.builder().Record(applied)
	return s.results(applied.Outputs, len(results))
}

func backwardRule(backward func(s *Scope, outputs, upstream []tf.Output) []tf.Output) grad.Backward {
	return func(b grad.Builder, op *grad.Operation, upstream []grad.Gradient, _ []bool) []grad.Gradient {
		s := &Scope{root: new(root), foreign: b}
		dense := make([]grad.Value, len(upstream))
		for i := range upstream {
			if filled := autodiff.Dense(b, upstream[i:i+1], op.Outputs[i:i+1]); filled != nil {
				dense[i] = filled[0]
			}
		}
		if b.Err() != nil {
			return nil
		}
		gradients := backward(s, outputsOf(op.Outputs), outputsOf(dense))
		if s.fail(checkGradients(gradients, op.Inputs)) {
			b.Fail(s.Err())
			return nil
		}
		return binding.Map(gradients, func(g tf.Output) grad.Gradient { return grad.Gradient{Values: valueOf(g)} })
	}
}

func checkGradients(gradients []tf.Output, inputs []grad.Value) error {
	if len(gradients) != len(inputs) {
		return status.Invalidf("a custom gradient returned %d gradients for %d inputs", len(gradients), len(inputs))
	}
	for i, input := range inputs {
		if g := valueOf(gradients[i]); g != nil && !fits(g, input) {
			return status.Invalidf("a custom gradient returned %v%v for input %d, which is %v%v", g.DType(), g.Shape(), i, input.DType(), input.Shape())
		}
	}
	return nil
}

// fits reports whether g may be the gradient of v. That of a handle is like what lies behind it.
func fits(g, v grad.Value) bool {
	_, agree := g.Shape().Merge(v.Shape())
	return agree && g.DType() == v.DType().Base() || tf.DataType(v.DType()) == tf.Resource || tf.DataType(v.DType()) == tf.Variant
}
