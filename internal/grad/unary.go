package grad

import "strings"

// pointwise defines a holomorphic or real function y of x, element by element.
func (t table) pointwise(ops string, r reads, back func(g, x, y val) val) {
	t.each(ops, r, func(c *call, g val) val { return back(g, c.in(0), c.out(0)) })
	// Such a Jacobian is diagonal, so it is its own transpose.
	t.shortcut(ops, func(c *call, tangents []val) []val {
		return []val{back(tangents[0].conj(), c.in(0), c.out(0)).conj()}
	})
}

// slope is pointwise for a function whose derivative is given.
func (t table) slope(ops string, r reads, derivative func(x, y val) val) {
	t.pointwise(ops, r, func(g, x, y val) val { return g.mul(derivative(x, y).conj()) })
}

// inverseSlope is pointwise for a function whose derivative is 1/divisor.
func (t table) inverseSlope(ops string, r reads, divisor func(x, y val) val) {
	t.pointwise(ops, r, func(g, x, y val) val { return g.div(divisor(x, y).conj()) })
}

// fusedSlope defines ops that each have a partner OpGrad(y, dy) = dy·h(y), given h's derivative.
// Some partners conjugate y first.
func (t table) fusedSlope(ops string, conjugates bool, dh func(y val) val) {
	asRead, asNotRead := val.itself, val.conj
	if conjugates {
		asRead, asNotRead = val.conj, val.itself
	}
	for op := range strings.FieldsSeq(ops) {
		partner := op + "Grad"
		t.pointwise(op, out0, func(g, _, y val) val { return asNotRead(y).apply(partner, g) })
		t.each(partner, inputs,
			func(c *call, g val) val { return asRead(g).mul(asNotRead(c.in(1).mul(dh(asRead(c.in(0)))))) },
			func(c *call, g val) val { return c.in(0).conj().apply(partner, g) })
	}
}

func unaryRules(t table) {
	t.pointwise("Neg", shapesOnly, func(g, _, _ val) val { return g.neg() })
	t.slope("Abs", in0, func(x, _ val) val { return x.apply("Sign") })
	t.slope("Square", in0, func(x, _ val) val { return x.times(2) })
	t.slope("Exp", out0, func(_, y val) val { return y })
	t.slope("Expm1", in0, func(x, _ val) val { return x.exp() })
	t.inverseSlope("Log", in0, func(x, _ val) val { return x })
	t.inverseSlope("Log1p", in0, func(x, _ val) val { return x.plus(1) })

	t.slope("Sin", in0, func(x, _ val) val { return x.apply("Cos") })
	t.slope("Cos", in0, func(x, _ val) val { return x.apply("Sin").neg() })
	t.slope("Tan", out0, func(_, y val) val { return y.square().plus(1) })
	t.slope("Sinh", in0, func(x, _ val) val { return x.apply("Cosh") })
	t.slope("Cosh", in0, func(x, _ val) val { return x.apply("Sinh") })
	t.slope("Asin", in0, func(x, _ val) val { return x.square().oneMinus().apply("Rsqrt") })
	t.slope("Acos", in0, func(x, _ val) val { return x.square().oneMinus().apply("Rsqrt").neg() })
	t.inverseSlope("Atan", in0, func(x, _ val) val { return x.square().plus(1) })
	t.inverseSlope("Asinh", out0, func(_, y val) val { return y.apply("Cosh") })
	t.inverseSlope("Acosh", out0, func(_, y val) val { return y.apply("Sinh") })
	t.inverseSlope("Atanh", in0, func(x, _ val) val { return x.square().oneMinus() })

	t.fusedSlope("Tanh", false, func(y val) val { return y.times(-2) })
	t.fusedSlope("Sigmoid", false, func(y val) val { return y.times(2).oneMinus() })
	t.fusedSlope("Inv Reciprocal", true, func(y val) val { return y.times(-2) })
	t.fusedSlope("Sqrt", true, func(y val) val { return y.number(-0.5).div(y.square()) })
	t.fusedSlope("Rsqrt", true, func(y val) val { return y.square().times(-1.5) })

	complexRules(t)
}

func complexRules(t table) {
	t.each("Cast Real", shapesOnly, func(c *call, g val) val { return g.castLike(c.in(0)) })
	t.each("Imag", shapesOnly, func(c *call, g val) val { return g.timesI(c.in(0)) })
	t.each("Conj", shapesOnly, func(_ *call, g val) val { return g.conj() })
	t.binary("Complex", shapesOnly,
		func(g, _, _, _ val) val { return g.part("Real") },
		func(g, _, _, _ val) val { return g.part("Imag") })
	t.each("ComplexAbs", in0|out0, func(c *call, g val) val { return g.divNoNaN(c.out(0)).castLike(c.in(0)).mul(c.in(0)) })
	t.each("Angle", in0, func(c *call, g val) val { return g.timesI(c.in(0)).div(c.in(0).conj()) })
	t.each("Sign", in0|out0, func(c *call, g val) val {
		x, y := c.in(0), c.out(0)
		if !x.dtype().IsComplex() {
			return x.zerosLike()
		}
		return g.sub(y.mul(g.mul(y.conj()).realPart())).divNoNaN(x.part("ComplexAbs").castLike(x))
	})
}
