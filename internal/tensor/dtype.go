package tensor

import "fmt"

// DType is an element type, numbered as in TensorFlow.
type DType int32

// The element types.
const (
	Invalid DType = iota
	Float32
	Float64
	Int32
	Uint8
	Int16
	Int8
	String
	Complex64
	Int64
	Bool
	QInt8
	QUint8
	QInt32
	BFloat16
	QInt16
	QUint16
	Uint16
	Complex128
	Float16
	Resource
	Variant
	Uint32
	Uint64
	dtypeCount
)

// refOffset is added to a type to make the type of a reference to it.
const refOffset = 100

var dtypes = [dtypeCount]struct {
	name    string
	size    int
	storage DType
}{
	Invalid:    {"invalid", 0, Invalid},
	Float32:    {"float32", 4, Float32},
	Float64:    {"float64", 8, Float64},
	Int32:      {"int32", 4, Int32},
	Uint8:      {"uint8", 1, Uint8},
	Int16:      {"int16", 2, Int16},
	Int8:       {"int8", 1, Int8},
	String:     {"string", 0, String},
	Complex64:  {"complex64", 8, Complex64},
	Int64:      {"int64", 8, Int64},
	Bool:       {"bool", 1, Bool},
	QInt8:      {"qint8", 1, Int8},
	QUint8:     {"quint8", 1, Uint8},
	QInt32:     {"qint32", 4, Int32},
	BFloat16:   {"bfloat16", 2, BFloat16},
	QInt16:     {"qint16", 2, Int16},
	QUint16:    {"quint16", 2, Uint16},
	Uint16:     {"uint16", 2, Uint16},
	Complex128: {"complex128", 16, Complex128},
	Float16:    {"float16", 2, Float16},
	Resource:   {"resource", 0, Variant},
	Variant:    {"variant", 0, Variant},
	Uint32:     {"uint32", 4, Uint32},
	Uint64:     {"uint64", 8, Uint64},
}

// DTypes returns every type that a tensor can have.
func DTypes() []DType {
	all := make([]DType, 0, dtypeCount)
	for d := Float32; d < dtypeCount; d++ {
		all = append(all, d)
	}
	return all
}

// Valid reports whether a tensor can have this type.
func (d DType) Valid() bool { return d > Invalid && d < dtypeCount }

func (d DType) String() string {
	switch {
	case d >= Invalid && d < dtypeCount:
		return dtypes[d].name
	case d.IsRef() && d.Base().Valid():
		return d.Base().String() + "_ref"
	}
	return fmt.Sprintf("dtype(%d)", int32(d))
}

// Size returns the bytes of one element, or 0 for strings, resources and variants.
func (d DType) Size() int {
	if !d.Valid() {
		return 0
	}
	return dtypes[d].size
}

// Storage returns the type whose Go form holds d's elements: Uint8 for QUint8, for example.
func (d DType) Storage() DType {
	if !d.Valid() {
		return Invalid
	}
	return dtypes[d].storage
}

// IsRef reports whether d is the type of a reference to a variable.
func (d DType) IsRef() bool { return d > refOffset }

// Ref returns the type of a reference to d.
func (d DType) Ref() DType { return d.Base() + refOffset }

// Base returns the type that d refers to, or d itself.
func (d DType) Base() DType {
	if d.IsRef() {
		return d - refOffset
	}
	return d
}

// IsFloat reports whether d is a real floating-point type.
func (d DType) IsFloat() bool { return d == Float32 || d == Float64 || d.IsHalf() }

// IsHalf reports whether d is a 16-bit floating-point type.
func (d DType) IsHalf() bool { return d == Float16 || d == BFloat16 }

// IsComplex reports whether d is a complex type.
func (d DType) IsComplex() bool { return d == Complex64 || d == Complex128 }

// IsSigned reports whether d is a signed integer type, and not a quantized one.
func (d DType) IsSigned() bool { return d == Int8 || d == Int16 || d == Int32 || d == Int64 }

// IsUnsigned reports whether d is an unsigned integer type, and not a quantized one.
func (d DType) IsUnsigned() bool { return d == Uint8 || d == Uint16 || d == Uint32 || d == Uint64 }

// IsInteger reports whether d is an integer type, and not a quantized one.
func (d DType) IsInteger() bool { return d.IsSigned() || d.IsUnsigned() }

// IsQuantized reports whether d is a quantized type.
func (d DType) IsQuantized() bool { return d.Storage().IsInteger() && !d.IsInteger() }

// Object is an element of a Resource or Variant tensor.
// The elements of a Variant tensor are immutable.
type Object interface {
	// TypeName says what the object is, in errors and on the wire.
	TypeName() string
}

// Constraints for kernels that are generic over element types.
type (
	// Signed is the signed integers.
	Signed interface{ int8 | int16 | int32 | int64 }
	// Unsigned is the unsigned integers.
	Unsigned interface {
		uint8 | uint16 | uint32 | uint64
	}
	// Integer is all integers.
	Integer interface{ Signed | Unsigned }
	// Float is the floating-point types that Go computes with.
	Float interface{ float32 | float64 }
	// Complex is the complex types.
	Complex interface{ complex64 | complex128 }
	// Real is the ordered numbers.
	Real interface{ Integer | Float }
	// Inexact is the floating-point and complex types.
	Inexact interface{ Float | Complex }
	// Number is every type with Go arithmetic.
	Number interface{ Real | Complex }
)

// TypeOf returns the DType whose elements are T: Variant for Object, and Invalid if there is none.
func TypeOf[T any]() DType {
	switch any((*T)(nil)).(type) {
	case *float32:
		return Float32
	case *float64:
		return Float64
	case *int32:
		return Int32
	case *int64:
		return Int64
	case *uint8:
		return Uint8
	case *int8:
		return Int8
	case *int16:
		return Int16
	case *uint16:
		return Uint16
	case *uint32:
		return Uint32
	case *uint64:
		return Uint64
	case *bool:
		return Bool
	case *string:
		return String
	case *complex64:
		return Complex64
	case *complex128:
		return Complex128
	case *Half:
		return Float16
	case *BHalf:
		return BFloat16
	case *Object:
		return Variant
	}
	return Invalid
}
