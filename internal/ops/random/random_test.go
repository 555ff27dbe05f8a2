package random_test

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/ops/random"
	"github.com/runnel-ml/runnel/internal/ops/variable"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	ts    = optest.Tensors
	attrs = optest.Attrs
)

const invalid = status.InvalidArgument

var (
	ints   = tensor.Vector[int32]
	longs  = tensor.Vector[int64]
	floats = tensor.Vector[float32]
	number = tensor.Scalar[int32]
	float  = tensor.Scalar[float32]
	single = attrs{"dtype": tensor.Float32}
	philox = tensor.Scalar[int64](1)
)

func generator(h *optest.Harness) *tensor.Tensor {
	state := h.Do("VarHandleOp", attrs{"dtype": tensor.Int64, "shape": tensor.Ranked(3)})[0]
	h.Do("AssignVariableOp", nil, state, longs(-200, 2, 3))
	return state
}

// The expected values are TensorFlow's on the second run, which depend on what the first reserved.
func TestStreams(t *testing.T) {
	three, classes := ints(3), tensor.Of([]int64{1, 7}, 1, 2)
	sampler := attrs{"num_true": 2, "num_sampled": 4, "unique": true, "range_max": 8, "unigrams": []float32{3, 1, 4, 1, 5, 9, 2}, "num_reserved_ids": 1, "distortion": float32(0.75)}
	for _, c := range []optest.Case{
		{Op: "RandomUniform", In: ts{three}, Want: ts{floats(0.4232371, 0.2485704, 0.468359)}},
		{Op: "RandomUniformInt", In: ts{three, number(-50), number(50)}, Want: ts{ints(8, -38, -30)}},
		{Op: "RandomStandardNormal", In: ts{three}, Want: ts{floats(1.3113, 0.01177859, -0.03836324)}},
		{Op: "TruncatedNormal", In: ts{three}, Want: ts{floats(1.3113, 0.01177859, -0.03836324)}},
		{Op: "ParameterizedTruncatedNormal", In: ts{three, float(0), float(1), float(1), float(9)}, Want: ts{floats(2.331935, 1.960599, 1.504338)}},
		{Op: "ParameterizedTruncatedNormal", In: ts{three, floats(0, 1, 9), float(1), float(0), floats(1, 5, 2)}, Want: ts{floats(0.386355, 1.452548, 1.767701)}},
		{Op: "RandomShuffle", In: ts{ints(1, 2, 3, 4, 5, 6)}, Want: ts{ints(4, 6, 5, 1, 3, 2)}},
		{Op: "Multinomial", In: ts{tensor.Of([]float32{0, 1, 0.5}, 1, 3), number(5)}, Want: ts{longs(2, 1, 2, 2, 1).Reshape(1, 5)}},
		{Op: "RandomGamma", In: ts{ints(), floats(0.5, 1, 4)}, Want: ts{floats(0.04257153, 0.5280117, 5.807987)}},
		{Op: "RandomPoisson", In: ts{ints(2), floats(3, 80)}, Want: ts{floats(5, 82, 2, 71).Reshape(2, 2)}},
		{Op: "RandomPoissonV2", In: ts{ints(2), floats(3, 80)}, Want: ts{floats(5, 82, 2, 71).Reshape(2, 2)}},
		{Op: "UniformCandidateSampler", Attrs: sampler, In: ts{classes}, Want: ts{longs(5, 1, 6, 7), floats(0.4870911, 0.4870911).Reshape(1, 2), floats(0.4870911, 0.4870911, 0.4870911, 0.4870911)}},
		{Op: "LogUniformCandidateSampler", Attrs: sampler, In: ts{classes}, Want: ts{longs(2, 5, 0, 6), floats(0.705943, 0.2814887).Reshape(1, 2), floats(0.5691469, 0.3536649, 0.8971097, 0.313526)}},
		{Op: "FixedUnigramCandidateSampler", Attrs: sampler, In: ts{classes}, Want: ts{longs(7, 5, 6, 3), floats(0.526154, 0.3881901).Reshape(1, 2), floats(0.3881901, 0.7717906, 1.199372, 0.6528553)}},
		{Op: "LearnedUnigramCandidateSampler", Attrs: sampler, In: ts{classes}, Want: ts{longs(2, 4, 7, 3), floats(0.737856, 0.737856).Reshape(1, 2), floats(0.468559, 0.468559, 0.737856, 0.468559)}},
		{Op: "ThreadUnsafeUnigramCandidateSampler", Attrs: sampler, In: ts{classes}, Want: ts{longs(2, 4, 7, 3), floats(0.737856, 0.737856).Reshape(1, 2), floats(0.468559, 0.468559, 0.737856, 0.468559)}},
		{Op: "StatefulUniform", In: ts{nil, philox, three}, Want: ts{floats(0.8630654, 0.9169865, 0.9261134)}},
		{Op: "StatefulUniformInt", Attrs: attrs{"dtype": tensor.Int32}, In: ts{nil, philox, three, number(0), number(99)}, Want: ts{ints(16, 90, 62)}},
		{Op: "StatefulUniformFullInt", Attrs: attrs{"dtype": tensor.Int32}, In: ts{nil, philox, three}, Want: ts{ints(-1032947475, 1618304976, 2071366370)}},
		{Op: "StatefulStandardNormal", In: ts{nil, three}, Want: ts{floats(-0.2704081, 0.4705413, -0.3085357)}},
		{Op: "StatefulStandardNormalV2", In: ts{nil, philox, three}, Want: ts{floats(-0.2704081, 0.4705413, -0.3085357)}},
		{Op: "StatefulTruncatedNormal", In: ts{nil, philox, three}, Want: ts{floats(-0.2704081, 0.4705413, -0.3085357)}},
		{Op: "StatefulRandomBinomial", In: ts{nil, philox, three, floats(5, 90, 90), floats(0.5, 0.25, 0.75)}, Want: ts{floats(4, 20, 69)}},
		{Op: "RngReadAndSkip", In: ts{nil, number(1), tensor.Scalar[uint64](1)}, Want: ts{longs(56, 3, 3)}},
		{Op: "RngSkip", In: ts{nil, philox, tensor.Scalar[int64](1)}},
	} {
		h, seeded := optest.New(t, random.Register, variable.Register), attrs{"dtype": tensor.Float32, "seed": 7, "seed2": -8}
		maps.Copy(seeded, c.Attrs)
		if c.Attrs, c.Tol = seeded, 1e-5; c.In[0] == nil {
			c.In[0] = generator(h)
		}
		h.Do(c.Op, c.Attrs, c.In...)
		h.Check(c)
	}
}

func TestUnseededOpsVary(t *testing.T) {
	h := optest.New(t, random.Register)
	for _, op := range []string{"NonDeterministicInts", "RandomUniform"} {
		declared := attrs{"dtype": tensor.Float64}
		if op == "NonDeterministicInts" {
			declared = nil
		}
		if optest.Compare(h.Do(op, declared, ints(4))[0], h.Do(op, declared, ints(4))[0], 0, 0) == nil {
			t.Errorf("%s gave the same numbers twice", op)
		}
	}
}

func TestStatelessMoments(t *testing.T) {
	const count = 20000
	shape, seed := ints(count), ints(1, 2)
	h := optest.New(t, random.Register)
	key := h.Do("StatelessRandomGetKeyCounterAlg", nil, seed)
	for _, c := range []struct {
		op, keyed      string
		params         ts
		mean, variance float64
	}{
		{"StatelessRandomUniform", "StatelessRandomUniformV2", nil, 0.5, 1.0 / 12},
		{"StatelessRandomNormal", "StatelessRandomNormalV2", nil, 0, 1},
		{"StatelessTruncatedNormal", "StatelessTruncatedNormalV2", nil, 0, 0.7737},
		{"StatelessRandomGammaV2", "StatelessRandomGammaV3", ts{float(2.5)}, 2.5, 2.5},
		{"StatelessRandomPoisson", "", ts{float(3)}, 3, 3},
		{"StatelessRandomPoisson", "", ts{float(40)}, 40, 40},
		{"StatelessRandomBinomial", "", ts{float(10), float(0.75)}, 7.5, 1.875},
		{"StatelessRandomBinomial", "", ts{float(100), float(0.25)}, 25, 18.75},
		{"StatelessRandomBinomial", "", ts{float(1e7), float(0.5)}, 5e6, 2.5e6},
		{"StatelessParameterizedTruncatedNormal", "", ts{float(0), float(1), float(0), float(9)}, 0.7979, 0.3634},
		{"StatelessParameterizedTruncatedNormal", "", ts{float(0), float(1), float(-1), float(1)}, 0, 0.2911},
		{"StatelessParameterizedTruncatedNormal", "", ts{float(0), float(1), float(-9), float(-2)}, -2.3732, 0.1143},
	} {
		out := h.Do(c.op, single, append(ts{shape, seed}, c.params...)...)
		var offset, variance float64
		for _, x := range tensor.Data[float32](out[0]) {
			deviation := float64(x) - c.mean
			offset, variance = offset+deviation/count, variance+deviation*deviation/count
		}
		if math.Abs(offset) > 4*math.Sqrt(c.variance/count) || math.Abs(variance/c.variance-1) > 0.07 {
			t.Errorf("%s%v: the mean is off by %v, and the variance is %v, not %v", c.op, c.params, offset, variance, c.variance)
		}
		if c.keyed != "" {
			h.Check(optest.Case{Op: c.keyed, Attrs: single, In: slices.Concat(ts{shape}, key, c.params), Want: out})
		}
	}
}

func TestStatelessIntegers(t *testing.T) {
	h, seed, typed := optest.New(t, random.Register), ints(1, 2), attrs{"dtype": tensor.Int32}
	key := append(h.Do("StatelessRandomGetKeyCounter", nil, seed), h.Do("StatelessRandomGetAlg", nil)...)
	bits := h.Do("StatelessRandomUniformFullInt", typed, ints(5), seed)
	digits := make([]int32, 5)
	for i, word := range tensor.Raw[uint32](bits[0]) {
		digits[i] = int32(word%10) - 3
	}
	never := float32(math.Inf(-1))
	h.Check([]optest.Case{
		{Op: "StatelessRandomUniformFullIntV2", Attrs: typed, In: append(ts{ints(5)}, key...), Want: bits},
		{Op: "StatelessRandomUniformInt", In: ts{ints(5), seed, number(-3), number(7)}, Want: ts{ints(digits...)}},
		{Op: "StatelessRandomUniformIntV2", In: slices.Concat(ts{ints(5)}, key, ts{number(-3), number(7)}), Want: ts{ints(digits...)}},
		{Op: "StatelessMultinomial", In: ts{tensor.Of([]float32{never, 0, never}, 1, 3), number(2), seed}, Want: ts{tensor.Of([]int64{1, 1}, 1, 2)}},
		{Op: "StatelessRandomUniformInt", In: ts{ints(1), seed, number(3), number(3)}, Code: invalid},
		{Op: "StatelessRandomUniform", In: ts{ints(-1), seed}, Code: invalid},
		{Op: "StatelessRandomUniform", In: ts{ints(1), ints(1)}, Code: invalid},
		{Op: "StatelessRandomUniformV2", In: ts{ints(1), key[0], key[1], number(2)}, Code: invalid},
		{Op: "StatelessRandomGammaV2", In: ts{ints(3), seed, floats(1, 2)}, Code: invalid},
		{Op: "RandomIndexShuffle", In: ts{number(5), ints(1, 2, 3), number(4)}, Code: invalid},
	}...)

	sorted := []int32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}
	for op, inputs := range map[string]ts{"StatelessShuffle": key, "RandomIndexShuffle": {ints(1, 2, 3), number(9)}} {
		got := tensor.Data[int32](h.Do(op, nil, append(ts{ints(sorted...)}, inputs...)...)[0])
		if slices.Equal(got, sorted) || !slices.Equal(slices.Sorted(slices.Values(got)), sorted) {
			t.Errorf("%s gave %v", op, got)
		}
	}
}

func TestCandidates(t *testing.T) {
	classes, declared := tensor.Of([]int64{1, 0}, 2, 1), attrs{"num_true": 1, "num_sampled": 2, "unique": true}
	optest.New(t, random.Register).Check([]optest.Case{
		{Op: "AllCandidateSampler", Attrs: declared, In: ts{classes}, Want: ts{longs(0, 1), floats(1, 1).Reshape(2, 1), floats(1, 1)}},
		{Op: "ComputeAccidentalHits", Attrs: declared, In: ts{classes, longs(5, 6, 0)}, Want: ts{ints(1), longs(2), floats(-math.MaxFloat32)}},
	}...)
}

func BenchmarkUniform(b *testing.B) {
	optest.New(b, random.Register).Bench(b, "StatelessRandomUniform", nil, ints(100_000), ints(1, 2))
}
