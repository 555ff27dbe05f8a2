package sparse

import (
	"math"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func reduceOps() []kernel.Op {
	var ops []kernel.Op
	for name, how := range map[string]layout.Combiner{"SparseReduceSum": layout.Add, "SparseReduceMax": layout.Max} {
		ops = append(ops,
			kernel.Op{Name: name, Shape: reduceShape, Run: func(c *kernel.Context) error { return reduce(c, how) }},
			kernel.Op{Name: name + "Sparse", Shape: reduceSparseShape, Run: func(c *kernel.Context) error { return reduceSparse(c, how) }})
	}
	return ops
}

// reduction says which axes are reduced, and whether they stay.
type reduction struct {
	reduced []bool
	keep    bool
}

func reductionOf(n *kernel.Node, axes []int, rank int) reduction {
	r := reduction{make([]bool, rank), n.Attr.Bool("keep_dims")}
	for _, axis := range axes {
		r.reduced[(axis+rank)%rank] = true
	}
	return r
}

// apply appends a point or a shape to dst, with filler for each reduced axis that stays.
func (r reduction) apply(dst, entries []int, filler int) []int {
	for k, entry := range entries {
		if !r.reduced[k] {
			dst = append(dst, entry)
		} else if r.keep {
			dst = append(dst, filler)
		}
	}
	return dst
}

// reducedShape returns the dense shape of a reduction's result.
func reducedShape(s *kernel.Shapes) tensor.Partial {
	operand(s, 0)
	if axes, _ := s.In(3); len(axes) > 1 {
		s.Fail("reduction_axes must be a scalar or a vector, but has shape %v", axes)
	}
	dims, ranked := s.AsShape(2)
	axes, known := s.Ints(3)
	if !ranked || !known {
		return tensor.Partial{}
	}
	for _, axis := range axes {
		if _, ok := s.Axis(axis, len(dims)); !ok {
			return tensor.Partial{}
		}
	}
	return tensor.Ranked(reductionOf(s.Node, axes, len(dims)).apply(nil, dims, 1)...)
}

func reduceShape(s *kernel.Shapes) { s.SetPartial(0, reducedShape(s)) }

func reduceSparseShape(s *kernel.Shapes) {
	if shape := reducedShape(s); shape.Ranked {
		setResult(s, unknown, len(shape.Dims))
	} else {
		setResult(s, unknown, unknown)
	}
}

// reduced returns the entries of the result, in order, and its shape.
func reduced(c *kernel.Context, how layout.Combiner) (places points, values *tensor.Tensor, dims tensor.Shape, err error) {
	p, r := pointsOf(c, 0), reductionOf(c.Node, c.Ints(3), c.In(2).Len())
	dims = r.apply(nil, c.Ints(2), 1)
	targets := points{count: p.count, rank: len(dims)}
	for i := range p.count {
		targets.flat = r.apply(targets.flat, p.at(i), 0)
	}
	var firsts []int
	groups := make([]int, p.count) // for each entry but the first of its group, that group
	for _, i := range targets.order() {
		if last := len(firsts) - 1; last >= 0 && slices.Equal(targets.at(firsts[last]), targets.at(i)) {
			groups[i] = last
		} else {
			groups[i], firsts = layout.Skip, append(firsts, i)
		}
	}
	values = picked(c.In(1), firsts)
	return targets.pick(firsts), values, dims, layout.Scatter(how, values, c.In(1), groups, 1)
}

func reduce(c *kernel.Context, how layout.Combiner) error {
	places, values, dims, err := reduced(c, how)
	if err != nil {
		return err
	}
	rows, err := places.rows(dims)
	if err != nil {
		return status.Errorf(status.Internal, "an entry lies outside the result: %w", err)
	}
	return layout.Scatter(layout.Assign, c.Zeros(0), values, rows, 1)
}

func reduceSparse(c *kernel.Context, how layout.Combiner) error {
	places, values, dims, err := reduced(c, how)
	if err != nil {
		return err
	}
	c.Set(1, values)
	layout.SetInts(c.Out(2), dims)
	return places.put(c, 0)
}

func softmaxOps[T tensor.Float](T) []kernel.Op {
	return []kernel.Op{{Name: "SparseSoftmax", Shape: softmaxShape, Run: softmax[T]}}
}

func softmaxShape(s *kernel.Shapes) {
	count, rank := operand(s, 0)
	if rank == 0 || rank == 1 {
		s.Fail("the input must have rank 2 or more, but has rank %d", rank)
	}
	s.Set(0, count)
}

// softmax gives its results in row-major order, whatever the order of the entries.
func softmax[T tensor.Float](c *kernel.Context) error {
	if _, err := shapeOf(c, 2); err != nil {
		return err
	}
	p, out := pointsOf(c, 0), c.Out(0)
	order := p.order()
	layout.GatherRows(c.Team, out, c.In(1), order, 1)
	for start, end := 0, 0; start < p.count; start = end {
		for end < p.count && slices.Equal(p.at(order[start])[:p.rank-1], p.at(order[end])[:p.rank-1]) {
			end++
		}
		row := tensor.Data[T](out)[start:end]
		largest, sum := slices.Max(row), 0.0
		for i, logit := range row {
			row[i] = T(math.Exp(float64(logit - largest)))
			sum += float64(row[i])
		}
		for i := range row {
			row[i] /= T(sum)
		}
	}
	return nil
}
