package window

// The walks in this file serve channels-last images of known size. A pixel
// is a position in a batch of images, counted in row-major order.

// outputs returns the output positions [lo, hi) at which a tap falls inside the input.
func (a *Axis) outputs(tap int) (lo, hi int) {
	shift := tap*a.Dilation - a.Before
	return (max(-shift, 0) + a.Stride - 1) / a.Stride, min(a.Out, (a.In-shift+a.Stride-1)/a.Stride)
}

// Rows returns the number of output rows in the batch.
func (f *Frame) Rows() int { return f.Batch * f.Axes[0].Out * f.Axes[1].Out }

// Lines visits each line of the window that falls inside the input, for one output row.
// visit receives the line's first tap, and the first pixel of the input row under it.
func (f *Frame) Lines(row int, visit func(tap, pixel int)) {
	d, h, w := &f.Axes[0], &f.Axes[1], &f.Axes[2]
	plane := row / h.Out
	image := plane / d.Out
	front, back, z := d.Taps(plane - image*d.Out)
	top, bottom, y := h.Taps(row - plane*h.Out)
	for i := front; i < back; i++ {
		for j := top; j < bottom; j++ {
			visit((i*h.Size+j)*w.Size, ((image*d.In+z+i*d.Dilation)*h.In+y+j*h.Dilation)*w.In)
		}
	}
}

// Run is where one tap falls for neighbouring outputs: output pixel
// Out+i reads input pixel In+i*Stride, for each i below Len.
type Run struct{ Tap, Out, In, Stride, Len int }

// Runs visits the runs of the output rows [lo, hi). An output meets its taps in order.
func (f *Frame) Runs(lo, hi int, visit func(Run)) {
	w := &f.Axes[2]
	for row := lo; row < hi; row++ {
		f.Lines(row, func(tap, pixel int) {
			for k := range w.Size {
				if from, to := w.outputs(k); from < to {
					visit(Run{tap + k, row*w.Out + from, pixel + from*w.Stride + k*w.Dilation - w.Before, w.Stride, to - from})
				}
			}
		})
	}
}

// AppendPixels appends, in order, the input pixels under the window at an output pixel.
func (f *Frame) AppendPixels(pixels []int, out int) []int {
	w := &f.Axes[2]
	row := out / w.Out
	lo, hi, x := w.Taps(out - row*w.Out)
	f.Lines(row, func(_, pixel int) {
		for k := lo; k < hi; k++ {
			pixels = append(pixels, pixel+x+k*w.Dilation)
		}
	})
	return pixels
}

// Spans relates an input to the matrix of its patches, which has a row for each output pixel in
// [lo, hi) and, in that row, depth elements for each tap. A pixel of the input has stride
// elements. visit receives each stretch that the two share; the rest of the matrix is padding.
func (f *Frame) Spans(lo, hi, depth, stride int, visit func(patch, input, length int)) {
	w, patchLen := &f.Axes[2], f.Taps()*depth
	for row := lo / max(w.Out, 1); row*w.Out < hi; row++ {
		first := row * w.Out
		f.Lines(row, func(tap, pixel int) {
			for out := max(lo, first); out < min(hi, first+w.Out); out++ {
				from, to, x := w.Taps(out - first)
				patch := (out-lo)*patchLen + tap*depth
				if from < to && w.Dilation == 1 && depth == stride {
					visit(patch+from*depth, (pixel+x+from)*stride, (to-from)*depth)
					continue
				}
				for k := from; k < to; k++ {
					visit(patch+k*depth, (pixel+x+k*w.Dilation)*stride, depth)
				}
			}
		})
	}
}

// Patches fills the matrix that Spans describes, with zeros for the padding.
func Patches[T any](f *Frame, patches, input []T, lo, hi, depth, stride int) {
	if f.Padded() {
		clear(patches[:(hi-lo)*f.Taps()*depth])
	}
	f.Spans(lo, hi, depth, stride, func(patch, from, length int) {
		copy(patches[patch:patch+length], input[from:from+length])
	})
}

// Padded reports whether any axis has padding.
func (f *Frame) Padded() bool {
	for i := range f.Axes {
		if f.Axes[i].Before+f.Axes[i].After > 0 {
			return true
		}
	}
	return false
}
