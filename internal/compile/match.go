package compile

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Families of ops that mean the same.
var (
	addOps = []string{"Add", "AddV2", "BiasAdd", "BiasAddV1"}
	divOps = []string{"RealDiv", "Div"}
)

func isFloat32(n *ir.Node) bool { return len(n.OutTypes) > 0 && n.OutTypes[0] == tensor.Float32 }

// isAdd reports whether n adds two tensors by ordinary broadcasting.
func isAdd(n *ir.Node) bool {
	if n.Op == "AddN" {
		return len(n.Inputs) == 2 && sameShape(n.Inputs[0], n.Inputs[1])
	}
	return slices.Contains(addOps, n.Op) && !channelsFirst(n) && n.Facts[0].Shape.Ranked
}

func channelsFirst(n *ir.Node) bool {
	format := n.Attr.String("data_format")
	return format == "NCHW" || format == "NCDHW"
}

// floatsOf returns the elements of a float32 constant, or nil.
func floatsOf(v ir.Value) []float32 {
	constant := v.Constant()
	if constant == nil || constant.DType != tensor.Float32 || constant.Shape.Len() == 0 {
		return nil
	}
	value, err := constant.Peek()
	if err != nil {
		return nil
	}
	return tensor.Data[float32](value)
}

// scalarOf returns the element of a float32 constant that has only one.
func scalarOf(v ir.Value) (float32, bool) {
	if constant := v.Constant(); constant != nil && constant.Shape.Len() == 1 {
		if values := floatsOf(v); values != nil {
			return values[0], true
		}
	}
	return 0, false
}

// channelsOf returns a constant's value for each position of the last axes of
// a tensor x, which have these known sizes. It is nil unless the constant
// broadcasts over x without enlarging it, and varies along no other axis.
func channelsOf(constant, x ir.Value, axes tensor.Shape) []float32 {
	dims, ranked := x.Dims()
	if constant.Constant() == nil || !ranked || len(constant.Constant().Shape) > len(dims) {
		return nil
	}
	shape := constant.Constant().Shape
	for len(shape) > 0 && shape[0] == 1 {
		shape = shape[1:]
	}
	if len(shape) > len(axes) || !shape.Equal(axes[len(axes)-len(shape):]) {
		return nil
	}
	values := floatsOf(constant)
	if values == nil || !hasRoomFor(axes.Len()) {
		return nil
	}
	return slices.Repeat(values, axes.Len()/len(values))
}

// hasRoomFor reports whether a pass may make a scale and a bias for so many channels.
func hasRoomFor(channels int) bool {
	const channelBytes = 16
	return limits.Reserve(tensor.MulDims(channels, channelBytes)) == nil
}

// eitherWay yields a commutative op's operands in both orders.
func eitherWay(n *ir.Node) func(yield func(a, b ir.Value) bool) {
	return func(yield func(a, b ir.Value) bool) {
		_ = yield(n.Inputs[0], n.Inputs[1]) && yield(n.Inputs[1], n.Inputs[0])
	}
}

// scaledBy splits a value into another and a constant factor, which is 1 if it is no such product.
func scaledBy(v ir.Value) (ir.Value, float32) {
	if mul := v.From("Mul"); mul != nil {
		for x, by := range eitherWay(mul) {
			if factor, ok := scalarOf(by); ok && sameShape(x, v) {
				return x, factor
			}
		}
	}
	if div := v.From(divOps...); div != nil {
		if divisor, ok := scalarOf(div.Inputs[1]); ok && sameShape(div.Inputs[0], v) {
			return div.Inputs[0], 1 / divisor
		}
	}
	return v, 1
}

// reducedAxes returns the axes of a reduction, counted from the front and sorted, or nil if they are not known.
func reducedAxes(n *ir.Node) []int {
	dims, ranked := n.Inputs[0].Dims()
	if !ranked || !n.Facts[0].Shape.Ranked || n.Inputs[1].Constant() == nil || len(dims) == 0 {
		return nil
	}
	axes := intsOf(n.Inputs[1])
	for i, axis := range axes {
		axes[i] = (axis + len(dims)) % len(dims)
	}
	slices.Sort(axes)
	return axes
}

// fuse adds a node of a fused op with float32 outputs.
func (r *rewriter) fuse(op string, fused ir.Fused, outputs int, inputs ...ir.Value) ir.Value {
	n := ir.Synthetic(op, r.at.Name, slices.Repeat([]tensor.DType{tensor.Float32}, outputs), slices.Clone(inputs)...)
	n.Fused = fused
	return r.add(n)
}
