package unfuse

import (
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// rule returns the outputs of a fused node, given its inputs.
type rule func(e *expansion, in []ir.Value) []ir.Value

var rules = allRules()

func allRules() map[string]rule {
	all := map[string]rule{
		"_FusedMatMul":                         contraction("MatMul"),
		"_MklNativeFusedMatMul":                contraction("MatMul"),
		"_MklFusedBatchMatMulV2":               contraction("BatchMatMulV2"),
		"_FusedConv2D":                         contraction("Conv2D"),
		"_MklNativeFusedConv2D":                contraction("Conv2D"),
		"_FusedConv3D":                         paddedConv3D,
		"_MklNativeFusedConv3D":                paddedConv3D,
		"_FusedDepthwiseConv2dNative":          contraction("DepthwiseConv2dNative"),
		"_MklNativeFusedDepthwiseConv2dNative": contraction("DepthwiseConv2dNative"),
		"_MklNativePadWithConv2D":              paddedConv2D,
		"_MklNativePadWithFusedConv2D":         paddedConv2D,
		"_MklNativeConv2DWithBias":             convWithBias,
		"_FusedBatchNormEx":                    batchNormEx,
		"_MklNativeFusedBatchNormEx":           batchNormEx,
		"_MklLayerNorm":                        layerNorm,
		"_MklFusedInstanceNorm":                instanceNorm,
		"_MklSwish":                            activation("Swish"),
		"_MklFusedMish":                        activation("Mish"),
		"_UnaryOpsComposition":                 composition,
		"_TensorToHashBucketFast":              hashBucket,
		"_HostCast":                            renamed("Cast"),
		"_ArrayToList":                         passOn,
		"_ListToArray":                         passOn,

		"_MklNativeConv2DBackpropFilterWithBias": filterAndBiasGradients,
	}
	for _, op := range strings.Fields(`BatchMatMul BatchMatMulV2 ConjugateTranspose Dequantize Einsum MatMul QuantizeV2 Softmax Transpose`) {
		all["_Mkl"+op] = renamed(op)
	}
	for _, op := range strings.Fields(`
		AvgPool AvgPoolGrad AvgPool3D AvgPool3DGrad
		Conv2D Conv2DBackpropFilter Conv2DBackpropInput Conv3D Conv3DBackpropFilterV2 Conv3DBackpropInputV2
		DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput
		FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3`) {
		all["_MklNative"+op] = renamed(op)
	}
	// oneDNN passes the positions of the maxima from a pooling to its gradient. The ordinary gradient finds them again.
	for _, op := range []string{"MaxPool", "MaxPool3D"} {
		all["_MklNative"+op] = func(e *expansion, in []ir.Value) []ir.Value {
			return []ir.Value{e.like(op, in...)[0], e.constant(tensor.Zeros(tensor.Uint8, tensor.Shape{0}))}
		}
		all["_MklNative"+op+"Grad"] = func(e *expansion, in []ir.Value) []ir.Value { return e.like(op+"Grad", in[:3]...) }
	}
	return all
}

func renamed(op string) rule {
	return func(e *expansion, in []ir.Value) []ir.Value { return e.like(op, in...) }
}

func passOn(_ *expansion, in []ir.Value) []ir.Value { return in }

func activation(name string) rule {
	return func(e *expansion, in []ir.Value) []ir.Value { return []ir.Value{e.activate(name, in[0])} }
}

// contraction is the rule of a product or convolution of the first two inputs, followed by fused_ops.
func contraction(op string) rule {
	return func(e *expansion, in []ir.Value) []ir.Value { return e.epilogue(e.like(op, in[:2]...)[0], in[2:]) }
}

func paddedConv2D(e *expansion, in []ir.Value) []ir.Value {
	last := len(in) - 1
	return contraction("Conv2D")(e, append([]ir.Value{e.op("Pad", in[0], in[last])}, in[1:last]...))
}

func paddedConv3D(e *expansion, in []ir.Value) []ir.Value {
	const rank = 5
	switch paddings := e.fused.Attr.Ints("padding_list"); len(paddings) {
	case 0:
	case 2 * rank:
		in = append([]ir.Value{e.op("Pad", in[0], e.ints(paddings, rank, 2))}, in[1:]...)
	default:
		e.fail(status.Invalidf("padding_list must have %d numbers, but is %v", 2*rank, paddings))
	}
	return contraction("Conv3D")(e, in)
}

func convWithBias(e *expansion, in []ir.Value) []ir.Value {
	return []ir.Value{e.addBias(e.like("Conv2D", in[:2]...)[0], in[2])}
}

func filterAndBiasGradients(e *expansion, in []ir.Value) []ir.Value {
	return []ir.Value{e.like("Conv2DBackpropFilter", in...)[0], e.like("BiasAddGrad", in[2])[0]}
}

func batchNormEx(e *expansion, in []ir.Value) []ir.Value {
	const ownInputs = 5
	out := e.like("FusedBatchNormV3", in[:ownInputs]...)
	for _, side := range in[ownInputs:] {
		out[0] = e.op("AddV2", out[0], side)
	}
	out[0] = e.activate(e.fused.Attr.String("activation_mode"), out[0])
	return out
}

func layerNorm(e *expansion, in []ir.Value) []ir.Value {
	return []ir.Value{e.normalize(in[0], in[1], in[2], []int{-1})}
}

func instanceNorm(e *expansion, in []ir.Value) []ir.Value {
	axes, channels := e.fused.Attr.Ints("reduction_axes"), []int{-1}
	if !slices.Contains(axes, 1) { // the channels come first
		channels = append(channels, slices.Repeat([]int{1}, len(axes))...)
	}
	scale, offset := e.op("Reshape", in[1], e.ints(channels)), e.op("Reshape", in[2], e.ints(channels))
	return e.epilogue(e.normalize(in[0], scale, offset, axes), nil)
}

// normalize computes in float32, as oneDNN does: a variance overflows the 16-bit floats easily.
func (e *expansion) normalize(input, scale, offset ir.Value, axes []int) ir.Value {
	mean := func(x ir.Value) ir.Value { return e.apply("Mean", opdef.Values{"keep_dims": true}, x, e.ints(axes))[0] }
	x := e.cast(input, tensor.Float32)
	centred := e.op("Sub", x, mean(x))
	variance := e.op("AddV2", mean(e.op("Square", centred)), e.number(float64(e.fused.Attr.Float("epsilon")), x))
	y := e.op("Mul", e.op("Mul", centred, e.op("Rsqrt", variance)), e.cast(scale, tensor.Float32))
	return e.cast(e.op("AddV2", y, e.cast(offset, tensor.Float32)), input.DType())
}

func composition(e *expansion, in []ir.Value) []ir.Value {
	x := in[0]
	for _, op := range e.fused.Attr.Strings("op_names") {
		if def := opdef.Lookup(op); def.GetIsStateful() || len(def.GetOutputArg()) != 1 || strings.HasPrefix(op, "_") {
			e.fail(status.Invalidf("op %q cannot be part of a composition", op))
		}
		x = e.op(op, x)
	}
	return []ir.Value{x}
}

func hashBucket(e *expansion, in []ir.Value) []ir.Value {
	return e.like("StringToHashBucketFast", e.op("AsString", in[0]))
}
