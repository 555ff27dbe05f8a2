package cpu

// paddedFloats is how much padded input a convolution makes at a time, if one image is not more.
const paddedFloats = 1 << 20

// A FilterSpec describes the filter of a convolution.
type FilterSpec struct {
	Window
	In, Out int // channels of the input and the output, over all groups
	Groups  int // divides In and Out; zero means one
	// HintN, HintH and HintW are the likely size of the input, or zero if unknown.
	// They choose the algorithm, and never limit the sizes that the filter accepts.
	HintN, HintH, HintW int
}

// A Filter is a convolution's weights, packed for Conv2D. It is immutable.
type Filter struct {
	spec FilterSpec
	// One of these is set.
	direct    *Matrix
	winograd  *winogradFilter
	depthwise *DepthwiseFilter
}

// PackFilter packs weights of shape [KH, KW, In/Groups, Out]. scale is nil, or
// multiplies each output channel. The result keeps no reference to either.
func PackFilter(t *Team, weights []float32, spec FilterSpec, scale []float32) *Filter {
	spec.Window, spec.Groups = spec.normal(), max(spec.Groups, 1)
	return packFilter(t, weights, spec, scale, active.winogradTile(spec))
}

// packFilter packs for Winograd's algorithm with the given size of tile, unless that is zero.
func packFilter(t *Team, weights []float32, spec FilterSpec, scale []float32, tile int) *Filter {
	if spec.In%spec.Groups != 0 || spec.Out%spec.Groups != 0 {
		panic("cpu: the groups of a filter do not divide its channels")
	}
	depth, out := volume(spec.KH, spec.KW, spec.In/spec.Groups), spec.Out/spec.Groups
	need(weights, volume(depth, spec.Out))
	needOrNil(scale, spec.Out)
	f := &Filter{spec: spec}
	switch {
	case tile != 0:
		f.winograd = packWinograd(t, weights, spec.In, spec.Out, tile, scale)
	case spec.Groups > 1 && spec.Groups == spec.In:
		f.depthwise = PackDepthwise(weights, spec.Window, spec.In, out, scale)
	default:
		f.direct = active.newMatrix(depth, out, spec.Groups)
		for g := 0; g < spec.Groups && depth > 0; g++ {
			f.direct.fill(t, g, 0, depth, Operand{Data: weights[g*out:], Stride: spec.Out}, from(scale, g*out))
		}
	}
	return f
}

// Spec returns the description that the filter was packed with.
func (f *Filter) Spec() FilterSpec { return f.spec }

// Conv2D convolves in, of shape [N, H, W, In], into out, of shape [N, OH, OW, Out],
// where OH and OW are the window's OutSize.
func Conv2D(t *Team, f *Filter, in []float32, g Geometry, out []float32, ep *Epilogue) {
	if f.depthwise != nil {
		Depthwise(t, f.depthwise, in, g, out, ep, nil)
		return
	}
	l, e := newLayer(f.spec.Window, g, in, f.spec.In, out, f.spec.Out), ep.orNone()
	e.check(f.spec.Out, l.pixels()*f.spec.Out)
	if l.pixels()*f.spec.Out == 0 {
		return
	}
	t = t.acquire()
	defer t.release()
	if f.winograd != nil {
		t.convolveWinograd(f.winograd, l, in, out, e)
		return
	}
	t.convolve(l, productJob{
		a: in, c: out, b: f.direct, groups: f.spec.Groups, ep: e,
		grid: grid{c: denseSteps(l.outH, l.outW, f.spec.Out)},
	})
}

// Conv2DScaled is Conv2D of in multiplied by scale, of shape [N, In], as after a
// squeeze-and-excite. The filter must be 1×1 with stride 1 and one group, and g
// must have no padding.
func Conv2DScaled(t *Team, f *Filter, in, scale []float32, g Geometry, out []float32, ep *Epilogue) {
	b := f.pointwise()
	l, e := newLayer(f.spec.Window, g, in, b.k, out, b.n), ep.orNone()
	if l.outH != g.H || l.outW != g.W {
		panic("cpu: a scaled convolution cannot be padded")
	}
	if l.pixels()*b.k*b.n == 0 {
		Conv2D(t, f, in, g, out, ep)
		return
	}
	need(scale, g.N*b.k)
	e.check(b.n, l.pixels()*b.n)
	t = t.acquire()
	defer t.release()
	t.jobs.product = productJob{
		a: in, c: out, b: b, groups: 1, ep: e, scale: scale,
		grid: grid{height: g.H, width: g.W, c: denseSteps(g.H, g.W, b.n)},
	}
	t.runProduct(l.pixels())
}

// pointwise returns the weights of a filter that must be a plain product.
func (f *Filter) pointwise() *Matrix {
	if !f.spec.pointwise() || f.spec.Groups != 1 {
		panic("cpu: the filter is not 1×1 with stride 1 and one group")
	}
	return f.direct
}

// convolve runs a direct convolution, given a job that lacks only the layout of its
// input. The kernels read windows in place, from a padded copy if any overhangs the
// image. Here the padding may be negative.
func (t *Team) convolve(l layer, j productJob) {
	j.grid.height, j.grid.width, j.depth = l.outH, l.outW, j.b.k/(l.KH*l.KW)
	channels := j.groups * j.depth
	height, width := (l.outH-1)*l.StrideH+l.spanH(), (l.outW-1)*l.StrideW+l.spanW()
	switch {
	case channels > 0 && max(l.PadTop, l.PadLeft) <= 0 && height-l.PadTop <= l.H && width-l.PadLeft <= l.W:
		steps := denseSteps(l.H, l.W, channels)
		j.a = j.a[steps.at(0, -l.PadTop, -l.PadLeft):]
		t.convolveInPlace(&l, l.N, steps, &j)
	case channels == 0 || float64(height)*float64(width) > 4*float64(l.H*l.W+l.outH*l.outW):
		// The copy would be mostly padding.
		j.gather, j.layer = true, l
		t.jobs.product = j
		t.runProduct(l.pixels())
	default:
		steps := denseSteps(height, width, channels)
		together := max(1, paddedFloats/steps.image)
		for n := 0; n < l.N; n += together {
			images, part := min(together, l.N-n), j
			part.a = t.pad(j.a[n*l.H*l.W*channels:], l.Geometry, images, height, width, channels)
			part.c, part.ep = j.c[n*j.grid.c.image:], j.ep.part(0, n*j.grid.c.image)
			t.convolveInPlace(&l, images, steps, &part)
		}
	}
}

func (t *Team) convolveInPlace(l *layer, images int, steps gridSteps, j *productJob) {
	across := l.KW
	if j.groups == 1 && l.DilationW == 1 { // a row of the window is one run in memory
		across, j.depth = 1, j.depth*l.KW
	}
	j.taps = resize(&t.jobs.taps, l.KH*across)
	for i := range j.taps {
		j.taps[i] = steps.at(0, i/across*l.DilationH, i%across*l.DilationW)
	}
	j.grid.a = gridSteps{steps.image, steps.line * l.StrideH, steps.pixel * l.StrideW}
	t.jobs.product = *j
	t.runProduct(images * l.outH * l.outW)
}

// pad copies images into shared memory at the given size, shifted by the padding.
func (t *Team) pad(in []float32, g Geometry, images, height, width, channels int) []float32 {
	out := t.jobs.input.get(images * height * width * channels)
	threads := t.kernelWidth(len(out) / 4)
	j := &t.jobs.pad
	*j = padJob{g, in, out, height, width, channels, images * height, threads}
	t.run(j, threads, threads)
	*j = padJob{}
	return out
}

type padJob struct {
	Geometry
	in, out                 []float32
	height, width, channels int
	lines, parts            int
}

func (j *padJob) do(item int, _ *scratch) {
	lo, hi := share(j.lines, j.parts, item)
	x0, x1 := tapsInside(-j.PadLeft, 1, j.width, j.W)
	steps := denseSteps(j.H, j.W, j.channels)
	for line := lo; line < hi; line++ {
		dst, y := j.out[line*j.width*j.channels:][:j.width*j.channels], line%j.height-j.PadTop
		if y < 0 || y >= j.H || x0 == x1 {
			clear(dst)
			continue
		}
		clear(dst[:x0*j.channels])
		copy(dst[x0*j.channels:x1*j.channels], j.in[steps.at(line/j.height, y, x0-j.PadLeft):])
		clear(dst[x1*j.channels:])
	}
}
