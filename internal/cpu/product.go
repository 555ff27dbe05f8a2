package cpu

import "unsafe"

// The blocking of products, in floats.
const (
	// maxDepth is how much of the inner dimension is summed in registers at a time.
	maxDepth = 384
	// maxBlockRows and blockFloats bound the part of A that meets each panel in
	// turn, and so should stay in the level 2 cache.
	maxBlockRows = 192
	blockFloats  = 64 << 10
	// residentFloats of B are few enough to be read anew for each tile of rows, so
	// that A and C are each walked once, in order.
	residentFloats = 64 << 10
	// callVectors bounds the vector multiply-adds of one call, which cannot be pre-empted.
	callVectors = 400 << 10
	// With one tile of rows nothing is reused, so B is read in long runs: streamFloats
	// per call, and streamDepth rows, beyond which a sum would lose accuracy.
	streamFloats, streamDepth = 128 << 10, 2 << 10
)

// oneTap is the tap list of a plain matrix.
var oneTap = []int{0}

// panels is a k×n matrix as the kernels read it. Packed, it is a sequence of
// k×isa.panel matrices, the last narrowed to the vectors that it needs.
type panels struct {
	data   []float32
	k, n   int
	stride int // zero if packed; else the matrix is row-major, and n is whole vectors
}

// columns returns columns [lo, hi) of a packed matrix; lo starts a panel.
func (b panels) columns(lo, hi int) panels {
	return panels{data: b.data[lo*b.k:], k: b.k, n: hi - lo}
}

// A product is one thread's block of c = ep(a·b). The caller has checked the bounds.
type product struct {
	*isa
	a, c  []float32
	rows  []rowOffsets
	taps  []int
	depth int // len(taps)*depth is b.k
	b     panels
	ep    Epilogue
}

// plainRows returns the offsets of m evenly spaced rows.
func (s *scratch) plainRows(m, lda, ldc int) []rowOffsets {
	rows := resize(&s.rows, m)
	for i := range rows {
		rows[i] = rowOffsets{i * lda, i * ldc}
	}
	return rows
}

// multiply sets the m rows of c to ep(a·b) on this thread.
func (k *isa) multiply(s *scratch, m int, a []float32, lda int, b panels, c []float32, ldc int, ep Epilogue) {
	limit := blockRows(b.k)
	if m > limit {
		limit = roundUp(ceilDiv(m, ceilDiv(m, limit)), tileRows)
	}
	for i := 0; i < m; i += limit {
		p := product{k, a[i*lda:], c[i*ldc:], s.plainRows(min(limit, m-i), lda, ldc), oneTap, b.k, b, ep.part(0, i*ldc)}
		p.run()
	}
}

// blockRows returns how many rows a product with inner dimension k should have at most.
func blockRows(k int) int {
	if k <= blockFloats/maxBlockRows {
		return maxBlockRows
	}
	return roundUp(blockFloats/evenPart(k, maxDepth), tileRows)
}

// evenPart returns the size of the parts when n is cut evenly into parts of at most limit.
func evenPart(n, limit int) int {
	if n <= limit {
		return n
	}
	return ceilDiv(n, ceilDiv(n, limit))
}

// run cuts the inner dimension into blocks, which are whole taps or parts of one.
func (p *product) run() {
	if p.b.k == 0 {
		p.epilogueOnly()
		return
	}
	limit := maxDepth
	if len(p.rows) <= tileRows {
		limit = streamDepth
	}
	depth, tapCount := evenPart(p.depth, limit), 1
	if len(p.taps) > 1 && depth == p.depth {
		tapCount = evenPart(len(p.taps), limit/depth)
	}
	args := gemmArgs{lo: p.ep.Act.Lo, hi: p.ep.Act.Hi}
	for tap := 0; tap < len(p.taps); tap += tapCount {
		for at := 0; at < p.depth; at += depth {
			args.a, args.depth = &p.a[at], min(depth, p.depth-at)
			args.taps, args.tapCount = &p.taps[tap], min(tapCount, len(p.taps)-tap)
			p.sweep(&args, tap*p.depth+at)
		}
	}
	if !p.ep.Act.inStore() {
		p.activate()
	}
}

// sweep multiplies by all the panels, from their row k0 on.
func (p *product) sweep(args *gemmArgs, k0 int) {
	b, depth := &p.b, args.tapCount*args.depth
	bias, addend := p.ep.Bias, p.ep.Residual
	if k0 > 0 {
		bias, addend = nil, p.c
	}
	after := (k0 + depth) * p.panel // where the next sweep starts reading
	if k0+depth == b.k {
		args.clamp, after = p.ep.Act.bounds(), b.n*b.k
	}
	together := 1
	if len(p.rows) <= tileRows || depth*b.n <= residentFloats {
		together = max(1, streamFloats/(depth*p.panel))
	}
	for col := 0; col < b.n; {
		width := min(b.n-col, p.panel)
		vectors := ceilDiv(width, p.lanes)
		args.panels, args.tail = max(1, min(together, (b.n-col)/p.panel)), width-(vectors-1)*p.lanes
		args.c, args.bias, args.addend = &p.c[col], pointer(bias, col), pointer(addend, col)
		if b.stride != 0 {
			args.b, args.bStride, args.panelStride = &b.data[k0*b.stride+col], b.stride, p.panel
		} else {
			args.bStride, args.panelStride = vectors*p.lanes, b.k*p.panel
			args.b = &b.data[col*b.k+k0*args.bStride]
		}
		next := after
		if col += args.panels * width; col < b.n {
			next = col*b.k + k0*p.panel
		}
		p.tiles(args, vectors, next)
	}
}

// tiles covers the rows with tiles of nearly equal height, since a low tile wastes
// loads. Meanwhile it fetches as many weights as it reads, from next on.
func (p *product) tiles(args *gemmArgs, vectors, next int) {
	m := len(p.rows)
	args.rows, args.tiles = &p.rows[0], 1
	args.prefetch, args.prefetchStep = uintptr(unsafe.Pointer(args.b)), 0
	if m <= tileRows {
		p.gemm(m, vectors, args)
		return
	}
	tiles := ceilDiv(m, tileRows)
	if p.b.stride == 0 && next < len(p.b.data) {
		// The kernels fetch once per four rows of a 16-column panel, and twice for a wider one.
		args.prefetch = uintptr(unsafe.Pointer(&p.b.data[next]))
		args.prefetchStep = min(64, ceilDiv(16*min(p.panel, 32), tiles))
	}
	height, taller := m/tiles, m%tiles
	perCall := max(1, callVectors/(tileRows*args.panels*vectors*args.tapCount*args.depth))
	for tile := 0; tile < tiles; tile += args.tiles {
		args.rows = &p.rows[tile*height+min(tile, taller)]
		if tile < taller {
			args.tiles = min(perCall, taller-tile)
			p.gemm(height+1, vectors, args)
		} else {
			args.tiles = min(perCall, tiles-tile)
			p.gemm(height, vectors, args)
		}
	}
}

// activate applies the activation to each run of evenly spaced rows.
func (p *product) activate() {
	for rows := p.rows; len(rows) > 0; {
		n, stride := 1, 0
		if len(rows) > 1 {
			stride = rows[1].c - rows[0].c
		}
		for n < len(rows) && rows[n].c-rows[n-1].c == stride {
			n++
		}
		p.activateRows(p.c[rows[0].c:], n, stride, p.b.n, p.ep.Act)
		rows = rows[n:]
	}
}

func (p *product) epilogueOnly() {
	for _, row := range p.rows {
		p.fillEmpty(p.c[row.c:][:p.b.n], p.ep.part(0, row.c))
	}
}

// fillEmpty sets out to the epilogue of an empty sum.
func (k *isa) fillEmpty(out []float32, ep Epilogue) {
	if ep.Residual == nil {
		clear(out)
	} else {
		copy(out, ep.Residual)
	}
	if ep.Bias != nil {
		Add(out, out, ep.Bias)
	}
	k.activateRows(out, 1, 0, len(out), ep.Act)
}
