package quantized

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// The modes of QuantizeV2 and Dequantize.
const (
	minCombined = "MIN_COMBINED" // the lowest code is the minimum
	minFirst    = "MIN_FIRST"    // a grid
	scaled      = "SCALED"       // code 0 is zero
)

// floatsPerRange bounds the memory of the function or the scaling that serves one slice.
const floatsPerRange = 24

func conversionOps() []kernel.Op {
	return []kernel.Op{
		{Name: "QuantizeV2", Shape: quantizeShape, Run: quantize},
		{Name: "Dequantize", Shape: conversionShape, Run: dequantize},
	}
}

func conversionShape(s *kernel.Shapes) {
	kernel.Unchanged(s)
	bounds := sliceShape(s, s.Attr.Int("axis"))
	for i := 1; i <= 2; i++ {
		if dims, _ := s.In(i); bounds != nil {
			s.Want(i, bounds...)
		} else if dims.Known() && dims.Len() != 1 {
			s.Scalars(i)
		}
	}
	if s.Attr.String("mode") == minFirst && bounds.Len() > 1 {
		s.Check(status.Errorf(status.Unimplemented, "mode MIN_FIRST cannot have a range for each slice"))
	}
}

func quantizeShape(s *kernel.Shapes) {
	if s.Attr.String("round_mode") == "HALF_TO_EVEN" && s.Attr.String("mode") != scaled {
		s.Fail("round_mode HALF_TO_EVEN needs mode SCALED, not %s", s.Attr.String("mode"))
	}
	conversionShape(s)
	bounds := sliceShape(s, s.Attr.Int("axis"))
	if bounds.Len() == 1 { // even along an axis
		bounds = nil
	}
	if bounds.Known() {
		s.Set(1, bounds...)
		s.Set(2, bounds...)
	}
}

// scaledLimits returns the codes in use in mode SCALED.
func scaledLimits(n *kernel.Node, dtype tensor.DType) (lowest, highest float32) {
	least, greatest := limits(dtype)
	if n.Attr.Bool("narrow_range") {
		least++
	}
	return float32(least), float32(greatest)
}

// stretch returns the greatest factor that keeps a bound within a code.
func stretch[T tensor.Float](code, bound T) T {
	if code*bound > 0 {
		return code / bound
	}
	greatest := math.MaxFloat64
	if tensor.TypeOf[T]() == tensor.Float32 {
		greatest = math.MaxFloat32
	}
	return T(greatest)
}

// toCode truncates x. A float32 rounds the highest 32-bit code up
// to 2³¹, which TensorFlow on x86 turns into the lowest, as this does.
func toCode(x float32, lowest, highest int64) int32 {
	if x >= 1<<31 {
		return math.MinInt32
	}
	return int32(saturate(float64(x), lowest, highest))
}

// newQuantizer widens a range to hold zero, and returns the range that is then in use and the function that quantizes.
func newQuantizer(n *kernel.Node, g grid) (grid, func(float32) int32) {
	narrowest := float32(max(1, -g.min, g.min, -g.max, g.max) * n.Attr.Float("ensure_minimum_range"))
	g.min = min(g.min, 0)
	g.max = max(g.max, g.min+narrowest, 0)
	lowest, highest := limits(g.dtype)
	switch n.Attr.String("mode") {
	case minFirst:
		return g, g.encoder()
	case minCombined:
		density := float32(g.steps() / float64(g.max-g.min))
		return g, func(x float32) int32 {
			if x = min(max(x, g.min), g.max) - g.min; lowest < 0 {
				return toCode(round(mulAdd(x, density, float32(lowest))), lowest, highest)
			}
			return toCode(mulAdd(x, density, 0.5), lowest, highest)
		}
	}
	first, last := scaledLimits(n, g.dtype)
	density, nearest := min(stretch(first, g.min), stretch(last, g.max)), math.Round
	if n.Attr.String("round_mode") == "HALF_TO_EVEN" {
		nearest = math.RoundToEven
	}
	g.min, g.max = first/density, last/density
	return g, func(x float32) int32 {
		return toCode(float32(nearest(float64(max(min(x, g.max), g.min)*density))), lowest, highest)
	}
}

func quantize(c *kernel.Context) error {
	x, mins, maxes := kernel.In[float32](c, 0), kernel.Out[float32](c, 1), kernel.Out[float32](c, 2)
	if err := c.AdmitScratch(len(mins) * floatsPerRange); err != nil {
		return err
	}
	encoders, codes := make([]func(float32) int32, len(mins)), make([]int32, len(x))
	for i := range encoders {
		g := grid{kernel.In[float32](c, 1)[i], kernel.In[float32](c, 2)[i], c.OutTypes[0]}
		if g.max < g.min {
			return status.Invalidf("max_range %v is below min_range %v", g.max, g.min)
		}
		g, encoders[i] = newQuantizer(c.Node, g)
		mins[i], maxes[i] = g.min, g.max
	}
	eachSlice(c.In(0), c.Attr.Int("axis"), func(slice, lo, hi int) {
		for i := lo; i < hi; i++ {
			codes[i] = encoders[slice](x[i])
		}
	})
	store(c.Out(0), codes)
	return nil
}

func newDequantizer(n *kernel.Node, g grid) func(int32) float32 {
	lowest, highest := limits(g.dtype)
	switch n.Attr.String("mode") {
	case minFirst:
		return g.decoder()
	case minCombined:
		step := (g.max - g.min) / (float32(highest) - float32(lowest))
		return func(code int32) float32 { return mulAdd(float32(code)-float32(lowest), step, g.min) }
	}
	first, last := scaledLimits(n, g.dtype)
	step := g.max / last
	if lowest < 0 {
		step = max(step, g.min/first)
	}
	return func(code int32) float32 { return float32(code) * step }
}

func dequantize(c *kernel.Context) error {
	if err := c.AdmitScratch(c.In(1).Len() * floatsPerRange); err != nil {
		return err
	}
	decoders := make([]func(int32) float32, c.In(1).Len())
	for i := range decoders {
		decoders[i] = newDequantizer(c.Node, grid{kernel.In[float32](c, 1)[i], kernel.In[float32](c, 2)[i], c.InTypes[0]})
	}
	codes, out := codesOf(c.In(0)), c.Out(0)
	values := tensor.Data[float32](tensor.Widen(out))
	eachSlice(out, c.Attr.Int("axis"), func(slice, lo, hi int) {
		for i := lo; i < hi; i++ {
			values[i] = decoders[slice](codes[i])
		}
	})
	if out.DType().IsHalf() {
		tensor.Narrow(out, values)
	}
	return nil
}
