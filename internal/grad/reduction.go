package grad

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/tensor"
)

func reductionRules(t table) {
	t.each("Sum", in1, func(c *call, g val) val { return c.unreduce(g).broadcastLike(c.in(0)) })
	t.each("Mean", in1, func(c *call, g val) val { return c.unreduce(g.div(c.reducedCount(g))).broadcastLike(c.in(0)) })
	t.each("Max Min", everything, func(c *call, g val) val { return shareAmongTies(c.unreduce(g), c.in(0), c.unreduce(c.out(0)), c.in(1)) })
	t.each("EuclideanNorm", everything, func(c *call, g val) val { return c.in(0).mul(c.unreduce(g.realPart().div(c.out(0)))) })
	t.each("Prod", inputs, func(c *call, g val) val { return c.unreduce(g).mul(productOfOthers(c.in(0), c.in(1)).conj()) })
	t.each("L2Loss", in0, func(c *call, g val) val { return c.in(0).mul(g) })

	t.each("Cumsum", in1, func(c *call, g val) val { return c.flipped("Cumsum", "reverse", g, c.in(1)) })
	t.each("Cumprod", everything, cumprodPartial)
	t.each("CumulativeLogsumexp", everything, cumulativeLogsumexpPartial)

	t.each("NthElement", in0|out0, func(c *call, g val) val {
		return shareAmongTies(g.expand(-1), c.in(0), c.out(0).expand(-1), c.int(-1))
	})
	t.each("TopK TopKV2", laterOutputs, func(c *call, g val) val {
		return g.segmentSum(rowOffsets(c.in(0)).add(c.out(1).cast(tensor.Int32)), c.in(0).size()).reshapeLike(c.in(0))
	})
	t.each("IsotonicRegression", laterOutputs, func(c *call, g val) val {
		ids, n := rowOffsets(g).add(c.out(1)), g.size()
		return g.segmentSum(ids, n).divNoNaN(g.onesLike().segmentSum(ids, n)).gather(ids).castLike(c.in(0))
	})
}

// rowOffsets returns where each innermost row of x starts, in a shape that broadcasts against x.
func rowOffsets(x val) val {
	return x.join(x.shape().span(0, -1), x.int(1)).positions().mul(x.dim(-1))
}

// shareAmongTies divides g equally among the elements of x that equal y along some axes.
func shareAmongTies(g, x, y, axes val) val {
	chosen := x.equal(y).castLike(g)
	return chosen.mul(g.div(chosen.reduce("Sum", axes)))
}

// reducedAxes returns a reduction's axes, in order and from the front, if they are known.
func (c *call) reducedAxes() ([]int, bool) {
	axes, known := c.in(1).ints()
	shape := c.in(0).partial()
	for i, axis := range axes {
		if axis < 0 {
			axes[i] += len(shape.Dims)
		}
		known = known && axes[i] >= 0 && axes[i] < len(shape.Dims)
	}
	slices.Sort(axes)
	return slices.Compact(axes), known && shape.Ranked
}

// unreduce shapes v, which is like a reduction's output, to broadcast against its input.
func (c *call) unreduce(v val) val {
	axes, known := c.reducedAxes()
	switch shape := c.in(0).partial(); {
	case c.flag("keep_dims") || known && slices.Equal(axes, count(len(axes))):
		return v
	case !known:
		return v.reshape(keptShape(c.in(0).shape(), c.in(1)))
	case shape.Known():
		dims := shape.Dims.Clone()
		for _, axis := range axes {
			dims[axis] = 1
		}
		return v.reshape(c.vector(dims...))
	}
	for _, axis := range axes {
		v = v.expand(axis)
	}
	return v
}

// keptShape sets some sizes of an int32 shape to 1.
func keptShape(shape, axes val) val {
	rank := shape.size()
	axes = axes.cast(tensor.Int32).flat().apply("FloorMod", rank.apply("Maximum", rank.int(1)))
	return shape.opWith("DynamicStitch", attrs{"N": 2}, rank.upTo(), axes, shape, axes.onesLike())
}

// reducedCount returns, in g's type, how many elements a reduction takes to each of its outputs.
func (c *call) reducedCount(g val) val {
	x := c.in(0)
	axes, known := c.reducedAxes()
	if !known {
		return x.shape().gather(x.fromFront(c.in(1)).flat()).product().castLike(g)
	}
	n := 1
	for _, axis := range axes {
		n = tensor.MulDims(n, x.knownDim(axis))
	}
	if n >= 0 {
		return g.number(float64(max(n, 1)))
	}
	if len(axes) == 1 {
		return x.dim(axes[0]).castLike(g)
	}
	return x.shape().gather(c.vector(axes...)).product().castLike(g)
}

// productOfOthers multiplies, for each element, the others that are reduced with it. It does not
// divide, so zeros do no harm.
func productOfOthers(x, axes val) val {
	axes = x.fromFront(axes).flat()
	others := x.rank().upTo().apply("ListDiff", axes)
	order := x.join(axes, others)
	moved := x.apply("Transpose", order)
	columns := moved.reshape(x.join(x.shape().gather(axes).product(), x.shape().gather(others).product()))
	before := x.opWith("Cumprod", attrs{"exclusive": true}, columns, x.int(0))
	after := x.opWith("Cumprod", attrs{"exclusive": true, "reverse": true}, columns, x.int(0))
	return before.mul(after).reshapeLike(moved).apply("Transpose", order.apply("InvertPermutation"))
}

// cumprodPartial divides each product by its factor. For the first zero it takes the products
// without that factor; later zeros have no effect.
func cumprodPartial(c *call, g val) val {
	x, axis := c.in(0), c.in(1)
	weigh := func(products val) val { return c.flipped("Cumsum", "reverse", g.mul(products.conj()), axis) }
	zero := x.isZero()
	zeros := c.opWith("Cumsum", attrs{"reverse": c.flag("reverse")}, zero.cast(tensor.Int32), axis)
	first := zero.apply("LogicalAnd", zeros.equal(c.int(1)))
	return first.choose(weigh(c.again(x.oneWhere(first), axis)), weigh(c.out(0)).divNoNaN(x.conj()))
}

// cumulativeLogsumexpPartial sums g·exp(x-y) among logarithms, so that nothing overflows. For
// that it writes g as the difference of two positive tensors, which keeps it smooth in g.
func cumulativeLogsumexpPartial(c *call, g val) val {
	x, y := c.in(0), c.out(0)
	y = y.onlyWhere(y.apply("IsFinite"))
	magnitude := g.apply("StopGradient").apply("Abs")
	largest := magnitude.reduce("Max", c.in(1))
	shift := magnitude.isZero().choose(largest.oneWhere(largest.isZero()), magnitude.times(2))
	weigh := func(positive val) val {
		return c.flipped("CumulativeLogsumexp", "reverse", positive.log().sub(y), c.in(1)).add(x).exp()
	}
	return weigh(g.add(shift)).sub(weigh(shift))
}
