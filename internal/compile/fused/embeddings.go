package fused

import (
	"fmt"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Embeddings is a Pack or a concatenation of look-ups in constant tables, as a recommender has
// by the dozen. Each is too small to share between threads; together they are one parallel copy.
type Embeddings struct {
	Plain
	// Join and Rule are the node that this stands for, and Extra is its inputs that are not joined.
	Join  *kernel.Node
	Rule  kernel.Rule
	Extra []kernel.Fact
	// Axis is the output's axis along which the parts lie. No look-up has fewer index axes.
	Axis int
	// Tables has an entry for each input: the table that it indexes, or nil if it is joined as it is.
	Tables []*kernel.Constant
}

// Shape implements ir.Fused.
func (e *Embeddings) Shape(s *kernel.Shapes) {
	parts := make([]kernel.Fact, len(e.Tables))
	for i, table := range e.Tables {
		if table == nil {
			parts[i].Shape = s.Partial(i)
		} else if dims, ok := s.MinRank(i, e.Axis); ok {
			parts[i].Shape = tensor.Ranked(slices.Concat(dims, table.Shape[1:])...)
		}
	}
	if shapes, err := kernel.Infer(e.Join, e.Rule, append(parts, e.Extra...)); s.Check(err) {
		s.SetPartial(0, shapes[0])
	}
}

// Prepare implements ir.Fused.
func (e *Embeddings) Prepare() (kernel.Impl, error) {
	tables := make([]*tensor.Tensor, len(e.Tables))
	for i, table := range e.Tables {
		if table == nil {
			continue
		}
		var err error
		if tables[i], err = table.Value(); err != nil {
			return kernel.Impl{}, err
		}
	}
	return kernel.Impl{Run: func(c *kernel.Context) error { return e.run(c, tables) }}, nil
}

func (e *Embeddings) run(c *kernel.Context, tables []*tensor.Tensor) error {
	indices := make([][]int, len(tables))
	for i, table := range tables {
		if table == nil {
			continue
		}
		if err := limits.Reserve(8 * c.In(i).Len()); err != nil { // one tensor may index every table
			return err
		}
		indices[i] = c.Ints(i)
		for _, index := range indices[i] {
			if index < 0 || index >= table.Dim(0) {
				return status.Invalidf("index %d is not in [0, %d)", index, table.Dim(0))
			}
		}
	}
	out, rows := kernel.Out[float32](c, 0), c.OutShape(0)[:e.Axis].Len()
	if len(out) == 0 {
		return nil
	}
	width := len(out) / rows
	c.Team.For(rows, width, func(lo, hi int) {
		column := 0
		for i, table := range tables {
			if table == nil {
				column += copyRows(out[column:], width, kernel.In[float32](c, i), rows, lo, hi)
			} else {
				column += lookUpRows(out[column:], width, table, indices[i], rows, lo, hi)
			}
		}
	})
	return nil
}

// copyRows fills rows [lo, hi) of one part of the output, and returns the part's width.
func copyRows(out []float32, stride int, part []float32, rows, lo, hi int) int {
	width := len(part) / rows
	for row := lo; row < hi; row++ {
		copy(out[row*stride:], part[row*width:][:width])
	}
	return width
}

// lookUpRows is copyRows for a part that is a look-up.
func lookUpRows(out []float32, stride int, table *tensor.Tensor, indices []int, rows, lo, hi int) int {
	values, size, count := tensor.Data[float32](table), table.Shape()[1:].Len(), len(indices)/rows
	for row := lo; row < hi; row++ {
		for j, index := range indices[row*count:][:count] {
			copy(out[row*stride+j*size:], values[index*size:][:size])
		}
	}
	return count * size
}

func (e *Embeddings) String() string { return fmt.Sprintf("%s of %d", e.Join.Op, len(e.Tables)) }
