package cpu

// The kernels take their working memory unasked. These estimates, in floats, let a caller refuse
// a layer whose padding or multiplier makes that far larger than its input and output.

// ConvScratch estimates the working memory of Conv2D on an input with some channels.
func ConvScratch(t *Team, w Window, g Geometry, channels int) int {
	if max(g.PadTop, g.PadBottom, g.PadLeft, g.PadRight) == 0 {
		return 0
	}
	outH, outW := w.OutSize(g)
	pixels := work(g.H+g.PadTop+g.PadBottom, g.W+g.PadLeft+g.PadRight)
	if pixels/4 > g.H*g.W+outH*outW && (w.KH != 3 || w.KW != 3 || max(w.StrideH, w.StrideW, w.DilationH, w.DilationW) > 1) {
		// The windows are gathered instead.
		return work(t.Threads(), min(maxBlockRows, work(g.N, outH, outW)), w.KH, w.KW, channels)
	}
	return work(pixels, channels)
}

// Scratch estimates the working memory of Conv2D.
func (f *Filter) Scratch(t *Team, g Geometry) int {
	if f.depthwise != nil {
		return DepthwiseScratch(g, f.depthwise.channels, f.depthwise.multiplier)
	}
	return ConvScratch(t, f.spec.Window, g, f.spec.In)
}

// TransposedScratch estimates the working memory of ConvTranspose on an input with some channels.
func TransposedScratch(w Window, g Geometry, channels int) int {
	w = w.normal()
	inH, inW := w.OutSize(g)
	outH, outW := ceilDiv(g.H, w.StrideH), ceilDiv(g.W, w.StrideW)
	padded := work(outH+w.spanH()/w.StrideH, outW+w.spanW()/w.StrideW)
	return work(min(padded, work(4, inH*inW+outH*outW)), channels)
}

// DepthwiseScratch estimates the working memory of Depthwise.
func DepthwiseScratch(g Geometry, channels, multiplier int) int {
	if multiplier == 1 {
		return 0
	}
	return work(g.N, g.H, g.W, channels, multiplier)
}

// Scratch estimates the working memory of ConvBlock.
func (b *Block) Scratch(t *Team, g Geometry) int {
	f := b.Depthwise
	pixels := 0
	if b.Expand != nil {
		lines := max(1, bandFloats/max(1, work(f.window.StrideH, g.W, min(f.channels, chunkChannels))))
		pixels = work(t.Threads(), min(g.H, work(lines-1, f.window.StrideH)+f.window.spanH()), g.W)
	}
	if b.Project != nil {
		outH, outW := f.window.OutSize(g)
		pixels += max(work(t.Threads(), outW), min(work(outH, outW), smallPixels))
	}
	return work(pixels, roundUp(f.outChannels(), f.isa.lanes)) + DepthwiseScratch(g, f.channels, f.multiplier)
}

// Scratch estimates the working memory of Attention.
func (s AttentionSpec) Scratch(t *Team) int {
	return work(t.Threads(), roundUp(s.Keys, maxLanes), s.Depth+roundUp(s.ValueDepth, maxLanes)+min(s.Queries, 4*tileRows))
}

// PackedFloats estimates the memory of weights once packed. The last two axes of shape are their channels.
func PackedFloats(shape []int) int {
	const winogradGrowth = 4
	growth := ceilDiv(maxLanes, max(1, min(shape[len(shape)-1], shape[max(len(shape)-2, 0)])))
	if len(shape) == 4 && shape[0] == 3 && shape[1] == 3 {
		growth = max(growth, winogradGrowth)
	}
	return work(work(shape...), growth)
}
