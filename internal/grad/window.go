package grad

import (
	"math"
	"slices"

	"github.com/runnel-ml/runnel/internal/tensor"
)

func windowRules(t table) {
	convolutionRules(t, "Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter")
	convolutionRules(t, "Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2")
	convolutionRules(t, "DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter")
	for _, op := range []string{"AvgPool", "AvgPool3D"} {
		t.each(op, shapesOnly, func(c *call, g val) val { return c.sibling(op+"Grad", c.in(0).shape(), g) })
		t.each(op+"Grad", shapesOnly, nil, through(op, upstream))
	}
	maxPoolRules(t, "MaxPool", "MaxPoolGrad", "MaxPoolGradGrad")
	maxPoolRules(t, "MaxPoolV2", "MaxPoolGradV2", "MaxPoolGradGradV2")
	maxPoolRules(t, "MaxPool3D", "MaxPool3DGrad", "MaxPool3DGradGrad")
	t.each("MaxPoolWithArgmax", in0|laterOutputs, func(c *call, g val) val { return c.sibling("MaxPoolGradWithArgmax", c.in(0), g, c.out(1)) })
	t.each("MaxPoolGradWithArgmax", in0|in2, flat(0), through("MaxPoolGradGradWithArgmax", 0, upstream, 2))
	t.each("MaxPoolGradGradWithArgmax", in0|in2, flat(0), through("MaxPoolGradWithArgmax", 0, upstream, 2))
	fractionalPoolRules(t)
	dilationRules(t)
}

// convolutionRules covers three ops that are the partial derivatives of one trilinear form.
func convolutionRules(t table, forward, toInput, toFilter string) {
	t.each(forward, inputs,
		func(c *call, g val) val { return c.sibling(toInput, c.in(0).shape(), c.in(1), g) },
		func(c *call, g val) val { return c.sibling(toFilter, c.in(0), c.in(1).shape(), g) })
	t.each(toInput, in1|in2, nil,
		func(c *call, g val) val { return c.sibling(toFilter, g, c.in(1).shape(), c.in(2)) },
		through(forward, upstream, 1))
	t.each(toFilter, in0|in2,
		func(c *call, g val) val { return c.sibling(toInput, c.in(0).shape(), g, c.in(2)) },
		nil, through(forward, 0, upstream))
}

// maxPoolRules covers a pool and the two ops that move values from and to its maxima' places.
func maxPoolRules(t table, pool, scatter, gather string) {
	t.each(pool, everything, func(c *call, g val) val {
		return c.sibling(scatter, slices.Insert(c.ins(), 1, c.out(0), g)...)
	})
	swap := func(op string) partial {
		return func(c *call, g val) val {
			operands, a := slices.Replace(c.ins(), 2, 3, g), c.attrsFor(op)
			if c.Node.Attr.String("padding") == "EXPLICIT" { // which MaxPoolGradGrad lacks
				paddings := c.vector(c.Node.Attr.Ints("explicit_paddings")...).reshape(c.vector(-1, 2))
				operands[0], operands[2] = c.in(0).apply("PadV2", paddings, g.number(math.Inf(-1))), g.apply("Pad", paddings)
				a["padding"] = "VALID"
			}
			return c.opWith(op, a, operands...)
		}
	}
	t.each(scatter, inputs&^in2, flat(0), flat(1), swap(gather))
	t.each(gather, inputs&^in2, flat(0), flat(1), swap(scatter))
}

func fractionalPoolRules(t table) {
	t.each("FractionalAvgPool", laterOutputs, func(c *call, g val) val {
		return c.sibling("FractionalAvgPoolGrad", c.in(0).shape().cast(tensor.Int64), g, c.out(1), c.out(2))
	})
	t.each("FractionalMaxPool", everything, func(c *call, g val) val {
		return c.sibling("FractionalMaxPoolGrad", c.in(0), c.out(0), g, c.out(1), c.out(2))
	})
	t.each("FractionalAvgPoolGrad", in2|in3, nil, func(c *call, g val) val {
		return c.cellSums(g, 2).div(c.cellSums(g.onesLike(), 2))
	})
	// Neighbouring cells may share a maximum, so each turn takes every other row and column of cells.
	t.each("FractionalMaxPoolGrad", inputs, flat(0), flat(1), func(c *call, g val) val {
		parity := func(axis int) val { return c.in(2).dim(axis).upTo().apply("FloorMod", c.int(2)) }
		turns := parity(1).times(2).expand(-1).add(parity(2)).expand(-1).broadcastLike(c.in(2))
		var terms []val
		for turn := range 4 {
			cells := turns.equal(c.int(turn)).castLike(g)
			maxima := c.again(c.in(0), c.in(1), cells, c.in(3), c.in(4))
			terms = append(terms, c.cellSums(g.mul(maxima), 3).mul(cells))
		}
		return c.addN(terms...)
	})
}

// cellSums sums images over the cells of a fractional pool, whose edges are two inputs from first on.
func (c *call) cellSums(images val, first int) val {
	inside := "Less"
	if c.flag("overlapping") {
		inside = "LessEqual"
	}
	members := func(edges, size val) val {
		places, edges := size.upTo(), edges.cast(tensor.Int32)
		from, to := edges.span(0, -1).expand(-1), edges.from(1).expand(-1)
		return places.apply("GreaterEqual", from).apply("LogicalAnd", places.apply(inside, to)).castLike(images)
	}
	rows := c.einsum("ih,nhwc->niwc", members(c.in(first), images.dim(1)), images)
	return c.einsum("jw,niwc->nijc", members(c.in(first+1), images.dim(2)), rows)
}

func dilationRules(t table) {
	t.each("Dilation2D", inputs, through("Dilation2DBackpropInput", 0, 1, upstream), through("Dilation2DBackpropFilter", 0, 1, upstream))
	t.each("Dilation2DBackpropInput", in0|in1, flat(0), flat(1), func(c *call, g val) val { return c.atDilationMaxima(c.dilationTaps(g)) })
	t.each("Dilation2DBackpropFilter", in0|in1, flat(0), flat(1), func(c *call, g val) val { return c.atDilationMaxima(filterTaps(g)) })
}

func filterTaps(filter val) val { return filter.reshape(filter.join(filter.int(-1), filter.dim(2))) }

// dilationTaps lays out the windows of images as [batch, row, column, tap, channel].
func (c *call) dilationTaps(images val) val {
	height, width := c.in(1).knownDim(0), c.in(1).knownDim(1)
	if height < 0 || width < 0 {
		return c.unsupported("with a filter of unknown size")
	}
	a := c.attrsFor("ExtractImagePatches")
	a["ksizes"] = []int{1, height, width, 1}
	patches := c.opWith("ExtractImagePatches", a, images)
	return patches.reshape(c.join(patches.shape().span(0, 3), c.int(height*width), images.dim(3)))
}

// atDilationMaxima picks from each window the tap that wins the dilation.
func (c *call) atDilationMaxima(taps val) val {
	x := c.in(0)
	padding := c.dilationTaps(x.onesLike()).isZero()
	scores := padding.choose(x.number(math.Inf(-1)), c.dilationTaps(x).add(filterTaps(c.in(1))))
	winners := c.opWith("OneHot", attrs{"axis": 3}, scores.apply("ArgMax", c.int(3)), scores.dim(3), x.number(1), x.number(0))
	return taps.mul(winners).sum(c.int(3))
}
