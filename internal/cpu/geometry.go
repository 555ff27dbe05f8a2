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
