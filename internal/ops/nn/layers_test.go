package nn_test

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func TestActivations(t *testing.T) {
	h := newHarness(t)
	x, dy := vec(-math.Ln2, math.Ln2, 7), vec(1, -2, 3)
	for op, want := range map[string]*tensor.Tensor{
		"Relu":      vec(0, math.Ln2, 7),
		"Relu6":     vec(0, math.Ln2, 6),
		"LeakyRelu": vec(-0.2*math.Ln2, math.Ln2, 7),
		"Elu":       vec(-0.5, math.Ln2, 7),
		"Selu":      vec(-1.7580993/2, 1.050701*math.Ln2, 1.050701*7),
		"Softplus":  vec(0.4054651, 1.0986123, 7.0009115),
		"Softsign":  vec(-math.Ln2/(1+math.Ln2), math.Ln2/(1+math.Ln2), 0.875),
	} {
		h.Check(optest.Case{Op: op, In: ts{x}, Want: ts{want}},
			optest.Case{Op: op, In: ts{cast[float32, float64](x)}, Want: ts{cast[float32, float64](want)}},
			optest.Case{Op: op + "Grad", In: ts{dy, vec(1)}, Code: invalid})
		second := x
		if op == "Elu" || op == "Selu" {
			second = want
		}
		h.checkGradient(op, nil, ts{x}, ts{dy}, 0, h.one(op+"Grad", nil, dy, second))
	}
}

func TestLayerValues(t *testing.T) {
	matrix, planes := vec(1, 2, 3, 4).Reshape(2, 2), attrs{"data_format": "NCHW"}
	logits, odds := vec(1000, 1000, 0, 2*math.Ln2).Reshape(2, 2), vec(0.5, 0.5, 0.2, 0.8).Reshape(2, 2)
	losses, grads := vec(math.Ln2, 0.22314355), vec(-0.5, 0.5, 0.2, -0.2).Reshape(2, 2)
	pixel := func(values ...float32) *tensor.Tensor { return tensor.Of(values, 1, 1, 1, len(values)) }
	newHarness(t).Check([]optest.Case{
		{Op: "Relu6", In: ts{ints(-1, 3, 9)}, Want: ts{ints(0, 3, 6)}},
		{Op: "ReluGrad", In: ts{vec(1, 2, 3), vec(1e-37, 0, float32(math.Inf(1)))}, Want: ts{vec(1, 0, 3)}},
		{Op: "ReluGrad", In: ts{vec(1, 2), vec(1, float32(math.NaN()))}, Want: ts{vec(1, 0)}},
		{Op: "BiasAdd", In: ts{matrix, vec(10, 20)}, Want: ts{vec(11, 22, 13, 24).Reshape(2, 2)}},
		{Op: "BiasAdd", Attrs: planes, In: ts{matrix.Reshape(1, 2, 2), vec(10, 20)}, Want: ts{vec(11, 12, 23, 24).Reshape(1, 2, 2)}},
		{Op: "BiasAdd", In: ts{matrix, vec(10)}, Code: invalid},
		{Op: "BiasAddV1", In: ts{ints(1, 2).Reshape(2, 1), ints(5)}, Want: ts{ints(6, 7).Reshape(2, 1)}},
		{Op: "BiasAddGrad", In: ts{matrix}, Want: ts{vec(4, 6)}},
		{Op: "BiasAddGrad", In: ts{tensor.Of(slices.Repeat([]float32{1, 2, 3}, 30001), 30001, 3)}, Want: ts{vec(30001, 60002, 90003)}},
		{Op: "BiasAddGrad", Attrs: planes, In: ts{matrix.Reshape(1, 2, 2)}, Want: ts{vec(3, 7)}},
		{Op: "Softmax", In: ts{logits}, Want: ts{odds}},
		{Op: "Softmax", In: ts{tensor.Scalar[float32](1)}, Code: invalid},
		{Op: "LogSoftmax", In: ts{vec(500, 500)}, Want: ts{vec(-math.Ln2, -math.Ln2)}},
		{Op: "SoftmaxCrossEntropyWithLogits", In: ts{logits, vec(1, 0, 0, 1).Reshape(2, 2)}, Want: ts{losses, grads}},
		{Op: "SoftmaxCrossEntropyWithLogits", In: ts{logits, vec(0)}, Want: ts{vec(0, 0), odds}},
		{Op: "SparseSoftmaxCrossEntropyWithLogits", In: ts{logits, ints(0, 1)}, Want: ts{losses, grads}},
		{Op: "SparseSoftmaxCrossEntropyWithLogits", In: ts{logits, ints(0, 2)}, Code: invalid},
		{Op: "L2Loss", In: ts{matrix}, Want: ts{tensor.Scalar[float32](15)}},
		{Op: "LRN", Attrs: attrs{"depth_radius": 1, "beta": 1.0}, In: ts{pixel(1, 2, 3)}, Want: ts{pixel(1./6, 2./15, 3./14)}},
		{
			Op: "FusedBatchNorm", Attrs: attrs{"is_training": false, "epsilon": 1.0},
			In: ts{image(2, 1, 5), vec(3), vec(10), vec(1), vec(3)}, Want: ts{image(2, 10, 16), vec(1), vec(3), nil, nil},
		},
		{
			Op: "FusedBatchNormV2", Attrs: attrs{"epsilon": 0.0, "exponential_avg_factor": 0.25},
			In: ts{image(2, 1, 5), vec(3), vec(10), vec(7), vec(4)}, Want: ts{image(2, 7, 13), vec(6), vec(5), vec(3), vec(4)},
		},
		{
			Op: "BatchNormWithGlobalNormalization", Attrs: attrs{"variance_epsilon": 1.0, "scale_after_normalization": false},
			In: ts{image(2, 1, 5), vec(1), vec(3), vec(10), vec(3)}, Want: ts{image(2, 10, 12)},
		},
	}...)
}

func TestNormalizationGradients(t *testing.T) {
	h := newHarness(t)
	x, dy := h.random(2, 3, 4, 3), h.random(2, 3, 4, 3)
	scale, offset, mean, variance := h.random(3), h.random(3), h.random(3), vec(1, 2, 0.5)
	for _, training := range []bool{false, true} {
		a, in := attrs{"is_training": training}, ts{x, scale, offset, mean, variance}
		out := h.Do("FusedBatchNormV3", a, in...)
		grads := h.Do("FusedBatchNormGradV3", a, dy, x, scale, out[3], out[4], out[5])
		for i, grad := range grads[:3] {
			h.checkGradient("FusedBatchNormV3", a, in, ts{dy}, i, grad)
		}
		a = channelsFirstAttrs(a, 4)
		h.same("channels first", h.one("FusedBatchNormV3", a, channelsFirst(x), scale, offset, mean, variance), channelsFirst(out[0]))
		h.same("channels first", h.one("FusedBatchNormGrad", a, channelsFirst(dy), channelsFirst(x), scale, out[3], out[4]), channelsFirst(grads[0]))
	}
	a := attrs{"variance_epsilon": 0.1, "scale_after_normalization": true}
	for i, grad := range h.Do("BatchNormWithGlobalNormalizationGrad", a, x, mean, variance, scale, dy) {
		h.checkGradient("BatchNormWithGlobalNormalization", a, ts{x, mean, variance, offset, scale}, ts{dy}, i, grad)
	}
	a = attrs{"depth_radius": 1, "beta": 0.75}
	h.checkGradient("LRN", a, ts{x}, ts{dy}, 0, h.one("LRNGrad", a, dy, x, h.one("LRN", a, x)))
}

func TestRankings(t *testing.T) {
	x, scores := vec(-1, 3, -2, 3, 0), vec(0.1, 0.7, 0.2, 0.5, 0.5, 0).Reshape(2, 3)
	newHarness(t).Check([]optest.Case{
		{Op: "TopK", Attrs: attrs{"k": 4}, In: ts{x}, Want: ts{vec(3, 3, 0, -1), ints(1, 3, 4, 0)}},
		{Op: "TopKV2", Attrs: attrs{"index_type": tensor.Int64}, In: ts{longs(math.MinInt64, math.MaxInt64, -1), tensor.Scalar[int32](2)}, Want: ts{longs(math.MaxInt64, -1), longs(1, 2)}},
		{Op: "TopKV2", In: ts{x, tensor.Scalar[int32](6)}, Code: invalid},
		{Op: "NthElement", In: ts{x, tensor.Scalar[int32](1)}, Want: ts{tensor.Scalar[float32](-1)}},
		{Op: "NthElement", Attrs: attrs{"reverse": true}, In: ts{tensor.Vector[uint8](1, 200, 7), tensor.Scalar[int32](0)}, Want: ts{tensor.Scalar[uint8](200)}},
		{Op: "InTopK", Attrs: attrs{"k": 1}, In: ts{scores, ints(2, 1)}, Want: ts{tensor.Vector(false, true)}},
		{Op: "InTopKV2", In: ts{scores, ints(2, 3), tensor.Scalar[int32](2)}, Want: ts{tensor.Vector(true, false)}},
		{Op: "IsotonicRegression", In: ts{ints(5, 1, 2, 6, 0)}, Want: ts{vec(5, 3, 3, 3, 0), ints(0, 1, 1, 1, 2)}},
	}...)
}

func TestTopKAgreesWithSorting(t *testing.T) {
	h := newHarness(t)
	values, order := make([]int32, 500), make([]int32, 500)
	for i := range values {
		values[i], order[i] = h.rand.Int32N(100)-50, int32(i)
	}
	slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(values[b], values[a]) })
	for _, k := range []int{0, 1, 7, 60, 500} {
		h.Check(optest.Case{Op: "TopK", Attrs: attrs{"k": k}, In: ts{cast[int32, float32](ints(values...))}, Want: ts{nil, ints(order[:k]...)}})
	}
}

func BenchmarkLayers(b *testing.B) {
	h := newHarness(b)
	for size, batch := range map[string]int{"small": 1, "large": 64} {
		x, bias, pool := h.random(batch, 14, 14, 32), h.random(32), with(slide("VALID", 2, 2), "ksize", []int{1, 2, 2, 1})
		y, logits := h.one("MaxPool", pool, x), h.random(batch, 1000)
		variance := h.one("Softplus", nil, bias)
		for _, c := range []optest.Case{
			{Op: "Relu", In: ts{x}},
			{Op: "ReluGrad", In: ts{x, x}},
			{Op: "BiasAdd", In: ts{x, bias}},
			{Op: "BiasAddGrad", In: ts{x}},
			{Op: "MaxPool", Attrs: pool, In: ts{x}},
			{Op: "MaxPoolGrad", Attrs: pool, In: ts{x, y, y}},
			{Op: "AvgPool", Attrs: pool, In: ts{x}},
			{Op: "AvgPoolGrad", Attrs: pool, In: ts{sizesOf(x), y}},
			{Op: "FusedBatchNorm", Attrs: attrs{"is_training": false}, In: ts{x, bias, bias, bias, variance}},
			{Op: "FusedBatchNormV3", In: ts{x, bias, bias, bias, variance}},
			{Op: "FusedBatchNormGrad", In: ts{x, x, bias, bias, variance}},
			{Op: "Softmax", In: ts{logits}},
			{Op: "TopK", Attrs: attrs{"k": 5}, In: ts{logits}},
		} {
			b.Run(size+"/"+c.Op, func(b *testing.B) { h.Bench(b, c.Op, c.Attrs, c.In...) })
		}
	}
}
