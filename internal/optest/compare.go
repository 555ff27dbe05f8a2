package optest

import (
	"fmt"
	"math"
	"math/cmplx"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// Compare returns an error unless two tensors have the same type, shape and elements.
// Floats may differ by atol + rtol*|want|; NaN equals NaN, and infinities must match.
func Compare(got, want *tensor.Tensor, rtol, atol float64) error {
	if got.DType() != want.DType() || !got.Shape().Equal(want.Shape()) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	same := func(i int) bool { return got.Format(i) == want.Format(i) }
	if dtype := got.DType(); dtype.IsFloat() || dtype.IsComplex() {
		g, w := asComplex(got), asComplex(want)
		same = func(i int) bool { return near(g[i], w[i], rtol, atol) }
	}
	for i := range got.Len() {
		if !same(i) {
			return fmt.Errorf("element %d is %s, want %s; got %v, want %v", i, got.Format(i), want.Format(i), got, want)
		}
	}
	return nil
}

func near(got, want complex128, rtol, atol float64) bool {
	if !cmplx.IsInf(want) && !cmplx.IsNaN(want) {
		return cmplx.Abs(got-want) <= atol+rtol*cmplx.Abs(want)
	}
	part := func(g, w float64) bool {
		return g == w || math.IsNaN(g) && math.IsNaN(w) || !math.IsInf(w, 0) && math.Abs(g-w) <= atol+rtol*math.Abs(w)
	}
	return part(real(got), real(want)) && part(imag(got), imag(want))
}

func asComplex(t *tensor.Tensor) []complex128 {
	t = tensor.Widen(t)
	values := make([]complex128, t.Len())
	for i := range values {
		switch t.DType() {
		case tensor.Float32:
			values[i] = complex(float64(tensor.Data[float32](t)[i]), 0)
		case tensor.Float64:
			values[i] = complex(tensor.Data[float64](t)[i], 0)
		case tensor.Complex64:
			values[i] = complex128(tensor.Data[complex64](t)[i])
		default:
			values[i] = tensor.Data[complex128](t)[i]
		}
	}
	return values
}
