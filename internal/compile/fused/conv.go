package fused

import (
	"fmt"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/window"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// ConvKind says which convolution a Conv is.
type ConvKind uint8

// The convolutions.
const (
	Forward    ConvKind = iota
	Depthwise           // has a second output, for Means
	Transposed          // input 1 is the output's shape
)

// Conv convolves NHWC images with a constant filter.
type Conv struct {
	Finish
	Kind    ConvKind
	Weights *kernel.Constant
	Window  window.Spec
	// Channels is those of the input.
	Channels int
	// Hint is the likely batch, height and width of the input, with zero for unknown.
	Hint [3]int
	// Scaled says that the image is first multiplied by input 1, which has a value per image and channel.
	Scaled bool
	// Means says that output 1 is the mean of output 0 over each image.
	Means bool
}

// OutChannels returns the channels of the output.
func (v *Conv) OutChannels() int {
	switch filter := v.Weights.Shape; v.Kind {
	case Depthwise:
		return filter[2] * filter[3]
	case Transposed:
		return filter[2]
	default:
		return filter[3]
	}
}

// Pointwise reports whether each output pixel depends on the same input pixel alone.
func (v *Conv) Pointwise() bool {
	w, filter := v.Window, v.Weights.Shape
	return v.Kind == Forward && filter[0] == 1 && filter[1] == 1 && filter[2] == v.Channels &&
		w.Strides[0] == 1 && w.Strides[1] == 1 && w.Before == [3]int{} && w.After == [3]int{}
}

func (v *Conv) outShape(s *kernel.Shapes, in tensor.Shape) tensor.Shape {
	frame, err := v.Window.Frame(in, v.Weights.Shape)
	if !s.Check(err) {
		return tensor.UnknownDims(4)
	}
	out := frame.OutShape(v.OutChannels())
	if in.Known() && !out.Known() {
		s.Fail("the output for an input of shape %v is too large", in)
	}
	return out
}

// Shape implements ir.Fused.
func (v *Conv) Shape(s *kernel.Shapes) {
	in := s.Want(0, tensor.Unknown, tensor.Unknown, tensor.Unknown, v.Channels)
	var out tensor.Shape
	if v.Kind == Transposed {
		out = v.transposedShape(s, in)
	} else {
		out = v.outShape(s, in)
	}
	v.checkResidual(s, out)
	s.Set(0, out...)
	if v.Scaled {
		s.Want(1, in[0], 1, 1, v.Channels)
	}
	v.meansShape(s, out)
}

func (v *Conv) meansShape(s *kernel.Shapes, out tensor.Shape) {
	if v.Means {
		s.Set(1, out[0], out[3])
	} else if len(s.OutTypes) > 1 {
		s.Set(1, 0)
	}
}

func (v *Conv) transposedShape(s *kernel.Shapes, in tensor.Shape) tensor.Shape {
	s.Want(1, 4)
	out, ranked := s.AsShape(1)
	if !ranked || len(out) != 4 {
		out = tensor.UnknownDims(4)
	}
	out[0], out[3] = s.Merge("the batch sizes", in[0], out[0]), s.Merge("the output channels", v.OutChannels(), out[3])
	if forward := v.outShape(s, out); !forward[:3].Compatible(in[:3]) {
		s.Fail("an output of shape %v needs an input of size %v, not %v", out, forward[:3], in[:3])
	}
	return out
}

func (v *Conv) cpuWindow() cpu.Window {
	w, filter := v.Window, v.Weights.Shape
	return cpu.Window{
		KH: filter[0], KW: filter[1], StrideH: w.Strides[0], StrideW: w.Strides[1], DilationH: w.Dilations[0], DilationW: w.Dilations[1],
	}
}

// geometry places the window on a shape that the rule has accepted.
func (v *Conv) geometry(image tensor.Shape) cpu.Geometry {
	frame, _ := v.Window.Frame(image, v.Weights.Shape)
	return frame.Geometry()
}

// filterKey leaves out the hint: a packed filter serves every size, and a second would double the memory.
type filterKey struct {
	kind     ConvKind
	window   cpu.Window
	channels int
	scale    string
}

func (v *Conv) key() filterKey { return filterKey{v.Kind, v.cpuWindow(), v.Channels, v.scaleKey()} }

func (v *Conv) packForward() (*cpu.Filter, error) {
	return pack(v.Weights, v.key(), func(values []float32) *cpu.Filter {
		return cpu.PackFilter(nil, values, cpu.FilterSpec{
			Window: v.cpuWindow(), In: v.Channels, Out: v.OutChannels(), Groups: v.Channels / v.Weights.Shape[2],
			HintN: v.Hint[0], HintH: v.Hint[1], HintW: v.Hint[2],
		}, v.Scale)
	})
}

func (v *Conv) packDepthwise() (*cpu.DepthwiseFilter, error) {
	return pack(v.Weights, v.key(), func(values []float32) *cpu.DepthwiseFilter {
		return cpu.PackDepthwise(values, v.cpuWindow(), v.Channels, v.Weights.Shape[3], v.Scale)
	})
}

// Prepare implements ir.Fused.
func (v *Conv) Prepare() (kernel.Impl, error) {
	switch v.Kind {
	case Depthwise:
		return (&Block{Depthwise: v}).Prepare()
	case Transposed:
		return v.prepareTransposed()
	}
	filter, err := v.packForward()
	return kernel.Impl{Run: func(c *kernel.Context) error {
		in, out, ep := kernel.In[float32](c, 0), kernel.Out[float32](c, 0), v.epilogue(c)
		if len(out) == 0 {
			return nil
		}
		g := v.geometry(c.In(0).Shape())
		switch err := c.AdmitScratch(filter.Scratch(c.Team, g)); {
		case err != nil:
			return err
		case v.Scaled:
			cpu.Conv2DScaled(c.Team, filter, in, kernel.In[float32](c, 1), g, out, &ep)
		default:
			cpu.Conv2D(c.Team, filter, in, g, out, &ep)
		}
		return nil
	}}, err
}

func (v *Conv) prepareTransposed() (kernel.Impl, error) {
	filter, err := pack(v.Weights, v.key(), func(values []float32) *cpu.TransposedFilter {
		return cpu.PackTransposed(nil, values, v.cpuWindow(), v.Channels, v.OutChannels(), v.Scale)
	})
	return kernel.Impl{Run: func(c *kernel.Context) error {
		if out, ep := kernel.Out[float32](c, 0), v.epilogue(c); len(out) > 0 {
			g := v.geometry(c.OutShape(0))
			if err := c.AdmitScratch(cpu.TransposedScratch(v.cpuWindow(), g, v.Channels)); err != nil {
				return err
			}
			cpu.ConvTranspose(c.Team, filter, kernel.In[float32](c, 0), g, out, &ep)
		}
		return nil
	}}, err
}

// Flops implements ir.Fused. It counts the direct algorithm, whichever runs.
func (v *Conv) Flops(in, out []tensor.Shape) float64 {
	if v.Kind == Transposed {
		return v.flopsOver(in[0])
	}
	return v.flopsOver(out[0])
}

func (v *Conv) flopsOver(image tensor.Shape) float64 { return flops(image[:3], v.Weights.Shape.Len()) }

func (v *Conv) String() string {
	filter := v.Weights.Shape
	text := fmt.Sprintf("%dx%d", filter[0], filter[1])
	if stride := max(v.Window.Strides[0], v.Window.Strides[1]); stride > 1 {
		text += fmt.Sprintf("/%d", stride)
	}
	if text += fmt.Sprintf(" %d>%d", v.Channels, v.OutChannels()); v.Scaled {
		text += " scaled"
	}
	if text += v.Finish.String(); v.Means {
		text += " +means"
	}
	return text
}
