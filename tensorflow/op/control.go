package op

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	tf "github.com/runnel-ml/runnel/tensorflow"
)

// While replaces some values by what body makes of them, for as long as cond returns true, and
// returns them. They keep their types, and may change shape.
//
// An eager scope loops in Go. Any other traces cond and body, more than once if a shape changes.
func While(s *Scope, cond func(s *Scope, values []tf.Output) tf.Output, body Body, initial ...tf.Output) []tf.Output {
	values := s.values("While", initial)
	switch {
	case cond == nil || body == nil:
		s.failf("While needs a condition and a body")
	case s.Err() != nil:
	case s.isEager():
		values = s.loop(cond, body, values)
	default:
		test := func(s *Scope, values []tf.Output) []tf.Output {
			holds := cond(s, values)
			s.condition("While", holds)
			return one(holds)
		}
		values = construct.While(s.builder(), values, s.trace(test), s.trace(body))
	}
	return s.results(values, len(initial))
}

func (s *Scope) loop(cond func(*Scope, []tf.Output) tf.Output, body Body, values []grad.Value) []grad.Value {
	types := binding.Map(values, grad.Value.DType)
	for s.holds("While", cond(s, outputsOf(values))) {
		if values = s.values("the results of While's body", body(s, outputsOf(values))); s.Err() != nil {
			break
		}
		if got := binding.Map(values, grad.Value.DType); !slices.Equal(got, types) {
			s.failf("the loop's body must return %v, but returns %v", types, got)
			break
		}
	}
	return values
}

// If returns the results of then if cond is true, and else those of otherwise, which must have the same types.
//
// An eager scope calls only that branch. Any other traces both, and the graph runs one.
func If(s *Scope, cond tf.Output, then, otherwise func(s *Scope) []tf.Output) []tf.Output {
	if then == nil || otherwise == nil {
		s.failf("If needs two branches")
		return nil
	}
	value := s.condition("If", cond)
	if s.isEager() || s.Err() != nil {
		if s.holds("If", cond) {
			return then(s)
		}
		return otherwise(s) // after a failure this does nothing, but gives the right number of results
	}
	count := 0
	branch := func(build func(*Scope) []tf.Output) construct.Trace {
		return s.trace(func(s *Scope, _ []tf.Output) []tf.Output {
			results := build(s)
			count = max(count, len(results))
			return results
		})
	}
	values := construct.If(s.builder(), value, branch(then), branch(otherwise))
	return s.results(values, count)
}

// condition returns cond's value, and fails unless that may be a boolean scalar.
func (s *Scope) condition(what string, cond tf.Output) grad.Value {
	value := s.values("the condition of "+what, one(cond))[0]
	if s.Err() == nil && (value.DType() != tensor.Bool || len(value.Shape().Dims) > 0) {
		s.failf("the condition of %s must be a bool scalar, but is %v%v", what, value.DType(), value.Shape())
	}
	return value
}

// holds reads an eager condition. It is false once s has failed.
func (s *Scope) holds(what string, cond tf.Output) bool {
	if s.condition(what, cond); s.Err() != nil || s.fail(status.FromContext(s.root.ctx)) {
		return false
	}
	t, err := cond.Tensor()
	return !s.fail(err) && t.Value() == true
}
