package grad_test

import (
	"errors"
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/autodiff"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	tensors = []*tensor.Tensor
	values  = []grad.Value
	attrs   = opdef.Values
)

// program applies ops to its inputs. It returns nil if b fails.
type program func(b grad.Builder, in values) values

func single(op string, a attrs) program {
	return func(b grad.Builder, in values) values { return apply(b, op, a, in...) }
}

func apply(b grad.Builder, op string, a attrs, in ...grad.Value) values {
	if applied := b.Apply(op, a, in...); applied != nil {
		return applied.Outputs
	}
	return nil
}

// problem is a program at a point. It is differentiated with respect to the wanted inputs, and
// each output is weighted by its upstream tensor, if it has one.
type problem struct {
	run      program
	inputs   tensors
	wanted   []bool
	upstream tensors
	// hermitian says that the first input must stay Hermitian when it moves.
	hermitian bool
}

func pick[T any](list []T, keep func(int) bool) (kept []T) {
	for i, element := range list {
		if keep(i) {
			kept = append(kept, element)
		}
	}
	return kept
}

func (p problem) isWanted(i int) bool   { return p.wanted[i] }
func (p problem) isWeighted(i int) bool { return p.upstream[i] != nil }

// veil is what a builder tells of its values' shapes.
type veil int

const (
	showAll veil = iota
	hideFirstSize
	hideSizes
	hideAll
)

var veils = []veil{showAll, hideFirstSize, hideSizes, hideAll}

func (v veil) String() string {
	return [...]string{"known shapes", "unknown batch", "unknown sizes", "unknown ranks and values"}[v]
}

func (v veil) cover(shape tensor.Shape) tensor.Partial {
	switch {
	case v == hideAll:
		return tensor.Partial{}
	case v == hideSizes:
		return tensor.Ranked(tensor.UnknownDims(len(shape))...)
	case v == hideFirstSize && len(shape) > 0:
		return tensor.Ranked(append([]int{tensor.Unknown}, shape[1:]...)...)
	}
	return tensor.Ranked(shape...)
}

// veiled runs ops eagerly, but tells no more of their results than a graph might.
type veiled struct {
	*eager.Builder
	veil veil
}

type veiledValue struct {
	*eager.Handle
	veil veil
}

func (v veiledValue) Shape() tensor.Partial { return v.veil.cover(v.Handle.Shape().Dims) }

func (v veiledValue) Constant() *tensor.Tensor {
	if v.veil == hideAll {
		return nil
	}
	return v.Handle.Constant()
}

func (b veiled) cover(v grad.Value) grad.Value { return veiledValue{v.(*eager.Handle), b.veil} }

func (b veiled) Apply(op string, a attrs, inputs ...grad.Value) *grad.Operation {
	bare := slices.Clone(inputs)
	for i, in := range bare {
		if v, ok := in.(veiledValue); ok {
			bare[i] = v.Handle
		}
	}
	applied := b.Builder.Apply(op, a, bare...)
	if applied != nil {
		applied.Inputs = inputs
		for i, out := range applied.Outputs {
			applied.Outputs[i] = b.cover(out)
		}
	}
	return applied
}

func (b veiled) feed(list tensors) values {
	fed := make(values, len(list))
	for i, t := range list {
		if t != nil {
			fed[i] = b.cover(eager.NewHandle(t))
		}
	}
	return fed
}

func (b veiled) fetch(list values) (tensors, error) {
	fetched := make(tensors, len(list))
	for i, v := range list {
		if covered, ok := v.(veiledValue); ok {
			v = covered.Handle
		}
		if v != nil {
			fetched[i] = v.Constant()
		}
	}
	return fetched, b.Err()
}

// bench differentiates problems in every way.
type bench struct {
	context *eager.Context
	random  *rand.Rand
}

func newBench(tb testing.TB) *bench {
	context, err := eager.NewContext(eager.Options{Threads: 1})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { context.Close() })
	return &bench{context, rand.New(rand.NewPCG(1, 2))}
}

func (h *bench) builder(v veil) veiled { return veiled{&eager.Builder{Context: h.context}, v} }

func (h *bench) evaluate(run program, inputs ...*tensor.Tensor) (tensors, error) {
	b := h.builder(showAll)
	return b.fetch(run(b, b.feed(inputs)))
}

// must runs an op that cannot fail.
func (h *bench) must(op string, a attrs, inputs ...*tensor.Tensor) *tensor.Tensor {
	outputs, err := h.evaluate(single(op, a), inputs...)
	if err != nil {
		panic(err)
	}
	return outputs[0]
}

func (h *bench) cast(t *tensor.Tensor, dtype tensor.DType) *tensor.Tensor {
	return h.must("Cast", attrs{"DstT": dtype}, t)
}

// uniform draws from [lo, hi), for the real and the imaginary parts alike.
func (h *bench) uniform(dtype tensor.DType, shape tensor.Shape, lo, hi float64) *tensor.Tensor {
	elements := make([]complex128, shape.Len())
	for i := range elements {
		elements[i] = complex(lo+(hi-lo)*h.random.Float64(), lo+(hi-lo)*h.random.Float64())
	}
	return h.cast(tensor.Of(elements, shape...), dtype)
}

func (h *bench) randomLike(t *tensor.Tensor) *tensor.Tensor {
	return h.uniform(t.DType(), t.Shape(), -1, 1)
}

// direction draws a tangent for each wanted input.
func (h *bench) direction(p problem) tensors {
	tangents := make(tensors, len(p.inputs))
	for i, in := range p.inputs {
		if p.wanted[i] {
			tangents[i] = h.randomLike(in)
		}
	}
	if p.hermitian {
		adjoint := h.must("Einsum", attrs{"equation": "...ij->...ji"}, tangents[0])
		if adjoint.DType().IsComplex() {
			adjoint = h.must("Conj", nil, adjoint)
		}
		tangents[0] = h.must("AddV2", nil, tangents[0], adjoint)
	}
	return tangents
}

func (h *bench) move(point, direction tensors, step float64) tensors {
	moved := slices.Clone(point)
	for i, tangent := range direction {
		if tangent != nil {
			moved[i] = h.must("AddV2", nil, moved[i], h.must("Mul", nil, tangent, h.cast(tensor.Scalar(step), tangent.DType())))
		}
	}
	return moved
}

// inner is a real inner product, with the size of the terms that went into it.
type inner struct{ value, scale float64 }

func (h *bench) dot(xs, ys tensors) (product inner) {
	for i, x := range xs {
		if x == nil || ys[i] == nil {
			continue
		}
		if !x.Shape().Equal(ys[i].Shape()) || x.DType() != ys[i].DType() {
			return inner{value: math.NaN()}
		}
		y := tensor.Data[complex128](h.cast(ys[i], tensor.Complex128))
		for j, x := range tensor.Data[complex128](h.cast(x, tensor.Complex128)) {
			if x != 0 { // an unweighted element may be infinite
				product.value += real(cmplx.Conj(x) * y[j])
				product.scale += cmplx.Abs(x) * cmplx.Abs(y[j])
			}
		}
	}
	return product
}

func agree(what string, a, b inner, tolerance float64) error {
	if math.Abs(a.value-b.value) <= tolerance*(a.scale+b.scale+1) {
		return nil
	}
	return fmt.Errorf("%s: %v and %v differ, with terms of size %.3g", what, a.value, b.value, a.scale+b.scale)
}

// gradient is the program that takes p's inputs and then its upstream tensors, and gives the
// gradients of the wanted inputs. It uses a tape.
func (p problem) gradient(b grad.Builder, in values) values {
	tape, sources := autodiff.NewTape(false), pick(in[:len(p.inputs)], p.isWanted)
	tape.Watch(sources...)
	outputs := p.run(autodiff.Builder{Builder: b}.With(tape), in[:len(p.inputs)])
	if b.Err() != nil {
		return nil
	}
	gradients, _ := tape.Gradient(b, pick(outputs, p.isWeighted), asSeeds(in[len(p.inputs):]), sources)
	return dense(b, gradients)
}

func asSeeds(list values) (seeds []grad.Gradient) {
	for _, v := range list {
		seeds = append(seeds, grad.Gradient{Values: v})
	}
	return seeds
}

func dense(b grad.Builder, gradients []grad.Gradient) (list values) {
	for _, g := range gradients {
		list = append(list, g.Dense(b))
	}
	return list
}

func (p problem) arguments() tensors { return slices.Concat(p.inputs, pick(p.upstream, p.isWeighted)) }

// reverse returns the gradients of the wanted inputs.
func (h *bench) reverse(p problem, v veil) (tensors, error) {
	b := h.builder(v)
	return b.fetch(p.gradient(b, b.feed(p.arguments())))
}

// forward returns the tangents of the outputs.
func (h *bench) forward(p problem, v veil, direction tensors) (tensors, error) {
	b, accumulator := h.builder(v), autodiff.NewAccumulator(false)
	inputs := b.feed(p.inputs)
	for i, tangent := range b.feed(direction) {
		if tangent != nil {
			if err := accumulator.Watch(inputs[i], tangent); err != nil {
				return nil, err
			}
		}
	}
	outputs := p.run(autodiff.Builder{Builder: b}.With(accumulator), inputs)
	tangents := make(values, len(outputs))
	for i, out := range outputs {
		var err error
		if out != nil {
			if tangents[i], err = accumulator.Tangent(out); err != nil {
				return nil, err
			}
		}
	}
	return b.fetch(tangents)
}

// checkModes checks that <u, Jv> = <Jᵀu, v>.
func (h *bench) checkModes(p problem, v veil, tolerance float64) error {
	direction := h.direction(p)
	gradients, backErr := h.reverse(p, v)
	tangents, err := h.forward(p, v, direction)
	if err = errors.Join(backErr, err); err == nil {
		err = agree("forward and reverse mode", h.dot(p.upstream, tangents), h.dot(pick(direction, p.isWanted), gradients), tolerance)
	}
	if err != nil {
		return fmt.Errorf("with %v: %w", v, err)
	}
	return nil
}

// checkDifferences compares the gradient with central differences along a random direction.
// Rounding and curvature call for different steps, so it is enough that one of them agrees.
func (h *bench) checkDifferences(p problem, steps []float64, tolerance float64) error {
	direction := h.direction(p)
	gradients, err := h.reverse(p, showAll)
	if err != nil {
		return err
	}
	exact := h.dot(pick(direction, p.isWanted), gradients)
	along := func(step float64) (inner, error) {
		outputs, err := h.evaluate(p.run, h.move(p.inputs, direction, step)...)
		if err != nil {
			return inner{}, err
		}
		return h.dot(p.upstream, outputs), nil
	}
	for _, step := range steps {
		ahead, aheadErr := along(step)
		behind, behindErr := along(-step)
		if err = errors.Join(aheadErr, behindErr); err == nil {
			err = agree("the gradient and finite differences", exact, inner{value: (ahead.value - behind.value) / (2 * step)}, tolerance)
		}
		if err == nil {
			break
		}
	}
	return err
}

// second returns the problem of differentiating p's gradient, in its inputs and its upstream.
func (h *bench) second(p problem) (problem, error) {
	gradients, err := h.reverse(p, showAll)
	next := problem{run: p.gradient, inputs: p.arguments(), hermitian: p.hermitian, upstream: make(tensors, len(gradients))}
	next.wanted = slices.Concat(p.wanted, slices.Repeat([]bool{true}, len(next.inputs)-len(p.inputs)))
	for i, g := range gradients {
		if g != nil {
			next.upstream[i] = h.randomLike(g)
		}
	}
	return next, err
}
