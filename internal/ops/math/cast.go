package math

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func newCast(n *kernel.Node) (kernel.Kernel, error) {
	from, to := n.InTypes[0], n.OutTypes[0]
	if from == to {
		return kernel.View, nil
	}
	if from.Size() == 0 || to.Size() == 0 {
		return nil, status.Errorf(status.Unimplemented, "there is no cast from %v to %v", from, to)
	}
	dropped := 0
	// TensorFlow truncates to bfloat16 only from float32.
	if n.Attr.Bool("Truncate") && mantissaBits(to) > 0 && (to != tensor.BFloat16 || from == tensor.Float32) {
		dropped = mantissaBits(from) - mantissaBits(to)
	}
	return func(c *kernel.Context) error {
		src, dst := c.In(0), c.Out(0)
		switch {
		case dropped > 0:
			for at := 0; at < dst.Len() && !c.Team.Cancelled(); at += tileLen {
				n := min(tileLen, dst.Len()-at)
				castRange(dst.Part(at, n), truncated(src.Part(at, n), dropped), 0, n)
			}
		case staysSerial(dst.Len(), cheap):
			castRange(dst, src, 0, dst.Len())
		default:
			source := src
			c.Team.For(dst.Len(), cheap, func(lo, hi int) { castRange(dst, source, lo, hi) })
		}
		return nil
	}, nil
}

// mantissaBits returns the stored precision of a floating-point or complex type, and otherwise zero.
func mantissaBits(dtype tensor.DType) int {
	switch dtype {
	case tensor.Float64, tensor.Complex128:
		return 52
	case tensor.Float32, tensor.Complex64:
		return 23
	case tensor.Float16:
		return 10
	case tensor.BFloat16:
		return 7
	}
	return 0
}

// truncated returns t in double precision, with the last bits of its own mantissas cleared.
func truncated(t *tensor.Tensor, bits int) *tensor.Tensor {
	mask := ^uint64(0) << (52 - mantissaBits(t.DType()) + bits)
	cut := func(x float64) float64 {
		if math.IsNaN(x) {
			return x
		}
		return math.Float64frombits(math.Float64bits(x) & mask)
	}
	wide := castTo(tensor.Complex128, t)
	values := make([]complex128, wide.Len())
	for i, z := range tensor.Data[complex128](wide) {
		values[i] = complex(cut(real(z)), cut(imag(z)))
	}
	return tensor.Vector(values...)
}

// castTo returns a numeric tensor as another type: itself, if it has that type.
func castTo(dtype tensor.DType, t *tensor.Tensor) *tensor.Tensor {
	if t.DType() == dtype {
		return t
	}
	converted := tensor.Zeros(dtype, t.Shape())
	castRange(converted, t, 0, t.Len())
	return converted
}

// castRange converts the elements [lo, hi) of src into dst.
func castRange(dst, src *tensor.Tensor, lo, hi int) {
	switch dst.DType().Storage() {
	case tensor.Float32:
		castInto(tensor.Data[float32](dst)[lo:hi], src, lo)
	case tensor.Float64:
		castInto(tensor.Data[float64](dst)[lo:hi], src, lo)
	case tensor.Int8:
		castInto(tensor.Data[int8](dst)[lo:hi], src, lo)
	case tensor.Int16:
		castInto(tensor.Data[int16](dst)[lo:hi], src, lo)
	case tensor.Int32:
		castInto(tensor.Data[int32](dst)[lo:hi], src, lo)
	case tensor.Int64:
		castInto(tensor.Data[int64](dst)[lo:hi], src, lo)
	case tensor.Uint8:
		castInto(tensor.Data[uint8](dst)[lo:hi], src, lo)
	case tensor.Uint16:
		castInto(tensor.Data[uint16](dst)[lo:hi], src, lo)
	case tensor.Uint32:
		castInto(tensor.Data[uint32](dst)[lo:hi], src, lo)
	case tensor.Uint64:
		castInto(tensor.Data[uint64](dst)[lo:hi], src, lo)
	case tensor.Bool:
		castThrough(tensor.Data[bool](dst)[lo:hi], src, lo, func(dst []bool, src []float64) { equal(dst, src, []float64{0}, false) })
	case tensor.Float16:
		castThrough(tensor.Data[tensor.Half](dst)[lo:hi], src, lo, func(dst []tensor.Half, src []float32) { mapInto(dst, src, tensor.ToHalf) })
	case tensor.BFloat16:
		castThrough(tensor.Data[tensor.BHalf](dst)[lo:hi], src, lo, func(dst []tensor.BHalf, src []float32) { mapInto(dst, src, tensor.ToBHalf) })
	case tensor.Complex64:
		castToComplex[float32](tensor.Data[complex64](dst)[lo:hi], src, lo)
	case tensor.Complex128:
		castToComplex[float64](tensor.Data[complex128](dst)[lo:hi], src, lo)
	}
}

// castInto fills dst from the elements of src that start at lo. It drops imaginary parts.
func castInto[D tensor.Real](dst []D, src *tensor.Tensor, lo int) {
	switch src.DType().Storage() {
	case tensor.Float32:
		convert(dst, tensor.Data[float32](src)[lo:])
	case tensor.Float64:
		convert(dst, tensor.Data[float64](src)[lo:])
	case tensor.Int8:
		convert(dst, tensor.Data[int8](src)[lo:])
	case tensor.Int16:
		convert(dst, tensor.Data[int16](src)[lo:])
	case tensor.Int32:
		convert(dst, tensor.Data[int32](src)[lo:])
	case tensor.Int64:
		convert(dst, tensor.Data[int64](src)[lo:])
	case tensor.Uint8, tensor.Bool:
		convert(dst, src.Bytes()[lo:])
	case tensor.Uint16:
		convert(dst, tensor.Data[uint16](src)[lo:])
	case tensor.Uint32:
		convert(dst, tensor.Data[uint32](src)[lo:])
	case tensor.Uint64:
		convert(dst, tensor.Data[uint64](src)[lo:])
	case tensor.Float16:
		mapInto(dst, tensor.Data[tensor.Half](src)[lo:], func(x tensor.Half) D { return D(x.Float32()) })
	case tensor.BFloat16:
		mapInto(dst, tensor.Data[tensor.BHalf](src)[lo:], func(x tensor.BHalf) D { return D(x.Float32()) })
	case tensor.Complex64:
		mapInto(dst, tensor.Data[complex64](src)[lo:], func(z complex64) D { return D(real(z)) })
	case tensor.Complex128:
		mapInto(dst, tensor.Data[complex128](src)[lo:], func(z complex128) D { return D(real(z)) })
	}
}

func convert[D, S tensor.Real](dst []D, src []S) {
	for i, x := range src[:len(dst)] {
		dst[i] = D(x)
	}
}

func mapInto[D, S any](dst []D, src []S, f func(S) D) {
	for i, x := range src[:len(dst)] {
		dst[i] = f(x)
	}
}

// castThrough converts src to the type F, a block at a time, and lets finish make dst of that.
func castThrough[D any, F tensor.Float](dst []D, src *tensor.Tensor, lo int, finish unaryLoop[F, D]) {
	block, memory := borrow[F](tileLen)
	defer memory.release()
	for at := 0; at < len(dst); at += len(block) {
		n := min(len(block), len(dst)-at)
		castInto(block[:n], src, lo+at)
		finish(dst[at:at+n], block[:n])
	}
}

func castToComplex[F tensor.Float, D tensor.Complex](dst []D, src *tensor.Tensor, lo int) {
	switch src.DType() {
	case tensor.Complex64:
		mapInto(dst, tensor.Data[complex64](src)[lo:], func(z complex64) D { return D(z) })
	case tensor.Complex128:
		mapInto(dst, tensor.Data[complex128](src)[lo:], func(z complex128) D { return D(z) })
	default:
		castThrough(dst, src, lo, func(dst []D, src []F) {
			mapInto(dst, src, func(x F) D { return D(complex(float64(x), 0)) })
		})
	}
}
