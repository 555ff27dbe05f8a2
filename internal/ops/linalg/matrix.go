package linalg

import (
	"cmp"
	"math"
	"math/cmplx"
	"slices"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/ops/internal/product"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// matrix is a dense row-major matrix.
type matrix[T tensor.Inexact] struct {
	rows, cols int
	data       []T
	// team says when the run is stopped. The long algorithms then return early, with anything for a result.
	team *cpu.Team
}

func (m matrix[T]) stopped() bool { return m.team.Cancelled() }

// like returns zeros that stop when m does.
func (m matrix[T]) like(rows, cols int) matrix[T] {
	return matrix[T]{rows, cols, make([]T, rows*cols), m.team}
}

func newMatrix[T tensor.Inexact](rows, cols int) matrix[T] {
	return matrix[T]{}.like(rows, cols)
}

func identity[T tensor.Inexact](rows, cols int) matrix[T] {
	m := newMatrix[T](rows, cols)
	m.addToDiagonal(1)
	return m
}

// view returns the matrix that shares the memory of a tensor of rank 2.
func view[T tensor.Inexact](it item, t *tensor.Tensor) matrix[T] {
	return matrix[T]{t.Dim(0), t.Dim(1), tensor.Data[T](t), it.Team}
}

func (m matrix[T]) row(i int) []T     { return m.data[i*m.cols:][:m.cols] }
func (m matrix[T]) at(i, j int) T     { return m.data[i*m.cols+j] }
func (m matrix[T]) set(i, j int, x T) { m.data[i*m.cols+j] = x }
func (m matrix[T]) clone() matrix[T]  { return matrix[T]{m.rows, m.cols, slices.Clone(m.data), m.team} }

func (m matrix[T]) addToDiagonal(x T) {
	for i := range min(m.rows, m.cols) {
		m.data[i*m.cols+i] += x
	}
}

func (m matrix[T]) swapRows(i, j int) {
	a, b := m.row(i), m.row(j)
	for k := range a {
		a[k], b[k] = b[k], a[k]
	}
}

// adjoint returns the conjugate transpose.
func (m matrix[T]) adjoint() matrix[T] {
	t := m.like(m.cols, m.rows)
	for i := 0; i < m.rows && m.cols > 0; i++ {
		for j, x := range m.row(i) {
			t.set(j, i, conj(x))
		}
	}
	return t
}

func (m matrix[T]) times(b matrix[T]) matrix[T] {
	const band = 64
	c := m.like(m.rows, b.cols)
	c.team = cmp.Or(m.team, b.team)
	for i := 0; i < c.rows && !c.stopped(); i += band {
		rows := min(band, c.rows-i)
		product.Multiply(nil, 1, rows, c.cols, m.cols,
			product.Dense(m.data[i*m.cols:], rows, m.cols, false), product.Dense(b.data, b.rows, b.cols, false), c.data[i*c.cols:])
	}
	return c
}

func (m matrix[T]) finite() bool {
	return !slices.ContainsFunc(m.data, func(x T) bool { return x*0 != 0 })
}

func (m matrix[T]) fillNaN() {
	for i := range m.data {
		m.data[i] = fromReal[T](math.NaN())
	}
}

// axpy adds alpha times x to dst.
func axpy[T tensor.Inexact](dst []T, alpha T, x []T) {
	for i, value := range x[:len(dst)] {
		dst[i] += alpha * value
	}
}

func scale[T tensor.Inexact](values []T, factor T) {
	for i := range values {
		values[i] *= factor
	}
}

func divide[T tensor.Inexact](values []T, divisor T) {
	for i := range values {
		values[i] /= divisor
	}
}

// norm returns the Euclidean length, without overflow.
func norm[T tensor.Inexact](values []T) (length float64) {
	for _, x := range values {
		length = math.Hypot(length, abs(x))
	}
	return length
}

func widen[T tensor.Inexact](x T) complex128 {
	switch p := any(&x).(type) {
	case *float32:
		return complex(float64(*p), 0)
	case *float64:
		return complex(*p, 0)
	case *complex64:
		return complex128(*p)
	}
	return *any(&x).(*complex128)
}

// narrow converts z to T, which may drop its imaginary part.
func narrow[T tensor.Inexact](z complex128) (x T) {
	switch p := any(&x).(type) {
	case *float32:
		*p = float32(real(z))
	case *float64:
		*p = real(z)
	case *complex64:
		*p = complex64(z)
	case *complex128:
		*p = z
	}
	return x
}

func fromReal[T tensor.Inexact](x float64) T { return narrow[T](complex(x, 0)) }
func abs[T tensor.Inexact](x T) float64      { return cmplx.Abs(widen(x)) }
func conj[T tensor.Inexact](x T) T           { return narrow[T](cmplx.Conj(widen(x))) }

// phase returns z over its modulus, or zero for zero.
func phase(z complex128) complex128 {
	switch {
	case z == 0:
		return 0
	case imag(z) == 0 && !cmplx.IsNaN(z):
		return complex(math.Copysign(1, real(z)), 0)
	}
	return z / complex(cmplx.Abs(z), 0)
}

// epsilon returns the gap between one and the next number of a type.
func epsilon(dtype tensor.DType) float64 {
	if isSingle(dtype) {
		return 0x1p-23
	}
	return 0x1p-52
}

func smallestNormal[T tensor.Inexact]() float64 {
	if isSingle(tensor.TypeOf[T]()) {
		return 0x1p-126
	}
	return 0x1p-1022
}

func isSingle(dtype tensor.DType) bool { return dtype == tensor.Float32 || dtype == tensor.Complex64 }

func convert[D, S tensor.Inexact](dst []D, src []S) {
	for i, x := range src {
		dst[i] = narrow[D](widen(x))
	}
}

// load copies a tensor of rank 2, of any floating-point or complex type.
func load[T tensor.Inexact](it item, t *tensor.Tensor) matrix[T] {
	m := matrix[T]{team: it.Team}.like(t.Dim(0), t.Dim(1))
	switch t.DType() {
	case tensor.Float32:
		convert(m.data, tensor.Data[float32](t))
	case tensor.Float64:
		convert(m.data, tensor.Data[float64](t))
	case tensor.Complex64:
		convert(m.data, tensor.Data[complex64](t))
	default:
		convert(m.data, tensor.Data[complex128](t))
	}
	return m
}

// store converts values into a tensor of any floating-point or complex type.
func store[T tensor.Inexact](t *tensor.Tensor, values ...T) {
	switch t.DType() {
	case tensor.Float32:
		convert(tensor.Data[float32](t), values)
	case tensor.Float64:
		convert(tensor.Data[float64](t), values)
	case tensor.Complex64:
		convert(tensor.Data[complex64](t), values)
	default:
		convert(tensor.Data[complex128](t), values)
	}
}

func storeNaN(t *tensor.Tensor) { store(t, slices.Repeat([]float64{math.NaN()}, t.Len())...) }
