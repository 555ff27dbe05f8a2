package grad

import "github.com/runnel-ml/runnel/internal/tensor"

func indexRules(t table) {
	t.define("Gather GatherV2 ResourceGather", parameters, gatherRule)
	t.each("GatherNd ResourceGatherNd", in1, func(c *call, g val) val {
		indices := c.in(1).asIndices()
		if len(indices.partial().Dims) < 2 { // ScatterNd takes no lone index
			indices, g = indices.expand(0), g.expand(0)
		}
		return c.sibling("ScatterNd", indices, g, c.in(0).contentShape().castLike(indices))
	})
	t.each("ScatterNd", in0, nil, func(c *call, g val) val { return c.sibling("GatherNd", g, c.in(0).asTuples()) })

	picked := func(c *call, g val) val { return c.sibling("GatherNd", g, c.in(1).asTuples()) }
	t.each("TensorScatterAdd ScatterNdNonAliasingAdd", in1, unchanged, nil, picked)
	t.each("TensorScatterSub", in1, unchanged, nil, func(c *call, g val) val { return picked(c, g).neg() })
	t.each("TensorScatterUpdate", in1, func(c *call, g val) val { return c.again(g, c.in(1), c.in(2).zerosLike()) }, nil, picked)
	t.define("TensorScatterMax TensorScatterMin", everything, func(c *call) {
		kept := c.in(0).equal(c.out(0)).castLike(c.in(0))
		taken := c.in(2).equal(picked(c, c.out(0))).castLike(kept)
		share := c.up(0).div(c.sibling("TensorScatterAdd", kept, c.in(1), taken))
		c.set(0, share.mul(kept))
		c.set(2, picked(c, share).mul(taken))
	})

	t.define("DynamicPartition", in1, func(c *call) {
		n := len(c.Outputs)
		places := c.run("DynamicPartition", attrs{"num_partitions": n}, c.in(1).shape().positions(), c.in(1)).all(n)
		c.set(0, c.opWith("DynamicStitch", attrs{"N": n}, append(places, c.ups()...)...).reshapeLike(c.in(0)))
	})
	t.define("DynamicStitch ParallelDynamicStitch", inputs, func(c *call) {
		g, n := c.up(0), len(c.Inputs)/2
		for i := range n {
			if c.wanted[n+i] {
				c.set(n+i, g.gather(c.in(i)))
			}
		}
	})
	t.define("ExtractImagePatches ExtractVolumePatches StatelessShuffle", parameters, func(c *call) { c.trace(0, 0) })
}

// asTuples readies a scatter's indices for GatherNd, to which a vector is one index and not many.
func (v val) asTuples() val {
	switch p := v.partial(); {
	case len(p.Dims) == 1:
		return v.expand(-1)
	case p.Ranked:
		return v
	}
	added := v.rank().equal(v.int(1)).cast(tensor.Int32)
	return v.reshape(v.join(v.shape(), v.ones(added)))
}

// asIndices widens int16 indices, which few ops take.
func (v val) asIndices() val {
	if v.dtype() == tensor.Int64 {
		return v
	}
	return v.cast(tensor.Int32)
}

func gatherRule(c *call) {
	g, shape, indices := c.up(0), c.in(0).contentShape(), c.in(1).asIndices()
	batchDims := c.Node.Attr.Int("batch_dims")
	axis := c.int(batchDims)
	if len(c.Inputs) > 2 {
		axis = c.in(2)
	}
	if known, _ := axis.ints(); batchDims == 0 && len(known) == 1 && known[0] == 0 {
		if len(indices.partial().Dims) != 1 {
			g = g.reshape(c.join(indices.size(), shape.from(1)))
		}
		c.gradients[0] = sparseGradient(g, indices.flat(), shape)
		return
	}
	// View the parameters as [batch, outer, n, inner], and the result as [batch, outer, picks, inner].
	first := c.int(batchDims)
	if batchDims < 0 {
		first = first.add(indices.rank())
	}
	if axis = axis.cast(tensor.Int32).apply("FloorMod", shape.size()); len(c.Inputs) == 2 {
		axis = first
	}
	batch, outer := shape.between(c.int(0), first).product(), shape.between(first, axis).product()
	n, inner := shape.gather(axis), shape.between(axis.plus(1), c.int(end)).product()
	picks := indices.shape().between(first, c.int(end)).product()
	rows := c.join(batch, outer, c.int(1)).positions().mul(n).add(indices.cast(tensor.Int32).reshape(c.join(batch, c.int(1), picks)))
	c.set(0, g.reshape(c.join(batch, outer, picks, inner)).segmentSum(rows, batch.mul(outer).mul(n)).reshape(shape))
}

// trace is the rule of an op that only moves the elements of some inputs into one output, and
// pads with zeros. It runs the op on the elements' numbers to see where each one goes.
func (c *call) trace(output int, moved ...int) {
	if !c.flowsInto(output) {
		return
	}
	operands, starts := c.ins(), []val{c.int(1)}
	for k, i := range moved {
		operands[i] = c.in(i).shape().positions().add(starts[k])
		starts = append(starts, starts[k].add(c.in(i).size()))
	}
	origins := c.run(c.Node.Op, c.attrsFor(c.Node.Op), operands...).at(output)
	sums := c.up(output).segmentSum(origins, starts[len(moved)])
	for k, i := range moved {
		if c.wanted[i] {
			c.set(i, sums.between(starts[k], starts[k+1]).reshapeLike(c.in(i)))
		}
	}
}
