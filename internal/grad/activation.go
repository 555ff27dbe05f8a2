package grad

import "math"

func activationRules(t table) {
	// Each partner OpGrad(g, v) is linear in g. bend is its derivative in v, per unit of g.
	gated := func(op string, r reads, bend func(v val) val) {
		partner := op + "Grad"
		t.each(op, r, func(c *call, g val) val {
			if r == out0 {
				return g.apply(partner, c.out(0))
			}
			return c.sibling(partner, g, c.in(0))
		})
		if bend == nil {
			t.each(partner, in1, through(partner, upstream, 1), flat(1))
			return
		}
		t.each(partner, inputs, through(partner, upstream, 1), func(c *call, g val) val { return g.mul(c.in(0)).mul(bend(c.in(1))) })
	}
	negative := func(y val) val { return y.less(y.number(0)).castLike(y) }
	gated("Relu", out0, nil)
	gated("Relu6", out0, nil)
	gated("LeakyRelu", in0, nil)
	gated("Elu", out0, negative)
	gated("Selu", out0, negative)
	gated("Softplus", in0, func(x val) val { return x.apply("Sigmoid").mul(x.neg().apply("Sigmoid")) })
	gated("Softsign", in0, func(x val) val {
		return x.apply("Sign").times(-2).div(x.apply("Abs").plus(1).apply("Pow", x.number(3)))
	})

	t.each("BiasAdd BiasAddV1", shapesOnly, unchanged, through("BiasAddGrad", upstream))
	t.each("BiasAddGrad", shapesOnly, func(c *call, g val) val { return c.sibling("BiasAdd", c.in(0).zerosLike(), g) })

	t.each("Softmax", out0, func(c *call, g val) val { return softmaxPartial(g, c.out(0)) })
	t.each("LogSoftmax", out0, func(c *call, g val) val { return g.sub(g.sumLast().mul(c.out(0).exp())) })
	t.define("SoftmaxCrossEntropyWithLogits", in0|laterOutputs, func(c *call) {
		logits := func() val { return c.in(0).broadcastLike(c.out(1)) }
		if c.wanted[0] {
			c.set(0, c.toOperand(0, logitsPartial(c, logits)))
		}
		if c.wanted[1] {
			c.set(1, c.toOperand(1, c.addN(c.upOrZeros(0).expand(-1).mul(logits().apply("LogSoftmax")), c.up(1))).neg())
		}
	})
	t.define("SparseSoftmaxCrossEntropyWithLogits", in0|laterOutputs, func(c *call) {
		c.set(0, logitsPartial(c, func() val { return c.in(0) }))
	})
	ctcRules(t)
}

func softmaxPartial(g, y val) val { return g.sub(g.mul(y).sumLast()).mul(y) }

// logitsPartial serves a loss whose second output, softmax minus labels, is its own gradient.
func logitsPartial(c *call, logits func() val) val {
	var byLoss, byGradient val
	if c.flowsInto(0) {
		byLoss = c.out(1).mul(c.up(0).expand(-1))
	}
	if c.flowsInto(1) {
		byGradient = softmaxPartial(c.up(1), logits().apply("Softmax"))
	}
	return c.addN(byLoss, byGradient)
}

// ctcRules covers a loss whose second output is its gradient, which has no derivative here.
func ctcRules(t table) {
	const ops = "CTCLoss CTCLossV2"
	slopes := func(c *call) val {
		return c.opWith("PreventGradient", attrs{"message": c.Node.Op + " has no second derivative"}, c.out(1))
	}
	t.define(ops, laterOutputs, func(c *call) {
		if c.flowsInto(1) {
			c.unsupported("through its output gradient")
		}
		c.set(0, slopes(c).mul(c.up(0).expand(-1)))
	})
	// The second tangent is unknown. Zeros would pass for an answer.
	t.shortcut(ops, func(c *call, tangents []val) []val {
		return []val{slopes(c).mul(tangents[0]).sum(c.vector(0, 2)), tangents[0].times(math.NaN())}
	})
}
