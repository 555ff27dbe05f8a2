// Package numeral reads numbers from text by TensorFlow's rules.
package numeral

import (
	"errors"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// Spaces is the ASCII white space.
const Spaces = " \t\n\v\f\r"

// Parse sets element i of dst to the number in text, and reports whether text is a number of that type.
func Parse(dst *tensor.Tensor, i int, text string) bool {
	text = strings.Trim(text, Spaces)
	switch dst.DType() {
	case tensor.Float32:
		return parseFloat(&tensor.Data[float32](dst)[i], text, 32)
	case tensor.Float64:
		return parseFloat(&tensor.Data[float64](dst)[i], text, 64)
	case tensor.Int32:
		return parseSigned(&tensor.Data[int32](dst)[i], text, 32)
	case tensor.Int64:
		return parseSigned(&tensor.Data[int64](dst)[i], text, 64)
	case tensor.Uint32:
		return parseUnsigned(&tensor.Data[uint32](dst)[i], text, 32)
	case tensor.Uint64:
		return parseUnsigned(&tensor.Data[uint64](dst)[i], text, 64)
	}
	return false
}

func parseSigned[T tensor.Signed](dst *T, text string, bits int) bool {
	value, err := strconv.ParseInt(text, 10, bits)
	*dst = T(value)
	return err == nil
}

func parseUnsigned[T tensor.Unsigned](dst *T, text string, bits int) bool {
	value, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 10, bits)
	*dst = T(value)
	return err == nil
}

func parseFloat[T tensor.Float](dst *T, text string, bits int) bool {
	switch {
	case strings.Contains(text, "_"): // Go's own digit separator
		return false
	case strings.ContainsAny(text, "xX") && !strings.ContainsAny(text, "pP"):
		text += "p0"
	case strings.EqualFold(text, "-nan") || strings.EqualFold(text, "+nan"):
		text = text[1:]
	}
	value, err := strconv.ParseFloat(text, bits)
	*dst = T(value)
	return err == nil || errors.Is(err, strconv.ErrRange)
}
