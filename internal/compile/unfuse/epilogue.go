package unfuse

import (
	"math"
	"strings"

	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// operands is how many of a fused node's further inputs a step of fused_ops takes. An activation takes none.
var operands = map[string]int{"BiasAdd": 1, "Add": 1, "Mul": 1, "FusedBatchNorm": 4}

// epilogue applies the steps of fused_ops to x, in order.
func (e *expansion) epilogue(x ir.Value, args []ir.Value) []ir.Value {
	steps, needed := e.fused.Attr.Strings("fused_ops"), 0
	for _, step := range steps {
		needed += operands[step]
	}
	if needed != len(args) {
		e.fail(status.Invalidf("fused_ops %q take %d further inputs, not %d", steps, needed, len(args)))
		return nil
	}
	for _, step := range steps {
		switch step {
		case "BiasAdd":
			x = e.addBias(x, args[0])
		case "Add":
			x = e.op("AddV2", x, args[0])
		case "Mul":
			x = e.op("Mul", x, args[0])
		case "FusedBatchNorm":
			x = e.batchNorm(x, args[:operands[step]])
		default:
			x = e.activate(step, x)
		}
		args = args[operands[step]:]
	}
	return []ir.Value{x}
}

// addBias takes a bias with leading dimensions of 1 too, since Grappler treats such an AddV2 as a BiasAdd.
func (e *expansion) addBias(x, bias ir.Value) ir.Value {
	format := "NHWC"
	if strings.HasPrefix(e.fused.Attr.String("data_format"), "NC") {
		format = "NCHW"
	}
	return e.apply("BiasAdd", opdef.Values{"data_format": format}, x, e.op("Reshape", bias, e.ints([]int{-1})))[0]
}

func (e *expansion) batchNorm(x ir.Value, statistics []ir.Value) ir.Value {
	attrs, inputs := e.inherited("FusedBatchNormV3"), []ir.Value{x}
	attrs["is_training"] = false
	for _, statistic := range statistics {
		inputs = append(inputs, e.cast(statistic, tensor.Float32))
	}
	return e.apply("FusedBatchNormV3", attrs, inputs...)[0]
}

func (e *expansion) activate(name string, x ir.Value) ir.Value {
	times := func(factor float64, y ir.Value) ir.Value { return e.op("Mul", y, e.number(factor, x)) }
	// gelu is x times a probability, which is given on a scale from -1 to 1.
	gelu := func(curve ir.Value) ir.Value { return e.op("Mul", times(0.5, x), e.op("AddV2", curve, e.number(1, x))) }
	switch name {
	case "Identity":
		return x
	case "Relu", "Relu6", "Elu", "Tanh", "Sigmoid", "Softplus":
		return e.op(name, x)
	case "LeakyRelu":
		return e.apply(name, opdef.Values{"alpha": e.fused.Attr.Float("leakyrelu_alpha")}, x)[0]
	case "Swish", "_MklSwish":
		return e.op("Mul", x, e.op("Sigmoid", x))
	case "Mish", "_MklFusedMish":
		return e.op("Mul", x, e.op("Tanh", e.op("Softplus", x)))
	case "GeluExact":
		return gelu(e.op("Erf", times(1/math.Sqrt2, x)))
	case "GeluApproximate":
		cubic := e.op("AddV2", x, times(0.044715, e.op("Mul", x, e.op("Square", x))))
		return gelu(e.op("Tanh", times(math.Sqrt(2/math.Pi), cubic)))
	}
	e.fail(status.Errorf(status.Unimplemented, "%q is not an op that can be fused", name))
	return x
}
