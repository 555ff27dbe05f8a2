// Package special holds the special functions of TensorFlow's ops, in float64.
// Outside its domain a function gives what TensorFlow gives, usually NaN, and never panics.
package special

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

const (
	epsilon    = 0x1p-53
	eulerGamma = 0.57721566490153286060651209008240243
	// maxTerms bounds a series whose length depends on its arguments.
	maxTerms = 20000
)

func isInteger(x float64) bool { return x == math.Floor(x) }

// Exp is math.Exp, which on some processors overflows a little early.
func Exp(x float64) float64 {
	if x > 709 {
		return math.Exp(x-1) * math.E
	}
	return math.Exp(x)
}

// Lgamma returns the logarithm of the magnitude of the gamma function.
func Lgamma(x float64) float64 {
	if math.IsInf(x, -1) {
		return math.Inf(1)
	}
	y, _ := math.Lgamma(x)
	return y
}

// Digamma returns the derivative of Lgamma, and NaN at its poles.
func Digamma(x float64) float64 {
	if x <= 0 {
		if isInteger(x) {
			return math.NaN()
		}
		return Digamma(1-x) - math.Pi/math.Tan(math.Pi*(x-math.Round(x)))
	}
	sum := 0.0
	for ; x < 12; x++ {
		sum += 1 / x
	}
	r := 1 / (x * x)
	series := r * (1./12 - r*(1./120-r*(1./252-r*(1./240-r*(1./132-r*(691./32760-r/12))))))
	return math.Log(x) - 0.5/x - series - sum
}

// Zeta returns the Hurwitz zeta function, the sum of (q+n)^-x over n ≥ 0.
func Zeta(x, q float64) float64 {
	even := isInteger(x / 2)
	switch {
	case x == 1, x > 1 && q <= 0 && isInteger(q) && even:
		return math.Inf(1)
	case !(x > 1), math.IsNaN(q), q <= 0 && (isInteger(q) || !isInteger(x)):
		return math.NaN()
	case q > 1 && math.Pow(q, -x) == 0 && x > 2:
		return 0
	case q < -100: // sum the negative terms as a difference of two tails, not one by one
		fraction := q - math.Floor(q)
		negatives := Zeta(x, 1-fraction) - Zeta(x, 1-q)
		if !even {
			negatives = -negatives
		}
		return Zeta(x, fraction) + negatives
	}
	return mathext.Zeta(x, q)
}

// Polygamma returns the nth derivative of Digamma.
func Polygamma(n, x float64) float64 {
	switch {
	case n < 0 || !isInteger(n):
		return math.NaN()
	case n == 0:
		return Digamma(x)
	}
	return math.Pow(-1, n+1) * math.Gamma(n+1) * Zeta(n+1, x)
}

// Igamma returns the regularized lower incomplete gamma function P(a, x).
func Igamma(a, x float64) float64 {
	switch {
	case x == 0:
		return 0
	case !(a > 0 && x > 0):
		return math.NaN()
	case math.IsInf(a, 1):
		return 0
	case math.IsInf(x, 1):
		return 1
	}
	return mathext.GammaIncReg(a, x)
}

// Igammac returns 1 - Igamma(a, x).
func Igammac(a, x float64) float64 {
	switch {
	case !(a > 0 && x >= 0):
		return math.NaN()
	case math.IsInf(x, 1):
		return 0
	case math.IsInf(a, 1):
		return 1
	}
	return mathext.GammaIncRegComp(a, x)
}

// flatInA reports whether Igamma is at one of its limits, 0 and 1.
func flatInA(a, x float64) bool { return x == 0 || a > 0 && x > 0 && math.IsInf(max(a, x), 1) }

// IgammaGradA returns the derivative of Igamma with respect to a.
func IgammaGradA(a, x float64) float64 {
	if flatInA(a, x) {
		return 0
	}
	return -GammaSampleGrad(a, x) * math.Exp((a-1)*math.Log(x)-x-Lgamma(a))
}

// GammaSampleGrad returns how a sample x of Gamma(a, 1) moves with a when its quantile is held:
// minus IgammaGradA over the density.
func GammaSampleGrad(a, x float64) float64 {
	switch {
	case flatInA(a, x):
		return 0
	case !(a > 0 && x > 0):
		return math.NaN()
	}
	// A tiny imaginary step in a carries the derivative through the sums, with no cancellation.
	step := 1e-20 * min(a, 1)
	var ratio complex128
	if x > 1 && x > a {
		ratio = upperOverDensity(complex(a, step), complex(x, 0))
	} else {
		ratio = -lowerOverDensity(complex(a, step), complex(x, 0))
	}
	return imag(ratio)/step + real(ratio)*(math.Log(x)-Digamma(a))
}

// lowerOverDensity sums the power series of P(a, x) divided by the gamma density.
func lowerOverDensity(a, x complex128) (sum complex128) {
	term := complex(1, 0)
	for n := 0.0; n < maxTerms && real(term) > epsilon/64*real(sum); n++ {
		term *= x / (a + complex(n, 0))
		sum += term
	}
	return sum
}

// upperOverDensity evaluates Legendre's continued fraction for 1 - P(a, x), divided by the gamma density.
func upperOverDensity(a, x complex128) complex128 {
	var tail complex128
	for depth := min(120+4*math.Floor(math.Sqrt(real(a))), maxTerms); depth > 0; depth-- {
		n := complex(depth, 0)
		tail = n * (n - a) / (x + 2*n + 1 - a - tail)
	}
	return x / (x + 1 - a - tail)
}

// Betainc returns the regularized incomplete beta function.
func Betainc(a, b, x float64) float64 {
	switch {
	case a <= 0, b <= 0, !(x >= 0 && x <= 1):
		return math.NaN()
	case x == 0 || x == 1:
		return x
	case !(a+b < math.Inf(1)):
		return math.NaN()
	}
	return mathext.RegIncBeta(a, b, x)
}

// Ndtri returns the quantile of the standard normal distribution.
func Ndtri(p float64) float64 {
	if !(p >= 0 && p <= 1) {
		return math.NaN()
	}
	return mathext.NormalQuantile(p)
}
