package array

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func padOps() []kernel.Op {
	return []kernel.Op{
		{Name: "Pad", Shape: padShape, New: newPad},
		{Name: "PadV2", Shape: padShape, Run: func(c *kernel.Context) error { return pad(c, c.In(2)) }},
		{Name: "MirrorPad", Shape: mirrorPadShape, Run: func(c *kernel.Context) error { return pad(c, nil) }},
		{Name: "MirrorPadGrad", Shape: mirrorPadGradShape, Run: mirrorPadGrad},
	}
}

// paddings returns input 0's dimensions and the amounts before and after each.
// If it reports that those are not known, it has set the output's rank where it can.
func paddings(s *kernel.Shapes) (dims tensor.Shape, pads []int, ok bool) {
	s.Want(1, tensor.Unknown, 2)
	if dims, ok = rankedBy(s, 1, 2); !ok {
		return nil, nil, false
	}
	if pads, ok = s.Ints(1); !ok {
		s.Set(0, tensor.UnknownDims(len(dims))...)
	} else if !tensor.Shape(pads).Known() {
		s.Fail("paddings must not be negative, but are %v", pads)
	}
	return dims.Clone(), pads, ok && !s.Failed()
}

func padShape(s *kernel.Shapes) {
	if s.NumInputs() > 2 {
		s.Scalars(2)
	}
	if dims, pads, ok := paddings(s); ok {
		for i, d := range dims {
			dims[i] = sum(s, d, sum(s, pads[2*i], pads[2*i+1]))
		}
		s.Set(0, dims...)
	}
}

// mirrorGap returns how many elements at an edge the mirror image leaves out.
func mirrorGap(n *kernel.Node) int {
	if n.Attr.String("mode") == "REFLECT" {
		return 1
	}
	return 0
}

func checkMirror(s *kernel.Shapes, dims tensor.Shape, pads []int) {
	for i, amount := range pads {
		if size := dims[i/2]; size >= 0 && amount > size-mirrorGap(s.Node) {
			s.Fail("a padding of %d is too large to mirror a dimension of size %d in mode %s", amount, size, s.Attr.String("mode"))
		}
	}
}

func mirrorPadShape(s *kernel.Shapes) {
	if dims, pads, ok := paddings(s); ok {
		checkMirror(s, dims, pads)
		padShape(s)
	}
}

func newPad(n *kernel.Node) (kernel.Kernel, error) {
	zero, err := tensor.New(n.OutTypes[0], nil)
	return func(c *kernel.Context) error { return pad(c, zero) }, err
}

// pad writes every element once: the interior, then the borders of each axis from the last.
// They hold value, or a mirror image if that is nil.
func pad(c *kernel.Context, value *tensor.Tensor) error {
	var stack [layout.StackRank]layout.Axis
	in, out, pads := c.In(0), c.Out(0), c.Ints(1)
	axes, at := layout.Box(stack[:0], in.Shape(), out.Shape(), in.Shape()), 0
	for i, a := range axes {
		at += pads[2*i] * a.Dst
	}
	layout.Copy(c.Team, out, at, in, 0, axes...)

	source, moves, gap := value, 0, 0
	if value == nil {
		source, moves, gap = out, 1, mirrorGap(c.Node)
	}
	for i := range axes {
		axes[i].Src = moves * axes[i].Dst
	}
	for i := len(axes) - 1; i >= 0; i-- {
		before, size, stride := pads[2*i], axes[i].Size, axes[i].Dst
		at -= before * stride
		axes[i].Size, axes[i].Src = before, -moves*stride
		layout.Copy(c.Team, out, at, source, moves*(at+(2*before-1+gap)*stride), axes...)
		axes[i].Size = pads[2*i+1]
		end := at + (before+size)*stride
		layout.Copy(c.Team, out, end, source, moves*(end-(1+gap)*stride), axes...)
		axes[i].Size, axes[i].Src = out.Dim(i), moves*stride
	}
	return nil
}

func mirrorPadGradShape(s *kernel.Shapes) {
	dims, pads, ok := paddings(s)
	if !ok {
		return
	}
	for i, d := range dims {
		switch total := sum(s, pads[2*i], pads[2*i+1]); {
		case d >= 0 && total >= d:
			s.Fail("the paddings of dimension %d, %d in all, must be less than its size %d", i, total, d)
		case d >= 0:
			dims[i] -= total
		case total > 0:
			dims[i] = tensor.Unknown
		}
	}
	checkMirror(s, dims, pads)
	s.Set(0, dims...)
}

// mirrorPadGrad folds the borders back, one axis at a time.
func mirrorPadGrad(c *kernel.Context) error {
	current, pads, gap := c.In(0), c.Ints(1), mirrorGap(c.Node)
	for axis, size := range c.OutShape(0) {
		outer, padded, inner := current.Shape().Around(axis)
		if padded == size {
			continue
		}
		rows := make([]int, outer*padded)
		for i := range rows {
			at := i%padded - pads[2*axis]
			if at < 0 {
				at = gap - 1 - at
			} else if at >= size {
				at = 2*size - 1 - gap - at
			}
			rows[i] = i/padded*size + at
		}
		folded := tensor.Zeros(current.DType(), withDim(current.Shape(), axis, size))
		if err := layout.Scatter(layout.Add, folded, current, rows, inner); err != nil {
			return err
		}
		current = folded
	}
	c.Set(0, current)
	return nil
}
