package collective

import (
	"cmp"
	"slices"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func (c *Call) agrees(other *Call) error {
	switch a, b := c.Output, other.Output; {
	case c.GroupSize != other.GroupSize:
		return status.Invalidf("the members of a collective give its size as %d and %d", c.GroupSize, other.GroupSize)
	case c.Kind != other.Kind:
		return status.Invalidf("the members of a collective ask for %v and for %v", c.Kind, other.Kind)
	case c.Merge != other.Merge || c.Final != other.Final:
		return status.Invalidf("the members of a collective ask for %s, %s and for %s, %s", c.Merge, c.Final, other.Merge, other.Final)
	case a.DType() != b.DType() || !a.Shape().Equal(b.Shape()):
		return status.Invalidf("the members of a collective give %v%v and %v%v", a.DType(), a.Shape(), b.DType(), b.Shape())
	}
	return nil
}

// combine fills the output of every member of a collective within one process.
func combine(members []*Call) (err error) {
	defer status.Recover(&err) // the others must hear of any outcome
	slices.SortStableFunc(members, func(a, b *Call) int { return cmp.Compare(a.Device, b.Device) })
	result := members[0].Output
	switch members[0].Kind {
	case Reduce:
		err = reduce(result, members)
	case Gather:
		for i, m := range members {
			tensor.Copy(result, i*m.Input.Len(), m.Input, 0, m.Input.Len())
		}
	case Broadcast:
		sources := slices.DeleteFunc(slices.Clone(members), func(m *Call) bool { return m.Input == nil })
		if len(sources) != 1 {
			return status.Invalidf("a broadcast needs one source, but has %d", len(sources))
		}
		tensor.Copy(result, 0, sources[0].Input, 0, result.Len())
	}
	for _, m := range members[1:] {
		tensor.Copy(m.Output, 0, result, 0, result.Len())
	}
	return err
}

// reduce works in float32 if the members have 16-bit floats.
func reduce(result *tensor.Tensor, members []*Call) error {
	first, total := members[0], result
	if result.DType().IsHalf() {
		total = tensor.Widen(first.Input)
	} else {
		tensor.Copy(total, 0, first.Input, 0, total.Len())
	}
	for _, m := range members[1:] {
		value := m.Input
		if total != result {
			value = tensor.Widen(value)
		}
		if err := first.Fold(total, value); err != nil {
			return err
		}
	}
	if first.Finish(total); total != result {
		tensor.Narrow(result, tensor.Data[float32](total))
	}
	return nil
}
