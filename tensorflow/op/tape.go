package op

import (
	"github.com/runnel-ml/runnel/internal/autodiff"
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/status"
	tf "github.com/runnel-ml/runnel/tensorflow"
)

// Tape differentiates in reverse mode. It records the ops that are applied through its
// [Tape.Scope] and depend on a watched value. It works in any kind of scope, so a
// [Function] can hold a whole training step.
type Tape struct {
	tape  *autodiff.Tape
	scope *Scope
}

// NewTape returns a tape that gives gradients once, and frees each value as soon as it is done with it.
// To watch a [Variable], pass its handle.
func NewTape(s *Scope, watched ...tf.Output) *Tape { return newTape(s, false, watched) }

// NewPersistentTape returns a tape that gives gradients any number of times.
func NewPersistentTape(s *Scope, watched ...tf.Output) *Tape { return newTape(s, true, watched) }

func newTape(s *Scope, persistent bool, watched []tf.Output) *Tape {
	tape := autodiff.NewTape(persistent)
	t := &Tape{tape, s.recording(tape)}
	t.Watch(watched...)
	return t
}

// Scope returns the scope that the tape was made with, recording.
// Make another tape or an [Accumulator] with it to nest them.
func (t *Tape) Scope() *Scope { return t.scope }

// Watch makes the tape record what depends on these values from now on.
func (t *Tape) Watch(values ...tf.Output) { t.tape.Watch(t.scope.values("Watch", values)...) }

// Gradients returns, for each x, the gradient of the sum of y. dy, if given, has a weight for each y.
// Each x must be watched, or computed from what is. If no y depends on it, its gradient is zeros.
//
// The gradients are computed with s. For a higher order, let that be the scope of an outer tape.
func (t *Tape) Gradients(s *Scope, y, x []tf.Output, dy ...tf.Output) []tf.Output {
	sources := s.values("the sources of a gradient", x)
	own := autodiff.Builder{Recorders: []autodiff.Recorder{t.tape}}
	for i := 0; i < len(sources) && s.Err() == nil; i++ {
		if !own.Follows(sources[i]) {
			s.fail(status.Errorf(status.FailedPrecondition, "source %d (%v) is not a floating-point value or variable that the tape "+
				"watches, or the tape is not persistent and has given its gradients", i, sources[i].DType()))
		}
	}
	gradients := t.gradients(s, y, sources, dy)
	return s.results(autodiff.Dense(s.builder(), gradients, sources), len(x))
}

// SparseGradients is [Tape.Gradients] without the zeros. The gradient of a variable whose rows
// were gathered may be sparse, and one that is zeros because no y depends on a watched x is absent.
func (t *Tape) SparseGradients(s *Scope, y, x []tf.Output, dy ...tf.Output) []Gradient {
	gradients := t.gradients(s, y, s.values("the sources of a gradient", x), dy)
	if s.Err() != nil {
		return make([]Gradient, len(x))
	}
	return binding.Map(gradients, func(g grad.Gradient) Gradient {
		return Gradient{outputOf(g.Values), outputOf(g.Indices), outputOf(g.DenseShape)}
	})
}

func (t *Tape) gradients(s *Scope, y []tf.Output, sources []grad.Value, dy []tf.Output) []grad.Gradient {
	s.fail(t.scope.Err())
	if len(dy) > 0 && len(dy) != len(y) {
		s.failf("there are %d output gradients for %d targets", len(dy), len(y))
	}
	targets, weights := s.values("the targets of a gradient", y), s.values("the output gradients", dy)
	for i := 0; i < len(weights) && s.Err() == nil; i++ {
		if w, target := weights[i], targets[i]; !fits(w, target) {
			s.failf("output gradient %d is %v%v, but its target is %v%v", i, w.DType(), w.Shape(), target.DType(), target.Shape())
		}
	}
	seeds := binding.Map(weights, func(w grad.Value) grad.Gradient { return grad.Gradient{Values: w} })
	gradients, err := t.tape.Gradient(s.caller(), targets, seeds, sources)
	s.fail(err)
	return gradients
}

// Accumulator differentiates in forward mode. Beside each op that is applied through its
// [Accumulator.Scope] it computes the tangents of the outputs from those of the inputs.
type Accumulator struct {
	accumulator  *autodiff.Accumulator
	outer, scope *Scope
}

// NewAccumulator gives each primal, which may be a variable's handle, a tangent of its type and shape.
// All other values have tangents of zeros.
func NewAccumulator(s *Scope, primals, tangents []tf.Output) *Accumulator {
	return newAccumulator(s, false, primals, tangents)
}

// NewBatchAccumulator is [NewAccumulator] for many directions at once.
// Each tangent, given or computed, lists them along a new first dimension.
func NewBatchAccumulator(s *Scope, primals, tangents []tf.Output) *Accumulator {
	return newAccumulator(s, true, primals, tangents)
}

func newAccumulator(s *Scope, batched bool, primals, tangents []tf.Output) *Accumulator {
	if len(primals) != len(tangents) {
		s.failf("there are %d tangents for %d primals", len(tangents), len(primals))
	}
	accumulator := autodiff.NewAccumulator(batched)
	values, directions := s.values("the primals", primals), s.values("the tangents", tangents)
	for i := 0; i < len(values) && s.Err() == nil; i++ {
		s.fail(accumulator.Watch(values[i], directions[i]))
	}
	return &Accumulator{accumulator, s, s.recording(accumulator)}
}

// Scope returns the scope that the accumulator was made with, accumulating.
// The gradients of a [Tape], computed with it, have tangents that are Hessian-vector products.
func (a *Accumulator) Scope() *Scope { return a.scope }

// Tangent returns the product of y's Jacobian with the primals' tangents.
func (a *Accumulator) Tangent(y tf.Output) tf.Output {
	value := a.outer.values("Tangent", one(y))[0]
	if a.outer.Err() != nil {
		return tf.Output{}
	}
	tangent, err := a.accumulator.TangentOrZeros(a.outer.builder(), value)
	if a.outer.fail(err) {
		return tf.Output{}
	}
	return outputOf(tangent)
}
