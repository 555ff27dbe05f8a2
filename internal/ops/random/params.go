package random

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/philox"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// doubles returns the elements of a tensor of floats, or of 32- or 64-bit integers.
func doubles(t *tensor.Tensor) []float64 {
	switch t = tensor.Widen(t); t.DType() {
	case tensor.Float64:
		return tensor.Data[float64](t)
	case tensor.Float32:
		return convert(make([]float64, t.Len()), tensor.Data[float32](t))
	}
	return convert(make([]float64, t.Len()), tensor.Ints(t))
}

// store is the inverse of doubles.
func store(out *tensor.Tensor, values []float64) {
	switch out.DType() {
	case tensor.Float64:
		copy(tensor.Data[float64](out), values)
	case tensor.Float32:
		convert(tensor.Data[float32](out), values)
	case tensor.Int32:
		convert(tensor.Data[int32](out), values)
	case tensor.Int64:
		convert(tensor.Data[int64](out), values)
	default:
		tensor.Narrow(out, convert(make([]float32, len(values)), values))
	}
}

func convert[To, From tensor.Real | int](dst []To, src []From) []To {
	for i, v := range src {
		dst[i] = To(v)
	}
	return dst
}

// rounding returns the function that rounds to a floating type. Where TensorFlow
// computes in the parameters' type, rounding decides which draws it accepts.
func rounding(dtype tensor.DType) func(float64) float64 {
	switch dtype {
	case tensor.Float32:
		return func(x float64) float64 { return float64(float32(x)) }
	case tensor.Float16:
		return func(x float64) float64 { return float64(tensor.ToHalf(float32(x)).Float32()) }
	case tensor.BFloat16:
		return func(x float64) float64 { return float64(tensor.ToBHalf(float32(x)).Float32()) }
	}
	return func(x float64) float64 { return x }
}

func highest(dtype tensor.DType) float64 {
	switch dtype {
	case tensor.Float16:
		return 65504
	case tensor.Float32:
		return math.MaxFloat32
	case tensor.Int32:
		return math.MaxInt32
	case tensor.Int64:
		return math.MaxInt64
	}
	return math.MaxFloat64
}

// broadcastParams returns the distribution's inputs, each spread to the shape of them all.
// The output, which is not empty, ends with that shape.
func broadcastParams(c *kernel.Context, from source) [][]float64 {
	inputs := c.Inputs[from.params:]
	var shape tensor.Shape
	for _, input := range inputs {
		shape, _ = kernel.Broadcast(shape, input.Shape())
	}
	params := make([][]float64, len(inputs))
	for p, input := range inputs {
		values := doubles(input)
		params[p] = make([]float64, shape.Len())
		for i := range params[p] {
			offset, stride, rest := 0, 1, i
			for back := 1; back <= input.Rank(); back++ {
				offset += rest % input.Dim(-back) * stride
				stride, rest = stride*input.Dim(-back), rest/shape[len(shape)-back]
			}
			params[p][i] = values[offset]
		}
	}
	return params
}

// variates hands out doubles as TensorFlow's rejection samplers take them:
// two to a block, the second first, with the two kinds sharing one stream.
type variates struct {
	stream            philox.Generator
	uniforms, normals pending
}

type pending struct {
	value float64
	held  bool
}

func (p *pending) next(g *philox.Generator, pair func(philox.Block) (float64, float64)) (value float64) {
	if p.held = !p.held; !p.held {
		return p.value
	}
	p.value, value = pair(g.Next())
	return value
}

func (v *variates) uniform() float64 { return v.uniforms.next(&v.stream, uniformPair) }

func (v *variates) normal() float64 { return v.normals.next(&v.stream, normalPair) }

// variate draws for one set of parameters, from the position that belongs to draw number n.
type variate func(g philox.Generator, n uint64, params [][]float64, set int) float64

// drawEach fills the output, whose rows hold a draw for each set of parameters.
// Draws are numbered down the columns. reserved gives the outputs' worth of stream to set aside.
func drawEach(c *kernel.Context, from source, reserved func(sets, rows uint64) uint64, draw variate) error {
	out := c.Out(0)
	if out.Len() == 0 {
		return nil
	}
	params := broadcastParams(c, from)
	sets := len(params[0])
	rows := out.Len() / sets
	g, err := from.reserve(c, reserved(uint64(sets), uint64(rows))*blocksPerOutput)
	if err != nil {
		return err
	}
	values, err := kernel.Make[float64](c, out.Len())
	if err != nil {
		return err
	}
	c.Team.For(len(values), 2*normalCost, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			values[i] = draw(g, uint64(i%sets*rows+i/sets), params, i%sets)
		}
	})
	store(out, values)
	return nil
}

func oneEach(sets, rows uint64) uint64 { return sets * rows }
