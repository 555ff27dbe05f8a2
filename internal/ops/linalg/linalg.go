// Package linalg holds factorizations, solvers and functions of batches of matrices.
package linalg

import (
	"slices"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	r.AddFloats(ops, ops)
	r.AddComplexes(ops, ops)
}

func ops[T tensor.Inexact](T) []kernel.Op {
	return []kernel.Op{
		{Name: "Cholesky", Shape: squareShape, Run: batched(choleskyOp[T])},
		{Name: "Lu", Shape: luShape, Run: batched(luOp[T])},
		{Name: "Qr", Shape: qrShape, Run: batched(qrOp[T])},
		{Name: "MatrixDeterminant", Shape: determinantShape, Run: batched(determinant[T])},
		{Name: "LogMatrixDeterminant", Shape: determinantShape, Run: batched(logDeterminant[T])},
		{Name: "MatrixInverse", Shape: squareShape, Run: batched(inverse[T])},
		{Name: "MatrixSolve", Shape: solveShape, Run: batched(solve[T])},
		{Name: "MatrixSolveLs", Shape: leastSquaresShape, Run: batched(leastSquares[T])},
		{Name: "MatrixTriangularSolve", Shape: triangularShape, Run: batched(triangularSolve[T])},
		{Name: "BandedTriangularSolve", Shape: bandedShape, Run: batched(bandedSolve[T])},
		{Name: "TridiagonalMatMul", Shape: tridiagonalMatMulShape, Run: batched(tridiagonalMatMul[T])},
		{Name: "TridiagonalSolve", Shape: tridiagonalSolveShape, Run: batched(tridiagonalSolve[T])},
		{Name: "SelfAdjointEigV2", Shape: eigenShape, Run: batched(selfAdjointEig)},
		{Name: "Eig", Shape: eigenShape, Run: batched(eig)},
		{Name: "Svd", Shape: svdShape, Run: batched(svdOp)},
		{Name: "MatrixSquareRoot", Shape: squareShape, Run: batched(squareRoot)},
		{Name: "MatrixLogarithm", Shape: squareShape, Run: batched(logarithm)},
	}
}

// An item is the work on one matrix of a batch. The outputs start as zeros.
type item struct {
	*kernel.Context
	batch tensor.Shape // the leading dimensions of the outputs
	index int
}

// batched makes the kernel that does each item of a batch, unless its results are empty.
func batched(do func(item) error) kernel.Kernel {
	return func(c *kernel.Context) error {
		rank := c.In(0).Rank()
		for _, input := range c.Inputs {
			rank = max(rank, input.Rank())
		}
		batch, work := c.OutShape(0)[:rank-2], 0
		for i := range c.Outputs {
			if out := c.Zeros(i); out.Rank() >= len(batch) && out.Shape()[:len(batch)].Equal(batch) {
				work += out.Len()
			}
		}
		if work == 0 {
			return nil
		}
		if err := c.Admit(workingBytes(c, batch.Len(), work)); err != nil {
			return err
		}
		size := float64(max(c.In(0).Dim(-1), c.In(0).Dim(-2)))
		var failure atomic.Pointer[error]
		c.Team.For(batch.Len(), int(min(100+size*size*size, 1<<30)), func(lo, hi int) {
			for i := lo; i < hi && failure.Load() == nil; i++ {
				err := c.Interrupted()
				if err == nil {
					err = do(item{c, batch, i})
				}
				if err != nil {
					failure.Store(&err)
				}
			}
		})
		if err := failure.Load(); err != nil {
			return *err
		}
		return nil
	}
}

// workingBytes bounds the copies that the items in flight make, given the elements of all results.
func workingBytes(c *kernel.Context, items, results int) int {
	const copies, complexBytes = 4, 16
	size := c.InTypes[0].Size()
	if slices.Contains([]string{"SelfAdjointEigV2", "Eig", "Svd", "MatrixSquareRoot", "MatrixLogarithm", "MatrixSolveLs"}, c.Op) {
		size = complexBytes
	}
	elements := max(c.In(0).Dim(-1)*c.In(0).Dim(-2), results/items)
	if c.Op == "MatrixSolveLs" && !c.Attr.Bool("fast") { // the right-hand sides are widened too
		elements = max(elements, c.In(1).Len()/items)
	}
	return tensor.MulDims(copies, size, elements, min(items, c.Team.Threads()))
}

// in returns the item's matrix of an input, whose batch may be broadcast.
func (it item) in(i int) *tensor.Tensor {
	t := it.In(i)
	dims, size := t.Shape()[:t.Rank()-2], t.Dim(-2)*t.Dim(-1)
	offset, stride, index := 0, size, it.index
	for back := 1; back <= len(dims); back++ {
		extent, own := it.batch[len(it.batch)-back], dims[len(dims)-back]
		offset += index % extent % own * stride
		index, stride = index/extent, stride*own
	}
	return t.Part(offset, t.Shape()[len(dims):]...)
}

// out returns the item's part of an output.
func (it item) out(i int) *tensor.Tensor {
	dims := it.Outputs[i].Shape()[len(it.batch):]
	return it.Outputs[i].Part(it.index*dims.Len(), dims...)
}

// matrices splits an input's shape into the batch and the size of its matrices, and reports whether its rank is known.
func matrices(s *kernel.Shapes, i int) (batch tensor.Shape, rows, cols int, ok bool) {
	dims, ok := s.MinRank(i, 2)
	if !ok {
		return nil, tensor.Unknown, tensor.Unknown, false
	}
	split := len(dims) - 2
	return dims[:split:split], dims[split], dims[split+1], true
}

func squareMatrices(s *kernel.Shapes) (batch tensor.Shape, size int, ok bool) {
	batch, rows, cols, ok := matrices(s, 0)
	return batch, s.Merge("the numbers of rows and columns of the matrix", rows, cols), ok
}

func squareShape(s *kernel.Shapes) {
	if batch, n, ok := squareMatrices(s); ok {
		set(s, 0, batch, n, n)
	}
}

func set(s *kernel.Shapes, output int, batch tensor.Shape, dims ...int) {
	all := append(batch.Clone(), dims...)
	if all.Known() && all.Len() < 0 {
		s.Fail("an output of shape %v has too many elements", all)
	}
	s.Set(output, all...)
}

func sameBatch(s *kernel.Shapes, a, b tensor.Shape) tensor.Shape {
	merged, ok := tensor.Ranked(a...).Merge(tensor.Ranked(b...))
	if !ok {
		s.Fail("the inputs must have the same batch dimensions, but have %v and %v", a, b)
	}
	return merged.Dims
}

// minDim returns the lesser of two sizes, either of which may be unknown.
func minDim(a, b int) int {
	if a != b && (a < 0 || b < 0) {
		return tensor.Unknown
	}
	return min(a, b)
}
