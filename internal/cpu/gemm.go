package cpu

// Gemm sets the m×n matrix c to ep(a·b), where a is m×k. The rows of a are lda
// apart and those of c are ldc apart.
func Gemm(t *Team, m int, a []float32, lda int, b *Matrix, c []float32, ldc int, ep *Epilogue) {
	e, size := ep.orNone(), extent(m, ldc, b.n)
	need(a, extent(m, lda, b.k))
	need(c, size)
	e.check(b.n, size)
	if size == 0 {
		return
	}
	if b.k == 0 {
		lda = 0
	}
	t = t.acquire()
	defer t.release()
	if b.isa.productCycles(m, b.n, b.k) < 2*minKernelShare {
		b.isa.multiply(&t.scratch, m, a, lda, panels{data: b.data, k: b.k, n: b.n}, c, ldc, e)
		return
	}
	t.jobs.product = productJob{a: a, c: c, b: b, groups: 1, grid: plainGrid(m, lda, ldc), taps: oneTap, depth: b.k, ep: e}
	t.runProduct(m)
}

// A grid says where the rows of a product are: one for each pixel of some images.
type grid struct {
	height, width int
	a, c          gridSteps
}

type gridSteps struct{ image, line, pixel int }

func (s gridSteps) at(image, y, x int) int { return image*s.image + y*s.line + x*s.pixel }

// denseSteps describes images that are stored without gaps.
func denseSteps(height, width, channels int) gridSteps {
	return gridSteps{height * width * channels, width * channels, channels}
}

func plainGrid(m, lda, ldc int) grid {
	return grid{1, m, gridSteps{pixel: lda}, gridSteps{pixel: ldc}}
}

func (g *grid) locate(row int) (image, y, x int) {
	line := row / g.width
	return line / g.height, line % g.height, row % g.width
}

// fill sets rows to the offsets of the rows from first on.
func (g *grid) fill(rows []rowOffsets, first int) {
	image, y, x := g.locate(first)
	for len(rows) > 0 {
		line := rows[:min(len(rows), g.width-x)]
		next := rowOffsets{g.a.at(image, y, x), g.c.at(image, y, x)}
		for i := range line {
			line[i] = next
			next.a += g.a.pixel
			next.c += g.c.pixel
		}
		rows, x = rows[len(line):], 0
		if y++; y == g.height {
			image, y = image+1, 0
		}
	}
}

// A productJob is a product with packed weights: a Gemm or a direct convolution.
type productJob struct {
	a, c   []float32
	b      *Matrix
	groups int
	grid   grid
	taps   []int
	depth  int
	ep     Epilogue
	tiling tiling

	scale  []float32 // if set, multiplies the rows of a, and differs by image
	gather bool      // the windows of layer must be copied out of a
	layer  layer
}

// runProduct runs t.jobs.product, which has m rows.
func (t *Team) runProduct(m int) {
	j := &t.jobs.product
	k := j.b.isa
	threads := t.kernelWidth(work(j.groups, k.productCycles(m, j.b.n, j.b.k)))
	j.tiling = k.newTiling(m, j.b.n, j.b.k, ceilDiv(threads, j.groups))
	if j.scale != nil && j.tiling.colBlocks > threads {
		j.tiling.colBlocks = threads // each block of columns scales the rows again
	}
	t.run(j, j.groups*j.tiling.items(), threads)
	*j = productJob{}
}

func (j *productJob) do(item int, s *scratch) {
	group := 0
	if j.groups > 1 {
		group, item = item%j.groups, item/j.groups
	}
	m0, m1, n0, n1 := j.tiling.block(item)
	column := group*j.b.n + n0
	p := product{
		isa: j.b.isa, a: j.a, c: j.c[column:], rows: resize(&s.rows, m1-m0), taps: j.taps, depth: j.depth,
		b: j.b.group(group).columns(n0, n1), ep: j.ep.part(column, column),
	}
	j.grid.fill(p.rows, m0)
	switch {
	case j.scale != nil:
		p.replaceInput(j.scaledRows(s, m0, m1))
	case j.gather:
		p.replaceInput(j.gatheredRows(s, m0, m1, group))
	default:
		p.a = j.a[group*j.depth:]
	}
	p.run()
}

// replaceInput makes the product read its rows from a dense matrix.
func (p *product) replaceInput(a []float32) {
	p.a, p.taps, p.depth = a, oneTap, p.b.k
	for i := range p.rows {
		p.rows[i].a = i * p.b.k
	}
}

func (j *productJob) scaledRows(s *scratch, m0, m1 int) []float32 {
	k, perImage := j.b.k, j.grid.height*j.grid.width
	dst := s.a.get((m1 - m0) * k)
	for row := m0; row < m1; {
		rows := min(m1-row, perImage-row%perImage)
		j.b.isa.gather(dst[(row-m0)*k:], k, rows, k, Operand{Data: j.a[row*k:], Stride: k}, j.scale[row/perImage*k:])
		row += rows
	}
	return dst
}

func (j *productJob) gatheredRows(s *scratch, m0, m1, group int) []float32 {
	l, dst := &j.layer, s.a.get((m1-m0)*j.b.k)
	steps := denseSteps(l.H, l.W, j.groups*j.depth)
	clear(dst)
	for row := m0; row < m1; row++ {
		image, y, x := j.grid.locate(row)
		top, left := y*l.StrideH-l.PadTop, x*l.StrideW-l.PadLeft
		y0, y1 := tapsInside(top, l.DilationH, l.KH, l.H)
		x0, x1 := tapsInside(left, l.DilationW, l.KW, l.W)
		for ky := y0; ky < y1; ky++ {
			for kx := x0; kx < x1; kx++ {
				src := j.a[steps.at(image, top+ky*l.DilationH, left+kx*l.DilationW)+group*j.depth:]
				copy(dst[(row-m0)*j.b.k+(ky*l.KW+kx)*j.depth:], src[:j.depth])
			}
		}
	}
	return dst
}
