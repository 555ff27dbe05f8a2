package array

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func permuteOps() []kernel.Op {
	return []kernel.Op{
		{Name: "Transpose", Shape: transposeShape, Run: transpose},
		{Name: "ConjugateTranspose", Shape: transposeShape, Run: conjugateTranspose},
		{Name: "Reverse", Shape: reverseShape, Run: reverse},
		{Name: "ReverseV2", Shape: reverseV2Shape, Run: reverseV2},
		{Name: "ReverseSequence", Shape: reverseSequenceShape, Run: reverseSequence},
		{Name: "Roll", Shape: rollShape, Run: roll},
	}
}

// distinctAxes requires axes to be valid and different, and counts them from the front in place.
func distinctAxes(s *kernel.Shapes, axes []int, rank int) bool {
	seen := make([]bool, rank)
	for i := range axes {
		axis, ok := s.Axis(axes[i], rank)
		if ok && seen[axis] {
			s.Fail("axis %d is named twice", axis)
		}
		if s.Failed() {
			return false
		}
		axes[i], seen[axis] = axis, true
	}
	return true
}

func transposeShape(s *kernel.Shapes) {
	dims, ok := rankedBy(s, 1, 1)
	if !ok {
		return
	}
	permuted := tensor.UnknownDims(len(dims))
	if perm, known := s.Ints(1); known && distinctAxes(s, perm, len(dims)) {
		for i, axis := range perm {
			permuted[i] = dims[axis]
		}
	}
	s.Set(0, permuted...)
}

func transpose(c *kernel.Context) error {
	perm := c.Ints(1)
	for i, axis := range perm {
		perm[i] = fromFront(axis, len(perm))
	}
	layout.Transpose(c.Team, c.Out(0), c.In(0), c.In(0).Shape(), perm)
	return nil
}

func conjugateTranspose(c *kernel.Context) error {
	err := transpose(c)
	layout.Conjugate(c.Outputs[0])
	return err
}

func reverseShape(s *kernel.Shapes) {
	dims, ok := rankedBy(s, 1, 1)
	if len(dims) > 0 && dims[0] == 0 {
		s.Fail("the first dimension must not be empty, but the shape is %v", dims)
	}
	if ok {
		s.Set(0, dims...)
	}
}

func reverse(c *kernel.Context) error {
	var axes []int
	for axis, flip := range kernel.In[bool](c, 1) {
		if flip {
			axes = append(axes, axis)
		}
	}
	return flip(c, axes)
}

func reverseV2Shape(s *kernel.Shapes) {
	kernel.Unchanged(s)
	dims, _ := s.In(0)
	if len(dims) == 0 { // a scalar is its own reverse, whatever the axes
		return
	}
	s.Rank(1, 1)
	if axes, known := s.Ints(1); known {
		distinctAxes(s, axes, len(dims))
	}
}

func reverseV2(c *kernel.Context) error {
	if c.In(0).Rank() == 0 {
		return flip(c, nil)
	}
	return flip(c, c.Ints(1))
}

func flip(c *kernel.Context, flipped []int) error {
	var stack [layout.StackRank]layout.Axis
	dims := c.In(0).Shape()
	axes, at := layout.Box(stack[:0], dims, dims, dims), 0
	for _, axis := range flipped {
		a := &axes[fromFront(axis, len(dims))]
		at, a.Src = at+(a.Size-1)*a.Src, -a.Src
	}
	layout.Copy(c.Team, c.Out(0), 0, c.In(0), at, axes...)
	return nil
}

func reverseSequenceShape(s *kernel.Shapes) {
	batch, sequence, count := s.Attr.Int("batch_dim"), s.Attr.Int("seq_dim"), s.Rank(1, 1)[0]
	dims, ranked := s.In(0)
	if batch == sequence || min(batch, sequence) < 0 || ranked && max(batch, sequence) >= len(dims) {
		s.Fail("batch_dim %d and seq_dim %d must be two dimensions of shape %v", batch, sequence, s.Partial(0))
	} else if ranked {
		s.Set(0, withDim(dims, batch, s.Merge("the batch size and the number of lengths", dims[batch], count))...)
	}
}

func reverseSequence(c *kernel.Context) error {
	var stack [layout.StackRank]layout.Axis
	in, out, dims := c.In(0), c.Out(0), c.In(0).Shape()
	axes := layout.Box(stack[:0], dims, dims, dims)
	batch, sequence := &axes[c.Attr.Int("batch_dim")], &axes[c.Attr.Int("seq_dim")]
	size, stride := sequence.Size, sequence.Dst
	batch.Size = 1
	for i, length := range c.Ints(1) {
		if length < 0 || length > size {
			return status.Invalidf("seq_lengths[%d] = %d is not in [0, %d]", i, length, size)
		}
		start, end := i*batch.Dst, i*batch.Dst+length*stride
		sequence.Size, sequence.Src = length, -stride
		layout.Copy(c.Team, out, start, in, end-stride, axes...)
		sequence.Size, sequence.Src = size-length, stride
		layout.Copy(c.Team, out, end, in, end, axes...)
	}
	return nil
}

func rollShape(s *kernel.Shapes) {
	kernel.Unchanged(s)
	maxRank(s, 1, 1)
	maxRank(s, 2, 1)
	s.Same(1, 2)
	if dims, ok := s.MinRank(0, 1); ok {
		axes, _ := s.Ints(2)
		for _, axis := range axes {
			s.Axis(axis, len(dims))
		}
	}
}

func roll(c *kernel.Context) error {
	in, out, dims := c.In(0), c.Out(0), c.In(0).Shape()
	if in.Len() == 0 {
		return nil
	}
	shifts, amounts := make([]int, len(dims)), c.Ints(1)
	for i, axis := range c.Ints(2) {
		axis = fromFront(axis, len(dims))
		shifts[axis] = (shifts[axis] + amounts[i]%dims[axis] + dims[axis]) % dims[axis]
	}
	// Each shift cuts the tensor into two pieces that change places.
	axes := layout.Box(nil, dims, dims, dims)
	var move func(axis, to, from int)
	move = func(axis, to, from int) {
		if axis == len(dims) {
			layout.Copy(c.Team, out, to, in, from, axes...)
			return
		}
		a, shift := &axes[axis], shifts[axis]
		a.Size = dims[axis] - shift
		move(axis+1, to+shift*a.Dst, from)
		if shift > 0 {
			a.Size = shift
			move(axis+1, to, from+(dims[axis]-shift)*a.Src)
		}
	}
	move(0, 0, 0)
	return nil
}
