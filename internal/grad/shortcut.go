package grad

import "strings"

// shortcut gives ops that have rules a direct way to their tangents. Some of those given may be none.
func (t table) shortcut(ops string, push func(c *call, tangents []val) []val) {
	forward := func(b Builder, op *Operation, tangents []Value) []Value {
		c := &call{emitter: emitter{b}, Operation: op}
		result := make([]Value, len(op.Outputs))
		for i, tangent := range push(c, results{c.emitter, tangents}.all(len(tangents))) {
			result[i] = tangent.Value
		}
		return result
	}
	for op := range strings.FieldsSeq(ops) {
		entry := t[op]
		entry.forward = forward
		t[op] = entry
	}
}

// tangentShortcuts spares common ops the backward pass from which Tangents would derive theirs.
func tangentShortcuts(t table) {
	t.shortcut("Identity IdentityN ReadVariableOp", func(_ *call, tangents []val) []val { return tangents })

	// These are linear in all their differentiable inputs together.
	t.shortcut(`Add AddV2 AddN Sub BiasAdd BiasAddGrad Sum Mean Cumsum AvgPool Reshape ExpandDims Squeeze Transpose BroadcastTo Tile
		ConcatV2 Split SplitV Pack Unpack Slice StridedSlice Pad GatherV2 GatherNd SelectV2 UnsortedSegmentSum`,
		func(c *call, tangents []val) []val {
			operands := c.ins()
			for i, in := range operands {
				if !tangents[i].none() {
					operands[i] = tangents[i]
				} else if differentiable(in.Value) {
					operands[i] = in.zerosLike()
				}
			}
			return c.run(c.Node.Op, c.attrsFor(c.Node.Op), operands...).all(len(c.Outputs))
		})

	// These are linear in each differentiable input alone.
	t.shortcut(`Mul MatMul BatchMatMul BatchMatMulV2 Einsum Conv2D Conv2DBackpropInput Conv2DBackpropFilter Conv3D
		DepthwiseConv2dNative`,
		func(c *call, tangents []val) []val {
			var terms []val
			for i, tangent := range tangents {
				if !tangent.none() {
					operands := c.ins()
					operands[i] = tangent
					terms = append(terms, c.again(operands...))
				}
			}
			return []val{c.addN(terms...)}
		})
}
