// Package product multiplies matrices of any number type.
package product

import (
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Operand is a batch of row-major matrices.
type Operand[T tensor.Number] struct {
	Data        []T
	Stride      int  // between rows as stored
	BatchStride int  // between matrices; zero repeats one matrix
	Transposed  bool // the matrices are stored transposed
}

// Dense returns the operand for adjacent matrices that are rows×cols as the product sees them.
func Dense[T tensor.Number](data []T, rows, cols int, transposed bool) Operand[T] {
	operand := Operand[T]{Data: data, Stride: cols, BatchStride: rows * cols, Transposed: transposed}
	if transposed {
		operand.Stride = rows
	}
	return operand
}

// Multiply sets each of batch adjacent m×n matrices in c to a·b, where a is m×k and b is k×n.
// Any size may be zero, and the team may be nil.
func Multiply[T tensor.Number](team *cpu.Team, batch, m, n, k int, a, b Operand[T], c []T) {
	MultiplyStrided(team, batch, m, n, k, a, b, c, n)
}

// MultiplyStrided is Multiply where the rows of c are ldc apart, and its matrices m*ldc apart.
func MultiplyStrided[T tensor.Number](team *cpu.Team, batch, m, n, k int, a, b Operand[T], c []T, ldc int) {
	if batch == 0 || m == 0 || n == 0 {
		return
	}
	if floats, ok := any(&c).(*[]float32); ok && k > 0 {
		cpu.MatMul(team, batch, m, n, k, cpu.Operand(*any(&a).(*Operand[float32])), cpu.Operand(*any(&b).(*Operand[float32])), *floats, ldc, nil)
		return
	}
	job[T]{m, n, k, ldc, a, b, c}.run(team, batch)
}

type job[T tensor.Number] struct {
	m, n, k, ldc int
	a, b         Operand[T]
	c            []T
}

// panel is how many elements of b serve all the rows of a before the next are read, to stay in cache.
const panel = 16 << 10

func (j job[T]) run(team *cpu.Team, batch int) {
	team.For(batch*j.m, j.n*j.k, func(lo, hi int) {
		for row := lo; row < hi; row++ {
			clear(j.c[row*j.ldc:][:j.n])
		}
		depth := max(panel/j.n&^3, 16)
		for from := 0; from < j.k && (from == 0 || !team.Cancelled()); from += depth {
			for row := lo; row < hi; row++ {
				j.addRow(row, from, min(from+depth, j.k))
			}
		}
	})
}

// addRow adds the terms [from, to) to one row of the output.
func (j *job[T]) addRow(row, from, to int) {
	out := j.c[row*j.ldc:][:j.n]
	rowStride, step := j.a.Stride, 1
	if j.a.Transposed {
		rowStride, step = 1, j.a.Stride
	}
	a, b, ldb := j.a.Data[row/j.m*j.a.BatchStride+row%j.m*rowStride:], j.b.Data[row/j.m*j.b.BatchStride:], j.b.Stride
	if j.b.Transposed {
		for col := range out {
			var sum T
			for p, y := range b[col*ldb+from : col*ldb+to] {
				sum += a[(from+p)*step] * y
			}
			out[col] += sum
		}
		return
	}
	p := from
	for ; p+4 <= to; p += 4 {
		x0, x1, x2, x3 := a[p*step], a[(p+1)*step], a[(p+2)*step], a[(p+3)*step]
		b0, b1, b2, b3 := b[p*ldb:][:len(out)], b[(p+1)*ldb:][:len(out)], b[(p+2)*ldb:][:len(out)], b[(p+3)*ldb:][:len(out)]
		for col := range out {
			out[col] += x0*b0[col] + x1*b1[col] + x2*b2[col] + x3*b3[col]
		}
	}
	for ; p < to; p++ {
		x := a[p*step]
		for col, y := range b[p*ldb:][:len(out)] {
			out[col] += x * y
		}
	}
}
