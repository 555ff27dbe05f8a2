package grad

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/status"
)

// Backprop returns the gradient, with respect to each source, of the sum of the targets
// weighted by their seeds. A seed that is none, or missing, is ones. A source that no target
// depends on gets none. Errors are also reported to b.
//
// ops lists producers before their consumers, and may hold operations that play no part.
// Backprop clears each element once it is past it, so that its values can be freed: pass a copy
// to keep them. It does not change the operations themselves.
func Backprop(b Builder, ops []*Operation, targets []Value, seeds []Gradient, sources []Value) ([]Gradient, error) {
	return (&walk{b: b, follows: differentiable, stops: (*Operation).Stops}).run(ops, targets, seeds, sources)
}

func (w *walk) run(ops []*Operation, targets []Value, seeds []Gradient, sources []Value) ([]Gradient, error) {
	w.flows = make(map[ID]flow, len(ops)+len(sources))
	w.reach(ops, sources)
	for i, target := range targets {
		var seed Gradient
		if i < len(seeds) {
			seed = seeds[i]
		}
		w.seed(i, target, seed)
	}
	for i := len(ops) - 1; i >= 0 && w.b.Err() == nil; i-- {
		if op := ops[i]; op != nil {
			ops[i] = nil
			w.step(op)
		}
	}
	gradients := make([]Gradient, len(sources))
	for i, source := range sources {
		gradients[i] = w.take(source.ID())
	}
	if err := w.b.Err(); err != nil {
		return nil, err
	}
	return gradients, nil
}

// maxTerms bounds the gradients of one value that wait to be summed, and so their memory.
const maxTerms = 8

// flow is what has flowed back to a value that depends on a source.
type flow struct {
	terms  []Gradient
	source bool
}

type walk struct {
	b Builder
	// follows says which values have gradients, and stops which operations pass none on.
	follows func(Value) bool
	stops   func(*Operation) bool
	flows   map[ID]flow
	// upstream and wanted are reused from step to step.
	upstream []Gradient
	wanted   []bool
}

func (w *walk) reached(v Value) bool {
	_, ok := w.flows[v.ID()]
	return ok
}

// reach finds the values that depend on a source, and drops the operations that read none.
func (w *walk) reach(ops []*Operation, sources []Value) {
	for _, source := range sources {
		if w.follows(source) {
			w.flows[source.ID()] = flow{source: true}
		}
	}
	for i, op := range ops {
		if op == nil || !slices.ContainsFunc(op.Inputs, w.reached) || w.stops(op) {
			ops[i] = nil
			continue
		}
		for _, out := range op.Outputs {
			if w.follows(out) && !w.reached(out) {
				w.flows[out.ID()] = flow{}
			}
		}
	}
}

func (w *walk) seed(i int, target Value, seed Gradient) {
	if err := checkFit(seed, target); err != nil {
		w.b.Fail(status.Invalidf("the gradient given for target %d %w", i, err))
	} else if w.reached(target) {
		if seed.None() {
			seed.Values = Ones(w.b, target)
		}
		w.add(target.ID(), seed)
	}
}

func (w *walk) add(id ID, g Gradient) {
	f := w.flows[id]
	f.terms = append(f.terms, g)
	// Sparse terms are small, and joining them early would copy them again and again.
	if len(f.terms) >= maxTerms && !g.Sparse() {
		f.terms = []Gradient{Sum(w.b, f.terms...)}
	}
	w.flows[id] = f
}

// take sums a value's gradient, and forgets it unless the value is a source.
func (w *walk) take(id ID) Gradient {
	f := w.flows[id]
	if len(f.terms) == 0 {
		return Gradient{}
	}
	if len(f.terms) > 1 {
		f.terms = []Gradient{Sum(w.b, f.terms...)}
	}
	if f.source {
		w.flows[id] = f
	} else {
		delete(w.flows, id)
	}
	return f.terms[0]
}

func (w *walk) step(op *Operation) {
	w.upstream, w.wanted = w.upstream[:0], w.wanted[:0]
	flowing := false
	for _, out := range op.Outputs {
		g := w.take(out.ID())
		w.upstream, flowing = append(w.upstream, g), flowing || !g.None()
	}
	if !flowing {
		return
	}
	for _, in := range op.Inputs {
		w.wanted = append(w.wanted, w.reached(in))
	}
	for i, g := range op.Gradients(w.b, w.upstream, w.wanted) {
		if g.None() || !w.wanted[i] {
			continue
		}
		if err := checkFit(g, op.Inputs[i]); err != nil {
			w.b.Fail(op.blame(status.Invalidf("the gradient of input %d %w", i, err)))
		}
		w.add(op.Inputs[i].ID(), g)
	}
	clear(w.upstream)
}

// checkFit says, as a predicate, why g cannot be the gradient or tangent of v.
func checkFit(g Gradient, v Value) error {
	dtype := v.DType().Base()
	if g.None() || !dtype.IsFloat() && !dtype.IsComplex() {
		return nil
	}
	if got := g.Values.DType().Base(); got != dtype {
		return status.Invalidf("has type %v, expected %v", got, dtype)
	}
	got, want := g.Values.Shape(), v.Shape()
	if !g.Sparse() && got.Ranked && want.Ranked && !got.Dims.Compatible(want.Dims) {
		return status.Invalidf("has shape %v, expected %v", got, want)
	}
	return nil
}
