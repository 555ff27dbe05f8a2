package array

import (
	"cmp"
	"encoding/binary"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func searchOps() []kernel.Op {
	return []kernel.Op{
		{Name: "Where", Shape: whereShape, Run: where},
		{Name: "ListDiff", Shape: listDiffShape, Run: listDiff},
		{Name: "Unique", Shape: uniqueShape, Run: unique},
		{Name: "UniqueV2", Shape: uniqueShape, Run: unique},
		{Name: "UniqueWithCounts", Shape: uniqueShape, Run: unique},
		{Name: "UniqueWithCountsV2", Shape: uniqueShape, Run: unique},
	}
}

// signBit is in the last byte of a floating-point number.
const signBit = 0x80

// truths says which elements of a numeric or boolean tensor are not zero.
func truths(t *tensor.Tensor) []bool {
	dtype := t.DType()
	if dtype == tensor.Bool {
		return tensor.Data[bool](t)
	}
	size := dtype.Size()
	ignored := make([]byte, size) // negative zero is zero
	if dtype.IsFloat() || dtype.IsComplex() {
		ignored[size-1] = signBit
	}
	if dtype.IsComplex() {
		ignored[size/2-1] = signBit
	}
	set, memory := make([]bool, t.Len()), t.Bytes()
	for i := range set {
		var seen byte
		for k, b := range memory[i*size:][:size] {
			seen |= b &^ ignored[k]
		}
		set[i] = seen != 0
	}
	return set
}

func whereShape(s *kernel.Shapes) {
	if dims, ok := s.MinRank(0, 1); ok {
		s.Set(0, tensor.Unknown, len(dims))
	} else {
		s.Set(0, tensor.Unknown, tensor.Unknown)
	}
}

func where(c *kernel.Context) error {
	dims, set, count := c.In(0).Shape(), truths(c.In(0)), 0
	for _, on := range set {
		if on {
			count++
		}
	}
	out, err := c.Alloc(0, count, len(dims))
	if err != nil || out.Len() == 0 {
		return err
	}
	points, last := tensor.Data[int64](out), len(dims)-1
	for row := 0; len(points) > 0; row++ {
		var previous []int64
		for col, on := range set[row*dims[last]:][:dims[last]] {
			if !on {
				continue
			}
			if previous != nil {
				copy(points, previous)
			} else {
				for k, rest := last-1, row; k >= 0; k, rest = k-1, rest/dims[k] {
					points[k] = int64(rest % dims[k])
				}
			}
			points[last] = int64(col)
			previous, points = points[:last], points[len(dims):]
		}
	}
	return nil
}

// identify numbers the distinct elements of tensors of one type in order of first
// appearance, and returns the number of each element. No NaN equals another.
func identify(tensors ...*tensor.Tensor) []int {
	for i, t := range tensors {
		tensors[i] = tensor.Widen(t)
	}
	switch dtype := tensors[0].DType(); {
	case dtype == tensor.Float32:
		return identifyAs[float32](tensors)
	case dtype == tensor.Float64:
		return identifyAs[float64](tensors)
	case dtype == tensor.Complex64:
		return identifyAs[complex64](tensors)
	case dtype == tensor.Complex128:
		return identifyAs[complex128](tensors)
	case dtype == tensor.String:
		return identifyAs[string](tensors)
	case dtype.Size() == 1:
		return identifyAs[uint8](tensors)
	case dtype.Size() == 2:
		return identifyAs[uint16](tensors)
	case dtype.Size() == 4:
		return identifyAs[uint32](tensors)
	}
	return identifyAs[uint64](tensors)
}

func identifyAs[T comparable](tensors []*tensor.Tensor) []int {
	const mostPresized = 1 << 16 // a long input may hold few distinct values
	ids, known := make([]int, 0, tensors[0].Len()), make(map[T]int, min(tensors[0].Len(), mostPresized))
	for _, t := range tensors {
		for _, value := range tensor.Raw[T](t) {
			id, found := known[value]
			if !found {
				id = len(known)
				known[value] = id
			}
			ids = append(ids, id)
		}
	}
	return ids
}

// needComparable fails for the types that identify does not take.
func needComparable(s *kernel.Shapes) {
	if dtype := s.Attr.Type("T"); dtype.Storage() == tensor.Variant {
		s.Fail("elements of type %v cannot be compared", dtype)
	}
}

func listDiffShape(s *kernel.Shapes) {
	needComparable(s)
	s.Rank(0, 1)
	s.Rank(1, 1)
	setAll(s, tensor.UnknownDims(1))
}

func listDiff(c *kernel.Context) error {
	ids, removed := identify(c.In(1), c.In(0)), 0
	for _, id := range ids[:c.In(1).Len()] {
		removed = max(removed, id+1)
	}
	var kept []int
	for i, id := range ids[c.In(1).Len():] {
		if id >= removed {
			kept = append(kept, i)
		}
	}
	return cmp.Or(layout.PutRows(c, 0, c.In(0), kept), layout.PutInts(c, 1, kept))
}

func uniqueShape(s *kernel.Shapes) {
	needComparable(s)
	setAll(s, tensor.UnknownDims(1))
	dims, ranked := s.In(0)
	axes, known := []int(nil), true
	if s.NumInputs() > 1 {
		s.Rank(1, 1)
		axes, known = s.Ints(1)
	}
	switch {
	case len(axes) > 1:
		s.Fail("axis must have one element at most, but is %v", axes)
	case known && len(axes) == 0:
		s.Set(1, s.Rank(0, 1)...)
	case !ranked:
		s.SetPartial(0, tensor.Partial{})
	case !known:
		s.Set(0, tensor.UnknownDims(len(dims))...)
	default:
		if axis, ok := s.Axis(axes[0], len(dims)); ok {
			s.Set(0, withDim(dims, axis, tensor.Unknown)...)
			s.Set(1, dims[axis])
		}
	}
}

func unique(c *kernel.Context) error {
	in, axis := c.In(0), 0
	if len(c.Inputs) > 1 && c.In(1).Len() > 0 {
		axis = fromFront(c.Int(1), in.Rank())
	}
	ids := identify(in)
	if in.Dim(axis) != in.Len() {
		var err error
		if ids, err = identifySlices(c, ids, axis); err != nil {
			return err
		}
	}
	firsts, counts := make([]int, 0, len(ids)), make([]int, 0, len(ids))
	for i, id := range ids {
		if id == len(firsts) {
			firsts, counts = append(firsts, i), append(counts, 0)
		}
		counts[id]++
	}
	out, err := c.Alloc(0, withDim(in.Shape(), axis, len(firsts))...)
	if err != nil {
		return err
	}
	layout.SetInts(c.Out(1), ids)
	if err := layout.Gather(c.Team, out, in, firsts, axis, 0); err != nil || len(c.Outputs) == 2 {
		return err
	}
	return layout.PutInts(c, 2, counts)
}

// identifySlices turns the numbers of input 0's elements into those of its slices along an axis.
func identifySlices(c *kernel.Context, ids []int, axis int) ([]int, error) {
	_, size, inner := c.In(0).Shape().Around(axis)
	const floatsPerSlice = 12 // a key and three ints, though the slices may be empty
	if err := c.AdmitScratch(min(size, c.MaxBytes()/floatsPerSlice) * floatsPerSlice); err != nil {
		return nil, err
	}
	keys, err := kernel.Make[string](c, size)
	var key []byte
	for i := range keys {
		key = key[:0]
		for at := i * inner; at < len(ids); at += size * inner {
			for _, id := range ids[at:][:inner] {
				key = binary.AppendUvarint(key, uint64(id))
			}
		}
		keys[i] = string(key)
	}
	return identify(tensor.Vector(keys...)), err
}

func boundOps[T tensor.Real](T) []kernel.Op {
	return []kernel.Op{
		{Name: "LowerBound", Shape: boundShape, Run: bound[T]},
		{Name: "UpperBound", Shape: boundShape, Run: bound[T]},
	}
}

func boundShape(s *kernel.Shapes) {
	sorted, values := s.Rank(0, 2), s.Rank(1, 2)
	s.Set(0, s.Merge("the numbers of rows", values[0], sorted[0]), values[1])
}

func bound[T tensor.Real](c *kernel.Context) error {
	sorted, values, upper := kernel.In[T](c, 0), kernel.In[T](c, 1), c.Op == "UpperBound"
	length, count, places := c.In(0).Dim(1), c.In(1).Dim(1), make([]int, len(values))
	for i, value := range values {
		row, low, high := sorted[i/count*length:], 0, length
		for low < high {
			middle := low + (high-low)/2
			if below := value < row[middle]; row[middle] < value || upper && !below {
				low = middle + 1
			} else {
				high = middle
			}
		}
		places[i] = low
	}
	layout.SetInts(c.Out(0), places)
	return nil
}
