// Package ragged holds the ops on ragged tensors, which are dense values and, for each
// ragged dimension, the splits that say where its rows start.
package ragged

import (
	"cmp"
	"math"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/ops/sparse"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	r.Add([]kernel.Op{
		{Name: "RaggedGather", Shape: gatherShape, Run: gather},
		{Name: "RaggedCross", Shape: crossShape, Run: crossFeatures},
		{Name: "RaggedFillEmptyRows", Shape: fillShape, Run: sparse.FillEmptyRows},
		sparse.FillEmptyRowsGrad("RaggedFillEmptyRowsGrad"),
		{Name: "RaggedTensorToSparse", Shape: toSparseShape, Run: toSparse},
		{Name: "RaggedTensorToTensor", Shape: toDenseShape, Run: toDense},
		{Name: "RaggedTensorToVariant", Shape: toVariantShape, Run: toVariant},
		{Name: "RaggedTensorFromVariant", Shape: fromVariantShape, Run: fromVariant},
		{Name: "RaggedTensorToVariantGradient", Shape: variantGradientShape, Run: variantGradient},
	}...)
	r.AddFloats(rangeOps, rangeOps)
	r.AddFor(tensor.Int32, rangeOps[int32](0)...)
	r.AddFor(tensor.Int64, rangeOps[int64](0)...)
}

const unknown = tensor.Unknown

// ragged is a ragged tensor. Without splits it is a dense one.
type ragged struct {
	splits [][]int // outermost first
	values *tensor.Tensor
}

// operand checks the shapes of a ragged tensor whose splits are the first inputs,
// and returns that of its values.
func operand(s *kernel.Shapes, raggedRank int) (values tensor.Shape, ranked bool) {
	for i := range raggedRank {
		if s.Rank(i, 1)[0] == 0 {
			s.Fail("splits must not be empty")
		}
	}
	return s.MinRank(raggedRank, min(raggedRank, 1))
}

// read returns the ragged tensor that operand checked, with its own copy of the splits.
// If exact is set they must cover all rows below them, and otherwise only stay within them.
func read(c *kernel.Context, raggedRank int, exact bool) (ragged, error) {
	r := ragged{make([][]int, raggedRank), c.In(raggedRank)}
	for level := raggedRank - 1; level >= 0; level-- {
		r.splits[level] = tensor.Ints(c.In(level))
		if err := checkSplits(r.splits[level], r.rows(level+1), exact); err != nil {
			return r, err
		}
	}
	return r, nil
}

func checkSplits(splits []int, rows int, exact bool) error {
	switch first, last := splits[0], splits[len(splits)-1]; {
	case !slices.IsSorted(splits):
		return status.Invalidf("splits must not decrease")
	case first < 0 || last > rows || exact && (first != 0 || last != rows):
		return status.Invalidf("splits from %d to %d do not fit %d rows", first, last, rows)
	}
	return nil
}

// rows returns how many rows there are at a level. Those of the last level are the values.
func (r ragged) rows(level int) int {
	if level < len(r.splits) {
		return len(r.splits[level]) - 1
	}
	return r.values.Dim(0)
}

func widest(splits []int) int {
	width := 0
	for i := 1; i < len(splits); i++ {
		width = max(width, splits[i]-splits[i-1])
	}
	return width
}

// appendRows adds to splits the rows that a run of other splits describes.
func appendRows(splits, run []int) []int {
	shift := splits[len(splits)-1] - run[0]
	for _, end := range run[1:] {
		splits = append(splits, end+shift)
	}
	return splits
}

// uniformSplits returns the splits that describe all but the first dimension of a dense shape.
func uniformSplits(c *kernel.Context, dims tensor.Shape) ([][]int, error) {
	var all [][]int
	for k := 1; k < len(dims); k++ {
		splits, err := kernel.Make[int](c, tensor.AddDims(dims[:k].Len(), 1))
		if err != nil {
			return nil, err
		}
		for i := range splits {
			splits[i] = i * dims[k]
		}
		all = append(all, splits)
	}
	return all, nil
}

// putSplits makes the outputs from first on.
func putSplits(c *kernel.Context, first int, all ...[]int) error {
	for i, splits := range all {
		if last := splits[len(splits)-1]; last > math.MaxInt32 && c.OutTypes[first+i] == tensor.Int32 {
			return status.Invalidf("%d values are too many for int32 splits", last)
		}
		if err := layout.PutInts(c, first+i, splits); err != nil {
			return err
		}
	}
	return nil
}

func setSplits(s *kernel.Shapes, count int) {
	for i := range count {
		s.Set(i, unknown)
	}
}

func fillShape(s *kernel.Shapes) {
	s.Scalars(2, 3)
	setSplits(s, 2)
	s.Set(2, s.Size(2))
	s.Set(3, s.Want(1, s.Rank(0, 1)...)...)
}

func gatherShape(s *kernel.Shapes) {
	raggedRank, outputRank := s.NumInputs()-2, len(s.OutTypes)-1
	if indices, ranked := s.In(raggedRank + 1); ranked && outputRank != raggedRank+len(indices)-1 {
		s.Fail("indices of shape %v into ragged rank %d cannot give ragged rank %d", indices, raggedRank, outputRank)
	}
	setSplits(s, outputRank)
	if values, ranked := operand(s, raggedRank); ranked {
		s.Set(outputRank, append([]int{unknown}, values[1:]...)...)
	}
}

func gather(c *kernel.Context) error {
	last := len(c.Inputs) - 1
	params, err := read(c, last-1, false)
	if err != nil {
		return err
	}
	rows := c.Ints(last)
	if err := layout.CheckRows(rows, params.rows(0)); err != nil {
		return err
	}
	all, err := uniformSplits(c, c.In(last).Shape())
	if err != nil {
		return err
	}
	for _, splits := range params.splits { // rows become those that they hold at the next level
		chosen := make([]int, 1, len(rows)+1)
		for _, row := range rows {
			chosen = appendRows(chosen, splits[row:row+2])
		}
		inner, err := kernel.Make[int](c, chosen[len(rows)])
		if err != nil {
			return err
		}
		for i, row := range rows {
			for k := range chosen[i+1] - chosen[i] {
				inner[chosen[i]+k] = splits[row] + k
			}
		}
		all, rows = append(all, chosen), inner
	}
	outputRank := len(c.Outputs) - 1 // a scalar index has no splits of its own
	return cmp.Or(putSplits(c, 0, all[len(all)-outputRank:]...), layout.PutRows(c, outputRank, params.values, rows, params.values.Shape()[1:]...))
}
