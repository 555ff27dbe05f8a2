package window_test

import (
	"testing"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops/window"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func frame(t *testing.T, attrs opdef.Values, input tensor.Shape, sizes ...int) (window.Frame, error) {
	t.Helper()
	n, err := opdef.New("Conv2D", "conv", attrs, tensor.Float32, tensor.Float32)
	if err != nil {
		t.Fatal(err)
	}
	spec, err := window.Parse(n, 2)
	if err != nil {
		return window.Frame{}, err
	}
	return spec.Frame(input, sizes)
}

func TestOutShape(t *testing.T) {
	ones := []int{1, 1, 1, 1}
	for _, c := range []struct {
		attrs       opdef.Values
		input, want tensor.Shape
		code        status.Code
	}{
		{opdef.Values{"padding": "SAME", "strides": []int{1, 2, 1, 1}}, tensor.Shape{-2, 7, -3, 4}, tensor.Shape{-2, 4, -3, 8}, 0},
		{opdef.Values{"padding": "VALID", "strides": ones, "dilations": []int{1, 2, 1, 1}}, tensor.Shape{1, 7, -3, 4}, tensor.Shape{1, 3, -1, 8}, 0},
		{
			opdef.Values{"padding": "EXPLICIT", "strides": ones, "data_format": "NCHW", "explicit_paddings": []int{0, 0, 0, 0, 1, 2, 0, 1}},
			tensor.Shape{1, 4, 5, 5}, tensor.Shape{1, 8, 6, 4}, 0,
		},
		{opdef.Values{"padding": "VALID", "strides": ones}, tensor.Shape{1, 1, 5, 4}, nil, status.InvalidArgument},
		{opdef.Values{"padding": "EXPLICIT", "strides": ones}, tensor.Shape{1, 5, 5, 4}, nil, status.InvalidArgument},
		{opdef.Values{"padding": "SAME", "strides": []int{2, 1, 1, 1}}, tensor.Shape{1, 5, 5, 4}, nil, status.Unimplemented},
	} {
		f, err := frame(t, c.attrs, c.input, 3, 3)
		if status.CodeOf(err) != c.code || err == nil && !f.OutShape(8).Equal(c.want) {
			t.Errorf("%v on %d: got %d, %v; want %d, %v", c.attrs, c.input, f.OutShape(8), err, c.want, c.code)
		}
	}
}

func TestFrameAgreesWithCPU(t *testing.T) {
	for i := range 9 * 4 * 4 * 3 {
		in, size, stride, dilation := i%9, i/9%4+1, i/36%4+1, i/144+1
		attrs := opdef.Values{"padding": "SAME", "strides": []int{1, stride, 1, 1}, "dilations": []int{1, dilation, 1, 1}}
		f, err := frame(t, attrs, tensor.Shape{1, in, 1, 1}, size, 1)
		if err != nil {
			t.Fatal(err)
		}
		a := f.Axes[1]
		if height, _ := f.Window().OutSize(f.Geometry()); height != a.Out {
			t.Errorf("%+v: the kernels see %d rows", a, height)
		}
		for out := range a.Out {
			lo, hi, origin := a.Taps(out)
			for k := range size {
				if at := origin + k*dilation; (lo <= k && k < hi) != (0 <= at && at < in) {
					t.Errorf("%+v: output %d has taps [%d, %d)", a, out, lo, hi)
				}
			}
		}
	}
}
