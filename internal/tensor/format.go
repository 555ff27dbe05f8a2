package tensor

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	summaryLen = 12  // how many elements String shows
	briefBytes = 256 // how much of a string Brief shows
)

// String summarises t for errors and tests, as float32[2,2]{1 2 3 4}.
func (t *Tensor) String() string {
	shown := make([]string, min(t.count, summaryLen), summaryLen+1)
	for i := range shown {
		shown[i] = t.Brief(i)
	}
	if t.count > summaryLen {
		shown = append(shown, "...")
	}
	return fmt.Sprintf("%v%v{%s}", t.dtype, t.shape, strings.Join(shown, " "))
}

// Brief is Format for an error message: it cuts a long string short.
func (t *Tensor) Brief(i int) string {
	if t.dtype.Storage() == String && len(Data[string](t)[i]) > briefBytes {
		return strconv.Quote(Data[string](t)[i][:briefBytes]) + "..."
	}
	return t.Format(i)
}

// Format returns element i as Go would write it.
func (t *Tensor) Format(i int) string {
	switch element := t.Part(i); t.dtype.Storage() {
	case Float32, Float16, BFloat16:
		return fmt.Sprint(Data[float32](Widen(element))[0])
	case Float64:
		return fmt.Sprint(Data[float64](t)[i])
	case Complex64:
		return fmt.Sprint(Data[complex64](t)[i])
	case Complex128:
		return fmt.Sprint(Data[complex128](t)[i])
	case Bool:
		return strconv.FormatBool(Data[bool](t)[i])
	case String:
		return strconv.Quote(Data[string](t)[i])
	case Variant:
		if object := Data[Object](t)[i]; object != nil {
			return "<" + object.TypeName() + ">"
		}
		return "<empty>"
	case Int64:
		return strconv.FormatInt(Data[int64](t)[i], 10)
	case Uint64:
		return strconv.FormatUint(Data[uint64](t)[i], 10)
	case Uint32:
		return strconv.FormatUint(uint64(Data[uint32](t)[i]), 10)
	default:
		return strconv.Itoa(Ints(element)[0])
	}
}
