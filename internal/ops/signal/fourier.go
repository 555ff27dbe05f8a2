package signal

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// transform is a kind of Fourier transform.
type transform struct {
	inverse bool
	real    bool // along the last of its axes, the sequence is real and the spectrum is halved
	rank    int  // it acts on so many innermost axes; if zero, on those that an input lists
}

func fourierOps() (ops []kernel.Op) {
	for rank, suffix := range []string{"ND", "", "2D", "3D"} {
		for kind, prefix := range []string{"FFT", "IFFT", "RFFT", "IRFFT"} {
			t := transform{inverse: kind%2 == 1, real: kind >= 2, rank: rank}
			ops = append(ops, kernel.Op{Name: prefix + suffix, Shape: t.shape, Run: t.run})
		}
	}
	return ops
}

func innermost(axes []int, count, rank int) []int {
	for axis := rank - count; axis < rank; axis++ {
		axes = append(axes, axis)
	}
	return axes
}

// halved returns the length of the spectrum of a real sequence.
func halved(n int) int {
	if n <= 0 {
		return max(n, tensor.Unknown)
	}
	return n/2 + 1
}

func (t transform) shape(s *kernel.Shapes) {
	input, ranked := s.MinRank(0, max(t.rank, 1))
	if s.NumInputs() == 1 {
		kernel.Unchanged(s)
		return
	}
	if (s.InTypes[0].Size() == 2*s.OutTypes[0].Size()) != (t.real && t.inverse) ||
		(2*s.InTypes[0].Size() == s.OutTypes[0].Size()) != (t.real && !t.inverse) {
		s.Fail("the input of type %v and the output of type %v must have the same precision", s.InTypes[0], s.OutTypes[0])
	}
	axes, known := innermost(nil, t.rank, len(input)), true
	if t.rank == 0 {
		s.Want(1, s.Rank(2, 1)...)
		axes, known = s.Ints(2)
	} else {
		s.Want(1, t.rank)
	}
	lengths, _ := s.AsShape(1)
	switch {
	case s.Failed() || !ranked:
	case !known:
		s.Set(0, tensor.UnknownDims(len(input))...)
	case len(axes) == 0:
		s.Fail("there must be an axis to transform")
	case len(lengths) != len(axes):
		s.Set(0, t.outShape(s, input, axes, tensor.UnknownDims(len(axes)))...)
	default:
		s.Set(0, t.outShape(s, input, axes, lengths)...)
	}
}

func (t transform) outShape(s *kernel.Shapes, input tensor.Shape, axes, lengths []int) tensor.Shape {
	output := input.Clone()
	for i := range axes {
		axes[i], _ = s.Axis(axes[i], len(input))
		axis, in, out := axes[i], lengths[i], lengths[i]
		if slices.Contains(axes[:i], axis) {
			s.Fail("axis %d is listed twice", axis)
		}
		if last := t.real && i == len(axes)-1; last && t.inverse {
			in = halved(in)
		} else if last {
			out = halved(out)
		}
		if t.rank > 0 && input[axis] > 0 && input[axis] < in {
			s.Fail("axis %d of the input has %d elements, but fft_length calls for %d", axis, input[axis], in)
		}
		output[axis] = out
	}
	return output
}

// run transforms one axis after another, with double precision in between.
func (t transform) run(c *kernel.Context) error {
	src, out := c.In(0), c.Out(0)
	if src.Len() == 0 || out.Len() == 0 {
		clear(out.Bytes())
		return nil
	}
	var room [3]int
	axes, lengths := innermost(room[:0], t.rank, src.Rank()), []int(src.Shape()[src.Rank()-t.rank:])
	if len(c.Inputs) > 1 {
		lengths = c.Ints(1)
	}
	if t.rank == 0 {
		axes = c.Ints(2)
	}
	for step := range axes {
		i := len(axes) - 1 - step // a real sequence is read first, or written last
		if t.inverse {
			i = step
		}
		axis, dst := (axes[i]+src.Rank())%src.Rank(), out
		if err := checkLength(c, lengths[i], src.Len()/src.Dim(axis)); err != nil {
			return err
		}
		if step < len(axes)-1 {
			shape := src.Shape().Clone()
			shape[axis] = out.Dim(axis)
			between, err := kernel.Make[complex128](c, shape...)
			if err != nil {
				return err
			}
			dst = tensor.Of(between, shape...)
		}
		transformAxis(c, dst, src, axis, lengths[i], t.inverse)
		src = dst
	}
	return c.Interrupted()
}

// transformAxis transforms each line of src along an axis, cut or padded to length n.
func transformAxis(c *kernel.Context, dst, src *tensor.Tensor, axis, n int, inverse bool) {
	outer, in, stride := src.Shape().Around(axis)
	out := dst.Dim(axis)
	c.Team.For(outer*stride, cost(n), func(lo, hi int) {
		p := takePlan(n)
		defer p.release()
		for i := lo; i < hi; i++ {
			from, to := line{src, i/stride*in*stride + i%stride, stride, min(in, n)}, line{dst, i/stride*out*stride + i%stride, stride, out}
			from.load(p)
			switch {
			case !src.DType().IsComplex():
				p.forwardReal()
			case !dst.DType().IsComplex():
				p.inverseReal()
			case inverse:
				p.inverse()
			default:
				p.forward()
			}
			if inverse {
				to.store(p, 1/float64(n))
			} else {
				to.store(p, 1)
			}
		}
	})
}

// line is evenly spaced elements of a tensor.
type line struct {
	t                    *tensor.Tensor
	start, stride, count int
}

func (l line) load(p *plan) {
	switch l.t.DType() {
	case tensor.Float32:
		loadReal[float32](p.samples, l)
	case tensor.Float64:
		loadReal[float64](p.samples, l)
	case tensor.Complex64:
		loadComplex[complex64](p.line, l)
	default:
		loadComplex[complex128](p.line, l)
	}
}

func (l line) store(p *plan, scale float64) {
	switch l.t.DType() {
	case tensor.Float32:
		storeReal[float32](l, p.samples, scale)
	case tensor.Float64:
		storeReal[float64](l, p.samples, scale)
	case tensor.Complex64:
		storeComplex[complex64](l, p.line, scale)
	default:
		storeComplex[complex128](l, p.line, scale)
	}
}

func loadReal[T tensor.Float](dst []float64, l line) {
	src := tensor.Data[T](l.t)[l.start:]
	for i := range dst[:l.count] {
		dst[i] = float64(src[i*l.stride])
	}
	clear(dst[l.count:])
}

func loadComplex[T tensor.Complex](dst []complex128, l line) {
	src := tensor.Data[T](l.t)[l.start:]
	for i := range dst[:l.count] {
		dst[i] = complex128(src[i*l.stride])
	}
	clear(dst[l.count:])
}

func storeReal[T tensor.Float](l line, src []float64, scale float64) {
	dst := tensor.Data[T](l.t)[l.start:]
	for i, x := range src[:l.count] {
		dst[i*l.stride] = T(x * scale)
	}
}

func storeComplex[T tensor.Complex](l line, src []complex128, scale float64) {
	dst := tensor.Data[T](l.t)[l.start:]
	for i, x := range src[:l.count] {
		dst[i*l.stride] = T(times(x, scale))
	}
}
