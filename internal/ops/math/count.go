package math

import (
	"cmp"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// A batch is values to be counted, each in one row of the result.
type batch struct {
	values []int
	rowOf  func(i int) int
	rows   []int // the leading dimension of the result, or nothing if that is a vector
}

// A batchLayout is how an op's inputs hold a batch: dense, sparse or ragged.
type batchLayout struct {
	prefix string
	values int // the input that holds them
	// rows checks the inputs' shapes, and returns batch.rows and whether their number is known.
	rows func(s *kernel.Shapes) (rows tensor.Shape, known bool)
	read func(c *kernel.Context) (batch, error)
}

func batchLayouts() []batchLayout {
	return []batchLayout{{"Dense", 0, denseRows, readDense}, {"Sparse", 1, sparseRows, readSparse}, {"Ragged", 1, raggedRows, readRagged}}
}

func firstRow(int) int { return 0 }

func denseRows(s *kernel.Shapes) (tensor.Shape, bool) {
	dims, ranked := s.In(0)
	if len(dims) > 2 {
		s.Fail("the values must have rank 2 at most, but have shape %v", dims)
	}
	if len(dims) == 2 {
		return dims[:1:1], true
	}
	return nil, ranked
}

func readFlat(c *kernel.Context) (batch, error) {
	return batch{values: c.Ints(0), rowOf: firstRow}, nil
}

func readDense(c *kernel.Context) (batch, error) {
	dims := c.In(0).Shape()
	if len(dims) < 2 {
		return readFlat(c)
	}
	return batch{c.Ints(0), func(i int) int { return i / dims[1] }, dims[:1:1]}, nil
}

func sparseRows(s *kernel.Shapes) (tensor.Shape, bool) {
	indices, rank := s.Rank(0, 2), s.Rank(2, 1)[0]
	s.Merge("the numbers of indices and of values", indices[0], s.Rank(1, 1)[0])
	if rank = s.Merge("the ranks of the indices and of the dense shape", indices[1], rank); rank == 0 {
		s.Fail("the sparse tensor must have rank 1 or more")
	}
	if dims, known := s.Ints(2); known && len(dims) > 1 {
		if dims[0] < 0 {
			s.Fail("the dense shape %v has a negative size", dims)
		}
		return dims[:1:1], true
	}
	if rank > 1 {
		return tensor.UnknownDims(1), true
	}
	return nil, rank == 1
}

func readSparse(c *kernel.Context) (batch, error) {
	indices, rank, dims := c.Ints(0), c.In(0).Dim(1), c.Ints(2)
	for i, index := range indices {
		if index < 0 || index >= dims[i%rank] {
			return batch{}, outOfRange("sparse index", index, dims[i%rank])
		}
	}
	if rank == 1 {
		return batch{values: c.Ints(1), rowOf: firstRow}, nil
	}
	return batch{c.Ints(1), func(i int) int { return indices[i*rank] }, dims[:1:1]}, nil
}

func raggedRows(s *kernel.Shapes) (tensor.Shape, bool) {
	splits := s.Rank(0, 1)[0]
	if splits == 0 || splits == 1 && s.Op == "RaggedCountSparseOutput" {
		s.Fail("%d row splits are too few", splits)
	}
	return tensor.Shape{max(splits-1, tensor.Unknown)}, true
}

func readRagged(c *kernel.Context) (batch, error) {
	splits, values := c.Ints(0), c.Ints(1)
	if splits[0] != 0 || splits[len(splits)-1] != len(values) || !slices.IsSorted(splits) {
		return batch{}, status.Invalidf("the row splits must rise from 0 to the number of values, %d", len(values))
	}
	return batch{values, func(i int) int {
		next, _ := slices.BinarySearch(splits, i+1)
		return next - 1
	}, []int{len(splits) - 1}}, nil
}

// checkWeights requires the last input to be empty or to have the shape of the values.
func checkWeights(s *kernel.Shapes, values int) {
	switch weights := s.Partial(s.NumInputs() - 1); {
	case !weights.Known() || weights.Dims.Len() == 0 || !s.Partial(values).Ranked:
	case s.Op == "Bincount": // which flattens both
		s.Merge("the numbers of values and of weights", s.Partial(values).Dims.Len(), weights.Dims.Len())
	default:
		s.Same(values, s.NumInputs()-1)
	}
}

func (l batchLayout) load(c *kernel.Context) (batch, error) {
	b, err := l.read(c)
	if err == nil && len(b.values) > 0 && slices.Min(b.values) < 0 {
		err = status.Invalidf("the values must not be negative, but one is %d", slices.Min(b.values))
	}
	return b, err
}

// tally counts value i into a bin: as present, by its weight, or as one.
func tally[T tensor.Number](bin *T, binary bool, weights []T, i int) {
	switch {
	case binary:
		*bin = 1
	case len(weights) > 0:
		*bin += weights[i]
	default:
		*bin++
	}
}

func (l batchLayout) bincountShape(s *kernel.Shapes) {
	checkWeights(s, l.values)
	size := s.NumInputs() - 2
	s.Scalars(size)
	bins := s.Size(size)
	if rows, known := l.rows(s); known {
		setChecked(s, append(rows, bins))
	}
}

func bincountOps[T tensor.Number]() (ops []kernel.Op) {
	flat := batchLayout{rows: func(*kernel.Shapes) (tensor.Shape, bool) { return nil, true }, read: readFlat}
	for _, layout := range append(batchLayouts(), flat) {
		ops = append(ops, kernel.Op{Name: layout.prefix + "Bincount", Shape: layout.bincountShape, Run: func(c *kernel.Context) error {
			b, err := layout.load(c)
			if err != nil {
				return err
			}
			dst, weights := kernel.Zeros[T](c, 0), kernel.In[T](c, len(c.Inputs)-1)
			bins, binary := c.Outputs[0].Dim(-1), c.Attr.Bool("binary_output")
			for i, value := range b.values {
				if value < bins {
					tally(&dst[b.rowOf(i)*bins+value], binary, weights, i)
				}
			}
			return nil
		}})
	}
	return ops
}

func (l batchLayout) countShape(s *kernel.Shapes) {
	checkWeights(s, l.values)
	s.MinRank(l.values, 1)
	rank := tensor.Unknown
	if rows, known := l.rows(s); known {
		rank = len(rows) + 1
	}
	s.Set(0, tensor.Unknown, rank)
	s.Set(1, tensor.Unknown)
	s.Set(2, rank)
}

// A counted value is the one at index of a batch, which goes to an entry of the sparse result.
type counted struct{ row, value, index, entry int }

// sparseCounts sets the indices and the shape of the counts, and returns the values that go into them.
func (l batchLayout) sparseCounts(c *kernel.Context) (items []counted, entries int, err error) {
	b, err := l.load(c)
	if err != nil {
		return nil, 0, err
	}
	limit, width := c.Attr.Int("maxlength"), max(c.Attr.Int64("minlength"), 1)
	for i, value := range b.values {
		if limit < 0 || value < limit {
			items = append(items, counted{row: b.rowOf(i), value: value, index: i})
			width = max(width, int64(value)+1)
		}
	}
	if limit >= 0 {
		width = int64(limit)
	}
	compare := func(a, b counted) int { return cmp.Or(cmp.Compare(a.row, b.row), cmp.Compare(a.value, b.value)) }
	slices.SortStableFunc(items, compare)
	var indices, dims []int64
	for i, item := range items {
		if i == 0 || compare(items[i-1], item) != 0 {
			if entries++; len(b.rows) > 0 {
				indices = append(indices, int64(item.row))
			}
			indices = append(indices, int64(item.value))
		}
		items[i].entry = entries - 1
	}
	if len(b.rows) > 0 {
		dims = append(dims, int64(b.rows[0]))
	}
	dims = append(dims, width)
	c.Set(0, tensor.Of(indices, entries, len(dims)))
	c.Set(2, tensor.Vector(dims...))
	return items, entries, nil
}

func countOps[T tensor.Real]() (ops []kernel.Op) {
	for _, layout := range batchLayouts() {
		ops = append(ops, kernel.Op{Name: layout.prefix + "CountSparseOutput", Shape: layout.countShape, Run: func(c *kernel.Context) error {
			items, entries, err := layout.sparseCounts(c)
			if err != nil {
				return err
			}
			counts, weights, binary := make([]T, entries), kernel.In[T](c, len(c.Inputs)-1), c.Attr.Bool("binary_output")
			for _, item := range items {
				tally(&counts[item.entry], binary, weights, item.index)
			}
			c.Set(1, tensor.Vector(counts...))
			return nil
		}})
	}
	return keyedBy("output_type", ops...)
}
