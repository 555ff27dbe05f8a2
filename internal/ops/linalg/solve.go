package linalg

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// A triangle is a triangular matrix that is zero from width places off its diagonal.
type triangle[T tensor.Inexact] struct {
	at    func(i, j int) T
	width int
	lower bool
}

func (t triangle[T]) adjoint() triangle[T] {
	return triangle[T]{func(i, j int) T { return conj(t.at(j, i)) }, t.width, !t.lower}
}

// solve overwrites right-hand sides with their solutions.
func (t triangle[T]) solve(x matrix[T]) {
	for done := 0; done < x.rows && !x.stopped(); done++ {
		i, step := done, -1
		if !t.lower {
			i, step = x.rows-1-done, 1
		}
		for away := min(done, t.width-1); away > 0; away-- {
			j := i + away*step
			axpy(x.row(i), -t.at(i, j), x.row(j))
		}
		divide(x.row(i), t.at(i, i))
	}
}

// setSolutionShape gives the shape of the solutions to systems of some equations and unknowns.
func setSolutionShape(s *kernel.Shapes, equations, unknowns int, broadcasts bool) {
	batch, _, _, ok := matrices(s, 0)
	other, rows, cols, otherOK := matrices(s, 1)
	s.Merge("the numbers of rows of the matrix and of the right-hand sides", equations, rows)
	switch {
	case ok && otherOK && broadcasts:
		set(s, 0, s.Broadcast(batch, other), unknowns, cols)
	case ok && otherOK:
		set(s, 0, sameBatch(s, batch, other), unknowns, cols)
	}
}

func solveShape(s *kernel.Shapes) {
	_, n, _ := squareMatrices(s)
	setSolutionShape(s, n, n, false)
}

func triangularShape(s *kernel.Shapes) {
	_, n, _ := squareMatrices(s)
	setSolutionShape(s, n, n, true)
}

func bandedShape(s *kernel.Shapes) {
	_, _, n, _ := matrices(s, 0)
	for input := range 2 {
		if dims, _ := s.In(input); dims.Len() == 0 {
			s.Fail("%s must not be empty, but has shape %v", s.InputName(input), dims)
		}
	}
	setSolutionShape(s, n, n, true)
}

func leastSquaresShape(s *kernel.Shapes) {
	s.Scalars(2)
	_, m, n, _ := matrices(s, 0)
	setSolutionShape(s, m, n, false)
}

// system returns a copy of the item's matrix, or its adjoint if the node asks for that.
func system[T tensor.Inexact](it item) matrix[T] {
	if it.Attr.Bool("adjoint") {
		return view[T](it, it.in(0)).adjoint()
	}
	return view[T](it, it.in(0)).clone()
}

func inverse[T tensor.Inexact](it item) error {
	a := system[T](it)
	return factorLU(a).solve(view[T](it, it.out(0)), identity[T](a.rows, a.rows))
}

func solve[T tensor.Inexact](it item) error {
	return factorLU(system[T](it)).solve(view[T](it, it.out(0)), view[T](it, it.in(1)))
}

func solveItem[T tensor.Inexact](it item, t triangle[T]) {
	if it.Attr.Bool("adjoint") {
		t = t.adjoint()
	}
	x := view[T](it, it.out(0))
	copy(x.data, tensor.Data[T](it.in(1)))
	t.solve(x)
}

func triangularSolve[T tensor.Inexact](it item) error {
	a := view[T](it, it.in(0))
	solveItem(it, triangle[T]{a.at, a.rows, it.Attr.Bool("lower")})
	return nil
}

// bandedSolve takes a matrix as its diagonals, the highest first, each indexed by row.
func bandedSolve[T tensor.Inexact](it item) error {
	bands, lower, main := view[T](it, it.in(0)), it.Attr.Bool("lower"), 0
	if !lower {
		main = bands.rows - 1
	}
	for _, pivot := range bands.row(main) {
		if pivot == 0 {
			return errSingular()
		}
	}
	solveItem(it, triangle[T]{func(i, j int) T { return bands.at(main+i-j, i) }, bands.rows, lower})
	return nil
}

func leastSquares[T tensor.Inexact](it item) error {
	damping := tensor.Data[float64](it.In(2))[0]
	if !(damping >= 0) {
		return status.Invalidf("l2_regularizer must not be negative, but is %v", damping)
	}
	if it.in(0).Len() == 0 {
		return nil
	}
	if !it.Attr.Bool("fast") {
		return leastNorm(it)
	}
	a, b := view[T](it, it.in(0)), view[T](it, it.in(1))
	adjoint := a.adjoint()
	var x matrix[T]
	var err error
	if a.rows >= a.cols {
		x, err = solveNormal(adjoint.times(a), damping, adjoint.times(b))
	} else if x, err = solveNormal(a.times(adjoint), damping, b.clone()); err == nil {
		x = adjoint.times(x)
	}
	copy(tensor.Data[T](it.out(0)), x.data)
	return err
}

// solveNormal solves damped normal equations, in the memory of its arguments.
func solveNormal[T tensor.Inexact](gram matrix[T], damping float64, b matrix[T]) (matrix[T], error) {
	gram.addToDiagonal(fromReal[T](damping))
	if !cholesky(gram, gram) {
		return matrix[T]{}, status.Invalidf("the matrix is rank deficient or ill-conditioned: set fast to false, or raise l2_regularizer")
	}
	l := triangle[T]{gram.at, gram.rows, true}
	l.solve(b)
	l.adjoint().solve(b)
	return b, nil
}

// leastNorm applies the pseudo-inverse, which takes singular values at the level of rounding for zero.
func leastNorm(it item) error {
	f, ok, err := decompose(it, thinVectors)
	if !ok {
		storeNaN(it.out(0))
		return err
	}
	floor := f.values[0] * epsilon(it.InTypes[0]) * float64(len(f.values))
	projected := f.u.adjoint().times(load[complex128](it, it.in(1)))
	for i, value := range f.values {
		if value > floor {
			divide(projected.row(i), complex(value, 0))
		} else {
			clear(projected.row(i))
		}
	}
	store(it.out(0), f.v.times(projected).data...)
	return nil
}
