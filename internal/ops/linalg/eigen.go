package linalg

import (
	"cmp"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
)

func eigenShape(s *kernel.Shapes) {
	batch, n, ok := squareMatrices(s)
	if s.Op == "Eig" && !s.OutTypes[0].IsComplex() {
		s.Fail("eigenvalues are complex, but Tout is %v", s.OutTypes[0])
	}
	if !s.Attr.Bool("compute_v") {
		s.Set(1)
	} else if ok {
		set(s, 1, batch, n, n)
	}
	if ok {
		set(s, 0, batch, n)
	}
}

func errNoEigenvalues() error {
	return status.Invalidf("the eigenvalues were not found: the matrix may hold an infinity or NaN")
}

// lapackCall calls a routine on a to learn how much memory it wants, and then with that memory.
// The routine may outlive the run, so it must use only memory of its own.
func lapackCall(it item, a matrix[float64], routine func(work []float64, size int) bool) (bool, error) {
	const quickSide = 64
	return kernel.Aside(it.Run, max(a.rows, a.cols) <= quickSide, func() (ok bool, err error) {
		defer status.Recover(&err)
		wanted := []float64{0}
		routine(wanted, -1)
		return routine(make([]float64, int(wanted[0])), int(wanted[0])), nil
	})
}

// selfAdjointEig reads only the lower triangle.
func selfAdjointEig(it item) error {
	if it.InTypes[0].IsComplex() {
		return hermitianEig(it)
	}
	a, vectors := load[float64](it, it.in(0)), it.Attr.Bool("compute_v")
	mirrorLower(a)
	values := make([]float64, a.rows)
	if a.rows == 0 {
		return nil
	}
	if !a.finite() {
		return errNoEigenvalues()
	}
	if ok, err := lapackCall(it, a, func(work []float64, size int) bool {
		if !vectors {
			return symmetricValues(a, values, work, size)
		}
		return gonum.Implementation{}.Dsyev(lapack.EVCompute, blas.Lower, a.rows, a.data, a.cols, values, work, size)
	}); !ok {
		return cmp.Or(err, errNoEigenvalues())
	}
	store(it.out(0), values...)
	if vectors {
		store(it.out(1), a.data...)
	}
	return nil
}

// symmetricValues is Dsyev without vectors. Gonum's goes through Dsterf, which panics on very large or small values.
func symmetricValues(a matrix[float64], values, work []float64, size int) bool {
	routines, n := gonum.Implementation{}, a.rows
	scale := routines.Dlansy(lapack.MaxAbs, blas.Lower, n, a.data, n, nil)
	if size == -1 || scale == 0 {
		routines.Dsytrd(blas.Lower, n, a.data, n, nil, nil, nil, work, -1)
		return true
	}
	beside, reflectors := make([]float64, n), make([]float64, n)
	routines.Dlascl(lapack.LowerTri, 0, 0, scale, 1, n, n, a.data, n)
	routines.Dsytrd(blas.Lower, n, a.data, n, values, beside, reflectors, work, size)
	ok := routines.Dsteqr(lapack.EVCompNone, n, values, beside, nil, 1, nil)
	routines.Dlascl(lapack.General, 0, 0, 1, scale, 1, n, values, n)
	return ok
}

// mirrorLower makes a self-adjoint, from its lower triangle.
func mirrorLower[T float64 | complex128](a matrix[T]) {
	for i := range a.rows {
		for j := range i {
			a.set(j, i, conj(a.at(i, j)))
		}
		a.set(i, i, fromReal[T](real(widen(a.at(i, i)))))
	}
}

func hermitianEig(it item) error {
	t := load[complex128](it, it.in(0))
	mirrorLower(t)
	q, ok := schur(t)
	if !ok {
		return errNoEigenvalues()
	}
	for i := range t.rows {
		t.set(i, i, complex(real(t.at(i, i)), 0))
	}
	storeSorted(it, t, q, func(z complex128) float64 { return real(z) })
	return nil
}

func eig(it item) error {
	t := load[complex128](it, it.in(0))
	q, ok := schur(t)
	if !ok {
		return errNoEigenvalues()
	}
	if it.Attr.Bool("compute_v") {
		q = q.times(triangularEigenvectors(t))
	}
	storeSorted(it, t, q, cmplx.Abs)
	return nil
}

// triangularEigenvectors returns, as columns of length one, the eigenvectors of an upper triangular matrix.
func triangularEigenvectors(t complexMatrix) complexMatrix {
	vectors := newMatrix[complex128](t.rows, t.rows)
	tiny := max(norm(t.data)*doubleEpsilon, 0x1p-1000) // stands for the gap between equal eigenvalues
	for k := 0; k < t.rows && !t.stopped(); k++ {
		x := make([]complex128, k+1)
		x[k] = 1
		for i := k - 1; i >= 0; i-- {
			var sum complex128
			for j := i + 1; j <= k; j++ {
				sum += t.at(i, j) * x[j]
			}
			gap := t.at(k, k) - t.at(i, i)
			if abs(gap) < tiny {
				gap = complex(tiny, 0)
			}
			if x[i] = sum / gap; abs(x[i]) > 1 {
				scale(x, complex(1/abs(x[i]), 0))
			}
		}
		length := complex(norm(x), 0)
		for i, value := range x {
			vectors.set(i, k, value/length)
		}
	}
	return vectors
}

// ascending returns the order that sorts keys.
func ascending(keys []float64) []int {
	order := make([]int, len(keys))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(keys[i], keys[j]) })
	return order
}

// storeSorted sets the outputs to the diagonal of t and the columns of vectors, by ascending key.
func storeSorted(it item, t, vectors complexMatrix, key func(complex128) float64) {
	keys := make([]float64, t.rows)
	for i := range keys {
		keys[i] = key(t.at(i, i))
	}
	values, sorted := make([]complex128, t.rows), newMatrix[complex128](t.rows, t.rows)
	for to, from := range ascending(keys) {
		values[to] = t.at(from, from)
		for i := range t.rows {
			sorted.set(i, to, vectors.at(i, from))
		}
	}
	store(it.out(0), values...)
	if it.Attr.Bool("compute_v") {
		store(it.out(1), sorted.data...)
	}
}
