package sparse

import (
	"cmp"
	"math/cmplx"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func mergeOps() []kernel.Op {
	return []kernel.Op{
		{Name: "SparseAdd", Shape: addShape, Run: add},
		{Name: "SparseAddGrad", Shape: addGradShape, Run: addGrad},
		extremum("SparseSparseMaximum", layout.Max),
		extremum("SparseSparseMinimum", layout.Min),
	}
}

// mergedRank checks two sparse operands, and returns their rank.
func mergedRank(s *kernel.Shapes) int {
	_, a := operand(s, 0)
	_, b := operand(s, 3)
	rank := s.Merge("the ranks of the operands", a, b)
	if rank == 0 {
		s.Fail("the operands must have rank 1 or more")
	}
	return rank
}

// union is the places at which either of two ordered sparse tensors has an entry.
type union struct {
	points
	a, b   []int // each place's entry in the operands, or layout.Skip
	values *tensor.Tensor
}

// merge combines the two operands, taking a missing entry as zero.
func merge(c *kernel.Context, how layout.Combiner) (union, error) {
	a, b := pointsOf(c, 0), pointsOf(c, 3)
	u := union{points: points{rank: a.rank}}
	if !slices.Equal(c.Ints(2), c.Ints(5)) {
		return u, status.Invalidf("the operands must have one shape, but have %v and %v", c.Ints(2), c.Ints(5))
	}
	for i, j := 0, 0; i < a.count || j < b.count; {
		order := cmp.Compare(b.count-j, a.count-i)
		if i < a.count && j < b.count {
			order = slices.Compare(a.at(i), b.at(j))
		}
		fromA, fromB := layout.Skip, layout.Skip
		if order <= 0 {
			u.add(a.at(i)...)
			fromA, i = i, i+1
		} else {
			u.add(b.at(j)...)
		}
		if order >= 0 {
			fromB, j = j, j+1
		}
		u.a, u.b = append(u.a, fromA), append(u.b, fromB)
	}
	u.values = picked(c.In(1), u.a)
	return u, layout.Scatter(how, u.values, picked(c.In(4), u.b), []int{0}, u.count)
}

func extremum(name string, how layout.Combiner) kernel.Op {
	return kernel.Op{
		Name: name,
		Shape: func(s *kernel.Shapes) {
			s.Set(0, unknown, mergedRank(s))
			s.Set(1, unknown)
		},
		Run: func(c *kernel.Context) error {
			u, err := merge(c, how)
			if err = cmp.Or(err, u.check(c.Ints(2), false)); err != nil {
				return err
			}
			c.Set(1, u.values)
			return u.put(c, 0)
		},
	}
}

func addShape(s *kernel.Shapes) {
	s.Scalars(6)
	setResult(s, unknown, mergedRank(s))
}

// add drops the sums of two entries that are smaller than the threshold.
func add(c *kernel.Context) error {
	u, err := merge(c, layout.Add)
	if err != nil {
		return err
	}
	var kept []int
	threshold := real(numbers(c.In(6))[0])
	for i, sum := range numbers(u.values) {
		size := cmplx.Abs(sum)
		if u.values.DType() == tensor.Complex64 {
			size = float64(float32(size))
		}
		if u.a[i] == layout.Skip || u.b[i] == layout.Skip || threshold <= size {
			kept = append(kept, i)
		}
	}
	c.Set(2, c.In(2))
	return cmp.Or(u.pick(kept).put(c, 0), layout.PutRows(c, 1, u.values, kept))
}

// numbers converts the elements of a tensor of any number type.
func numbers(t *tensor.Tensor) []complex128 {
	t = tensor.Widen(t)
	values := make([]complex128, t.Len())
	switch t.DType() {
	case tensor.Complex128:
		copy(values, tensor.Data[complex128](t))
	case tensor.Complex64:
		for i, v := range tensor.Data[complex64](t) {
			values[i] = complex128(v)
		}
	case tensor.Float64:
		setReals(values, tensor.Data[float64](t))
	case tensor.Float32:
		setReals(values, tensor.Data[float32](t))
	default:
		setReals(values, tensor.Ints(t))
	}
	return values
}

func setReals[T tensor.Float | int](dst []complex128, src []T) {
	for i, v := range src {
		dst[i] = complex(float64(v), 0)
	}
}

func addGradShape(s *kernel.Shapes) {
	rank := s.Want(3, s.Rank(0, 1)[0], unknown)[1]
	s.Set(0, s.Want(1, unknown, rank)[0])
	s.Set(1, s.Want(2, unknown, rank)[0])
}

func addGrad(c *kernel.Context) error {
	sum := pointsOf(c, 3)
	for side := range 2 {
		p, out, next := pointsOf(c, side+1), c.Zeros(side), 0
		for i := range p.count {
			for next < sum.count && slices.Compare(sum.at(next), p.at(i)) < 0 {
				next++
			}
			if next < sum.count && slices.Equal(sum.at(next), p.at(i)) {
				tensor.Copy(out, i, c.In(0), next, 1)
				next++
			}
		}
	}
	return nil
}
