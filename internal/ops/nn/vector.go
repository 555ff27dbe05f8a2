package nn

import (
	"math"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/ops/internal/product"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// The routines here take any element type, and hand float32 to package cpu.
// As there, dst gives the length and may be one of the sources.

// asFloat32 returns x as float32 elements, if that is what they are.
func asFloat32[T tensor.Number](x []T) ([]float32, bool) {
	floats, ok := any(x).([]float32)
	return floats, ok
}

// floats is asFloat32 once the type is known.
func floats[T tensor.Number](x []T) []float32 { return any(x).([]float32) }

func addTo[T tensor.Number](dst, x []T) {
	if d, ok := asFloat32(dst); ok {
		cpu.Add(d, d, floats(x))
		return
	}
	for i, v := range x[:len(dst)] {
		dst[i] += v
	}
}

func addScalar[T tensor.Number](dst, x []T, y T) {
	if d, ok := asFloat32(dst); ok {
		cpu.BinaryScalar(cpu.OpAdd, d, floats(x), any(y).(float32))
		return
	}
	for i, v := range x[:len(dst)] {
		dst[i] = v + y
	}
}

func divideBy[T tensor.Real](dst, x []T, y T) {
	if d, ok := asFloat32(dst); ok {
		cpu.BinaryScalar(cpu.OpDiv, d, floats(x), float32(y))
		return
	}
	for i, v := range x[:len(dst)] {
		dst[i] = v / y
	}
}

func mul[T tensor.Number](dst, x, y []T) {
	if d, ok := asFloat32(dst); ok {
		cpu.Mul(d, floats(x), floats(y))
		return
	}
	for i := range dst {
		dst[i] = x[i] * y[i]
	}
}

func maxTo[T tensor.Real](dst, x []T) {
	if d, ok := asFloat32(dst); ok {
		cpu.Max(d, d, floats(x))
		return
	}
	for i, v := range x[:len(dst)] {
		dst[i] = max(dst[i], v)
	}
}

// mulAddRows sets each row of dst to x*scale + bias. One of scale and bias may be nil.
func mulAddRows[T tensor.Number](dst, x, scale, bias []T) {
	cols := max(len(scale), len(bias))
	if d, ok := asFloat32(dst); ok {
		cpu.MulAddRows(d, floats(x), cols, floats(scale), floats(bias), cpu.Activation{})
		return
	}
	for at := 0; at < len(dst); at += cols {
		row := dst[at : at+cols]
		if scale != nil {
			mul(row, x[at:], scale)
		} else {
			copy(row, x[at:])
		}
		addTo(row[:len(bias)], bias)
	}
}

// columnSums sets dst, which must not be empty, to the sum of the rows of x.
func columnSums[T tensor.Number](dst, x []T) {
	if d, ok := asFloat32(dst); ok && len(x) > 0 {
		cpu.ColumnSums(d, floats(x), len(x)/len(d), len(d))
		return
	}
	clear(dst)
	for at := 0; at < len(x); at += len(dst) {
		addTo(dst, x[at:])
	}
}

func sum[T tensor.Number](x []T) (total T) {
	if f, ok := asFloat32(x); ok {
		return any(cpu.Sum(f)).(T)
	}
	for _, v := range x {
		total += v
	}
	return total
}

func maxOf[T tensor.Float](x []T) T {
	if f, ok := asFloat32(x); ok {
		return T(cpu.MaxOf(f))
	}
	greatest := T(math.Inf(-1))
	for _, v := range x {
		greatest = max(greatest, v)
	}
	return greatest
}

func exp[T tensor.Float](dst, x []T) {
	if d, ok := asFloat32(dst); ok {
		cpu.Exp(d, floats(x))
		return
	}
	for i := range dst {
		dst[i] = T(math.Exp(float64(x[i])))
	}
}

func fill[T tensor.Number](dst []T, value T) {
	for i := range dst {
		dst[i] = value
	}
}

func convert[From tensor.Real | int, To tensor.Real](dst []To, x []From) []To {
	for i := range dst {
		dst[i] = To(x[i])
	}
	return dst
}

// lowest returns the least finite value of T.
func lowest[T tensor.Real]() T {
	dtype, huge := tensor.TypeOf[T](), math.MaxFloat64
	switch {
	case dtype.IsUnsigned():
		return 0
	case dtype.IsSigned():
		return T(int64(-1) << (8*dtype.Size() - 1))
	case dtype == tensor.Float32:
		huge = math.MaxFloat32
	}
	return T(-huge)
}

// matrix is row-major data whose rows, as stored, are stride apart.
type matrix[T tensor.Number] struct {
	data       []T
	stride     int
	transposed bool
}

func rowsOf[T tensor.Number](data []T, stride int) matrix[T] { return matrix[T]{data, stride, false} }

func (m matrix[T]) transpose() matrix[T] { return matrix[T]{m.data, m.stride, true} }

// multiply sets the m×n matrix c to a·b, or adds that to it. k is the inner size.
func multiply[T tensor.Number](team *cpu.Team, m, n, k int, a, b, c matrix[T], add bool) {
	if m == 0 || n == 0 {
		return
	}
	if out, ok := asFloat32(c.data); ok && k > 0 {
		var ep cpu.Epilogue
		if add {
			ep.Residual = out
		}
		cpu.MatMul(team, 1, m, n, k, cpu.Operand{Data: floats(a.data), Stride: a.stride, Transposed: a.transposed},
			cpu.Operand{Data: floats(b.data), Stride: b.stride, Transposed: b.transposed}, out, c.stride, &ep)
		return
	}
	dense, memory := borrow[T](m * n)
	defer memory.release()
	product.Multiply(team, 1, m, n, k, product.Operand[T]{Data: a.data, Stride: a.stride, Transposed: a.transposed},
		product.Operand[T]{Data: b.data, Stride: b.stride, Transposed: b.transposed}, dense)
	for i := range m {
		if row := c.data[i*c.stride:][:n]; add {
			addTo(row, dense[i*n:])
		} else {
			copy(row, dense[i*n:])
		}
	}
}
