package special

import (
	"math"
	"math/cmplx"

	"gonum.org/v1/gonum/mathext"
)

// sumSeries adds first, first*ratio(1), first*ratio(1)*ratio(2) and so on, until the terms no longer count.
func sumSeries(first float64, ratio func(k float64) float64) float64 {
	sum := first
	for k, term := 1.0, first; k < maxTerms && math.Abs(term) > epsilon*math.Abs(sum); k++ {
		term *= ratio(k)
		sum += term
	}
	return sum
}

// Dawson returns Dawson's integral.
func Dawson(x float64) float64 {
	square := x * x
	if square > 45 {
		return sumSeries(0.5/x, func(k float64) float64 { return (k - 0.5) / square })
	}
	return math.Exp(-square) * sumSeries(x, func(k float64) float64 { return square * (2*k - 1) / (k * (2*k + 1)) })
}

// Expint returns the exponential integral Ei(x), and NaN for negative x.
func Expint(x float64) float64 {
	switch {
	case x < 0:
		return math.NaN()
	case x > 45:
		return Exp(x) * sumSeries(1/x, func(k float64) float64 { return k / x })
	}
	return eulerGamma + math.Log(x) + sumSeries(x, func(k float64) float64 { return x * k / ((k + 1) * (k + 1)) })
}

// FresnelCos returns the integral of cos(πt²/2) from 0 to x.
func FresnelCos(x float64) float64 { return real(fresnel(x)) }

// FresnelSin returns the integral of sin(πt²/2) from 0 to x.
func FresnelSin(x float64) float64 { return imag(fresnel(x)) }

func fresnel(x float64) complex128 {
	phase := math.Pi / 2 * x * x
	switch {
	case x < 0:
		return -fresnel(-x)
	case x > 1/epsilon:
		return 0.5 + 0.5i
	case x < 2:
		return complex(
			sumSeries(x, func(k float64) float64 { return -phase * phase * (4*k - 3) / (2 * k * (2*k - 1) * (4*k + 1)) }),
			sumSeries(x*phase/3, func(k float64) float64 { return -phase * phase * (4*k - 1) / (2 * k * (2*k + 1) * (4*k + 3)) }))
	}
	// The integral is (1+i)/2 erf(z), and erfc has a continued fraction.
	z := complex(math.SqrtPi/2*x, -math.SqrtPi/2*x)
	fraction := z
	for k := 64.0; k > 0; k-- {
		fraction = z + complex(k/2, 0)/fraction
	}
	return (0.5 + 0.5i) * (1 - cmplx.Rect(1/math.SqrtPi, phase)/fraction)
}

// Spence returns the dilogarithm of 1-x, and NaN for negative or infinite x.
func Spence(x float64) float64 {
	if !(x >= 0) || math.IsInf(x, 1) {
		return math.NaN()
	}
	return real(mathext.Li2(complex(1-x, 0)))
}

// BesselIe returns the modified Bessel function of the first kind, of order 0 or 1, times exp(-|x|).
func BesselIe(order, x float64) float64 {
	size := math.Abs(x)
	if size > 25 {
		first := math.Pow(math.Copysign(1, x), order) / math.Sqrt(2*math.Pi*size)
		return sumSeries(first, func(k float64) float64 { return ((2*k-1)*(2*k-1) - 4*order) / (8 * k * size) })
	}
	return math.Exp(-size) * sumSeries(math.Pow(x/2, order), func(k float64) float64 { return x * x / (4 * k * (k + order)) })
}

// BesselKe returns the modified Bessel function of the second kind, of order 0 or 1, times exp(x).
// It is infinite unless x is positive.
func BesselKe(order, x float64) float64 {
	switch {
	case x <= 0:
		return math.Inf(1)
	case math.IsInf(x, 1):
		return 0
	case x < 1e-9 && order == 0:
		return (-math.Log(x/2) - eulerGamma) * (1 + x)
	case x < 1e-9:
		return 1/x + 1
	}
	// The trapezoid rule converges geometrically on the integral of exp(-x(cosh t - 1)) cosh(order t).
	step := min(0.2, 0.5/math.Sqrt(x))
	sum := 0.5
	for k, term := 1.0, 1.0; term > epsilon*sum; k++ {
		half := math.Sinh(k * step / 2)
		rise := 2 * half * half
		term = math.Exp(-x*rise) * (1 + order*rise)
		sum += term
	}
	return sum * step
}
