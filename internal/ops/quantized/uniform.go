package quantized

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
)

// In uniform quantization a code stands for (code - zero point) * scale.
func uniformOps() []kernel.Op {
	return []kernel.Op{
		{Name: "UniformQuantize", Shape: uniformShape, Run: uniformQuantize},
		{Name: "UniformDequantize", Shape: uniformShape, Run: uniformDequantize},
	}
}

func uniformShape(s *kernel.Shapes) {
	kernel.Unchanged(s)
	s.Want(2, s.Want(1, sliceShape(s, s.Attr.Int("quantization_axis"))...)...)
}

// eachScale visits the runs of input 0 that share a scale and a zero point.
func eachScale(c *kernel.Context, visit func(scale float32, zero int32, lo, hi int)) error {
	scales, zeros := kernel.In[float32](c, 1), kernel.In[int32](c, 2)
	for _, scale := range scales {
		if !(scale > 0) {
			return status.Invalidf("scales must be positive, but one is %v", scale)
		}
	}
	eachSlice(c.In(0), c.Attr.Int("quantization_axis"), func(slice, lo, hi int) { visit(scales[slice], zeros[slice], lo, hi) })
	return nil
}

func uniformQuantize(c *kernel.Context) error {
	x, codes := kernel.In[float32](c, 0), make([]int32, c.In(0).Len())
	lowest, highest := c.Attr.Int64("quantization_min_val"), c.Attr.Int64("quantization_max_val")
	err := eachScale(c, func(scale float32, zero int32, lo, hi int) {
		density := 1 / scale
		for i := lo; i < hi; i++ {
			codes[i] = int32(max(min(wide(math.Floor(float64(mulAdd(x[i], density, 0.5))))+int64(zero), highest), lowest))
		}
	})
	store(c.Out(0), codes)
	return err
}

func uniformDequantize(c *kernel.Context) error {
	codes, out := codesOf(c.In(0)), kernel.Out[float32](c, 0)
	return eachScale(c, func(scale float32, zero int32, lo, hi int) {
		for i := lo; i < hi; i++ {
			out[i] = float32(codes[i]-zero) * scale
		}
	})
}
