package grad

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/tensor"
)

func arrayRules(t table) {
	t.define(`Identity IdentityN RefIdentity Snapshot DeepCopy EnsureShape GuaranteeConst PlaceholderWithDefault
		DebugGradientIdentity ReadVariableOp _ReadVariablesOp _EagerConst Print`, shapesOnly,
		func(c *call) { copy(c.gradients, c.upstream) })
	t.each("CheckNumerics CheckNumericsV2", shapesOnly, func(c *call, g val) val {
		return c.opWith(c.Node.Op, attrs{"message": "in the gradient of: " + c.Node.Attr.String("message")}, g)
	})
	t.each("PreventGradient", shapesOnly, func(c *call, _ val) val { return c.unsupported("(" + c.Node.Attr.String("message") + ")") })

	t.each("Reshape ExpandDims Squeeze", shapesOnly, func(c *call, g val) val { return g.reshapeLike(c.in(0)) })
	t.each("BroadcastTo", shapesOnly, func(c *call, g val) val { return g.sumTo(c.in(0)) })
	t.each("Fill", shapesOnly, nil, func(c *call, g val) val { return g.sumAll().reshapeLike(c.in(1)) })
	t.each("Tile", in1, func(c *call, g val) val {
		shape := c.in(0).shape()
		interleaved := c.pack(1, c.in(1).cast(tensor.Int32), shape).flat()
		return g.reshape(interleaved).sum(c.in(0).rank().upTo().times(2)).reshape(shape)
	})
	marked := func(on, off float64) partial {
		return func(c *call, g val) val {
			return g.mul(c.again(c.in(0), c.in(1), g.number(on), g.number(off))).sumAll()
		}
	}
	t.each("OneHot", in0|in1, nil, nil, marked(1, 0), marked(0, 1))

	joinRules(t)
	sliceRules(t)
	permutationRules(t)
	diagonalRules(t)
}

func joinRules(t table) {
	t.define("Concat", in0, func(c *call) { c.set(1, splitLike(c.up(0), c.in(0), c.ins()[1:])...) })
	t.define("ConcatV2", lastInput, func(c *call) {
		n := len(c.Inputs) - 1
		c.set(0, splitLike(c.up(0), c.in(n), c.ins()[:n])...)
	})
	t.define("Split", in0, func(c *call) { c.set(1, concatAlong(c.in(0), c.ups())) })
	t.define("SplitV", in2, func(c *call) { c.set(0, concatAlong(c.in(2), c.ups())) })
	t.define("Pack", shapesOnly, func(c *call) { c.set(0, c.up(0).unpack(c.Node.Attr.Int("axis"), len(c.Inputs))...) })
	t.define("Unpack", shapesOnly, func(c *call) { c.set(0, c.pack(c.Node.Attr.Int("axis"), c.ups()...)) })
}

func splitLike(whole, axis val, parts []val) []val {
	sizes := make([]val, len(parts))
	for i, part := range parts {
		sizes[i] = part.dimAlong(axis)
	}
	return whole.run("SplitV", attrs{"num_split": len(parts)}, whole, whole.join(sizes...), axis.cast(tensor.Int32)).all(len(parts))
}

// leftOver is the gradient of a value that fills whatever another input does not.
func leftOver(other partial) partial {
	return func(c *call, g val) val { return g.sumAll().sub(other(c, g).sumAll()) }
}

// padTo surrounds v with zeros, so that it lies at begin in a tensor of some shape.
func (v val) padTo(shape, begin val) val {
	return v.op("Pad", v, v.pack(1, begin, shape.sub(begin).sub(v.shape())))
}

func sliceRules(t table) {
	t.each("Slice", in1, func(c *call, g val) val { return g.padTo(c.in(0).shape(), c.in(1).cast(tensor.Int32)) })
	unpad := func(c *call, g val) val {
		return c.op("Slice", g, c.in(1).cast(tensor.Int32).unpack(1, 2)[0], c.in(0).shape())
	}
	t.each("Pad PadV2", in1, unpad, nil, leftOver(unpad))
	t.each("MirrorPad", in1, through("MirrorPadGrad", upstream, 1))
	t.each("MirrorPadGrad", in1, through("MirrorPad", upstream, 1))

	slice := through("StridedSlice", upstream, 1, 2, 3)
	t.each("StridedSlice", parameters, func(c *call, g val) val {
		return c.sibling("StridedSliceGrad", c.in(0).shape().castLike(c.in(1)), c.in(1), c.in(2), c.in(3), g)
	})
	t.each("StridedSliceGrad", in1|in2|in3, nil, nil, nil, nil, slice)
	t.each("TensorStridedSliceUpdate", in1|in2|in3,
		func(c *call, g val) val { return c.again(g, c.in(1), c.in(2), c.in(3), c.in(4).zerosLike()) },
		nil, nil, nil,
		func(c *call, g val) val { return slice(c, g).sumTo(c.in(4)) })
}

func permutationRules(t table) {
	t.each("Transpose ConjugateTranspose", in1, func(c *call, g val) val { return g.apply(c.Node.Op, inverseOrder(c.in(1))) })
	t.each("Reverse ReverseV2 ReverseSequence", in1, func(c *call, g val) val { return c.again(g, c.in(1)) })
	t.each("Roll", parameters, func(c *call, g val) val { return c.again(g, c.in(1).neg(), c.in(2)) })
	t.each("DepthToSpace", shapesOnly, through("SpaceToDepth", upstream))
	t.each("SpaceToDepth", shapesOnly, through("DepthToSpace", upstream))
	t.each("BatchToSpace", in1, through("SpaceToBatch", upstream, 1))
	t.each("SpaceToBatch", in1, through("BatchToSpace", upstream, 1))
	t.each("BatchToSpaceND", parameters, through("SpaceToBatchND", upstream, 1, 2))
	t.each("SpaceToBatchND", parameters, through("BatchToSpaceND", upstream, 1, 2))
}

func inverseOrder(order val) val {
	axes, known := order.ints()
	inverse := make([]int, len(axes))
	for i := range inverse {
		inverse[i] = slices.Index(axes, i)
	}
	if known && !slices.Contains(inverse, -1) {
		return order.vector(inverse...)
	}
	return order.apply("FloorMod", order.size().apply("Maximum", order.int(1)).castLike(order)).apply("InvertPermutation")
}

func diagonalRules(t table) {
	t.each("Diag", shapesOnly, through("DiagPart", upstream))
	t.each("DiagPart", shapesOnly, through("Diag", upstream))
	t.each("MatrixBandPart", parameters, through("MatrixBandPart", upstream, 1, 2))
	t.each("MatrixDiag", shapesOnly, through("MatrixDiagPart", upstream))
	t.each("MatrixDiagPart", shapesOnly, func(c *call, g val) val { return c.in(0).zerosLike().apply("MatrixSetDiag", g) })
	t.each("MatrixSetDiag", shapesOnly,
		func(c *call, g val) val { return g.apply("MatrixSetDiag", c.in(1).zerosLike()) },
		through("MatrixDiagPart", upstream))
	for _, version := range []string{"V2", "V3"} {
		take := func(k int) partial {
			return func(c *call, g val) val { return c.sibling("MatrixDiagPart"+version, g, c.in(k), g.number(0)) }
		}
		put := func(c *call, g val) val { return c.sibling("MatrixSetDiag"+version, c.in(0).zerosLike(), g, c.in(1)) }
		t.each("MatrixDiag"+version, in1, take(1), nil, nil, nil, leftOver(take(1)))
		t.each("MatrixDiagPart"+version, in1, put, nil, leftOver(put))
		t.each("MatrixSetDiag"+version, in2, func(c *call, g val) val { return c.again(g, c.in(1).zerosLike(), c.in(2)) }, take(2))
	}
}
