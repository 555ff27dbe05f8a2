package linalg

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// cholesky sets the lower triangle of l to the factor of a, of which it reads
// only the lower triangle, and reports whether a is positive definite.
func cholesky[T tensor.Inexact](l, a matrix[T]) bool {
	conjugates := make([]T, 0, a.rows)
	for j := 0; j < a.rows && !a.stopped(); j++ {
		conjugates = conjugates[:0]
		for _, x := range l.row(j)[:j] {
			conjugates = append(conjugates, conj(x))
		}
		var pivot T
		for i := j; i < a.rows; i++ {
			rest := a.at(i, j)
			for k, x := range l.row(i)[:j] {
				rest -= x * conjugates[k]
			}
			if i > j {
				l.set(i, j, rest/pivot)
				continue
			}
			square := real(widen(rest))
			if square <= 0 {
				return false
			}
			pivot = fromReal[T](math.Sqrt(square))
			l.set(j, j, pivot)
		}
	}
	return true
}

func choleskyOp[T tensor.Inexact](it item) error {
	if l := view[T](it, it.out(0)); !cholesky(l, view[T](it, it.in(0))) {
		for i := range l.rows {
			matrix[T]{data: l.row(i)[:i+1]}.fillNaN()
		}
	}
	return nil
}

// lu is a factorization with partial pivoting: row i of L·U is row order[i] of the matrix.
type lu[T tensor.Inexact] struct {
	matrix[T] // U, and L below the diagonal
	order     []int
	sign      complex128 // of the permutation
	singular  bool
}

// factorLU overwrites a with its factors.
func factorLU[T tensor.Inexact](a matrix[T]) lu[T] {
	f := lu[T]{matrix: a, order: make([]int, a.rows), sign: 1}
	for i := range f.order {
		f.order[i] = i
	}
	for k := 0; k < a.rows && !a.stopped(); k++ {
		best, size := k, abs(a.at(k, k))
		for i := k + 1; i < a.rows; i++ {
			if candidate := abs(a.at(i, k)); candidate > size {
				best, size = i, candidate
			}
		}
		if size == 0 || k == 0 && math.IsNaN(size) { // TensorFlow notices NaN only there
			f.singular = true
			continue
		}
		if best != k {
			a.swapRows(k, best)
			f.order[k], f.order[best], f.sign = f.order[best], f.order[k], -f.sign
		}
		for i := k + 1; i < a.rows; i++ {
			row := a.row(i)
			row[k] /= a.at(k, k)
			axpy(row[k+1:], -row[k], a.row(k)[k+1:])
		}
	}
	return f
}

func errSingular() error { return status.Invalidf("the matrix is not invertible") }

// solve sets x to the solution for the right-hand sides b.
func (f lu[T]) solve(x, b matrix[T]) error {
	if f.singular {
		return errSingular()
	}
	for i := 0; i < f.rows && !f.stopped(); i++ {
		copy(x.row(i), b.row(f.order[i]))
		for j, factor := range f.row(i)[:i] {
			axpy(x.row(i), -factor, x.row(j))
		}
	}
	triangle[T]{at: f.at, width: f.rows}.solve(x)
	return nil
}

func luShape(s *kernel.Shapes) {
	if batch, n, ok := squareMatrices(s); ok {
		set(s, 0, batch, n, n)
		set(s, 1, batch, n)
	}
}

func luOp[T tensor.Inexact](it item) error {
	a := view[T](it, it.out(0))
	copy(a.data, tensor.Data[T](it.in(0)))
	f := factorLU(a)
	if f.singular {
		return errSingular()
	}
	order := it.out(1)
	for i, row := range f.order {
		if order.DType() == tensor.Int32 {
			tensor.Data[int32](order)[i] = int32(row)
		} else {
			tensor.Data[int64](order)[i] = int64(row)
		}
	}
	return nil
}

func determinantShape(s *kernel.Shapes) {
	if batch, _, ok := squareMatrices(s); ok {
		for output := range s.OutTypes {
			set(s, output, batch)
		}
	}
}

func determinant[T tensor.Inexact](it item) error {
	f := factorLU(view[T](it, it.in(0)).clone())
	sign, fraction, exponent := f.sign, 1.0, 0 // kept apart, so that only the result can overflow
	for i := range f.rows {
		var shift int
		fraction, shift = math.Frexp(fraction * abs(f.at(i, i)))
		sign, exponent = sign*phase(widen(f.at(i, i))), exponent+shift
	}
	store(it.out(0), complex(math.Ldexp(real(sign)*fraction, exponent), math.Ldexp(imag(sign)*fraction, exponent)))
	return nil
}

func logDeterminant[T tensor.Inexact](it item) error {
	f := factorLU(view[T](it, it.in(0)).clone())
	sign, logarithm := f.sign, 0.0
	for i := range f.rows {
		sign *= phase(widen(f.at(i, i)))
		logarithm += math.Log(abs(f.at(i, i)))
	}
	store(it.out(0), sign)
	store(it.out(1), logarithm)
	return nil
}

// A reflector is the unitary matrix I - tau·v·vᴴ, acting on the rows or columns from first on.
type reflector[T tensor.Inexact] struct {
	first int
	v     []T
	tau   T
}

// eliminate returns the reflector that, from the left, zeroes a column of a below row first.
func eliminate[T tensor.Inexact](a matrix[T], first, col int) reflector[T] {
	v := make([]T, a.rows-first)
	for i := range v {
		v[i] = a.at(first+i, col)
	}
	head, tail := widen(v[0]), norm(v[1:])
	if tiny := smallestNormal[T](); tail < tiny && math.Abs(imag(head)) < tiny { // too few digits to make it unitary
		return reflector[T]{}
	}
	length := math.Hypot(abs(head), tail)
	if real(head) >= 0 {
		length = -length
	}
	beta := fromReal[T](length)
	tau := conj((beta - v[0]) / beta)
	divide(v[1:], v[0]-beta)
	v[0] = 1
	return reflector[T]{first, v, tau}
}

func (h reflector[T]) adjoint() reflector[T] { return reflector[T]{h.first, h.v, conj(h.tau)} }

// left multiplies the columns of a, from col on, by h.
func (h reflector[T]) left(a matrix[T], col int) {
	sums := make([]T, a.cols-col)
	for i, v := range h.v {
		axpy(sums, conj(v), a.row(h.first + i)[col:])
	}
	for i, v := range h.v {
		axpy(a.row(h.first + i)[col:], -h.tau*v, sums)
	}
}

// right sets a to a·h.
func (h reflector[T]) right(a matrix[T]) {
	conjugates := matrix[T]{rows: 1, cols: len(h.v), data: h.v}.adjoint().data
	for i := range a.rows {
		var sum T
		row := a.row(i)[h.first:][:len(h.v)]
		for j, v := range h.v {
			sum += row[j] * v
		}
		axpy(row, -h.tau*sum, conjugates)
	}
}

// factorQR overwrites a with R, and the zeros in q with the leading columns of Q.
func factorQR[T tensor.Inexact](q, a matrix[T]) {
	reflectors := make([]reflector[T], min(a.rows, a.cols))
	for k := 0; k < len(reflectors) && !a.stopped(); k++ {
		reflectors[k] = eliminate(a, k, k)
		reflectors[k].left(a, k)
	}
	for i := 0; i < a.rows && a.cols > 0; i++ {
		clear(a.row(i)[:min(i, a.cols)])
	}
	q.addToDiagonal(1)
	for k := len(reflectors) - 1; k >= 0 && !a.stopped(); k-- {
		reflectors[k].adjoint().left(q, k)
	}
}

func qrShape(s *kernel.Shapes) {
	if batch, m, n, ok := matrices(s, 0); ok {
		inner := minDim(m, n)
		if s.Attr.Bool("full_matrices") {
			inner = m
		}
		set(s, 0, batch, m, inner)
		set(s, 1, batch, inner, n)
	}
}

func qrOp[T tensor.Inexact](it item) error {
	a := view[T](it, it.in(0)).clone()
	factorQR(view[T](it, it.out(0)), a)
	copy(tensor.Data[T](it.out(1)), a.data)
	return nil
}
