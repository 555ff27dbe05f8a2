package ragged

import (
	"math"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func toSparseShape(s *kernel.Shapes) {
	count, rank := unknown, unknown
	if values, ranked := operand(s, s.NumInputs()-1); ranked {
		count, rank = values.Len(), s.NumInputs()-1+len(values)
	}
	s.Set(0, count, rank)
	s.Set(1, count)
	s.Set(2, rank)
}

func toSparse(c *kernel.Context) error {
	r, err := read(c, len(c.Inputs)-1, true)
	if err != nil {
		return err
	}
	dims, inner := tensor.Shape{r.rows(0)}, r.values.Shape()[1:]
	for _, splits := range r.splits {
		dims = append(dims, widest(splits))
	}
	dims = append(dims, inner...)
	layout.SetInts(c.Out(2), dims)
	layout.Clone(c.Team, c.Out(1), r.values)

	points, width := kernel.Out[int64](c, 0), inner.Len()
	owners := make([]int, len(r.splits)) // the row at each level that holds the current value
	for i := range r.values.Len() {
		point, row := points[i*len(dims):][:len(dims)], i/width
		for k, rest := len(dims)-1, i; k > len(r.splits); k, rest = k-1, rest/dims[k] {
			point[k] = int64(rest % dims[k])
		}
		for level, splits := range slices.Backward(r.splits) {
			for splits[owners[level]+1] <= row {
				owners[level]++
			}
			point[level+1], row = int64(row-splits[owners[level]]), owners[level]
		}
		point[0] = int64(row)
	}
	return nil
}

// The inputs of RaggedTensorToTensor.
const (
	shapeInput = iota
	valuesInput
	defaultInput
	partitionInputs
)

// The ways in which RaggedTensorToTensor is told of rows.
const firstDimSize, valueRowIDs, rowSplits = "FIRST_DIM_SIZE", "VALUE_ROWIDS", "ROW_SPLITS"

// partitions returns the kind of partition of each ragged dimension. They are the last inputs.
func partitions(n *kernel.Node) []string {
	kinds := n.Attr.Strings("row_partition_types")
	if len(kinds) > 0 && kinds[0] == firstDimSize {
		return kinds[1:]
	}
	return kinds
}

func checkPartitions(s *kernel.Shapes) {
	kinds := s.Attr.Strings("row_partition_types")
	if len(kinds) != s.NumInputs()-partitionInputs || kinds[0] == valueRowIDs || len(partitions(s.Node)) == 0 {
		s.Fail("row_partition_types %v do not describe %d partitions and the number of rows", kinds, s.NumInputs()-partitionInputs)
		return
	}
	for i, kind := range kinds {
		switch {
		case i == 0 && kind == firstDimSize:
			s.Scalars(partitionInputs)
		case kind == valueRowIDs || kind == rowSplits:
			s.Rank(partitionInputs+i, 1)
		default:
			s.Fail("partition %d cannot have type %q", i, kind)
		}
	}
}

// toDenseShape leaves unknown the sizes that the data decides.
func toDenseShape(s *kernel.Shapes) {
	checkPartitions(s)
	raggedRank := len(partitions(s.Node))
	var shape tensor.Partial
	if values, ranked := s.MinRank(valuesInput, 1); ranked {
		shape = tensor.Ranked(append(tensor.UnknownDims(raggedRank+1), values[1:]...)...)
		filler, _ := s.In(defaultInput)
		if both, ok := kernel.Broadcast(filler, values[1:]); !ok || !both.Compatible(values[1:]) {
			s.Fail("a default value of shape %v does not broadcast to a row of values of shape %v", filler, values)
		}
	}
	holder, _ := s.In(shapeInput)
	switch sizes, known := s.Ints(shapeInput); {
	case len(holder) > 1 || known && (slices.Min(append(sizes, 0)) < -1 || len(holder) == 0 && sizes[0] != -1):
		s.Fail("shape must be -1 or a vector of sizes that may be -1, but is %v", s.Value(shapeInput))
	case known && len(holder) == 1:
		merged, ok := shape.Merge(tensor.Ranked(sizes...))
		if !ok {
			s.Fail("a ragged tensor of shape %v cannot become one of shape %v", shape, sizes)
		}
		shape = merged
	}
	s.SetPartial(0, shape)
}

// splitsOf reads a partition of a number of rows as splits.
func splitsOf(c *kernel.Context, input int, kind string, rows int) ([]int, error) {
	entries := c.Ints(input)
	if kind == rowSplits {
		if len(entries) == 0 || len(entries)-1 > rows || entries[0] != 0 {
			return nil, status.Invalidf("%d splits must start with 0 and describe at most %d rows", len(entries), rows)
		}
		return entries, checkSplits(entries, math.MaxInt, false)
	}
	if err := layout.CheckRows(entries, rows); err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return []int{0}, nil
	}
	if !slices.IsSorted(entries) {
		return nil, status.Invalidf("row numbers must not decrease")
	}
	splits, err := kernel.Make[int](c, tensor.AddDims(entries[len(entries)-1], 2))
	if err != nil {
		return nil, err
	}
	for _, row := range entries {
		splits[row+1]++
	}
	for row := range len(splits) - 1 {
		splits[row+1] += splits[row]
	}
	return splits, nil
}

func toDense(c *kernel.Context) error {
	kinds, dims := partitions(c.Node), c.OutShape(0).Clone()
	first, rows := len(c.Inputs)-len(kinds), c.In(partitionInputs).Len()-1
	if first > partitionInputs {
		rows = c.Int(partitionInputs)
	}
	if rows < 0 {
		return status.Invalidf("the number of rows must not be negative, but is %d", rows)
	}
	if dims[0] < 0 {
		dims[0] = rows
	}
	r := ragged{values: c.In(valuesInput)}
	for level, kind := range kinds {
		splits, err := splitsOf(c, first+level, kind, rows)
		if err != nil {
			return err
		}
		if dims[level+1] < 0 {
			dims[level+1] = widest(splits)
		}
		r.splits, rows = append(r.splits, splits), splits[len(splits)-1]
	}
	out, err := c.Alloc(0, dims...)
	if err != nil || out.Len() == 0 {
		return err
	}
	if rows > r.values.Dim(0) {
		return status.Invalidf("the partitions describe %d values, but there are %d", rows, r.values.Dim(0))
	}
	layout.Copy(c.Team, out, 0, c.In(defaultInput), 0, layout.Broadcast(nil, dims, c.In(defaultInput).Shape())...)
	r.paste(out, dims.Strides(), 0, 0, 0, r.rows(0))
	return nil
}

// paste copies the rows of a level from start up to end, as far as they fit, into out from offset at on.
func (r ragged) paste(out *tensor.Tensor, strides []int, level, at, start, end int) {
	count, stride := min(end-start, out.Dim(level), r.rows(level)-start), strides[level]
	if level == len(r.splits) {
		tensor.Copy(out, at, r.values, start*stride, count*stride)
		return
	}
	for i := range count {
		r.paste(out, strides, level+1, at+i*stride, r.splits[level][start+i], r.splits[level][start+i+1])
	}
}
