package math

import (
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/broadcast"
	"github.com/runnel-ml/runnel/internal/ops/internal/product"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func productOps[T tensor.Number](sum *reducer[T]) []kernel.Op {
	return []kernel.Op{
		{Name: "MatMul", Shape: matMulShape, New: newMatMul[T]},
		{Name: "BatchMatMul", Shape: batchMatMulShape, New: newMatMul[T]},
		{Name: "BatchMatMulV2", Shape: batchMatMulShape, New: newMatMul[T]},
		{Name: "BatchMatMulV3", By: "Tout", Shape: batchMatMulShape, New: newMatMul[T]},
		{Name: "Einsum", Shape: einsumShape, New: func(n *kernel.Node) (kernel.Kernel, error) { return newEinsum(n, sum) }},
	}
}

// transposes reports which operands of a product are stored transposed.
func transposes(n *kernel.Node) (a, b bool) {
	return n.Attr.Bool("transpose_a") || n.Attr.Bool("adj_x"), n.Attr.Bool("transpose_b") || n.Attr.Bool("adj_y")
}

// matrixSize splits a shape into its batch, and the rows and columns that the product sees.
func matrixSize(dims tensor.Shape, transposed bool) (batch tensor.Shape, rows, cols int) {
	batch, rows, cols = dims[:len(dims)-2], dims[len(dims)-2], dims[len(dims)-1]
	if transposed {
		return batch, cols, rows
	}
	return batch, rows, cols
}

func setProductShape(s *kernel.Shapes, a, b tensor.Shape) {
	transposeA, transposeB := transposes(s.Node)
	batchA, m, k := matrixSize(a, transposeA)
	batchB, depth, n := matrixSize(b, transposeB)
	if k >= 0 && depth >= 0 && k != depth {
		s.Fail("matrices of shapes %v and %v cannot be multiplied: their inner sizes are %d and %d", a, b, k, depth)
	}
	if s.Op == "BatchMatMul" && !batchA.Compatible(batchB) {
		s.Fail("shapes %v and %v must have the same batch dimensions", a, b)
	}
	setChecked(s, append(s.Broadcast(batchA, batchB), m, n))
}

func matMulShape(s *kernel.Shapes) { setProductShape(s, s.Rank(0, 2), s.Rank(1, 2)) }

func batchMatMulShape(s *kernel.Shapes) {
	a, aOK := s.MinRank(0, 2)
	if b, bOK := s.MinRank(1, 2); aOK && bOK {
		setProductShape(s, a, b)
	}
}

// newMatMul serves every matrix product. Operands of another type than the output are converted to it.
func newMatMul[T tensor.Number](n *kernel.Node) (kernel.Kernel, error) {
	transposeA, transposeB := transposes(n)
	conjugateA, conjugateB := n.Attr.Bool("adj_x"), n.Attr.Bool("adj_y")
	to := n.OutTypes[0]
	copies := n.InTypes[0] != to || n.InTypes[1] != to || to.IsComplex() && (conjugateA || conjugateB)
	return func(c *kernel.Context) error {
		if copies {
			if err := c.AdmitScratch((c.In(0).Len() + c.In(1).Len()) * c.OutTypes[0].Size() / 2); err != nil {
				return err
			}
		}
		a, b := castTo(c.OutTypes[0], c.In(0)), castTo(c.OutTypes[0], c.In(1))
		if conjugateA {
			a = conjugated(a)
		}
		if conjugateB {
			b = conjugated(b)
		}
		matMul[T](c.Team, c.Out(0), a, b, transposeA, transposeB)
		return nil
	}, nil
}

func matMul[T tensor.Number](team *cpu.Team, out, x, y *tensor.Tensor, transposeA, transposeB bool) {
	dst := tensor.Data[T](out)
	if len(dst) == 0 {
		return
	}
	batchA, m, k := matrixSize(x.Shape(), transposeA)
	batchB, _, n := matrixSize(y.Shape(), transposeB)
	a, b := product.Dense(tensor.Data[T](x), m, k, transposeA), product.Dense(tensor.Data[T](y), k, n, transposeB)
	if batchB.Len() == 1 && !transposeA { // the batch is one tall matrix
		product.Multiply(team, 1, len(dst)/n, n, k, a, b, dst)
		return
	}
	var room broadcast.Room
	plan := broadcast.New(&room, out.Shape()[:out.Rank()-2], batchA, batchB)
	a.BatchStride *= plan.Steps()[0]
	b.BatchStride *= plan.Steps()[1]
	plan.Runs(0, len(dst)/(m*n), func(at, count int, from broadcast.Offsets) {
		if team.Cancelled() {
			return
		}
		a, b := a, b
		a.Data, b.Data = a.Data[from[0]*m*k:], b.Data[from[1]*k*n:]
		product.Multiply(team, count, m, n, k, a, b, dst[at*m*n:])
	})
}
