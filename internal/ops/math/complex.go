package math

import (
	"math"
	"math/cmplx"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/special"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func complexFunctions() []named[func(complex128) complex128] {
	reciprocal := func(z complex128) complex128 { return complexQuotient(1, z) }
	return []named[func(complex128) complex128]{
		{"Conj", cmplx.Conj}, {"Inv", reciprocal}, {"Reciprocal", reciprocal},
		{"Sqrt", cmplx.Sqrt}, {"Rsqrt", func(z complex128) complex128 { return 1 / cmplx.Sqrt(z) }},
		{"Exp", cmplx.Exp}, {"Expm1", special.Expm1}, {"Log", cmplx.Log}, {"Log1p", special.Log1p},
		{"Sin", cmplx.Sin}, {"Cos", cmplx.Cos}, {"Tan", special.Tan},
		{"Asin", special.Asin}, {"Acos", special.Acos}, {"Atan", special.Atan},
		{"Sinh", cmplx.Sinh}, {"Cosh", cmplx.Cosh}, {"Tanh", special.Tanh},
		{"Asinh", special.Asinh}, {"Acosh", special.Acosh}, {"Atanh", special.Atanh},
		{"Sigmoid", func(z complex128) complex128 { return 1 / (1 + cmplx.Exp(-z)) }},
		{"Sign", func(z complex128) complex128 {
			size := cmplx.Abs(z)
			return unlessZero(z, complex(real(z)/size, imag(z)/size))
		}},
	}
}

func complexUnaryOps[F tensor.Float, T tensor.Complex]() []kernel.Op {
	var ops []kernel.Op
	for _, function := range complexFunctions() {
		f := function.f
		ops = append(ops, unaryFunc(function.name, func(z T) T { return T(f(complex128(z))) }))
	}
	return append(ops,
		matchingPrecision(unaryFunc("Real", func(z T) F { return F(real(complex128(z))) })),
		matchingPrecision(unaryFunc("Imag", func(z T) F { return F(imag(complex128(z))) })),
		matchingPrecision(unaryFunc("Angle", func(z T) F { return F(cmplx.Phase(complex128(z))) })),
		matchingPrecision(unaryFunc("ComplexAbs", func(z T) F { return F(cmplx.Abs(complex128(z))) })))
}

// matchingPrecision makes an op between real and complex numbers refuse types of different precision.
func matchingPrecision(op kernel.Op) kernel.Op {
	run := op.Run
	op.Run, op.New = nil, func(n *kernel.Node) (kernel.Kernel, error) {
		double := func(dtype tensor.DType) bool { return dtype == tensor.Float64 || dtype == tensor.Complex128 }
		if double(n.InTypes[0]) != double(n.OutTypes[0]) {
			return nil, status.Invalidf("an input of type %v cannot give an output of type %v", n.InTypes[0], n.OutTypes[0])
		}
		return run, nil
	}
	return op
}

func complexPairFunctions() []named[func(x, y complex128) complex128] {
	return []named[func(x, y complex128) complex128]{
		{"Pow", complexPow}, {"Div", complexQuotient}, {"RealDiv", complexQuotient},
		{"Xdivy", func(x, y complex128) complex128 { return unlessZero(x, complexQuotient(x, y)) }},
		{"SquaredDifference", func(x, y complex128) complex128 { return cmplx.Conj(x-y) * (x - y) }},
		{"DivNoNan", func(x, y complex128) complex128 { return unlessZero(y, unlessZero(x*cmplx.Conj(y), x/y)) }},
		{"Xlogy", func(x, y complex128) complex128 { return unlessZero(x, x*cmplx.Log(y)) }},
		{"Xlog1py", func(x, y complex128) complex128 { return unlessZero(x, x*special.Log1p(y)) }},
	}
}

// complexQuotient is NaN for a zero divisor, where Go's is infinite.
func complexQuotient(x, y complex128) complex128 {
	if y == 0 {
		return cmplx.NaN()
	}
	return x / y
}

// complexPow is cmplx.Pow, which panics on some NaN powers of zero.
func complexPow(x, y complex128) complex128 {
	if x == 0 && math.IsNaN(real(y)) {
		return cmplx.NaN()
	}
	return cmplx.Pow(x, y)
}

func complexBinaryOps[F tensor.Float, T tensor.Complex]() []kernel.Op {
	partwise := func(f func(x, y float64) float64) binaryLoop[T, T] {
		return pairwise(func(x, y T) T {
			a, b := complex128(x), complex128(y)
			return T(complex(f(real(a), real(b)), f(imag(a), imag(b))))
		})
	}
	ops := append(gradOps(func(z T) T { return T(cmplx.Conj(complex128(z))) }), clipOp(partwise(math.Max), partwise(math.Min)))
	for _, function := range complexPairFunctions() {
		f := function.f
		ops = append(ops, binaryFunc(function.name, func(x, y T) T { return T(f(complex128(x), complex128(y))) }))
	}
	return append(ops, keyedBy("Tout", matchingPrecision(binaryFunc("Complex", func(x, y F) T { return T(complex(float64(x), float64(y))) })))...)
}

// conjugated returns a complex tensor's conjugate, and any other tensor itself.
func conjugated(t *tensor.Tensor) *tensor.Tensor {
	switch t.DType() {
	case tensor.Complex64:
		return conjugatedAs[complex64](t)
	case tensor.Complex128:
		return conjugatedAs[complex128](t)
	}
	return t
}

func conjugatedAs[T tensor.Complex](t *tensor.Tensor) *tensor.Tensor {
	t = t.Clone()
	values := tensor.Data[T](t)
	for i, z := range values {
		values[i] = T(cmplx.Conj(complex128(z)))
	}
	return t
}
