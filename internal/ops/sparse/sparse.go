// Package sparse holds the ops on sparse tensors, which are three dense ones:
// the coordinates of the entries, their values, and the shape.
package sparse

import (
	"cmp"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	for _, table := range []func() []kernel.Op{
		arrangeOps, denseOps, fillOps, mergeOps, reduceOps, crossOps, setOps, serializeOps,
	} {
		r.Add(table()...)
	}
	r.AddFloats(softmaxOps, softmaxOps)
	r.AddFloats(matMulOps, matMulOps)
	r.AddComplexes(matMulOps, matMulOps)
	r.AddFor(tensor.Int32, matMulOps[int32](0)...)
}

const unknown, intBytes = tensor.Unknown, 8

// operand checks the sparse tensor whose parts are the inputs from first on, and returns its entry count and rank.
func operand(s *kernel.Shapes, first int) (count, rank int) { return parts(s, first, first+1, first+2) }

func parts(s *kernel.Shapes, indices, values, shape int) (count, rank int) {
	dims := s.Want(indices, s.Rank(values, 1)[0], s.Rank(shape, 1)[0])
	return dims[0], dims[1]
}

// setResult gives the shapes of a sparse tensor's parts, the first three outputs.
func setResult(s *kernel.Shapes, count, rank int) {
	s.Set(0, count, rank)
	s.Set(1, count)
	s.Set(2, rank)
}

// points is a list of coordinates. The count is explicit because the rank may be zero.
type points struct {
	flat        []int
	count, rank int
}

func pointsOf(c *kernel.Context, i int) points {
	return points{c.Ints(i), c.In(i).Dim(0), c.In(i).Dim(1)}
}

func (p points) at(i int) []int { return p.flat[i*p.rank:][:p.rank] }

// add appends a point, and returns it to be changed.
func (p *points) add(point ...int) []int {
	p.flat, p.count = append(p.flat, point...), p.count+1
	return p.at(p.count - 1)
}

// order returns the positions of the points in row-major order. Equal points keep theirs.
func (p points) order() []int {
	order := make([]int, p.count)
	for i := range order {
		order[i] = i
	}
	byPoint := func(i, j int) int { return cmp.Or(slices.Compare(p.at(i), p.at(j)), i-j) }
	if !slices.IsSortedFunc(order, byPoint) {
		slices.SortFunc(order, byPoint)
	}
	return order
}

func (p points) pick(positions []int) points {
	picked := points{flat: make([]int, 0, len(positions)*p.rank), rank: p.rank}
	for _, i := range positions {
		picked.add(p.at(i)...)
	}
	return picked
}

// check returns an error unless the points lie within dims and, if ordered is set, strictly increase.
func (p points) check(dims tensor.Shape, ordered bool) error {
	for i := range p.count {
		for k, index := range p.at(i) {
			if index < 0 || index >= dims[k] {
				return status.Invalidf("indices[%d] = %v is out of bounds for shape %v", i, p.at(i), []int(dims))
			}
		}
		if ordered && i > 0 && slices.Compare(p.at(i-1), p.at(i)) >= 0 {
			return status.Invalidf("indices[%d] = %v is repeated or out of order after %v", i, p.at(i), p.at(i-1))
		}
	}
	return nil
}

// rows converts the points, in place, to row-major positions in dims.
func (p points) rows(dims tensor.Shape) ([]int, error) {
	return layout.RowsNd(p.flat, p.count, dims, false)
}

func (p points) put(c *kernel.Context, i int) error {
	return layout.PutInts(c, i, p.flat, p.count, p.rank)
}

// shapeOf reads an input as the shape of a sparse tensor, whose element count must fit in an int.
func shapeOf(c *kernel.Context, i int) (tensor.Shape, error) {
	dims := tensor.Shape(c.Ints(i))
	if dims.Len() < 0 {
		return nil, status.Invalidf("shape %v has a negative size or too many elements", []int(dims))
	}
	return dims, nil
}

// vector returns a new vector of zeros of t's type.
func vector(t *tensor.Tensor, length int) *tensor.Tensor {
	return tensor.Zeros(t.DType(), tensor.Shape{length})
}

// picked returns the chosen elements of values, and zero for layout.Skip.
func picked(values *tensor.Tensor, positions []int) *tensor.Tensor {
	out := vector(values, len(positions))
	layout.GatherRows(nil, out, values, positions, 1)
	return out
}

// joined returns the elements of tensors of one type as a vector.
func joined(values ...*tensor.Tensor) *tensor.Tensor {
	length := 0
	for _, part := range values {
		length += part.Len()
	}
	out := vector(values[0], length)
	layout.Join(nil, out, values, 1)
	return out
}
