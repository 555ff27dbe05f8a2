package nn_test

import (
	"testing"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// Float64 takes the general way.
func TestFloat32GradientsAgreeWithTheGeneralOnes(t *testing.T) {
	h, wide := newHarness(t), cast[float32, float64]
	halving := with(slide("VALID", 2, 2), "ksize", []int{1, 2, 2, 1})
	for _, shape := range []tensor.Shape{{3, 6, 4, 19}, {2, 5, 4, 1}, {2, 4, 7, 16}} {
		x := h.one("Relu", nil, h.random(shape...)) // for ties
		y := h.one("MaxPool", halving, x)
		dy := h.random(y.Shape()...)
		h.same("MaxPoolGrad", wide(h.one("MaxPoolGrad", halving, x, y, dy)), h.one("MaxPoolGrad", halving, wide(x), wide(y), wide(dy)))
	}
	for _, a := range []attrs{
		slide("SAME", 2, 1), slide("VALID", 1, 2), with(slide("SAME", 1, 1), "dilations", []int{1, 2, 3, 1}),
		with(slide("EXPLICIT", 1, 1), "explicit_paddings", []int{0, 0, 3, 0, 1, 2, 0, 0}),
	} {
		x, w := h.random(3, 30, 29, 5), h.random(3, 2, 5, 18)
		dy := h.random(h.one("Conv2D", a, x, w).Shape()...)
		h.same("Conv2DBackpropFilter", wide(h.one("Conv2DBackpropFilter", a, x, sizesOf(w), dy)),
			h.one("Conv2DBackpropFilter", a, wide(x), sizesOf(w), wide(dy)))
	}
}
