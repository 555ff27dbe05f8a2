package math

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/broadcast"
	"github.com/runnel-ml/runnel/internal/tensor"
)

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
		switch {
		case step[0] == 0 && picks[0]:
			spread(dst, a, step[1])
		case step[0] == 0:
			spread(dst, b, step[2])
		case step[2] == 0:
			if step[1] == 0 {
				a = spread(dst, a, 0)
			}
			overlay(dst, picks, true, a, b[0])
		case step[1] == 0:
			overlay(dst, picks, false, b, a[0])
		default:
			blend(dst, picks, a, b)
		}
	})
}

// spread fills dst from a run whose step is 0 or 1, and returns it.
func spread[T any](dst, src []T, step int) []T {
	if step == 0 {
		fill(dst, src[0])
	} else {
		copy(dst, src)
	}
	return dst
}

// blend loads both values before it chooses, so that the choice needs no branch.
func blend[T any](dst []T, picks []bool, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i, pick := range picks[:len(dst)] {
		x, y := a[i], b[i]
		if pick {
			y = x
		}
		dst[i] = y
	}
}

// overlay takes src where the pick is keep, and the constant elsewhere, as an attention mask does.
func overlay[T any](dst []T, picks []bool, keep bool, src []T, constant T) {
	src = src[:len(dst)]
	for i, pick := range picks[:len(dst)] {
		x := src[i]
		if pick != keep {
			x = constant
		}
		dst[i] = x
	}
}
