package grad

import (
	"strings"

	"github.com/runnel-ml/runnel/internal/tensor"
)

func segmentRules(t table) {
	t.each("SegmentSum SegmentSumV2 UnsortedSegmentSum", in1, (*call).spread)
	t.each("SegmentMean", in1, func(c *call, g val) val { return c.spread(g.divNoNaN(c.collect("Sum", c.in(0).onesLike()))) })
	t.each("SegmentMax SegmentMin SegmentMaxV2 SegmentMinV2 UnsortedSegmentMax UnsortedSegmentMin", everything, func(c *call, g val) val {
		chosen := c.in(0).equal(c.spread(c.out(0))).castLike(g)
		return chosen.mul(c.spread(g.divNoNaN(c.collect("Sum", chosen))))
	})
	t.each("SegmentProd SegmentProdV2 UnsortedSegmentProd", everything, func(c *call, g val) val {
		zero := c.in(0).isZero()
		factors := c.in(0).oneWhere(zero)
		alone := c.spread(c.collect("Sum", zero.cast(tensor.Int32))).equal(c.int(1))
		others := zero.choose(c.spread(c.collect("Prod", factors)).onlyWhere(alone), c.spread(c.out(0)).div(factors))
		return c.spread(g).mul(others.conj())
	})
	for _, op := range []string{"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"} {
		sparseSegmentRules(t, op)
	}
}

// spread gives each row of a segment op's data the row of v for its segment.
func (c *call) spread(v val) val {
	if strings.HasPrefix(c.Node.Op, "Unsorted") {
		return v.gatherOrZero(c.in(1))
	}
	return v.gather(c.in(1))
}

// collect reduces v, which is like a segment op's data, over the same segments.
func (c *call) collect(reduction string, v val) val {
	return c.op("UnsortedSegment"+reduction, v, c.in(1), c.out(0).dim(0))
}

func sparseSegmentRules(t table, op string) {
	t.define(op+" "+op+"WithNumSegments", in1|in2, func(c *call) {
		operands := []val{c.up(0), c.in(1), c.in(2), c.in(0).dim(0)}
		if !c.flag("sparse_gradient") {
			c.set(0, c.op(op+"Grad", operands...))
			return
		}
		rows := c.run(op+"GradV2", nil, operands...)
		c.gradients[0] = sparseGradient(rows.at(0), rows.at(1), c.in(0).shape())
	})
	forward := func(c *call, g val) val { return c.op(op+"WithNumSegments", g, c.in(1), c.in(2), c.in(0).dim(0)) }
	t.each(op+"Grad", in1|in2, forward)
	t.each(op+"GradV2", parameters|laterOutputs, func(c *call, g val) val { return forward(c, g.segmentSum(c.out(1), c.in(3))) })
}
