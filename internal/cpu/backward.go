package cpu

// SlopeGradient sets dst[i] to gradient[i] where x[i] is positive, and to below times that elsewhere.
func SlopeGradient(dst, gradient, x []float32, below float32) {
	mapVectors(mapSlope, dst, x, gradient, below)
}

func slopeGo(dst, x, gradient []float32, below float32) {
	for i := range dst {
		if dst[i] = gradient[i]; !(x[i] > 0) {
			dst[i] = gradient[i] * below
		}
	}
}

// Unpool is the gradient of a 2×2 max pool with stride 2, on two lines of an image x. Each
// element of gradient goes to the first maximum of its window in dx, and zero to the other three.
// The lines start lineStride apart, and gradient has a pixel for each window.
func Unpool(dx, x, gradient []float32, channels, lineStride int) {
	windows := wholeRows(gradient, channels)
	if windows == 0 {
		return
	}
	size := extent(2, lineStride, 2*len(gradient))
	need(dx, size)
	need(x, size)
	active.eachRow(rowUnpool, &mapArgs{
		dst: &dx[0], a: &x[0], b: &gradient[0], rows: windows, cols: channels,
		dstStride: 2 * channels, aStride: 2 * channels, bStride: channels, cStride: lineStride,
	})
}

func unpoolGo(m *mapArgs) {
	for row := range m.rows {
		dst, x := view(m.dst, row*m.dstStride, m.cStride+2*m.cols), view(m.a, row*m.aStride, m.cStride+2*m.cols)
		for i, gradient := range view(m.b, row*m.bStride, m.cols) {
			best := i
			for _, at := range [...]int{i, i + m.cols, i + m.cStride, i + m.cStride + m.cols} {
				if dst[at] = 0; x[at] > x[best] {
					best = at
				}
			}
			dst[best] = gradient
		}
	}
}

// AddFilterGradient adds to dw, the gradient of a convolution's filter, the terms of the output pixels [lo, hi).
// x is the input, which must hold its own padding, and dy the gradient of the output. It runs on the calling thread.
//
// The product reads x in place: each weight of a filter is a row, and each pixel a tap.
func AddFilterGradient(dw []float32, w Window, x []float32, g Geometry, in int, dy []float32, out, lo, hi int) {
	l := newLayer(w, Geometry{N: g.N, H: g.H, W: g.W}, x, in, dy, out)
	weights := volume(l.KH, l.KW, in)
	need(dw, volume(weights, out))
	if lo < 0 || hi > l.pixels() {
		panic("cpu: the pixels are outside the output")
	}
	if weights == 0 || out == 0 {
		return
	}
	t := (*Team)(nil).acquire()
	defer t.release()
	k, s, steps := active, &t.scratch, denseSteps(l.H, l.W, in)
	rows := resize(&s.rows, weights+maxDepth)
	rows, pixels := rows[:weights], rows[weights:]
	for i := range rows {
		rows[i] = rowOffsets{steps.at(0, i/in/l.KW*l.DilationH, i/in%l.KW*l.DilationW) + i%in, i * out}
	}
	windows := grid{height: l.outH, width: l.outW, a: gridSteps{steps.image, steps.line * l.StrideH, steps.pixel * l.StrideW}}
	for ; lo < hi; lo += maxDepth {
		taps := resize(&t.jobs.taps, min(maxDepth, hi-lo))
		windows.fill(pixels[:len(taps)], lo)
		for i := range taps {
			taps[i] = pixels[i].a
		}
		right := panels{data: dy[lo*out:][:len(taps)*out], k: len(taps), n: out}
		if out > k.panel || out%k.lanes != 0 { // otherwise it is one panel already
			right.data = s.b.get(len(taps) * roundUp(out, k.lanes))
			k.pack(right, 0, len(taps), Operand{Data: dy[lo*out:], Stride: out}, nil)
		}
		for first := 0; first < weights; first += maxBlockRows {
			p := product{k, x, dw, rows[first:min(first+maxBlockRows, weights)], taps, 1, right, Epilogue{Residual: dw}}
			p.run()
		}
	}
}
