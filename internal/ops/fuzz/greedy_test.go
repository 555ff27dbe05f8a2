package fuzz

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/optest/mutate"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// These cases need more than a search would build: a long chain of ops, or several large sizes at once.

func TestNestedVariantsMeetTheLimits(t *testing.T) {
	for _, c := range []struct {
		depth, width int
		want         status.Code
	}{{50, 1, status.OK}, {200, 1, status.InvalidArgument}, {60, 2, status.ResourceExhausted}} {
		h := optest.With(t, ops.Builtin())
		h.Limits[limits.Memory] = 1 << 20
		nested := f32(1)
		for range c.depth {
			nested = h.Do("OptionalFromValue", nil, slices.Repeat(optest.Tensors{nested}, c.width)...)[0]
		}
		for op, inputs := range map[string]optest.Tensors{"ZerosLike": {nested}, "AddN": {nested, nested}} {
			if _, err := h.Try(op, nil, inputs...); status.CodeOf(err) != c.want {
				t.Errorf("%s of %+v: got %v", op, c, err)
			}
		}
	}
}

func TestPrintingMeetsTheLimits(t *testing.T) {
	h, many := optest.With(t, ops.Builtin()), tensor.Vector(slices.Repeat([]int8{-100}, 1<<19)...)
	h.Limits[limits.Memory] = 1 << 20
	h.Check(
		optest.Case{Op: "StringFormat", Attrs: attrs{"summarize": -1}, In: optest.Tensors{many}, Code: status.ResourceExhausted},
		optest.Case{Op: "Print", Attrs: attrs{"summarize": -1}, In: optest.Tensors{f32(0), many}, Code: status.ResourceExhausted},
	)
	if _, err := h.Try("Assert", attrs{"summarize": -1}, tensor.Scalar(false), many); err == nil || len(err.Error()) > 1<<20+100 {
		t.Errorf("got %.100v", err)
	}
}

// Each of these would take a minute or more.
func TestLongKernelsStop(t *testing.T) {
	zeros := func(dims ...int) *tensor.Tensor { return tensor.Zeros(tensor.Float32, dims) }
	const side, reach = 1 << 20, 1 << 19
	row, filter := zeros(1, 1, side, 1), zeros(1, reach, 1, 1)
	window := attrs{"ksize": []int{1, 1, reach, 1}, "strides": []int{1, 1, 1, 1}, "rates": []int{1, 1, 1, 1}, "padding": "SAME", "depth_radius": reach, "N": 1 << 14}
	for op, inputs := range map[string]optest.Tensors{
		"AvgPool": {row}, "MaxPool": {row}, "MaxPoolWithArgmax": {row}, "AvgPoolGrad": {ints(1, 1, side, 1), row}, "MaxPoolGrad": {row, row, row},
		"Conv2D": {row, filter}, "DepthwiseConv2dNative": {row, filter}, "Dilation2D": {row, zeros(1, reach, 1)},
		"Conv2DBackpropInput": {ints(1, 1, side, 1), filter, row}, "DepthwiseConv2dNativeBackpropInput": {ints(1, 1, side, 1), filter, row},
		"Conv2DBackpropFilter": {row, ints(1, reach, 1, 1), row}, "DepthwiseConv2dNativeBackpropFilter": {row, ints(1, reach, 1, 1), row},
		"Dilation2DBackpropInput": {row, zeros(1, reach, 1), row}, "LRN": {zeros(1, 1, 1, side)},
		"SparseTensorDenseMatMul": {tensor.Zeros(tensor.Int64, []int{reach / 4, 2}), zeros(reach / 4), longs(1, 1), zeros(1, 2*side)},
		"DynamicStitch":           slices.Concat(slices.Repeat(optest.Tensors{tensor.Zeros(tensor.Int32, []int{side})}, 1<<14), slices.Repeat(optest.Tensors{zeros(side)}, 1<<14)),
		"ScaleAndTranslate":       {row, ints(1, side), tensor.Vector[float32](1, 1e-6), tensor.Vector[float32](0, 0)},
	} {
		t.Run(op, func(t *testing.T) {
			h, call := optest.With(t, ops.Builtin()), scripted(t, op, window, inputs)
			h.Lend = func(_ int, input *tensor.Tensor) *tensor.Tensor { return input } // some repeat too often to be copied
			err, fault := mutate.Watch(100*time.Millisecond, call.String, func(ctx context.Context) error {
				_, err := h.TryNode(ctx, call.node, inputs)
				return err
			})
			if fault != nil || !errors.Is(err, status.Canceled) && !errors.Is(err, status.ResourceExhausted) {
				t.Errorf("got %v and %v", err, fault)
			}
		})
	}
}

func TestKernelsReserveWhatTheyHold(t *testing.T) {
	long, many := str(strings.Repeat("a", 8<<20)), texts(slices.Repeat([]string{"a"}, 1<<18)...)
	cube := tensor.Zeros(tensor.Float64, []int{9, 9, 9, 9, 9})
	values := attrs{
		"value_dtype": tensor.Int64, "initial_num_buckets": 1 << 20, "filterbank_channel_count": 1 << 19,
		"output_type": tensor.Int32, "strides": []int{1, 1, 1, 1, 1}, "padding": "SAME",
	}
	for op, inputs := range map[string]optest.Tensors{
		"AnonymousMutableDenseHashTable": {i64(-1), i64(-2)},
		"UniqueV2":                       {tensor.Zeros(tensor.Int64, []int{0, 1 << 17}), ints(1)},
		"SerializeTensor":                {many},
		"EncodeBase64":                   {long},
		"Mfcc":                           {tensor.Zeros(tensor.Float32, []int{1, 1, 2}), i32(16000)},
		"RegexFullMatch":                 {str("a"), str(`\b` + strings.Repeat(`\p{L}+`, 500))},
		"Conv3DBackpropFilter":           {cube, cube, cube},
		"MergeV2Checkpoints":             {texts(strings.Repeat("a", 8<<20)), str("b")},
		"Mean":                           {tensor.Zeros(tensor.Int8, []int{1 << 22}), ints(0)},
		"ArgMax":                         {tensor.Zeros(tensor.Int8, []int{1, 1 << 22}), i32(0)},
		"EuclideanNorm":                  {tensor.Zeros(tensor.Float32, []int{1 << 23}), ints(0)},
		"ResizeBilinear":                 {tensor.Zeros(tensor.Uint8, []int{1, 1, 1, 1 << 22}), ints(1, 1)},
		"SoftmaxCrossEntropyWithLogits":  {tensor.Zeros(tensor.Float32, []int{1 << 11, 1}), tensor.Zeros(tensor.Float32, []int{1, 1 << 11})},
	} {
		call := scripted(t, op, values, inputs)
		w := newWorld(t, ops.Family{}, op, 0)
		w.harness.Limits[limits.Memory] = 64 << 20
		if err := w.checkAppetite(call.node, inputs); err != nil {
			t.Errorf("%s: %v", op, err)
		}
	}
}

func TestErrorsCutLongStringsShort(t *testing.T) {
	h, long := optest.With(t, ops.Builtin()), strings.Repeat("\x00", 1<<20)
	table := h.Do("HashTableV2", attrs{"key_dtype": tensor.String, "value_dtype": tensor.String})[0]
	_, err := h.Try("InitializeTableV2", nil, table, texts(long, long), texts(long+"a", long+"b"))
	if status.CodeOf(err) != status.FailedPrecondition || len(err.Error()) > 4<<10 {
		t.Errorf("got %.100v", err)
	}
	if summary := texts(long).String(); len(summary) > 2<<10 {
		t.Errorf("a summary has %d bytes", len(summary))
	}
}
