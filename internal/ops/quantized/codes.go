package quantized

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// limits returns the least and greatest codes of an integer or quantized type.
func limits(dtype tensor.DType) (lowest, highest int64) {
	count := int64(1) << (8 * dtype.Size())
	if dtype.Storage().IsSigned() {
		return -count / 2, count/2 - 1
	}
	return 0, count - 1
}

// codesOf returns a copy of a quantized tensor's elements.
func codesOf(t *tensor.Tensor) []int32 {
	codes := make([]int32, t.Len())
	switch t.DType().Storage() {
	case tensor.Int8:
		convert(codes, tensor.Data[int8](t))
	case tensor.Uint8:
		convert(codes, tensor.Data[uint8](t))
	case tensor.Int16:
		convert(codes, tensor.Data[int16](t))
	case tensor.Uint16:
		convert(codes, tensor.Data[uint16](t))
	default:
		copy(codes, tensor.Data[int32](t))
	}
	return codes
}

// store fills a quantized tensor, keeping the low bits of each code.
func store(t *tensor.Tensor, codes []int32) {
	switch t.DType().Size() {
	case 1:
		convert(tensor.Raw[uint8](t), codes)
	case 2:
		convert(tensor.Raw[uint16](t), codes)
	default:
		copy(tensor.Raw[int32](t), codes)
	}
}

func convert[From, To tensor.Integer](dst []To, src []From) {
	for i := range dst {
		dst[i] = To(src[i])
	}
}

func round(x float32) float32 { return float32(math.Round(float64(x))) }

func floor(x float32) float32 { return float32(math.Floor(float64(x))) }

// mulAdd is a*b + c with the product unrounded, as in the reference build of TensorFlow.
func mulAdd(a, b, c float32) float32 { return float32(float64(a)*float64(b) + float64(c)) }

// saturate truncates x into [lowest, highest]. NaN gives lowest on every processor.
func saturate(x float64, lowest, highest int64) int64 {
	if x > float64(lowest) {
		return int64(min(x, float64(highest)))
	}
	return lowest
}

// wide is an integer for x that is safe to add to a few others.
func wide(x float64) int64 { return saturate(x, -1<<60, 1<<60) }

// grid is the real values that a type's codes stand for: evenly spaced
// from about min to about max, and shifted so that zero is one of them.
//
// TensorFlow maps between the two in double precision for single values, and in
// single precision for whole tensors. The results differ, so both ways are here.
type grid struct {
	min, max float32
	dtype    tensor.DType
}

// gridOf returns the grid of an input, whose bounds are the inputs at and after an index.
func gridOf(c *kernel.Context, input, bounds int) grid {
	return grid{kernel.In[float32](c, bounds)[0], kernel.In[float32](c, bounds+1)[0], c.InTypes[input]}
}

// publish sets the last two outputs to the bounds.
func (g grid) publish(c *kernel.Context) {
	kernel.Out[float32](c, len(c.Outputs)-2)[0], kernel.Out[float32](c, len(c.Outputs)-1)[0] = g.min, g.max
}

func (g grid) steps() float64 {
	lowest, highest := limits(g.dtype)
	return float64(highest - lowest)
}

// extent is the width of the range and one step more.
func (g grid) extent() float64 { return float64(g.max-g.min) * ((g.steps() + 1) / g.steps()) }

// offset returns the code for x, even if the type cannot hold it.
func (g grid) offset(x float32) int64 {
	lowest, _ := limits(g.dtype)
	if g.min == g.max {
		return lowest
	}
	density := (g.steps() + 1) / g.extent()
	return lowest + wide(math.Round(float64(x)*density)-math.Round(float64(g.min)*density))
}

func (g grid) code(x float32) int32 {
	lowest, highest := limits(g.dtype)
	return int32(min(max(g.offset(x), lowest), highest))
}

func (g grid) value(code int32) float32 {
	if g.min == g.max {
		return g.min
	}
	lowest, _ := limits(g.dtype)
	step := g.extent() / (g.steps() + 1)
	start := float32(round(g.min/float32(step)) * float32(step))
	return float32(float64(start) + float64((float64(float32(code))-float64(lowest))*step))
}

// encoder is code for whole tensors.
func (g grid) encoder() func(float32) int32 {
	const highestInt32 = 1<<31 - 1<<7 // that a float32 can hold
	lowest, highest := limits(g.dtype)
	var density float32
	if g.min != g.max {
		density = float32(g.steps() / float64(g.max-g.min))
	}
	shift := round(g.min*density) - float32(lowest)
	return func(x float32) int32 {
		return int32(saturate(float64(round(x*density)-shift), lowest, min(highest, highestInt32)))
	}
}

// decoder is value for whole tensors.
func (g grid) decoder() func(int32) float32 {
	lowest, _ := limits(g.dtype)
	step, start := float32(float64(g.max-g.min)/g.steps()), g.min
	if g.min != g.max {
		start = float32(round(g.min/step) * step)
	}
	start -= float32(float32(lowest) * step)
	return func(code int32) float32 { return mulAdd(float32(code), step, start) }
}

// recode moves codes from this grid to another, in place.
func (g grid) recode(codes []int32, to grid) []int32 {
	decode, encode := g.decoder(), to.encoder()
	for i, code := range codes {
		codes[i] = encode(decode(code))
	}
	return codes
}

// eachSlice visits the runs of a tensor's elements that share a position
// along an axis, with that position. A negative axis means one run.
func eachSlice(t *tensor.Tensor, axis int, visit func(slice, lo, hi int)) {
	count, run := 1, t.Len()
	if axis >= 0 {
		_, count, run = t.Shape().Around(axis)
	}
	for lo, slice := 0, 0; lo < t.Len(); lo += run {
		visit(slice, lo, lo+run)
		if slice++; slice == count {
			slice = 0
		}
	}
}

// sliceShape checks an axis of input 0, which may be -1 for none, and returns
// the shape of a parameter that has a value for each position along it.
func sliceShape(s *kernel.Shapes, axis int) tensor.Shape {
	switch {
	case axis < -1 || axis >= tensor.MaxRank:
		s.Fail("axis %d is out of range", axis)
	case axis >= 0:
		if dims, ok := s.MinRank(0, axis+1); ok {
			return dims[axis : axis+1]
		}
		return tensor.UnknownDims(1)
	}
	return nil
}

// withBounds is the rule of an op whose inputs from first on are scalar bounds, as are its last two outputs.
func withBounds(first int, rule kernel.Rule) kernel.Rule {
	return func(s *kernel.Shapes) {
		for i := first; i < s.NumInputs(); i++ {
			s.Scalars(i)
		}
		rule(s)
		s.Set(len(s.OutTypes) - 2)
		s.Set(len(s.OutTypes) - 1)
	}
}
