package linalg

import (
	"math"
	"math/cmplx"
)

// complexMatrix is what the iterative algorithms compute with, for every input type.
type complexMatrix = matrix[complex128]

const doubleEpsilon = 0x1p-52

// A rotation is the unitary matrix [c s; -s̄ c].
type rotation struct{ c, s complex128 }

// zeroing returns the rotation that turns (a, b) into (r, 0).
func zeroing(a, b complex128) rotation {
	if a == 0 {
		return rotation{0, 1}
	}
	length := complex(math.Hypot(cmplx.Abs(a), cmplx.Abs(b)), 0)
	return rotation{complex(cmplx.Abs(a), 0) / length, phase(a) * cmplx.Conj(b) / length}
}

func (g rotation) rows(x, y []complex128) {
	for i := range x {
		x[i], y[i] = g.c*x[i]+g.s*y[i], g.c*y[i]-cmplx.Conj(g.s)*x[i]
	}
}

// columns multiplies the columns k and k+1 of the first rows of a by the adjoint of g.
func (g rotation) columns(a complexMatrix, k, rows int) {
	for i := range rows {
		pair := a.row(i)[k : k+2]
		pair[0], pair[1] = g.c*pair[0]+cmplx.Conj(g.s)*pair[1], g.c*pair[1]-g.s*pair[0]
	}
}

// schur overwrites a with an upper triangular T, and returns the unitary Q for which a was Q·T·Qᴴ.
// It fails if a is not finite or the QR iteration does not converge.
func schur(a complexMatrix) (q complexMatrix, ok bool) {
	if !a.finite() {
		return q, false
	}
	n := a.rows
	q = a.like(n, n)
	q.addToDiagonal(1)
	for k := 0; k < n-2 && !a.stopped(); k++ {
		h := eliminate(a, k+1, k)
		h.left(a, k)
		h.adjoint().right(a)
		h.adjoint().right(q)
	}
	for i := 2; i < n; i++ {
		clear(a.row(i)[:i-1])
	}
	const mostSweeps = 300 // for one eigenvalue; a few are usual
	floor := norm(a.data) * doubleEpsilon * doubleEpsilon
	for last, sweeps := n-1, 0; last > 0; {
		first := last
		for first > 0 && abs(a.at(first, first-1)) > max(floor, doubleEpsilon*(abs(a.at(first, first))+abs(a.at(first-1, first-1)))) {
			first--
		}
		if first > 0 {
			a.set(first, first-1, 0)
		}
		if first == last {
			last, sweeps = last-1, 0
			continue
		}
		if sweeps++; sweeps > mostSweeps || a.stopped() {
			return q, false
		}
		shift := wilkinsonShift(a, last)
		if sweeps%10 == 0 { // break a cycle
			shift += complex(0.75*abs(a.at(last, last-1)), 0)
		}
		sweep(a, q, first, last, shift)
	}
	return q, true
}

// wilkinsonShift returns the eigenvalue of the 2×2 block that ends at k which is nearer its last element.
func wilkinsonShift(a complexMatrix, k int) complex128 {
	size := complex(abs(a.at(k-1, k-1))+abs(a.at(k-1, k))+abs(a.at(k, k-1))+abs(a.at(k, k)), 0)
	half, product := (a.at(k-1, k-1)-a.at(k, k))/size/2, a.at(k-1, k)/size*(a.at(k, k-1)/size)
	root := cmplx.Sqrt(half*half + product)
	if abs(half-root) > abs(half+root) {
		root = -root
	}
	if half+root == 0 {
		return a.at(k, k)
	}
	return a.at(k, k) - size*product/(half+root)
}

// sweep does one implicitly shifted QR step on the Hessenberg block of rows first to last.
func sweep(a, q complexMatrix, first, last int, shift complex128) {
	for k := first; k < last; k++ {
		from := max(k-1, first)
		head := a.at(k, from)
		if k == first {
			head -= shift
		}
		g := zeroing(head, a.at(k+1, from))
		g.rows(a.row(k)[from:], a.row(k + 1)[from:])
		if k > first {
			a.set(k+1, from, 0)
		}
		g.columns(a, k, min(k+2, last)+1)
		g.columns(q, k, q.rows)
	}
}

func squareRoot(it item) error { return matrixFunction(it, triangularRoot) }
func logarithm(it item) error  { return matrixFunction(it, triangularLogarithm) }

// matrixFunction applies f to the Schur form. A real matrix with no real result gives NaN.
func matrixFunction(it item, f func(complexMatrix) complexMatrix) error {
	t, out := load[complex128](it, it.in(0)), it.out(0)
	q, ok := schur(t)
	if !ok {
		storeNaN(out)
		return nil
	}
	result := q.times(f(t)).times(q.adjoint())
	store(out, result.data...)
	if !out.DType().IsComplex() {
		tolerance := math.Sqrt(epsilon(out.DType())) * norm(result.data)
		for _, z := range result.data {
			if math.Abs(imag(z)) > tolerance {
				storeNaN(out)
				break
			}
		}
	}
	return nil
}

// triangularRoot returns the principal square root of an upper triangular matrix.
func triangularRoot(t complexMatrix) complexMatrix {
	root := t.clone()
	for i := t.rows - 1; i >= 0 && !t.stopped(); i-- {
		row := root.row(i)
		row[i] = cmplx.Sqrt(row[i])
		for j := i + 1; j < t.cols; j++ {
			if row[j] != 0 {
				row[j] /= row[i] + root.at(j, j)
				axpy(row[j+1:], -row[j], root.row(j)[j+1:])
			}
		}
	}
	return root
}

// triangularLogarithm takes square roots until t is near the identity, and then sums
// the series of log t = 2 atanh((t - I) / (t + I)).
func triangularLogarithm(t complexMatrix) complexMatrix {
	const near, mostRoots, terms = 0.25, 128, 10
	factor := complex(2, 0)
	z := t.clone()
	z.addToDiagonal(-1)
	for roots := 0; norm(z.data) > near; roots++ {
		if roots == mostRoots || t.stopped() { // t is singular
			z.fillNaN()
			return z
		}
		t, factor = triangularRoot(t), 2*factor
		z = t.clone()
		z.addToDiagonal(-1)
	}
	t.addToDiagonal(1)
	triangle[complex128]{at: t.at, width: t.rows}.solve(z)
	sum, square := t.like(t.rows, t.cols), z.times(z)
	for k := range terms {
		axpy(sum.data, factor/complex(float64(2*k+1), 0), z.data)
		z = z.times(square)
	}
	return sum
}
