package cpu

// A DepthwiseFilter is the weights of a depthwise convolution, packed. It is immutable.
type DepthwiseFilter struct {
	isa                  *isa
	window               Window
	channels, multiplier int
	data                 []float32 // for each vector of output channels, all its taps
}

// PackDepthwise packs weights of shape [KH, KW, channels, multiplier]. scale is
// nil, or multiplies each of the channels*multiplier output channels.
func PackDepthwise(weights []float32, w Window, channels, multiplier int, scale []float32) *DepthwiseFilter {
	k, taps, out := active, volume(w.KH, w.KW), volume(channels, multiplier)
	need(weights, volume(taps, out))
	needOrNil(scale, out)
	f := &DepthwiseFilter{k, w.normal(), channels, multiplier, aligned(taps * roundUp(out, k.lanes))}
	for c := 0; c < out && taps > 0; c += k.lanes {
		k.gather(f.data[c*taps:], k.lanes, taps, min(k.lanes, out-c), Operand{Data: weights[c:], Stride: out}, from(scale, c))
	}
	return f
}

func (f *DepthwiseFilter) outChannels() int { return f.channels * f.multiplier }

// Depthwise convolves each channel of in, of shape [N, H, W, channels], into out,
// of shape [N, OH, OW, channels*multiplier]. Unless sums is nil it is set to the
// sum of out over each image, of shape [N, channels*multiplier].
func Depthwise(t *Team, f *DepthwiseFilter, in []float32, g Geometry, out []float32, ep *Epilogue, sums []float32) {
	ConvBlock(t, &Block{Depthwise: f, DepthwiseEp: ep.orNone()}, in, g, out, sums)
}

// A Block is a depthwise convolution with an optional convolution before it and
// another after it, both 1×1 with stride 1 and one group. Only the epilogue of
// Project may have a residual.
type Block struct {
	Expand      *Filter // may be nil
	ExpandEp    Epilogue
	Depthwise   *DepthwiseFilter
	DepthwiseEp Epilogue
	Project     *Filter // may be nil
	ProjectEp   Epilogue
}

// ConvBlock runs the block from in to out in bands that stay in cache. The padding
// of g is that of the depthwise convolution. sums is as for Depthwise, and must be
// nil if the block has a Project.
func ConvBlock(t *Team, b *Block, in []float32, g Geometry, out, sums []float32) {
	l, channels := b.check(in, g, out, sums), b.Depthwise.outChannels()
	if sums != nil {
		clear(sums[:g.N*channels])
	}
	if l.pixels() == 0 {
		return
	}
	if channels == 0 {
		if b.Project != nil {
			Gemm(t, l.pixels(), nil, 0, b.Project.direct, out, b.Project.spec.Out, &b.ProjectEp)
		}
		return
	}
	t = t.acquire()
	defer t.release()
	block := *b
	if b.Depthwise.multiplier > 1 {
		block.Expand, in = nil, t.repeatChannels(b, in, g.N*g.H*g.W)
	}
	if b.Project == nil || !smallImages(&l) {
		t.runBlock(&block, l, in, out, sums)
		return
	}
	// Threads split small images by channel, so the projection must wait for them all.
	block.Project = nil
	inSize, perImage, n := g.H*g.W*block.inChannels(), l.outH*l.outW, b.Project.spec.Out
	together := max(1, paddedFloats/(perImage*channels))
	for image := 0; image < g.N; image += together {
		l.N = min(together, g.N-image)
		middle, at := t.jobs.middle.get(l.pixels()*channels), image*perImage*n
		t.runBlock(&block, l, in[image*inSize:], middle, nil)
		ep := b.ProjectEp.part(0, at)
		Gemm(t, l.pixels(), middle, channels, b.Project.direct, out[at:], n, &ep)
	}
}

// inChannels returns the channels of the input, once any multiplier has been applied to it.
func (b *Block) inChannels() int {
	if b.Expand != nil {
		return b.Expand.spec.In
	}
	return b.Depthwise.outChannels()
}

func (b *Block) check(in []float32, g Geometry, out, sums []float32) layer {
	f := b.Depthwise
	inChannels, outChannels, fits := f.channels, f.outChannels(), true
	if b.Expand != nil {
		inChannels, fits = b.Expand.pointwise().k, b.Expand.spec.Out == f.channels && b.ExpandEp.Residual == nil
		b.ExpandEp.check(f.channels, 0)
	}
	if b.Project != nil {
		outChannels = b.Project.pointwise().n
		fits = fits && b.Project.spec.In == f.outChannels() && sums == nil && b.DepthwiseEp.Residual == nil
	}
	if !fits {
		panic("cpu: the parts of a block do not fit together")
	}
	l := newLayer(f.window, g, in, inChannels, out, outChannels)
	b.DepthwiseEp.check(f.outChannels(), l.pixels()*outChannels)
	if b.Project != nil {
		b.ProjectEp.check(outChannels, l.pixels()*outChannels)
	}
	needOrNil(sums, volume(g.N, outChannels))
	return l
}

// repeatChannels returns the input of the depthwise convolution with each channel
// repeated, which brings its multiplier down to one.
func (t *Team) repeatChannels(b *Block, in []float32, pixels int) []float32 {
	f := b.Depthwise
	if b.Expand != nil {
		wide := t.jobs.middle.get(volume(pixels, f.channels))
		Gemm(t, pixels, in, b.Expand.spec.In, b.Expand.direct, wide, f.channels, &b.ExpandEp)
		in = wide
	}
	out := t.jobs.input.get(volume(pixels, f.outChannels()))
	for i, x := range in[:pixels*f.channels] {
		copies := out[i*f.multiplier:][:f.multiplier]
		for c := range copies {
			copies[c] = x
		}
	}
	return out
}
