package grad

// operandPartial is the gradient of an operand of z = x∘y, before broadcasting is undone.
type operandPartial func(g, x, y, z val) val

func (t table) binary(ops string, r reads, dx, dy operandPartial) {
	partials := make([]partial, 2)
	for i, d := range []operandPartial{dx, dy} {
		if d != nil {
			partials[i] = func(c *call, g val) val { return c.toOperand(i, d(g, c.in(0), c.in(1), c.out(0))) }
		}
	}
	t.each(ops, r, partials...)
}

// toOperand undoes the broadcasting of input i of a binary op.
func (c *call) toOperand(i int, g val) val {
	if c.Inputs[0].ID() == c.Inputs[1].ID() {
		return g
	}
	return g.unbroadcast(c.in(i), c.in(1-i).partial())
}

func binaryRules(t table) {
	same := func(g, _, _, _ val) val { return g }
	t.binary("Add AddV2", shapesOnly, same, same)
	t.each("Sub", shapesOnly,
		func(c *call, g val) val { return c.toOperand(0, g) },
		func(c *call, g val) val { return c.toOperand(1, g).neg() })
	t.binary("Mul", inputs,
		func(g, _, y, _ val) val { return g.mul(y.conj()) },
		func(g, x, _, _ val) val { return g.mul(x.conj()) })
	t.binary("MulNoNan", inputs,
		func(g, _, y, _ val) val { return g.apply("MulNoNan", y.conj()) },
		func(g, x, _, _ val) val { return x.conj().apply("MulNoNan", g) })
	t.binary("Div RealDiv", in1|out0,
		func(g, _, y, _ val) val { return g.div(y.conj()) },
		func(g, _, y, z val) val { return g.mul(z.div(y.neg()).conj()) })
	t.binary("DivNoNan", in1|out0,
		func(g, _, y, _ val) val { return g.divNoNaN(y.conj()) },
		func(g, _, y, z val) val { return g.mul(z.divNoNaN(y.neg()).conj()) })
	t.binary("FloorMod Mod TruncateMod", everything, same,
		func(g, x, y, z val) val { return g.mul(z.sub(x).div(y).apply("Round")) })
	t.each("NextAfter", shapesOnly, func(c *call, g val) val { return c.toOperand(0, g) }, flat(1))
	t.define("SquaredDifference", inputs, func(c *call) {
		c.each(c.up(0).realPart().times(2).mul(c.in(0).sub(c.in(1))),
			func(c *call, g val) val { return c.toOperand(0, g) },
			func(c *call, g val) val { return c.toOperand(1, g).neg() })
	})
	t.binary("Atan2", inputs,
		func(g, y, x, _ val) val { return g.mul(x.div(x.square().add(y.square()))) },
		func(g, y, x, _ val) val { return g.mul(y.neg().div(x.square().add(y.square()))) })
	t.binary("Pow", everything,
		func(g, x, y, _ val) val { return g.mul(y.mul(x.apply("Pow", y.plus(-1))).conj()) },
		func(g, x, _, z val) val { return g.mul(z.mul(logOrZero(x)).conj()) })
	guardedRules(t)
	choiceRules(t)

	t.define("AddN AccumulateNV2", shapesOnly, func(c *call) {
		for i := range c.gradients {
			c.gradients[i] = c.upstream[0]
		}
	})
}

// logOrZero is zero where x has no logarithm of its own type.
func logOrZero(x val) val {
	if x.dtype().IsComplex() {
		return x.oneWhere(x.isZero()).log()
	}
	return x.number(0).less(x).choose(x, x.number(1)).log()
}

// guardedRules covers the ops that are zero wherever x is, whatever y.
func guardedRules(t table) {
	perUnit := func(op string) operandPartial {
		return func(g, x, y, _ val) val { return g.mul(x.onesLike().zeroWhere(x.isZero()).apply(op, y).conj()) }
	}
	t.binary("Xlogy", inputs, perUnit("Xlogy"), func(g, x, y, _ val) val { return g.mul(x.apply("Xdivy", y).conj()) })
	t.binary("Xlog1py", inputs, perUnit("Xlog1py"), func(g, x, y, _ val) val { return g.mul(x.apply("Xdivy", y.plus(1)).conj()) })
	t.binary("Xdivy", inputs, perUnit("Xdivy"), func(g, x, y, _ val) val { return g.mul(x.neg().apply("Xdivy", y.square()).conj()) })
}

func choiceRules(t table) {
	// A tie goes to the first operand.
	for op, firstWins := range map[string]string{"Maximum": "GreaterEqual", "Minimum": "LessEqual"} {
		t.binary(op, inputs,
			func(g, x, y, _ val) val { return g.onlyWhere(x.apply(firstWins, y)) },
			func(g, x, y, _ val) val { return g.zeroWhere(x.apply(firstWins, y)) })
	}
	t.each("Select", in0, nil,
		func(c *call, g val) val { return c.op("Select", c.in(0), g, g.zerosLike()) },
		func(c *call, g val) val { return c.op("Select", c.in(0), g.zerosLike(), g) })
	t.each("SelectV2", in0, nil,
		func(c *call, g val) val { return g.onlyWhere(c.in(0)).sumTo(c.in(1)) },
		func(c *call, g val) val { return g.zeroWhere(c.in(0)).sumTo(c.in(2)) })
	t.define("ClipByValue", inputs, func(c *call) {
		if c.in(0).dtype().IsComplex() {
			c.unsupported("on complex numbers")
		}
		below, above := c.in(0).less(c.in(1)), c.in(2).less(c.in(0))
		c.each(c.up(0),
			func(_ *call, g val) val { return g.zeroWhere(below.apply("LogicalOr", above)) },
			func(c *call, g val) val { return g.onlyWhere(below).sumTo(c.in(1)) },
			func(c *call, g val) val { return g.onlyWhere(above).sumTo(c.in(2)) })
	})
}
