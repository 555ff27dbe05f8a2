package tensorflow

import (
	"reflect"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// DataType is the type of a tensor's elements, numbered as in TensorFlow.
type DataType uint32

// The element types.
const (
	Float      = DataType(tensor.Float32)
	Double     = DataType(tensor.Float64)
	Half       = DataType(tensor.Float16)
	Bfloat16   = DataType(tensor.BFloat16)
	Int8       = DataType(tensor.Int8)
	Int16      = DataType(tensor.Int16)
	Int32      = DataType(tensor.Int32)
	Int64      = DataType(tensor.Int64)
	Uint8      = DataType(tensor.Uint8)
	Uint16     = DataType(tensor.Uint16)
	Uint32     = DataType(tensor.Uint32)
	Uint64     = DataType(tensor.Uint64)
	Complex64  = DataType(tensor.Complex64)
	Complex    = Complex64
	Complex128 = DataType(tensor.Complex128)
	Bool       = DataType(tensor.Bool)
	String     = DataType(tensor.String)
	Qint8      = DataType(tensor.QInt8)
	Qint16     = DataType(tensor.QInt16)
	Qint32     = DataType(tensor.QInt32)
	Quint8     = DataType(tensor.QUint8)
	Quint16    = DataType(tensor.QUint16)
	Resource   = DataType(tensor.Resource)
	Variant    = DataType(tensor.Variant)
)

// These types have TensorFlow's numbers, but no tensor of Runnel's can hold them.
const (
	Float8e5m2   DataType = 24
	Float8e4m3fn DataType = 25
	Int4         DataType = 29
	Uint4        DataType = 30
)

// element is how Go holds the elements of one type.
type element struct {
	dtype  tensor.DType
	goType reflect.Type
	// flat returns a tensor's elements as a slice that shares its memory.
	flat func(*tensor.Tensor) reflect.Value
}

func elementFor[T any]() element {
	flat := func(t *tensor.Tensor) reflect.Value { return reflect.ValueOf(tensor.Data[T](t)) }
	return element{tensor.TypeOf[T](), reflect.TypeFor[T](), flat}
}

var elements = [...]element{
	elementFor[float32](), elementFor[float64](), elementFor[complex64](), elementFor[complex128](),
	elementFor[int8](), elementFor[int16](), elementFor[int32](), elementFor[int64](),
	elementFor[uint8](), elementFor[uint16](), elementFor[uint32](), elementFor[uint64](),
	elementFor[bool](), elementFor[string](),
}

func elementOfKind(kind reflect.Kind) *element {
	for i := range elements {
		if elements[i].goType.Kind() == kind {
			return &elements[i]
		}
	}
	return nil
}

func elementOfType(dtype tensor.DType) *element {
	if dtype.IsHalf() {
		dtype = tensor.Float32
	}
	for i := range elements {
		if dtype.Valid() && elements[i].dtype == dtype.Storage() {
			return &elements[i]
		}
	}
	return nil
}

// TypeOf returns the Go type of [Tensor.Value] for a tensor of this type and shape,
// or nil if there is none.
func TypeOf(dt DataType, shape []int64) reflect.Type {
	e := elementOfType(tensor.DType(dt))
	if e == nil {
		return nil
	}
	typ := e.goType
	for range shape {
		typ = reflect.SliceOf(typ)
	}
	return typ
}
