package math

import (
	"iter"
	"math"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// A filler gives the value of a segment that has no rows, for a node's type.
type filler[T any] func(tensor.DType) T

func always[T any](value T) filler[T] { return func(tensor.DType) T { return value } }

// segmentOps lists the segment reductions of one kind. A segment with no rows is gap
// in the op that counts the segments itself, and start in those that are told their number.
func segmentOps[T tensor.Number](kind string, r *reducer[T], gap T, start filler[T]) []kernel.Op {
	return []kernel.Op{
		{Name: "Segment" + kind, Shape: segmentShape, Run: sortedSegments(r, always(gap), nil)},
		{Name: "Segment" + kind + "V2", Shape: segmentShape, Run: sortedSegments(r, start, nil)},
		{Name: "UnsortedSegment" + kind, Shape: unsortedSegmentShape, Run: unsortedSegments(r, start)},
	}
}

func segmentMean[T tensor.Number](sum *reducer[T], divide func([]T, int)) kernel.Op {
	return kernel.Op{Name: "SegmentMean", Shape: segmentShape, Run: sortedSegments(sum, always[T](0), divide)}
}

// setRows gives the output the shape of the first input with another number of rows.
func setRows(s *kernel.Shapes, rows int) {
	if dims, ok := s.MinRank(0, 1); ok {
		setChecked(s, append(tensor.Shape{rows}, dims[1:]...))
	}
}

// segmentCount returns the value of the num_segments input, if the op has it and it is known.
func segmentCount(s *kernel.Shapes) int {
	input, _ := s.InputRange("num_segments")
	if input < 0 {
		return tensor.Unknown
	}
	s.Scalars(input)
	return s.Size(input)
}

func segmentShape(s *kernel.Shapes) {
	ids := s.Rank(1, 1)
	if dims, ok := s.MinRank(0, 1); ok {
		s.Merge("the numbers of rows and of segment ids", dims[0], ids[0])
	}
	setRows(s, segmentCount(s))
}

func unsortedSegmentShape(s *kernel.Shapes) {
	count := segmentCount(s)
	dims, ranked := s.In(0)
	ids, idsRanked := s.In(1)
	if !ranked || !idsRanked {
		return
	}
	if len(ids) > len(dims) || !ids.Compatible(dims[:len(ids)]) {
		s.Fail("the data's shape %v must start with the segment ids' shape %v", dims, ids)
		return
	}
	setChecked(s, append(tensor.Shape{count}, dims[len(ids):]...))
}

// allocRows makes an output like the first input, with another number of rows.
func allocRows(c *kernel.Context, rows int) (*tensor.Tensor, error) {
	dims := append(append(make([]int, 0, 8), rows), c.In(0).Shape()[1:]...)
	if tensor.MulDims(dims...) < 0 {
		return nil, status.Invalidf("an output of %d rows of shape %v is too large", uint(rows), c.In(0).Shape()[1:])
	}
	return c.Alloc(0, dims...)
}

// allocSegments checks sorted segment ids, and makes the output, with a row for each segment.
func allocSegments(c *kernel.Context, ids []int) (*tensor.Tensor, error) {
	count := 0
	if len(ids) > 0 {
		if !slices.IsSorted(ids) {
			return nil, status.Invalidf("the segment ids are not sorted")
		}
		if ids[0] < 0 {
			return nil, status.Invalidf("segment id %d is negative", ids[0])
		}
		count = ids[len(ids)-1] + 1
	}
	if dims := c.OutShape(0); dims[0] >= 0 {
		if uint(count) > uint(dims[0]) {
			return nil, status.Invalidf("segment id %d is not below the number of segments, %d", count-1, dims[0])
		}
		return c.Out(0), nil
	}
	return allocRows(c, count)
}

// equalRuns yields the start and end of each run of equal ids.
func equalRuns(ids []int) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for start, end := 0, 1; start < len(ids); end++ {
			if end < len(ids) && ids[end] == ids[start] {
				continue
			}
			if !yield(start, end) {
				return
			}
			start = end
		}
	}
}

// sortedSegments reduces runs of rows. finish, unless it is nil, is given each result and its number of rows.
//
//go:noinline
func sortedSegments[T any](r *reducer[T], empty filler[T], finish func([]T, int)) kernel.Kernel {
	return func(c *kernel.Context) error {
		ids := c.Ints(1)
		out, err := allocSegments(c, ids)
		if err != nil || out.Len() == 0 {
			return err
		}
		src, dst, width := kernel.In[T](c, 0), tensor.Data[T](out), out.Len()/out.Dim(0)
		fill(dst, empty(c.Attr.Type("T")))
		for start, end := range equalRuns(ids) {
			row := dst[ids[start]*width:][:width]
			r.reduce(c.Team, row, src[start*width:end*width], pass{1, end - start, width})
			if finish != nil {
				finish(row, end-start)
			}
		}
		return nil
	}
}

//go:noinline
func unsortedSegments[T tensor.Number](r *reducer[T], start filler[T]) kernel.Kernel {
	return func(c *kernel.Context) error {
		ids, out := c.Ints(1), c.Out(0)
		src, dst, width := kernel.In[T](c, 0), tensor.Data[T](out), out.Shape()[1:].Len()
		fill(dst, start(c.Attr.Type("T")))
		if len(src) == 0 {
			return nil
		}
		for i, id := range ids {
			if id >= out.Dim(0) {
				return outOfRange("segment id", id, out.Dim(0))
			}
			if id >= 0 { // a negative id drops its row
				row := dst[id*width:][:width]
				r.fold(row, row, src[i*width:][:width])
			}
		}
		return nil
	}
}

func outOfRange(what string, index, limit int) error {
	return status.Invalidf("%s %d is out of the range [0, %d)", what, index, limit)
}

func checkIndices(what string, indices []int, limit int) error {
	for _, index := range indices {
		if index < 0 || index >= limit {
			return outOfRange(what, index, limit)
		}
	}
	return nil
}

// sparseCombiners lists the ways to combine a segment's rows, by what divides their sum.
func sparseCombiners() []named[func(rows float64) float64] {
	return []named[func(float64) float64]{
		{"SparseSegmentSum", func(float64) float64 { return 1 }},
		{"SparseSegmentMean", func(rows float64) float64 { return rows }},
		{"SparseSegmentSqrtN", math.Sqrt},
	}
}

func checkSparseSegments(s *kernel.Shapes) {
	s.Merge("the numbers of indices and of segment ids", s.Rank(1, 1)[0], s.Rank(2, 1)[0])
}

func sparseSegmentShape(s *kernel.Shapes) {
	checkSparseSegments(s)
	setRows(s, segmentCount(s))
}

func sparseSegmentOps[T tensor.Real](sum *reducer[T]) (ops []kernel.Op) {
	for _, combiner := range sparseCombiners() {
		run := func(c *kernel.Context) error { return sparseSegments(c, sum, combiner.f) }
		ops = append(ops,
			kernel.Op{Name: combiner.name, Shape: sparseSegmentShape, Run: run},
			kernel.Op{Name: combiner.name + "WithNumSegments", Shape: sparseSegmentShape, Run: run})
	}
	return ops
}

func sparseSegments[T tensor.Real](c *kernel.Context, sum *reducer[T], divisor func(float64) float64) error {
	indices, ids := c.Ints(1), c.Ints(2)
	out, err := allocSegments(c, ids)
	if err == nil {
		err = checkIndices("index", indices, c.In(0).Dim(0))
	}
	if err != nil || out.Len() == 0 {
		return err
	}
	src, dst, width := kernel.In[T](c, 0), tensor.Data[T](out), out.Len()/out.Dim(0)
	clear(dst)
	for start, end := range equalRuns(ids) {
		row := dst[ids[start]*width:][:width]
		for _, index := range indices[start:end] {
			if width >= longRow && c.Team.Cancelled() {
				return c.Interrupted()
			}
			sum.fold(row, row, src[index*width:][:width])
		}
		if by := T(divisor(float64(end - start))); by != 1 {
			for i := range row {
				row[i] /= by
			}
		}
	}
	return nil
}

// longRow is the width from which a loop over rows, any of which it may visit many times, watches the run's context.
const longRow = 256

func sparseSegmentGradShape(s *kernel.Shapes) {
	checkSparseSegments(s)
	s.Scalars(3)
	rows := s.Size(3)
	if len(s.OutTypes) > 1 {
		rows = tensor.Unknown
		s.Set(1, rows)
	}
	setRows(s, rows)
}

func sparseSegmentGradOps[T tensor.Float]() (ops []kernel.Op) {
	for _, combiner := range sparseCombiners() {
		run := func(c *kernel.Context) error { return sparseSegmentGrad[T](c, combiner.f) }
		ops = append(ops,
			kernel.Op{Name: combiner.name + "Grad", Shape: sparseSegmentGradShape, Run: run},
			kernel.Op{Name: combiner.name + "GradV2", Shape: sparseSegmentGradShape, Run: run})
	}
	return ops
}

// allocSegmentGrad checks the inputs of a sparse segment gradient, makes its outputs,
// and returns the output row of each index. The V2 ops keep only the rows in use.
func allocSegmentGrad(c *kernel.Context, ids []int) (rows []int, err error) {
	rows, count := c.Ints(1), c.Int(3)
	if count == 0 {
		rows = nil
	}
	if len(rows) > 0 {
		if err := checkIndices("segment id", ids, c.In(0).Dim(0)); err != nil {
			return nil, err
		}
		if err := checkIndices("index", rows, count); err != nil {
			return nil, err
		}
	}
	if len(c.Outputs) > 1 {
		unique := slices.Compact(slices.Sorted(slices.Values(rows)))
		for i, index := range rows {
			rows[i], _ = slices.BinarySearch(unique, index)
		}
		count = len(unique)
		wide := make([]int64, count)
		mapInto(wide, unique, func(index int) int64 { return int64(index) })
		c.Set(1, castTo(c.OutTypes[1], tensor.Vector(wide...)))
	}
	_, err = allocRows(c, count)
	return rows, err
}

func sparseSegmentGrad[T tensor.Float](c *kernel.Context, divisor func(float64) float64) error {
	ids := c.Ints(2)
	rows, err := allocSegmentGrad(c, ids)
	if err != nil {
		return err
	}
	grad, dst, width := kernel.In[T](c, 0), tensor.Data[T](c.Outputs[0]), c.In(0).Shape()[1:].Len()
	clear(dst)
	if len(rows) == 0 || width == 0 {
		return nil
	}
	sizes := make([]float64, c.In(0).Dim(0))
	for _, id := range ids {
		sizes[id]++
	}
	for i, id := range ids {
		if width >= longRow && c.Team.Cancelled() {
			return c.Interrupted()
		}
		scale, row := T(1/divisor(sizes[id])), dst[rows[i]*width:][:width]
		for j, g := range grad[id*width:][:width] {
			row[j] += g * scale
		}
	}
	return nil
}
