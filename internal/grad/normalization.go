package grad

import "strings"

func normalizationRules(t table) {
	for _, version := range []string{"", "V2", "V3"} {
		t.define("FusedBatchNorm"+version, inputs|laterOutputs, func(c *call) { batchNormRule(c, "FusedBatchNormGrad"+version) })
		t.restate("FusedBatchNormGrad"+version, batchNormGradFormula)
	}
	t.each("LRN", in0|out0, func(c *call, g val) val { return c.sibling("LRNGrad", g, c.in(0), c.out(0)) })
	t.restate("LRNGrad", func(c *call, in []val) []val {
		g, x, y := in[0], in[1], in[2]
		alpha, beta := float64(c.Node.Attr.Float("alpha")), float64(c.Node.Attr.Float("beta"))
		depth := x.dim(-1)
		radius := depth.apply("Minimum", c.int(min(c.Node.Attr.Int("depth_radius"), end)))
		window := c.op("Fill", c.join(depth, depth), x.number(1)).apply("MatrixBandPart", radius, radius)
		norm := x.square().dot(window).times(alpha).plus(float64(c.Node.Attr.Float("bias")))
		return []val{g.mul(norm.apply("Pow", x.number(-beta))).sub(g.mul(y).div(norm).dot(window).mul(x).times(2 * alpha * beta))}
	})
}

// batchNormRule uses the fused gradient unless the statistics take part.
func batchNormRule(c *call, fused string) {
	training := c.flag("is_training")
	movingWanted := c.wanted[3] || c.wanted[4]
	if c.flowsInto(1, 2, 3, 4) || c.in(1).dtype().IsHalf() || !training && (movingWanted || channelsFirst(c)) {
		c.differentiate(batchNormFormula)
		return
	}
	if !c.flowsInto(0) {
		return
	}
	operands := []val{c.up(0), c.in(0), c.in(1), c.in(3), c.in(4)}
	if training {
		operands[3], operands[4] = c.out(3), c.out(4)
	}
	if len(c.Outputs) > 5 {
		operands = append(operands, c.out(5))
	}
	c.set(0, c.run(fused, c.attrsFor(fused), operands...).all(3)...)
}

func channelsFirst(c *call) bool { return strings.HasPrefix(c.Node.Attr.String("data_format"), "NC") }

// channels is the layout of a batch normalization's images.
type channels struct {
	others val // the axes that are not the channel's
	spread val // the shape in which a value per channel broadcasts
}

func newChannels(c *call, x val) channels {
	axis := c.int(-1)
	if channelsFirst(c) {
		axis = c.int(1)
	}
	others := x.rank().upTo().apply("ListDiff", x.fromFront(axis).flat())
	return channels{others, keptShape(x.shape(), others)}
}

func (ch channels) mean(v val) val { return v.reduce("Mean", ch.others) }

// moments returns the batch's mean and variance in training, and otherwise those given.
func (ch channels) moments(c *call, x, mean, variance val) (_, _ val) {
	if !c.flag("is_training") {
		return mean.reshape(ch.spread), variance.reshape(ch.spread)
	}
	mean = ch.mean(x)
	return mean, ch.mean(x.sub(mean).square())
}

func inverseDeviation(c *call, variance val) val {
	return variance.plus(float64(c.Node.Attr.Float("epsilon"))).apply("Rsqrt")
}

func batchNormFormula(c *call, narrow []val) []val {
	in := make([]val, len(narrow))
	for i, v := range narrow {
		in[i] = v.widened()
	}
	x := in[0]
	ch := newChannels(c, x)
	mean, variance := ch.moments(c, x, in[3], in[4])
	y := x.sub(mean).mul(inverseDeviation(c, variance).mul(in[1].reshape(ch.spread))).add(in[2].reshape(ch.spread))
	mean, variance = mean.flat(), variance.flat()
	movingMean, movingVariance := mean, variance
	if c.flag("is_training") {
		n := x.shape().gather(ch.others).product().castLike(x)
		movingVariance = variance.mul(n.div(n.plus(-1).apply("Maximum", n.number(1))))
		if rate := float64(c.Node.Attr.Float("exponential_avg_factor")); rate != 1 {
			movingMean = movingMean.times(rate).add(in[3].times(1 - rate))
			movingVariance = movingVariance.times(rate).add(in[4].times(1 - rate))
		}
	}
	out := []val{y, movingMean, movingVariance, mean, variance}
	for i, v := range out {
		out[i] = v.castLike(c.out(i))
	}
	return out
}

// batchNormGradFormula, in training, takes the statistics from x and not from the saved ones.
func batchNormGradFormula(c *call, in []val) []val {
	g, x := in[0].widened(), in[1].widened()
	ch := newChannels(c, x)
	mean, variance := ch.moments(c, x, in[3], in[4])
	inverse := inverseDeviation(c, variance)
	normal := x.sub(mean).mul(inverse)
	weighted, direct := g.mul(normal), g
	if c.flag("is_training") {
		direct = g.sub(ch.mean(g)).sub(normal.mul(ch.mean(weighted)))
	}
	return []val{direct.mul(inverse.mul(in[2].reshape(ch.spread))).castLike(in[0]), weighted.sum(ch.others), g.sum(ch.others)}
}
