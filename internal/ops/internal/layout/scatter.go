package layout

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/combine"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// splitIndices divides the shape of scatter indices into that of their list and their length.
// A vector is a list of indices into the first dimension.
func splitIndices(indices tensor.Shape) (list tensor.Shape, depth int) {
	if last := len(indices) - 1; last > 0 {
		return indices[:last], indices[last]
	}
	return indices, 1
}

// CheckScatterNd returns an error if the shapes are known not to suit a scatter into target.
func CheckScatterNd(target, indices, updates tensor.Partial) error {
	for _, shape := range []tensor.Partial{target, indices, updates} {
		if shape.Ranked && len(shape.Dims) == 0 {
			return status.Invalidf("the target, indices and updates of a scatter must have rank 1 or more, "+
				"but have shapes %v, %v and %v", target, indices, updates)
		}
	}
	if target.Known() && target.Dims.Len() == 0 && (indices.Dims.Len() > 0 && indices.Ranked || updates.Dims.Len() > 0 && updates.Ranked) {
		return status.Invalidf("indices of shape %v and updates of shape %v cannot go into the empty shape %v", indices, updates, target)
	}
	list, depth := splitIndices(indices.Dims)
	if !target.Ranked || !indices.Ranked || depth < 0 {
		return nil
	}
	if depth > len(target.Dims) {
		return status.Invalidf("indices of length %d cannot index into shape %v", depth, target)
	}
	if want := slices.Concat(list, target.Dims[depth:]); !updates.Admits(want) {
		return status.Invalidf("for indices of shape %v into shape %v, updates must have shape %v, not %v",
			indices, target, want, updates)
	}
	return nil
}

// ScatterNd combines updates into the slices of dst that the node's input at the given
// position chooses. It checks every shape and index first, and heeds bad_indices_policy.
func ScatterNd(c *kernel.Context, how combine.Op, dst *tensor.Tensor, indices int, updates *tensor.Tensor) error {
	ignoreBad, err := IgnoresBadIndices(c.Node)
	if err != nil {
		return err
	}
	dims, indexDims := dst.Shape(), c.In(indices).Shape()
	err = CheckScatterNd(tensor.Ranked(dims...), tensor.Ranked(indexDims...), tensor.Ranked(updates.Shape()...))
	if err != nil || dst.Len() == 0 {
		return err
	}
	list, depth := splitIndices(indexDims)
	rows, err := RowsNd(c.Ints(indices), list.Len(), dims[:depth], ignoreBad)
	if err != nil {
		return err
	}
	width := dims[depth:].Len()
	if how != combine.Add || dst.DType() != tensor.String {
		return combine.Rows(how, dst, rows, width, updates)
	}
	for i, text := range tensor.Data[string](updates) { // the sum of strings is their concatenation
		if row := rows[i/width]; row != Skip {
			tensor.Data[string](dst)[row*width+i%width] += text
		}
	}
	return nil
}
