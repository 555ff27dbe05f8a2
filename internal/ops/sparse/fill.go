package sparse

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func fillOps() []kernel.Op {
	return []kernel.Op{{Name: "SparseFillEmptyRows", Shape: fillShape, Run: FillEmptyRows}, FillEmptyRowsGrad("SparseFillEmptyRowsGrad")}
}

func fillShape(s *kernel.Shapes) {
	count, rank := operand(s, 0)
	s.Scalars(3)
	if rank == 0 {
		s.Fail("a sparse tensor of rank 0 has no rows")
	}
	s.Set(0, unknown, rank)
	s.Set(1, unknown)
	s.Set(2, unknown)
	s.Set(3, count)
	if dims, _ := s.Ints(2); len(dims) > 0 {
		s.Set(2, max(dims[0], unknown))
	}
}

// FillEmptyRows is the kernel that groups entries by row and gives each empty row one default entry.
// The indices are a matrix, or for a ragged tensor a vector of row numbers.
func FillEmptyRows(c *kernel.Context) error {
	indices, rows := kernel.In[int64](c, 0), c.Int(2)
	count, rank := listed(c.In(0).Shape())
	indicator, err := c.Alloc(2, rows)
	if err != nil {
		return err
	}
	next, err := kernel.Make[int](c, rows) // first each row's entry count, then where its next entry goes
	if err != nil {
		return err
	}
	for i := range count {
		row := indices[i*rank]
		if row < 0 || row >= int64(rows) {
			return status.Invalidf("entry %d is in row %d, which is not in [0, %d)", i, row, rows)
		}
		next[row]++
	}
	empty, total := tensor.Data[bool](indicator), 0
	for row, entries := range next {
		empty[row], next[row], total = entries == 0, total, total+max(entries, 1)
	}
	filled, err := c.AllocZeros(0, []int{total, rank}[:c.In(0).Rank()]...)
	if err != nil {
		return err
	}
	values, err := c.Alloc(1, total)
	if err != nil {
		return err
	}
	out, moved, sources := tensor.Data[int64](filled), kernel.Out[int64](c, 3), slices.Repeat([]int{layout.Skip}, total)
	for i := range count {
		place := &next[indices[i*rank]]
		copy(out[*place*rank:][:rank], indices[i*rank:])
		sources[*place], moved[i] = i, int64(*place)
		*place++
	}
	for row, place := range next {
		if empty[row] {
			out[place*rank] = int64(row)
			tensor.Copy(values, place, c.In(3), 0, 1)
		}
	}
	layout.GatherRows(c.Team, values, c.In(1), sources, 1)
	return nil
}

// FillEmptyRowsGrad returns, under a name, the op that is the gradient of FillEmptyRows.
func FillEmptyRowsGrad(name string) kernel.Op {
	return kernel.Op{Name: name, Shape: fillGradShape, Run: fillGrad}
}

func fillGradShape(s *kernel.Shapes) {
	s.Rank(1, 1)
	s.Set(0, s.Rank(0, 1)...)
	s.Set(1)
}

func fillGrad(c *kernel.Context) error {
	moved, grad := c.Ints(0), c.In(1)
	if err := layout.CheckRows(moved, grad.Len()); err != nil {
		return err
	}
	layout.GatherRows(c.Team, c.Out(0), grad, moved, 1)
	defaults := make([]int, grad.Len()) // all that no entry moved to add up in element 0
	for _, place := range moved {
		defaults[place] = layout.Skip
	}
	return layout.Scatter(layout.Add, c.Zeros(1), grad, defaults, 1)
}
