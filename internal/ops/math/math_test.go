package math_test

import (
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/kernel"
	ops "github.com/runnel-ml/runnel/internal/ops/math"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	ts    = optest.Tensors
	attrs = optest.Attrs
)

var (
	f32, f64, i32, i64 = tensor.Vector[float32], tensor.Vector[float64], tensor.Vector[int32], tensor.Vector[int64]
	bools, c128        = tensor.Vector[bool], tensor.Vector[complex128]
	number, integer    = tensor.Scalar[float32], tensor.Scalar[int32]
	inf, nan           = float32(math.Inf(1)), float32(math.NaN())
)

// gives is the case of an op with one output, which is the last tensor.
func gives(op string, a attrs, tensors ...*tensor.Tensor) optest.Case {
	last := len(tensors) - 1
	return optest.Case{Op: op, Attrs: a, In: tensors[:last], Want: tensors[last:]}
}

func refuses(op string, a attrs, inputs ...*tensor.Tensor) optest.Case {
	return optest.Case{Op: op, Attrs: a, In: inputs, Code: status.InvalidArgument}
}

// pattern returns small whole numbers, whose sums and products are exact in any order.
func pattern(dims ...int) *tensor.Tensor {
	values := make([]float32, tensor.MulDims(dims...))
	for i := range values {
		values[i] = float32((i*i/3+i*5+len(dims))%7 - 3)
	}
	return tensor.Of(values, dims...)
}

// coordinates calls visit with each index of a shape, in order.
func coordinates(dims tensor.Shape, visit func(flat int, index []int)) {
	index, strides := make([]int, len(dims)), dims.Strides()
	for flat := range dims.Len() {
		for axis, stride := range strides {
			index[axis] = flat / stride % dims[axis]
		}
		visit(flat, index)
	}
}

// element points into a float32 tensor as if it were broadcast to fit the index.
func element(t *tensor.Tensor, index []int) *float32 {
	offset := 0
	for axis, size := range t.Shape() {
		offset = offset*size + index[len(index)-t.Rank()+axis]%size
	}
	return &tensor.Data[float32](t)[offset]
}

func TestRealFunctions(t *testing.T) {
	h := optest.New(t, ops.Register)
	for op, point := range map[string][2]float64{
		"Abs": {-2, 2}, "Neg": {2, -2}, "Sign": {-3, -1}, "Square": {-3, 9}, "Inv": {4, 0.25}, "Reciprocal": {4, 0.25},
		"Sqrt": {9, 3}, "Rsqrt": {4, 0.5}, "Exp": {1, math.E}, "Expm1": {math.Ln2, 1}, "Log": {2, math.Ln2}, "Log1p": {1, math.Ln2},
		"Floor": {-1.5, -2}, "Ceil": {-1.5, -1}, "Round": {2.5, 2}, "Rint": {3.5, 4},
		"Sin": {math.Pi / 6, 0.5}, "Cos": {math.Pi / 3, 0.5}, "Tan": {math.Pi / 4, 1},
		"Asin": {0.5, math.Pi / 6}, "Acos": {0.5, math.Pi / 3}, "Atan": {1, math.Pi / 4},
		"Sinh": {math.Ln2, 0.75}, "Cosh": {math.Ln2, 1.25}, "Tanh": {math.Ln2, 0.6}, "Sigmoid": {math.Ln2, 2. / 3},
		"Asinh": {0.75, math.Ln2}, "Acosh": {1.25, math.Ln2}, "Atanh": {0.6, math.Ln2},
		"Erf": {1, 0.8427007929}, "Erfc": {1, 0.1572992071}, "Erfinv": {0.8427007929, 1}, "Ndtri": {0.8413447461, 1},
		"Lgamma": {3, math.Ln2}, "Digamma": {1, -0.5772156649}, "Spence": {0, math.Pi * math.Pi / 6},
		"Dawsn": {1, 0.5380795069}, "Expint": {1, 1.8951178164}, "FresnelCos": {1, 0.7798934004}, "FresnelSin": {1, 0.4382591474},
		"BesselJ0": {1, 0.7651976866}, "BesselJ1": {1, 0.4400505857}, "BesselY0": {1, 0.0882569642}, "BesselY1": {1, -0.7812128213},
		"BesselI0": {1, 1.2660658778}, "BesselI1": {-1, -0.5651591040}, "BesselK0": {1, 0.4210244382}, "BesselK1": {1, 0.6019072302},
		"BesselI0e": {1, 1.2660658778 / math.E}, "BesselI1e": {1, 0.5651591040 / math.E},
		"BesselK0e": {1, 0.4210244382 * math.E}, "BesselK1e": {1, 0.6019072302 * math.E},
	} {
		repeated := func(x float64) *tensor.Tensor { return f32(slices.Repeat([]float32{float32(x)}, 19)...) }
		h.Check(gives(op, nil, f64(point[0]), f64(point[1])), gives(op, nil, repeated(point[0]), repeated(point[1])))
	}
}

func TestRealPairFunctions(t *testing.T) {
	h := optest.New(t, ops.Register)
	for op, point := range map[string][3]float32{
		"Add": {2, 3, 5}, "AddV2": {2, 3, 5}, "Sub": {2, 3, -1}, "Mul": {2, 3, 6}, "Div": {3, 2, 1.5}, "RealDiv": {3, 2, 1.5},
		"Pow": {-2, 3, -8}, "Maximum": {1, nan, nan}, "Minimum": {2, 3, 2}, "SquaredDifference": {2, 5, 9},
		"FloorDiv": {-7, 2, -4}, "TruncateDiv": {-7, 2, -3}, "FloorMod": {-7, 2, 1}, "Mod": {-7, 2, -1}, "TruncateMod": {7, -2, 1},
		"DivNoNan": {1, 0, 0}, "MulNoNan": {inf, 0, 0}, "Xdivy": {0, 0, 0}, "Xlogy": {2, 2, 2 * math.Ln2}, "Xlog1py": {0, -1, 0},
		"Atan2": {1, -1, 3 * math.Pi / 4}, "Zeta": {2, 1, math.Pi * math.Pi / 6}, "Polygamma": {1, 0.5, math.Pi * math.Pi / 2},
		"Igamma": {1, math.Ln2, 0.5}, "Igammac": {1, 1, 1 / math.E}, "IgammaGradA": {1, 0, 0}, "RandomGammaGrad": {-1, 1, nan},
		"TanhGrad": {0.5, 4, 3}, "SigmoidGrad": {0.5, 4, 1}, "SqrtGrad": {2, 8, 2}, "RsqrtGrad": {2, 1, -4},
		"InvGrad": {2, 3, -12}, "ReciprocalGrad": {inf, 0, 0},
	} {
		for _, n := range []int{1, 19} {
			repeated := func(i int) *tensor.Tensor { return f32(slices.Repeat(point[i:i+1], n)...) }
			h.Check(gives(op, nil, repeated(0), repeated(1), repeated(2)))
		}
		h.Check(gives(op, nil, f64(float64(point[0])), f64(float64(point[1])), f64(float64(point[2]))))
	}
}

func TestComplexFunctions(t *testing.T) {
	h := optest.New(t, ops.Register)
	z := c128(0.3+0.4i, -0.7+0.2i, 1e-9-1e-9i)
	for f, inverse := range map[string]string{
		"Sin": "Asin", "Cos": "Acos", "Tan": "Atan", "Sinh": "Asinh", "Cosh": "Acosh", "Tanh": "Atanh",
		"Exp": "Log", "Expm1": "Log1p", "Square": "Sqrt", "Inv": "Reciprocal", "Conj": "Conj",
	} {
		h.Check(gives(f, nil, h.Do(inverse, nil, z)[0], z))
	}
	w := tensor.Vector[complex64](3 + 4i)
	h.Check(
		gives("Real", nil, w, f32(3)), gives("Imag", nil, w, f32(4)), gives("ComplexAbs", nil, w, f32(5)),
		gives("Angle", attrs{"Tout": tensor.Float64}, c128(1i), f64(math.Pi/2)), refuses("Real", nil, c128(1)),
		gives("Complex", nil, f32(3), number(4), w), gives("Sign", nil, c128(3+4i, 0), c128(0.6+0.8i, 0)),
		gives("Pow", nil, c128(1i), c128(2), c128(-1)), gives("RealDiv", nil, c128(2, 1+1i), c128(1i, 0), c128(-2i, cmplx.NaN())),
		gives("SquaredDifference", nil, c128(4i), c128(3), c128(25)), gives("SqrtGrad", nil, c128(1i), c128(2), c128(1i)),
		gives("ClipByValue", nil, c128(5-5i), c128(-1-2i), c128(1+2i), c128(1-2i)))
}

func TestElementwise(t *testing.T) {
	x, y := i32(-7, 2, 5), i32(2, 2, -3)
	halves := func(x float32) *tensor.Tensor { return tensor.Vector(tensor.ToHalf(x)) }
	optest.New(t, ops.Register).Check(
		gives("Div", nil, x, y, i32(-3, 1, -1)), gives("FloorDiv", nil, x, y, i32(-4, 1, -2)), gives("FloorMod", nil, x, y, i32(1, 0, -1)),
		gives("Pow", nil, y, integer(3), i32(8, 8, -27)), gives("Abs", nil, x, i32(7, 2, 5)),
		refuses("Div", nil, x, integer(0)), refuses("Mod", nil, x, i32(1, 0, 1)), refuses("Pow", nil, x, y), refuses("Add", nil, x, i32(1, 2)),
		gives("FloorDiv", nil, halves(1), halves(0.1), halves(10)),
		gives("BitwiseAnd", nil, i32(6), i32(3), i32(2)), gives("BitwiseOr", nil, i32(6), i32(3), i32(7)),
		gives("BitwiseXor", nil, i32(6), i32(3), i32(5)), gives("Invert", nil, i32(6), i32(-7)),
		gives("LeftShift", nil, integer(1), i32(-1, 3, 99), i32(1, 8, math.MinInt32)), gives("RightShift", nil, i32(-8), i32(2), i32(-2)),
		gives("PopulationCount", nil, tensor.Vector[int8](-1, 5), tensor.Vector[uint8](8, 2)),
		gives("Less", nil, x, y, bools(true, false, false)), gives("LessEqual", nil, x, y, bools(true, true, false)),
		gives("Greater", nil, x, y, bools(false, false, true)), gives("GreaterEqual", nil, x, y, bools(false, true, true)),
		gives("Equal", nil, tensor.Vector("a", "b"), tensor.Scalar("b"), bools(false, true)), gives("NotEqual", nil, f32(nan, 1), f32(nan, 1), bools(true, false)),
		gives("NotEqual", attrs{"incompatible_shape_error": false}, x, i32(1, 2), tensor.Scalar(true)),
		gives("ApproximateEqual", attrs{"tolerance": float32(0.1)}, f32(1, 1), f32(1.05, 1.2), bools(true, false)),
		gives("Add", nil, tensor.Vector("a", "b"), tensor.Scalar("c"), tensor.Vector("ac", "bc")),
		gives("LogicalAnd", nil, bools(true, false), bools(true), bools(true, false)), gives("LogicalOr", nil, bools(true, false), bools(false), bools(true, false)),
		gives("LogicalNot", nil, bools(true, false), bools(false, true)),
		gives("IsNan", nil, f32(nan, inf), bools(true, false)), gives("IsInf", nil, f32(nan, -inf), bools(false, true)),
		gives("IsFinite", nil, f32(nan, inf, 1), bools(false, false, true)),
		gives("NextAfter", nil, f32(1<<24), f32(inf), f32(1<<24+2)), gives("Betainc", nil, number(2), number(1), f32(0.5, 1), f32(0.25, 1)),
		gives("AddN", nil, x, y, y, i32(-3, 6, -1)), gives("AccumulateNV2", attrs{"shape": tensor.Ranked(3)}, x, x), refuses("AddN", nil, x, i32(1)),
		gives("ClipByValue", nil, x, integer(0), i32(9, 1, 9), i32(0, 1, 5)), refuses("ClipByValue", nil, x, i32(0), y),
		gives("Select", nil, bools(true, false), i32(1, 2, 3, 4).Reshape(2, 2), i32(5, 6, 7, 8).Reshape(2, 2), i32(1, 2, 7, 8).Reshape(2, 2)),
		gives("SelectV2", nil, bools(true, false), tensor.Of([]string{"a", "b"}, 2, 1), tensor.Scalar("z"), tensor.Of([]string{"a", "z", "b", "z"}, 2, 2)),
		refuses("Select", nil, bools(true, false), x, y),
		gives("Cross", nil, i32(1, 2, 3), i32(4, 5, 6), i32(-3, 6, -3)), refuses("Cross", nil, i32(1), i32(1)),
	)
}

func TestBroadcasting(t *testing.T) {
	h := optest.New(t, ops.Register)
	for _, shapes := range [][2]tensor.Shape{
		{{70001}, {70001}}, {{70001}, {}}, {{23335, 3}, {3}}, {{211, 333}, {333}}, {{211, 333}, {211, 1}}, {{41, 1, 43, 1}, {5, 1, 9}}, {{0, 3}, {3}},
	} {
		for range 2 {
			a, b := pattern(shapes[0]...), pattern(shapes[1]...)
			dims, _ := kernel.Broadcast(shapes[0], shapes[1])
			differences, least := make([]float32, dims.Len()), make([]float32, dims.Len())
			coordinates(dims, func(flat int, index []int) {
				x, y := *element(a, index), *element(b, index)
				differences[flat], least[flat] = x-y, min(x, y)
			})
			h.Check(gives("Sub", nil, a, b, tensor.Of(differences, dims...)),
				gives("SelectV2", nil, h.Do("Less", nil, a, b)[0], a, b, tensor.Of(least, dims...)))
			shapes[0], shapes[1] = shapes[1], shapes[0]
		}
	}
}

type counter int

func (counter) TypeName() string { return "counter" }

func (counter) ZerosLike(kernel.Walk) (tensor.Object, error) { return counter(0), nil }

func (c counter) Add(_ kernel.Walk, other tensor.Object) (tensor.Object, error) {
	return c + other.(counter), nil
}

func TestAddNSumsVariants(t *testing.T) {
	h := optest.New(t, ops.Register)
	two := tensor.Scalar[tensor.Object](counter(2))
	if got := tensor.Data[tensor.Object](h.Do("AddN", nil, two, two, two)[0])[0]; got != counter(6) {
		t.Errorf("got %v, want 6", got)
	}
	h.Check(refuses("AddN", nil, two, tensor.Scalar[tensor.Object](nil)))
}

func TestCast(t *testing.T) {
	h := optest.New(t, ops.Register)
	to := func(dtype tensor.DType) attrs { return attrs{"DstT": dtype} }
	for _, first := range tensor.DTypes() {
		for _, second := range tensor.DTypes() {
			if first.Size() > 0 && second.Size() > 0 {
				cast := h.Do("Cast", to(second), h.Do("Cast", to(first), i32(0, 1, 1, 0))[0])[0]
				h.Check(gives("Cast", to(tensor.Int32), cast, i32(0, 1, 1, 0)))
			}
		}
	}
	large := pattern(70001)
	h.Check(
		gives("Cast", to(tensor.Float32), h.Do("Cast", to(tensor.Float16), large)[0], large),
		gives("Cast", to(tensor.Int32), f32(-1.9, 2.9), i32(-1, 2)), gives("Cast", to(tensor.Bool), f32(nan, 0.1, 0), bools(true, true, false)),
		gives("Cast", to(tensor.BFloat16), f32(259), tensor.Vector(tensor.ToBHalf(260))),
		gives("Cast", attrs{"DstT": tensor.BFloat16, "Truncate": true}, f32(259), tensor.Vector(tensor.ToBHalf(258))),
		optest.Case{Op: "Cast", Attrs: to(tensor.String), In: ts{f32(1)}, Code: status.Unimplemented})
}

func TestRanges(t *testing.T) {
	long := tensor.Scalar[int64]
	optest.New(t, ops.Register).Check(
		gives("Range", nil, integer(7), integer(0), integer(-3), i32(7, 4, 1)), gives("Range", nil, number(0), number(1), number(0.4), f32(0, 0.4, 0.8)),
		gives("Range", nil, long(math.MinInt64), long(math.MaxInt64), long(math.MaxInt64), i64(math.MinInt64, -1, math.MaxInt64-1)),
		refuses("Range", nil, integer(0), integer(1), integer(0)), refuses("Range", nil, number(0), number(inf), number(1)),
		gives("LinSpace", nil, number(1), number(2), integer(3), f32(1, 1.5, 2)), gives("LinSpace", nil, number(1), number(2), integer(1), f32(1)),
		gives("Bucketize", attrs{"boundaries": []float32{0, 10}}, i64(-1, 0, 10), i32(0, 1, 2)),
		gives("HistogramFixedWidth", nil, f32(-9, 1, 2, 99), f32(0, 6), integer(3), i32(2, 1, 1)),
		refuses("HistogramFixedWidth", nil, f32(nan), f32(0, 6), integer(3)))
}
