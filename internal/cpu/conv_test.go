package cpu

import (
	"math"
	"testing"
)

// A slide is a window on a batch of images.
type slide struct {
	Window
	Geometry
}

func (f *fixture) slide(side int) slide {
	size := func() int { return f.oneOf(1, 2, 3, 3, 5, 7) }
	s := slide{
		Window{size(), size(), f.oneOf(0, 1, 2, 3), f.oneOf(1, 1, 2, 2, 3), f.oneOf(0, 1, 1, 2), f.oneOf(1, 1, 1, 2)},
		Geometry{N: f.between(1, 3), H: f.between(1, side), W: f.between(1, side)},
	}
	if f.IntN(4) > 0 {
		s.PadTop, s.PadBottom, s.PadLeft, s.PadRight = f.IntN(s.KH+1), f.IntN(s.KH+1), f.IntN(s.KW+1), f.IntN(s.KW+1)
	}
	switch f.IntN(20) {
	case 0: // far more padding than image
		s.DilationH, s.PadTop, s.PadBottom = 1000, 1000*(s.KH-1), 0
	case 1:
		*[]*int{&s.N, &s.H, &s.W}[f.IntN(3)] = 0
	}
	return s
}

func (s slide) inPixels() int { return s.N * s.H * s.W }

func (s slide) outPixels() int {
	h, w := s.OutSize(s.Geometry)
	return s.N * h * w
}

// each visits every pair of an output pixel and an input pixel that a tap joins.
func (s slide) each(visit func(out, tap, in int)) {
	w := s.normal()
	h, width := w.OutSize(s.Geometry)
	for out := range s.outPixels() {
		for tap := range w.KH * w.KW {
			y := out/width%h*w.StrideH - s.PadTop + tap/w.KW*w.DilationH
			x := out%width*w.StrideW - s.PadLeft + tap%w.KW*w.DilationW
			if y >= 0 && y < s.H && x >= 0 && x < s.W {
				visit(out, tap, (out/width/h*s.H+y)*s.W+x)
			}
		}
	}
}

func (s slide) convolve(in []float64, weights []float32, inChannels, outChannels, groups int) []float64 {
	want := make([]float64, s.outPixels()*outChannels)
	ci, co := inChannels/groups, outChannels/groups
	s.each(func(out, tap, pixel int) {
		for c, x := range in[pixel*inChannels:][:inChannels] {
			sums := want[out*outChannels+c/ci*co:][:co]
			for o, w := range weights[(tap*ci+c%ci)*outChannels+c/ci*co:][:co] {
				sums[o] += x * float64(w)
			}
		}
	})
	return want
}

func (f *fixture) checkConv(s slide, spec FilterSpec, tile int, tolerance float64) {
	spec.Window = s.normal()
	depth := s.KH * s.KW * spec.In / spec.Groups
	in, weights, out := f.floats(s.inPixels()*spec.In), f.floats(depth*spec.Out), f.floats(s.outPixels()*spec.Out)
	scale, ep := f.maybe(spec.Out), f.epilogue(spec.Out, out)
	want := finished(s.convolve(widen(in), weights, spec.In, spec.Out, spec.Groups), spec.Out, spec.Out, scale, ep)
	Conv2D(f.team, packFilter(f.team, weights, spec, scale, tile), in, s.Geometry, out, &ep)
	f.near([]any{s, spec, tile}, out, want, tolerance, typical(depth))
}

func TestConv2D(t *testing.T) {
	eachSetting(t, 60, func(f *fixture) {
		groups := f.oneOf(1, 1, 1, 3)
		spec := FilterSpec{In: groups * f.oneOf(0, 1, 3, 3, 8, 17, 83), Out: groups * f.oneOf(1, 5, 16, 24, 70), Groups: groups}
		f.checkConv(f.slide(14), spec, 0, productTolerance)
	})
}

func TestConv2DPadsALargeBatchInParts(t *testing.T) {
	eachSetting(t, 1, func(f *fixture) {
		s := slide{Window{KH: 1, KW: 2, StrideH: 4, StrideW: 4}, Geometry{N: 3, H: 160, W: 160, PadLeft: 1}}
		f.checkConv(s, FilterSpec{In: 16, Out: 2, Groups: 1}, 0, productTolerance)
	})
}

func TestWinograd(t *testing.T) {
	eachSetting(t, 12, func(f *fixture) {
		g := Geometry{f.between(1, 2), f.between(1, 20), f.between(1, 20), f.IntN(4), f.IntN(2), f.IntN(3), f.IntN(3)}
		spec := FilterSpec{In: f.oneOf(3, 16, 35, 64), Out: f.oneOf(5, 16, 64, 83, 150), Groups: 1}
		f.checkConv(slide{Window{KH: 3, KW: 3}, g}, spec, f.oneOf(2, 4), 1e-5)
	})
}

func TestWinogradIsChosenWhereItPays(t *testing.T) {
	k := &isa{lanes: 8, panel: 16}
	for _, c := range []struct{ side, channels, stride, want int }{
		{56, 64, 1, 4}, {0, 64, 1, 4}, {56, 64, 2, 0}, {224, 3, 1, 0}, {1, 256, 1, 0}, {56, 2048, 1, 0},
	} {
		spec := FilterSpec{Window{3, 3, c.stride, c.stride, 1, 1}, c.channels, c.channels, 1, 1, c.side, c.side}
		if got := k.winogradTile(spec); got != c.want {
			t.Errorf("%+v: tile %d", c, got)
		}
	}
}

func TestConv2DScaled(t *testing.T) {
	eachSetting(t, 8, func(f *fixture) {
		s := slide{Window{KH: 1, KW: 1}, Geometry{N: f.between(1, 3), H: f.between(1, 12), W: f.between(1, 12)}}
		k, n := f.oneOf(5, 96, 600), f.oneOf(7, 80)
		in, scale, weights, out := f.floats(s.inPixels()*k), f.floats(s.N*k), f.floats(k*n), f.floats(s.inPixels()*n)
		ep, scaled := f.epilogue(n, out), widen(in)
		for i := range scaled {
			scaled[i] *= float64(scale[i/(s.H*s.W*k)*k+i%k])
		}
		want := finished(s.convolve(scaled, weights, k, n, 1), n, n, nil, ep)
		Conv2DScaled(f.team, PackFilter(f.team, weights, FilterSpec{Window: s.Window, In: k, Out: n}, nil), in, scale, s.Geometry, out, &ep)
		f.near([]any{s, k, n}, out, want, productTolerance, typical(k))
	})
}

func (f *fixture) checkSums(what any, sums, out []float32, images, channels int) {
	if sums == nil {
		return
	}
	want := make([]float64, len(sums))
	for i, x := range out {
		want[i/(len(out)/images)*channels+i%channels] += float64(x)
	}
	f.near(what, sums, want, productTolerance, float64(len(out)/channels))
}

func TestDepthwise(t *testing.T) {
	eachSetting(t, 60, func(f *fixture) {
		s, channels, multiplier := f.slide(24), f.oneOf(1, 3, 8, 21, 130), f.oneOf(1, 1, 1, 3)
		n := channels * multiplier
		in, weights, out := f.floats(s.inPixels()*channels), f.floats(s.KH*s.KW*n), f.floats(s.outPixels()*n)
		scale, sums, ep := f.maybe(n), f.maybe(s.N*n), f.epilogue(n, out)
		want := finished(s.convolve(widen(in), weights, channels, n, channels), n, n, scale, ep)
		Depthwise(f.team, PackDepthwise(weights, s.Window, channels, multiplier, scale), in, s.Geometry, out, &ep, sums)
		f.near([]any{s, channels, multiplier}, out, want, productTolerance, typical(s.KH*s.KW))
		f.checkSums(s, sums, out, s.N, n)
	})
}

func TestConvBlock(t *testing.T) {
	eachSetting(t, 24, func(f *fixture) {
		s, channels, multiplier := f.slide(f.oneOf(12, 44)), f.oneOf(6, 40, 150), f.oneOf(1, 1, 1, 1, 2)
		pointwise := func(x []float64, pixels, k, n int, ep Epilogue) (*Filter, []float64) {
			weights, line := f.floats(k*n), slide{Window{KH: 1, KW: 1}, Geometry{N: 1, H: 1, W: pixels}}
			filter := PackFilter(f.team, weights, FilterSpec{Window: line.Window, In: k, Out: n}, nil)
			return filter, finished(line.convolve(x, weights, k, n, 1), n, n, nil, ep)
		}
		n, k := channels*multiplier, f.oneOf(channels, 5, 9)
		b := Block{ExpandEp: Epilogue{Bias: f.maybe(channels), Act: f.activation()}, DepthwiseEp: Epilogue{Bias: f.maybe(n), Act: f.activation()}}
		in, weights := f.floats(s.inPixels()*k), f.floats(s.KH*s.KW*n)
		want := widen(in)
		if k != channels {
			b.Expand, want = pointwise(want, s.inPixels(), k, channels, b.ExpandEp)
		}
		b.Depthwise = PackDepthwise(weights, s.Window, channels, multiplier, nil)
		want = finished(s.convolve(want, weights, channels, n, channels), n, n, nil, b.DepthwiseEp)
		out, sums, terms := f.floats(len(want)), f.maybe(s.N*n), s.KH*s.KW
		if f.IntN(3) > 0 {
			out, sums, terms = f.floats(s.outPixels()*11), nil, terms*n
			b.ProjectEp = f.epilogue(11, out)
			b.Project, want = pointwise(want, s.outPixels(), n, 11, b.ProjectEp)
		}
		ConvBlock(f.team, &b, in, s.Geometry, out, sums)
		f.near([]any{s, k, channels, multiplier}, out, want, productTolerance, typical(terms))
		f.checkSums(s, sums, out, s.N, n)
	})
}

func TestConvBlockTakesALargeBatchInParts(t *testing.T) {
	eachISA(t, func(f *fixture) {
		const images, size, n = 70, 16 * 16 * 64, 64
		pointwise := PackFilter(nil, f.floats(n*n), FilterSpec{Window: Window{KH: 1, KW: 1}, In: n, Out: n}, nil)
		b := Block{Depthwise: PackDepthwise(f.floats(n), Window{KH: 1, KW: 1}, n, 1, nil), Project: pointwise}
		in, all, last := f.floats(images*size), f.floats(images*size), f.floats(size)
		b.ProjectEp.Residual = in
		ConvBlock(nil, &b, in, Geometry{N: images, H: 16, W: 16}, all, nil)
		b.ProjectEp.Residual = in[len(in)-size:]
		ConvBlock(nil, &b, in[len(in)-size:], Geometry{N: 1, H: 16, W: 16}, last, nil)
		f.near("last image", all[len(all)-size:], widen(last), productTolerance, typical(n))
	})
}

func TestDepthwiseCutsALongLineIntoCalls(t *testing.T) {
	eachISA(t, func(f *fixture) {
		const n = 130
		s := slide{Window{KH: 3, KW: 7}, Geometry{N: 1, H: 3, W: 500, PadLeft: 3, PadRight: 3}}
		in, weights, out := f.floats(s.inPixels()*n), f.floats(21*n), f.floats(s.outPixels()*n)
		Depthwise(nil, PackDepthwise(weights, s.Window, n, 1, nil), in, s.Geometry, out, nil, nil)
		f.near(s, out, s.convolve(widen(in), weights, n, n, n), productTolerance, typical(21))
	})
}

func TestConvTranspose(t *testing.T) {
	eachSetting(t, 50, func(f *fixture) {
		s, k, n := f.slide(16), f.oneOf(0, 1, 6, 6, 33), f.oneOf(1, 7, 40)
		in, weights, out := f.floats(s.outPixels()*k), f.floats(s.KH*s.KW*n*k), f.floats(s.inPixels()*n)
		scale, ep, want := f.maybe(n), f.epilogue(n, out), make([]float64, len(out))
		s.each(func(source, tap, target int) {
			for i, w := range weights[tap*n*k:][:n*k] {
				want[target*n+i/k] += float64(w) * float64(in[source*k+i%k])
			}
		})
		want = finished(want, n, n, scale, ep)
		ConvTranspose(f.team, PackTransposed(f.team, weights, s.Window, k, n, scale), in, s.Geometry, out, &ep)
		f.near([]any{s, k, n}, out, want, productTolerance, typical(s.KH*s.KW*k))
	})
}

func TestPools(t *testing.T) {
	eachSetting(t, 40, func(f *fixture) {
		s, n := f.slide(24), f.oneOf(1, 3, 16, 37)
		in, out := f.floats(s.inPixels()*n), f.floats(s.outPixels()*n)
		if len(in) > 0 {
			in[f.IntN(len(in))] = nan
		}
		highest, mean, counts := make([]float64, len(out)), make([]float64, len(out)), make([]float64, len(out))
		for i := range highest {
			highest[i] = -math.MaxFloat32
		}
		s.each(func(target, _, source int) {
			for c, x := range in[source*n:][:n] {
				i := target*n + c
				if mean[i], counts[i] = mean[i]+float64(x), counts[i]+1; float64(x) > highest[i] {
					highest[i] = float64(x)
				}
			}
		})
		for i := range mean {
			mean[i] /= counts[i]
		}
		MaxPool(f.team, s.Window, n, in, s.Geometry, out)
		f.near(s, out, highest, 0, 0)
		AvgPool(f.team, s.Window, n, in, s.Geometry, out)
		f.near(s, out, mean, productTolerance, 1)
	})
}
