package cpu

// A TransposedFilter is the weights of a transposed convolution, packed. It is immutable.
//
// The outputs that have the same position modulo the stride are reached by the same
// taps, so each such phase is an ordinary convolution with stride 1.
type TransposedFilter struct {
	isa        *isa
	window     Window
	in, out    int
	rows, cols []phase
	weights    []*Matrix // for each pair of rows and cols
}

// A phase is the taps along one axis that reach the padded positions q*stride + residue.
type phase struct {
	residue  int
	taps     []int // last first, which is the order of the inputs that they read
	reach    int   // the first tap reads input q - reach
	dilation int
}

func phasesOf(size, stride, dilation int) []phase {
	var phases []phase
	index := map[int]int{}
	for tap := size - 1; tap >= 0; tap-- {
		residue, back := tap*dilation%stride, tap*dilation/stride
		i, seen := index[residue]
		if !seen {
			i, index[residue] = len(phases), len(phases)
			phases = append(phases, phase{residue: residue, reach: back, dilation: 1})
		}
		p := &phases[i]
		if len(p.taps) == 1 {
			p.dilation = p.reach - back
		}
		p.taps = append(p.taps, tap)
	}
	return phases
}

// outputs returns the first of the phase's outputs, how many there are, and the
// padding of the convolution that computes them.
func (p phase) outputs(size, stride, pad int) (first, count, before int) {
	first = ((p.residue-pad)%stride + stride) % stride
	return first, ceilDiv(max(size-first, 0), stride), p.reach - (first+pad)/stride
}

// PackTransposed packs weights of shape [KH, KW, out, in], as Conv2DBackpropInput
// takes them, where in and out are the channels that ConvTranspose reads and
// writes. scale is nil, or multiplies each of the out channels.
func PackTransposed(t *Team, weights []float32, w Window, in, out int, scale []float32) *TransposedFilter {
	w = w.normal()
	need(weights, volume(w.KH, w.KW, in, out))
	needOrNil(scale, out)
	f := &TransposedFilter{isa: active, window: w, in: in, out: out}
	if in*out == 0 {
		return f
	}
	f.rows, f.cols = phasesOf(w.KH, w.StrideH, w.DilationH), phasesOf(w.KW, w.StrideW, w.DilationW)
	for _, row := range f.rows {
		for _, col := range f.cols {
			taps := len(row.taps) * len(col.taps)
			m := f.isa.newMatrix(taps*in, out, 1)
			for i := range taps {
				tap := row.taps[i/len(col.taps)]*w.KW + col.taps[i%len(col.taps)]
				m.fill(t, 0, i*in, in, Operand{Data: weights[tap*in*out:], Stride: in, Transposed: true}, scale)
			}
			f.weights = append(f.weights, m)
		}
	}
	return f
}

// ConvTranspose is the gradient of a convolution with respect to its input. g is
// the geometry of that forward convolution, so out has shape [N, H, W, out channels]
// and in has shape [N, OH, OW, in channels], where OH and OW are the window's OutSize.
func ConvTranspose(t *Team, f *TransposedFilter, in []float32, g Geometry, out []float32, ep *Epilogue) {
	forward, e := newLayer(f.window, g, out, f.out, in, f.in), ep.orNone()
	steps := denseSteps(g.H, g.W, f.out)
	out = out[:g.N*steps.image]
	e.check(f.out, len(out))
	if len(out) == 0 {
		return
	}
	t = t.acquire()
	defer t.release()
	var last Activation
	if len(f.rows) < forward.StrideH || len(f.cols) < forward.StrideW {
		// No tap reaches some outputs, so start them all off and let the phases add.
		last, e.Act = e.Act, Activation{}
		for at := 0; at < len(out); at += f.out {
			f.isa.fillEmpty(out[at:at+f.out], e.part(0, at))
		}
		e = Epilogue{Residual: out}
	}
	for i, weights := range f.weights {
		row, col := f.rows[i/len(f.cols)], f.cols[i%len(f.cols)]
		y, height, top := row.outputs(g.H, forward.StrideH, g.PadTop)
		x, width, left := col.outputs(g.W, forward.StrideW, g.PadLeft)
		if height == 0 || width == 0 {
			continue
		}
		at := steps.at(0, y, x)
		t.convolve(layer{
			Window{len(row.taps), len(col.taps), 1, 1, row.dilation, col.dilation},
			Geometry{N: g.N, H: forward.outH, W: forward.outW, PadTop: top, PadLeft: left},
			height, width,
		}, productJob{
			a: in, c: out[at:], b: weights, groups: 1, ep: e.part(0, at),
			grid: grid{c: gridSteps{steps.image, steps.line * forward.StrideH, steps.pixel * forward.StrideW}},
		})
	}
	f.isa.activateRows(out, 1, 0, len(out), last)
}
