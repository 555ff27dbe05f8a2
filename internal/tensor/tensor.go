// Package tensor holds the engine's element types, shapes and dense row-major arrays.
package tensor

import (
	"fmt"
	"math"
	"slices"
	"unsafe"
)

// Tensor is a dense row-major array. Once its maker has filled it, nobody writes to it.
//
// A borrowed tensor is valid only until the kernel that received it returns: its
// memory belongs to a run's arena or to the caller, who may be a C program.
// Views of it are borrowed too. Whoever stores a tensor stores the result of Keep.
type Tensor struct {
	data     unsafe.Pointer
	shape    Shape
	count    int
	dtype    DType
	borrowed bool
}

// New returns a tensor of zeros, or an error if the type or shape is invalid or too large.
func New(dtype DType, shape Shape) (*Tensor, error) {
	if err := Reserve(dtype, shape, MaxBytes()); err != nil {
		return nil, err
	}
	return allocate(dtype, shape.Clone(), shape.Len()), nil
}

// Zeros is New for a type and shape known to be valid. The tensor shares the shape.
func Zeros(dtype DType, shape Shape) *Tensor { return allocate(dtype, shape, shape.Len()) }

// Of wraps values, which must number as many as the shape holds, without copying them.
func Of[T any](values []T, shape ...int) *Tensor {
	return OfType(TypeOf[T](), values, shape...)
}

// OfType is Of for a type that T does not identify: a quantized type, or Resource.
func OfType[T any](dtype DType, values []T, shape ...int) *Tensor {
	if !dtype.Valid() || dtype.Storage() != TypeOf[T]() || Shape(shape).Len() != len(values) {
		panic(fmt.Sprintf("tensor: %d elements of %v cannot make %v%v", len(values), TypeOf[T](), dtype, Shape(shape)))
	}
	return &Tensor{data: unsafe.Pointer(unsafe.SliceData(values)), shape: shape, count: len(values), dtype: dtype}
}

// Scalar returns a tensor of rank 0.
func Scalar[T any](value T) *Tensor { return Of([]T{value}) }

// Vector wraps values as a tensor of rank 1.
func Vector[T any](values ...T) *Tensor { return Of(values, len(values)) }

// Handle returns the scalar Resource tensor that refers to object.
func Handle(object Object) *Tensor { return OfType(Resource, []Object{object}) }

// DType returns the element type.
func (t *Tensor) DType() DType { return t.dtype }

// Shape returns the dimensions. The caller must not change them.
func (t *Tensor) Shape() Shape { return t.shape[:len(t.shape):len(t.shape)] }

// Rank returns the number of dimensions.
func (t *Tensor) Rank() int { return len(t.shape) }

// Dim returns the size of a dimension. A negative axis counts from the end.
func (t *Tensor) Dim(axis int) int {
	if axis < 0 {
		axis += len(t.shape)
	}
	return t.shape[axis]
}

// Len returns the number of elements.
func (t *Tensor) Len() int { return t.count }

// Data returns t's elements. T must be the Go form of t's type.
func Data[T any](t *Tensor) []T {
	if TypeOf[T]() != t.dtype.Storage() {
		panic(fmt.Sprintf("tensor: %v elements read as %v", t.dtype, TypeOf[T]()))
	}
	return unsafe.Slice((*T)(t.data), t.count)
}

// Raw is Data for code that only moves elements: numbers may be read as any number of their size.
func Raw[T any](t *Tensor) []T {
	if size := t.dtype.Size(); size == 0 || size != TypeOf[T]().Size() {
		return Data[T](t)
	}
	return unsafe.Slice((*T)(t.data), t.count)
}

// Bytes returns the memory of a numeric or boolean tensor, and nothing for any other.
func (t *Tensor) Bytes() []byte { return unsafe.Slice((*byte)(t.data), t.count*t.dtype.Size()) }

// Reshape returns a view of t with another shape of the same length.
func (t *Tensor) Reshape(shape ...int) *Tensor {
	view := new(Tensor)
	view.SetView(t, shape)
	return view
}

// SetView makes t a view of source with another shape of the same length.
func (t *Tensor) SetView(source *Tensor, shape Shape) {
	if shape.Len() != source.count {
		panic(fmt.Sprintf("tensor: %v viewed as %v", source.shape, shape))
	}
	*t = *source
	t.shape = shape
}

// Part returns a view, with the given shape, of t's elements from offset on.
func (t *Tensor) Part(offset int, shape ...int) *Tensor {
	count := Shape(shape).Len()
	if offset < 0 || count < 0 || count > t.count-offset {
		panic(fmt.Sprintf("tensor: %v at offset %d of %v", Shape(shape), offset, t.shape))
	}
	view := *t
	view.shape, view.count = shape, count
	if count > 0 {
		view.data = unsafe.Add(t.data, offset*t.dtype.footprint())
	}
	return &view
}

// Row returns a view of t[i].
func (t *Tensor) Row(i int) *Tensor { return t.Part(i*t.shape[1:].Len(), t.shape[1:]...) }

// Borrowed reports whether t's memory may be reused after the current kernel.
func (t *Tensor) Borrowed() bool { return t.borrowed }

// Lend returns a borrowed view of t, so that nothing keeps its memory.
func (t *Tensor) Lend() *Tensor {
	view := new(Tensor)
	view.SetLoan(t)
	return view
}

// SetLoan makes t a borrowed view of source.
func (t *Tensor) SetLoan(source *Tensor) {
	*t = *source
	t.borrowed = true
}

// Keep returns a tensor that stays valid: t itself, or a copy if t is borrowed.
func (t *Tensor) Keep() *Tensor {
	if t.borrowed {
		return t.Clone()
	}
	return t
}

// Clone returns a copy of t that the caller owns and may write to.
func (t *Tensor) Clone() *Tensor {
	clone := allocate(t.dtype, t.shape.Clone(), t.count)
	Copy(clone, 0, t, 0, t.count)
	return clone
}

// Copy copies count elements between two tensors of one type.
func Copy(dst *Tensor, dstOffset int, src *Tensor, srcOffset, count int) {
	switch size := dst.dtype.Size(); {
	case size > 0:
		copy(dst.Bytes()[dstOffset*size:(dstOffset+count)*size], src.Bytes()[srcOffset*size:(srcOffset+count)*size])
	case dst.dtype == String:
		copy(Data[string](dst)[dstOffset:dstOffset+count], Data[string](src)[srcOffset:srcOffset+count])
	default:
		copy(Data[Object](dst)[dstOffset:dstOffset+count], Data[Object](src)[srcOffset:srcOffset+count])
	}
}

// AppendInts appends the elements of an integer tensor to dst. Values beyond int saturate.
func AppendInts(dst []int, t *Tensor) []int {
	switch t.dtype.Storage() {
	case Int32:
		return appendInts(dst, Data[int32](t))
	case Int64:
		return appendInts(dst, Data[int64](t))
	case Int16:
		return appendInts(dst, Data[int16](t))
	case Int8:
		return appendInts(dst, Data[int8](t))
	case Uint8:
		return appendInts(dst, Data[uint8](t))
	case Uint16:
		return appendInts(dst, Data[uint16](t))
	case Uint32:
		return appendInts(dst, Data[uint32](t))
	default:
		return appendInts(dst, Data[uint64](t))
	}
}

// Ints returns the elements of an integer tensor. Values beyond int saturate.
func Ints(t *Tensor) []int { return AppendInts(make([]int, 0, t.count), t) }

func appendInts[T Integer](dst []int, values []T) []int {
	dst = slices.Grow(dst, len(values))
	for _, v := range values {
		dst = append(dst, ToInt(v))
	}
	return dst
}

// ToInt converts v, saturating where int is too narrow, so that a range check still rejects it.
func ToInt[T Integer](v T) int {
	n := int(v)
	switch {
	case T(n) == v && (n < 0) == (v < 0):
		return n
	case v < 0:
		return math.MinInt
	}
	return math.MaxInt
}
