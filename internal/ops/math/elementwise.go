package math

import (
	"sync"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/broadcast"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Costs of one element, in the units of Team.For.
const (
	cheap     = 1
	costly    = 32   // a call of a scalar function
	iterative = 2048 // a series or a continued fraction
	// serialWork is the cost below which a kernel does not even make the closure for Team.For.
	serialWork = 32 << 10
)

// staysSerial reports whether n items of some cost are not worth sharing out.
func staysSerial(n, cost int) bool { return n < serialWork && cost < serialWork && n*cost < serialWork }

// A unaryLoop computes dst from as many elements of src.
type unaryLoop[T, R any] = func(dst []R, src []T)

// A binaryLoop computes dst from a and b, each of which is as long as dst or is one element
// that repeats. dst may be a or b.
type binaryLoop[T, R any] = func(dst []R, a, b []T)

// masks gives what a binaryLoop ands an index with, to read a and b.
func masks(a, b int) (int, int) { return -min(a-1, 1), -min(b-1, 1) }

// The functions that make kernels are not inlined: each use would get its own copy
// of the kernel for each type.

//go:noinline
func unary[T, R any](name string, loop unaryLoop[T, R]) kernel.Op {
	return unaryOfCost(name, cheap, loop)
}

//go:noinline
func unaryOfCost[T, R any](name string, cost int, loop unaryLoop[T, R]) kernel.Op {
	return kernel.Op{Name: name, Shape: kernel.Unchanged, Run: func(c *kernel.Context) error {
		src, dst := kernel.In[T](c, 0), kernel.Out[R](c, 0)
		if staysSerial(len(dst), cost) {
			loop(dst, src)
		} else {
			c.Team.For(len(dst), cost, func(lo, hi int) { loop(dst[lo:hi], src[lo:hi]) })
		}
		return nil
	}}
}

// unaryFunc is the op that calls f on each element.
//
//go:noinline
func unaryFunc[T, R any](name string, f func(T) R) kernel.Op {
	return unaryOfCost(name, costly, func(dst []R, src []T) {
		for i, x := range src {
			dst[i] = f(x)
		}
	})
}

func broadcastShape(s *kernel.Shapes) {
	var out tensor.Shape
	for i := range s.NumInputs() {
		dims, ranked := s.In(i)
		if !ranked {
			return
		}
		out = s.Broadcast(out, dims)
	}
	setChecked(s, out)
}

// setChecked gives the first output's dimensions, and fails if their product overflows.
func setChecked(s *kernel.Shapes, dims tensor.Shape) {
	if dims.Known() && dims.Len() < 0 {
		s.Fail("an output of shape %v has too many elements", dims)
	}
	s.Set(0, dims...)
}

func sameShapes(s *kernel.Shapes) {
	inputs := make([]int, s.NumInputs())
	for i := range inputs {
		inputs[i] = i
	}
	s.SetPartial(0, s.Same(inputs...))
}

//go:noinline
func binary[T, R any](name string, loop binaryLoop[T, R]) kernel.Op {
	return kernel.Op{Name: name, Shape: broadcastShape, Run: binaryKernel(cheap, loop)}
}

// binaryFunc is the op that calls f on each pair of elements.
//
//go:noinline
func binaryFunc[T, R any](name string, f func(T, T) R) kernel.Op {
	return kernel.Op{Name: name, Shape: broadcastShape, Run: binaryKernel(costly, pairwise(f))}
}

func pairwise[T, R any](f func(T, T) R) binaryLoop[T, R] {
	return func(dst []R, a, b []T) {
		p, q := masks(len(a), len(b))
		for i := range dst {
			dst[i] = f(a[i&p], b[i&q])
		}
	}
}

//go:noinline
func binaryKernel[T, R any](cost int, loop binaryLoop[T, R]) kernel.Kernel {
	return func(c *kernel.Context) error {
		a, b, dst := kernel.In[T](c, 0), kernel.In[T](c, 1), kernel.Out[R](c, 0)
		switch n := len(dst); {
		case n == 0:
		case !staysSerial(n, cost):
			c.Team.For(n, cost, func(lo, hi int) { broadcastRange(c, loop, dst, a, b, lo, hi) })
		case (len(a) == n || len(a) == 1) && (len(b) == n || len(b) == 1):
			loop(dst, a, b)
		default:
			broadcastRange(c, loop, dst, a, b, 0, n)
		}
		return nil
	}
}

// broadcastRange computes the elements [lo, hi) of a binary op's output.
func broadcastRange[T, R any](c *kernel.Context, loop binaryLoop[T, R], dst []R, a, b []T, lo, hi int) {
	var room broadcast.Room
	plan := broadcast.New(&room, c.OutShape(0), c.In(0).Shape(), c.In(1).Shape())
	if width := plan[0].Size; width <= shortRow && hi-lo >= tileLen && len(plan) == 2 && c.InTypes[0].Size() > 0 {
		switch {
		case len(a) == len(dst) && len(b) == width && plan.Steps()[1] == 1:
			tiled(b, lo, hi, func(at int, tile []T) { loop(dst[at:][:len(tile)], a[at:][:len(tile)], tile) })
			return
		case len(b) == len(dst) && len(a) == width && plan.Steps()[0] == 1:
			tiled(a, lo, hi, func(at int, tile []T) { loop(dst[at:][:len(tile)], tile, b[at:][:len(tile)]) })
			return
		}
	}
	step := plan.Steps()
	plan.Runs(lo, hi, func(at, n int, from broadcast.Offsets) {
		loop(dst[at:at+n], a[from[0]:][:max(n*step[0], 1)], b[from[1]:][:max(n*step[1], 1)])
	})
}

// A row vector of at most shortRow elements, such as an image's channel means, is
// repeated to about tileLen elements, so that the loop has long runs.
const shortRow, tileLen = 128, 1024

// tiled covers [lo, hi) with repetitions of row, which is taken to start at zero.
func tiled[T any](row []T, lo, hi int, visit func(at int, tile []T)) {
	tile, memory := borrow[T](tileLen - tileLen%len(row))
	defer memory.release()
	shift := lo % len(row)
	copy(tile[copy(tile, row[shift:]):], row[:shift])
	for filled := len(row); filled < len(tile); {
		filled += copy(tile[filled:], tile[:filled])
	}
	for at := lo; at < hi; at += len(tile) {
		visit(at, tile[:min(len(tile), hi-at)])
	}
}

// scratch is working memory that passes from one kernel to the next.
type scratch struct {
	buffer tensor.Buffer
	tensor tensor.Tensor
	shape  [1]int
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// borrow returns n numbers or booleans of unspecified value, valid until they are released.
func borrow[T any](n int) ([]T, *scratch) {
	s := scratches.Get().(*scratch)
	s.shape[0] = n
	s.buffer.Lend(&s.tensor, tensor.TypeOf[T](), s.shape[:])
	return tensor.Data[T](&s.tensor), s
}

func (s *scratch) release() { scratches.Put(s) }

func fill[T any](dst []T, value T) {
	for i := range dst {
		dst[i] = value
	}
}

// keyedBy makes an attribute other than T choose the ops' kernels.
func keyedBy(attr string, ops ...kernel.Op) []kernel.Op {
	for i := range ops {
		ops[i].By = attr
	}
	return ops
}
