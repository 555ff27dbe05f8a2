package cpu

// packRows is how many rows of a source are dealt out to all the panels at a time,
// so that the source is read in order.
const packRows = 32

// A Matrix is the right-hand side of a product, packed for Gemm. It is immutable.
type Matrix struct {
	isa  *isa
	k, n int
	data []float32 // one packed k×n matrix for each group of a convolution
}

func (k *isa) newMatrix(rows, cols, groups int) *Matrix {
	return &Matrix{k, rows, cols, aligned(volume(groups, rows, roundUp(cols, k.lanes)))}
}

// PackMatrix packs the k×n matrix b, whose rows are ldb apart. If transposed, b is
// stored n×k. scale is nil, or multiplies each of the n columns. The result keeps
// no reference to b or scale.
func PackMatrix(t *Team, b []float32, k, n, ldb int, transposed bool, scale []float32) *Matrix {
	src := Operand{Data: b, Stride: ldb, Transposed: transposed}
	src.check(1, k, n)
	needOrNil(scale, n)
	m := active.newMatrix(k, n, 1)
	m.fill(t, 0, 0, k, src, scale)
	return m
}

// Size returns the rows and columns of the matrix.
func (b *Matrix) Size() (k, n int) { return b.k, b.n }

func (b *Matrix) group(g int) panels {
	return panels{data: b.data[g*b.k*roundUp(b.n, b.isa.lanes):], k: b.k, n: b.n}
}

// fill packs src into rows [k0, k0+rows) of a group.
func (b *Matrix) fill(t *Team, group, k0, rows int, src Operand, scale []float32) {
	if b.n == 0 {
		return
	}
	t.forAll(ceilDiv(rows, packRows), packRows*b.n, func(lo, hi int) {
		for k := lo * packRows; k < hi*packRows; k += packRows {
			b.isa.pack(b.group(group), k0+k, min(packRows, rows-k), src.from(k, 0), scale)
		}
	})
}

// pack sets rows [k0, k0+rows) of dst to the first rows of src, times scale if any.
// Lanes past the last column keep what they held, and never reach a result.
func (k *isa) pack(dst panels, k0, rows int, src Operand, scale []float32) {
	for col := 0; col < dst.n; col += k.panel {
		cols := min(k.panel, dst.n-col)
		stride := roundUp(cols, k.lanes)
		k.gather(dst.data[col*dst.k+k0*stride:], stride, rows, cols, src.from(0, col), from(scale, col))
	}
}

// gather sets the rows×cols matrix dst to the corner of src, times scale if any.
func (k *isa) gather(dst []float32, stride, rows, cols int, src Operand, scale []float32) {
	if src.Transposed {
		k.transpose(dst, stride, src.Data, src.Stride, cols, rows)
		if scale == nil {
			return
		}
		src = Operand{Data: dst, Stride: stride}
	}
	args := newMapArgs(dst, stride, src.Data, src.Stride, rows, cols)
	if scale == nil {
		k.mapRows(mapCopy, &args)
		return
	}
	args.b = &scale[:cols][0]
	k.mapRows(mapBinary+int(OpMul), &args)
}
