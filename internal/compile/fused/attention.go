package fused

import (
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Layout gives the axes that hold a tensor's batch, heads and rows, with -1 for one that it lacks.
// Its last axis is the columns.
type Layout [3]int

// The entries of a Layout.
const (
	BatchAxis = iota
	HeadAxis
	RowAxis
)

// Attention is softmax(Scale·q·kᵀ + mask)·v. Its inputs are q, k, v and perhaps the mask, which
// broadcasts. Each is read where it lies, so the transposes that exporters put round it are gone.
type Attention struct {
	Rank               int // of q, k, v and the output
	Q, K, V, Mask, Out Layout
	Scale              float32
}

// sizes returns a shape's batch, heads, rows and columns.
func (l Layout) sizes(shape tensor.Shape) [4]int {
	sizes := [4]int{1, 1, 1, shape[len(shape)-1]}
	for i, axis := range l {
		if axis >= 0 {
			sizes[i] = shape[axis]
		}
	}
	return sizes
}

func (l Layout) heads(t *tensor.Tensor) cpu.Heads {
	var strides [3]int
	for i, axis := range l {
		if axis >= 0 && t.Dim(axis) != 1 {
			strides[i] = t.Shape()[axis+1:].Len()
		}
	}
	return cpu.Heads{Data: tensor.Data[float32](t), BatchStride: strides[BatchAxis], HeadStride: strides[HeadAxis], RowStride: strides[RowAxis]}
}

// Shape implements ir.Fused.
func (a *Attention) Shape(s *kernel.Shapes) {
	const cols = 3
	q, k, v := a.Q.sizes(s.Rank(0, a.Rank)), a.K.sizes(s.Rank(1, a.Rank)), a.V.sizes(s.Rank(2, a.Rank))
	for _, i := range []int{BatchAxis, HeadAxis} {
		s.Merge("the batches of the queries, keys and values", s.Merge("the batches of the keys and values", k[i], v[i]), q[i])
	}
	s.Merge("the depths of the queries and keys", q[cols], k[cols])
	s.Merge("the counts of the keys and values", k[RowAxis], v[RowAxis])
	if s.NumInputs() > 3 {
		if dims, ok := s.MinRank(3, max(a.Mask[0], a.Mask[1], a.Mask[2])+2); ok {
			mask := a.Mask.sizes(dims)
			s.Merge("the counts of the keys and of the mask's columns", mask[cols], k[RowAxis])
			for i := range a.Mask {
				if mask[i] != 1 {
					s.Merge("the sizes of the mask and the scores", mask[i], q[i])
				}
			}
		}
	}
	out := make(tensor.Shape, a.Rank)
	out[a.Rank-1] = v[cols]
	for i, axis := range a.Out {
		if axis >= 0 {
			out[axis] = q[i]
		}
	}
	s.Set(0, out...)
}

func (a *Attention) spec(q, k, v tensor.Shape) cpu.AttentionSpec {
	sizes := a.Q.sizes(q)
	return cpu.AttentionSpec{
		Batch: sizes[BatchAxis], Heads: sizes[HeadAxis], Queries: sizes[RowAxis], Keys: a.K.sizes(k)[RowAxis],
		Depth: q[a.Rank-1], ValueDepth: v[a.Rank-1], Scale: a.Scale,
	}
}

// Prepare implements ir.Fused.
func (a *Attention) Prepare() (kernel.Impl, error) {
	return kernel.Impl{Run: func(c *kernel.Context) error {
		spec := a.spec(c.In(0).Shape(), c.In(1).Shape(), c.In(2).Shape())
		if spec.Keys == 0 || c.OutShape(0).Len() == 0 {
			c.Zeros(0)
			return nil
		}
		if err := c.AdmitScratch(spec.Scratch(c.Team)); err != nil {
			return err
		}
		var mask cpu.Heads
		if len(c.Inputs) > 3 {
			mask = a.Mask.heads(c.In(3))
		}
		cpu.Attention(c.Team, spec, a.Q.heads(c.In(0)), a.K.heads(c.In(1)), a.V.heads(c.In(2)), mask, a.Out.heads(c.Out(0)))
		return nil
	}}, nil
}

// Flops implements ir.Fused.
func (a *Attention) Flops(in, _ []tensor.Shape) float64 {
	s := a.spec(in[0], in[1], in[2])
	return flops(tensor.Shape{s.Batch, s.Heads, s.Queries, s.Keys}, s.Depth+s.ValueDepth)
}

func (a *Attention) String() string { return "" }
