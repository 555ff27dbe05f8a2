package image

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func adjustOps() []kernel.Op {
	return []kernel.Op{
		{Name: "AdjustContrast", Shape: contrastShape, Run: adjustContrast},
		{Name: "AdjustContrastv2", Shape: contrastShape, Run: adjustContrast},
		{Name: "AdjustHue", Shape: adjustColorShape, Run: adjustColor(turnHue)},
		{Name: "AdjustSaturation", Shape: adjustColorShape, Run: adjustColor(saturate)},
	}
}

func hsvOps[T tensor.Float](T) []kernel.Op {
	return []kernel.Op{
		{Name: "RGBToHSV", Shape: colorShape, Run: rgbToHSV[T]},
		{Name: "HSVToRGB", Shape: colorShape, Run: hsvToRGB[T]},
	}
}

func contrastShape(s *kernel.Shapes) {
	s.MinRank(0, 3)
	for i := 1; i < s.NumInputs(); i++ {
		s.Scalars(i)
	}
	kernel.Unchanged(s)
}

func colorShape(s *kernel.Shapes) {
	if dims, ok := s.MinRank(0, 1); ok {
		s.Set(0, s.Want(0, append(tensor.UnknownDims(len(dims)-1), 3)...)...)
	}
}

func adjustColorShape(s *kernel.Shapes) {
	contrastShape(s)
	colorShape(s)
}

func adjustContrast(c *kernel.Context) error {
	pixels, err := floats(c, 0)
	if err != nil {
		return err
	}
	factor, low, high := scalar(c, 1), float32(math.Inf(-1)), float32(math.Inf(1))
	if len(c.Inputs) > 2 {
		low, high = scalar(c, 2), scalar(c, 3)
	}
	depth := c.In(0).Dim(-1)
	area := c.In(0).Dim(-3) * c.In(0).Dim(-2)
	return floatOutput(c, func(out []float32) error {
		for start := 0; start < len(out); start += area * depth {
			for first, end := start, start+area*depth; first < start+depth; first++ {
				var sum float64
				for i := first; i < end; i += depth {
					sum += float64(pixels[i])
				}
				mean := float32(sum / float64(area))
				for i := first; i < end; i += depth {
					out[i] = max(min(lerp(mean, pixels[i], factor), high), low)
				}
			}
		}
		return nil
	})
}

// hexcone is a colour as a hue from 0 to 6, and its least and greatest components.
type hexcone[T tensor.Float] struct{ hue, low, high T }

func toHexcone[T tensor.Float](rgb []T) hexcone[T] {
	r, g, b := rgb[0], rgb[1], rgb[2]
	h := hexcone[T]{low: min(r, g, b), high: max(r, g, b)}
	switch chroma := h.high - h.low; {
	case chroma == 0 || math.IsNaN(float64(chroma)):
	case r == h.high:
		if h.hue = (g - b) / chroma; h.hue < 0 {
			h.hue += 6
		}
	case g == h.high:
		h.hue = 2 + (b-r)/chroma
	default:
		h.hue = 4 + (r-g)/chroma
	}
	return h
}

func (h hexcone[T]) saturation() T {
	if h.high > 0 {
		return (h.high - h.low) / h.high
	}
	return 0
}

func (h hexcone[T]) store(rgb []T) {
	distance := func(hue T) T { return max(h.hue-hue, hue-h.hue) }
	for i, share := range [3]T{distance(3) - 1, 2 - distance(2), 2 - distance(4)} {
		rgb[i] = h.low + (h.high-h.low)*min(max(share, 0), 1)
	}
}

func rgbToHSV[T tensor.Float](c *kernel.Context) error {
	in, out := kernel.In[T](c, 0), kernel.Out[T](c, 0)
	for i := 0; i < len(in); i += 3 {
		h := toHexcone(in[i:])
		out[i], out[i+1], out[i+2] = h.hue/6, h.saturation(), h.high
	}
	return nil
}

func hsvToRGB[T tensor.Float](c *kernel.Context) error {
	in, out := kernel.In[T](c, 0), kernel.Out[T](c, 0)
	for i := 0; i < len(in); i += 3 {
		hexcone[T]{6 * in[i], (1 - in[i+1]) * in[i+2], in[i+2]}.store(out[i:])
	}
	return nil
}

func adjustColor(adjust func(h hexcone[float32], amount float32) hexcone[float32]) kernel.Kernel {
	return func(c *kernel.Context) error {
		in, err := floats(c, 0)
		if err != nil {
			return err
		}
		amount := scalar(c, 1)
		return floatOutput(c, func(out []float32) error {
			c.Team.For(len(in)/3, 40, func(lo, hi int) {
				for i := 3 * lo; i < 3*hi; i += 3 {
					adjust(toHexcone(in[i:]), amount).store(out[i:])
				}
			})
			return nil
		})
	}
}

func turnHue(h hexcone[float32], turns float32) hexcone[float32] {
	h.hue += 6 * turns
	h.hue -= 6 * floor(h.hue/6)
	return h
}

func saturate(h hexcone[float32], factor float32) hexcone[float32] {
	h.low = h.high - h.high*min(max(h.saturation()*factor, 0), 1)
	return h
}
