// Package broadcast walks up to three operands that are broadcast to one shape,
// in runs along which each operand is contiguous or constant.
package broadcast

import "github.com/runnel-ml/runnel/internal/tensor"

// Offsets has an element offset, or a stride, for each operand.
type Offsets [3]int

// Axis is a group of neighbouring dimensions that every operand either has or repeats.
type Axis struct {
	Size    int
	Strides Offsets // zero for an operand that repeats
}

// Plan is the axes of a broadcast, innermost first. It has at least two,
// and the strides of the first are 0 or 1.
type Plan []Axis

// Room is memory for a plan of the usual size, to be kept on the caller's stack.
type Room [6]Axis

// New plans the broadcast of operands to out, which they must fit. room may be nil.
func New(room *Room, out tensor.Shape, operands ...tensor.Shape) Plan {
	var plan Plan
	if room != nil {
		plan = room[:0]
	}
	extents, last := Offsets{1, 1, 1}, -1
	for back := 1; back <= len(out); back++ {
		size := out[len(out)-back]
		if size == 1 {
			continue
		}
		axis, present := Axis{Size: size}, 0
		for i, dims := range operands {
			if back <= len(dims) && dims[len(dims)-back] != 1 {
				axis.Strides[i] = extents[i]
				extents[i] *= size
				present |= 1 << i
			}
		}
		if present == last {
			plan[len(plan)-1].Size *= size
		} else {
			plan, last = append(plan, axis), present
		}
	}
	for len(plan) < 2 {
		plan = append(plan, Axis{Size: 1})
	}
	return plan
}

// Steps returns how far each operand moves for one element of a run: 0 or 1.
func (p Plan) Steps() Offsets { return p[0].Strides }

// At returns where each operand has the element that goes to index i of the output.
func (p Plan) At(i int) (from Offsets) {
	for k := 0; i > 0; k++ {
		from.advance(&p[k], i%p[k].Size)
		i /= p[k].Size
	}
	return from
}

func (o *Offsets) advance(axis *Axis, count int) {
	o[0] += count * axis.Strides[0]
	o[1] += count * axis.Strides[1]
	o[2] += count * axis.Strides[2]
}

// Runs covers the output's elements [lo, hi) in order. It calls visit with each run's
// start in the output, its length, and its start in each operand.
func (p Plan) Runs(lo, hi int, visit func(at, n int, from Offsets)) {
	if lo >= hi {
		return
	}
	width := p[0].Size
	if into := lo % width; into != 0 {
		n := min(width-into, hi-lo)
		visit(lo, n, p.At(lo))
		lo += n
	}
	for lo < hi {
		from := p.At(lo)
		for row := lo / width % p[1].Size; row < p[1].Size && lo < hi; row++ {
			visit(lo, min(width, hi-lo), from)
			from.advance(&p[1], 1)
			lo += width
		}
	}
}

// Expand fills dst, of shape out, with src, of shape in.
func Expand[T any](dst []T, out tensor.Shape, src []T, in tensor.Shape) {
	var room Room
	plan := New(&room, out, in)
	plan.Runs(0, len(dst), func(at, n int, from Offsets) {
		run := dst[at : at+n]
		if plan.Steps()[0] == 1 {
			copy(run, src[from[0]:])
			return
		}
		value := src[from[0]]
		for i := range run {
			run[i] = value
		}
	})
}

// Map3 sets each element of dst to f of the elements of a, b and c that the plan gives it.
// It suits ops whose f costs more than a call.
func Map3[A, B, C, R any](p Plan, dst []R, a []A, b []B, c []C, f func(A, B, C) R) {
	step := p.Steps()
	p.Runs(0, len(dst), func(at, n int, from Offsets) {
		for i := range n {
			dst[at+i] = f(a[from[0]+i*step[0]], b[from[1]+i*step[1]], c[from[2]+i*step[2]])
		}
	})
}
