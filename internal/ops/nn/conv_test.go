package nn_test

import (
	"fmt"
	"testing"

	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func slide(padding string, strides ...int) attrs {
	return attrs{"padding": padding, "strides": append(append([]int{1}, strides...), 1)}
}

func TestConvolutionValues(t *testing.T) {
	x, valid := image(3, 1, 2, 3, 4, 5, 6), slide("VALID", 1, 1)
	w, want := vec(1, 0, 0, 10).Reshape(2, 2, 1, 1), image(2, 51, 62)
	pads, point := ints(0, 0, 0, 0, 1, 1, 0, 0).Reshape(4, 2), image(1, 1)
	dilation, bumps := with(valid, "rates", []int{1, 1, 1, 1}), vec(0, 9, 0, 0).Reshape(2, 2, 1)
	newHarness(t).Check([]optest.Case{
		{Op: "Conv2D", Attrs: valid, In: ts{x, w}, Want: ts{want}},
		{Op: "Conv2D", Attrs: slide("SAME", 1, 2), In: ts{x, w}, Want: ts{image(2, 51, 3, 4, 6)}},
		{Op: "Conv2D", Attrs: valid, In: ts{cast[float32, int32](x), cast[float32, int32](w)}, Want: ts{cast[float32, int32](want)}},
		{Op: "Conv2D", Attrs: valid, In: ts{vec(1, 2, 3, 4).Reshape(1, 1, 1, 4), vec(1, 10, 1, 10).Reshape(1, 1, 2, 2)}, Want: ts{vec(3, 70).Reshape(1, 1, 1, 2)}},
		{Op: "Conv2D", Attrs: valid, In: ts{x, w.Reshape(1, 2, 2, 1)}, Code: invalid},
		{Op: "Conv2D", Attrs: with(valid, "strides", []int{2, 1, 1, 1}), In: ts{x, w}, Code: status.Unimplemented},
		{Op: "Conv", Attrs: with(valid, "batch_dims", 0), In: ts{x.Reshape(2, 3, 1), w}, Want: ts{want.Reshape(1, 2, 1)}},
		{Op: "Conv3D", Attrs: slide("VALID", 1, 1, 1), In: ts{x.Reshape(1, 2, 1, 3, 1), w.Reshape(2, 1, 2, 1, 1)}, Want: ts{want.Reshape(1, 1, 1, 2, 1)}},
		{Op: "DepthwiseConv2dNative", Attrs: valid, In: ts{vec(1, 2).Reshape(1, 1, 1, 2), vec(1, 2, 3, 4).Reshape(1, 1, 2, 2)}, Want: ts{vec(1, 2, 6, 8).Reshape(1, 1, 1, 4)}},
		{Op: "Conv2DBackpropInput", Attrs: valid, In: ts{ints(2, 3), w, image(2, 1, 2)}, Want: ts{image(3, 1, 2, 0, 0, 10, 20)}},
		{Op: "Conv2DBackpropInput", Attrs: valid, In: ts{ints(1, 2, 4, 1), w, want}, Code: invalid},
		{Op: "Conv2DBackpropInputV2", Attrs: valid, In: ts{x, w, image(2, 1, 2)}, Want: ts{image(3, 1, 2, 0, 0, 10, 20)}},
		{Op: "Conv2DBackpropFilterV2", Attrs: valid, In: ts{x, w, image(2, 1, 2)}, Want: ts{vec(5, 8, 14, 17).Reshape(2, 2, 1, 1)}},
		{Op: "FusedPadConv2D", Attrs: with(valid, "mode", "REFLECT"), In: ts{image(3, 1, 2, 3), pads, point}, Want: ts{image(5, 2, 1, 2, 3, 2)}},
		{Op: "FusedPadConv2D", Attrs: with(valid, "mode", "REFLECT"), In: ts{point, pads, point}, Code: invalid},
		{Op: "FusedResizeAndPadConv2D", Attrs: with(valid, "mode", "SYMMETRIC"), In: ts{image(2, 2, 4), ints(1, 4), pads, point}, Want: ts{image(6, 2, 2, 3, 4, 4, 4)}},
		{Op: "Dilation2D", Attrs: dilation, In: ts{x, bumps}, Want: ts{image(2, 11, 12)}},
		{Op: "Dilation2DBackpropInput", Attrs: dilation, In: ts{x, bumps, image(2, 1, 2)}, Want: ts{image(3, 0, 1, 2, 0, 0, 0)}},
		{Op: "Dilation2DBackpropFilter", Attrs: dilation, In: ts{x, bumps, image(2, 1, 2)}, Want: ts{vec(0, 3, 0, 0).Reshape(2, 2, 1)}},
		{Op: "ExtractImagePatches", Attrs: with(dilation, "ksizes", []int{1, 2, 2, 1}), In: ts{x}, Want: ts{vec(1, 2, 4, 5, 2, 3, 5, 6).Reshape(1, 1, 2, 4)}},
		{
			Op: "ExtractVolumePatches", Attrs: with(slide("SAME", 1, 1, 1), "ksizes", []int{1, 2, 1, 1, 1}),
			In: ts{ints(7, 8).Reshape(1, 2, 1, 1, 1)}, Want: ts{ints(7, 8, 8, 0).Reshape(1, 2, 1, 1, 2)},
		},
	}...)
}

// convCase is a convolution, with the ops for its output and for the gradients of its input and its filter.
type convCase struct {
	ops           [3]string
	attrs         attrs
	input, filter tensor.Shape
}

var (
	conv2D    = [3]string{"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"}
	conv3D    = [3]string{"Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"}
	depthwise = [3]string{"DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter"}
)

func (c convCase) inputs(x, w, dy *tensor.Tensor) [3]ts {
	return [3]ts{{x, w}, {sizesOf(x), w, dy}, {x, sizesOf(w), dy}}
}

// A convolution is linear in each operand, so y·dy = x·dx = w·dw. And neither the type nor the layout may matter.
func TestConvolutionProperties(t *testing.T) {
	explicit := with(slide("EXPLICIT", 1, 1), "explicit_paddings", []int{0, 0, 3, 0, 1, 2, 0, 0})
	dilated := with(slide("SAME", 1, 1), "dilations", []int{1, 2, 3, 1})
	for _, c := range []convCase{
		{conv2D, slide("SAME", 1, 1), tensor.Shape{3, 24, 23, 16}, tensor.Shape{3, 3, 16, 5}},
		{conv2D, slide("VALID", 2, 3), tensor.Shape{2, 9, 8, 3}, tensor.Shape{2, 3, 3, 4}},
		{conv2D, slide("SAME", 1, 1), tensor.Shape{2, 4, 5, 6}, tensor.Shape{1, 1, 6, 3}},
		{conv2D, slide("SAME", 1, 1), tensor.Shape{2, 4, 5, 6}, tensor.Shape{1, 1, 3, 4}},
		{conv2D, dilated, tensor.Shape{2, 7, 6, 6}, tensor.Shape{3, 2, 2, 6}},
		{conv2D, explicit, tensor.Shape{1, 4, 5, 2}, tensor.Shape{2, 2, 2, 3}},
		{depthwise, slide("SAME", 1, 1), tensor.Shape{3, 20, 19, 9}, tensor.Shape{3, 2, 9, 1}},
		{depthwise, slide("SAME", 2, 2), tensor.Shape{2, 8, 7, 5}, tensor.Shape{3, 3, 5, 1}},
		{depthwise, slide("VALID", 2, 1), tensor.Shape{2, 8, 7, 3}, tensor.Shape{3, 2, 3, 2}},
		{depthwise, dilated, tensor.Shape{1, 6, 7, 4}, tensor.Shape{2, 3, 4, 1}},
		{depthwise, explicit, tensor.Shape{1, 4, 5, 2}, tensor.Shape{2, 2, 2, 1}},
		{conv3D, slide("SAME", 2, 1, 2), tensor.Shape{2, 5, 6, 7, 3}, tensor.Shape{3, 2, 3, 3, 4}},
		{conv3D, slide("VALID", 1, 1, 1), tensor.Shape{2, 3, 4, 5, 2}, tensor.Shape{1, 2, 2, 2, 3}},
	} {
		t.Run(fmt.Sprint(c.ops[0], c.input, c.filter), func(t *testing.T) {
			h, wide := newHarness(t), cast[float32, float64]
			x, w := h.random(c.input...), h.random(c.filter...)
			y := h.one(c.ops[0], c.attrs, x, w)
			dy := h.random(y.Shape()...)
			for i, op := range c.ops {
				got := h.one(op, c.attrs, c.inputs(x, w, dy)[i]...)
				h.near(op, dot(got, ts{dy, x, w}[i]), dot(y, dy), 1e-3)
				h.same(op+" in float64", h.one(op, c.attrs, c.inputs(wide(x), wide(w), wide(dy))[i]...), wide(got))
				if i < 2 {
					got = channelsFirst(got)
				}
				h.same(op+" with channels first",
					h.one(op, channelsFirstAttrs(c.attrs, x.Rank()), c.inputs(channelsFirst(x), w, channelsFirst(dy))[i]...), got)
			}
		})
	}
}

func BenchmarkConvolution(b *testing.B) {
	for _, c := range []convCase{
		{conv2D, slide("VALID", 1, 1), tensor.Shape{32, 28, 28, 1}, tensor.Shape{3, 3, 1, 32}},
		{conv2D, slide("SAME", 1, 1), tensor.Shape{32, 16, 16, 32}, tensor.Shape{3, 3, 32, 64}},
		{conv2D, slide("SAME", 1, 1), tensor.Shape{8, 7, 7, 256}, tensor.Shape{3, 3, 256, 256}},
		{depthwise, slide("SAME", 1, 1), tensor.Shape{8, 28, 28, 96}, tensor.Shape{3, 3, 96, 1}},
		{depthwise, slide("SAME", 2, 2), tensor.Shape{8, 28, 28, 96}, tensor.Shape{3, 3, 96, 1}},
		{conv3D, slide("SAME", 1, 1, 1), tensor.Shape{2, 8, 16, 16, 16}, tensor.Shape{3, 3, 3, 16, 32}},
	} {
		h := newHarness(b)
		x, w := h.random(c.input...), h.random(c.filter...)
		inputs := c.inputs(x, w, h.one(c.ops[0], c.attrs, x, w))
		for i, op := range c.ops {
			b.Run(fmt.Sprint(op, c.input, c.attrs["strides"]), func(b *testing.B) { h.Bench(b, op, c.attrs, inputs[i]...) })
		}
	}
}
