package strings

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func asStringShape(s *kernel.Shapes) {
	dtype, fill := s.InTypes[0], s.Attr.String("fill")
	scientific, shortest := s.Attr.Bool("scientific"), s.Attr.Bool("shortest")
	switch {
	case !dtype.IsFloat() && !dtype.IsComplex() && (scientific || shortest || s.Attr.Int("precision") >= 0):
		s.Fail("scientific, shortest and precision do not apply to %v", dtype)
	case scientific && shortest:
		s.Fail("scientific and shortest exclude each other")
	case len(fill) > 1 || strings.Trim(fill, " +-0#") != "":
		s.Fail("fill must be empty or one of the characters \" +-0#\", not %q", fill)
	}
	kernel.Unchanged(s)
}

// conversion is one conversion of C's printf.
type conversion struct {
	flag             string
	width, precision int
	verb             byte
}

func asString(c *kernel.Context) error {
	f := conversion{c.Attr.String("fill"), c.Attr.Int("width"), c.Attr.Int("precision"), 'f'}
	if c.Attr.Bool("scientific") {
		f.verb = 'e'
	} else if c.Attr.Bool("shortest") {
		f.verb = 'g'
	}
	if f.precision < 0 {
		f.precision = 6
	}
	in, room := tensor.Widen(c.In(0)), newBudget(c)
	if err := room.spend(tensor.MulDims(in.Len(), max(f.width, f.precision))); err != nil {
		return err
	}
	out := kernel.Out[string](c, 0)
	for i := range out {
		switch dtype := in.DType(); {
		case dtype == tensor.String:
			out[i] = f.pad("", tensor.Data[string](in)[i], false)
		case dtype.IsFloat():
			out[i] = f.float(real(numberAt(in, i)))
		case dtype.IsComplex():
			z := numberAt(in, i)
			out[i] = "(" + f.float(real(z)) + "," + f.float(imag(z)) + ")"
		case dtype.IsUnsigned():
			out[i] = f.pad("", in.Format(i), true)
		case dtype.IsSigned():
			digits, negative := strings.CutPrefix(in.Format(i), "-")
			out[i] = f.pad(f.sign(negative), digits, true)
		default:
			out[i] = in.Format(i)
		}
		// A large float has hundreds of digits before its point.
		const usualBytes = 32
		if extra := len(out[i]) - max(f.width, f.precision); extra > usualBytes && in.DType() != tensor.String {
			if err := room.spend(extra); err != nil {
				return err
			}
		}
	}
	return nil
}

// numberAt returns an element of a float32, float64 or complex tensor.
func numberAt(t *tensor.Tensor, i int) complex128 {
	switch t.DType() {
	case tensor.Float32:
		return complex(float64(tensor.Data[float32](t)[i]), 0)
	case tensor.Float64:
		return complex(tensor.Data[float64](t)[i], 0)
	case tensor.Complex64:
		return complex128(tensor.Data[complex64](t)[i])
	}
	return tensor.Data[complex128](t)[i]
}

func (f conversion) float(x float64) string {
	sign := f.sign(math.Signbit(x))
	switch x = math.Abs(x); {
	case math.IsNaN(x):
		return f.pad(sign, "nan", false)
	case math.IsInf(x, 0):
		return f.pad(sign, "inf", false)
	case f.flag == "#":
		return f.pad(sign, fmt.Sprintf("%#.*"+string(f.verb), f.precision, x), true)
	}
	return f.pad(sign, strconv.FormatFloat(x, f.verb, f.precision, 64), true)
}

func (f conversion) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case f.flag == "+" || f.flag == " ":
		return f.flag
	}
	return ""
}

// pad brings a value to the width. Only digits are ever padded with zeros.
func (f conversion) pad(sign, body string, digits bool) string {
	switch gap := max(f.width, 0) - len(sign) - len(body); {
	case gap <= 0:
		return sign + body
	case f.flag == "-":
		return sign + body + strings.Repeat(" ", gap)
	case f.flag == "0" && digits:
		return sign + strings.Repeat("0", gap) + body
	default:
		return strings.Repeat(" ", gap) + sign + body
	}
}
