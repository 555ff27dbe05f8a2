package main

import "math"

// The polynomials are minimax fits for relative error, lowest power first.
var (
	// (exp(r)-1-r)/r² for |r| ≤ ln(2)/2, good to 1.1e-7 and to 1.4e-8.
	expQuick   = []float64{0.499992281, 0.166671172, 0.041890651, 0.00831242371}
	expPrecise = []float64{0.49999997, 0.166665465, 0.0416674353, 0.00836627744, 0.00138707238}
	// erf(x)/x as a function of x², for |x| ≤ 1.
	erfSmall = []float64{1.12837911, -0.376122206, 0.112789981, -0.0266622603, 0.00482488796, -0.000482092408, -2.66679926e-05}
	// Φ(-a)·exp(a²/2)/t as a function of t = 1/(1+tailScale·a), for 0 ≤ a ≤ tailEnd.
	tailPoly = []float64{0.12466529, 0.124860696, 0.109923624, 0.10461884, -0.00312136393, 0.138911098, -0.135002539, 0.0351444557}
	// (log(1+f)-f)/f² for 1+f between √½ and √2.
	logPoly = []float64{-0.499999911, 0.333339512, -0.250017941, 0.199620545, -0.165696934, 0.149174452, -0.143128365, 0.0874257162}
)

const (
	tailScale, tailEnd = 0.3125, 13.27
	// ln2High has so few bits that its product with an exponent is exact.
	ln2High = 0.693359375
	ln2Low  = math.Ln2 - ln2High
	// Adding rounder leaves the nearest integer, with the exponent's bias, in the low bits.
	rounder      = 3<<22 + 127
	mantissaBits = 23
	signBit      = 1 << 31
	// At expFloor, the power of two that reduce finds is zero; at expCeiling, infinite.
	expFloor, expCeiling = -88, 89
)

func (b *builder) abs(x vec) vec { return b.apply(opVAnd, x, b.bits(signBit-1)) }

// withSign gives magnitude the sign of x.
func (b *builder) withSign(magnitude, x vec) vec {
	return b.apply(opVOr, magnitude, b.apply(opVAnd, x, b.bits(signBit)))
}

func (b *builder) bounded(x vec, lo, hi float64) vec {
	return b.atMost(b.atLeast(x, b.float(lo)), b.float(hi))
}

func (b *builder) polynomial(x vec, coefficients []float64) vec {
	p := b.float(coefficients[len(coefficients)-1])
	for i := len(coefficients) - 2; i >= 0; i-- {
		p = b.fma(p, x, b.float(coefficients[i]))
	}
	return p
}

// reduce splits exp(sign·x) into 2ⁿ·exp(sign·r). It returns n plus rounder, and r.
func (b *builder) reduce(x vec, sign float64) (biased, r vec) {
	biased = b.fma(x, b.float(sign*math.Log2E), b.float(rounder))
	n := b.sub(biased, b.float(rounder))
	r = b.fnma(n, b.float(sign*ln2High), x)
	return biased, b.fnma(n, b.float(sign*ln2Low), r)
}

func (b *builder) powerOfTwo(biased vec) vec { return b.applyImm(opVShiftLeft, biased, mantissaBits) }

// nearOne returns exp(sign·r) for a reduced r.
func (b *builder) nearOne(r vec, sign float64, fit []float64) vec {
	coefficients := append([]float64{1, 1}, fit...)
	for i := 1; i < len(coefficients); i += 2 {
		coefficients[i] *= sign
	}
	return b.polynomial(r, coefficients)
}

// exp scales in two halves, so that results overflow and underflow where they should.
func (b *builder) exp(x vec) vec {
	biased, r := b.reduce(b.bounded(x, -104, expCeiling), 1)
	p := b.nearOne(r, 1, expPrecise)
	twice := b.apply(opVIntSub, biased, b.bits(math.Float32bits(rounder)-2*127))
	half := b.applyImm(opVShiftRight, twice, 1)
	rest := b.apply(opVIntSub, twice, half)
	return b.mul(b.mul(p, b.powerOfTwo(half)), b.powerOfTwo(rest))
}

// expNonPositive is exp for x ≤ 0.
func (b *builder) expNonPositive(x vec) vec {
	biased, r := b.reduce(b.atLeast(x, b.float(expFloor)), 1)
	return b.mul(b.nearOne(r, 1, expQuick), b.powerOfTwo(biased))
}

// logistic returns numerator / (1 + exp(-x)).
func (b *builder) logistic(x vec, numerator source) vec {
	biased, r := b.reduce(b.bounded(x, -expCeiling, -expFloor), -1)
	denominator := b.fma(b.nearOne(r, -1, expQuick), b.powerOfTwo(biased), b.float(1))
	return b.div(numerator(), denominator)
}

func (b *builder) sigmoid(x vec) vec { return b.logistic(x, func() vec { return b.float(1) }) }

// A source loads a value. Loading it twice frees registers for a larger group.
type source func() vec

func (b *builder) swish(load source) vec { return b.logistic(load(), load) }

func (b *builder) geluTanh(load source) vec {
	x, scale := load(), 2*math.Sqrt(2/math.Pi)
	return b.logistic(b.mul(b.polynomial(b.mul(x, x), []float64{scale, scale * 0.044715}), x), load)
}

func (b *builder) hardSwish(x vec) vec {
	gate := b.bounded(b.add(x, b.float(3)), 0, 6)
	return b.mul(b.mul(gate, b.float(1.0/6)), x)
}

// tanh is e/(e+2) with e = exp(2|x|)-1, which is found without cancellation.
func (b *builder) tanh(x vec) vec {
	a := b.atMost(b.abs(x), b.float(10))
	biased, r := b.reduce(b.add(a, a), 1)
	small := b.fma(b.mul(b.polynomial(r, expPrecise), r), r, r)
	scale := b.powerOfTwo(biased)
	e := b.fma(small, scale, b.sub(scale, b.float(1)))
	return b.withSign(b.div(e, b.add(e, b.float(2))), x)
}

// normalTail returns the probability that a standard normal exceeds a, which is in [0, tailEnd].
func (b *builder) normalTail(a vec) vec {
	half := b.mul(a, b.float(-0.5))
	biased := b.fma(b.mul(half, a), b.float(math.Log2E), b.float(rounder))
	n := b.sub(biased, b.float(rounder))
	// The square goes into the reduction unrounded.
	r := b.fma(half, a, b.mul(n, b.float(-ln2High)))
	r = b.fnma(n, b.float(ln2Low), r)
	density := b.mul(b.nearOne(r, 1, expQuick), b.powerOfTwo(biased))
	t := b.fma(a, b.float(tailScale), b.float(1))
	t = b.div(b.float(1), t)
	return b.mul(b.mul(density, t), b.polynomial(t, tailPoly))
}

func (b *builder) geluErf(load source) vec {
	a := b.atMost(b.abs(load()), b.float(tailEnd))
	return b.fnma(b.normalTail(a), a, b.atLeast(load(), b.float(0)))
}

func (b *builder) erf(x vec) vec {
	a := b.atMost(b.mul(b.abs(x), b.float(math.Sqrt2)), b.float(6))
	large := b.withSign(b.fnma(b.normalTail(a), b.float(2), b.float(1)), x)
	square := b.mul(x, x)
	small := b.mul(b.polynomial(square, erfSmall), x)
	return b.apply(opVSelectLess, square, b.float(1), small, large)
}

func (b *builder) log(x vec) vec {
	const smallestNormal = 0x1p-126
	normal := b.apply(opVSelectLess, x, b.float(smallestNormal), b.mul(x, b.float(1<<mantissaBits)), x)
	// Taking away the bits of √½ leaves the exponent that brings x between √½ and √2.
	exponent := b.applyImm(opVShiftRight, b.apply(opVIntSub, normal, b.float(math.Sqrt2/2)), mantissaBits)
	f := b.sub(b.apply(opVIntSub, normal, b.powerOfTwo(exponent)), b.float(1))
	n := b.apply(opVIntToFloat, exponent)
	n = b.apply(opVSelectLess, x, b.float(smallestNormal), b.sub(n, b.float(mantissaBits)), n)
	y := b.fma(b.mul(b.polynomial(f, logPoly), f), f, b.mul(n, b.float(ln2Low)))
	y = b.fma(n, b.float(ln2High), b.add(y, f))
	y = b.apply(opVSelectLess, x, b.float(math.Inf(1)), y, x)
	y = b.apply(opVSelectLess, x, b.float(0), b.bits(0x7fc00000), y)
	return b.apply(opVSelectEqual, x, b.float(0), b.float(math.Inf(-1)), y)
}
