package cpu

import (
	"fmt"
	"testing"
)

// eachTwin runs a test of the assembly for each instruction set that has any.
func eachTwin(t *testing.T, test func(*fixture)) {
	eachISA(t, func(f *fixture) {
		if active == portable {
			f.Skip("this is the twin")
		}
		test(f)
	})
}

// agree runs a kernel and its twin on equal outputs of n floats, and compares all of them.
func (f *fixture) agree(what string, n int, run func(k *isa, out []float32)) {
	f.Helper()
	got := f.floats(n)
	want := f.clone(got)
	run(active, got)
	run(&isa{lanes: active.lanes, panel: active.panel}, want)
	f.near(what, got, widen(want), 4e-6, 4)
}

func TestGemmKernelsMatchTwin(t *testing.T) {
	eachTwin(t, func(f *fixture) {
		lanes := active.lanes
		for kernel := range tileRows * active.panel / lanes {
			height, width := kernel%tileRows+1, kernel/tileRows+1
			for _, tail := range []int{1, 2, 3, lanes - 1, lanes} {
				args := gemmArgs{tiles: 2, panels: 2, tapCount: 2, depth: f.between(1, 13), tail: tail, clamp: f.IntN(3), lo: -1, hi: 0.5}
				args.bStride = width*lanes + f.IntN(2)
				args.panelStride = 2 * args.depth * args.bStride
				m, n, taps := 2*height, (2*width-1)*lanes+tail, []int{args.depth + 3, 0}
				lda, size := 2*args.depth+3, extent(m, n+5, n)
				args.a, args.b = &f.floats(m * lda)[0], &f.floats(2 * args.panelStride)[0]
				args.bias, args.addend = pointer(f.maybe(n), 0), pointer(f.maybe(size), 0)
				args.rows, args.taps = &new(scratch).plainRows(m, lda, n+5)[0], &taps[0]
				f.agree(fmt.Sprint(height, "×", width, " tail ", tail), size, func(k *isa, out []float32) {
					args.c = &out[0]
					k.gemm(height, width, &args)
				})
			}
		}
	})
}

// oddLengths reach each loop and each length of tail of a sweep.
func oddLengths() []int {
	n := active.lanes
	return []int{1, 2, 3, n - 1, n, n + 1, 3*n + 2, 4 * n, 9*n + 3}
}

func TestWindowKernelsMatchTwin(t *testing.T) {
	eachTwin(t, func(f *fixture) {
		for kernel := range windowKernels {
			for _, channels := range oddLengths() {
				width, stride := windowShape(kernel)
				line, weights := ((2*blockPixels-1)*stride+width)*channels, width*active.lanes
				outputs := f.between(1, blockPixels)
				masks := []int{127<<outputBit | f.IntN(1<<outputBit), (1<<outputs-1)<<outputBit | (1<<outputBit - 1)}
				args := windowArgs{
					in: &f.floats(2 * line)[0], inStep: channels, outStep: channels + 1, channels: channels, count: 3,
					weights: &f.floats(2 * width * roundUp(channels, active.lanes))[0], weightStep: 2 * weights,
				}
				if kernel >= windowAny {
					args.bias, args.clamp, args.lo, args.hi = pointer(f.maybe(channels), 0), f.IntN(3), -1, 0.5
				}
				f.agree(fmt.Sprint("kernel ", kernel, " channels ", channels), extent(blockPixels+outputs, channels+1, channels), func(k *isa, out []float32) {
					args.out = &out[0]
					k.window(kernel, args, []windowTap{{line, 0}, {0, weights}}, masks)
				})
			}
		}
	})
}

func TestWinogradKernelsMatchTwin(t *testing.T) {
	eachTwin(t, func(f *fixture) {
		for kernel, matrix := range winogradMatrices {
			for _, channels := range oddLengths() {
				in, out := len(matrix[0]), len(matrix)
				args := winogradArgs{temp: &f.floats(winogradTemp)[0], channels: channels, clamp: f.IntN(3), lo: -1, hi: 2}
				args.bias = pointer(f.maybe(channels), 0)
				src, addend := f.floats(in*in*channels), f.maybe(len(args.addend)*channels)
				for i := range in * in {
					args.src[i] = &src[i*channels]
				}
				for i := range args.addend {
					args.addend[i] = pointer(addend, i*channels)
				}
				f.agree(fmt.Sprint("kernel ", kernel, " channels ", channels), extent(out*out, channels+1, channels), func(k *isa, dst []float32) {
					for i := range out * out {
						args.dst[i] = &dst[i*(channels+1)]
					}
					k.transform(kernel, &args)
				})
			}
		}
	})
}

func (f *fixture) mapArgs(rows, cols, aCols int) mapArgs {
	return mapArgs{
		a: &f.floats(rows * aCols)[0], b: &f.floats(extent(rows, cols+2, cols))[0], c: &f.floats(cols)[0],
		aStride: aCols, bStride: cols + 2, dstStride: cols + 1, rows: rows, cols: cols, p: 0.25, q: 0.5,
	}
}

func TestMapKernelsMatchTwin(t *testing.T) {
	eachTwin(t, func(f *fixture) {
		for kernel := range mapKernels {
			for _, cols := range oddLengths() {
				args := f.mapArgs(3, cols, cols)
				f.agree(fmt.Sprint("kernel ", kernel, " cols ", cols), extent(3, cols+1, cols), func(k *isa, out []float32) {
					args.dst = &out[0]
					k.mapRows(kernel, &args)
				})
			}
		}
	})
}

func TestRowKernelsMatchTwin(t *testing.T) {
	eachTwin(t, func(f *fixture) {
		for kernel := range rowKernels {
			for _, cols := range oddLengths() {
				args, size := f.mapArgs(3, cols, cols), extent(3, cols+1, cols)
				switch kernel {
				case rowLayerNorm:
					args.bStride, args.q = 0, float32(cols)
				case rowUnpool:
					args, size = f.mapArgs(3, cols, 4*cols), 12*cols
					args.aStride, args.dstStride, args.cStride = 2*cols, 2*cols, 6*cols
				case rowLSTM:
					args = f.mapArgs(3, cols, 4*cols)
				case rowTranspose:
					args, size = f.mapArgs(active.lanes, cols, 4*cols), 4*cols*active.lanes
					args.dstStride = active.lanes
				}
				f.agree(fmt.Sprint("kernel ", kernel, " cols ", cols), size, func(k *isa, out []float32) {
					args.dst = &out[0]
					k.rowKernel(kernel, &args)
				})
			}
		}
	})
}
