package layout

import (
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Combiner says how an update meets the element that is already there.
type Combiner uint8

// The combiners. Add joins strings, and is "or" for booleans.
const (
	Assign Combiner = iota
	Add
	Sub
	Mul
	Div
	Min
	Max
)

// Scatter combines row i of src into row rows[i] of dst, in order. A row has width
// elements, and the rows are in range or Skip. It fails on a combiner that the type
// lacks, and on an integer division by zero.
func Scatter(how Combiner, dst, src *tensor.Tensor, rows []int, width int) error {
	run := combinerOf(how, dst.DType())
	if run == nil {
		return status.Invalidf("elements of type %v cannot be combined in this way", dst.DType())
	}
	if how == Div && dst.DType().Storage().IsInteger() && slices.Contains(tensor.Ints(src), 0) {
		return status.Invalidf("integer division by zero")
	}
	if how == Add && dst.DType() == tensor.String {
		const pieceBytes = 64 // in lists that grow by copying
		if err := limits.Reserve(dst.TextBytes() + src.TextBytes() + src.Len()*pieceBytes); err != nil {
			return err
		}
	}
	run(how, dst, src, rows, width)
	return nil
}

type scatterLoop func(how Combiner, dst, src *tensor.Tensor, rows []int, width int)

func combinerOf(how Combiner, dtype tensor.DType) scatterLoop {
	if how == Assign {
		return assignRows
	}
	switch dtype.Storage() {
	case tensor.Float32:
		return combineReals[float32]
	case tensor.Float64:
		return combineReals[float64]
	case tensor.Int8:
		return combineReals[int8]
	case tensor.Int16:
		return combineReals[int16]
	case tensor.Int32:
		return combineReals[int32]
	case tensor.Int64:
		return combineReals[int64]
	case tensor.Uint8:
		return combineReals[uint8]
	case tensor.Uint16:
		return combineReals[uint16]
	case tensor.Uint32:
		return combineReals[uint32]
	case tensor.Uint64:
		return combineReals[uint64]
	case tensor.Float16, tensor.BFloat16:
		return combineHalves
	}
	switch {
	case dtype == tensor.Complex64 && how < Min:
		return combineNumbers[complex64]
	case dtype == tensor.Complex128 && how < Min:
		return combineNumbers[complex128]
	case dtype == tensor.Bool && how == Add:
		return orRows
	case dtype == tensor.String && how == Add:
		return joinRows
	}
	return nil
}

func assignRows(_ Combiner, dst, src *tensor.Tensor, rows []int, width int) {
	for i, row := range rows {
		if row != Skip {
			tensor.Copy(dst, row*width, src, i*width, width)
		}
	}
}

func eachRow[T any](dst, src *tensor.Tensor, rows []int, width int, combine func(dst, src []T)) {
	to, from := tensor.Raw[T](dst), tensor.Raw[T](src)
	for i, row := range rows {
		if row != Skip {
			combine(to[row*width:][:width], from[i*width:][:width])
		}
	}
}

func combineNumbers[T tensor.Number](how Combiner, dst, src *tensor.Tensor, rows []int, width int) {
	eachRow(dst, src, rows, width, func(dst, src []T) { arithmetic(how, dst, src) })
}

func combineReals[T tensor.Real](how Combiner, dst, src *tensor.Tensor, rows []int, width int) {
	eachRow(dst, src, rows, width, func(dst, src []T) { realArithmetic(how, dst, src) })
}

// combineHalves rounds after every update, as TensorFlow does.
func combineHalves(how Combiner, dst, src *tensor.Tensor, rows []int, width int) {
	for i, row := range rows {
		if row != Skip {
			target := dst.Part(row*width, width)
			wide := tensor.Data[float32](tensor.Widen(target))
			realArithmetic(how, wide, tensor.Data[float32](tensor.Widen(src.Part(i*width, width))))
			tensor.Narrow(target, wide)
		}
	}
}

func orRows(_ Combiner, dst, src *tensor.Tensor, rows []int, width int) {
	combineReals[uint8](Max, dst, src, rows, width)
}

// joinRows joins each element once, since many updates may go to one.
func joinRows(_ Combiner, dst, src *tensor.Tensor, rows []int, width int) {
	to, from, updates := tensor.Data[string](dst), tensor.Data[string](src), map[int][]int{}
	for i, row := range rows {
		if row != Skip {
			updates[row] = append(updates[row], i)
		}
	}
	var parts []string
	for row, sources := range updates {
		for column := range width {
			parts = append(parts[:0], to[row*width+column])
			for _, i := range sources {
				parts = append(parts, from[i*width+column])
			}
			to[row*width+column] = strings.Join(parts, "")
		}
	}
}

func arithmetic[T tensor.Number](how Combiner, dst, src []T) {
	dst = dst[:len(src)]
	switch how {
	case Add:
		for i, v := range src {
			dst[i] += v
		}
	case Sub:
		for i, v := range src {
			dst[i] -= v
		}
	case Mul:
		for i, v := range src {
			dst[i] *= v
		}
	default:
		for i, v := range src {
			dst[i] /= v
		}
	}
}

func realArithmetic[T tensor.Real](how Combiner, dst, src []T) {
	switch how {
	case Min:
		for i, v := range src {
			dst[i] = min(dst[i], v)
		}
	case Max:
		for i, v := range src {
			dst[i] = max(dst[i], v)
		}
	default:
		arithmetic(how, dst, src)
	}
}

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
func ScatterNd(c *kernel.Context, how Combiner, dst *tensor.Tensor, indices int, updates *tensor.Tensor) error {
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
	return Scatter(how, dst, updates, rows, dims[depth:].Len())
}
