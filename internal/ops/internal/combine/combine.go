// Package combine updates tensors in place: the arithmetic behind variable updates and accumulators.
package combine

import (
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Op is how an element takes in an update.
type Op int

// The ways to combine. Those from Min on need ordered numbers.
const (
	Replace Op = iota
	Add
	Sub
	Mul
	Div
	Min
	Max
)

// job is a call of Rows.
type job struct {
	op       Op
	dst, src *tensor.Tensor
	rows     []int
	width    int
}

// Into combines src into dst, which has the same type and length.
func Into(op Op, dst, src *tensor.Tensor) error { return Rows(op, dst, []int{0}, dst.Len(), src) }

// Rows combines the i-th run of width elements of src into the rows[i]-th run of dst, in order,
// passing over negative rows. A scalar src stands for all elements. The caller checks the sizes.
func Rows(op Op, dst *tensor.Tensor, rows []int, width int, src *tensor.Tensor) error {
	if len(rows) == 0 || width == 0 {
		return nil
	}
	j := job{op, dst, src, rows, width}
	if src.Rank() == 0 && width > 1 {
		j.src = repeat(src, width)
	}
	switch dtype := dst.DType(); {
	case op == Replace:
		j.each(func(to, from int) { tensor.Copy(dst, to, j.src, from, width) })
	case op == Div && dtype.IsInteger() && hasZero(src):
		return status.Invalidf("integer division by zero")
	case dtype.IsHalf():
		j.halves()
	default:
		return j.numbers()
	}
	return nil
}

func repeat(scalar *tensor.Tensor, count int) *tensor.Tensor {
	row := tensor.Zeros(scalar.DType(), tensor.Shape{count})
	tensor.Copy(row, 0, scalar, 0, 1)
	for done := 1; done < count; done *= 2 {
		tensor.Copy(row, done, row, 0, min(done, count-done))
	}
	return row
}

func hasZero(t *tensor.Tensor) bool {
	for _, v := range tensor.Ints(t) {
		if v == 0 {
			return true
		}
	}
	return false
}

// each visits the offsets of each row in dst and src.
func (j job) each(visit func(to, from int)) {
	step := j.width
	if j.src.Len() == j.width {
		step = 0
	}
	for i, row := range j.rows {
		if row >= 0 {
			visit(row*j.width, i*step)
		}
	}
}

func (j job) halves() {
	src := tensor.Data[float32](tensor.Widen(j.src))
	j.each(func(to, from int) {
		row := j.dst.Part(to, j.width)
		wide := tensor.Data[float32](tensor.Widen(row))
		ordered(j.op, wide, src[from:])
		tensor.Narrow(row, wide)
	})
}

func (j job) numbers() error {
	switch dtype := j.dst.DType(); {
	case dtype == tensor.Float32:
		apply(j, ordered[float32])
	case dtype == tensor.Float64:
		apply(j, ordered[float64])
	case dtype == tensor.Int8:
		apply(j, ordered[int8])
	case dtype == tensor.Int16:
		apply(j, ordered[int16])
	case dtype == tensor.Int32:
		apply(j, ordered[int32])
	case dtype == tensor.Int64:
		apply(j, ordered[int64])
	case dtype == tensor.Uint8:
		apply(j, ordered[uint8])
	case dtype == tensor.Uint16:
		apply(j, ordered[uint16])
	case dtype == tensor.Uint32:
		apply(j, ordered[uint32])
	case dtype == tensor.Uint64:
		apply(j, ordered[uint64])
	case dtype == tensor.Complex64 && j.op < Min:
		apply(j, arithmetic[complex64])
	case dtype == tensor.Complex128 && j.op < Min:
		apply(j, arithmetic[complex128])
	case dtype == tensor.Bool && j.op <= Sub:
		apply(j, logical)
	default:
		return status.Invalidf("elements of type %v cannot be combined in this way", dtype)
	}
	return nil
}

func apply[T any](j job, loop func(op Op, dst, src []T)) {
	dst, src := tensor.Data[T](j.dst), tensor.Data[T](j.src)
	j.each(func(to, from int) { loop(j.op, dst[to:to+j.width], src[from:]) })
}

func arithmetic[T tensor.Number](op Op, dst, src []T) {
	src = src[:len(dst)]
	switch op {
	case Add:
		for i, v := range src {
			dst[i] += v
		}
	case Sub:
		for i, v := range src {
			dst[i] -= v
		}
	case Mul:
		for i, v := range src {
			dst[i] *= v
		}
	default:
		for i, v := range src {
			dst[i] /= v
		}
	}
}

func ordered[T tensor.Real](op Op, dst, src []T) {
	if op < Min {
		arithmetic(op, dst, src)
		return
	}
	for i, v := range src[:len(dst)] {
		if op == Min && v < dst[i] || op == Max && v > dst[i] {
			dst[i] = v
		}
	}
}

func logical(op Op, dst, src []bool) {
	for i, v := range src[:len(dst)] {
		dst[i] = dst[i] != v || op == Add && v
	}
}
