package sparse

import (
	"cmp"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func setOps() []kernel.Op {
	return []kernel.Op{
		{Name: "SetSize", Shape: setSizeShape, Run: setSize},
		setOperation("DenseToDenseSetOperation", setInput{0, false}, setInput{1, false}),
		setOperation("DenseToSparseSetOperation", setInput{0, false}, setInput{1, true}),
		setOperation("SparseToSparseSetOperation", setInput{0, true}, setInput{3, true}),
	}
}

// setInput is a tensor whose last dimension lists the members of sets. It starts at input first.
type setInput struct {
	first  int
	sparse bool
}

// rank checks the input's shapes.
func (in setInput) rank(s *kernel.Shapes) int {
	rank := unknown
	if in.sparse {
		_, rank = operand(s, in.first)
	} else if dims, ranked := s.In(in.first); ranked {
		rank = len(dims)
	}
	if rank == 0 || rank == 1 {
		s.Fail("sets must have rank 2 or more, but have rank %d", rank)
	}
	return rank
}

// sets is members, the set that each belongs to, and the shape in which the sets are arranged.
type sets struct {
	members *tensor.Tensor
	owners  []int
	dims    tensor.Shape
}

func (in setInput) read(c *kernel.Context) (sets, error) {
	if t := c.In(in.first); !in.sparse {
		owners := make([]int, t.Len())
		for i := range owners {
			owners[i] = i / t.Dim(-1)
		}
		return sets{t, owners, t.Shape()[:t.Rank()-1]}, nil
	}
	p := pointsOf(c, in.first)
	dims, err := shapeOf(c, in.first+2)
	if err != nil {
		return sets{}, err
	}
	validate := c.Attr.Bool("validate_indices")
	if err := p.check(dims, validate); err != nil {
		if !validate { // TensorFlow meets the entry later, and gives another code
			err = status.Errorf(status.Internal, "unvalidated %w", err)
		}
		return sets{}, err
	}
	owners, err := p.rows(dims)
	for i := range owners {
		owners[i] /= dims[p.rank-1]
	}
	return sets{c.In(in.first + 1), owners, dims[:p.rank-1]}, err
}

// distinct yields, by set and then by value, the increasing positions of each run of equal members.
func (all sets) distinct(yield func([]int) bool) {
	var byValue func(i, j int) int
	if all.members.DType() == tensor.String {
		values := tensor.Data[string](all.members)
		byValue = func(i, j int) int { return strings.Compare(values[i], values[j]) }
	} else {
		values := tensor.Ints(all.members)
		byValue = func(i, j int) int { return cmp.Compare(values[i], values[j]) }
	}
	order := points{all.owners, len(all.owners), 1}.order()
	for start, end := 0, 0; start < len(order); start = end {
		for end < len(order) && all.owners[order[end]] == all.owners[order[start]] {
			end++
		}
		set := order[start:end]
		slices.SortFunc(set, func(i, j int) int { return cmp.Or(byValue(i, j), i-j) })
		for len(set) > 0 {
			n := 1
			for n < len(set) && byValue(set[0], set[n]) == 0 {
				n++
			}
			if !yield(set[:n]) {
				return
			}
			set = set[n:]
		}
	}
}

func setSizeShape(s *kernel.Shapes) {
	setInput{0, true}.rank(s)
	if dims, _ := s.AsShape(2); len(dims) > 0 {
		s.Set(0, dims[:len(dims)-1]...)
	}
}

func setSize(c *kernel.Context) error {
	all, err := setInput{0, true}.read(c)
	if err != nil {
		return err
	}
	sizes := kernel.Zeros[int32](c, 0)
	for run := range all.distinct {
		sizes[all.owners[run[0]]]++
	}
	return nil
}

// membership returns the test of whether a value is in the result, or nil for an unknown operation.
func membership(n *kernel.Node) func(inA, inB bool) bool {
	switch strings.ToLower(n.Attr.String("set_operation")) {
	case "a-b":
		return func(_, inB bool) bool { return !inB }
	case "b-a":
		return func(inA, _ bool) bool { return !inA }
	case "intersection":
		return func(inA, inB bool) bool { return inA && inB }
	case "union":
		return func(_, _ bool) bool { return true }
	}
	return nil
}

func setOperation(name string, a, b setInput) kernel.Op {
	return kernel.Op{
		Name: name,
		Shape: func(s *kernel.Shapes) {
			if membership(s.Node) == nil {
				s.Fail("set_operation must be a-b, b-a, intersection or union, not %q", s.Attr.String("set_operation"))
			}
			setResult(s, unknown, s.Merge("the ranks of the sets", a.rank(s), b.rank(s)))
		},
		Run: func(c *kernel.Context) error {
			first, firstErr := a.read(c)
			second, secondErr := b.read(c)
			if err := cmp.Or(firstErr, secondErr); err != nil {
				return err
			}
			return combineSets(c, first, second)
		},
	}
}

func combineSets(c *kernel.Context, a, b sets) error {
	if !a.dims.Equal(b.dims) {
		return status.Invalidf("the sets must be arranged alike, but are in shapes %v and %v", a.dims, b.dims)
	}
	all := sets{joined(a.members, b.members), slices.Concat(a.owners, b.owners), a.dims}
	var kept []int
	keeps, places, last, widest := membership(c.Node), points{rank: len(a.dims) + 1}, len(a.dims), 0
	point := make([]int, places.rank)
	for run := range all.distinct {
		if !keeps(run[0] < len(a.owners), run[len(run)-1] >= len(a.owners)) {
			continue
		}
		if owner := all.owners[run[0]]; len(kept) == 0 || owner != all.owners[kept[len(kept)-1]] {
			for k := last - 1; k >= 0; k-- {
				point[k], owner = owner%a.dims[k], owner/a.dims[k]
			}
			point[last] = 0
		}
		if len(point) > cap(places.flat)-len(places.flat) { // a dense input pays nothing for its rank
			if err := limits.Reserve(len(places.flat) * 2 * intBytes); err != nil {
				return err
			}
		}
		places.add(point...)
		point[last]++
		kept, widest = append(kept, run[0]), max(widest, point[last])
	}
	layout.SetInts(c.Out(2), append(a.dims.Clone(), widest))
	return cmp.Or(places.put(c, 0), layout.PutRows(c, 1, all.members, kept))
}
