package linalg

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func tridiagonalMatMulShape(s *kernel.Shapes) {
	if batch, n, cols, ok := matrices(s, 3); ok {
		for diagonal := range 3 {
			s.Want(diagonal, append(batch, 1, n)...)
		}
		set(s, 0, batch, n, cols)
	}
}

func tridiagonalMatMul[T tensor.Inexact](it item) error {
	b, out := view[T](it, it.in(3)), view[T](it, it.out(0))
	for diagonal := range 3 {
		for i, factor := range tensor.Data[T](it.in(diagonal)) {
			if j := i + 1 - diagonal; j >= 0 && j < b.rows {
				axpy(out.row(i), factor, b.row(j))
			}
		}
	}
	return nil
}

func tridiagonalSolveShape(s *kernel.Shapes) {
	if s.Attr.Bool("perturb_singular") && !s.Attr.Bool("partial_pivoting") {
		s.Fail("perturb_singular needs partial_pivoting")
	}
	_, diagonals, n, _ := matrices(s, 0)
	s.Merge("the number of diagonals and three", diagonals, 3)
	setSolutionShape(s, n, n, false)
}

// tridiagonalSolve gives NaN for a singular matrix, unless it is to replace zero pivots by tiny ones.
func tridiagonalSolve[T tensor.Inexact](it item) error {
	x := view[T](it, it.out(0))
	copy(x.data, tensor.Data[T](it.in(1)))
	u := eliminateSubdiagonal(view[T](it, it.in(0)), x, it.Attr.Bool("partial_pivoting"))
	largest := 0.0
	for _, row := range u {
		largest = max(largest, abs(row[0]), abs(row[1]), abs(row[2]))
	}
	for i := range u {
		if u[i][0] != 0 {
			continue
		}
		if !it.Attr.Bool("perturb_singular") {
			x.fillNaN()
			return nil
		}
		u[i][0] = fromReal[T](max(largest*epsilon(it.InTypes[0]), smallestNormal[T]()))
	}
	triangle[T]{at: func(i, j int) T { return u[i][j-i] }, width: 3}.solve(x)
	return nil
}

// eliminateSubdiagonal makes a system upper triangular, and returns each row from its diagonal on.
func eliminateSubdiagonal[T tensor.Inexact](diagonals, x matrix[T], pivoting bool) [][3]T {
	above, main, below := diagonals.row(0), diagonals.row(1), diagonals.row(2)
	u := make([][3]T, len(main))
	equation := func(i int) (row [3]T) {
		if row[0], row[1] = below[i], main[i]; i+1 < len(u) {
			row[2] = above[i]
		}
		return row
	}
	first := equation(0)
	u[0] = [3]T{first[1], first[2]}
	for i := range len(u) - 1 {
		next := equation(i + 1)
		if pivoting && abs(next[0]) > abs(u[i][0]) {
			u[i], next = next, u[i]
			x.swapRows(i, i+1)
		}
		var factor T
		if u[i][0] != 0 {
			factor = next[0] / u[i][0]
		}
		u[i+1] = [3]T{next[1] - factor*u[i][1], next[2] - factor*u[i][2]}
		axpy(x.row(i+1), -factor, x.row(i))
	}
	return u
}
