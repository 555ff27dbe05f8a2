package tensorflow

import (
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Shape is what is known of a tensor's dimensions. The zero Shape knows not even their number.
type Shape struct{ dims []int64 }

// ScalarShape returns the shape with no dimensions.
func ScalarShape() Shape { return MakeShape() }

// MakeShape returns the shape with these sizes, of which an unknown one is -1.
func MakeShape(shape ...int64) Shape { return Shape{append([]int64{}, shape...)} }

func shapeOf(partial tensor.Partial) Shape {
	if !partial.Ranked {
		return Shape{}
	}
	return Shape{binding.Sizes(partial.Dims)}
}

// NumDimensions returns the rank, or -1 if it is unknown.
func (s Shape) NumDimensions() int {
	if s.dims == nil {
		return -1
	}
	return len(s.dims)
}

// Size returns the size of a dimension, or -1 if it is unknown or there is no such dimension.
func (s Shape) Size(dim int) int64 {
	if dim < 0 || dim >= len(s.dims) {
		return -1
	}
	return s.dims[dim]
}

// IsFullySpecified reports whether the rank and every size are known.
func (s Shape) IsFullySpecified() bool {
	return s.dims != nil && !slices.ContainsFunc(s.dims, func(size int64) bool { return size < 0 })
}

// ToSlice returns the sizes, with -1 for an unknown one. It fails if the rank is unknown.
func (s Shape) ToSlice() ([]int64, error) {
	if s.dims == nil {
		return nil, binding.Error(status.Invalidf("a shape of unknown rank has no list of sizes"))
	}
	return slices.Clone(s.dims), nil
}

// String writes the shape as [2, ?, 3], or as ? if its rank is unknown.
func (s Shape) String() string {
	if s.dims == nil {
		return "?"
	}
	sizes := make([]string, len(s.dims))
	for i, size := range s.dims {
		if sizes[i] = "?"; size >= 0 {
			sizes[i] = strconv.FormatInt(size, 10)
		}
	}
	return "[" + strings.Join(sizes, ", ") + "]"
}
