package runnel

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// DType is the type of a tensor's elements, numbered as in TensorFlow.
type DType int

// The element types.
const (
	Float16    = DType(tensor.Float16)
	BFloat16   = DType(tensor.BFloat16)
	Float32    = DType(tensor.Float32)
	Float64    = DType(tensor.Float64)
	Int8       = DType(tensor.Int8)
	Int16      = DType(tensor.Int16)
	Int32      = DType(tensor.Int32)
	Int64      = DType(tensor.Int64)
	Uint8      = DType(tensor.Uint8)
	Uint16     = DType(tensor.Uint16)
	Uint32     = DType(tensor.Uint32)
	Uint64     = DType(tensor.Uint64)
	Complex64  = DType(tensor.Complex64)
	Complex128 = DType(tensor.Complex128)
	Bool       = DType(tensor.Bool)
	String     = DType(tensor.String)
	QInt8      = DType(tensor.QInt8)
	QInt16     = DType(tensor.QInt16)
	QInt32     = DType(tensor.QInt32)
	QUint8     = DType(tensor.QUint8)
	QUint16    = DType(tensor.QUint16)
)

// String returns the type's name in TensorFlow's Python API, such as float32.
func (d DType) String() string { return tensor.DType(d).String() }

// Element is the Go types that a tensor can hold. A string may hold any bytes.
type Element interface {
	float32 | float64 | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		complex64 | complex128 | bool | string
}

// Tensor is a dense array, laid out with its last dimension innermost.
//
// The functions that make one return no error, so that they fit in a [Tensors] literal.
// A tensor that could not be made carries the reason, which Run and [Data] return.
type Tensor struct {
	value *tensor.Tensor
	err   error
}

// Tensors is the inputs or the outputs of a run, by name.
type Tensors map[string]*Tensor

// FromSlice makes a tensor that shares the memory of values. With no shape it is
// a vector. One size may be -1, to stand for whatever the others leave.
func FromSlice[T Element](values []T, shape ...int64) *Tensor {
	dims, err := fitShape(shape, len(values))
	if err != nil {
		return &Tensor{err: err}
	}
	return &Tensor{value: tensor.Of(values, dims...)}
}

func fitShape(shape []int64, count int) (tensor.Shape, error) {
	if len(shape) == 0 {
		return tensor.Shape{count}, nil
	}
	if len(shape) > tensor.MaxRank {
		return nil, status.Invalidf("rank %d is above the limit of %d", len(shape), tensor.MaxRank)
	}
	dims := make(tensor.Shape, len(shape))
	for i, size := range shape {
		dims[i] = tensor.ToInt(size)
	}
	if free := slices.Index(shape, -1); free >= 0 {
		dims[free] = 1
		dims[free] = count / max(dims.Len(), 1)
	}
	if dims.Len() != count {
		return nil, status.Invalidf("%d values do not fill shape %v", count, slices.Clone(shape))
	}
	return dims, nil
}

// Scalar makes a tensor of rank 0.
func Scalar[T Element](value T) *Tensor { return &Tensor{value: tensor.Scalar(value)} }

// FromStrings makes a vector of strings: a batch of sentences, say, or of encoded images.
func FromStrings(values ...string) *Tensor { return FromSlice(values) }

// Data returns a tensor's elements, without copying them. T must match the tensor's type.
// A quantized tensor is read as its integers; a 16-bit float needs [Tensor.As] first.
func Data[T Element](t *Tensor) ([]T, error) {
	value, err := t.unwrap()
	if err != nil {
		return nil, export(err)
	}
	if want := tensor.TypeOf[T](); value.DType().Storage() != want {
		return nil, export(status.Invalidf("the tensor holds %v, not %v", value.DType(), want))
	}
	return tensor.Data[T](value), nil
}

func (t *Tensor) unwrap() (*tensor.Tensor, error) {
	switch {
	case t != nil && t.err != nil:
		return nil, t.err
	case t == nil || t.value == nil:
		return nil, status.Invalidf("there is no tensor: it is nil or was never made")
	}
	return t.value, nil
}

// As reaches the types that Go lacks. It converts between [Float32], [Float16] and
// [BFloat16], and relabels integers as the quantized type of their size and sign, or back.
func (t *Tensor) As(dtype DType) *Tensor {
	value, err := t.unwrap()
	if err != nil {
		return &Tensor{err: err}
	}
	switch from, to := value.DType(), tensor.DType(dtype); {
	case from == to:
		return t
	case from.IsHalf() && to == tensor.Float32:
		return &Tensor{value: tensor.Widen(value)}
	case to.IsHalf() && (from.IsHalf() || from == tensor.Float32):
		narrow := tensor.Zeros(to, value.Shape())
		tensor.Narrow(narrow, tensor.Data[float32](tensor.Widen(value)))
		return &Tensor{value: narrow}
	case from.Storage().IsInteger() && from.Storage() == to.Storage():
		value, err = tensor.FromBytes(to, value.Shape(), value.Bytes())
		return &Tensor{value, err}
	default:
		return &Tensor{err: status.Invalidf("a tensor of %v cannot be made one of %v", from, to)}
	}
}

// DType returns the type of the elements, or zero for a tensor that could not be made.
func (t *Tensor) DType() DType {
	if value, err := t.unwrap(); err == nil {
		return DType(value.DType())
	}
	return 0
}

// Shape returns the sizes of the dimensions, or nil for a tensor that could not be made.
func (t *Tensor) Shape() []int64 {
	if value, err := t.unwrap(); err == nil {
		return exportShape(value.Shape())
	}
	return nil
}

func exportShape(dims tensor.Shape) []int64 {
	shape := make([]int64, len(dims))
	for i, size := range dims {
		shape[i] = int64(max(size, tensor.Unknown))
	}
	return shape
}

// String shows the type, the shape and the first few elements, as float32[2,2]{1 2 3 4}.
func (t *Tensor) String() string {
	value, err := t.unwrap()
	if err != nil {
		return "invalid tensor: " + err.Error()
	}
	return value.String()
}
