package grad

import "github.com/runnel-ml/runnel/internal/tensor"

// The gradient of a list is a list of the same length, in which an item that is not set is zeros.

func (v val) length() val { return v.apply("TensorListLength") }

func (v val) itemShape() val {
	return v.opWith("TensorListElementShape", attrs{"shape_type": tensor.Int32}, v)
}

// blankLike returns the zero gradient of a list, without the cost of any item.
func (c *call) blankLike(list val) val {
	return c.sibling("TensorListReserve", list.itemShape(), list.length())
}

func listRules(t table) {
	t.define("TensorListPushBack", shapesOnly, func(c *call) {
		const pop = "TensorListPopBack"
		c.set(0, c.run(pop, c.attrsFor(pop), c.up(0), c.in(1).shape()).all(2)...)
	})
	t.define("TensorListPopBack", out0, func(c *call) {
		rest := c.up(0)
		if rest.none() {
			rest = c.blankLike(c.out(0))
		}
		c.set(0, rest.apply("TensorListPushBack", c.upOrZeros(1)))
	})
	t.each("TensorListGetItem", in0|in1, func(c *call, g val) val { return c.blankLike(c.in(0)).apply("TensorListSetItem", c.in(1), g) })
	t.each("TensorListSetItem", in0|in1,
		func(c *call, g val) val {
			g = g.apply("TensorListSetItem", c.in(1), c.in(2).zerosLike())
			if c.flag("resize_if_index_out_of_bounds") {
				return shrunk(c, g)
			}
			return g
		}, nil,
		func(c *call, g val) val { return c.sibling("TensorListGetItem", g, c.in(1), c.in(2).shape()) })
	t.each("TensorListResize", in0, shrunk)
	bulkListRules(t)

	t.define("OptionalFromValue", shapesOnly, func(c *call) {
		types, shapes := make([]tensor.DType, len(c.Inputs)), make([]tensor.Partial, len(c.Inputs))
		for i, in := range c.ins() {
			if types[i], shapes[i] = in.dtype(), in.partial(); types[i] == tensor.Resource {
				types[i], shapes[i] = in.content()
			}
		}
		c.set(0, c.run("OptionalGetValue", attrs{"output_types": types, "output_shapes": shapes}, c.up(0)).all(len(types))...)
	})
	t.define("OptionalGetValue", shapesOnly, func(c *call) { c.set(0, c.op("OptionalFromValue", c.ups()...)) })
}

// shrunk gives a list the length of the first input.
func shrunk(c *call, g val) val { return g.apply("TensorListResize", c.in(0).length()) }

func bulkListRules(t table) {
	t.each("TensorListStack", in0, func(c *call, g val) val { return g.apply("TensorListFromTensor", c.in(0).itemShape()) })
	t.each("TensorListFromTensor", shapesOnly, func(c *call, g val) val {
		a := attrs{"element_dtype": c.in(0).dtype(), "num_elements": max(c.in(0).knownDim(0), tensor.Unknown)}
		return c.opWith("TensorListStack", a, g, c.in(0).shape().from(1))
	})
	t.each("TensorListGather", in0|in1, func(c *call, g val) val {
		distinct := c.run("Unique", nil, c.in(1))
		sums := g.segmentSum(distinct.at(1), distinct.at(0).size())
		return c.blankLike(c.in(0)).apply("TensorListScatterIntoExistingList", sums, distinct.at(0))
	})
	// scattered is the partial of the rows at input i, whose indices follow them.
	scattered := func(i int) partial {
		return func(c *call, g val) val { return c.sibling("TensorListGather", g, c.in(i+1), c.in(i).shape().from(1)) }
	}
	t.each("TensorListScatter TensorListScatterV2", in1, scattered(0))
	t.each("TensorListScatterIntoExistingList", in0|in2,
		func(c *call, g val) val { return shrunk(c, c.again(g, c.in(1).zerosLike(), c.in(2))) }, scattered(1))
	t.each("TensorListConcat TensorListConcatV2", in0|laterOutputs, func(c *call, g val) val {
		return g.apply("TensorListSplit", c.in(0).itemShape(), c.out(1))
	})
	t.each("TensorListSplit", in2, func(c *call, g val) val {
		return c.sibling("TensorListConcatV2", g, c.join(c.int(tensor.Unknown), c.in(0).shape().from(1)), c.in(2))
	})
}
