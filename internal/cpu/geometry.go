package cpu

// A Window is the sliding window of a convolution or a pool. A stride or dilation
// of zero means one.
type Window struct {
	KH, KW               int
	StrideH, StrideW     int
	DilationH, DilationW int
}

// A Geometry is the size of a batch of NHWC images, less the channels, and the
// padding round each image, which must not be negative.
type Geometry struct {
	N, H, W                              int
	PadTop, PadBottom, PadLeft, PadRight int
}

// OutSize returns how many positions the window takes down and across an image.
func (w Window) OutSize(g Geometry) (height, width int) {
	w = w.normal()
	return positions(g.H+g.PadTop+g.PadBottom, w.spanH(), w.StrideH),
		positions(g.W+g.PadLeft+g.PadRight, w.spanW(), w.StrideW)
}

func positions(size, span, stride int) int {
	if size < span {
		return 0
	}
	return (size-span)/stride + 1
}

func (w Window) normal() Window {
	w.StrideH, w.StrideW = max(w.StrideH, 1), max(w.StrideW, 1)
	w.DilationH, w.DilationW = max(w.DilationH, 1), max(w.DilationW, 1)
	return w
}

func (w Window) spanH() int { return (w.KH-1)*w.DilationH + 1 }
func (w Window) spanW() int { return (w.KW-1)*w.DilationW + 1 }

// pointwise reports whether the window maps each pixel to itself.
func (w Window) pointwise() bool {
	return w.KH == 1 && w.KW == 1 && w.StrideH == 1 && w.StrideW == 1
}

// A layer is a window on a batch of images, with the size of its output.
type layer struct {
	Window
	Geometry
	outH, outW int
}

// newLayer checks the sizes, and that in and out hold images with the given channels.
func newLayer(w Window, g Geometry, in []float32, inChannels int, out []float32, outChannels int) layer {
	if min(w.KH, w.KW) < 1 || min(g.PadTop, g.PadBottom, g.PadLeft, g.PadRight) < 0 {
		panic("cpu: a window is empty or its padding is negative")
	}
	l := layer{Window: w.normal(), Geometry: g}
	volume(l.KH, l.DilationH)
	volume(l.KW, l.DilationW)
	l.outH, l.outW = w.OutSize(g)
	need(in, volume(g.N, g.H, g.W, inChannels))
	need(out, volume(g.N, l.outH, l.outW, outChannels))
	return l
}

func (l *layer) pixels() int { return l.N * l.outH * l.outW }

// tapsInside returns which of count taps, step apart from start, fall in [0, size).
func tapsInside(start, step, count, size int) (lo, hi int) {
	if start >= 0 && start+(count-1)*step < size {
		return 0, count
	}
	lo = min(count, ceilDiv(max(-start, 0), step))
	return lo, max(lo, min(count, ceilDiv(max(size-start, 0), step)))
}
