package layout

import (
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Skip stands, in a list of rows, for one that is neither gathered nor scattered.
const Skip = -1

// CheckRows returns an error unless every index lies in [0, limit).
func CheckRows(indices []int, limit int) error {
	for i, index := range indices {
		if uint(index) >= uint(limit) {
			return status.Invalidf("indices[%d] = %d is not in [0, %d)", i, index, limit)
		}
	}
	return nil
}

// GatherRows copies the chosen rows of src, each of width elements, to consecutive rows of dst.
func GatherRows(team *cpu.Team, dst, src *tensor.Tensor, rows []int, width int) {
	if width > 0 {
		job := gatherJob{dst: dst, src: src, rows: rows, count: len(rows), outer: 1, width: width}
		spread(&gatherJobs, team, len(rows), cost(dst, width), job)
	}
}

// GatherShape gives the shape of a gather along an axis, of which the first batchDims
// axes are shared by params and indices. Both numbers may count from the end.
func GatherShape(s *kernel.Shapes, params, indices tensor.Shape, axis, batchDims int) tensor.Shape {
	axis, ok := s.Axis(axis, len(params))
	if batchDims < 0 {
		batchDims += len(indices)
	}
	if !ok || batchDims < 0 || batchDims > len(indices) || batchDims > axis {
		s.Fail("batch_dims %d must be at most the axis %d and the rank of indices %v", batchDims, axis, indices)
		return nil
	}
	dims := slices.Concat(params[:axis], indices[batchDims:], params[axis+1:])
	for i := range batchDims {
		dims[i] = s.Merge("the batch dimensions of params and indices", params[i], indices[i])
	}
	return dims
}

// Gather fills dst, whose shape GatherShape gave, with the slices of src that indices choose.
// Here axis and batchDims are not negative. It fails on an index out of range.
func Gather(team *cpu.Team, dst, src *tensor.Tensor, indices []int, axis, batchDims int) error {
	dims := src.Shape()
	batches, outer := dims[:batchDims].Len(), dims[batchDims:axis].Len()
	if len(indices) == 0 || outer == 0 || dims[axis+1:].Len() == 0 && dims[axis] > 0 {
		return nil
	}
	if err := CheckRows(indices, dims[axis]); err != nil {
		return err
	}
	job := gatherJob{dst, src, indices, len(indices) / batches, outer, dims[axis], dims[axis+1:].Len()}
	spread(&gatherJobs, team, len(indices)*outer, cost(dst, job.width), job)
	return nil
}

// gatherJob sees src as [batches, outer, size, width] and rows as [batches, count].
type gatherJob struct {
	dst, src                  *tensor.Tensor
	rows                      []int
	count, outer, size, width int
}

var gatherJobs sync.Pool

func (j *gatherJob) work(lo, hi int) {
	for move := moverOf(j.dst); lo < hi; {
		table, first := lo/j.count, lo%j.count
		rows := j.rows[table/j.outer*j.count+first:][:min(j.count-first, hi-lo)]
		move.gather(j.dst, lo*j.width, j.src, table*j.size*j.width, rows, j.width)
		lo += len(rows)
	}
}

// IgnoresBadIndices reads a node's bad_indices_policy attribute.
func IgnoresBadIndices(n *kernel.Node) (bool, error) {
	switch policy := n.Attr.String("bad_indices_policy"); policy {
	case "", "DEFAULT", "ERROR":
		return false, nil
	case "IGNORE":
		return true, nil
	default:
		return false, status.Invalidf("bad_indices_policy must be DEFAULT, ERROR or IGNORE, not %q", policy)
	}
}

// RowsNd turns count coordinates within dims into row-major positions, reusing their memory.
// One that is out of range is an error, or Skip if ignoreBad is set.
func RowsNd(coordinates []int, count int, dims tensor.Shape, ignoreBad bool) ([]int, error) {
	if len(dims) == 0 {
		if err := limits.Reserve(tensor.MulDims(count, 8)); err != nil {
			return nil, err
		}
		return make([]int, count), nil
	}
	for i := range count {
		point, row := coordinates[i*len(dims):][:len(dims)], 0
		for k, index := range point {
			if uint(index) >= uint(dims[k]) {
				row = Skip
				break
			}
			row = row*dims[k] + index
		}
		if row == Skip && !ignoreBad {
			return nil, status.Invalidf("indices[%d] = %v does not index into shape %v", i, point, dims)
		}
		coordinates[i] = row
	}
	return coordinates[:count], nil
}
