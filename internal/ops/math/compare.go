package math

import (
	"github.com/runnel-ml/runnel/internal/kernel"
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
//
//go:noinline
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

func and(dst, a, b []bool) {
	p, q := masks(len(a), len(b))
	for i := range dst {
		x, y := a[i&p], b[i&q]
		dst[i] = x && y
	}
}

func or(dst, a, b []bool) {
	p, q := masks(len(a), len(b))
	for i := range dst {
		x, y := a[i&p], b[i&q]
		dst[i] = x || y
	}
}

func logicalOps() []kernel.Op {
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
