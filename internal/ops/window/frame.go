package window

import (
	"math"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Axis is a window's path along one dimension. Out is unknown if the sizes
// that decide it are, and so are Before and After under Same padding.
type Axis struct {
	In, Out          int
	Size             int // taps of the window
	Stride, Dilation int
	Before, After    int // padding
}

// maxExtent bounds every length along an axis, so that the sum of a few cannot overflow.
const maxExtent = math.MaxInt / 4

func (a *Axis) resolve(padding Padding) error {
	if a.Size == 0 {
		return status.Invalidf("the window must not be empty")
	}
	reach := tensor.MulDims(max(a.Size-1, 0), a.Dilation)
	if reach < 0 || max(reach, a.In, a.Stride, a.Dilation, a.Before, a.After) >= maxExtent {
		return status.Invalidf("a window of %d with stride %d, dilation %d and padding %d+%d over %d elements is too large",
			a.Size, a.Stride, a.Dilation, a.Before, a.After, a.In)
	}
	a.Out = tensor.Unknown
	known := a.In >= 0 && a.Size > 0
	switch {
	case padding == Same:
		a.Before, a.After = tensor.Unknown, tensor.Unknown
		if a.Stride == 1 {
			a.Out = a.In
		} else if a.In >= 0 {
			a.Out = (a.In + a.Stride - 1) / a.Stride
		}
		if known {
			total := max((a.Out-1)*a.Stride+reach+1-a.In, 0)
			a.Before, a.After = total/2, total-total/2
		}
	case known:
		// As in TensorFlow, a window that overhangs by less than two strides gives an empty output.
		if a.Out = (a.In + a.Before + a.After - reach - 1 + a.Stride) / a.Stride; a.Out < 0 {
			return status.Invalidf("a window that spans %d does not fit in %d elements", reach+1, a.In+a.Before+a.After)
		}
	}
	return nil
}

// Taps returns, for an output position, the taps [lo, hi) that fall inside the
// input, and where tap 0 falls. Tap k is at origin + k*Dilation.
func (a *Axis) Taps(out int) (lo, hi, origin int) {
	origin = out*a.Stride - a.Before
	if a.Dilation == 1 {
		lo, hi = max(-origin, 0), min(a.Size, a.In-origin)
	} else {
		lo, hi = (max(-origin, 0)+a.Dilation-1)/a.Dilation, min(a.Size, (a.In-origin+a.Dilation-1)/a.Dilation)
	}
	if lo >= hi {
		return 0, 0, origin
	}
	return lo, hi, origin
}

// Frame is a window placed on an input.
type Frame struct {
	Batch, Channels int // of the input
	// Axes is depth, height and width. Those that the input lacks come first, and have size 1.
	Axes [MaxRank]Axis

	rank          int
	channelsFirst bool
}

// OutShape returns the shape, in the input's format, of an output with these channels.
func (f *Frame) OutShape(channels int) tensor.Shape {
	shape := append(make(tensor.Shape, 0, f.rank+2), f.Batch)
	if f.channelsFirst {
		shape = append(shape, channels)
	}
	for _, a := range f.Axes[MaxRank-f.rank:] {
		shape = append(shape, a.Out)
	}
	if !f.channelsFirst {
		shape = append(shape, channels)
	}
	return shape
}

// InPixels returns the number of positions in one input image.
func (f *Frame) InPixels() int { return f.Axes[0].In * f.Axes[1].In * f.Axes[2].In }

// OutPixels returns the number of positions in one output image.
func (f *Frame) OutPixels() int { return f.Axes[0].Out * f.Axes[1].Out * f.Axes[2].Out }

// Taps returns the number of positions in the window.
func (f *Frame) Taps() int { return f.Axes[0].Size * f.Axes[1].Size * f.Axes[2].Size }

// Window returns the height and width of the frame's window.
func (f *Frame) Window() cpu.Window {
	h, w := &f.Axes[1], &f.Axes[2]
	return cpu.Window{KH: h.Size, KW: w.Size, StrideH: h.Stride, StrideW: w.Stride, DilationH: h.Dilation, DilationW: w.Dilation}
}

// Geometry returns the batch, height, width and padding of the frame's input.
func (f *Frame) Geometry() cpu.Geometry {
	h, w := &f.Axes[1], &f.Axes[2]
	return cpu.Geometry{N: f.Batch, H: h.In, W: w.In, PadTop: h.Before, PadBottom: h.After, PadLeft: w.Before, PadRight: w.After}
}
