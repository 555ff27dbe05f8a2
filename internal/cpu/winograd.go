package cpu

const (
	// winogradGroup output channels are multiplied and transformed back together.
	winogradGroup = 64
	// A block of tiles shares one pass over the weights. Wide layers take longer
	// blocks, because their weights come from further away.
	winogradTiles, winogradWideTiles, winogradWide = 30, 66, 256
	// maxWinogradFloats bounds the size of transformed weights.
	maxWinogradFloats = 17 << 18
	minWinogradDepth  = 16
	// weightsPerCycle is how fast weights arrive from memory, for the choice of algorithm.
	weightsPerCycle = 2.5
)

// A winogradFilter is a 3×3 filter transformed for tile×tile outputs at a time.
type winogradFilter struct {
	*isa
	in, out, tile int
	data          []float32 // a packed matrix for each group, then for each point
}

// winogradTile returns the size of tile that should be fastest, or zero for a direct
// convolution. A larger tile needs more memory, so it must win clearly.
func (k *isa) winogradTile(s FilterSpec) int {
	if s.Window != (Window{3, 3, 1, 1, 1, 1}) || s.Groups != 1 || min(s.In, s.Out) < minWinogradDepth {
		return 0
	}
	h, w := s.HintH, s.HintW
	if h <= 0 || w <= 0 {
		h = max(7, 3584/max(s.In, s.Out)) // networks trade size for channels
		w = h
	}
	weights, images := float64(s.In)*float64(s.Out), float64(max(s.HintN, 1))
	cycles := func(tile, points int) float64 {
		tiles := images * float64(ceilDiv(h, tile)) * float64(ceilDiv(w, tile))
		perTile := weights / float64(2*k.lanes)
		if tile > 1 {
			perTile += 4 * float64(s.In+s.Out) / float64(k.lanes)
		}
		return float64(points) * (tiles*perTile + weights/weightsPerCycle)
	}
	best, least := 0, cycles(1, 9)
	for _, tile := range []int{2, 4} {
		points := (tile + 2) * (tile + 2)
		if c := cycles(tile, points); c < 0.85*least && float64(points)*weights <= maxWinogradFloats {
			best, least = tile, c
		}
	}
	return best
}

func (f *winogradFilter) points() int { return (f.tile + 2) * (f.tile + 2) }

// kernel returns the variant of a transform for F(2,3) that suits the filter.
func (f *winogradFilter) kernel(small int) int {
	if f.tile == 4 {
		return small + winogradFilter4 - winogradFilter2
	}
	return small
}

// weights returns the matrix of one point for the group that starts at channel first.
func (f *winogradFilter) weights(first, point int) panels {
	n := min(winogradGroup, f.out-first)
	return panels{data: f.data[(first*f.points()+point*roundUp(n, f.lanes))*f.in:], k: f.in, n: n}
}

func packWinograd(t *Team, weights []float32, in, out, tile int, scale []float32) *winogradFilter {
	f := &winogradFilter{isa: active, in: in, out: out, tile: tile}
	f.data = aligned(volume(f.points(), in, roundUp(out, f.lanes)))
	t.forAll(ceilDiv(in, packRows), packRows*f.points()*out, func(lo, hi int) {
		taps := aligned(9*packRows*f.panel + winogradTemp)
		args := winogradArgs{temp: &taps[9*packRows*f.panel]}
		for k := lo * packRows; k < hi*packRows; k += packRows {
			for col := 0; col < out; col += f.panel {
				rows, cols := min(packRows, in-k), min(f.panel, out-col)
				stride := roundUp(cols, f.lanes)
				args.channels = rows * stride
				for tap := range 9 {
					dst := taps[tap*args.channels:]
					f.gather(dst, stride, rows, cols, Operand{Data: weights[(tap*in+k)*out+col:], Stride: out}, from(scale, col))
					args.src[tap] = &dst[0]
				}
				within := col % winogradGroup
				for point := range f.points() {
					args.dst[point] = &f.weights(col-within, point).data[within*in+k*stride]
				}
				f.transform(f.kernel(winogradFilter2), &args)
			}
		}
	})
	return f
}

// A winogradJob has an item for each block of tiles and group of output channels. A
// thread keeps a block's transformed input for as long as it stays on that block.
type winogradJob struct {
	f              *winogradFilter
	layer          layer
	in, out        []float32
	ep             Epilogue
	grid           grid // of tiles
	tiles          int
	blocks, groups int
	serial         uint64
}

func (t *Team) convolveWinograd(f *winogradFilter, l layer, in, out []float32, ep Epilogue) {
	j := &t.jobs.winograd
	*j = winogradJob{f: f, layer: l, in: in, out: out, ep: ep, groups: ceilDiv(f.out, winogradGroup), serial: jobSerial.Add(1)}
	j.grid.height, j.grid.width = ceilDiv(l.outH, f.tile), ceilDiv(l.outW, f.tile)
	j.tiles = l.N * j.grid.height * j.grid.width
	threads := t.kernelWidth(work(f.points(), f.productCycles(j.tiles, f.out, f.in)))
	j.blocks = ceilDiv(j.tiles, winogradTiles)
	if f.out >= winogradWide {
		j.blocks = ceilDiv(j.tiles, winogradWideTiles)
	}
	if j.blocks*j.groups%threads != 0 {
		j.blocks = min(j.tiles, roundUp(j.blocks, threads))
	}
	t.run(j, j.blocks*j.groups, threads)
	*j = winogradJob{}
}

func (j *winogradJob) do(item int, s *scratch) {
	f, block, first := j.f, item/j.groups, item%j.groups*winogradGroup
	lo, hi := spread(j.tiles, 1, j.blocks, block)
	// The odd cache line keeps the points of a tile out of each other's cache sets.
	inStride, outStride := roundUp((hi-lo)*f.in, 2*maxLanes)+maxLanes, (hi-lo)*winogradGroup+maxLanes
	spare := s.b.get(winogradTemp + max(f.in, winogradGroup))
	args := winogradArgs{temp: &spare[0]}
	spare = spare[winogradTemp:]

	inputs := s.kept.get(f.points() * inStride)
	if key := (keptKey{j.serial, block}); s.keptKey != key {
		s.keptKey = key
		clear(spare)
		for tile := lo; tile < hi; tile++ {
			j.transformInput(&args, tile, inputs[(tile-lo)*f.in:], inStride, &spare[0])
		}
	}
	outputs := s.a.get(f.points() * outStride)
	p := product{isa: f.isa, rows: s.plainRows(hi-lo, f.in, winogradGroup), taps: oneTap, depth: f.in}
	for point := range f.points() {
		p.a, p.b, p.c = inputs[point*inStride:], f.weights(first, point), outputs[point*outStride:]
		p.run()
	}
	args.channels, args.bias = p.b.n, pointer(j.ep.Bias, first)
	args.clamp, args.lo, args.hi = j.ep.Act.bounds(), j.ep.Act.Lo, j.ep.Act.Hi
	for tile := lo; tile < hi; tile++ {
		for point := range f.points() {
			args.src[point] = &outputs[point*outStride+(tile-lo)*winogradGroup]
		}
		j.transformOutput(&args, tile, first, &spare[0])
	}
}

func (j *winogradJob) transformInput(args *winogradArgs, tile int, dst []float32, stride int, zeros *float32) {
	f, l := j.f, &j.layer
	image, top, left := j.grid.locate(tile)
	top, left = top*f.tile-l.PadTop, left*f.tile-l.PadLeft
	point := 0
	for y := top; y < top+f.tile+2; y++ {
		for x := left; x < left+f.tile+2; x++ {
			args.src[point], args.dst[point] = zeros, &dst[point*stride]
			if uint(y) < uint(l.H) && uint(x) < uint(l.W) {
				args.src[point] = &j.in[((image*l.H+y)*l.W+x)*f.in]
			}
			point++
		}
	}
	args.channels = f.in
	f.transform(f.kernel(winogradInput2), args)
}

// transformOutput sends the pixels of a tile that overhang the image to sink.
func (j *winogradJob) transformOutput(args *winogradArgs, tile, first int, sink *float32) {
	f, l := j.f, &j.layer
	image, top, left := j.grid.locate(tile)
	top, left = top*f.tile, left*f.tile
	steps := denseSteps(l.outH, l.outW, f.out)
	corner, height, width := steps.at(image, top, left)+first, min(f.tile, l.outH-top), min(f.tile, l.outW-left)
	for y := range f.tile {
		for x := range f.tile {
			dst, addend := sink, sink
			if y < height && x < width {
				at := corner + steps.at(0, y, x)
				dst, addend = &j.out[at], pointer(j.ep.Residual, at)
			}
			args.dst[y*f.tile+x], args.addend[y*f.tile+x] = dst, addend
		}
	}
	f.transform(f.kernel(winogradOutput2), args)
	for y := 0; y < height && !j.ep.Act.inStore(); y++ {
		f.activateRows(j.out[corner+y*steps.line:], width, f.out, args.channels, j.ep.Act)
	}
}
