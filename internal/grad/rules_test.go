package grad_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// parse makes a problem with no upstream yet, in the notation of example.
func (h *bench) parse(run program, inputs string, dtype tensor.DType) problem {
	p := problem{run: run}
	literals := map[byte]tensor.DType{
		'i': tensor.Int32, 'l': tensor.Int64, 'u': tensor.Uint64, 'b': tensor.Bool, 'f': tensor.Float32, 'd': tensor.Float64,
	}
	for word := range strings.FieldsSeq(inputs) {
		word, fixed := strings.CutPrefix(word, "!")
		if literalType, ok := literals[word[0]]; ok {
			p.inputs = append(p.inputs, h.cast(optest.Literal[float64](strings.ReplaceAll(word[1:], ",", " ")), literalType))
			fixed = true
		} else {
			p.inputs = append(p.inputs, h.draw(word, dtype))
		}
		p.wanted, p.hermitian = append(p.wanted, !fixed), p.hermitian || strings.HasSuffix(word, "H")
	}
	return p
}

func (h *bench) draw(word string, dtype tensor.DType) *tensor.Tensor {
	var shape tensor.Shape
	for size := range strings.SplitSeq(strings.TrimRight(word, "~+DH"), "x") {
		if n, err := strconv.Atoi(size); err == nil {
			shape = append(shape, n)
		}
	}
	switch kind := word[len(word)-1]; kind {
	case '~':
		return h.uniform(dtype, shape, -1, 1)
	case '+':
		return h.uniform(dtype, shape, 1.2, 1.8)
	case 'D', 'H':
		matrices := h.uniform(dtype, shape, -0.5, 0.5)
		diagonal := h.must("MatrixDiagPart", nil, matrices).Shape()
		steps := h.must("Cumsum", nil, h.uniform(tensor.Float64, diagonal, 1, 2), tensor.Scalar[int32](-1))
		if matrices = h.must("MatrixSetDiag", nil, matrices, h.cast(steps, dtype)); kind == 'H' {
			return h.must("BatchMatMulV2", attrs{"adj_y": true}, matrices, matrices)
		}
		return matrices
	}
	return h.uniform(dtype, shape, 0.2, 0.8)
}

// weigh runs a problem, and gives each of its first outputs a random upstream if it can have one.
func (h *bench) weigh(p problem, outputs int) (problem, error) {
	results, err := h.evaluate(p.run, p.inputs...)
	p.upstream = make(tensors, len(results))
	for i, result := range results[:min(outputs, len(results))] {
		if dtype := result.DType(); dtype.IsFloat() || dtype.IsComplex() {
			p.upstream[i] = h.randomLike(result)
			if dtype.IsFloat() { // an exclusive scan starts at -Inf
				p.upstream[i] = h.must("Mul", nil, p.upstream[i], h.cast(h.must("IsFinite", nil, result), dtype))
			}
		}
	}
	return p, err
}

// meaningfulOutputs is how many outputs to weigh, for the ops whose later ones are scratch space
// or are defined only up to a phase.
var meaningfulOutputs = map[string]int{"CTCLoss": 1, "CTCLossV2": 1, "Svd": 1, "Eig": 1, "SelfAdjointEigV2": 1, "FusedBatchNormV3": 5}

// needKnownSizes lists the examples whose tangents are refused if sizes are unknown.
var needKnownSizes = []string{"BlockLSTM", "BlockLSTMV2", "BlockLSTM states", "Dilation2D", "full Qr"}

// checkProgram checks a program on each of a real and a complex type that it takes, at the
// highest precision that it takes.
func (h *bench) checkProgram(name string, run program, inputs string, seen map[string]bool) error {
	var refusals []error
	ran := false
	for _, types := range [][]tensor.DType{{tensor.Float64, tensor.Float32}, {tensor.Complex128, tensor.Complex64}} {
		for _, dtype := range types {
			outputs, limited := meaningfulOutputs[name]
			if !limited {
				outputs = 1 << 10
			}
			p, err := h.weigh(h.parse(run, inputs, dtype), outputs)
			if err != nil {
				refusals = append(refusals, err)
				continue
			}
			if err := errors.Join(h.checkOrders(name, p, seen), h.checkFailures(p)); err != nil {
				return fmt.Errorf("%v: %w", dtype, err)
			}
			ran = true
			break
		}
	}
	if !ran {
		return errors.Join(refusals...)
	}
	return nil
}

// checkOrders holds the first three derivatives to finite differences and to forward mode.
func (h *bench) checkOrders(name string, p problem, seen map[string]bool) (err error) {
	steps, loose, tight := []float64{1e-6, 1e-5}, 1e-7, 1e-11
	if slices.ContainsFunc(p.arguments(), isSingle) {
		steps, loose, tight = []float64{4e-3, 1e-3, 2e-4}, 1e-3, 1e-5
	}
	orders := 3
	if slices.Contains(firstOrderOnly, name) {
		orders = 1
	}
	for order := 1; order <= orders; order++ {
		if order > 1 {
			p, err = h.second(p)
		}
		if err == nil {
			err = h.checkDifferences(p, steps, loose)
		}
		for _, v := range veils {
			if err == nil && (v == showAll || order == 1 && !slices.Contains(needKnownSizes, name)) {
				err = h.checkModes(p, v, tight)
			}
		}
		if err != nil {
			return fmt.Errorf("order %d: %w", order, err)
		}
		h.noteRules(p, seen)
	}
	return nil
}

// failing is a builder that fails after some ops.
type failing struct {
	grad.Builder
	left int
}

var errInjected = errors.New("injected")

func (b *failing) Apply(op string, a attrs, inputs ...grad.Value) *grad.Operation {
	if b.left--; b.left < 0 {
		b.Fail(errInjected)
	}
	return b.Builder.Apply(op, a, inputs...)
}

func (b *failing) Const(t *tensor.Tensor) grad.Value {
	if b.Err() != nil {
		return nil
	}
	return b.Builder.Const(t)
}

// checkFailures fails each of the gradient's first ops in turn. The rules must carry on calmly.
func (h *bench) checkFailures(p problem) error {
	for left := range 40 {
		plain := h.builder(showAll)
		b := &failing{plain, left}
		p.gradient(b, plain.feed(p.arguments()))
		if b.left >= 0 {
			break
		}
		if !errors.Is(b.Err(), errInjected) {
			return fmt.Errorf("a failure of op %d became: %w", left, b.Err())
		}
	}
	return nil
}

// noteRules adds to seen the ops whose rules take part in p's gradient.
func (h *bench) noteRules(p problem, seen map[string]bool) {
	b := h.builder(showAll)
	recorder, inputs := &grad.Recorder{Builder: b}, b.feed(p.inputs)
	outputs := p.run(recorder, inputs)
	for _, op := range recorder.Operations {
		if plain := *op; !op.Stops() {
			op.Backward = func(b grad.Builder, _ *grad.Operation, upstream []grad.Gradient, wanted []bool) []grad.Gradient {
				seen[plain.Node.Op] = true
				return plain.Gradients(b, upstream, wanted)
			}
		}
	}
	_, _ = grad.Backprop(b, recorder.Operations, pick(outputs, p.isWeighted), nil, pick(inputs, p.isWanted))
}

func allExamples() []example {
	return slices.Concat(pointwiseExamples, reductionExamples, arrayExamples, matrixExamples, layerExamples, sparseExamples)
}

func TestRulesAgainstFiniteDifferences(t *testing.T) {
	seen, ran, listed := map[string]bool{}, 0, 0
	check := func(name string, run program, inputs string) {
		listed++
		t.Run(name, func(t *testing.T) {
			ran++
			if err := newBench(t).checkProgram(name, run, inputs, seen); err != nil {
				t.Errorf("on %s: %.600v", inputs, err)
			}
		})
	}
	for _, e := range allExamples() {
		for op := range strings.FieldsSeq(e.ops) {
			check(op, single(op, e.attrs), e.inputs)
		}
	}
	for _, c := range composites {
		check(c.name, c.program, c.inputs)
	}
	if ran < listed {
		return
	}
	for _, op := range grad.Names() {
		if grad.Lookup(op) == grad.Defined && !seen[op] && !conventional(op) && !slices.Contains(checkedElsewhere, op) {
			t.Errorf("no example checks the rule of %s", op)
		}
	}
}

// TestHalfPrecision requires each op that takes a 16-bit float to have gradients of that type.
func TestHalfPrecision(t *testing.T) {
	h := newBench(t)
	for _, e := range allExamples() {
		for op := range strings.FieldsSeq(e.ops) {
			for _, dtype := range []tensor.DType{tensor.Float16, tensor.BFloat16} {
				p, refusal := h.weigh(h.parse(single(op, e.attrs), e.inputs, dtype), 1)
				if refusal != nil {
					continue
				}
				if _, err := h.reverse(p, showAll); err != nil {
					t.Errorf("%s on %v: %v", op, dtype, err)
				}
			}
		}
	}
}

// checkedElsewhere lists the ops that need a variable or that refuse, which have tests of their own.
var checkedElsewhere = strings.Fields("ReadVariableOp _ReadVariablesOp ResourceGather ResourceGatherNd RefIdentity PreventGradient")
