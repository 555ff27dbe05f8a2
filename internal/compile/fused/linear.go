package fused

import (
	"fmt"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Finish is what a product or a convolution does to each output as it stores it:
// act(output*Scale + Bias + residual). Scale and Bias are nil, or have a value per channel.
type Finish struct {
	Scale, Bias []float32
	// Residual says that the op's last input is added.
	Residual bool
	Act      cpu.Activation
}

// Then returns f followed by a multiplication and an addition, either of which may be nil.
// It fails if that cannot be put before the residual or the activation, or there is no memory for it.
func (f Finish) Then(scale, bias []float32) (Finish, bool) {
	if f.Act.Kind != cpu.ActNone || f.Residual && scale != nil || limits.Reserve(4*(2*len(scale)+len(bias))) != nil {
		return f, false
	}
	if scale != nil {
		if f.Scale = combine(f.Scale, scale, cpu.Mul); f.Bias != nil {
			f.Bias = combine(f.Bias, scale, cpu.Mul)
		}
	}
	if bias != nil {
		f.Bias = combine(f.Bias, bias, cpu.Add)
	}
	return f, true
}

func combine(old, other []float32, op func(dst, a, b []float32)) []float32 {
	combined := slices.Clone(other)
	if old != nil {
		op(combined, old, other)
	}
	return combined
}

func (f *Finish) checkResidual(s *kernel.Shapes, out tensor.Shape) {
	// A reshape may lie between, so the residual has the output's elements but not always its shape.
	if residual := s.Partial(s.NumInputs() - 1); f.Residual && residual.Known() && out.Known() && residual.Dims.Len() != out.Len() {
		s.Fail("shapes %v and %v are incompatible", out, residual)
	}
}

func (f *Finish) epilogue(c *kernel.Context) cpu.Epilogue {
	ep := cpu.Epilogue{Bias: f.Bias, Act: f.Act}
	if f.Residual {
		ep.Residual = kernel.In[float32](c, len(c.Inputs)-1)
	}
	return ep
}

// scaleKey tells apart the packed forms of one weight.
func (f *Finish) scaleKey() string { return string(tensor.Vector(f.Scale...).Bytes()) }

func (f Finish) String() string {
	var text strings.Builder
	for i, present := range []bool{f.Scale != nil, f.Bias != nil, f.Residual, f.Act.Kind != cpu.ActNone} {
		if present {
			text.WriteString(" +" + []string{"scale", "bias", "residual", ActivationName(f.Act)}[i])
		}
	}
	return text.String()
}

// ActivationName names an activation.
func ActivationName(act cpu.Activation) string {
	switch act {
	case cpu.Relu():
		return "relu"
	case cpu.Relu6():
		return "relu6"
	}
	return [...]string{"identity", "clamp", "leaky_relu", "sigmoid", "tanh", "swish", "hard_swish", "gelu", "gelu_tanh"}[act.Kind]
}

// pack returns the form of a weight that key names, shared by all plans. The stored form is not kept.
func pack[K comparable, P any](weights *kernel.Constant, key K, build func(values []float32) P) (P, error) {
	type keyForISA struct {
		key K
		isa string
	}
	return kernel.Derive(weights, keyForISA{key, cpu.ISA()}, func() (packed P, err error) {
		if err := limits.Reserve(tensor.MulDims(cpu.PackedFloats(weights.Shape)+weights.Shape.Len(), weights.DType.Size())); err != nil {
			return packed, err
		}
		err = weights.Use(func(value *tensor.Tensor) { packed = build(tensor.Data[float32](value)) })
		return packed, err
	})
}

// Dense multiplies the last axes of its input by a constant matrix.
type Dense struct {
	Finish
	Weights    *kernel.Constant
	Transposed bool
	// In is the axes that are summed over, and Out those that take their place.
	In, Out tensor.Shape
	// Rank is the rank that the input must have, or zero for any that leaves a row axis.
	Rank int
}

// Shape implements ir.Fused.
func (d *Dense) Shape(s *kernel.Shapes) {
	dims, ranked := s.MinRank(0, len(d.In)+1)
	if d.Rank > 0 {
		dims, ranked = s.Rank(0, d.Rank), true
	}
	if !ranked {
		return
	}
	rows := len(dims) - len(d.In)
	if !dims[rows:].Compatible(d.In) {
		s.Fail("an input of shape %v cannot be multiplied by weights of shape %v", dims, d.Weights.Shape)
	}
	out := slices.Concat(dims[:rows], d.Out)
	d.checkResidual(s, out)
	s.Set(0, out...)
}

// Prepare implements ir.Fused.
func (d *Dense) Prepare() (kernel.Impl, error) {
	type matrixKey struct {
		k          int
		transposed bool
		scale      string
	}
	k, n := d.In.Len(), d.Out.Len()
	matrix, err := pack(d.Weights, matrixKey{k, d.Transposed, d.scaleKey()}, func(values []float32) *cpu.Matrix {
		if d.Transposed {
			return cpu.PackMatrix(nil, values, k, n, k, true, d.Scale)
		}
		return cpu.PackMatrix(nil, values, k, n, n, false, d.Scale)
	})
	return kernel.Impl{Run: func(c *kernel.Context) error {
		x, ep := kernel.In[float32](c, 0), d.epilogue(c)
		cpu.Gemm(c.Team, len(x)/k, x, k, matrix, kernel.Out[float32](c, 0), n, &ep)
		return nil
	}}, err
}

// Flops implements ir.Fused.
func (d *Dense) Flops(_, out []tensor.Shape) float64 { return flops(out[0], d.In.Len()) }

func flops(out tensor.Shape, termsPerOutput int) float64 {
	return 2 * float64(out.Len()) * float64(termsPerOutput)
}

func (d *Dense) String() string { return fmt.Sprintf("%dx%d%v", d.In.Len(), d.Out.Len(), d.Finish) }
