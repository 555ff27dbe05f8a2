package cpu

import (
	"fmt"
	"math"
	"testing"
)

const productTolerance = 2e-6

func (f *fixture) operand(batch, rows, cols int) Operand {
	o := Operand{Transposed: f.IntN(2) == 0}
	if o.Transposed {
		rows, cols = cols, rows
	}
	o.Stride = cols + f.oneOf(0, 3)
	o.BatchStride = f.oneOf(0, rows*o.Stride, rows*o.Stride+1)
	o.Data = f.floats(extent(batch, o.BatchStride, extent(rows, o.Stride, cols)))
	return o
}

func (o Operand) at(batch, row, col int) float64 {
	if o.Transposed {
		row, col = col, row
	}
	return float64(o.Data[batch*o.BatchStride+row*o.Stride+col])
}

// naiveProduct returns c with the products in it, and the gaps between its rows as they were.
func naiveProduct(batch, m, n, k int, a, b Operand, c []float32, ldc int) []float64 {
	want := widen(c)
	for row := range batch * m {
		for col := range n {
			sum := 0.0
			for p := range k {
				sum += a.at(row/m, row%m, p) * b.at(row/m, p, col)
			}
			want[row*ldc+col] = sum
		}
	}
	return want
}

// productSize returns small sizes, of which one may be large or zero.
func (f *fixture) productSize() (m, n, k int) {
	sizes := []int{f.oneOf(1, f.between(1, 14), f.between(1, 50)), f.oneOf(1, 64, f.between(1, 140)), f.between(1, 70)}
	if i := f.IntN(5); i < 3 {
		sizes[i] = f.oneOf(0, 200, 385, 700, 2100)
	}
	return sizes[0], sizes[1], sizes[2]
}

func (f *fixture) checkGemm(m, n, k int) {
	lda, ldc := k+f.oneOf(0, 1), n+f.oneOf(0, 2)
	a, b, c := f.floats(extent(m, lda, k)), f.operand(1, k, n), f.floats(extent(m, ldc, n))
	scale, ep := f.maybe(n), f.epilogue(n, c)
	want := finished(naiveProduct(1, m, n, k, Operand{Data: a, Stride: lda}, b, c, ldc), n, ldc, scale, ep)
	packed := PackMatrix(f.team, b.Data, k, n, b.Stride, b.Transposed, scale)
	clear(b.Data)
	Gemm(f.team, m, a, lda, packed, c, ldc, &ep)
	f.near([]int{m, n, k}, c, want, productTolerance, typical(k))
}

func TestGemm(t *testing.T) {
	eachSetting(t, 50, func(f *fixture) { f.checkGemm(f.productSize()) })
}

func TestMatMul(t *testing.T) {
	eachSetting(t, 70, func(f *fixture) {
		m, n, k := f.productSize()
		batch, ldc := f.oneOf(1, 1, 3), n+f.oneOf(0, 2)
		a, b, c := f.operand(batch, m, k), f.operand(batch, k, n), f.floats(extent(batch*m, ldc, n))
		ep := f.epilogue(n, c)
		want := finished(naiveProduct(batch, m, n, k, a, b, c, ldc), n, ldc, nil, ep)
		MatMul(f.team, batch, m, n, k, a, b, c, ldc, &ep)
		f.near(fmt.Sprint(batch, m, n, k, a.Transposed, b.Transposed), c, want, productTolerance, typical(k))
	})
}

func TestGemmWithLargeWeights(t *testing.T) {
	eachSetting(t, 1, func(f *fixture) {
		for _, size := range [][3]int{{13, 400, 390}, {1, 70, 8200}} {
			f.checkGemm(size[0], size[1], size[2])
		}
	})
}

func TestGemmKeepsNaNThroughRelu(t *testing.T) {
	eachISA(t, func(f *fixture) {
		c := f.floats(2)
		Gemm(nil, 2, []float32{nan, -1}, 1, PackMatrix(nil, []float32{2}, 1, 1, 1, false, nil), c, 1, &Epilogue{Act: Relu()})
		f.near("relu", c, []float64{math.NaN(), 0}, 0, 0)
	})
}

func (f *fixture) heads(s AttentionSpec, rows, cols int, repeat bool) Heads {
	h := Heads{BatchStride: rows * s.Heads * cols, HeadStride: cols, RowStride: s.Heads * cols}
	if f.IntN(2) == 0 {
		h.HeadStride, h.RowStride = rows*cols, cols
	}
	if repeat {
		*[]*int{&h.BatchStride, &h.HeadStride, &h.RowStride, new(int)}[f.IntN(4)] = 0
	}
	h.Data = f.floats(extent(s.Batch, h.BatchStride, extent(s.Heads, h.HeadStride, extent(rows, h.RowStride, cols))))
	return h
}

func TestAttention(t *testing.T) {
	eachSetting(t, 16, func(f *fixture) {
		s := AttentionSpec{f.between(1, 2), f.between(1, 3), f.between(1, 60), f.oneOf(0, 1, 7, 33, 128, 530), f.oneOf(0, 5, 32), f.oneOf(3, 32, 70), 0.7}
		q, k := f.heads(s, s.Queries, s.Depth, true), f.heads(s, s.Keys, s.Depth, true)
		v, out := f.heads(s, s.Keys, s.ValueDepth, true), f.heads(s, s.Queries, s.ValueDepth, false)
		var mask Heads
		if f.IntN(2) == 0 {
			mask = f.heads(s, s.Queries, s.Keys, true)
		}
		want := make([]float64, len(out.Data))
		for i := range s.Batch * s.Heads * s.Queries {
			head, query := i/s.Queries, i%s.Queries
			at := func(h Heads, row int) int {
				return head/s.Heads*h.BatchStride + head%s.Heads*h.HeadStride + row*h.RowStride
			}
			scores := make([]float64, s.Keys)
			for key := range scores {
				for d := range s.Depth {
					scores[key] += float64(s.Scale) * float64(q.Data[at(q, query)+d]) * float64(k.Data[at(k, key)+d])
				}
				if mask.Data != nil {
					scores[key] += float64(mask.Data[at(mask, query)+key])
				}
			}
			for key, p := range naiveSoftmax(scores) {
				for d, x := range v.Data[at(v, key):][:s.ValueDepth] {
					want[at(out, query)+d] += p * float64(x)
				}
			}
		}
		Attention(f.team, s, q, k, v, mask, out)
		f.near(s, out.Data, want, productTolerance, 1)
	})
}
