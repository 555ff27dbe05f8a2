package ragged

import (
	"cmp"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// encoded is a ragged tensor as the element of a variant.
type encoded struct {
	ragged
	splitsType tensor.DType
}

func (encoded) TypeName() string { return "RaggedTensorVariant" }

// ZerosLike returns zeros in the same rows.
func (e encoded) ZerosLike(w kernel.Walk) (_ tensor.Object, err error) {
	e.values, err = w.NewTensor(e.values.DType(), e.values.Shape())
	return e, err
}

// Add returns the sum with a ragged tensor that has the same rows.
func (e encoded) Add(w kernel.Walk, other tensor.Object) (tensor.Object, error) {
	addend, ok := other.(encoded)
	if !ok || !slices.EqualFunc(e.splits, addend.splits, slices.Equal) ||
		e.values.DType() != addend.values.DType() || !e.values.Shape().Equal(addend.values.Shape()) {
		return nil, status.Invalidf("a ragged tensor can be added only to one of the same type, splits and shape")
	}
	var err error
	if e.values, err = w.Clone(e.values); err != nil {
		return nil, err
	}
	return e, layout.Scatter(layout.Add, e.values, addend.values, []int{0}, e.values.Len())
}

// slice returns the rows from start up to end of a level, sharing the values.
func (r ragged) slice(level, start, end int) ragged {
	var part ragged
	for _, splits := range r.splits[level:] {
		part.splits = append(part.splits, appendRows([]int{0}, splits[start:end+1]))
		start, end = splits[start], splits[end]
	}
	dims := r.values.Shape().Clone()
	dims[0] = end - start
	part.values = r.values.Part(start*dims[1:].Len(), dims...)
	return part
}

func toVariantShape(s *kernel.Shapes) {
	raggedRank := s.NumInputs() - 1
	operand(s, raggedRank)
	switch {
	case !s.Attr.Bool("batched_input"):
		s.Set(0)
	case raggedRank == 0:
		s.Set(0, unknown)
		if values, ok := s.MinRank(0, 2); ok {
			s.Set(0, values[0])
		}
	default:
		s.Set(0, max(s.Rank(0, 1)[0], 0)-1)
	}
}

// reserveParts returns an error unless the process has room for so many ragged tensors, however empty.
func reserveParts(count, raggedRank, rank int) error {
	const partBytes, levelBytes, dimBytes = 256, 64, 8
	return limits.Reserve(tensor.MulDims(count, partBytes+raggedRank*levelBytes+rank*dimBytes))
}

func toVariant(c *kernel.Context) error {
	r, err := read(c, len(c.Inputs)-1, false)
	if err != nil {
		return err
	}
	if r.values, err = c.Keep(r.values); err != nil {
		return err
	}
	if err := reserveParts(c.OutShape(0).Len(), len(r.splits), r.values.Rank()); err != nil {
		return err
	}
	out, splitsType := kernel.Out[tensor.Object](c, 0), c.Attr.Type("Tsplits")
	for i := range out {
		switch {
		case c.OutShape(0).Equal(nil):
			out[i] = encoded{r, splitsType}
		case len(r.splits) == 0:
			out[i] = encoded{ragged{values: r.values.Row(i)}, splitsType}
		default:
			out[i] = encoded{r.slice(1, r.splits[0][i], r.splits[0][i+1]), splitsType}
		}
	}
	return nil
}

// innerRank returns the ragged rank of the elements of a variant tensor of some rank.
func innerRank(n *kernel.Node, rank int) int {
	if given := n.Attr.Int("input_ragged_rank"); given >= 0 {
		return given
	}
	return max(len(n.OutTypes)-1-rank, 0)
}

func fromVariantShape(s *kernel.Shapes) {
	outputRank := len(s.OutTypes) - 1
	setSplits(s, outputRank)
	if dims, ranked := s.In(0); ranked {
		inner := innerRank(s.Node, len(dims))
		if stacksDense := outputRank == 0 && inner == 0 && len(dims) == 1; !stacksDense && outputRank != inner+len(dims) {
			s.Fail("variants of shape %v and ragged rank %d cannot give ragged rank %d", dims, inner, outputRank)
		}
	}
}

// decode returns the ragged tensors that input 0 holds, after checking them against the node.
func decode(c *kernel.Context) ([]ragged, error) {
	if err := reserveParts(c.In(0).Len(), 0, 0); err != nil {
		return nil, err
	}
	parts := make([]ragged, 0, c.In(0).Len())
	rank, dtype := innerRank(c.Node, c.In(0).Rank()), c.Attr.Type("Tvalues")
	for i, object := range kernel.In[tensor.Object](c, 0) {
		e, ok := object.(encoded)
		switch {
		case !ok:
			return nil, status.Invalidf("element %d does not hold a ragged tensor", i)
		case len(e.splits) != rank || e.values.DType() != dtype:
			return nil, status.Invalidf("element %d has ragged rank %d and type %v, not %d and %v", i, len(e.splits), e.values.DType(), rank, dtype)
		case rank > 0 && e.splitsType != c.Attr.Type("Tsplits"):
			return nil, status.Invalidf("element %d has %v splits, not %v", i, e.splitsType, c.Attr.Type("Tsplits"))
		}
		parts = append(parts, e.ragged)
	}
	return parts, nil
}

func fromVariant(c *kernel.Context) error {
	parts, err := decode(c)
	switch last := len(c.Outputs) - 1; {
	case err != nil:
		return err
	case c.In(0).Rank() == 0:
		c.Set(last, parts[0].values)
		return putSplits(c, 0, parts[0].splits...)
	case last == 0:
		for i := range parts {
			if err := reserveParts(1, 0, parts[i].values.Rank()); err != nil {
				return err
			}
			parts[i].values = parts[i].values.Reshape(append([]int{1}, parts[i].values.Shape()...)...)
		}
		return putValues(c, parts)
	}
	if err := putValues(c, parts); err != nil {
		return err
	}
	all, err := uniformSplits(c, c.In(0).Shape())
	if err != nil {
		return err
	}
	counts := []int{0}
	for _, part := range parts {
		counts = appendRows(counts, []int{0, part.rows(0)})
	}
	all = append(all, counts)
	for level := range innerRank(c.Node, c.In(0).Rank()) {
		count := 1 // the elements may all be one tensor, so the input does not bound it
		for _, part := range parts {
			count = tensor.AddDims(count, part.rows(level))
		}
		splits, err := kernel.Make[int](c, count)
		if err = cmp.Or(err, c.Interrupted()); err != nil {
			return err
		}
		splits = splits[:1]
		for _, part := range parts {
			splits = appendRows(splits, part.splits[level])
		}
		all = append(all, splits)
	}
	return putSplits(c, 0, all...)
}

// putValues makes the last output from the values of parts, one after another.
func putValues(c *kernel.Context, parts []ragged) error {
	dims, values := tensor.Shape{0}, make([]*tensor.Tensor, len(parts))
	for i, part := range parts {
		own := part.values.Shape()
		if len(own) == 0 || i > 0 && !own[1:].Equal(dims[1:]) {
			return status.Invalidf("values of shape %v cannot follow values of shape %v", own, dims)
		}
		dims, values[i] = append([]int{tensor.AddDims(dims[0], own[0])}, own[1:]...), part.values
	}
	out, err := c.Alloc(len(c.Outputs)-1, dims...)
	if err == nil {
		layout.Join(c.Team, out, values, 1)
	}
	return err
}

func variantGradientShape(s *kernel.Shapes) {
	s.Rank(2, 1)
	if dims, ranked := s.AsShape(2); ranked {
		s.Set(0, dims...)
	}
}

// variantGradient joins the gradients of the rows. An empty element is a row that had no effect.
func variantGradient(c *kernel.Context) error {
	out, splits, at := c.Zeros(0), c.Ints(1), 0
	for i, object := range kernel.In[tensor.Object](c, 0) {
		e, present := object.(encoded)
		count := unknown
		switch {
		case present && e.values.DType() == out.DType():
			count = e.values.Len()
		case !present && i+1 < len(splits) && out.Rank() > 0:
			count = tensor.MulDims(splits[i+1]-splits[i], out.Shape()[1:].Len())
		case !present && c.In(0).Rank() == 0:
			count = out.Len()
		}
		if count < 0 || count > out.Len()-at {
			return status.Invalidf("gradient %d does not fit %v values of shape %v", i, out.DType(), out.Shape())
		}
		if present {
			tensor.Copy(out, at, e.values, 0, count)
		}
		at += count
	}
	return nil
}
