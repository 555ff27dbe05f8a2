package quantized_test

import (
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/ops/quantized"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	ts    = optest.Tensors
	attrs = optest.Attrs
)

const invalid = status.InvalidArgument

func f(x float32) *tensor.Tensor { return tensor.Scalar(x) }

func vec(values ...float32) *tensor.Tensor { return tensor.Vector(values...) }

func u8(codes ...uint8) *tensor.Tensor { return tensor.OfType(tensor.QUint8, codes, len(codes)) }

func i8(codes ...int8) *tensor.Tensor { return tensor.OfType(tensor.QInt8, codes, len(codes)) }

func i32(codes ...int32) *tensor.Tensor { return tensor.OfType(tensor.QInt32, codes, len(codes)) }

// whole gives 8-bit codes the bounds under which they stand for the integers from least on.
func whole(codes *tensor.Tensor, least float32) ts { return ts{codes, f(least), f(least + 255)} }

func TestConversions(t *testing.T) {
	x, bytes := vec(-300, -2.5, 0, 1.5, 300), attrs{"out_type": tensor.QUint8}
	uniform := func(out tensor.DType) attrs {
		return attrs{"Tout": out, "quantization_axis": 0, "quantization_min_val": -127, "quantization_max_val": 127}
	}
	// Between these bounds a 32-bit code is 2⁻²³.
	wide := ts{i32(0, 51<<23, 255<<23), f(-256), f(256)}
	optest.New(t, quantized.Register).Check([]optest.Case{
		{Op: "QuantizeV2", Attrs: attrs{"T": tensor.QUint8}, In: whole(x, -10), Want: whole(u8(0, 8, 10, 12, 255), -10)},
		{Op: "QuantizeV2", Attrs: attrs{"T": tensor.QInt8, "mode": "MIN_FIRST"}, In: whole(x, -10), Want: whole(i8(-128, -121, -118, -116, 127), -10)},
		{
			Op: "QuantizeV2", Attrs: attrs{"T": tensor.QInt8, "mode": "SCALED", "round_mode": "HALF_TO_EVEN", "narrow_range": true},
			In: ts{x, f(-1), f(127)}, Want: ts{i8(-127, -2, 0, 2, 127), f(-127), f(127)},
		},
		{Op: "QuantizeV2", Attrs: attrs{"T": tensor.QUint8, "axis": 0}, In: ts{vec(8, 8), vec(1, 1), vec(255, 510)}, Want: ts{u8(8, 4), vec(0, 0), vec(255, 510)}},
		{Op: "QuantizeV2", Attrs: attrs{"T": tensor.QUint8}, In: ts{x, f(1), f(0)}, Code: invalid},
		{Op: "Dequantize", In: whole(i8(-128, 0), -10.25), Want: ts{vec(-10.25, 117.75)}},
		{Op: "Dequantize", Attrs: attrs{"mode": "MIN_FIRST"}, In: whole(u8(0, 10), -10.25), Want: ts{vec(-10, 0)}},
		{Op: "Dequantize", Attrs: attrs{"mode": "SCALED"}, In: ts{i8(-3, 5), f(-256), f(1)}, Want: ts{vec(-6, 10)}},
		{Op: "Dequantize", Attrs: attrs{"dtype": tensor.BFloat16}, In: whole(u8(3), 0), Want: ts{tensor.Vector(tensor.ToBHalf(3))}},
		{Op: "Dequantize", Attrs: attrs{"axis": 1}, In: whole(u8(3), 0), Code: invalid},
		{Op: "RequantizationRange", In: wide, Want: ts{f(0), f(255)}},
		{Op: "QuantizeDownAndShrinkRange", Attrs: bytes, In: wide, Want: whole(u8(0, 51, 255), 0)},
		{Op: "Requantize", Attrs: bytes, In: append(wide, f(-5), f(250)), Want: whole(u8(5, 56, 255), -5)},
		{Op: "Requantize", Attrs: bytes, In: append(wide, f(1), f(2)), Code: invalid},
		{Op: "UniformQuantize", Attrs: uniform(tensor.QInt8), In: ts{vec(3, -900), vec(0.5, 2), tensor.Vector[int32](1, 0)}, Want: ts{i8(7, -127)}},
		{Op: "UniformDequantize", Attrs: uniform(tensor.Float32), In: ts{i8(7, -2), vec(0.5, 2), tensor.Vector[int32](1, 0)}, Want: ts{vec(3, -4)}},
		{Op: "UniformDequantize", Attrs: uniform(tensor.Float32), In: ts{i8(7), vec(0), tensor.Vector[int32](1)}, Code: invalid},
	}...)
}

func TestImitations(t *testing.T) {
	// Two bits over [-1.25, 1.75] give the levels -1, 0, 1 and 2, once zero is made one of them.
	x, dy, rounded, passed := vec(-3, -0.5, 0.4, 1.9, 3), vec(1, 2, 3, 4, 5), vec(-1, 0, 0, 2, 2), vec(0, 2, 3, 4, 0)
	two, args, least, greatest := attrs{"num_bits": 2}, attrs{"num_bits": 2, "min": -1.25, "max": 1.75}, f(-1.25), f(1.75)
	ties, four := vec(-9, -2.5, 0.5, 7), tensor.Scalar[int32](4)
	optest.New(t, quantized.Register).Check([]optest.Case{
		{Op: "FakeQuantWithMinMaxArgs", Attrs: args, In: ts{x}, Want: ts{rounded}},
		{Op: "FakeQuantWithMinMaxArgs", Attrs: attrs{"num_bits": 17}, In: ts{x}, Code: invalid},
		{Op: "FakeQuantWithMinMaxArgsGradient", Attrs: args, In: ts{dy, x}, Want: ts{passed}},
		{Op: "FakeQuantWithMinMaxVars", Attrs: two, In: ts{x, least, greatest}, Want: ts{rounded}},
		{Op: "FakeQuantWithMinMaxVarsGradient", Attrs: two, In: ts{dy, x, least, greatest}, Want: ts{passed, f(1), f(5)}},
		{Op: "FakeQuantWithMinMaxVarsPerChannel", Attrs: two, In: ts{vec(3, 3), vec(0, 0), vec(6, 0)}, Want: ts{vec(4, 0)}},
		{Op: "FakeQuantWithMinMaxVarsPerChannel", In: ts{x, vec(0), vec(1)}, Code: invalid},
		{Op: "FakeQuantWithMinMaxVarsPerChannelGradient", In: ts{vec(1, 2), vec(9, 9), vec(0, 0), vec(6, 0)}, Want: ts{vec(0, 2), vec(0, 0), vec(1, 0)}},
		{Op: "QuantizeAndDequantize", Attrs: attrs{"num_bits": 4}, In: ts{vec(-2.5, 7)}, Want: ts{vec(-2, 7)}},
		{Op: "QuantizeAndDequantizeV2", Attrs: attrs{"num_bits": 4, "range_given": true, "round_mode": "HALF_UP"}, In: ts{ties, f(-1), f(7)}, Want: ts{vec(-8, -2, 1, 7)}},
		{Op: "QuantizeAndDequantizeV3", Attrs: attrs{"narrow_range": true}, In: ts{ties, f(-1), f(7), four}, Want: ts{vec(-7, -2, 0, 7)}},
		{Op: "QuantizeAndDequantizeV3", In: ts{ties, f(1), f(0), four}, Code: invalid},
		{
			Op: "QuantizeAndDequantizeV4", Attrs: attrs{"num_bits": 2, "signed_input": false, "axis": 1},
			In: ts{vec(3, 6, 1.2, 1.2).Reshape(2, 2), vec(0, 0), vec(0, 0)}, Want: ts{vec(3, 6, 1, 2).Reshape(2, 2)},
		},
		{Op: "QuantizeAndDequantizeV4Grad", In: ts{dy, x, f(-1), f(2)}, Want: ts{passed, f(0), f(0)}},
	}...)
}

func TestLayers(t *testing.T) {
	x := u8(0, 11, 13, 30) // -10, 1, 3 and 20
	image, pool := x.Reshape(1, 2, 2, 1), attrs{"ksize": []int{1, 1, 2, 1}, "strides": []int{1, 1, 1, 1}, "padding": "VALID"}
	operands := func(a, b *tensor.Tensor) ts { return ts{a, b, f(-10), f(245), f(-1), f(254)} }
	products := func(codes *tensor.Tensor) ts { return ts{codes, f(-1 << 31), f(1 << 31)} }
	optest.New(t, quantized.Register).Check([]optest.Case{
		{Op: "QuantizedRelu", In: whole(x, -10), Want: whole(u8(10, 11, 13, 30), -10)},
		{Op: "QuantizedRelu6", In: whole(x, -10), Want: whole(u8(10, 11, 13, 16), -10)},
		{Op: "QuantizedReluX", In: ts{x, f(2), f(-10), f(245)}, Want: whole(u8(10, 11, 12, 12), -10)},
		{Op: "QuantizedMaxPool", Attrs: pool, In: whole(image, -10), Want: whole(u8(11, 30).Reshape(1, 2, 1, 1), -10)},
		{Op: "QuantizedAvgPool", Attrs: pool, In: whole(image, -10), Want: whole(u8(5, 21).Reshape(1, 2, 1, 1), -10)},
		{Op: "QuantizedReshape", In: ts{x, tensor.Vector[int32](-1, 2), f(-10), f(245)}, Want: whole(x.Reshape(2, 2), -10)},
		{Op: "QuantizedReshape", In: ts{x, tensor.Vector[int32](-1, 3), f(-10), f(245)}, Code: invalid},
		{Op: "QuantizedConcat", In: ts{tensor.Scalar[int32](0), u8(7), u8(50), f(0), f(0), f(255), f(51)}, Attrs: attrs{"N": 2}, Want: whole(u8(7, 10), 0)},
		{Op: "QuantizedConcatV2", In: ts{u8(7), u8(50), tensor.Scalar[int32](-1), f(0), f(0), f(255), f(51)}, Attrs: attrs{"N": 2}, Want: whole(u8(7, 10), 0)},
		{Op: "QuantizedMul", In: operands(x, u8(3)), Want: products(i32(-20, 2, 6, 40))},
		{Op: "QuantizedMul", In: ts{x, x, f(0), f(0), f(0), f(1)}, Code: invalid},
		{Op: "QuantizedMatMul", Attrs: attrs{"transpose_a": true}, In: operands(x.Reshape(2, 2), u8(2, 3).Reshape(2, 1)), Want: products(i32(-4, 41).Reshape(2, 1))},
		{
			Op: "QuantizedConv2D", Attrs: attrs{"strides": []int{1, 1, 1, 1}, "padding": "SAME"},
			In: operands(image, u8(2, 3).Reshape(1, 2, 1, 1)), Want: products(i32(-8, 1, 43, 20).Reshape(1, 2, 2, 1)),
		},
	}...)
}

func TestSumsStandForTheRealSums(t *testing.T) {
	h := optest.New(t, quantized.Register)
	for _, op := range []string{"QuantizedAdd", "QuantizedBiasAdd"} {
		sum := h.Do(op, attrs{"out_type": tensor.QInt32}, u8(0, 11, 13, 30).Reshape(2, 2), u8(0, 6), f(-10), f(245), f(-1), f(254))
		h.Check(optest.Case{Op: "Dequantize", Attrs: attrs{"mode": "SCALED"}, In: sum, Want: ts{vec(-11, 6, 2, 25).Reshape(2, 2)}, Tol: 0.02})
	}
}

func TestNormalizations(t *testing.T) {
	x := whole(u8(11, 15).Reshape(1, 1, 2, 1), -10) // 1 and 5
	// The mean is 1, the variance 3, beta 10 and gamma 3. A 32-bit code of the result is 2⁻¹¹.
	optest.New(t, quantized.Register).Check([]optest.Case{
		{
			Op:    "QuantizedBatchNormWithGlobalNormalization",
			Attrs: attrs{"out_type": tensor.QInt32, "variance_epsilon": 1.0, "scale_after_normalization": true},
			In:    slices.Concat(x, whole(u8(1), 0), whole(u8(3), 0), whole(u8(10), 0), whole(u8(3), 0)),
			Want:  ts{i32(10<<11, 16<<11).Reshape(1, 1, 2, 1), f(-1 << 20), f(1 << 20)},
		},
		{
			Op: "QuantizedInstanceNorm", Attrs: attrs{"output_range_given": true, "given_y_min": -2.0, "given_y_max": 3.0},
			In: x, Want: ts{u8(51, 153).Reshape(1, 1, 2, 1), f(-2), f(3)},
		},
	}...)
}
