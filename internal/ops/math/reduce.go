package math

import (
	"math"
	"math/cmplx"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func reduction(name string, run kernel.Kernel) kernel.Op {
	return kernel.Op{Name: name, Shape: reductionShape, Run: run}
}

func reductionShape(s *kernel.Shapes) {
	dims, ranked := s.In(0)
	axes, known := s.Ints(1)
	keep := s.Attr.Bool("keep_dims")
	if !ranked {
		return
	}
	if !known {
		if keep {
			s.Set(0, tensor.UnknownDims(len(dims))...)
		}
		return
	}
	reduced := make([]bool, len(dims))
	for _, axis := range axes {
		index, ok := s.Axis(axis, len(dims))
		if !ok {
			return
		}
		if reduced[index] {
			s.Fail("axis %d is listed twice in %v", index, axes)
		}
		reduced[index] = true
	}
	var out tensor.Shape
	for i, size := range dims {
		if !reduced[i] {
			out = append(out, size)
		} else if keep {
			out = append(out, 1)
		}
	}
	s.Set(0, out...)
}

// planPasses appends a pass for each run of neighbouring axes that a reduction removes, innermost first.
func planPasses(passes []pass, dims tensor.Shape, axes []int) []pass {
	var reduced [tensor.MaxRank]bool
	for _, axis := range axes {
		reduced[(axis+len(dims))%len(dims)] = true
	}
	outer, inner, joins := dims.Len(), 1, false
	for i := len(dims) - 1; i >= 0; i-- {
		size := dims[i]
		if size == 1 {
			continue
		}
		outer /= size
		switch {
		case !reduced[i]:
			inner *= size
		case joins:
			last := &passes[len(passes)-1]
			last.outer, last.size = outer, last.size*size
		default:
			passes = append(passes, pass{outer, size, inner})
		}
		joins = reduced[i]
	}
	return passes
}

func (r *reducer[T]) run(c *kernel.Context) error {
	r.reduceAxes(c, kernel.Out[T](c, 0), kernel.In[T](c, 0))
	return nil
}

// reduceAxes reduces src, which has the shape of a reduction's input, over the node's axes.
func (r *reducer[T]) reduceAxes(c *kernel.Context, dst, src []T) {
	switch len(src) {
	case 0:
		fill(dst, r.identity)
	case len(dst):
		copy(dst, src)
	default:
		r.runPasses(c.Team, dst, src, planPasses(make([]pass, 0, 4), c.In(0).Shape(), c.Ints(1)))
	}
}

func (r *reducer[T]) runPasses(team *cpu.Team, dst, src []T, passes []pass) {
	p := passes[0]
	if len(passes) == 1 {
		r.reduce(team, dst, src, p)
		return
	}
	partial, memory := borrow[T](p.outer * p.inner)
	r.reduce(team, partial, src, p)
	r.runPasses(team, dst, partial, passes[1:])
	memory.release()
}

// reducedCount returns how many elements go into each of a reduction's results.
func reducedCount(c *kernel.Context) int { return c.In(0).Len() / max(c.OutShape(0).Len(), 1) }

func divideByCount[T tensor.Real](values []T, count int) {
	divisor := T(count)
	if divisor == 0 && tensor.TypeOf[T]().IsInteger() { // there are no elements, or their number wraps
		clear(values)
		return
	}
	for i := range values {
		values[i] /= divisor
	}
}

func divideParts[T tensor.Complex](values []T, count int) {
	for i, z := range values {
		values[i] = T(complex(real(complex128(z))/float64(count), imag(complex128(z))/float64(count)))
	}
}

func mean[T any](sum *reducer[T], divide func([]T, int)) kernel.Kernel {
	return func(c *kernel.Context) error {
		dst := kernel.Out[T](c, 0)
		sum.reduceAxes(c, dst, kernel.In[T](c, 0))
		divide(dst, reducedCount(c))
		return nil
	}
}

// integerMean sums in 64 bits, so that narrow integers do not overflow.
func integerMean(c *kernel.Context) error {
	if err := c.AdmitScratch(2 * (c.In(0).Len() + c.OutShape(0).Len())); err != nil {
		return err
	}
	if c.InTypes[0].IsSigned() {
		meanAs[int64](c)
	} else {
		meanAs[uint64](c)
	}
	return nil
}

func meanAs[W int64 | uint64](c *kernel.Context) {
	out := c.Out(0)
	means := make([]W, out.Len())
	sumReducer[W]().reduceAxes(c, means, tensor.Data[W](castTo(tensor.TypeOf[W](), c.In(0))))
	divideByCount(means, reducedCount(c))
	castRange(out, tensor.Vector(means...), 0, len(means))
}

func norm[T any](sum *reducer[T], square, root func(T) T) kernel.Kernel {
	return func(c *kernel.Context) error {
		src, dst := kernel.In[T](c, 0), kernel.Out[T](c, 0)
		if err := c.AdmitScratch(c.In(0).Footprint() / 4); err != nil {
			return err
		}
		squares, memory := borrow[T](len(src))
		mapInto(squares, src, square)
		sum.reduceAxes(c, dst, squares)
		memory.release()
		mapInto(dst, dst, root)
		return nil
	}
}

func realNorm[T tensor.Real](sum *reducer[T]) kernel.Kernel {
	return norm(sum, func(x T) T { return x * x }, func(x T) T { return T(math.Sqrt(float64(x))) })
}

func complexNorm[T tensor.Complex](sum *reducer[T]) kernel.Kernel {
	return norm(sum,
		func(z T) T { return T(complex128(z) * cmplx.Conj(complex128(z))) },
		func(z T) T { return T(cmplx.Sqrt(complex128(z))) })
}

// axisOf reads a scalar axis of the first input, and reports whether it is known and valid.
func axisOf(s *kernel.Shapes) (axis int, ok bool) {
	s.Scalars(1)
	dims, ranked := s.MinRank(0, 1)
	axis, known := s.Int(1)
	if !ranked || !known {
		return 0, false
	}
	return s.Axis(axis, len(dims))
}

// aroundAxis views the first input as three dimensions, round the axis that the second names.
func aroundAxis(c *kernel.Context) (outer, size, inner int) {
	rank := c.In(0).Rank()
	return c.In(0).Shape().Around((c.Int(1) + rank) % rank)
}

func argShape(s *kernel.Shapes) {
	dims, _ := s.In(0)
	if axis, ok := axisOf(s); ok {
		if dims[axis] == 0 {
			s.Fail("axis %d of shape %v is empty", axis, dims)
		}
		s.Set(0, append(dims[:axis:axis], dims[axis+1:]...)...)
	} else if len(dims) > 0 {
		s.Set(0, tensor.UnknownDims(len(dims)-1)...)
	}
}

func argOps[T tensor.Real]() []kernel.Op {
	return []kernel.Op{
		{Name: "ArgMax", Shape: argShape, Run: func(c *kernel.Context) error { return argExtreme[T](c, true) }},
		{Name: "ArgMin", Shape: argShape, Run: func(c *kernel.Context) error { return argExtreme[T](c, false) }},
	}
}

func argExtreme[T tensor.Real](c *kernel.Context, greatest bool) error {
	_, size, inner := aroundAxis(c)
	src, out := tensor.Raw[T](c.In(0)), c.Out(0)
	if err := c.AdmitScratch(2 * out.Len()); err != nil {
		return err
	}
	indices, memory := borrow[int64](out.Len())
	if staysSerial(len(src), cheap) {
		findExtremes(indices, src, size, inner, greatest, 0, len(indices))
	} else {
		c.Team.For(len(indices), size, func(lo, hi int) { findExtremes(indices, src, size, inner, greatest, lo, hi) })
	}
	castRange(out, &memory.tensor, 0, len(indices))
	memory.release()
	return nil
}

// findExtremes finds the first greatest or least element of the lines [lo, hi). NaN never wins.
func findExtremes[T tensor.Real](indices []int64, src []T, size, inner int, greatest bool, lo, hi int) {
	lowest, highest := limits[T](math.Inf(1))
	for i := lo; i < hi; i++ {
		line, found := src[i/inner*size*inner+i%inner:][:(size-1)*inner+1], 0
		if greatest {
			for at, best := 0, lowest; at < len(line); at += inner {
				if line[at] > best {
					best, found = line[at], at
				}
			}
		} else {
			for at, best := 0, highest; at < len(line); at += inner {
				if line[at] < best {
					best, found = line[at], at
				}
			}
		}
		indices[i] = int64(found / inner)
	}
}

func scanShape(s *kernel.Shapes) {
	axisOf(s)
	kernel.Unchanged(s)
}

//go:noinline
func scan[T any](name string, r *reducer[T]) kernel.Op {
	return kernel.Op{Name: name, Shape: scanShape, New: func(n *kernel.Node) (kernel.Kernel, error) {
		exclusive, reverse := n.Attr.Bool("exclusive"), n.Attr.Bool("reverse")
		return func(c *kernel.Context) error {
			src, dst := kernel.In[T](c, 0), kernel.Out[T](c, 0)
			_, size, inner := aroundAxis(c)
			for at := 0; at < len(dst); at += size * inner {
				r.scanRows(dst[at:][:size*inner], src[at:], inner, exclusive, reverse)
			}
			return nil
		}, nil
	}}
}

// scanRows sets each row of dst to the reduction of the rows of src up to it.
func (r *reducer[T]) scanRows(dst, src []T, width int, exclusive, reverse bool) {
	at, step, lag := 0, width, 0
	if reverse {
		at, step = len(dst)-width, -width
	}
	if exclusive {
		lag = step
		fill(dst[at:at+width], r.identity)
	} else {
		copy(dst[at:at+width], src[at:])
	}
	if step == 1 && r.running != nil {
		r.running(dst[lag:], src)
		return
	}
	for at += step; 0 <= at && at < len(dst); at += step {
		r.fold(dst[at:at+width], dst[at-step:][:width], src[at-lag:][:width])
	}
}
