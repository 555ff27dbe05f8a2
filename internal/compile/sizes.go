package compile

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/fused"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// traceSizes follows the arithmetic that exporters do on shapes, so that a Reshape
// to [batch, 7, 7] is known to be that although the batch is not.
func (c *compiler) traceSizes(n *ir.Node) {
	if len(n.OutTypes) == 0 || !isIndexType(n.OutTypes[0]) || n.Fused != nil && n.Op != sizesOp {
		return
	}
	switch n.Op {
	case "Shape", "ShapeN", "Size", "Rank":
		for i, input := range n.Inputs {
			c.traceShape(n, i, input)
		}
	case sizesOp:
		setSizes(n, 0, n.Fused.(*fused.Sizes).Symbolic)
	case "Cast":
		if isIndexType(n.InTypes[0]) {
			setSizes(n, 0, sizesOf(n.Inputs[0]))
		}
	case "Prod":
		if dims, _ := n.Inputs[0].Dims(); len(dims) == 1 && n.Out(0).Fact().Shape.Dims.Len() == 1 {
			if sizes := sizesOf(n.Inputs[0]); sizes != nil {
				setSizes(n, 0, []int{c.symbols.Mul(sizes...)})
			}
		}
	case "Mul", "FloorDiv":
		c.traceArithmetic(n)
	case "StridedSlice", "Slice", "GatherV2", "Gather", "Reshape", "Squeeze", "ExpandDims", "Unpack", "Identity":
		c.traceMove(n, 1)
	case "Pack":
		c.traceMove(n, len(n.Inputs))
	case "ConcatV2":
		c.traceMove(n, len(n.Inputs)-1)
	}
}

func isIndexType(dtype tensor.DType) bool { return dtype == tensor.Int32 || dtype == tensor.Int64 }

func (c *compiler) traceShape(n *ir.Node, i int, of ir.Value) {
	switch dims, ranked := of.Dims(); {
	case !ranked:
	case n.Op == "Size":
		setSizes(n, i, []int{c.symbols.Mul(dims...)})
	case n.Op == "Rank":
		setSizes(n, i, []int{len(dims)})
	default:
		setSizes(n, i, append([]int{}, dims...))
	}
}

func (c *compiler) traceArithmetic(n *ir.Node) {
	a, b := sizesOf(n.Inputs[0]), sizesOf(n.Inputs[1])
	if len(a) == 0 || len(b) == 0 {
		return
	}
	sizes := make([]int, max(len(a), len(b)))
	for i := range sizes {
		if x, y := a[i%len(a)], b[i%len(b)]; n.Op == "Mul" {
			sizes[i] = c.symbols.Mul(x, y)
		} else {
			sizes[i] = c.symbols.Div([]int{x}, []int{y})
		}
	}
	setSizes(n, 0, sizes)
}

// traceMove handles an op that only moves the elements of its first inputs, by running it on the symbols themselves.
func (c *compiler) traceMove(n *ir.Node, moved int) {
	inputs := make([]*tensor.Tensor, len(n.Inputs))
	for i, input := range n.Inputs {
		if inputs[i] = input.Fact().Value; i < moved {
			inputs[i] = indexTensor(input.DType(), input.Fact().Shape.Dims, sizesOf(input))
		}
		if inputs[i] == nil {
			return
		}
	}
	outputs, _ := c.evaluate(n, inputs)
	for i, output := range outputs {
		setSizes(n, i, tensor.Ints(output))
	}
}

// sizesOf returns the elements of a small integer scalar or vector as sizes, or nil for any other value.
func sizesOf(v ir.Value) []int {
	fact := v.Fact()
	switch count := fact.Shape.Dims.Len(); {
	case !fact.Shape.Known() || len(fact.Shape.Dims) > 1 || count > tensor.MaxRank:
		return nil
	case fact.Value != nil:
		sizes := tensor.Ints(fact.Value)
		for i, size := range sizes {
			sizes[i] = max(size, tensor.Unknown) // a negative number must not pass for a symbol
		}
		return sizes
	case fact.Sizes != nil:
		return fact.Sizes
	default:
		return append([]int{}, tensor.UnknownDims(count)...)
	}
}

func setSizes(n *ir.Node, i int, sizes []int) {
	fact := &n.Facts[i]
	if sizes == nil || !fact.Shape.Known() || len(fact.Shape.Dims) > 1 || fact.Shape.Dims.Len() != len(sizes) {
		return
	}
	if tensor.Shape(sizes).Known() {
		fact.Value = indexTensor(n.OutTypes[i], fact.Shape.Dims, sizes)
	} else {
		fact.Sizes = sizes
	}
}

// indexTensor returns nil if there are no values, or if they do not fit the type.
func indexTensor(dtype tensor.DType, shape tensor.Shape, values []int) *tensor.Tensor {
	if values == nil {
		return nil
	}
	t := tensor.Zeros(dtype, shape)
	if !fused.StoreSizes(t, values) {
		return nil
	}
	return t
}

const sizesOp = "_Sizes"

// sizesFromParams returns a node that computes sizes from the shapes of the graph's
// parameters, or nil if they do not follow from those.
func (c *compiler) sizesFromParams(g *ir.Graph, name string, dtype tensor.DType, shape tensor.Shape, sizes []int) *ir.Node {
	op := &fused.Sizes{Dims: shape, Symbolic: sizes}
	var inputs []ir.Value
	for _, size := range sizes {
		term, ok := c.symbols.Product(size)
		if !ok {
			return nil
		}
		element := fused.SizeTerm{Factor: term.Factor}
		for _, base := range term.Bases {
			p := slices.IndexFunc(g.Params, func(param *ir.Node) bool { return slices.Contains(param.Facts[0].Shape.Dims, base) })
			if p < 0 {
				return nil
			}
			element.Dims = append(element.Dims, fused.InputDim{Input: len(inputs), Axis: slices.Index(g.Params[p].Facts[0].Shape.Dims, base)})
			inputs = append(inputs, g.Params[p].Out(0))
		}
		op.Elements = append(op.Elements, element)
	}
	n := ir.Synthetic(sizesOp, name, []tensor.DType{dtype}, inputs...)
	n.Fused, n.Facts[0] = op, kernel.Fact{Shape: tensor.Ranked(shape...)}
	setSizes(n, 0, sizes)
	return n
}
