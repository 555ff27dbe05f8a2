package grad

import "github.com/runnel-ml/runnel/internal/tensor"

func sparseRules(t table) {
	t.define("SparseReorder SparseSlice", inputs, func(c *call) { c.trace(1, 1) })
	t.define("SparseFillEmptyRows RaggedFillEmptyRows", inputs, func(c *call) { c.trace(1, 1, 3) })
	t.define("SparseToDense", inputs, func(c *call) { c.trace(0, 2, 3) })
	t.define("RaggedTensorToTensor", inputs, func(c *call) { c.trace(0, 1, 2) })
	t.define("RaggedGather", inputs, func(c *call) { c.trace(len(c.Outputs)-1, len(c.Inputs)-2) })
	t.define("RaggedTensorToSparse", shapesOnly, func(c *call) {
		values := len(c.Inputs) - 1
		c.set(values, c.up(1).reshapeLike(c.in(values)))
	})

	t.define("SparseAdd", in0|in3|out0, func(c *call) {
		// Numbering the sums from 1 shows where each term went, with 0 for those dropped.
		g := c.up(1)
		places := c.run("SparseAddGrad", nil, g.size().upTo().plus(1), c.in(0), c.in(3), c.out(0))
		c.set(1, g.gatherOrZero(places.at(0).plus(-1)))
		c.set(4, g.gatherOrZero(places.at(1).plus(-1)))
	})
	t.each("SparseTensorDenseAdd", in0, nil, through("GatherNd", upstream, 0), nil, unchanged)
	for op, combine := range map[string]func(x, y val) val{"Add": val.add, "Mul": val.mul, "Div": val.div} {
		t.restate("SparseDenseCwise"+op, func(_ *call, in []val) []val { return []val{combine(in[1], in[3].broadcastAt(in[0]))} })
	}
	t.each("SparseReduceSum", inputs, nil, func(c *call, g val) val {
		return g.reshape(keptShape(c.in(2).cast(tensor.Int32), c.in(3))).broadcastAt(c.in(0))
	})
	t.each("SparseSoftmax", in0|out0, nil, func(c *call, g val) val {
		y := c.out(0)
		rows := c.run("UniqueV2", nil, c.in(0).columns(c.int(0), c.int(-1)), c.vector(0)).at(1)
		return g.sub(g.mul(y).segmentSum(rows, y.size()).gather(rows)).mul(y)
	})
	t.each("SparseTensorDenseMatMul", inputs, nil, sparseFactorPartial, nil, func(c *call, g val) val {
		db := c.opWith(c.Node.Op, attrs{"adjoint_a": !c.flag("adjoint_a")}, c.in(0), c.in(1), c.in(2), g)
		if c.flag("adjoint_b") {
			return db.adjoint()
		}
		return db
	})
}

// broadcastAt reads v at the int64 indices of a sparse tensor to whose shape v broadcasts.
func (v val) broadcastAt(indices val) val {
	shape := v.join(v.ones(indices.dim(1).sub(v.rank())), v.shape())
	return v.reshape(shape).apply("GatherNd", indices.apply("Minimum", shape.plus(-1).castLike(indices)))
}

func sparseFactorPartial(c *call, g val) val {
	places, b := c.in(0).unpack(1, 2), c.in(3)
	if c.flag("adjoint_b") {
		b = b.adjoint()
	}
	if c.flag("adjoint_a") {
		return g.gather(places[1]).conj().mul(b.gather(places[0])).sum(c.int(1))
	}
	return g.gather(places[0]).mul(b.gather(places[1]).conj()).sum(c.int(1))
}
