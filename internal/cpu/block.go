package cpu

const (
	// bandFloats bounds the intermediate results of one band of a block.
	bandFloats = 40 << 10
	// Images of at most smallPixels have weights as large as themselves, so they are
	// cut into chunks of about chunkChannels instead of bands of all channels.
	smallPixels   = 256
	chunkChannels = 96
)

func smallImages(l *layer) bool { return l.outH*l.outW <= smallPixels }

// A blockJob has an item for each image, chunk of channels and band of lines. The
// expanded lines go round a ring in the thread's scratch, so a thread that takes
// consecutive bands expands each line once.
type blockJob struct {
	slider
	block         Block
	in, out, sums []float32 // sums has a row for each line, so that bands do not affect rounding
	channels      int
	chunks, unit  int // a chunk is whole units of channels
	bands, ring   int
	serial        uint64
}

func (t *Team) runBlock(b *Block, l layer, in, out, sums []float32) {
	k, channels := b.Depthwise.isa, b.Depthwise.outChannels()
	j := &t.jobs.block
	*j = blockJob{slider: t.depthwiseSlider(k, l), block: *b, in: in, out: out, channels: channels, chunks: 1, unit: maxLanes}
	cost := k.cycles(l.pixels(), channels, 2*l.KH*l.KW)
	if b.Project != nil {
		cost += k.cycles(l.pixels(), channels, b.Project.spec.Out)
	}
	if b.Expand != nil {
		cost += k.cycles(l.N, l.H, l.W, channels, b.Expand.spec.In)
		j.unit, j.serial = max(j.unit, b.Expand.direct.isa.panel), jobSerial.Add(1)
	}
	threads := t.kernelWidth(cost)
	j.cut(threads)
	if sums != nil {
		j.sums = t.jobs.sums.get(l.N * l.outH * channels)
		clear(j.sums)
	}
	t.run(j, l.N*j.chunks*j.bands, threads)
	for image := 0; image < l.N && sums != nil; image++ {
		k.addColumns(sums[image*channels:][:channels], j.sums[image*l.outH*channels:], l.outH, channels)
	}
	*j = blockJob{}
}

// cut chooses the chunks and the bands.
func (j *blockJob) cut(threads int) {
	units := ceilDiv(j.channels, j.unit)
	if smallImages(&j.layer) && j.block.Project == nil {
		j.chunks = min(units, roundUp(ceilDiv(j.channels, chunkChannels), threads))
	}
	perLine := j.outW
	if j.block.Expand != nil {
		perLine += j.StrideH * j.W
	}
	height := max(1, bandFloats/work(perLine, min(j.channels, ceilDiv(units, j.chunks)*j.unit)))
	j.bands = ceilDiv(j.outH, height)
	if others := j.N * j.chunks; others%threads != 0 && others < 2*threads {
		j.bands = min(j.outH, roundUp(j.bands, threads))
	}
	j.ring = min(j.H, (ceilDiv(j.outH, j.bands)-1)*j.StrideH+j.spanH())
}

func (j *blockJob) do(item int, s *scratch) {
	image, band := item/j.bands/j.chunks, item%j.bands
	c0, c1 := spread(j.channels, j.unit, j.chunks, item/j.bands%j.chunks)
	y0, y1 := spread(j.outH, 1, j.bands, band)
	var in lines
	if j.block.Expand != nil {
		in = j.expand(s, item, image, y0, y1, c0, c1)
	} else if j.H*j.W > 0 {
		in = lines{j.in[image*j.H*j.W*j.channels+c0:], j.channels, j.W, j.H}
	}
	pixel, pixels := (image*j.outH+y0)*j.outW, (y1-y0)*j.outW
	if project := j.block.Project; project != nil {
		middle, b := s.a.get(pixels*j.channels), project.direct
		j.convolve(s, &in, middle, j.block.DepthwiseEp, nil, y0, y1, c0, c1)
		b.isa.multiply(s, pixels, middle, b.k, b.group(0), j.out[pixel*b.n:], b.n, j.block.ProjectEp.part(0, pixel*b.n))
		return
	}
	at := pixel*j.channels + c0
	j.convolve(s, &in, j.out[at:], j.block.DepthwiseEp.part(c0, at), from(j.sums, (image*j.outH+y0)*j.channels+c0), y0, y1, c0, c1)
}

// expand brings into the ring the input lines that output lines [y0, y1) read.
func (j *blockJob) expand(s *scratch, item, image, y0, y1, c0, c1 int) lines {
	if j.H*j.W == 0 {
		return lines{}
	}
	b := j.block.Expand.direct
	step := roundUp(c1-c0, b.isa.lanes)
	ring := lines{s.kept.get(volume(j.ring, j.W, step)), step, j.W, j.ring}
	first, end := y0*j.StrideH-j.PadTop, min(j.H, (y1-1)*j.StrideH-j.PadTop+j.spanH())
	if y0 > 0 && s.keptKey == (keptKey{j.serial, item - 1}) {
		first = max(first, first-j.StrideH+j.spanH())
	}
	s.keptKey = keptKey{j.serial, item}
	for y := max(first, 0); y < end; {
		count := min(end-y, j.ring-y%j.ring)
		in := j.in[(image*j.H+y)*j.W*b.k:]
		b.isa.multiply(s, count*j.W, in, b.k, b.group(0).columns(c0, c1), ring.data[ring.start(y):], step, j.block.ExpandEp.part(c0, 0))
		y += count
	}
	return ring
}

// convolve computes lines [y0, y1) of channels [c0, c1). out, ep and sums start there.
func (j *blockJob) convolve(s *scratch, in *lines, out []float32, ep Epilogue, sums []float32, y0, y1, c0, c1 int) {
	taps, cols := j.KH*j.KW, c1-c0
	args := windowArgs{
		weights: &j.block.Depthwise.data[c0*taps], weightStep: taps * j.lanes, bias: pointer(ep.Bias, 0),
		channels: cols, outStep: j.channels, lo: ep.Act.Lo, hi: ep.Act.Hi,
	}
	for y := y0; y < y1; y++ {
		at := (y - y0) * j.outW * j.channels
		if ep.Residual == nil {
			args.out, args.clamp = &out[at], ep.Act.bounds()
			j.line(s, &args, in, y)
		} else {
			plain := s.b.get(j.outW * cols)
			args.out, args.outStep = &plain[0], cols
			j.line(s, &args, in, y)
			sum := newMapArgs(out[at:], j.channels, plain, cols, j.outW, cols)
			sum.b, sum.bStride = &ep.Residual[at], j.channels
			j.mapRows(mapBinary+int(OpAdd), &sum)
		}
		if args.clamp == 0 {
			j.activateRows(out[at:], j.outW, j.channels, cols, ep.Act)
		}
		if sums != nil {
			j.addColumns(sums[(y-y0)*j.channels:][:cols], out[at:], j.outW, j.channels)
		}
	}
}
