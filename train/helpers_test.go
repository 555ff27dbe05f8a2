package train_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/tensor"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func newScope(tb testing.TB) *op.Scope { return scopeWith(tb, nil) }

func scopeWith(tb testing.TB, options *tf.ContextOptions) *op.Scope {
	eager := must(tf.NewContext(options))
	tb.Cleanup(func() { _ = eager.Close() })
	return op.NewEagerScope(tb.Context(), eager)
}

func variable(s *op.Scope, name string, value any) *op.Variable {
	return op.NewVariable(s, name, op.Const(s, value))
}

func inner(t *tf.Tensor) *tensor.Tensor { return must((*binding.Tensor)(t).Open()) }

func outer(t *tensor.Tensor) *tf.Tensor { return (*tf.Tensor)(binding.NewTensor(t)) }

func valueOf(tb testing.TB, s *op.Scope, x tf.Output) *tensor.Tensor {
	tb.Helper()
	check(tb, s.Err())
	return inner(must(x.Tensor()))
}

func expectNear(tb testing.TB, what string, got, want *tensor.Tensor, tolerance float64) {
	tb.Helper()
	if err := optest.Compare(got, want, tolerance, tolerance); err != nil {
		tb.Errorf("%s: %v", what, err)
	}
}

func expectHolds(tb testing.TB, s *op.Scope, v *op.Variable, want any) {
	tb.Helper()
	expectNear(tb, v.Name(), valueOf(tb, s, v.Read(s)), inner(must(tf.NewTensor(want))), 1e-6)
}

// numbered gives variables the paths of a Python list's items.
func numbered(variables []*op.Variable) train.Variables {
	paths := train.Variables{}
	for i, v := range variables {
		paths[strconv.Itoa(i)] = v
	}
	return paths
}

func normal(random *rand.Rand, deviation float64, shape ...int64) *runnel.Tensor {
	values := make([]float32, binding.Dims(shape).Len())
	for i := range values {
		values[i] = float32(random.NormFloat64() * deviation)
	}
	return runnel.FromSlice(values, shape...)
}

func integers(random *rand.Rand, limit int32, shape ...int64) *runnel.Tensor {
	values := make([]int32, binding.Dims(shape).Len())
	for i := range values {
		values[i] = random.Int32N(limit)
	}
	return runnel.FromSlice(values, shape...)
}

// network is a kernel and a bias for each layer. A kernel of rank 4 is a convolution, which a pool follows.
type network []*op.Variable

func newNetwork(s *op.Scope, kernels ...[]int64) (n network) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, shape := range kernels {
		last := len(shape) - 1
		deviation := math.Sqrt(1 / float64(binding.Dims(shape[:last]).Len()))
		n = append(n, variable(s, "kernel", normal(random, deviation, shape...)), variable(s, "bias", make([]float32, shape[last])))
	}
	return n
}

func (n network) logits(s *op.Scope, x tf.Output) tf.Output {
	for i := 0; i < len(n); i += 2 {
		kernel, bias, shape := n[i].Read(s), n[i+1].Read(s), n[i].Shape()
		if window := []int64{1, 2, 2, 1}; shape.NumDimensions() == 4 {
			x = op.BiasAdd(s, op.Conv2D(s, x, kernel, []int64{1, 1, 1, 1}, "SAME"), bias)
			x = op.MaxPool(s, op.Relu(s, x), window, window, "VALID")
			continue
		}
		x = op.Reshape(s, x, op.Const(s, []int64{-1, shape.Size(0)}))
		if x = op.BiasAdd(s, op.MatMul(s, x, kernel), bias); i+2 < len(n) {
			x = op.Relu(s, x)
		}
	}
	return x
}

func crossEntropy(s *op.Scope, logits, labels tf.Output) tf.Output {
	losses, _ := op.SparseSoftmaxCrossEntropyWithLogits(s, logits, labels)
	return op.Mean(s, losses, op.Const(s, int32(0)))
}

// step is a training step that takes inputs and labels, and returns the loss.
func (n network) step(optimizer *train.Optimizer) op.Body {
	return func(s *op.Scope, in []tf.Output) []tf.Output {
		return []tf.Output{optimizer.Minimize(s, func(s *op.Scope) tf.Output { return crossEntropy(s, n.logits(s, in[0]), in[1]) })}
	}
}

// eagerAndTraced runs a test with a body as it is, and then with it traced.
func eagerAndTraced(t *testing.T, test func(t *testing.T, prepare func(op.Body) op.Body)) {
	t.Run("eager", func(t *testing.T) { test(t, func(body op.Body) op.Body { return body }) })
	t.Run("traced", func(t *testing.T) { test(t, traced) })
}

func traced(body op.Body) op.Body {
	function := op.NewFunction("step", body)
	return func(s *op.Scope, in []tf.Output) []tf.Output { return function.Call(s, in...) }
}
