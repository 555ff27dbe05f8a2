package math

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/broadcast"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func equalityOps[T comparable]() []kernel.Op {
	return []kernel.Op{
		equality("Equal", false, binaryKernel(cheap, func(dst []bool, a, b []T) { equal(dst, a, b, true) })),
		equality("NotEqual", true, binaryKernel(cheap, func(dst []bool, a, b []T) { equal(dst, a, b, false) })),
	}
}

func equal[T comparable](dst []bool, a, b []T, want bool) {
	p, q := masks(len(a), len(b))
	for i := range dst {
		dst[i] = (a[i&p] == b[i&q]) == want
	}
}

// equality makes a comparison that may give one answer, in place of an error, for shapes that do not broadcast.
func equality(name string, incompatible bool, run kernel.Kernel) kernel.Op {
	return kernel.Op{Name: name, Shape: equalityShape, Run: func(c *kernel.Context) error {
		if len(c.OutShape(0)) == 0 && c.In(0).Rank() > 0 {
			kernel.Out[bool](c, 0)[0] = incompatible
			return nil
		}
		return run(c)
	}}
}

func equalityShape(s *kernel.Shapes) {
	a, aRanked := s.In(0)
	b, bRanked := s.In(1)
	if s.Attr.Bool("incompatible_shape_error") || !aRanked || !bRanked || len(a) == 0 || len(b) == 0 {
		broadcastShape(s)
	} else if dims, ok := kernel.Broadcast(a, b); !ok {
		s.Set(0)
	} else if a.Known() && b.Known() {
		setChecked(s, dims)
	}
}

func orderOps[T tensor.Real]() []kernel.Op {
	return []kernel.Op{
		binary("Less", less[T]),
		binary("LessEqual", lessEqual[T]),
		binary("Greater", func(dst []bool, a, b []T) { less(dst, b, a) }),
		binary("GreaterEqual", func(dst []bool, a, b []T) { lessEqual(dst, b, a) }),
		binary("Maximum", maximum[T]),
		binary("Minimum", minimum[T]),
		binary("SquaredDifference", squaredDifference[T]),
		unaryFunc("Sign", sign[T]),
	}
}

func less[T tensor.Real](dst []bool, a, b []T) {
	p, q := masks(len(a), len(b))
	for i := range dst {
		dst[i] = a[i&p] < b[i&q]
	}
}

func lessEqual[T tensor.Real](dst []bool, a, b []T) {
	p, q := masks(len(a), len(b))
	for i := range dst {
		dst[i] = a[i&p] <= b[i&q]
	}
}

func maximum[T tensor.Real](dst, a, b []T) {
	p, q := masks(len(a), len(b))
	for i := range dst {
		dst[i] = max(a[i&p], b[i&q])
	}
}

func minimum[T tensor.Real](dst, a, b []T) {
	p, q := masks(len(a), len(b))
	for i := range dst {
		dst[i] = min(a[i&p], b[i&q])
	}
}

func sign[T tensor.Real](x T) T {
	one := T(1)
	switch {
	case x > 0:
		return one
	case x < 0:
		return -one
	}
	return x
}

func logicalOps() []kernel.Op {
	and := pairwise(func(x, y bool) bool { return x && y })
	or := pairwise(func(x, y bool) bool { return x || y })
	return []kernel.Op{
		binary("LogicalAnd", and),
		binary("LogicalOr", or),
		unary("LogicalNot", func(dst, src []bool) {
			for i, x := range src {
				dst[i] = !x
			}
		}),
		reduction("All", logicalReducer(true, and).run),
		reduction("Any", logicalReducer(false, or).run),
	}
}

// scalarsOrSameShape is the rule of an op whose inputs are scalars or share one shape.
func scalarsOrSameShape(s *kernel.Shapes) {
	var shaped []int
	unranked := false
	for i := range s.NumInputs() {
		dims, ranked := s.In(i)
		if unranked = unranked || !ranked; len(dims) > 0 {
			shaped = append(shaped, i)
		}
	}
	if len(shaped) > 0 {
		s.SetPartial(0, s.Same(shaped...))
	} else if !unranked {
		s.Set(0)
	}
}

func clipShape(s *kernel.Shapes) {
	for bound := 1; bound <= 2; bound++ {
		if dims, _ := s.In(bound); len(dims) > 0 {
			s.Same(0, bound)
		}
	}
	kernel.Unchanged(s)
}

func clipOp[T any](greater, lesser binaryLoop[T, T]) kernel.Op {
	return kernel.Op{Name: "ClipByValue", Shape: clipShape, Run: func(c *kernel.Context) error {
		if dst := kernel.Out[T](c, 0); len(dst) > 0 {
			lesser(dst, kernel.In[T](c, 0), kernel.In[T](c, 2))
			greater(dst, dst, kernel.In[T](c, 1))
		}
		return nil
	}}
}

func selectOps[T any](T) []kernel.Op {
	return []kernel.Op{
		{Name: "Select", Shape: selectShape, Run: func(c *kernel.Context) error {
			// The condition has the leading dimensions of the values: none, one or all.
			rows := c.In(0).Len()
			all := tensor.Shape{rows, c.In(1).Len() / max(rows, 1)}
			var room broadcast.Room
			choose[T](c, broadcast.New(&room, all, tensor.Shape{rows, 1}, all, all))
			return nil
		}},
		{Name: "SelectV2", Shape: broadcastShape, Run: func(c *kernel.Context) error {
			var room broadcast.Room
			choose[T](c, broadcast.New(&room, c.OutShape(0), c.In(0).Shape(), c.In(1).Shape(), c.In(2).Shape()))
			return nil
		}},
	}
}

func selectShape(s *kernel.Shapes) {
	shape := s.Same(1, 2)
	switch condition, _ := s.In(0); {
	case len(condition) > 1:
		shape = s.Same(0, 1, 2)
	case len(condition) == 1 && len(shape.Dims) > 0:
		s.Merge("the length of the condition and the first size of the values", condition[0], shape.Dims[0])
	case len(condition) == 1 && shape.Ranked:
		s.Fail("a condition of shape %v cannot select between scalars", condition)
	}
	s.SetPartial(0, shape)
}

func choose[T any](c *kernel.Context, plan broadcast.Plan) {
	n := c.Out(0).Len()
	if staysSerial(n, cheap) {
		chooseRange[T](c, plan, 0, n)
		return
	}
	shared := append(broadcast.Plan(nil), plan...) // so that plan stays on the stack
	c.Team.For(n, cheap, func(lo, hi int) { chooseRange[T](c, shared, lo, hi) })
}

func chooseRange[T any](c *kernel.Context, plan broadcast.Plan, lo, hi int) {
	condition, a, b, out := kernel.In[bool](c, 0), tensor.Raw[T](c.In(1)), tensor.Raw[T](c.In(2)), tensor.Raw[T](c.Outputs[0])
	step := plan.Steps()
	plan.Runs(lo, hi, func(at, n int, from broadcast.Offsets) {
		dst, picks, a, b := out[at:at+n], condition[from[0]:], a[from[1]:], b[from[2]:]
		p, q := -step[1], -step[2]
		if step[0] == 0 {
			if !picks[0] {
				a, p = b, q
			}
			if p == 0 {
				fill(dst, a[0])
			} else {
				copy(dst, a)
			}
			return
		}
		for i, pick := range picks[:len(dst)] {
			x, y := a[i&p], b[i&q] // both are loaded, so that the choice needs no branch
			if pick {
				y = x
			}
			dst[i] = y
		}
	})
}
