package cpu

import (
	"fmt"
	"math"
	"slices"
	"testing"
)

const (
	ulp            = 0x1p-23
	smallestNormal = 0x1p-126
)

var specials = []float32{0, float32(math.Copysign(0, -1)), 1, -1, 2.5, -3, inf, -inf, nan, math.MaxFloat32, -math.MaxFloat32}

// wholeRange samples every binade, and more densely where functions bend.
func wholeRange() []float32 {
	xs := slices.Clone(specials)
	for bits := uint64(1); bits < 1<<32; bits += 214_741 {
		xs = append(xs, math.Float32frombits(uint32(bits)))
	}
	for x := float32(-110); x < 110; x += 0.0173 {
		xs = append(xs, x, x/16, 1+x/200)
	}
	return append(xs, 88.72, 88.73)
}

func TestFunctionsOverTheWholeRange(t *testing.T) {
	type function struct {
		run  func(dst, src []float32)
		want func(float64) float64
		ulps float64
		// Below this size, the error allowed stops shrinking with the result.
		floor float64
	}
	const flushed = 2 * smallestNormal / ulp
	activation := func(a Activation, ulps, floor float64) function {
		return function{func(dst, src []float32) { Activate(dst, src, a) }, func(x float64) float64 {
			if a.Kind == ActGeluErf && math.IsInf(x, -1) {
				return 0
			}
			return activate(a, x)
		}, ulps, floor}
	}
	cases := map[string]function{
		"exp":       {Exp, math.Exp, 1, flushed},
		"log":       {Log, math.Log, 1.5, 0},
		"erf":       {Erf, math.Erf, 2, flushed},
		"tanh":      {Tanh, math.Tanh, 2, flushed},
		"sigmoid":   {Sigmoid, func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }, 2.5, flushed},
		"sqrt":      {Sqrt, math.Sqrt, 0, 0},
		"rsqrt":     {Rsqrt, func(x float64) float64 { return 1 / math.Sqrt(x) }, 1, 0},
		"neg":       {Neg, func(x float64) float64 { return -x }, 0, 0},
		"abs":       {Abs, math.Abs, 0, 0},
		"identity":  activation(Activation{}, 0, 0),
		"relu":      activation(Relu(), 0, 0),
		"relu6":     activation(Relu6(), 0, 0),
		"leaky":     activation(Activation{Kind: ActLeakyRelu, Alpha: 0.3}, 1, flushed),
		"swish":     activation(Activation{Kind: ActSwish}, 2.5, 100*flushed),
		"hardSwish": activation(Activation{Kind: ActHardSwish}, 2, flushed),
		"geluErf":   activation(Activation{Kind: ActGeluErf}, 6, flushed),
		"geluTanh":  activation(Activation{Kind: ActGeluTanh}, 3, 0.1),
	}
	xs := wholeRange()
	eachISA(t, func(f *fixture) {
		for name, c := range cases {
			got := f.clone(xs)
			c.run(got, got)
			for i, x := range xs {
				if want := c.want(float64(x)); !within(got[i], want, c.ulps*ulp, c.floor) {
					f.Fatalf("%s(%g) is %g, want %g", name, x, got[i], want)
				}
			}
		}
	})
}

func TestBinary(t *testing.T) {
	definitions := map[BinaryOp]func(a, b float32) float32{
		OpAdd: func(a, b float32) float32 { return a + b }, OpSub: func(a, b float32) float32 { return a - b },
		OpMul: func(a, b float32) float32 { return a * b }, OpDiv: func(a, b float32) float32 { return a / b },
		OpMin: func(a, b float32) float32 { return min(a, b) }, OpMax: func(a, b float32) float32 { return max(a, b) },
		OpSquaredDiff: func(a, b float32) float32 { return (a - b) * (a - b) },
	}
	eachISA(t, func(f *fixture) {
		got := f.floats(len(specials))
		for op, of := range definitions {
			for _, x := range specials {
				var right, left []float64
				for _, y := range specials {
					right, left = append(right, float64(of(y, x))), append(left, float64(of(x, y)))
				}
				what := fmt.Sprint("op ", op, " with ", x)
				Binary(op, got, specials, slices.Repeat([]float32{x}, len(got)))
				f.near(what, got, right, ulp, smallestNormal/ulp)
				BinaryScalar(op, got, specials, x)
				f.near(what, got, right, ulp, smallestNormal/ulp)
				ScalarBinary(op, got, x, specials)
				f.near(what, got, left, ulp, smallestNormal/ulp)
			}
		}
	})
}

func TestReductions(t *testing.T) {
	eachISA(t, func(f *fixture) {
		for _, n := range []int{0, 1, 7, 100, 40_001} {
			a, b := f.floats(n), f.floats(n)
			want, axpy := []float64{0, 0, math.Inf(-1), math.Inf(1)}, widen(b)
			for i, x := range widen(a) {
				want = []float64{want[0] + x, want[1] + x*float64(b[i]), max(want[2], x), min(want[3], x)}
				axpy[i] += 3 * x
			}
			f.near(n, []float32{Sum(a), Dot(a, b), MaxOf(a), MinOf(a)}, want, 4*ulp, typical(n))
			Axpy(b, 3, a)
			f.near(n, b, axpy, ulp, 4)
			for range min(n, 20) {
				spoilt := slices.Clone(a)
				spoilt[f.IntN(n)] = nan
				f.near(n, []float32{Sum(spoilt), MaxOf(spoilt), MinOf(spoilt)}, widen([]float32{nan, nan, nan}), 0, 0)
			}
		}
	})
}

// eachMatrix runs a test on shapes that are empty, narrow, odd, and too long for one call.
func eachMatrix(t *testing.T, test func(f *fixture, rows, cols int)) {
	eachISA(t, func(f *fixture) {
		for _, size := range [][2]int{{0, 3}, {1, 1}, {5, 2}, {203, 3}, {64, 10}, {17, 33}, {70, 384}, {2, 17_001}} {
			for range 3 {
				test(f, size[0], size[1])
			}
		}
	})
}

func TestMulAddRows(t *testing.T) {
	eachMatrix(t, func(f *fixture, rows, cols int) {
		x, scale, ep := f.floats(rows*cols), f.maybe(cols), Epilogue{Bias: f.maybe(cols), Act: f.activation()}
		want := finished(widen(x), cols, cols, scale, ep)
		MulAddRows(x, x, cols, scale, ep.Bias, ep.Act)
		f.near(cols, x, want, 4*ulp, 1)
	})
}

func TestColumnSumsAndTranspose(t *testing.T) {
	eachMatrix(t, func(f *fixture, rows, cols int) {
		x, sums, turned := f.floats(extent(rows, cols+1, cols)), f.floats(cols), f.floats(extent(cols, rows+2, rows))
		wantSums, wantTurned := make([]float64, cols), widen(turned)
		for i := range rows * cols {
			value := float64(x[i/cols*(cols+1)+i%cols])
			wantSums[i%cols] += value
			wantTurned[i%cols*(rows+2)+i/cols] = value
		}
		ColumnSums(sums, x, rows, cols+1)
		f.near(cols, sums, wantSums, 4*ulp, typical(rows))
		Transpose(turned, rows+2, x, cols+1, rows, cols)
		f.near(cols, turned, wantTurned, 0, 0)
	})
}

func TestTransposeKeepsEveryBit(t *testing.T) {
	eachISA(t, func(f *fixture) {
		const side = 19
		src, dst := make([]uint32, side*side), make([]uint32, side*side)
		for i := range src {
			src[i] = uint32(i) | uint32(i%2)*0x7f800000 // denormals and signalling NaNs
		}
		Transpose(dst, side, src, side, side, side)
		for i, want := range src {
			if got := dst[i%side*side+i/side]; got != want {
				f.Fatalf("element %d is %#x, want %#x", i, got, want)
			}
		}
	})
}

func naiveSoftmax(row []float64) []float64 {
	total, highest := 0.0, math.Inf(-1)
	for _, x := range row {
		highest = max(highest, x)
	}
	for i, x := range row {
		row[i] = math.Exp(x - highest)
		total += row[i]
	}
	for i := range row {
		row[i] /= total
	}
	return row
}

func TestSoftmax(t *testing.T) {
	eachMatrix(t, func(f *fixture, rows, cols int) {
		x := f.floats(rows * cols)
		BinaryScalar(OpAdd, x, x, float32(f.oneOf(-200, 0, 200)))
		if rows > 0 {
			x[0], x[len(x)-1] = -inf, []float32{nan, -1e9, x[0]}[f.IntN(3)]
		}
		want := widen(x)
		for row := range slices.Chunk(want, cols) {
			naiveSoftmax(row)
		}
		Softmax(x, x, cols)
		f.near(cols, x, want, 6*ulp, 1e-30)
	})
}

func TestLayerNorm(t *testing.T) {
	eachMatrix(t, func(f *fixture, rows, cols int) {
		x, residual, gamma, beta := f.floats(rows*cols), f.maybe(rows*cols), f.maybe(cols), f.maybe(cols)
		want := finished(widen(x), cols, cols, nil, Epilogue{Residual: residual})
		for row := range slices.Chunk(want, cols) {
			mean, square := 0.0, 0.0
			for _, v := range row {
				mean, square = mean+v/float64(cols), square+v*v/float64(cols)
			}
			for i, v := range row {
				row[i] = (v - mean) / math.Sqrt(square-mean*mean+0.125)
			}
		}
		LayerNorm(x, x, residual, cols, gamma, beta, 0.125)
		f.near(cols, x, finished(want, cols, cols, gamma, Epilogue{Bias: beta}), 8*ulp, 1)
	})
}

func TestLSTMGates(t *testing.T) {
	eachMatrix(t, func(f *fixture, rows, units int) {
		gates, cell, hidden := f.floats(rows*4*units), f.floats(rows*units), f.floats(rows*units)
		wantCell, wantHidden := widen(cell), widen(hidden)
		for i := range cell {
			gate := func(n int, kind ActKind) float64 {
				return activate(Activation{Kind: kind}, float64(gates[(i/units*4+n)*units+i%units]))
			}
			wantCell[i] = gate(1, ActSigmoid)*wantCell[i] + gate(0, ActSigmoid)*gate(2, ActTanh)
			wantHidden[i] = gate(3, ActSigmoid) * math.Tanh(wantCell[i])
		}
		LSTMGates(hidden, cell, gates, cell, units)
		f.near(units, cell, wantCell, 4*ulp, 1)
		f.near(units, hidden, wantHidden, 4*ulp, 1)
	})
}

func TestKernelsLeaveDenormalsEnabled(t *testing.T) {
	eachISA(t, func(f *fixture) {
		x := []float32{1, smallestNormal}
		Sigmoid(x[:1], x)
		if x[1] /= 4; math.Float32bits(x[1]) != 1<<21 {
			f.Errorf("Go's arithmetic flushed a denormal to %g", x[1])
		}
	})
}
