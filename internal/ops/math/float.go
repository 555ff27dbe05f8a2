package math

import (
	"math"
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/broadcast"
	"github.com/runnel-ml/runnel/internal/ops/internal/special"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// named is an op that a scalar function in double precision defines for every precision.
type named[F any] struct {
	name string
	f    F
}

func realFunctions() []named[func(float64) float64] {
	reciprocal := func(x float64) float64 { return 1 / x }
	// TensorFlow's Bessel functions J and Y are constant below their domain, and NaN at infinity.
	bessel := func(f func(float64) float64, from float64) func(float64) float64 {
		return func(x float64) float64 { x = max(x, from); return f(x) + x*0 }
	}
	return []named[func(float64) float64]{
		{"Abs", math.Abs}, {"Inv", reciprocal}, {"Reciprocal", reciprocal},
		{"Sqrt", math.Sqrt}, {"Rsqrt", func(x float64) float64 { return 1 / math.Sqrt(x) }},
		{"Exp", special.Exp}, {"Expm1", math.Expm1}, {"Log", math.Log}, {"Log1p", math.Log1p},
		{"Sin", math.Sin}, {"Cos", math.Cos}, {"Tan", math.Tan},
		{"Asin", math.Asin}, {"Acos", math.Acos}, {"Atan", math.Atan},
		{"Sinh", math.Sinh}, {"Cosh", math.Cosh}, {"Tanh", math.Tanh},
		{"Asinh", math.Asinh}, {"Acosh", math.Acosh}, {"Atanh", math.Atanh},
		{"Sigmoid", func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }},
		{"Erf", math.Erf}, {"Erfc", math.Erfc}, {"Erfinv", math.Erfinv}, {"Ndtri", special.Ndtri},
		{"Lgamma", special.Lgamma}, {"Digamma", special.Digamma},
		{"Dawsn", special.Dawson}, {"Expint", special.Expint}, {"Spence", special.Spence},
		{"FresnelCos", special.FresnelCos}, {"FresnelSin", special.FresnelSin},
		{"BesselJ0", bessel(math.J0, math.Inf(-1))}, {"BesselJ1", bessel(math.J1, math.Inf(-1))},
		{"BesselY0", bessel(math.Y0, 0)}, {"BesselY1", bessel(math.Y1, 0)},
		{"BesselI0e", func(x float64) float64 { return special.BesselIe(0, x) }},
		{"BesselI1e", func(x float64) float64 { return special.BesselIe(1, x) }},
		{"BesselK0e", func(x float64) float64 { return special.BesselKe(0, x) }},
		{"BesselK1e", func(x float64) float64 { return special.BesselKe(1, x) }},
		{"BesselI0", func(x float64) float64 { return special.BesselIe(0, x) * special.Exp(math.Abs(x)) }},
		{"BesselI1", func(x float64) float64 { return special.BesselIe(1, x) * special.Exp(math.Abs(x)) }},
		{"BesselK0", func(x float64) float64 { return special.BesselKe(0, x) * math.Exp(-x) }},
		{"BesselK1", func(x float64) float64 { return special.BesselKe(1, x) * math.Exp(-x) }},
	}
}

func floatUnaryOps[T tensor.Float]() []kernel.Op {
	round := func(dst, src []T) {
		for i, x := range src {
			dst[i] = T(math.RoundToEven(float64(x)))
		}
	}
	ops := []kernel.Op{
		unary("Round", round),
		unary("Rint", round),
		unary("Floor", func(dst, src []T) {
			for i, x := range src {
				dst[i] = T(math.Floor(float64(x)))
			}
		}),
		unary("Ceil", func(dst, src []T) {
			for i, x := range src {
				dst[i] = T(math.Ceil(float64(x)))
			}
		}),
		unary("IsNan", func(dst []bool, src []T) { equal(dst, src, src, false) }),
		unaryFunc("IsInf", func(x T) bool { return math.IsInf(float64(x), 0) }),
		unaryFunc("IsFinite", func(x T) bool { return x*0 == 0 }),
	}
	for _, function := range realFunctions() {
		f := function.f
		ops = append(ops, unaryOfCost(function.name, costly, func(dst, src []T) {
			for i, x := range src {
				dst[i] = T(f(float64(x)))
			}
		}))
	}
	return ops
}

func realPairFunctions() []named[func(x, y float64) float64] {
	return []named[func(x, y float64) float64]{
		{"Pow", math.Pow}, {"Atan2", math.Atan2}, {"Mod", math.Mod}, {"TruncateMod", math.Mod},
		{"FloorMod", func(x, y float64) float64 { return towardDivisor(math.Mod(x, y), y) }},
		{"Xlogy", func(x, y float64) float64 { return unlessZero(x, x*math.Log(y)) }},
		{"Xlog1py", func(x, y float64) float64 { return unlessZero(x, x*math.Log1p(y)) }},
		{"Igamma", special.Igamma}, {"Igammac", special.Igammac}, {"IgammaGradA", special.IgammaGradA},
		{"RandomGammaGrad", special.GammaSampleGrad}, {"Zeta", special.Zeta}, {"Polygamma", special.Polygamma},
	}
}

// unlessZero returns value, or zero if the guard is zero, whatever value is.
func unlessZero[T tensor.Inexact](guard, value T) T {
	if guard == 0 {
		return 0
	}
	return value
}

func floatBinaryOps[T tensor.Float]() []kernel.Op {
	ops := append(gradOps(func(y T) T { return y }),
		binary("Div", divide[T]),
		binary("RealDiv", divide[T]),
		binaryFunc("Xdivy", func(x, y T) T { return unlessZero(x, x/y) }),
		binaryFunc("DivNoNan", func(x, y T) T { return unlessZero(y, x/y) }),
		binaryFunc("NextAfter", ifFloat32(math.Nextafter32, func(x, y T) T { return T(math.Nextafter(float64(x), float64(y))) })),
		roundedQuotient[T]("FloorDiv", math.Floor),
		roundedQuotient[T]("TruncateDiv", math.Trunc),
		kernel.Op{Name: "Betainc", Shape: scalarsOrSameShape, Run: betainc[T]},
		kernel.Op{Name: "ApproximateEqual", Shape: sameShapes, New: func(n *kernel.Node) (kernel.Kernel, error) {
			tolerance := T(n.Attr.Float("tolerance"))
			return binaryKernel(cheap, pairwise(func(x, y T) bool { return max(x-y, y-x) <= tolerance })), nil
		}})
	for _, function := range realPairFunctions() {
		f, cost := function.f, costly
		if strings.Contains(strings.ToLower(function.name), "gamma") {
			cost = iterative
		}
		ops = append(ops, kernel.Op{
			Name: function.name, Shape: broadcastShape,
			Run: binaryKernel(cost, pairwise(func(x, y T) T { return T(f(float64(x), float64(y))) })),
		})
	}
	return ops
}

// roundedQuotient is a division to a whole number. The quotient of 16-bit floats is
// first rounded to their precision, which may carry it up to the next whole number.
func roundedQuotient[T tensor.Float](name string, whole func(float64) float64) kernel.Op {
	return kernel.Op{Name: name, Shape: broadcastShape, New: func(n *kernel.Node) (kernel.Kernel, error) {
		dtype := n.Attr.Type("T")
		return binaryKernel(costly, pairwise(func(x, y T) T { return T(whole(float64(roundTo(dtype, x/y)))) })), nil
	}}
}

// roundTo rounds x to the precision of dtype, if that is a 16-bit float.
func roundTo[T tensor.Real](dtype tensor.DType, x T) T {
	switch dtype {
	case tensor.Float16:
		return T(tensor.ToHalf(float32(x)).Float32())
	case tensor.BFloat16:
		return T(tensor.ToBHalf(float32(x)).Float32())
	}
	return x
}

func betainc[T tensor.Float](c *kernel.Context) error {
	plan := broadcast.New(nil, c.OutShape(0), c.In(0).Shape(), c.In(1).Shape(), c.In(2).Shape())
	broadcast.Map3(plan, kernel.Out[T](c, 0), kernel.In[T](c, 0), kernel.In[T](c, 1), kernel.In[T](c, 2), func(a, b, x T) T {
		if c.Team.Cancelled() {
			return 0
		}
		return T(special.Betainc(float64(a), float64(b), float64(x)))
	})
	return nil
}

func inexactOps[T tensor.Inexact]() []kernel.Op {
	return []kernel.Op{
		binaryFunc("MulNoNan", func(x, y T) T { return unlessZero(y, x*y) }),
		gradOp("TanhGrad", func(dst, y, dy []T) {
			for i := range dst {
				dst[i] = dy[i] * (1 - y[i]*y[i])
			}
		}),
		gradOp("SigmoidGrad", func(dst, y, dy []T) {
			for i := range dst {
				dst[i] = dy[i] * y[i] * (1 - y[i])
			}
		}),
	}
}

// gradOps lists the gradients that conjugate the forward op's output y.
func gradOps[T tensor.Inexact](conj func(T) T) []kernel.Op {
	reciprocal := func(y, dy T) T { y = conj(y); return unlessZero(dy, -y*y*dy) }
	return []kernel.Op{
		gradOp("InvGrad", pairwise(reciprocal)),
		gradOp("ReciprocalGrad", pairwise(reciprocal)),
		gradOp("SqrtGrad", pairwise(func(y, dy T) T { return unlessZero(dy, 0.5*dy/conj(y)) })),
		gradOp("RsqrtGrad", pairwise(func(y, dy T) T { y = conj(y); return unlessZero(dy, -0.5*(dy*y)*(y*y)) })),
	}
}

// gradOp is the gradient of a unary op, from its output and the gradient of that.
//
//go:noinline
func gradOp[T any](name string, loop binaryLoop[T, T]) kernel.Op {
	return kernel.Op{Name: name, Shape: gradShape, Run: func(c *kernel.Context) error {
		y, dy, dst := kernel.In[T](c, 0), kernel.In[T](c, 1), kernel.Out[T](c, 0)
		c.Team.For(len(dst), 2*cheap, func(lo, hi int) { loop(dst[lo:hi], y[lo:hi], dy[lo:hi]) })
		return nil
	}}
}

func gradShape(s *kernel.Shapes) {
	if y, dy := s.Partial(0), s.Partial(1); y.Ranked && dy.Ranked {
		s.Merge("the numbers of elements of the two inputs", y.Dims.Len(), dy.Dims.Len())
	}
	kernel.Unchanged(s)
}
