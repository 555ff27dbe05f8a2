package random

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/philox"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// boundedSampler draws normal numbers between bounds, by Robert's methods (1995).
// All draws of an op share one stream, as they do in TensorFlow on one thread.
type boundedSampler struct {
	c        *kernel.Context
	stream   philox.Generator
	dtype    tensor.DType
	round    func(float64) float64
	accepted []float64 // from the last round of proposals
}

func newBoundedSampler(c *kernel.Context, g philox.Generator, dtype tensor.DType) *boundedSampler {
	return &boundedSampler{c: c, stream: g, dtype: dtype, round: rounding(dtype)}
}

// block returns the next block as uniform or normal numbers of the sampler's type.
func (b *boundedSampler) block(normal bool) []float64 {
	out := tensor.Zeros(b.dtype, tensor.Shape{blockBytes / max(b.dtype.Size(), 4)})
	if normal {
		fillNormal(nil, b.stream, out)
	} else {
		fillUniform(nil, b.stream, out)
	}
	b.stream.Skip(1)
	return doubles(out)
}

func (b *boundedSampler) proposeNormal(low, high float64) {
	for _, z := range b.block(true) {
		if low <= z && z <= high {
			b.accepted = append(b.accepted, z)
		}
	}
}

func (b *boundedSampler) proposeUniform(low, high float64) {
	r := b.round
	places, heights, peak := b.block(false), b.block(false), max(low, 0)
	for i, place := range places {
		z := r(r(place*r(high-low)) + low)
		if heights[i] <= r(math.Exp(r(r(peak*peak)-r(z*z))/2)) {
			b.accepted = append(b.accepted, z)
		}
	}
}

func (b *boundedSampler) proposeExponential(low, high float64) {
	r := b.round
	rate := r(low+b.hypotenuse(low)) / 2
	for u := b.block(false); len(u) > 0; u = u[2:] {
		z := r(low - r(r(math.Log(u[0]))/rate))
		gap := r(rate - z)
		if low >= rate {
			gap = r(low - rate)
		}
		if u[1] <= r(math.Exp(-r(gap*gap)/2)) && z < high {
			b.accepted = append(b.accepted, z)
		}
	}
}

func (b *boundedSampler) hypotenuse(low float64) float64 {
	return b.round(math.Sqrt(b.round(b.round(low*low) + 4)))
}

// method picks the proposal that suits standardised bounds.
func (b *boundedSampler) method(low, high float64) func(low, high float64) {
	r := b.round
	if wide := r(1.3); low < -wide && high >= 0 || high > wide && low <= 0 {
		return b.proposeNormal
	}
	h := b.hypotenuse(low)
	if r(high-low) < r(2*r(math.Exp(r(0.5+r(low*r(low-h))/4)))/r(low+h)) {
		return b.proposeUniform
	}
	return b.proposeExponential
}

// fill draws into every stride-th element of out.
func (b *boundedSampler) fill(out []float64, stride int, mean, deviation, lowest, highest float64) error {
	if valid := deviation > 0 && lowest < highest; !valid || math.IsInf(lowest, 0) && math.IsInf(highest, 0) {
		return status.Invalidf("there is no truncated normal with deviation %v between %v and %v", deviation, lowest, highest)
	}
	if math.IsInf(lowest, -1) || highest < mean {
		lowest, highest, deviation = highest, lowest, -deviation
	}
	r := b.round
	low, high := r(r(lowest-mean)/deviation), r(r(highest-mean)/deviation)
	propose := b.method(low, high)
	b.accepted = nil
	for i := 0; i < len(out); i += stride {
		for tries := 0; len(b.accepted) == 0; tries++ {
			if b.c.Team.Cancelled() {
				return b.c.Interrupted()
			}
			if tries == maxTries {
				return status.Errorf(status.Internal, "no draw fell between %v and %v deviations from the mean", low, high)
			}
			propose(low, high)
		}
		out[i], b.accepted = r(b.accepted[0]*deviation)+mean, b.accepted[1:]
	}
	return nil
}

// drawBoundedColumns takes parameters that broadcast to the output's last dimensions.
func drawBoundedColumns(c *kernel.Context, from source) error {
	out := c.Out(0)
	g, err := from.reserve(c, 0)
	if err != nil || out.Len() == 0 {
		return err
	}
	p := broadcastParams(c, from)
	return drawBounded(c, g, len(p[0]), func(b *boundedSampler, values []float64, i int) error {
		return b.fill(values[i:], len(p[0]), p[0][i], p[1][i], p[2][i], p[3][i])
	})
}

func rowParamsShape(s *kernel.Shapes, from source) {
	shape, rows := requested(s, from), tensor.Unknown
	if len(shape.Dims) > 0 {
		rows = shape.Dims[0]
	} else if shape.Ranked {
		s.Fail("the shape must not be empty")
	}
	for i := from.params; i < s.NumInputs(); i++ {
		if dims, _ := s.In(i); len(dims) > 1 || dims.Len() != 1 && !dims.Compatible(tensor.Shape{rows}) {
			s.Fail("%s must have one value, or one for each of %d rows, but has shape %v", s.InputName(i), rows, dims)
		}
	}
	s.SetPartial(0, shape)
}

// drawBoundedRows takes parameters for each row of the output, or one for all.
func drawBoundedRows(c *kernel.Context, from source) error {
	out := c.Out(0)
	rows, width := out.Dim(0), out.Shape()[1:].Len()
	if c.In(1).Len() == 1 && c.In(2).Len() == 1 && c.In(3).Rank() == 0 && c.In(4).Rank() == 0 {
		width = 100 // TensorFlow's batch, which decides what is left of a block
		rows = (out.Len() + width - 1) / width
	}
	g, err := from.reserve(c, uint64(rows)*(uint64(width)+3)*maxTries/2)
	if err != nil || out.Len() == 0 {
		return err
	}
	p := [][]float64{doubles(c.In(1)), doubles(c.In(2)), doubles(c.In(3)), doubles(c.In(4))}
	return drawBounded(c, g, rows, func(b *boundedSampler, values []float64, i int) error {
		at := func(k int) float64 { return p[k][i%len(p[k])] }
		return b.fill(values[i*width:min((i+1)*width, len(values))], 1, at(0), at(1), at(2), at(3))
	})
}

func drawBounded(c *kernel.Context, g philox.Generator, sets int, fill func(b *boundedSampler, values []float64, set int) error) error {
	out := c.Outputs[0]
	values, err := kernel.Make[float64](c, out.Len())
	if err != nil {
		return err
	}
	sampler := newBoundedSampler(c, g, out.DType())
	for set := range sets {
		if err := fill(sampler, values, set); err != nil {
			return err
		}
	}
	store(out, values)
	return nil
}
