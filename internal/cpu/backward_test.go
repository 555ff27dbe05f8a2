package cpu

import "testing"

func TestSlopeGradient(t *testing.T) {
	eachISA(t, func(f *fixture) {
		got := f.floats(5)
		SlopeGradient(got, []float32{2, 2, 2, 2, inf}, []float32{3, 0, -1, nan, inf}, 0.25)
		f.near("slopes", got, widen([]float32{2, 0.5, 0.5, 0.5, inf}), 0, 0)
	})
}

func TestUnpoolPrefersTheFirstMaximum(t *testing.T) {
	eachISA(t, func(f *fixture) {
		got := f.floats(16)
		Unpool(got, []float32{1, 1, 0, 2, nan, 5, 1, nan, 1, 1, 2, 2, 5, 5, 0, 3}, []float32{6, 7, 8, 9}, 1, 8)
		f.near("the routes", got, []float64{6, 0, 0, 7, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 9}, 0, 0)
	})
}

func TestAddFilterGradient(t *testing.T) {
	eachISA(t, func(f *fixture) {
		for range 12 {
			w := Window{f.between(1, 3), f.between(1, 3), f.between(1, 2), f.between(1, 2), f.between(1, 2), f.between(1, 2)}
			g := Geometry{N: f.between(1, 3), H: f.between(5, 18), W: f.between(5, 18)}
			in, out := f.oneOf(1, 3, 25), f.oneOf(1, 4, 16, 19, 70)
			height, width := w.OutSize(g)
			pixels := g.N * height * width
			x, dy, got := f.floats(g.N*g.H*g.W*in), f.floats(pixels*out), f.floats(w.KH*w.KW*in*out)
			want, lo := widen(got), f.IntN(pixels/4+1)
			for pixel := lo; pixel < pixels; pixel++ {
				top, left := pixel/width/height*g.H+pixel/width%height*w.StrideH, pixel%width*w.StrideW
				for row := range len(want) / out {
					input := x[((top+row/in/w.KW*w.DilationH)*g.W+left+row/in%w.KW*w.DilationW)*in+row%in]
					for col, gradient := range dy[pixel*out:][:out] {
						want[row*out+col] += float64(input) * float64(gradient)
					}
				}
			}
			AddFilterGradient(got, w, x, g, in, dy, out, lo, pixels)
			f.near(w, got, want, 1e-5, 10)
		}
	})
}
