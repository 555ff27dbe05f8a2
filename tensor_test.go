package runnel_test

import (
	"errors"
	"image"
	"image/color"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel"
)

func TestMakingTensors(t *testing.T) {
	four := []int32{1, 2, 3, 4}
	orange := image.NewNRGBA(image.Rect(5, 5, 6, 6))
	orange.Set(5, 5, color.NRGBA{255, 51, 0, 255})
	for _, c := range []struct {
		got  *runnel.Tensor
		want string
	}{
		{runnel.FromSlice(four), "int32[4]{1 2 3 4}"},
		{runnel.FromSlice(four, 2, -1), "int32[2,2]{1 2 3 4}"},
		{runnel.FromSlice([]bool{}, -1, 3), "bool[0,3]{}"},
		{runnel.FromSlice(four, 3), "invalid tensor: 4 values do not fill shape [3]"},
		{runnel.FromSlice(four, -1, 3), "invalid"},
		{runnel.FromSlice(four, -1, -1), "invalid"},
		{runnel.FromSlice(four, -2, -2), "invalid"},
		{runnel.FromSlice([]int8{}, 1<<32, 1<<32), "invalid"},
		{runnel.Scalar("a"), `string[]{"a"}`},
		{runnel.FromSlice(four).As(runnel.QInt32), "qint32[4]{1 2 3 4}"},
		{runnel.Scalar[float32](257).As(runnel.BFloat16).As(runnel.Float16).As(runnel.Float32), "float32[]{256}"},
		{runnel.FromSlice(four).As(runnel.Float32), "invalid"},
		{runnel.FromImage(orange, runnel.TensorInfo{DType: runnel.Uint8}, 0, 255), "uint8[1,1,1,3]{255 51 0}"},
		{runnel.FromImage(orange, runnel.TensorInfo{DType: runnel.Float32, Shape: []int64{-1, 3, 1, 2}}, -1, 1), "float32[1,3,1,2]{1 1 -0.6 -0.6 -1 -1}"},
		{runnel.FromImage(orange, runnel.TensorInfo{DType: runnel.Uint8}, -1, 1), "invalid"},
		{runnel.FromImage(nil, runnel.TensorInfo{DType: runnel.Uint8}, 0, 255), "invalid"},
		{runnel.FromExamples(runnel.Example{"\xff": runnel.IntFeature()}), "invalid"},
	} {
		if got := c.got.String(); !strings.HasPrefix(got, c.want) || (c.got.Shape() == nil) != strings.HasPrefix(got, "invalid") {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestDataSharesMemoryAndChecksTheType(t *testing.T) {
	values := []float32{1, 2}
	tensor := runnel.FromSlice(values)
	if got := must(runnel.Data[float32](tensor)); &got[0] != &values[0] || tensor.DType() != runnel.Float32 {
		t.Error("the values were copied")
	}
	if _, err := runnel.Data[int32](tensor); !errors.Is(err, runnel.InvalidArgument) {
		t.Errorf("the wrong type gave %v", err)
	}
}
