package grad

import (
	"math"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// surrogateRules covers ops whose gradients are a convention, and not their derivatives: those
// that round, and those that draw samples.
func surrogateRules(t table) {
	t.each("QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3", shapesOnly, unchanged, flat(1), flat(2))
	clamped := func(op, partner string) {
		t.define(op, inputs, func(c *call) {
			c.set(0, c.run(partner, c.attrsFor(partner), append([]val{c.up(0)}, c.ins()...)...).all(len(c.Inputs))...)
		})
		t.define(partner, parameters, clampedGradientRule)
	}
	clamped("FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxArgsGradient")
	clamped("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsGradient")
	clamped("FakeQuantWithMinMaxVarsPerChannel", "FakeQuantWithMinMaxVarsPerChannelGradient")
	clamped("QuantizeAndDequantizeV4", "QuantizeAndDequantizeV4Grad")

	t.define("RandomGamma StatelessRandomGammaV2 StatelessRandomGammaV3", lastInput|out0, func(c *call) {
		last := len(c.Inputs) - 1
		c.set(last, c.up(0).mul(c.in(last).apply("RandomGammaGrad", c.out(0))).sumTo(c.in(last)))
	})
	t.define("StatelessParameterizedTruncatedNormal", everything, truncatedNormalRule)
}

// clampedGradientRule serves an op that deals each gradient to an input, its minimum or its maximum.
func clampedGradientRule(c *call) {
	x := c.in(1)
	inside := c.again(append([]val{x.onesLike()}, c.ins()[1:]...)...)
	within := c.upOrZeros(0).mul(inside)
	if len(c.Outputs) == 1 || c.Node.Op == "QuantizeAndDequantizeV4Grad" { // whose range gets zeros
		c.set(0, within)
		return
	}
	// A nudged range holds zero, so the sign of what lies outside it tells the side.
	c.set(0, within.add(x.less(x.number(0)).choose(c.upOrZeros(1), c.upOrZeros(2)).mul(inside.oneMinus())))
}

// truncatedNormalRule holds each sample's quantile fixed as the bounds move. As in TensorFlow,
// the mean and the deviation carry the bounds with them.
func truncatedNormalRule(c *call) {
	standard := func(v val) val { return v.sub(c.in(2)).div(c.in(3)) }
	cdf := func(z val) val { return z.times(-1 / math.Sqrt2).apply("Erfc") }
	z, lo, hi := standard(c.out(0)), standard(c.in(4)), standard(c.in(5))
	tiny, epsilon := 0x1p-126, 0x1p-23
	switch z.dtype() {
	case tensor.Float64:
		tiny, epsilon = 0x1p-1022, 0x1p-52
	case tensor.Float16:
		tiny, epsilon = 0x1p-14, 0x1p-10
	}
	quantile := cdf(z).sub(cdf(lo)).div(cdf(hi).sub(cdf(lo))).apply("ClipByValue", z.number(tiny), z.number(1-epsilon))
	towards := func(bound, logShare val) val { return z.square().sub(bound.square()).times(0.5).add(logShare).exp() }
	c.each(c.up(0), nil, nil,
		func(c *call, g val) val { return g.sumTo(c.in(2)) },
		func(c *call, g val) val { return g.mul(z).sumTo(c.in(3)) },
		func(c *call, g val) val { return g.mul(towards(lo, quantile.neg().apply("Log1p"))).sumTo(c.in(4)) },
		func(c *call, g val) val { return g.mul(towards(hi, quantile.log())).sumTo(c.in(5)) })
}
