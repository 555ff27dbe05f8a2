package special

import (
	"math"
	"math/cmplx"
)

// The inverse functions follow Kahan's "Branch cuts for complex elementary functions".
// Unlike those of math/cmplx, they keep their accuracy for large and for small arguments.

// Log1p returns log(1+z), accurately for small z.
func Log1p(z complex128) complex128 {
	if x, y := real(z), imag(z); math.Abs(x) < 0.5 && math.Abs(y) < 0.5 {
		return complex(math.Log1p(x*(2+x)+y*y)/2, math.Atan2(y, 1+x))
	}
	return cmplx.Log(complex(1+real(z), imag(z)))
}

// Expm1 returns exp(z)-1, accurately for small z.
func Expm1(z complex128) complex128 {
	growth, half := math.Expm1(real(z)), math.Sin(imag(z)/2)
	return complex(growth-2*(growth+1)*half*half, (growth+1)*math.Sin(imag(z)))
}

func timesI(z complex128) complex128 { return complex(-imag(z), real(z)) }

func overI(z complex128) complex128 { return complex(imag(z), -real(z)) }

// sqrt is the principal root, with the sign of a zero imaginary part choosing the side of the cut.
func sqrt(x, y float64) (re, im float64) {
	root := cmplx.Sqrt(complex(x, y))
	return real(root), math.Copysign(imag(root), y)
}

// Asin returns the inverse sine.
func Asin(z complex128) complex128 {
	if cmplx.IsInf(z) {
		return cmplx.Asin(z)
	}
	a, b := sqrt(1-real(z), -imag(z))
	c, d := sqrt(1+real(z), imag(z))
	return complex(math.Atan2(real(z), a*c-b*d), math.Asinh(a*d-b*c))
}

// Acos returns the inverse cosine.
func Acos(z complex128) complex128 {
	if cmplx.IsInf(z) {
		return cmplx.Acos(z)
	}
	a, b := sqrt(1-real(z), -imag(z))
	c, d := sqrt(1+real(z), imag(z))
	return complex(2*math.Atan2(a, c), math.Asinh(c*b-d*a))
}

// Asinh returns the inverse hyperbolic sine.
func Asinh(z complex128) complex128 { return overI(Asin(timesI(z))) }

// Acosh returns the inverse hyperbolic cosine.
func Acosh(z complex128) complex128 {
	w := Acos(z)
	return complex(math.Abs(imag(w)), math.Copysign(real(w), imag(z)))
}

// Atanh returns the inverse hyperbolic tangent.
func Atanh(z complex128) complex128 {
	x, y := math.Abs(real(z)), imag(z)
	if size := cmplx.Abs(z); size > 1/epsilon {
		return complex(real(1/z), math.Copysign(math.Pi/2, y))
	}
	return complex(math.Copysign(math.Log1p(4*x/((1-x)*(1-x)+y*y))/4, real(z)), math.Atan2(2*y, (1-x)*(1+x)-y*y)/2)
}

// Atan returns the inverse tangent.
func Atan(z complex128) complex128 { return overI(Atanh(timesI(z))) }

// Tanh returns the hyperbolic tangent, without overflow for a large real part.
func Tanh(z complex128) complex128 {
	if x := real(z); math.Abs(x) > 40 && !cmplx.IsInf(z) {
		return complex(math.Copysign(1, x), 2*math.Sin(2*imag(z))*math.Exp(-2*math.Abs(x)))
	}
	if cmplx.IsInf(z) || cmplx.IsNaN(z) {
		return cmplx.Tanh(z)
	}
	return cmplx.Sinh(z) / cmplx.Cosh(z)
}

// Tan returns the tangent, without overflow for a large imaginary part.
func Tan(z complex128) complex128 { return overI(Tanh(timesI(z))) }
