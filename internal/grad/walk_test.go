package grad_test

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	"github.com/runnel-ml/runnel/internal/autodiff"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

var literal = optest.Literal[float32]

// taped is a chain under a tape that watches some values.
type taped struct {
	chain
	plain   *eager.Builder
	tape    *autodiff.Tape
	watched values
}

func record(t *testing.T, watched ...*tensor.Tensor) *taped {
	r := &taped{plain: newBench(t).builder(showAll).Builder, tape: autodiff.NewTape(false)}
	r.chain = chain{Builder: autodiff.Builder{Builder: r.plain}.With(r.tape)}
	for _, x := range watched {
		r.watch(eager.NewHandle(x))
	}
	return r
}

func (r *taped) watch(v grad.Value) grad.Value {
	r.tape.Watch(v)
	r.watched = append(r.watched, v)
	return v
}

func (r *taped) gradients(targets ...grad.Value) ([]grad.Gradient, error) {
	if err := r.Err(); err != nil {
		return nil, err
	}
	return r.tape.Gradient(r.plain, targets, nil, r.watched)
}

// expect checks the gradients of the sum of the targets, given as literals or "none".
func (r *taped) expect(t *testing.T, targets values, want ...string) []grad.Gradient {
	t.Helper()
	gradients, err := r.gradients(targets...)
	if err != nil {
		t.Fatal(err)
	}
	for i, g := range gradients {
		if g.None() != (want[i] == "none") {
			t.Errorf("gradient %d is %v, want %s", i, g, want[i])
		} else if !g.None() {
			if err := optest.Compare(g.Dense(r.plain).Constant(), literal(want[i]), 1e-5, 1e-6); err != nil {
				t.Errorf("gradient %d: %v", i, err)
			}
		}
	}
	return gradients
}

func TestRefusalsNameTheOp(t *testing.T) {
	for _, c := range []struct {
		op, want string
		code     status.Code
		inputs   int
	}{
		{"Lu", "op Lu", status.NotFound, 1},
		{"PreventGradient", "op PreventGradient", status.Unimplemented, 1},
		{"Zeta", "op Zeta with respect to its input x", status.Unimplemented, 2},
	} {
		r := record(t, literal("[[2 3] [5 4]]"))
		_, err := r.gradients(r.op("Exp", r.op(c.op, slices.Repeat(r.watched, c.inputs)...)))
		if !errors.Is(err, c.code) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %v about %q", c.op, err, c.code, c.want)
		}
	}
}

func TestForwardModeRefusesToo(t *testing.T) {
	b, x := newBench(t).builder(showAll).Builder, eager.NewHandle(literal("[[2]]"))
	if _, err := grad.Tangents(b, b.Apply("Lu", nil, x), values{x}); !errors.Is(err, status.NotFound) {
		t.Errorf("got %v, want no gradient", err)
	}
}

func TestOpsOffThePathNeedNoRule(t *testing.T) {
	r := record(t, literal("[[2]]"), literal("3"), literal("4"))
	x := r.watched[0]
	r.op("Lu", x)
	stopped := r.op("StopGradient", r.op("Lu", x))
	counted := r.with("Cast", attrs{"DstT": tensor.Float32}, r.op("Size", r.watched[1]))
	r.expect(t, values{r.op("Mul", x, stopped), counted, r.op("Floor", r.watched[2])}, "[[2]]", "none", "none")
}

func TestLookup(t *testing.T) {
	for want, names := range map[grad.Support]string{
		grad.Defined: "MatMul ReluGrad TensorListGetItem",
		grad.Stops:   "StopGradient Shape Less ArgMax StringToNumber BitwiseAnd RandomUniform AssignVariableOp Const",
		grad.Missing: "Lu SparseConcat NoSuchOp",
	} {
		for op := range strings.FieldsSeq(names) {
			if got := grad.Lookup(op); got != want {
				t.Errorf("%s: got %v, want %v", op, got, want)
			}
		}
	}
}

func TestEveryEntryIsAnOp(t *testing.T) {
	for _, op := range grad.Names() {
		if ops.Builtin().Lookup(op) == nil {
			t.Errorf("the table lists %s, which has no kernel", op)
		}
	}
}

// registered gives Bitcast, which has no rule, that of doubling. It stays for the process.
var registered = grad.Register("Bitcast", func(b grad.Builder, _ *grad.Operation, upstream []grad.Gradient, _ []bool) []grad.Gradient {
	return []grad.Gradient{grad.Sum(b, upstream[0], upstream[0])}
})

func TestRegister(t *testing.T) {
	if registered != nil {
		t.Fatal(registered)
	}
	for _, op := range []string{"Bitcast", "Mul"} {
		if err := grad.Register(op, nil); !errors.Is(err, status.AlreadyExists) {
			t.Errorf("a second rule for %s: got %v", op, err)
		}
	}
	a := attrs{"type": tensor.Float32}
	r := record(t, literal("[1 5]"))
	r.expect(t, values{r.with("Bitcast", a, r.watched[0])}, "[2 2]")
	tangents, err := grad.Tangents(r.plain, r.plain.Apply("Bitcast", a, r.watched...), r.watched)
	if err == nil {
		err = optest.Compare(tangents[0].Constant(), literal("[2 10]"), 0, 0)
	}
	if err != nil {
		t.Error("the tangent:", err)
	}
}

func TestGradientsThatDoNotFitAreRefused(t *testing.T) {
	x, y := eager.NewHandle(literal("[1 2]")), eager.NewHandle(literal("[3 4]"))
	gradient := func(t *tensor.Tensor) []grad.Gradient { return []grad.Gradient{{Values: eager.NewHandle(t)}} }
	for _, c := range []struct {
		seeds, returned []grad.Gradient
		want            string
	}{
		{gradient(literal("[1]")), nil, "target 0 has shape [1], expected [2]"},
		{nil, gradient(tensor.Vector(1.0, 2.0)), "input 0 has type float64, expected float32"},
		{nil, nil, "0 gradients for 1 inputs"},
	} {
		op := &grad.Operation{Inputs: values{x}, Outputs: values{y}}
		op.Backward = func(grad.Builder, *grad.Operation, []grad.Gradient, []bool) []grad.Gradient { return c.returned }
		_, err := grad.Backprop(newBench(t).builder(showAll), []*grad.Operation{op}, values{y}, c.seeds, values{x})
		if !errors.Is(err, status.InvalidArgument) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestSourcesMayLieOnThePath(t *testing.T) {
	r := record(t, literal("3"))
	square := r.watch(r.op("Square", r.watched[0]))
	r.watch(square)
	r.expect(t, values{r.op("Square", square), square}, "114", "19", "19")
}

func TestVariables(t *testing.T) {
	float := attrs{"dtype": tensor.Float32}
	for _, c := range []struct {
		name, want string
		sparse     bool
		use        func(r *taped, v grad.Value) values
	}{
		{"rows", "[[1 1] [0 0] [3 3]]", true, func(r *taped, v grad.Value) values {
			wide := r.Const(tensor.Of([]int64{2, 2}, 2, 1))
			return values{r.with("ResourceGather", float, v, r.ints(2, 0)), r.op("Gather", r.with("ReadVariableOp", float, v), wide)}
		}},
		{"rows and whole", "[[1 1] [2 2] [1 1]]", false, func(r *taped, v grad.Value) values {
			return values{r.with("ResourceGather", float, v, r.ints(1)), r.with("_ReadVariablesOp", attrs{"dtypes": []tensor.DType{tensor.Float32}}, v)}
		}},
		{"batches", "[[0 1] [1 0] [0 1]]", false, func(r *taped, v grad.Value) values {
			return values{r.with("ResourceGather", attrs{"dtype": tensor.Float32, "batch_dims": 1}, v, r.ints(1, 0, 1))}
		}},
		{"elements", "[[0 0] [0 0] [0 1]]", false, func(r *taped, v grad.Value) values {
			return values{r.with("ResourceGatherNd", float, v, r.ints(2, 1))}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := record(t)
			v := r.watch(r.plain.Context.NewVariable("v", literal("[[1 2] [3 4] [5 6]]")))
			if g := r.expect(t, c.use(r, v), c.want)[0]; g.Sparse() != c.sparse {
				t.Errorf("sparse is %v", g.Sparse())
			}
		})
	}
}

func TestTangentOfAnEmbedding(t *testing.T) {
	r := record(t)
	v := r.plain.Context.NewVariable("v", literal("[[0] [0] [0]]"))
	op := r.plain.Apply("ResourceGather", attrs{"dtype": tensor.Float32}, v, r.ints(2, 0, 2))
	tangents, err := grad.Tangents(r.plain, op, values{r.Const(literal("[[1] [2] [3]]")), nil})
	if err == nil {
		err = optest.Compare(tangents[0].Constant(), literal("[[3] [1] [3]]"), 0, 0)
	}
	if err != nil {
		t.Error(err)
	}
}

// TestEdges covers the points where finite differences say nothing, or where a plain formula fails.
func TestEdges(t *testing.T) {
	for _, c := range []struct {
		op     string
		inputs string // after the first
		x      string
		want   []string
	}{
		{"Prod", "i1", "[[2 0 3] [0 0 3]]", []string{"[[0 6 0] [0 0 0]]"}},
		{"Cumprod", "i0", "[2 0 3 0]", []string{"[1 8 0 0]"}},
		{"SegmentProd", "i[0,0,1,1]", "[0 3 0 0]", []string{"[3 0 0 0]"}},
		{"Max", "i0", "[1 3 3]", []string{"[0 0.5 0.5]"}},
		{"Maximum", "f[1,2]", "[1 1]", []string{"[1 0]", "[0 1]"}},
		{"Pow", "f2", "[0 -3]", []string{"[0 -6]", "0"}},
		{"DivNoNan", "f[0,2]", "[1 1]", []string{"[0 0.5]", "[0 -0.25]"}},
		{"Xlogy", "f0", "0", []string{"0", "0"}},
		{"Relu", "", "[-1 0 1]", []string{"[0 0 1]"}},
		{"BesselI1", "", "0", []string{"0.5"}},
		{"Spence", "", "1", []string{"-1"}},
		{"CumulativeLogsumexp", "i0", "[-Inf 90 0]", []string{"[0 2 0]"}},
		{"FakeQuantWithMinMaxArgs", "", "[-7 1 7]", []string{"[0 1 0]"}},
		{"FakeQuantWithMinMaxVars", "f-1 f1", "[-7 0.3 7 8]", []string{"[0 1 0 0]", "1", "2"}},
		{"FakeQuantWithMinMaxVarsPerChannel", "f[-1,-1] f[1,1]", "[[-7 0.3] [7 8]]", []string{"[[0 1] [0 0]]", "[1 0]", "[1 1]"}},
		{"QuantizeAndDequantizeV2", "f-1 f1", "[-7 0.3]", []string{"[1 1]", "0", "0"}},
		{"QuantizeAndDequantizeV4", "f-1 f1", "[-7 0.3]", []string{"[0 1]", "0", "0"}},
	} {
		t.Run(c.op, func(t *testing.T) {
			h := newBench(t)
			p := h.parse(single(c.op, nil), "f"+strings.ReplaceAll(c.x, " ", ",")+" "+c.inputs, tensor.Float32)
			r := record(t, p.inputs[:len(c.want)]...)
			operands := slices.Clone(r.watched)
			for _, parameter := range p.inputs[len(c.want):] {
				operands = append(operands, r.Const(parameter))
			}
			r.expect(t, values{r.op(c.op, operands...)}, c.want...)

			for i := range c.want {
				p.wanted[i] = true
			}
			p, err := h.weigh(p, 1)
			if err = errors.Join(err, h.checkModes(p, showAll, 1e-4)); err != nil {
				t.Error(err)
			}
		})
	}
}

// TestSamples checks that the gradients of many samples average to that of the expectation.
func TestSamples(t *testing.T) {
	const n = 20000
	density := func(z float64) float64 { return math.Exp(-z*z/2) / math.Sqrt(2*math.Pi) }
	mass := math.Erf(1/math.Sqrt2) / 2
	mean := (density(0) - density(1)) / mass // of a normal distribution cut to [0, 1]
	for op, c := range map[string]struct{ parameters, want []float64 }{
		"StatelessRandomGammaV2": {[]float64{2.5}, []float64{1}},
		"StatelessParameterizedTruncatedNormal": {
			[]float64{0, 1, 0, 1}, []float64{1, mean, density(0) * mean / mass, density(1) * (1 - mean) / mass},
		},
	} {
		r := record(t)
		for _, parameter := range c.parameters {
			r.watch(r.Const(tensor.Scalar(parameter)))
		}
		gradients, err := r.gradients(r.op(op, append(values{r.ints(n), r.ints(1, 2)}, r.watched...)...))
		if err != nil {
			t.Fatal(err)
		}
		for i, g := range gradients {
			if err := optest.Compare(g.Values.Constant(), tensor.Scalar(n*c.want[i]), 0.02, 0); err != nil {
				t.Errorf("%s, parameter %d: %v", op, i, err)
			}
		}
	}
}

// smallCNN returns a loss and the weights that it depends on.
func smallCNN(h *bench, b veiled, through grad.Builder) (loss grad.Value, weights values) {
	c := chain{Builder: through}
	in := b.feed(h.parse(nil, "4x6x6x1 3x3x1x2 2 18x3 3 i[0,1,2,1]", tensor.Float32).inputs)
	for _, w := range in[1:5] {
		weights = append(weights, w.(veiledValue).Handle)
	}
	x := c.with("Conv2D", window("SAME", 4, attrs{"strides": []int{1, 1, 1, 1}}), in[0], weights[0])
	x = c.with("MaxPool", window("VALID", 4, attrs{"strides": []int{1, 2, 2, 1}}), c.op("Relu", c.op("BiasAdd", x, weights[1])))
	x = c.op("AddV2", c.op("MatMul", c.op("Reshape", x, c.ints(-1, 18)), weights[2]), weights[3])
	return c.op("Mean", c.op("SparseSoftmaxCrossEntropyWithLogits", x, in[5]), c.int(0)), weights
}

func TestTrainingStepsEmitFewOps(t *testing.T) {
	const layers = "ExpandDims Mul Sum MatMul MatMul Reshape MaxPoolGrad ReluGrad BiasAddGrad Conv2DBackpropFilter"
	for v, want := range map[veil]string{
		showAll:       "RealDiv BroadcastTo " + layers,
		hideFirstSize: "Shape Cast RealDiv Shape BroadcastTo " + layers,
	} {
		h := newBench(t)
		b := h.builder(v)
		forward, backward := &grad.Recorder{Builder: b}, &grad.Recorder{Builder: b}
		loss, weights := smallCNN(h, b, forward)
		if _, err := grad.Backprop(backward, forward.Operations, values{loss}, nil, weights); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, op := range backward.Operations {
			got = append(got, op.Node.Op)
		}
		if got := strings.Join(got, " "); got != want {
			t.Errorf("with %v\n got %s\nwant %s", v, got, want)
		}
	}
}

// TestValuesAreFreed follows a long chain, of which the walk must hold only what is still to come.
func TestValuesAreFreed(t *testing.T) {
	const length = 20000
	b, x := newBench(t).builder(showAll).Builder, grad.Value(eager.NewHandle(literal("0")))
	var read, unread []weak.Pointer[eager.Handle]
	alive := func(list []weak.Pointer[eager.Handle]) int {
		runtime.GC()
		return len(pick(list, func(i int) bool { return list[i].Value() != nil }))
	}
	y := grad.Value(eager.NewHandle(literal("0")))
	left := -1
	first := &grad.Operation{Inputs: values{x}, Outputs: values{y}}
	first.Backward = func(_ grad.Builder, _ *grad.Operation, upstream []grad.Gradient, _ []bool) []grad.Gradient {
		left = alive(read)
		return slices.Clone(upstream)
	}
	list := []*grad.Operation{first}
	for range length {
		negated := b.Apply("Neg", nil, y)
		squashed := b.Apply("Tanh", nil, negated.Outputs...)
		y = squashed.Outputs[0]
		unread, read = append(unread, weak.Make(negated.Outputs[0].(*eager.Handle))), append(read, weak.Make(y.(*eager.Handle)))
		for _, op := range []grad.Operation{*negated, *squashed} {
			op.Trim()
			list = append(list, &op)
		}
	}
	if kept, spare := alive(read), alive(unread); kept != length || spare > 2 {
		t.Errorf("before the walk %d values that rules read are alive, and %d others", kept, spare)
	}
	gradients, err := grad.Backprop(b, list, values{y}, nil, values{x})
	if err == nil {
		err = optest.Compare(gradients[0].Values.Constant(), literal("1"), 0, 0)
	}
	if err != nil || left < 0 || left > 2 {
		t.Errorf("at the end of the walk %d values are alive; error: %v", left, err)
	}
}

func BenchmarkBackprop(b *testing.B) {
	h := newBench(b)
	plain := h.builder(showAll)
	forward := &grad.Recorder{Builder: plain}
	loss, weights := smallCNN(h, plain, forward)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := grad.Backprop(plain, slices.Clone(forward.Operations), values{loss}, nil, weights); err != nil {
			b.Fatal(err)
		}
	}
}
