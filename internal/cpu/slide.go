package cpu

import "unsafe"

// A slider runs a window kernel along lines of output.
type slider struct {
	*isa
	layer
	kernel int
	masks  []int // for a whole line, if the kernel has a fixed width
}

// lines is some channels of an image's lines. Line y is kept at position y modulo ring.
type lines struct {
	data             []float32
	pixelStep, width int
	ring             int
}

func (in *lines) start(y int) int {
	if y >= in.ring {
		y %= in.ring
	}
	return y * in.width * in.pixelStep
}

// depthwiseSlider picks the kernel for a depthwise convolution.
func (t *Team) depthwiseSlider(k *isa, l layer) slider {
	if l.DilationW != 1 || l.StrideW > 2 || l.KW != 3 && l.KW != 5 && l.KW != 7 {
		return slider{k, l, windowAny, nil}
	}
	masks := resize(&t.jobs.masks, ceilDiv(l.outW, blockPixels))
	for i := range masks {
		outputs := min(blockPixels, l.outW-i*blockPixels)
		lo, hi := tapsInside(i*blockPixels*l.StrideW-l.PadLeft, 1, (outputs-1)*l.StrideW+l.KW, l.W)
		masks[i] = (1<<outputs-1)<<outputBit | (1<<hi - 1<<lo)
	}
	return slider{k, l, window3Stride1 + l.KW - 3 + l.StrideW - 1, masks}
}

// line computes line y of the output, given args that lack only the input.
func (w *slider) line(s *scratch, args *windowArgs, in *lines, y int) {
	top := y*w.StrideH - w.PadTop
	y0, y1 := tapsInside(top, w.DilationH, w.KH, w.H)
	args.in = unsafe.SliceData(in.data)
	if w.masks == nil || y0 == y1 {
		w.lineByRuns(s, *args, in, top, y0, y1)
		return
	}
	taps := resize(&s.taps, y1-y0)
	for ky := y0; ky < y1; ky++ {
		taps[ky-y0] = windowTap{in.start(top+ky*w.DilationH) - w.PadLeft*in.pixelStep, ky * w.KW * w.lanes}
	}
	args.inStep = in.pixelStep
	w.window(w.kernel, *args, taps, w.masks)
}

// lineByRuns takes together the outputs whose windows have the same cells inside the image.
func (w *slider) lineByRuns(s *scratch, args windowArgs, in *lines, top, y0, y1 int) {
	out := args.out
	args.inStep = w.StrideW * in.pixelStep
	for x := 0; x < w.outW; {
		left := x*w.StrideW - w.PadLeft
		x0, x1 := tapsInside(left, w.DilationW, w.KW, w.W)
		count := w.outW - x
		if x0 > 0 { // until another cell enters on the left
			count = min(count, ceilDiv(-left-(x0-1)*w.DilationW, w.StrideW))
		}
		if x1 > x0 { // until one leaves on the right
			count = min(count, ceilDiv(w.W-left-(x1-1)*w.DilationW, w.StrideW))
		}
		s.taps = s.taps[:0]
		for ky := y0; ky < y1; ky++ {
			start := in.start(top + ky*w.DilationH)
			for kx := x0; kx < x1; kx++ {
				s.taps = append(s.taps, windowTap{start + (left+kx*w.DilationW)*in.pixelStep, (ky*w.KW + kx) * w.lanes})
			}
		}
		args.out, args.count = offset(out, x*args.outStep), float32(len(s.taps))
		bits := 1<<outputBit | 1
		if len(s.taps) == 0 { // the kernels want a tap, but need not read it
			s.taps, bits = append(s.taps, windowTap{}), 1<<outputBit
		}
		masks := resize(&s.masks, ceilDiv(count, blockPixels))
		for i := range masks {
			masks[i] = (1<<min(blockPixels, count-i*blockPixels) - 1) * bits
		}
		w.window(min(w.kernel, windowAny), args, s.taps, masks)
		x += count
	}
}

// MaxPool sets out, of shape [N, OH, OW, channels], to the maximum of each window
// of in, ignoring NaN. A window wholly in the padding gives the lowest finite value.
func MaxPool(t *Team, w Window, channels int, in []float32, g Geometry, out []float32) {
	t.pool(windowMax, newLayer(w, g, in, channels, out, channels), channels, in, out)
}

// AvgPool is like MaxPool but takes the mean, in which padding does not count.
func AvgPool(t *Team, w Window, channels int, in []float32, g Geometry, out []float32) {
	t.pool(windowMean, newLayer(w, g, in, channels, out, channels), channels, in, out)
}

func (t *Team) pool(kernel int, l layer, channels int, in, out []float32) {
	if l.pixels()*channels == 0 {
		return
	}
	t = t.acquire()
	defer t.release()
	cost := work(l.pixels(), l.KH, l.KW, ceilDiv(channels, active.lanes))
	threads := t.kernelWidth(cost)
	j := &t.jobs.pool
	*j = poolJob{slider{active, l, kernel, nil}, in, out, channels, min(l.N*l.outH, max(threads*itemsPerThread, cost/maxItemCycles))}
	t.run(j, j.parts, threads)
	*j = poolJob{}
}

type poolJob struct {
	slider
	in, out         []float32
	channels, parts int
}

func (j *poolJob) do(item int, s *scratch) {
	lo, hi := spread(j.N*j.outH, 1, j.parts, item)
	for line := lo; line < hi; line++ {
		in := lines{j.in[line/j.outH*j.H*j.W*j.channels:], j.channels, j.W, j.H}
		args := windowArgs{out: &j.out[line*j.outW*j.channels], outStep: j.channels, channels: j.channels}
		j.line(s, &args, &in, line%j.outH)
	}
}
