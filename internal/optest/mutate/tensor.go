package mutate

import (
	"encoding/binary"
	"slices"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// Tensor returns a tensor of plain values, or nil if the shape is too large. Handles are left empty.
func (s *Source) Tensor(dtype tensor.DType, shape tensor.Shape) *tensor.Tensor {
	if _, err := tensor.SizeOf(dtype, shape, 16*maxLen()); err != nil || shape.Len() > maxLen() {
		return nil
	}
	t := tensor.Zeros(dtype, shape.Clone())
	const period = 61
	style, count := s.IntN(4), min(t.Len(), period)
	for i := range count {
		whole := int64([]int{0, 1, i, s.Small()}[style])
		set(t, i, whole, 2*s.Float64()-1, s.Text(""))
	}
	repeat(t, count)
	if style == 2 && dtype.IsInteger() {
		for i := range t.Len() {
			set(t, i, int64(i), 0, "")
		}
	}
	return t
}

// repeat fills t with copies of its first count elements.
func repeat(t *tensor.Tensor, count int) {
	for ; 0 < count && count < t.Len(); count *= 2 {
		tensor.Copy(t, count, t, 0, min(count, t.Len()-count))
	}
}

// set gives an element whichever value suits its type.
func set(t *tensor.Tensor, i int, whole int64, number float64, text string) {
	switch dtype := t.DType(); {
	case dtype == tensor.Float32:
		tensor.Data[float32](t)[i] = float32(number)
	case dtype == tensor.Float64:
		tensor.Data[float64](t)[i] = number
	case dtype.IsHalf():
		tensor.Narrow(t.Part(i), []float32{float32(number)})
	case dtype == tensor.Complex64:
		tensor.Data[complex64](t)[i] = complex64(complex(number, float64(whole%2)))
	case dtype == tensor.Complex128:
		tensor.Data[complex128](t)[i] = complex(number, float64(whole%2))
	case dtype == tensor.Bool:
		tensor.Data[bool](t)[i] = whole&1 == 1
	case dtype == tensor.String:
		tensor.Data[string](t)[i] = text
	case dtype.Size() > 0:
		if most := int64(1)<<(8*dtype.Size()-1) - 1; whole > 2*most+1 && dtype.Size() < 8 {
			whole = most
		}
		copy(t.Part(i).Bytes(), binary.LittleEndian.AppendUint64(nil, uint64(whole)))
	}
}

// Filled returns a tensor like t that holds one number throughout.
func Filled(t *tensor.Tensor, number float64) *tensor.Tensor {
	t = t.Clone()
	if t.Len() > 0 {
		set(t, 0, int64(number), number, "")
		repeat(t, 1)
	}
	return t
}

// Resize returns t's values, repeated or cut, in another shape. It returns t if that is too large.
func (s *Source) Resize(t *tensor.Tensor, shape tensor.Shape) *tensor.Tensor {
	resized := s.Tensor(t.DType(), shape)
	if resized == nil {
		return t
	}
	count := min(t.Len(), resized.Len())
	tensor.Copy(resized, 0, t, 0, count)
	repeat(resized, count)
	return resized
}

// Alter returns t with other values or another shape.
func (s *Source) Alter(t *tensor.Tensor) *tensor.Tensor {
	if t.Len() == 0 || t.DType().Storage() == tensor.Variant || s.OneIn(3) {
		return s.Resize(t, s.Reshape(t.Shape()))
	}
	t = t.Clone()
	i, whole, old := s.IntN(t.Len()), s.Int(), ""
	if t.DType() == tensor.String {
		old = tensor.Data[string](t)[i]
	} else if t.DType().IsInteger() && s.OneIn(3) {
		whole = int64(tensor.Ints(t.Part(i))[0] + Pick(s, -1, 1))
	}
	if s.OneIn(4) {
		set(t, 0, whole, s.Float(), s.Text(old))
		repeat(t, 1)
	} else {
		set(t, i, whole, s.Float(), s.Text(old))
	}
	return t
}

// Reshape returns a shape that differs a little from the given one.
func (s *Source) Reshape(shape tensor.Shape) tensor.Shape {
	shape = shape.Clone()
	switch choice := s.IntN(8); {
	case choice == 0:
		return s.Shape()
	case choice == 1 || len(shape) == 0:
		return slices.Insert(shape, s.IntN(len(shape)+1), s.Small())
	case choice == 2:
		at := s.IntN(len(shape))
		return slices.Delete(shape, at, at+1)
	case choice == 3:
		shape[s.IntN(len(shape))] = s.Dim()
		shape[s.IntN(len(shape))] = 0
	case choice == 4:
		shape[s.IntN(len(shape))] = s.Dim()
	default:
		shape[s.IntN(len(shape))] = s.Small()
	}
	return shape
}

// Renaming replaces one size by another wherever it occurs, so that shapes that agreed still do.
type Renaming struct {
	From, To int
	// Values says that small integer tensors and attributes, which may hold sizes, change too.
	Values bool
}

// Rename returns a renaming of one of the sizes.
func (s *Source) Rename(sizes []int) Renaming {
	if len(sizes) == 0 {
		return Renaming{}
	}
	return Renaming{Pick(s, sizes...), Pick(s, 0, s.Small(), 1+s.IntN(70), s.Dim(), s.Dim()), s.OneIn(2)}
}

// Shape returns a renamed copy of shape.
func (r Renaming) Shape(shape tensor.Shape) tensor.Shape {
	shape = shape.Clone()
	for i, size := range shape {
		if size == r.From {
			shape[i] = r.To
		}
	}
	return shape
}

// Renamed returns t with a renaming applied.
func (s *Source) Renamed(t *tensor.Tensor, r Renaming) *tensor.Tensor {
	const mostSizes = 8
	if r.Values && t.DType().IsInteger() && t.Len() <= mostSizes && t.Rank() <= 1 {
		t = t.Clone()
		for i, value := range r.Shape(tensor.Ints(t)) {
			set(t, i, int64(value), 0, "")
		}
		return t
	}
	if !slices.Contains(t.Shape(), r.From) {
		return t
	}
	return s.Resize(t, r.Shape(t.Shape()))
}
