package quantized

import (
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Fake quantization rounds floats to the values that a few bits could hold. The range is in
// attributes, or in the last two inputs. A gradient has the upstream gradient as an extra first input.
func fakeQuantOps() (ops []kernel.Op) {
	for _, form := range []string{"Args", "Vars", "VarsPerChannel"} {
		ops = append(ops,
			kernel.Op{Name: "FakeQuantWithMinMax" + form, Shape: fakeQuantShape, Run: fakeQuant},
			kernel.Op{Name: "FakeQuantWithMinMax" + form + "Gradient", Shape: fakeQuantShape, Run: fakeQuantGradient})
	}
	return ops
}

func fakeQuantShape(s *kernel.Shapes) {
	if bits := s.Attr.Int("num_bits"); bits < 2 || bits > 16 {
		s.Fail("num_bits must lie in [2, 16], but is %d", bits)
	}
	count := s.NumInputs()
	shape := s.Same(0, (count+1)%2)
	if s.SetPartial(0, shape); count <= 2 {
		if least, greatest := s.Attr.Float("min"), s.Attr.Float("max"); !(least < greatest) {
			s.Fail("min must be below max, but they are %v and %v", least, greatest)
		}
		return
	}
	var bounds tensor.Shape
	if strings.Contains(s.Op, "PerChannel") {
		bounds = tensor.UnknownDims(1)
		if dims, ok := s.MinRank(0, 1); ok {
			bounds = dims[len(dims)-1:]
		}
	}
	bounds = s.Want(count-1, s.Want(count-2, bounds...)...)
	for i := 1; i < len(s.OutTypes); i++ {
		s.Set(i, bounds...)
	}
}

// levels is a range moved so that zero is one of its evenly spaced levels. It is all zeros for the range [0, 0].
type levels struct {
	min, max      float32
	step, density float32
	zero          float32 // the level of zero
}

func newLevels(least, greatest, first, last float32) levels {
	if least == 0 && greatest == 0 {
		return levels{}
	}
	l := levels{step: (greatest - least) / (last - first), density: (last - first) / (greatest - least)}
	zero := round(min(max(first-least/l.step, first), last))
	l.min, l.max = float32((first-zero)*l.step), float32((last-zero)*l.step)
	l.zero = floor(float32(-l.min*l.density) + 0.5)
	return l
}

// appendLevels appends the levels of each channel.
func appendLevels(channels []levels, c *kernel.Context) []levels {
	first, last := float32(0), float32(int(1)<<c.Attr.Int("num_bits")-1)
	if c.Attr.Bool("narrow_range") {
		first = 1
	}
	if len(c.Inputs) <= 2 {
		return append(channels, newLevels(c.Attr.Float("min"), c.Attr.Float("max"), first, last))
	}
	maxes := kernel.In[float32](c, len(c.Inputs)-1)
	for i, least := range kernel.In[float32](c, len(c.Inputs)-2) {
		channels = append(channels, newLevels(least, maxes[i], first, last))
	}
	return channels
}

func fakeQuant(c *kernel.Context) error {
	x, out, channels := kernel.In[float32](c, 0), kernel.Out[float32](c, 0), appendLevels(nil, c)
	divides := c.Op == "FakeQuantWithMinMaxVars" // its siblings multiply, which rounds some ties the other way
	const elementCost = 8
	c.Team.For(len(x)/max(len(channels), 1), elementCost*len(channels), func(lo, hi int) {
		channel := 0
		for i := lo * len(channels); i < hi*len(channels); i++ {
			l := &channels[channel]
			above := max(min(x[i], l.max), l.min) - l.min
			switch {
			case l.step == 0:
				out[i] = 0
			case divides:
				out[i] = floor(above/l.step-l.zero+0.5) * l.step
			default:
				out[i] = floor(mulAdd(above, l.density, -l.zero)+0.5) * l.step
			}
			if channel++; channel == len(channels) {
				channel = 0
			}
		}
	})
	return nil
}

// fakeQuantGradient passes each gradient to the input or, if that is out of range, to the bound that it crossed.
func fakeQuantGradient(c *kernel.Context) error {
	grads, x, dx, channels := kernel.In[float32](c, 0), kernel.In[float32](c, 1), kernel.Zeros[float32](c, 0), appendLevels(nil, c)
	crossed := [2][]float64{make([]float64, len(channels)), make([]float64, len(channels))}
	for at := 0; at < len(x); at += len(channels) {
		for channel, l := range channels {
			switch i := at + channel; {
			case l.step == 0 || l.min <= x[i] && x[i] <= l.max:
				dx[i] = grads[i]
			case x[i] < l.min:
				crossed[0][channel] += float64(grads[i])
			case x[i] > l.max:
				crossed[1][channel] += float64(grads[i])
			}
		}
	}
	for bound, sums := range crossed[:len(c.Outputs)-1] {
		out := kernel.Out[float32](c, 1+bound)
		for channel, sum := range sums {
			out[channel] = float32(sum)
		}
	}
	return nil
}
