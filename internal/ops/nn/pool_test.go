package nn_test

import (
	"testing"

	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func TestPoolValues(t *testing.T) {
	x, y, dy, ddx := image(3, 1, 6, 6, 4, 5, 3), image(2, 6, 6), image(2, 1, 2), image(3, 10, 20, 30, 40, 50, 60)
	valid, same := with(slide("VALID", 1, 1), "ksize", []int{1, 2, 2, 1}), with(slide("SAME", 2, 2), "ksize", []int{1, 2, 2, 1})
	v2, ksize, strides := attrs{"padding": "VALID"}, ints(1, 2, 2, 1), ints(1, 1, 1, 1)
	argmax, firsts := longs(1, 1).Reshape(1, 1, 2, 1), image(3, 0, 3, 0, 0, 0, 0)
	across := attrs{"padding": "VALID", "ksize": []int{1, 1, 1, 3}, "strides": []int{1, 1, 1, 3}}
	rows, cols := longs(0, 2), longs(0, 1, 3)
	newHarness(t).Check([]optest.Case{
		{Op: "MaxPool", Attrs: valid, In: ts{x}, Want: ts{y}},
		{Op: "MaxPool", Attrs: same, In: ts{tensor.Of([]int8{-3, -2, -9}, 1, 1, 3, 1)}, Want: ts{tensor.Of([]int8{-2, -9}, 1, 1, 2, 1)}},
		{Op: "MaxPool", Attrs: across, In: ts{x.Reshape(1, 1, 1, 6)}, Want: ts{vec(6, 5).Reshape(1, 1, 1, 2)}},
		{Op: "MaxPool", Attrs: with(valid, "ksize", []int{1, 0, 2, 1}), In: ts{x}, Code: invalid},
		{Op: "MaxPoolV2", Attrs: v2, In: ts{x, ksize, strides}, Want: ts{y}},
		{Op: "MaxPoolWithArgmax", Attrs: valid, In: ts{x}, Want: ts{y, argmax}},
		{Op: "MaxPoolGrad", Attrs: valid, In: ts{x, y, dy}, Want: ts{firsts}},
		{Op: "MaxPoolGrad", Attrs: valid, In: ts{x, y, x}, Code: invalid},
		{Op: "MaxPoolGradV2", Attrs: v2, In: ts{x, y, dy, ksize, strides}, Want: ts{firsts}},
		{Op: "MaxPoolGradWithArgmax", Attrs: valid, In: ts{x, dy, argmax}, Want: ts{firsts}},
		{Op: "MaxPoolGradWithArgmax", Attrs: valid, In: ts{x, dy, longs(1, 6).Reshape(1, 1, 2, 1)}, Code: invalid},
		{Op: "MaxPoolGradGrad", Attrs: valid, In: ts{x, y, ddx}, Want: ts{image(2, 20, 20)}},
		{Op: "MaxPoolGradGradV2", Attrs: v2, In: ts{x, y, ddx, ksize, strides}, Want: ts{image(2, 20, 20)}},
		{Op: "MaxPoolGradGradWithArgmax", Attrs: valid, In: ts{x, ddx, argmax}, Want: ts{image(2, 20, 20)}},
		{Op: "AvgPool", Attrs: same, In: ts{x}, Want: ts{image(2, 4, 4.5)}},
		{Op: "AvgPool", Attrs: across, In: ts{x.Reshape(1, 1, 1, 6)}, Code: status.Unimplemented},
		{Op: "AvgPoolGrad", Attrs: same, In: ts{sizesOf(x), dy}, Want: ts{image(3, 0.25, 0.25, 1, 0.25, 0.25, 1)}},
		{Op: "FractionalMaxPoolGrad", In: ts{x, y, dy, rows, cols}, Want: ts{image(3, 0, 2, 0, 1, 0, 0)}},
		{Op: "FractionalAvgPoolGrad", In: ts{longs(1, 2, 3, 1), image(2, 2, 8), rows, cols}, Want: ts{image(3, 1, 2, 2, 1, 2, 2)}},
		{Op: "FractionalAvgPoolGrad", In: ts{longs(1, 2, 3, 1), dy, rows, rows}, Code: invalid},
	}...)
}

// Once its maxima are chosen a pool is linear, so y·dy = x·dx, and its second gradient is the pool again.
func TestPoolProperties(t *testing.T) {
	h := newHarness(t)
	for suffix, c := range map[string]struct {
		attrs attrs
		x     *tensor.Tensor
	}{
		"":   {with(slide("SAME", 2, 1), "ksize", []int{1, 3, 2, 1}), h.random(4, 17, 16, 19)},
		"3D": {with(slide("SAME", 2, 1, 2), "ksize", []int{1, 2, 3, 2, 1}), h.random(2, 5, 4, 3, 2)},
	} {
		a, x, maxPool, avgPool := c.attrs, c.x, "MaxPool"+suffix, "AvgPool"+suffix
		peaks, means := h.one(maxPool, a, x), h.one(avgPool, a, x)
		dy := h.random(peaks.Shape()...)
		dPeaks, dMeans := h.one(maxPool+"Grad", a, x, peaks, dy), h.one(avgPool+"Grad", a, sizesOf(x), dy)
		h.near(maxPool, dot(x, dPeaks), dot(peaks, dy), 1e-4)
		h.near(avgPool, dot(x, dMeans), dot(means, dy), 1e-4)
		first, moved := channelsFirstAttrs(a, x.Rank()), channelsFirst
		h.Check([]optest.Case{
			{Op: maxPool + "GradGrad", Attrs: a, In: ts{x, peaks, x}, Want: ts{peaks}},
			{Op: avgPool, Attrs: a, In: ts{cast[float32, float64](x)}, Want: ts{cast[float32, float64](means)}},
			{Op: maxPool, Attrs: first, In: ts{moved(x)}, Want: ts{moved(peaks)}},
			{Op: avgPool, Attrs: first, In: ts{moved(x)}, Want: ts{moved(means)}},
			{Op: maxPool + "Grad", Attrs: first, In: ts{moved(x), moved(peaks), moved(dy)}, Want: ts{moved(dPeaks)}},
			{Op: avgPool + "Grad", Attrs: first, In: ts{sizesOf(moved(x)), moved(dy)}, Want: ts{moved(dMeans)}},
			{Op: maxPool + "GradGrad", Attrs: first, In: ts{moved(x), moved(peaks), moved(x)}, Want: ts{moved(peaks)}},
		}...)
	}
}

func TestFractionalPoolsCutCellsOfTwoSizes(t *testing.T) {
	h := newHarness(t)
	ramp := image(10, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9)
	for seed := range 8 {
		a := attrs{"pooling_ratio": []float32{1, 1, 2.4, 1}, "deterministic": true, "seed": seed + 1, "pseudo_random": seed%2 == 0}
		peaks, means := h.Do("FractionalMaxPool", a, ramp), h.one("FractionalAvgPool", a, ramp)
		edges := tensor.Ints(peaks[2])
		if len(edges) != 5 || edges[0] != 0 || edges[4] != 10 {
			t.Fatalf("the edges are %v", edges)
		}
		for i, peak := range tensor.Data[float32](peaks[0]) {
			size, mean := edges[i+1]-edges[i], tensor.Data[float32](means)[i]
			if size < 2 || size > 3 || peak != float32(edges[i+1]-1) || mean != (peak+float32(edges[i]))/2 {
				t.Errorf("edges %v give maxima %v and means %v", edges, peaks[0], means)
			}
		}
	}
}
