package linalg_test

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/ops/linalg"
	mathops "github.com/runnel-ml/runnel/internal/ops/math"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	ts    = optest.Tensors
	attrs = optest.Attrs
)

func rows(count int, values ...float64) *tensor.Tensor {
	return tensor.Of(values, count, len(values)/count)
}

func TestOps(t *testing.T) {
	const invalid = status.InvalidArgument
	nan, zero := math.NaN(), tensor.Scalar(0.0)
	a, singular, ones := rows(2, 1, 2, 4, 4), rows(2, 1, 2, 2, 4), rows(2, 1, 1)
	optest.New(t, linalg.Register).Check([]optest.Case{
		{Op: "Cholesky", In: ts{rows(2, 4, 99, 2, 10)}, Want: ts{rows(2, 2, 0, 1, 3)}},
		{Op: "Cholesky", In: ts{a}, Want: ts{rows(2, nan, 0, nan, nan)}},
		{Op: "Cholesky", In: ts{ones}, Code: invalid},
		{Op: "Lu", In: ts{a}, Want: ts{rows(2, 4, 4, 0.25, 1), tensor.Vector[int32](1, 0)}},
		{Op: "Lu", In: ts{singular}, Code: invalid},
		{Op: "MatrixDeterminant", In: ts{a}, Want: ts{tensor.Scalar(-4.0)}},
		{Op: "MatrixDeterminant", In: ts{tensor.Of([]float64{}, 2, 0, 0)}, Want: ts{tensor.Vector(1.0, 1)}},
		{Op: "LogMatrixDeterminant", In: ts{a}, Want: ts{tensor.Scalar(-1.0), tensor.Scalar(math.Log(4))}},
		{Op: "MatrixInverse", In: ts{a}, Want: ts{rows(2, -1, 0.5, 1, -0.25)}},
		{Op: "MatrixInverse", In: ts{singular}, Code: invalid},
		{Op: "MatrixSolve", Attrs: attrs{"adjoint": true}, In: ts{a, rows(2, 5, 6)}, Want: ts{ones}},
		{Op: "MatrixSolveLs", In: ts{ones, rows(2, 1, 3), zero}, Want: ts{rows(1, 2)}},
		{Op: "MatrixSolveLs", In: ts{rows(1, 1, 1), rows(1, 3), tensor.Scalar(1.0)}, Want: ts{ones}},
		{Op: "MatrixSolveLs", Attrs: attrs{"fast": false}, In: ts{singular, rows(2, 5, 10), zero}, Want: ts{rows(2, 1, 2)}},
		{Op: "MatrixSolveLs", In: ts{rows(2, 1, 0, 1, 0), ones, zero}, Code: invalid},
		{Op: "MatrixTriangularSolve", In: ts{a, tensor.Of([]float64{1, 8, 2, 8}, 2, 2, 1)}, Want: ts{tensor.Of([]float64{1, 1, 2, 0}, 2, 2, 1)}},
		{Op: "BandedTriangularSolve", In: ts{rows(2, 1, 2, 99, 4), rows(2, 1, 6)}, Want: ts{ones}},
		{Op: "BandedTriangularSolve", In: ts{rows(1, 1, 0), ones}, Code: invalid},
		{Op: "TridiagonalMatMul", In: ts{rows(1, 2, 99), rows(1, 1, 4), rows(1, 99, 4), ones}, Want: ts{rows(2, 3, 8)}},
		{Op: "TridiagonalSolve", In: ts{rows(3, 2, 99, 0, 4, 99, 4), rows(2, 2, 8)}, Want: ts{ones}},
		{Op: "TridiagonalSolve", Attrs: attrs{"partial_pivoting": false}, In: ts{rows(3, 2, 99, 0, 4, 99, 4), ones}, Want: ts{rows(2, nan, nan)}},
		{Op: "MatrixSquareRoot", In: ts{rows(2, 0, -2, 2, 0)}, Want: ts{rows(2, 1, -1, 1, 1)}},
		{Op: "MatrixSquareRoot", In: ts{rows(1, -1)}, Want: ts{rows(1, nan)}},
		{Op: "MatrixLogarithm", In: ts{tensor.Of([]complex128{0, -1, 1, 0}, 2, 2)}, Want: ts{tensor.Of([]complex128{0, -math.Pi / 2, math.Pi / 2, 0}, 2, 2)}},
		{Op: "SelfAdjointEigV2", In: ts{rows(2, 2, 99, 1, 2)}, Want: ts{tensor.Vector(1.0, 3), nil}},
		{Op: "SelfAdjointEigV2", Attrs: attrs{"compute_v": false}, In: ts{rows(2, 2e300, 0, 1e300, 2e300)}, Want: ts{tensor.Vector(1e300, 3e300), nil}},
		{Op: "SelfAdjointEigV2", Attrs: attrs{"compute_v": false}, In: ts{rows(3, 1, 0, 0, 0, 2e-200, 0, 0, 1e-200, 2e-200)}, Want: ts{tensor.Vector(1e-200, 3e-200, 1), nil}},
		{Op: "SelfAdjointEigV2", In: ts{rows(2, 1, 1, nan, 1)}, Code: invalid},
		{Op: "Svd", Attrs: attrs{"compute_uv": false}, In: ts{singular}, Want: ts{tensor.Vector(5.0, 0), nil, nil}},
		{Op: "Svd", In: ts{rows(1, nan)}, Want: ts{tensor.Vector(nan), nil, nil}},
	}...)
}

// A lab checks factorizations by their properties, in complex128.
type lab struct {
	*optest.Harness
	t         *testing.T
	dtype     tensor.DType
	tolerance float64
}

func (l lab) cast(x *tensor.Tensor, dtype tensor.DType) *tensor.Tensor {
	return l.Do("Cast", attrs{"DstT": dtype}, x)[0]
}

func (l lab) wide(x *tensor.Tensor) *tensor.Tensor { return l.cast(x, tensor.Complex128) }

func (l lab) times(a, b *tensor.Tensor, adjoints ...string) *tensor.Tensor {
	flags := attrs{}
	for _, flag := range adjoints {
		flags[flag] = true
	}
	return l.Do("BatchMatMulV2", flags, l.wide(a), l.wide(b))[0]
}

// diagonal returns a batch of rows×cols matrices with values on their diagonals, or ones if that is nil.
func (l lab) diagonal(values *tensor.Tensor, rows, cols int) *tensor.Tensor {
	out, count := make([]complex128, batch*rows*cols), min(rows, cols)
	entries := slices.Repeat([]complex128{1}, batch*count)
	if values != nil {
		entries = tensor.Data[complex128](l.wide(values))
	}
	for i, entry := range entries {
		out[i/count*rows*cols+i%count*(cols+1)] = entry
	}
	return tensor.Of(out, batch, rows, cols)
}

func (l lab) same(what string, got, want *tensor.Tensor) {
	l.t.Helper()
	if err := optest.Compare(l.wide(got), l.wide(want), l.tolerance, l.tolerance); err != nil {
		l.t.Errorf("%s, %v: %v", what, l.dtype, err)
	}
}

func (l lab) orthonormal(what string, q *tensor.Tensor) {
	l.t.Helper()
	l.same(what, l.times(q, q, "adj_x"), l.diagonal(nil, q.Dim(-1), q.Dim(-1)))
}

const batch = 4

// forMatrices calls check with batches of each type: a random matrix, one of rank one, a cyclic shift and zeros.
func forMatrices(t *testing.T, sizes [][2]int, check func(l lab, a *tensor.Tensor)) {
	random := rand.New(rand.NewPCG(3, 4))
	h := optest.New(t, linalg.Register, mathops.Register)
	for dtype, tolerance := range map[tensor.DType]float64{tensor.Float32: 2e-4, tensor.Float64: 1e-11, tensor.Complex64: 2e-4, tensor.Complex128: 1e-11} {
		for _, size := range sizes {
			m, n := size[0], size[1]
			values := make([]complex128, batch*m*n)
			for i := range m * n {
				values[i], values[m*n+i] = complex(random.NormFloat64(), random.NormFloat64()), 1+1i
				if (i/n+1)%n == i%n {
					values[2*m*n+i] = 1
				}
			}
			l := lab{h, t, dtype, tolerance}
			check(l, l.cast(tensor.Of(values, batch, m, n), dtype))
		}
	}
}

func TestQrAndSvd(t *testing.T) {
	forMatrices(t, [][2]int{{1, 1}, {5, 3}, {3, 5}, {20, 20}, {3, 0}, {0, 3}}, func(l lab, a *tensor.Tensor) {
		for _, full := range []bool{false, true} {
			out := l.Do("Qr", attrs{"full_matrices": full}, a)
			q, r := out[0], out[1]
			l.orthonormal("Q", q)
			l.same("Q·R", l.times(q, r), a)
			for i, x := range tensor.Data[complex128](l.wide(r)) {
				if i/r.Dim(2)%r.Dim(1) > i%r.Dim(2) && x != 0 {
					t.Fatalf("R is not upper triangular: %v", r)
				}
			}

			out = l.Do("Svd", attrs{"full_matrices": full}, a)
			s, u, v := out[0], out[1], out[2]
			l.orthonormal("U", u)
			l.orthonormal("V", v)
			l.same("U·S·Vᴴ", l.times(l.times(u, l.diagonal(s, u.Dim(2), v.Dim(2))), v, "adj_y"), a)
			values := tensor.Data[float64](l.cast(s.Row(0), tensor.Float64))
			if slices.Reverse(values); !slices.IsSorted(append([]float64{0}, values...)) {
				t.Errorf("the singular values do not fall toward zero: %v", s)
			}
		}
	})
}

func TestEigenvectors(t *testing.T) {
	forMatrices(t, [][2]int{{1, 1}, {2, 2}, {5, 5}, {12, 12}}, func(l lab, a *tensor.Tensor) {
		n := a.Dim(1)
		out := l.Do("Eig", attrs{"Tout": tensor.Complex128}, a)
		l.same("A·V", l.times(a, out[1]), l.times(out[1], l.diagonal(out[0], n, n)))
		for i, x := range tensor.Data[complex128](l.times(out[1], out[1], "adj_x")) {
			if i%n == i/n%n && cmplx.Abs(x-1) > l.tolerance {
				t.Errorf("an eigenvector has squared length %v", x)
			}
		}

		gram := l.cast(l.times(a, a, "adj_x"), l.dtype)
		out = l.Do("SelfAdjointEigV2", nil, gram)
		l.orthonormal("V", out[1])
		l.same("V·E·Vᴴ", l.times(l.times(out[1], l.diagonal(out[0], n, n)), out[1], "adj_y"), gram)
	})
}
