package quantized

import (
	"math"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func normalizationOps() []kernel.Op {
	return []kernel.Op{
		{Name: "QuantizedBatchNormWithGlobalNormalization", Shape: batchNormShape, Run: batchNorm},
		{Name: "QuantizedInstanceNorm", Shape: withBounds(1, instanceNormShape), Run: instanceNorm},
	}
}

// The inputs are the image, mean, variance, beta and gamma, each followed by its bounds.
func batchNormShape(s *kernel.Shapes) {
	image := s.Rank(0, 4)
	for i := 0; i < s.NumInputs(); i += 3 {
		if s.Scalars(i+1, i+2); i > 0 {
			s.Want(i, image[3])
		}
	}
	if s.OutTypes[0] != tensor.QInt32 {
		s.Fail("out_type must be qint32, not %v", s.OutTypes[0])
	}
	s.Set(0, image...)
	s.Set(1)
	s.Set(2)
}

func valuesOf(c *kernel.Context, input int) []float32 {
	g, values := gridOf(c, input, input+1), make([]float32, c.In(input).Len())
	for i, code := range codesOf(c.In(input)) {
		values[i] = g.value(code)
	}
	return values
}

// batchNorm works in fixed point, on a grid wide enough for any sensible result.
func batchNorm(c *kernel.Context) error {
	x, mean, variance, beta, gamma := valuesOf(c, 0), valuesOf(c, 3), valuesOf(c, 6), valuesOf(c, 9), valuesOf(c, 12)
	to, out := grid{-1 << 20, 1 << 20, tensor.QInt32}, kernel.Out[int32](c, 0)
	one := to.code(1)
	for channel := range mean {
		factor := 1 / float32(math.Sqrt(float64(variance[channel]+c.Attr.Float("variance_epsilon"))))
		if c.Attr.Bool("scale_after_normalization") {
			factor *= gamma[channel]
		}
		scale, offset := to.code(factor), to.code(mulAdd(-mean[channel], factor, beta[channel]))
		for i := channel; i < len(x); i += len(mean) {
			out[i] = to.code(x[i])*scale/one + offset
		}
	}
	to.publish(c)
	return nil
}

func instanceNormShape(s *kernel.Shapes) {
	if least, greatest := s.Attr.Float("given_y_min"), s.Attr.Float("given_y_max"); s.Attr.Bool("output_range_given") && least >= greatest {
		s.Fail("given_y_min must be below given_y_max, but they are %v and %v", least, greatest)
	}
	s.Set(0, s.Rank(0, 4)...)
}

// instanceNorm standardises each channel of each image.
func instanceNorm(c *kernel.Context) error {
	from, codes, channels := gridOf(c, 0, 1), codesOf(c.In(0)), c.In(0).Dim(3)
	if from.min >= from.max {
		return status.Invalidf("x_min must be below x_max, but they are %v and %v", from.min, from.max)
	}
	step, pixels, values := float64(from.max-from.min)/from.steps(), c.In(0).Shape()[1:3].Len(), make([]float32, len(codes))
	for plane := 0; plane*pixels < len(codes); plane++ {
		first := plane/channels*pixels*channels + plane%channels
		var mean, variance float64
		for i := range pixels {
			mean += float64(codes[first+i*channels]) / float64(pixels)
		}
		for i := range pixels {
			gap := (float64(codes[first+i*channels]) - mean) * step
			variance += gap * gap / float64(pixels)
		}
		scale := step / math.Sqrt(variance+float64(c.Attr.Float("variance_epsilon")))
		for i := range pixels {
			values[first+i*channels] = float32((float64(codes[first+i*channels]) - mean) * scale)
		}
	}
	to := grid{c.Attr.Float("given_y_min"), c.Attr.Float("given_y_max"), from.dtype}
	if !c.Attr.Bool("output_range_given") && len(values) > 0 {
		to.min, to.max = slices.Min(values), slices.Max(values)
	}
	to.max = max(to.max, to.min+c.Attr.Float("min_separation"))
	encode := to.encoder()
	for i, value := range values {
		codes[i] = encode(value)
	}
	store(c.Out(0), codes)
	to.publish(c)
	return nil
}
