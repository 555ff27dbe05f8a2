package tensorio

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// fit converts t to an input's type and gives it a missing batch or channel dimension.
// A shape that still differs is left for the model to judge.
func fit(t *tensor.Tensor, spec Spec) (*tensor.Tensor, error) {
	converted, err := convert(t, spec.DType)
	if err != nil {
		return nil, status.Invalidf("got %v%v, but the input takes %v: %w", t.DType(), t.Shape(), spec, err)
	}
	return fitShape(converted, spec.Shape), nil
}

func fitShape(t *tensor.Tensor, want tensor.Partial) *tensor.Tensor {
	shape, one := t.Shape(), tensor.Shape{1}
	for _, candidate := range []tensor.Shape{shape, slices.Concat(one, shape), slices.Concat(shape, one), slices.Concat(one, shape, one)} {
		if want.Admits(candidate) {
			return t.Reshape(candidate...)
		}
	}
	return t
}

// convert changes t's type. Only floating-point numbers are ever rounded.
func convert(t *tensor.Tensor, dtype tensor.DType) (*tensor.Tensor, error) {
	switch from := t.DType(); {
	case from == dtype:
		return t, nil
	case from.Size() == 0 || dtype.Size() == 0 || from.IsComplex() && !dtype.IsComplex():
		return nil, errors.New("there is no conversion between them")
	}
	out, err := tensor.New(dtype, t.Shape())
	if err != nil {
		return nil, err
	}
	t = tensor.Widen(t)
	for i := range t.Len() {
		if !load(t, i).store(out, i) {
			return nil, fmt.Errorf("%v cannot hold element %d, which is %s", dtype, i, t.Format(i))
		}
	}
	return out, nil
}

// number holds any numeric element exactly.
type number struct {
	value     complex128 // rounded, if the number is a large integer
	isInteger bool
	magnitude uint64 // of an integer
}

func signed(v int64) number {
	n := unsigned(uint64(v))
	if v < 0 {
		n.magnitude = -n.magnitude
	}
	n.value = complex(float64(v), 0)
	return n
}

func unsigned(v uint64) number {
	return number{value: complex(float64(v), 0), isInteger: true, magnitude: v}
}

func inexact(v float64) number { return number{value: complex(v, 0)} }

func load(t *tensor.Tensor, i int) number {
	switch t.DType().Storage() {
	case tensor.Float32:
		return inexact(float64(tensor.Data[float32](t)[i]))
	case tensor.Float64:
		return inexact(tensor.Data[float64](t)[i])
	case tensor.Complex64:
		return number{value: complex128(tensor.Data[complex64](t)[i])}
	case tensor.Complex128:
		return number{value: tensor.Data[complex128](t)[i]}
	case tensor.Int8:
		return signed(int64(tensor.Data[int8](t)[i]))
	case tensor.Int16:
		return signed(int64(tensor.Data[int16](t)[i]))
	case tensor.Int32:
		return signed(int64(tensor.Data[int32](t)[i]))
	case tensor.Int64:
		return signed(tensor.Data[int64](t)[i])
	case tensor.Uint16:
		return unsigned(uint64(tensor.Data[uint16](t)[i]))
	case tensor.Uint32:
		return unsigned(uint64(tensor.Data[uint32](t)[i]))
	case tensor.Uint64:
		return unsigned(tensor.Data[uint64](t)[i])
	default:
		return unsigned(uint64(t.Bytes()[i]))
	}
}

// store sets element i of t, and reports whether t's type can hold n.
func (n number) store(t *tensor.Tensor, i int) bool {
	v := real(n.value)
	switch t.DType() {
	case tensor.Float64:
		tensor.Data[float64](t)[i] = v
		return n.survives(v, 53)
	case tensor.Complex128:
		tensor.Data[complex128](t)[i] = n.value
		return n.survives(v, 53)
	case tensor.Float32:
		tensor.Data[float32](t)[i] = float32(v)
		return n.survives(float64(float32(v)), 24)
	case tensor.Complex64:
		tensor.Data[complex64](t)[i] = complex64(n.value)
		return n.survives(float64(float32(v)), 24)
	case tensor.Float16:
		half := tensor.ToHalf(float32(v))
		tensor.Data[tensor.Half](t)[i] = half
		return n.survives(float64(half.Float32()), 11)
	case tensor.BFloat16:
		half := tensor.ToBHalf(float32(v))
		tensor.Data[tensor.BHalf](t)[i] = half
		return n.survives(float64(half.Float32()), 8)
	}
	return n.storeInteger(t, i)
}

// survives reports whether n, rounded to a significand of so many bits,
// neither overflowed nor, if it is an integer, changed.
func (n number) survives(rounded float64, significand int) bool {
	if n.isInteger && bits.Len64(n.magnitude)-bits.TrailingZeros64(n.magnitude) > significand {
		return false
	}
	return !math.IsInf(rounded, 0) || math.IsInf(real(n.value), 0)
}

func (n number) storeInteger(t *tensor.Tensor, i int) bool {
	v, word := real(n.value), n.magnitude
	if !n.isInteger {
		if v != math.Trunc(v) || math.Abs(v) >= 0x1p64 {
			return false
		}
		word = uint64(math.Abs(v))
	}
	size := t.DType().Size()
	var lowest, highest uint64 = 0, math.MaxUint64 >> (64 - 8*size) // as magnitudes
	if t.DType() == tensor.Bool {
		highest = 1
	} else if t.DType().Storage().IsSigned() {
		lowest, highest = highest/2+1, highest/2
	}
	if v < 0 && word > lowest || v >= 0 && word > highest {
		return false
	}
	if v < 0 {
		word = -word
	}
	for b := range size {
		t.Bytes()[i*size+b] = byte(word >> (8 * b))
	}
	return true
}

// parseNumber reads text as it is meant for a type: exactly if that is an integer.
func parseNumber(text string, dtype tensor.DType) (n number, ok bool) {
	switch {
	case strings.EqualFold(text, "true"):
		return unsigned(1), true
	case strings.EqualFold(text, "false"):
		return unsigned(0), true
	case strings.ContainsAny(text, "_xX"): // Go's own spellings
		return n, false
	case dtype.IsComplex():
		v, err := strconv.ParseComplex(strings.Replace(text, "j", "i", 1), 128)
		return number{value: v}, err == nil
	}
	v, err := strconv.ParseFloat(text, 64)
	if dtype.IsFloat() || err != nil || math.Abs(v) < 0x1p53 {
		return inexact(v), err == nil
	}
	if i, err := strconv.ParseInt(text, 10, 64); err == nil {
		return signed(i), true
	}
	u, err := strconv.ParseUint(text, 10, 64)
	return unsigned(u), err == nil
}

// storeText sets element i of t from its written form.
func storeText(t *tensor.Tensor, i int, text string) error {
	switch dtype := t.DType(); {
	case dtype == tensor.String:
		tensor.Data[string](t)[i] = text
	case dtype.Size() == 0:
		return status.Invalidf("a %v input cannot be read from a file", dtype)
	default:
		if n, ok := parseNumber(text, dtype); !ok || !n.store(t, i) {
			return status.Invalidf("%.40q is not a value of type %v", text, dtype)
		}
	}
	return nil
}
