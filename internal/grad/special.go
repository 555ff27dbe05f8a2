package grad

import "math"

// ratio is v/x, or limit where x is zero.
func (v val) ratio(x val, limit float64) val {
	zero := x.isZero()
	return zero.choose(x.number(limit), v.div(x.oneWhere(zero)))
}

func specialRules(t table) {
	t.slope("Erf", in0, func(x, _ val) val { return x.square().neg().exp().times(2 / math.SqrtPi) })
	t.slope("Erfc", in0, func(x, _ val) val { return x.square().neg().exp().times(-2 / math.SqrtPi) })
	t.slope("Erfinv", out0, func(_, y val) val { return y.square().exp().times(math.SqrtPi / 2) })
	t.slope("Ndtri", out0, func(_, y val) val { return y.square().times(0.5).exp().times(math.Sqrt2 * math.SqrtPi) })
	t.slope("Dawsn", in0|out0, func(x, y val) val { return x.mul(y).times(2).oneMinus() })
	t.slope("Expint", in0, func(x, _ val) val { return x.exp().div(x) })
	t.slope("FresnelCos", in0, func(x, _ val) val { return x.square().times(math.Pi / 2).apply("Cos") })
	t.slope("FresnelSin", in0, func(x, _ val) val { return x.square().times(math.Pi / 2).apply("Sin") })
	t.slope("Spence", in0, func(x, _ val) val { return x.log().ratio(x.oneMinus(), -1) })
	besselRules(t)
	gammaRules(t)
}

func besselRules(t table) {
	const both = in0 | out0
	t.slope("BesselI0", in0, func(x, _ val) val { return x.apply("BesselI1") })
	t.slope("BesselJ0", in0, func(x, _ val) val { return x.apply("BesselJ1").neg() })
	t.slope("BesselK0", in0, func(x, _ val) val { return x.apply("BesselK1").neg() })
	t.slope("BesselY0", in0, func(x, _ val) val { return x.apply("BesselY1").neg() })
	t.slope("BesselI1", both, func(x, y val) val { return x.apply("BesselI0").sub(y.ratio(x, 0.5)) })
	t.slope("BesselJ1", both, func(x, y val) val { return x.apply("BesselJ0").sub(y.ratio(x, 0.5)) })
	t.slope("BesselK1", both, func(x, y val) val { return x.apply("BesselK0").add(y.div(x)).neg() })
	t.slope("BesselY1", both, func(x, y val) val { return x.apply("BesselY0").sub(y.div(x)) })
	t.slope("BesselI0e", both, func(x, y val) val { return x.apply("BesselI1e").sub(x.apply("Sign").mul(y)) })
	t.slope("BesselK0e", both, func(x, y val) val { return y.sub(x.apply("BesselK1e")) })
	t.slope("BesselI1e", both, func(x, y val) val {
		return x.apply("BesselI0e").sub(x.apply("Sign").mul(y)).sub(y.ratio(x, 0.5))
	})
	t.slope("BesselK1e", both, func(x, y val) val { return y.sub(y.div(x)).sub(x.apply("BesselK0e")) })
}

func gammaRules(t table) {
	density := func(a, x val) val { return a.plus(-1).apply("Xlogy", x).sub(x).sub(a.apply("Lgamma")).exp() }
	byShape := func(a, x val) val { return a.widened().apply("IgammaGradA", x.widened()).castLike(a) }
	t.slope("Lgamma", in0, func(x, _ val) val { return x.apply("Digamma") })
	t.slope("Digamma", in0, func(x, _ val) val {
		wide := x.widened()
		return wide.number(1).apply("Polygamma", wide).castLike(x)
	})
	t.binary("Polygamma", inputs, nil, func(g, n, x, _ val) val { return g.mul(n.plus(1).apply("Polygamma", x)) })
	t.binary("Zeta", inputs, nil, func(g, s, q, _ val) val { return g.mul(s.neg().mul(s.plus(1).apply("Zeta", q))) })
	t.binary("Igamma", inputs,
		func(g, a, x, _ val) val { return g.mul(byShape(a, x)) },
		func(g, a, x, _ val) val { return g.mul(density(a, x)) })
	t.binary("Igammac", inputs,
		func(g, a, x, _ val) val { return g.neg().mul(byShape(a, x)) },
		func(g, a, x, _ val) val { return g.neg().mul(density(a, x)) })
	t.binary("IgammaGradA", inputs, nil, func(g, a, x, _ val) val {
		return g.mul(density(a, x)).mul(x.log().sub(a.apply("Digamma")))
	})
	t.each("Betainc", inputs, nil, nil, func(c *call, g val) val {
		a, b, x := c.in(0), c.in(1), c.in(2)
		logBeta := a.apply("Lgamma").add(b.apply("Lgamma")).sub(a.add(b).apply("Lgamma"))
		return g.mul(a.plus(-1).apply("Xlogy", x).add(b.plus(-1).apply("Xlog1py", x.neg())).sub(logBeta).exp()).sumTo(x)
	})
}
