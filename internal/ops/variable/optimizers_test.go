package variable_test

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// optimizerCases gives TensorFlow's weights after two steps from the inputs of stepInputs.
var optimizerCases = []struct {
	name    string
	attrs   attrs
	complex bool
	want    [2]float32
}{
	{"GradientDescent", nil, true, [2]float32{-0.125, 1.625}},
	{"Momentum", nil, true, [2]float32{-0.15625, 1.25}},
	{"Momentum", attrs{"use_nesterov": true}, true, [2]float32{-0.203125, 1.625}},
	{"KerasMomentum", nil, true, [2]float32{0.3125, 2.1875}},
	{"KerasMomentum", attrs{"use_nesterov": true}, true, [2]float32{0.03125, 2.09375}},
	{"Adagrad", nil, true, [2]float32{-0.01933757, 0.8679131}},
	{"Adagrad", attrs{"update_slots": false}, true, [2]float32{-0.1035534, 1.25}},
	{"AdagradV2", nil, true, [2]float32{0.01275691, 0.8463338}},
	{"AdagradDA", nil, false, [2]float32{-0.2606941, 0.174944}},
	{"Adadelta", nil, true, [2]float32{-0.0601083, 1.296984}},
	{"RMSProp", nil, true, [2]float32{-0.7365777, 0.1341784}},
	{"CenteredRMSProp", nil, true, [2]float32{-0.9612812, -0.2960346}},
	{"Adam", nil, true, [2]float32{-0.001543608, 0.5762958}},
	{"Adam", attrs{"use_nesterov": true}, true, [2]float32{-0.001543608, 0.7366437}},
	{"AdamWithAmsgrad", nil, false, [2]float32{0.04048688, 0.5705841}},
	{"AdaMax", nil, false, [2]float32{-0.2016946, 0.5945513}},
	{"AddSign", nil, false, [2]float32{0.078125, 0.546875}},
	{"PowerSign", nil, false, [2]float32{-0.06602961, 1.093299}},
	{"ProximalGradientDescent", nil, false, [2]float32{-0.1191859, 1.410677}},
	{"ProximalAdagrad", nil, false, [2]float32{-0.02507828, 0.8185003}},
	{"Ftrl", nil, false, [2]float32{-0.3822081, 0.3571592}},
	{"Ftrl", attrs{"multiply_linear_by_lr": true}, false, [2]float32{-0.9682827, -0.2195533}},
	{"FtrlV2", nil, false, [2]float32{-0.3823925, 0.3517631}},
}

var hyperparameters = map[string]float32{
	"lr": 0.25, "alpha": 0.375, "momentum": 0.5, "rho": 0.75, "epsilon": 0.125, "l1": 0.0625, "l2": 0.1875,
	"beta": 0.875, "beta1": 0.625, "beta2": 0.875, "beta1_power": 0.25, "beta2_power": 0.5,
	"sign_decay": 0.3125, "logbase": 0.75, "lr_power": -0.5, "l2_shrinkage": 0.03125,
}

func as(dtype tensor.DType, values []float32, shape ...int) *tensor.Tensor {
	out := tensor.Zeros(dtype, shape)
	if dtype.IsHalf() {
		tensor.Narrow(out, values)
	}
	for i, v := range values {
		switch dtype {
		case tensor.Float32:
			tensor.Data[float32](out)[i] = v
		case tensor.Float64:
			tensor.Data[float64](out)[i] = float64(v)
		case tensor.Complex64:
			tensor.Data[complex64](out)[i] = complex(v, 0)
		}
	}
	return out
}

// stepInputs makes an optimiser's inputs: two rows, each of one repeated value.
func (f *fixture) stepInputs(op string, dtype tensor.DType, width int) (inputs ts) {
	sparse := strings.Contains(op, "Sparse")
	for i, arg := range opdef.Lookup(op).InputArg {
		var input *tensor.Tensor
		switch value, scalar := hyperparameters[arg.Name]; {
		case scalar:
			input = as(dtype, []float32{value})
		case arg.Name == "global_step":
			input = tensor.Scalar[int64](3)
		case arg.Name == "indices":
			input = ints(1, 0)
		case arg.Name == "grad" && sparse:
			input = twoRows(dtype, width, -1.5, 0.5)
		case arg.Name == "grad" || arg.Name == "delta":
			input = twoRows(dtype, width, 0.5, -1.5)
		default:
			input = f.variable(twoRows(dtype, width, float32(i+1)/4, float32(i+1)/2))
		}
		inputs = append(inputs, input)
	}
	return inputs
}

func twoRows(dtype tensor.DType, width int, first, second float32) *tensor.Tensor {
	return as(dtype, append(slices.Repeat([]float32{first}, width), slices.Repeat([]float32{second}, width)...), 2, width)
}

func TestOptimizers(t *testing.T) {
	tolerances := map[tensor.DType]float64{tensor.Float32: 1e-5, tensor.Float64: 1e-5, tensor.Complex64: 1e-5, tensor.Float16: 3e-3, tensor.BFloat16: 3e-2}
	for _, c := range optimizerCases {
		for _, prefix := range []string{"ResourceApply", "ResourceSparseApply", "Apply", "SparseApply"} {
			op := prefix + c.name
			for dtype, tolerance := range tolerances {
				if opdef.Lookup(op) == nil || dtype.IsComplex() && !c.complex {
					continue
				}
				width := 3
				if dtype == tensor.Float32 && c.name == "Adagrad" {
					width = 20001 // several spans, on several threads
				}
				f, typed := newFixture(t), attrs{"T": dtype}
				maps.Copy(typed, c.attrs)
				inputs := f.stepInputs(op, dtype, width)
				f.Do(op, typed, inputs...)
				f.Do(op, typed, inputs...)
				got := f.Do("ReadVariableOp", attrs{"dtype": dtype}, inputs[0])[0]
				if err := optest.Compare(got, twoRows(dtype, width, c.want[0], c.want[1]), tolerance, tolerance); err != nil {
					t.Errorf("%s %v: %v", op, typed, err)
				}
			}
		}
	}
}

func TestOptimizerErrors(t *testing.T) {
	f := newFixture(t)
	v, slot, short := f.variable(floats(1, 2)), f.variable(floats(1, 2)), f.variable(floats(1))
	rate, grad := tensor.Scalar[float32](0.5), floats(1, 1)
	f.Check([]optest.Case{
		{Op: "ResourceApplyGradientDescent", In: ts{v, rate, floats(1)}, Code: invalid},
		{Op: "ResourceApplyGradientDescent", In: ts{v, grad, grad}, Code: invalid},
		{Op: "ResourceApplyAdagrad", In: ts{v, short, rate, grad}, Code: invalid},
		{Op: "ResourceSparseApplyAdagrad", In: ts{v, slot, rate, grad, ints(0)}, Code: invalid},
		{Op: "ResourceSparseApplyAdagrad", In: ts{v, slot, rate, grad, ints(2, 0)}, Code: invalid},
		{Op: "ResourceApplyProximalAdagrad", In: ts{v, slot, rate, tensor.Scalar[float32](-1), rate, grad}, Code: invalid},
		holds(v, floats(1, 2)),
	}...)
}

func BenchmarkAdam(b *testing.B) {
	for _, width := range []int{50_000, 500_000} {
		b.Run(strconv.Itoa(2*width), func(b *testing.B) {
			f := newFixture(b)
			f.Bench(b, "ResourceApplyAdam", nil, f.stepInputs("ResourceApplyAdam", tensor.Float32, width)...)
		})
	}
}
