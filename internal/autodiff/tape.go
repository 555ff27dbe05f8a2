package autodiff

import (
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/status"
)

// Tape records the ops that depend on watched values, and of those only the inputs and outputs that
// their gradients read. It is safe for concurrent use.
type Tape struct {
	persistent bool

	mu      sync.Mutex
	tracked map[grad.ID]struct{}
	ops     []*grad.Operation
	spent   bool
}

// NewTape returns a tape that watches nothing yet. It records through a Builder that has it.
// A persistent one keeps its record after Gradient, so that it can be asked again.
func NewTape(persistent bool) *Tape {
	return &Tape{persistent: persistent, tracked: map[grad.ID]struct{}{}}
}

// Watch makes the tape record what depends on these values from now on.
// It ignores those whose type has no gradient.
func (t *Tape) Watch(values ...grad.Value) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, v := range values {
		if v != nil && differentiable(v) {
			t.tracked[v.ID()] = struct{}{}
		}
	}
}

func (t *Tape) tracks(v grad.Value) bool {
	_, tracked := t.tracked[v.ID()]
	return tracked
}

func (t *Tape) follows(values []grad.Value) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.spent && slices.ContainsFunc(values, t.tracks)
}

func (t *Tape) record(_ Builder, op *grad.Operation) {
	own := *op
	own.Trim()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, output := range own.Outputs {
		if differentiable(output) {
			t.tracked[output.ID()] = struct{}{}
		}
	}
	t.ops = append(t.ops, &own)
}

// Gradient returns the gradient, for each source, of the sum of the targets weighted by their seeds.
// A seed that is none or missing is ones. A source that is not watched, or that no target depends on,
// gets none; that of a variable whose rows were gathered may be sparse. Errors are also reported to b.
//
// The recorders of b see the computation, which gives higher orders. Unless the tape is persistent
// it frees each value once it is past it, records no more, and can be asked only once.
func (t *Tape) Gradient(b grad.Builder, targets []grad.Value, seeds []grad.Gradient, sources []grad.Value) ([]grad.Gradient, error) {
	if slices.Contains(targets, nil) || slices.Contains(sources, nil) {
		b.Fail(status.Invalidf("a target or source of the gradient has no value"))
	}
	if len(seeds) > len(targets) {
		b.Fail(status.Invalidf("got %d output gradients for %d targets", len(seeds), len(targets)))
	}
	if err := b.Err(); err != nil {
		return nil, err
	}
	ops, watched, err := t.take(sources)
	if err != nil {
		b.Fail(err)
		return nil, err
	}
	found, err := backprop(b, ops, targets, seeds, watched)
	if err != nil {
		b.Fail(err)
		return nil, err
	}
	gradients := make([]grad.Gradient, len(sources))
	for i, source := range sources {
		if len(watched) > 0 && watched[0].ID() == source.ID() {
			gradients[i], found, watched = found[0], found[1:], watched[1:]
		}
	}
	return gradients, nil
}

// backprop is the last net under gradient rules, which a model's own graph may reach.
func backprop(b grad.Builder, ops []*grad.Operation, targets []grad.Value, seeds []grad.Gradient, sources []grad.Value) (_ []grad.Gradient, err error) {
	defer status.Recover(&err)
	return grad.Backprop(b, ops, targets, seeds, sources)
}

// take returns the record, for the caller to consume, and the sources whose uses it holds.
func (t *Tape) take(sources []grad.Value) (ops []*grad.Operation, watched []grad.Value, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.spent {
		return nil, nil, status.Errorf(status.FailedPrecondition, "a tape that is not persistent gives gradients only once")
	}
	watched = slices.DeleteFunc(slices.Clone(sources), func(v grad.Value) bool { return !t.tracks(v) })
	if t.persistent {
		return slices.Clone(t.ops), watched, nil
	}
	ops, t.ops, t.spent = t.ops, nil, true
	return ops, watched, nil
}

// Dense returns each source's gradient as one tensor, with zeros for none. It returns nil if b fails.
func Dense(b grad.Builder, gradients []grad.Gradient, sources []grad.Value) []grad.Value {
	values := make([]grad.Value, len(gradients))
	for i, g := range gradients {
		if g.None() {
			values[i] = grad.Zeros(b, sources[i])
		} else {
			values[i] = g.Dense(b)
		}
	}
	if b.Err() != nil {
		return nil
	}
	return values
}
