package linalg

import (
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"

	"github.com/runnel-ml/runnel/internal/kernel"
)

// How many singular vectors to compute.
const (
	noVectors   = lapack.SVDNone
	thinVectors = lapack.SVDStore
	allVectors  = lapack.SVDAll
)

// svd is the decomposition u·diag(values)·vᴴ, with the values descending.
type svd struct {
	values []float64
	u, v   complexMatrix
}

func wantedVectors(n *kernel.Node) lapack.SVDJob {
	switch {
	case !n.Attr.Bool("compute_uv"):
		return noVectors
	case n.Attr.Bool("full_matrices"):
		return allVectors
	}
	return thinVectors
}

// vectorCounts returns the columns of u and of v for an m×n matrix.
func vectorCounts(job lapack.SVDJob, m, n int) (left, right int) {
	switch job {
	case allVectors:
		return m, n
	case thinVectors:
		return minDim(m, n), minDim(m, n)
	}
	return 0, 0
}

func svdShape(s *kernel.Shapes) {
	batch, m, n, ok := matrices(s, 0)
	if job := wantedVectors(s.Node); job == noVectors {
		s.Set(1)
		s.Set(2)
	} else if ok {
		left, right := vectorCounts(job, m, n)
		set(s, 1, batch, m, left)
		set(s, 2, batch, n, right)
	}
	if ok {
		set(s, 0, batch, minDim(m, n))
	}
}

func svdOp(it item) error {
	job := wantedVectors(it.Node)
	f, ok, err := decompose(it, job)
	if !ok {
		for i := range it.Outputs {
			if i == 0 || job != noVectors {
				storeNaN(it.out(i))
			}
		}
		return err
	}
	store(it.out(0), f.values...)
	if job != noVectors {
		store(it.out(1), f.u.data...)
		store(it.out(2), f.v.data...)
	}
	return nil
}

// decompose fails if the matrix is not finite.
func decompose(it item, job lapack.SVDJob) (f svd, ok bool, err error) {
	t := it.in(0)
	m, n := t.Dim(0), t.Dim(1)
	left, right := vectorCounts(job, m, n)
	if t.Len() == 0 {
		return svd{nil, identity[complex128](m, left), identity[complex128](n, right)}, true, nil
	}
	if t.DType().IsComplex() {
		a := load[complex128](it, t)
		if !a.finite() {
			return f, false, nil
		}
		if m >= n {
			return jacobiSVD(a.adjoint(), left), true, nil
		}
		f = jacobiSVD(a, right)
		return svd{f.values, f.v, f.u}, true, nil
	}
	a, u, vt := load[float64](it, t), newMatrix[float64](m, left), newMatrix[float64](right, n)
	f = svd{make([]float64, min(m, n)), newMatrix[complex128](m, left), newMatrix[complex128](n, right)}
	if !a.finite() {
		return f, false, nil
	}
	if ok, err = lapackCall(it, a, func(work []float64, size int) bool {
		return gonum.Implementation{}.Dgesvd(job, job, m, n, a.data, n, f.values, u.data, max(left, 1), vt.data, n, work, size)
	}); !ok {
		return f, false, err
	}
	f.u.team, f.v.team = it.Team, it.Team
	convert(f.u.data, u.data)
	convert(f.v.data, vt.adjoint().data)
	return f, true, nil
}

// jacobiSVD decomposes the adjoint of w, which is no taller than wide, with some columns in u.
// It rotates the rows of w until they are orthogonal.
func jacobiSVD(w complexMatrix, columns int) svd {
	const mostSweeps = 60
	size := norm(w.data)
	if size > 0 {
		divide(w.data, complex(size, 0))
	}
	rotations := identity[complex128](w.rows, w.rows)
	for sweeps, rotated := 0, true; rotated && sweeps < mostSweeps; sweeps++ {
		rotated = false
		for i := 0; i < w.rows && !w.stopped(); i++ {
			for j := range i {
				if g, needed := orthogonalizing(w.row(j), w.row(i)); needed {
					g.rows(w.row(j), w.row(i))
					g.rows(rotations.row(j), rotations.row(i))
					rotated = true
				}
			}
		}
	}
	lengths := make([]float64, w.rows)
	for i := range lengths {
		lengths[i] = norm(w.row(i)) * size
	}
	var f svd
	scaled, v := matrix[complex128]{rows: w.rows, cols: w.cols, team: w.team}, matrix[complex128]{rows: w.rows, cols: w.rows, team: w.team}
	for _, i := range slices.Backward(ascending(lengths)) {
		f.values = append(f.values, lengths[i])
		scaled.data, v.data = append(scaled.data, w.row(i)...), append(v.data, rotations.row(i)...)
	}
	if columns > 0 {
		f.u, f.v = orthonormalized(scaled.adjoint(), columns), v.adjoint()
	}
	return f
}

// orthogonalizing returns the rotation that makes two rows orthogonal, unless they are.
func orthogonalizing(x, y []complex128) (g rotation, needed bool) {
	var xx, yy float64
	var xy complex128
	for i := range x {
		xx, yy, xy = xx+real(x[i]*cmplx.Conj(x[i])), yy+real(y[i]*cmplx.Conj(y[i])), xy+x[i]*cmplx.Conj(y[i])
	}
	if abs(xy) <= max(4*doubleEpsilon*math.Sqrt(xx*yy), 0x1p-400) {
		return g, false
	}
	cotangent := (xx - yy) / (2 * abs(xy))
	tangent := math.Copysign(1/(math.Abs(cotangent)+math.Hypot(1, cotangent)), cotangent)
	cosine := 1 / math.Hypot(1, tangent)
	return rotation{complex(cosine, 0), complex(cosine*tangent, 0) * phase(xy)}, true
}

// orthonormalized scales orthogonal columns to length one, and makes up
// those that are zero or missing, so that there are as many as asked for.
func orthonormalized(a complexMatrix, columns int) complexMatrix {
	q := a.like(a.rows, columns)
	factorQR(q, a)
	for j := range a.cols {
		if real(a.at(j, j)) < 0 {
			for i := range q.rows {
				q.set(i, j, -q.at(i, j))
			}
		}
	}
	return q
}
