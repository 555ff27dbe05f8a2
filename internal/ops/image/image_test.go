package image_test

import (
	"math"
	"testing"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/ops/image"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	ts    = optest.Tensors
	attrs = optest.Attrs
)

const invalid = status.InvalidArgument

// grey is one image with one channel.
func grey(height int, values ...float32) *tensor.Tensor {
	return tensor.Of(values, 1, height, len(values)/height, 1)
}

func ints(values ...int32) *tensor.Tensor     { return tensor.Vector(values...) }
func floats(values ...float32) *tensor.Tensor { return tensor.Vector(values...) }
func number(value float32) *tensor.Tensor     { return tensor.Scalar(value) }

func TestResize(t *testing.T) {
	square, centred, aligned := grey(2, 0, 4, 8, 12), attrs{"half_pixel_centers": true}, attrs{"align_corners": true}
	optest.New(t, image.Register).Check([]optest.Case{
		{Op: "ResizeBilinear", Attrs: aligned, In: ts{square, ints(3, 3)}, Want: ts{grey(3, 0, 2, 4, 4, 6, 8, 8, 10, 12)}},
		{Op: "ResizeBilinear", Attrs: centred, In: ts{tensor.Of([]uint8{0, 4}, 1, 1, 2, 1), ints(1, 4)}, Want: ts{grey(1, 0, 1, 3, 4)}},
		{Op: "ResizeBilinear", In: ts{square, ints(0, 3)}, Code: invalid},
		{Op: "ResizeNearestNeighbor", In: ts{square, ints(3, 4)}, Want: ts{grey(3, 0, 0, 4, 4, 0, 0, 4, 4, 8, 8, 12, 12)}},
		{Op: "ResizeNearestNeighborGrad", In: ts{grey(1, 1, 2, 3, 4), ints(1, 2)}, Want: ts{grey(1, 3, 7)}},
		{Op: "ResizeArea", In: ts{grey(1, 3, 6, 9), ints(1, 2)}, Want: ts{grey(1, 4, 8)}},
		{Op: "ResizeBicubic", Attrs: aligned, In: ts{grey(1, 0, 4), ints(1, 3)}, Want: ts{grey(1, 0, 2, 4)}},
		{
			Op: "ScaleAndTranslate", Attrs: attrs{"kernel_type": "triangle"},
			In: ts{grey(1, 2, 4, 6), ints(1, 3), floats(1, 1), floats(0, 1)}, Want: ts{grey(1, 0, 2, 4)},
		},
	}...)
}

// A linear op's gradient is its transpose: <f(x), y> = <x, grad(y)>.
func TestGradientsAreTransposes(t *testing.T) {
	h := optest.New(t, image.Register)
	random := func(dims ...int) *tensor.Tensor {
		values := tensor.Zeros(tensor.Float32, dims)
		for i, b := range noise(dims...).Bytes() {
			tensor.Data[float32](values)[i] = float32(b) / 255
		}
		return values
	}
	dot := func(a, b *tensor.Tensor) float32 { return cpu.Dot(tensor.Data[float32](a), tensor.Data[float32](b)) }
	x, y, size, scale, shift := random(2, 5, 4, 70), random(2, 3, 7, 70), ints(3, 7), floats(0.6, 1.7), floats(0.2, -0.3)
	boxes := tensor.Of([]float32{0.1, 0.2, 0.9, 0.7, 0.8, -0.1, 0.3, 1}, 2, 4)
	for _, c := range []struct {
		op, grad   string
		in, gradIn ts
		gradAttrs  attrs
	}{
		{"ResizeBilinear", "ResizeBilinearGrad", ts{x, size}, ts{y, x}, nil},
		{"ResizeBicubic", "ResizeBicubicGrad", ts{x, size}, ts{y, x}, nil},
		{"ResizeNearestNeighbor", "ResizeNearestNeighborGrad", ts{x, size}, ts{y, ints(5, 4)}, nil},
		{"ScaleAndTranslate", "ScaleAndTranslateGrad", ts{x, size, scale, shift}, ts{y, x, scale, shift}, nil},
		{"CropAndResize", "CropAndResizeGradImage", ts{x, boxes, ints(1, 0), size}, ts{y, boxes, ints(1, 0), ints(2, 5, 4, 70)}, attrs{"T": tensor.Float32}},
	} {
		forward, backward := dot(h.Do(c.op, nil, c.in...)[0], y), dot(x, h.Do(c.grad, c.gradAttrs, c.gradIn...)[0])
		if forward == 0 || math.Abs(float64(backward/forward-1)) > 1e-4 {
			t.Errorf("%s gives %v, but %s gives %v", c.op, forward, c.grad, backward)
		}
	}
}

func TestCropsAndWarps(t *testing.T) {
	square, box := grey(2, 0, 4, 8, 12), func(values ...float32) *tensor.Tensor { return tensor.Of(values, 1, len(values)) }
	shift := func(x float32) *tensor.Tensor { return box(1, 0, x, 0, 1, 0, 0, 0) }
	row, plain := grey(1, 1, 2, 3), attrs{"centered": false, "normalized": false, "uniform_noise": false, "noise": "zero"}
	warp := func(method, mode string) attrs { return attrs{"interpolation": method, "fill_mode": mode} }
	optest.New(t, image.Register).Check([]optest.Case{
		{Op: "CropAndResize", Attrs: attrs{"extrapolation_value": float32(-1)}, In: ts{square, box(0, 0.5, 1, 1.5), ints(0), ints(1, 3)}, Want: ts{grey(1, 6, 8, -1)}},
		{Op: "CropAndResize", In: ts{square, box(0, 0, 1, 1), ints(1), ints(1, 1)}, Code: status.OutOfRange},
		{Op: "CropAndResizeGradBoxes", In: ts{grey(1, 1), square, box(0, 0, 1, 1), ints(0)}, Want: ts{box(4, 2, 4, 2)}},
		{Op: "ImageProjectiveTransformV2", Attrs: warp("NEAREST", "REFLECT"), In: ts{row, shift(2), ints(1, 3)}, Want: ts{grey(1, 3, 3, 2)}},
		{Op: "ImageProjectiveTransformV2", Attrs: warp("NEAREST", "WRAP"), In: ts{row, shift(-1), ints(1, 3)}, Want: ts{grey(1, 3, 1, 2)}},
		{Op: "ImageProjectiveTransformV3", Attrs: warp("BILINEAR", "CONSTANT"), In: ts{row, shift(0.5), ints(1, 3), number(9)}, Want: ts{grey(1, 1.5, 2.5, 6)}},
		{Op: "ExtractGlimpse", Attrs: plain, In: ts{square, ints(2, 2), box(0, 1)}, Want: ts{grey(2, 0, 0, 0, 4)}},
		{Op: "ExtractGlimpseV2", Attrs: plain, In: ts{square, ints(2, 2), box(0, 1)}, Want: ts{grey(2, 4, 0, 12, 0)}},
		{Op: "ExtractGlimpseV2", In: ts{grey(1, 7), ints(2, 2), box(9, 9)}, Want: ts{grey(2, 7, 7, 7, 7)}},
	}...)
}

func TestColors(t *testing.T) {
	pixel := func(values ...float32) *tensor.Tensor { return tensor.Of(values, 1, 1, 3) }
	optest.New(t, image.Register).Check([]optest.Case{
		{Op: "RGBToHSV", In: ts{floats(0.2, 0.8, 0.8)}, Want: ts{floats(0.5, 0.75, 0.8)}},
		{Op: "HSVToRGB", In: ts{floats(0.5, 0.75, 0.8)}, Want: ts{floats(0.2, 0.8, 0.8)}},
		{Op: "RGBToHSV", In: ts{floats(1, 2)}, Code: invalid},
		{Op: "AdjustHue", In: ts{pixel(1, 0, 0), number(-1.0 / 3)}, Want: ts{pixel(0, 0, 1)}},
		{Op: "AdjustSaturation", In: ts{pixel(1, 0, 0), number(0.5)}, Want: ts{pixel(1, 0.5, 0.5)}},
		{Op: "AdjustContrastv2", In: ts{grey(1, 1, 3), number(2)}, Want: ts{grey(1, 0, 4)}},
		{Op: "AdjustContrast", In: ts{grey(1, 1, 3), number(2), number(0), number(3)}, Want: ts{grey(1, 0, 3)}},
	}...)
}

func TestBoxes(t *testing.T) {
	// The first two boxes overlap by a half.
	boxes, scores := tensor.Of([]float32{0, 0, 1, 1, 1, 2, 0, 0, 0, 5, 1, 6}, 3, 4), floats(0.8, 0.9, 0.3)
	three, pad := tensor.Scalar[int32](3), attrs{"pad_to_max_output_size": true}
	canvas, frame := tensor.Zeros(tensor.Float32, tensor.Shape{1, 3, 3, 1}), tensor.Of([]float32{0, 0, 1, 2}, 1, 1, 4)
	optest.New(t, image.Register).Check([]optest.Case{
		{Op: "NonMaxSuppression", In: ts{boxes, scores, three}, Want: ts{ints(1, 0, 2)}},
		{Op: "NonMaxSuppressionV2", In: ts{boxes, scores, three, number(0.4)}, Want: ts{ints(1, 2)}},
		{Op: "NonMaxSuppressionV2", In: ts{boxes, scores, three, number(2)}, Code: invalid},
		{Op: "NonMaxSuppressionV3", In: ts{boxes, scores, three, number(0.4), number(0.3)}, Want: ts{ints(1)}},
		{Op: "NonMaxSuppressionV4", Attrs: pad, In: ts{boxes, scores, three, number(0.4), number(0)}, Want: ts{ints(1, 2, 0), tensor.Scalar[int32](2)}},
		{
			Op: "NonMaxSuppressionV5", In: ts{boxes, scores, three, number(0.4), number(0), number(0.125)},
			Want: ts{ints(1, 2, 0), floats(0.9, 0.3, 0.8/math.E), three},
		},
		{Op: "NonMaxSuppressionWithOverlaps", In: ts{tensor.Of([]float32{1, 0.7, 0, 1}, 2, 2), floats(1, 2), three, number(0.5), number(0)}, Want: ts{ints(1)}},
		{
			Op: "CombinedNonMaxSuppression", In: ts{boxes.Reshape(1, 3, 1, 4), scores.Reshape(1, 3, 1), three, three, number(0.4), number(0)},
			Want: ts{tensor.Of([]float32{1, 1, 0, 0, 0, 1, 1, 1, 0, 0, 0, 0}, 1, 3, 4), tensor.Of([]float32{0.9, 0.3, 0}, 1, 3), nil, ints(2)},
		},
		{Op: "DrawBoundingBoxes", In: ts{canvas, frame}, Want: ts{grey(3, 1, 1, 1, 1, 0, 0, 1, 1, 1)}},
		{Op: "DrawBoundingBoxesV2", In: ts{canvas, frame, tensor.Of([]float32{5}, 1, 1)}, Want: ts{grey(3, 5, 5, 5, 5, 0, 0, 5, 5, 5)}},
	}...)
}

func TestDistortedBoxesCoverTheObject(t *testing.T) {
	h := optest.New(t, image.Register)
	size, object := ints(100, 100, 3), tensor.Of([]float32{0.4, 0.4, 0.6, 0.6}, 1, 1, 4)
	for _, out := range []ts{
		h.Do("SampleDistortedBoundingBox", attrs{"seed": 1, "min_object_covered": float32(1)}, size, object),
		h.Do("SampleDistortedBoundingBoxV2", attrs{"seed": 2}, size, object, number(1)),
		h.Do("StatelessSampleDistortedBoundingBox", nil, size, object, number(1), ints(3, 4)),
	} {
		begin, extent := tensor.Ints(out[0]), tensor.Ints(out[1])
		for axis := range 2 {
			if end := begin[axis] + extent[axis]; begin[axis] > 40 || end < 60 || end > 100 || extent[0]*extent[1] == 100*100 {
				t.Errorf("the crop at %v of size %v is not a part of the image that holds the object", begin, extent)
			}
		}
	}
}

func BenchmarkResize(b *testing.B) {
	h := optest.New(b, image.Register)
	for _, op := range []string{"ResizeBilinear", "ResizeNearestNeighbor"} {
		for _, dims := range []tensor.Shape{{1, 128, 128, 3}, {10, 128, 128, 3}, {1, 32, 32, 64}, {10, 32, 32, 64}} {
			b.Run(op+dims.String(), func(b *testing.B) {
				h.Bench(b, op, attrs{"half_pixel_centers": true}, tensor.Zeros(tensor.Float32, dims), ints(2*int32(dims[1]), 2*int32(dims[2])))
			})
		}
	}
}
