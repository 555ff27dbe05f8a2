package grad

import "strings"

func productRules(t table) {
	t.define("MatMul SparseMatMul", inputs, func(c *call) {
		c.productRule(c.flag("transpose_a"), c.flag("transpose_b"), val.conj, matMul)
	})
	t.define("BatchMatMul BatchMatMulV2 BatchMatMulV3", inputs, func(c *call) {
		c.productRule(c.flag("adj_x"), c.flag("adj_y"), val.itself, batchMatMul)
	})
	t.define("Einsum", inputs, func(c *call) {
		for i, wanted := range c.wanted {
			if wanted {
				c.set(i, einsumPartial(c, i))
			}
		}
	})
	t.each("Cross", inputs,
		func(c *call, g val) val { return c.in(1).apply("Cross", g) },
		func(c *call, g val) val { return g.apply("Cross", c.in(0)) })
}

func matMul(a, b val, transposeA, transposeB bool) val {
	return a.opWith("MatMul", attrs{"transpose_a": transposeA, "transpose_b": transposeB}, a, b)
}

func batchMatMul(a, b val, adjointA, adjointB bool) val {
	return a.opWith("BatchMatMulV2", attrs{"adj_x": adjointA, "adj_y": adjointB}, a, b)
}

// dot is v·w, hDot is vᴴ·w and dotH is v·wᴴ.
func (v val) dot(w val) val  { return batchMatMul(v, w, false, false) }
func (v val) hDot(w val) val { return batchMatMul(v, w, true, false) }
func (v val) dotH(w val) val { return batchMatMul(v, w, false, true) }

func (v val) adjoint() val { return v.einsum("...ij->...ji", v.conj()) }

// productRule differentiates a product whose factors may be flipped. prepare conjugates a factor
// unless flipping does.
func (c *call) productRule(flipA, flipB bool, prepare func(val) val, multiply func(a, b val, flipA, flipB bool) val) {
	factor := func(i int, g val) val { return prepare(c.in(i).castLike(g)) }
	finish := func(i int, g val) val {
		if len(g.partial().Dims) != 2 {
			g = g.sumTo(c.in(i))
		}
		return g.castLike(c.in(i))
	}
	c.each(c.up(0), func(_ *call, g val) val {
		if flipA {
			return finish(0, multiply(factor(1, g), g, flipB, true))
		}
		return finish(0, multiply(g, factor(1, g), false, !flipB))
	}, func(c *call, g val) val {
		a := factor(0, g)
		// When one matrix serves a whole batch, one product over all rows sums the batch as well.
		if len(c.in(1).partial().Dims) == 2 && len(a.partial().Dims) > 2 && !flipA && a.knownDim(-1) > 0 && g.knownDim(-1) > 0 {
			a, g = a.reshape(c.vector(-1, a.knownDim(-1))), g.reshape(c.vector(-1, g.knownDim(-1)))
		}
		if flipB {
			return finish(1, multiply(g, a, true, flipA))
		}
		return finish(1, multiply(a, g, !flipA, false))
	})
}

const ellipsis = "..."

// einsumPartial swaps the subscripts of input i with those of the output.
func einsumPartial(c *call, i int) val {
	equation := strings.ReplaceAll(c.Node.Attr.String("equation"), " ", "")
	left, output, _ := strings.Cut(equation, "->")
	if !strings.Contains(output, ellipsis) {
		left = strings.ReplaceAll(left, ellipsis, "") // it stands for no axis
	}
	subscripts := strings.Split(left, ",")
	if len(subscripts) != len(c.Inputs) || len(subscripts) > 2 {
		return c.unsupported("with the equation " + equation)
	}
	x, target := c.in(i), subscripts[i]
	if strings.Contains(output, ellipsis) && !strings.Contains(target, ellipsis) {
		target = ellipsis + target
	}
	given, operands := output, []val{c.up(0)}
	if len(subscripts) == 2 {
		given, operands = given+","+subscripts[1-i], append(operands, c.in(1-i).conj())
	}
	// A label that only x has was summed over, so the gradient is the same all along it.
	shared := strings.Map(func(label rune) rune {
		if !strings.ContainsRune(given, label) {
			return -1
		}
		return label
	}, target)
	g := c.einsum(given+"->"+shared, operands...)
	if shared != target {
		g = c.einsum(shared+","+subscripts[i]+"->"+target, g, x.onesLike())
	}
	if len(subscripts) == 1 || !strings.Contains(subscripts[1-i], ellipsis) || g.hasShape(x.shape()) {
		return g
	}
	shape, at := x.shape(), strings.Index(target, ellipsis)
	added := c.ones(g.rank().sub(x.rank()))
	return g.sumToShape(c.join(shape.span(0, at), added, shape.from(at))).reshape(shape)
}
