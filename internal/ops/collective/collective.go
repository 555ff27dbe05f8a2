// Package collective holds the ops in which the members of a group combine their tensors.
// The members are runs that share resources: of one session, or of one eager context.
package collective

import (
	"cmp"
	"context"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family.
func Register(r *kernel.Registry) {
	r.Add(
		kernel.Op{Name: "CollectiveReduce", Shape: kernel.Unchanged, Blocks: true, Run: func(c *kernel.Context) error {
			return reduce(c, c.Attr.Int("group_size"), meetingKey{c.Attr.Int("group_key"), c.Attr.Int("instance_key")})
		}},
		kernel.Op{Name: "CollectiveReduceV2", Shape: keyedShape, Blocks: true, Run: func(c *kernel.Context) error {
			return reduce(c, c.Int(1), meetingKey{c.Int(2), c.Int(3)})
		}},
	)
}

func keyedShape(s *kernel.Shapes) {
	s.Scalars(1, 2, 3)
	kernel.Unchanged(s)
}

type rankKey struct{}

// WithRank says that the ops run under the result are those of member i of count. Members are combined
// in the order of their ranks, so that rounding does not depend on who came first. Ranks nest.
func WithRank(ctx context.Context, i, count int) context.Context {
	return context.WithValue(ctx, rankKey{}, rankOf(ctx)*count+i)
}

func rankOf(ctx context.Context) int {
	rank, _ := ctx.Value(rankKey{}).(int)
	return rank
}

// member is what one run brings to a reduction.
type member struct {
	rank, groupSize int
	merge, final    string
	value           *tensor.Tensor
}

func reduce(c *kernel.Context, groupSize int, key meetingKey) error {
	if groupSize < 1 {
		return status.Invalidf("group_size must be positive, but is %d", groupSize)
	}
	result, err := attend(c, key, member{rankOf(c.Ctx), groupSize, c.Attr.String("merge_op"), c.Attr.String("final_op"), c.In(0)})
	if err != nil {
		return err
	}
	if out := c.Out(0); out.DType().IsHalf() {
		tensor.Narrow(out, tensor.Data[float32](result))
	} else {
		tensor.Copy(out, 0, result, 0, result.Len())
	}
	return nil
}

func (m member) agrees(other member) error {
	switch a, b := m.value, other.value; {
	case m.groupSize != other.groupSize:
		return status.Invalidf("the members of a collective give its size as %d and %d", m.groupSize, other.groupSize)
	case m.merge != other.merge || m.final != other.final:
		return status.Invalidf("the members of a collective ask for %s, %s and for %s, %s", m.merge, m.final, other.merge, other.final)
	case a.DType() != b.DType() || !a.Shape().Equal(b.Shape()):
		return status.Invalidf("the members of a collective give %v%v and %v%v", a.DType(), a.Shape(), b.DType(), b.Shape())
	}
	return nil
}

// combine returns the reduction, in float32 if the members have 16-bit floats.
func combine(members []member) (_ *tensor.Tensor, err error) {
	defer status.Recover(&err) // the others must hear of any outcome
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.rank, b.rank) })
	how := map[string]layout.Combiner{"Add": layout.Add, "Mul": layout.Mul, "Min": layout.Min, "Max": layout.Max}[members[0].merge]
	total := widen(members[0].value).Clone()
	for _, m := range members[1:] {
		if err := layout.Scatter(how, total, widen(m.value), []int{0}, total.Len()); err != nil {
			return nil, err
		}
	}
	if members[0].final == "Div" {
		switch total.DType() {
		case tensor.Float32:
			divide[float32](total, len(members))
		case tensor.Float64:
			divide[float64](total, len(members))
		case tensor.Int32:
			divide[int32](total, len(members))
		default:
			divide[int64](total, len(members))
		}
	}
	return total, nil
}

func widen(t *tensor.Tensor) *tensor.Tensor {
	if t.DType().IsHalf() {
		return tensor.Widen(t)
	}
	return t
}

func divide[T float32 | float64 | int32 | int64](t *tensor.Tensor, by int) {
	values := tensor.Data[T](t)
	for i := range values {
		values[i] /= T(by)
	}
}
