package cpu

const (
	// packFloats bounds the piece of B that MatMul packs at a time.
	packFloats = 32 << 10
	// With at most fewRows rows, packing B costs more than it saves. B is then read
	// in place, fewRowsDepth rows at a time, which the hardware can follow.
	fewRows, fewRowsDepth = 2 * tileRows, 32
	// minDotDepth is the length from which a dot product beats a tile that is one column wide.
	minDotDepth = 48
)

// An Operand is a batch of unpacked matrices.
type Operand struct {
	Data        []float32
	Stride      int  // between rows as stored
	BatchStride int  // between matrices; zero repeats one matrix
	Transposed  bool // the matrices are stored transposed
}

func (o Operand) check(batch, rows, cols int) {
	if o.Transposed {
		rows, cols = cols, rows
	}
	need(o.Data, extent(batch, o.BatchStride, extent(rows, o.Stride, cols)))
}

// from returns the part of the first matrix that starts at the given row and column.
func (o Operand) from(row, col int) Operand {
	if o.Transposed {
		row, col = col, row
	}
	o.Data = o.Data[row*o.Stride+col:]
	return o
}

func (o Operand) matrix(i int) Operand {
	o.Data = o.Data[i*o.BatchStride:]
	return o
}

// MatMul sets each of batch m×n matrices in c to ep(a·b), where a is m×k and b is
// k×n. The rows of c are ldc apart, and its matrices m*ldc apart.
func MatMul(t *Team, batch, m, n, k int, a, b Operand, c []float32, ldc int, ep *Epilogue) {
	e, size := ep.orNone(), extent(volume(batch, m), ldc, n)
	a.check(batch, m, k)
	b.check(batch, k, n)
	need(c, size)
	e.check(n, size)
	if size == 0 {
		return
	}
	if k == 0 {
		for row := range batch * m {
			active.fillEmpty(c[row*ldc:][:n], e.part(0, row*ldc))
		}
		return
	}
	if b.BatchStride == 0 && !a.Transposed && a.BatchStride == m*a.Stride {
		batch, m = 1, batch*m
	}
	t = t.acquire()
	defer t.release()
	j := &t.jobs.matMul
	*j = matMulJob{isa: active, batch: batch, k: k, a: a, b: b, c: c, ldc: ldc, ep: e}
	cost := work(batch, j.productCycles(m+2, n, k))
	threads := t.kernelWidth(cost)
	j.tiling = j.newTiling(m, n, k, ceilDiv(threads, batch))
	j.batchParts = min(batch, max(threads*itemsPerThread, cost/maxItemCycles))
	t.run(j, j.batchParts*j.tiling.items(), threads)
	*j = matMulJob{}
}

type matMulJob struct {
	*isa
	batch, batchParts int
	k, ldc            int
	a, b              Operand
	c                 []float32
	ep                Epilogue
	tiling            tiling
}

func (j *matMulJob) do(item int, s *scratch) {
	lo, hi := share(j.batch, j.batchParts, item/j.tiling.items())
	m0, m1, n0, n1 := j.tiling.block(item % j.tiling.items())
	for i := lo; i < hi; i++ {
		at := (i*j.tiling.m+m0)*j.ldc + n0
		a, b, ep := j.a.matrix(i).from(m0, 0), j.b.matrix(i).from(0, n0), j.ep.part(n0, at)
		if !j.byDots(s, m1-m0, n1-n0, a, b, j.c[at:], ep) {
			j.byTiles(s, m1-m0, n1-n0, a, b, j.c[at:], ep)
		}
	}
}

func (j *matMulJob) byTiles(s *scratch, m, n int, a, b Operand, c []float32, ep Epilogue) {
	inPlace := m <= fewRows && !b.Transposed && b.Stride != 0
	depth := evenPart(j.k, maxDepth)
	if inPlace && j.k*n > packFloats {
		depth = fewRowsDepth
	}
	for k0 := 0; k0 < j.k; k0 += depth {
		rows, left, step := min(depth, j.k-k0), a.from(0, k0), ep
		if k0 > 0 {
			step.Bias, step.Residual = nil, c
		}
		if k0+rows < j.k {
			step.Act = Activation{}
		}
		if left.Transposed {
			dense := s.a.get(m * rows)
			j.gather(dense, rows, m, rows, left, nil)
			left = Operand{Data: dense, Stride: rows}
		}
		for col := 0; col < n; {
			src := b.from(k0, col)
			right := panels{data: src.Data, k: rows, n: (n - col) &^ (j.lanes - 1), stride: src.Stride}
			if !inPlace || right.n == 0 {
				right = panels{k: rows, n: min(n-col, packFloats/rows&^(j.panel-1))}
				right.data = s.b.get(rows * roundUp(right.n, j.lanes))
				j.pack(right, 0, rows, src, nil)
			}
			j.multiply(s, m, left.Data, left.Stride, right, c[col:], j.ldc, step.part(col, col))
			col += right.n
		}
	}
}

// byDots computes a product of a matrix and a vector whose inner dimension is
// contiguous in both, and reports whether this was one.
func (j *matMulJob) byDots(s *scratch, m, n int, a, b Operand, c []float32, ep Epilogue) bool {
	if min(m, n) > 1 || j.k < minDotDepth || j.k > maxMapFloats || a.Transposed || !b.Transposed && (b.Stride != 1 || n > 1) {
		return false
	}
	sums := s.c.get(m * n)
	args := mapArgs{dst: &sums[0], dstStride: 1, a: &a.Data[0], b: &b.Data[0], rows: m * n, cols: j.k}
	if m > 1 {
		args.aStride = a.Stride
	} else {
		args.bStride = b.Stride
	}
	j.eachRow(rowDot, &args)
	for i := range m {
		for col, sum := range sums[i*n:][:n] {
			if ep.Bias != nil {
				sum += ep.Bias[col]
			}
			if ep.Residual != nil {
				sum += ep.Residual[i*j.ldc+col]
			}
			c[i*j.ldc+col] = sum
		}
	}
	j.activateRows(c, m, j.ldc, n, ep.Act)
	return true
}
