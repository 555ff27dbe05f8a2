package sparse

import (
	"cmp"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func arrangeOps() []kernel.Op {
	return []kernel.Op{
		{Name: "SparseReorder", Shape: reorderShape, Run: reorder},
		{Name: "SparseReshape", Shape: reshapeShape, Run: reshape},
		{Name: "SparseConcat", Shape: concatShape, Run: concat},
		{Name: "SparseSplit", Shape: splitShape, Run: split},
		{Name: "SparseSlice", Shape: sliceShape, Run: slice},
		{Name: "SparseSliceGrad", Shape: sliceGradShape, Run: sliceGrad},
	}
}

func reorderShape(s *kernel.Shapes) {
	count, rank := operand(s, 0)
	s.Set(0, count, rank)
	s.Set(1, count)
}

func reorder(c *kernel.Context) error { return putInOrder(c, pointsOf(c, 0), c.In(1)) }

func putInOrder(c *kernel.Context, p points, values *tensor.Tensor) error {
	order := p.order()
	return cmp.Or(p.pick(order).put(c, 0), layout.PutRows(c, 1, values, order))
}

func reshapeShape(s *kernel.Shapes) {
	count, rank := s.Want(0, unknown, s.Rank(1, 1)[0])[0], s.Rank(2, 1)[0]
	s.Set(0, count, rank)
	s.Set(1, rank)
}

func reshape(c *kernel.Context) error {
	from, err := shapeOf(c, 1)
	if err != nil {
		return err
	}
	to := tensor.Shape(c.Ints(2))
	if free := slices.Index(to, -1); free >= 0 {
		if to[free] = 1; to.Len() > 0 {
			to[free] = from.Len() / to.Len()
		} else {
			to[free] = unknown
		}
	}
	if to.Len() != from.Len() {
		return status.Invalidf("a sparse tensor of shape %v cannot take the shape %v", from, tensor.Ints(c.In(2)))
	}
	layout.SetInts(c.Out(1), to)
	if to.Equal(from) {
		c.Set(0, c.In(0))
		return nil
	}
	p, out := pointsOf(c, 0), kernel.Out[int64](c, 0)
	if p.count > 0 && from.Len() == 0 {
		return status.Invalidf("the empty shape %v cannot hold %d entries", from, p.count)
	}
	for i := range p.count {
		position := 0
		for k, index := range p.at(i) {
			position = position*from[k] + index
		}
		for k := len(to) - 1; k > 0; k-- {
			out[i*len(to)+k], position = int64(position%to[k]), position/to[k]
		}
		if len(to) > 0 {
			out[i*len(to)] = int64(position)
		}
	}
	return nil
}

func concatShape(s *kernel.Shapes) {
	n, total, rank := s.NumInputs()/3, 0, unknown
	for i := range n {
		count, own := parts(s, i, n+i, 2*n+i)
		total, rank = tensor.AddDims(total, count), s.Merge("the ranks of the inputs", rank, own)
	}
	if rank >= 0 {
		s.Axis(s.Attr.Int("concat_dim"), rank)
	}
	setResult(s, total, rank)
}

func concat(c *kernel.Context) error {
	n, all := len(c.Inputs)/3, points{rank: c.In(0).Dim(1)}
	axis, dims := (c.Attr.Int("concat_dim")+all.rank)%all.rank, tensor.Shape(tensor.Ints(c.In(2*n)))
	dims[axis] = 0
	for i := range n {
		own, err := shapeOf(c, 2*n+i)
		if err != nil {
			return status.Errorf(status.Internal, "input %d: %w", i, err)
		}
		if !own[:axis].Equal(dims[:axis]) || !own[axis+1:].Equal(dims[axis+1:]) {
			return status.Invalidf("shapes %v and %v must be equal except in dimension %d", tensor.Ints(c.In(2*n)), own, axis)
		}
		p := pointsOf(c, i)
		for k := range p.count {
			all.add(p.at(k)...)[axis] += dims[axis]
		}
		if dims[axis] = tensor.AddDims(dims[axis], own[axis]); dims[axis] < 0 {
			return status.Invalidf("dimension %d of the result overflows", axis)
		}
	}
	layout.SetInts(c.Out(2), dims)
	return putInOrder(c, all, joined(c.Inputs[n:2*n]...))
}

func splitShape(s *kernel.Shapes) {
	s.Scalars(0)
	_, rank := operand(s, 1)
	if axis, known := s.Int(0); known && rank >= 0 {
		s.Axis(axis, rank)
	}
	n := len(s.OutTypes) / 3
	for i := range n {
		s.Set(i, unknown, rank)
		s.Set(n+i, unknown)
		s.Set(2*n+i, rank)
	}
}

func split(c *kernel.Context) error {
	p, n := pointsOf(c, 1), len(c.Outputs)/3
	dims, err := shapeOf(c, 3)
	if err != nil {
		return err
	}
	axis := (c.Int(0) + p.rank) % p.rank
	if n > dims[axis] {
		return status.Invalidf("a dimension of size %d cannot be split in %d", dims[axis], n)
	}
	if err := p.check(dims, false); err != nil {
		return err
	}
	size, longer := dims[axis]/n, dims[axis]%n // the first parts have one more
	start := func(part int) int { return part*size + min(part, longer) }
	members := make([][]int, n)
	for i := range p.count {
		index := p.at(i)[axis]
		part := max(index/(size+1), (index-longer)/size)
		members[part], p.at(i)[axis] = append(members[part], i), index-start(part)
	}
	for part, positions := range members {
		dims[axis] = start(part+1) - start(part)
		layout.SetInts(c.Out(2*n+part), dims)
		if err := cmp.Or(p.pick(positions).put(c, part), layout.PutRows(c, n+part, c.In(2), positions)); err != nil {
			return err
		}
	}
	return nil
}

func sliceShape(s *kernel.Shapes) {
	_, rank := operand(s, 0)
	setResult(s, unknown, s.Want(4, s.Want(3, rank)...)[0])
}

func slice(c *kernel.Context) error {
	p, start, size := pointsOf(c, 0), c.Ints(3), c.Ints(4)
	dims, err := shapeOf(c, 2)
	if err != nil {
		return err
	}
	if !tensor.Shape(size).Known() {
		return status.Invalidf("size %v must not be negative", size)
	}
	var kept []int
	for i := range p.count {
		point, inside := p.at(i), true
		for k := range point {
			inside = inside && point[k] >= start[k] && point[k]-start[k] < size[k]
			point[k] -= start[k]
		}
		if inside {
			kept = append(kept, i)
		}
	}
	for k := range dims {
		dims[k] = min(max(dims[k]-start[k], 0), size[k])
	}
	layout.SetInts(c.Out(2), dims)
	return cmp.Or(p.pick(kept).put(c, 0), layout.PutRows(c, 1, c.In(1), kept))
}

func sliceGradShape(s *kernel.Shapes) {
	input := s.Want(1, unknown, s.Rank(2, 1)[0])
	s.Want(3, s.Rank(0, 1)[0], input[1])
	s.Set(0, input[0])
}

func sliceGrad(c *kernel.Context) error {
	input, start, sliced := pointsOf(c, 1), c.Ints(2), pointsOf(c, 3)
	for i := range sliced.flat {
		sliced.flat[i] += start[i%sliced.rank]
	}
	out, next := c.Zeros(0), 0
	for i := 0; i < input.count && next < sliced.count; i++ {
		if slices.Equal(input.at(i), sliced.at(next)) {
			tensor.Copy(out, i, c.In(0), next, 1)
			next++
		}
	}
	if next < sliced.count {
		return status.Errorf(status.Internal, "only %d of the slice's %d entries are among the input's", next, sliced.count)
	}
	return nil
}
