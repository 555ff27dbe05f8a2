package nn

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/window"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// convPart names one of the three tensors of a convolution. An op computes one from the other
// two. A gradient op has all three as inputs, in this order, though it may get just the sizes of its own.
type convPart int

const (
	convInput convPart = iota
	convFilter
	convOutput
)

// convForm is what sets one convolution op apart from the others.
type convForm struct {
	rank      int // spatial; zero means that the strides tell
	result    convPart
	depthwise bool
}

// convSizes is the sizes of a convolution. The filter is [taps, Channels/groups, filters].
type convSizes struct {
	window.Frame
	filters, groups int
}

func convOps[T tensor.Real]() []kernel.Op {
	kernels := [...]convKernel{convInput: convInputGrad[T], convFilter: convFilterGrad[T], convOutput: convForward[T]}
	op := func(name string, form convForm) kernel.Op {
		return kernel.Op{Name: name, Shape: form.shape, New: form.bind(kernels[form.result])}
	}
	return []kernel.Op{
		op("Conv", convForm{0, convOutput, false}),
		op("Conv2D", convForm{2, convOutput, false}),
		op("Conv2DBackpropInput", convForm{2, convInput, false}),
		op("Conv2DBackpropInputV2", convForm{2, convInput, false}),
		op("Conv2DBackpropFilter", convForm{2, convFilter, false}),
		op("Conv2DBackpropFilterV2", convForm{2, convFilter, false}),
		op("Conv3D", convForm{3, convOutput, false}),
		op("Conv3DBackpropInput", convForm{3, convInput, false}),
		op("Conv3DBackpropInputV2", convForm{3, convInput, false}),
		op("Conv3DBackpropFilter", convForm{3, convFilter, false}),
		op("Conv3DBackpropFilterV2", convForm{3, convFilter, false}),
		op("DepthwiseConv2dNative", convForm{2, convOutput, true}),
		op("DepthwiseConv2dNativeBackpropInput", convForm{2, convInput, true}),
		op("DepthwiseConv2dNativeBackpropFilter", convForm{2, convFilter, true}),
	}
}

func (f convForm) parse(n *kernel.Node) (window.Spec, error) {
	rank := f.rank
	if rank == 0 {
		if rank = len(n.Attr.Ints("strides")) - 2; rank < 1 || rank > window.MaxRank {
			return window.Spec{}, status.Invalidf("strides must hold 3 to 5 values, but is %v", n.Attr.Ints("strides"))
		}
	}
	spec, err := window.Parse(n, rank)
	if err != nil && (f.depthwise || f.rank == 3 || f.result != convOutput) {
		// Only TensorFlow's plain convolutions call a step across the batch unimplemented.
		err = status.Invalidf("%w", err)
	}
	return spec, err
}

// sizes relates an input with one batch dimension to a filter. Any size may be unknown.
func (f convForm) sizes(spec *window.Spec, input, filter tensor.Shape) (convSizes, error) {
	frame, err := spec.Frame(input, filter)
	v := convSizes{Frame: frame, filters: filter[spec.Rank+1], groups: 1}
	depth := filter[spec.Rank]
	switch {
	case err != nil:
		return v, err
	case f.depthwise:
		v.groups, v.filters = depth, tensor.MulDims(depth, v.filters)
		if depth >= 0 && v.Channels >= 0 && depth != v.Channels || filter.Known() && filter.Len() < 0 {
			return v, status.Invalidf("an input with %d channels does not fit a depthwise filter of shape %v", v.Channels, filter.String())
		}
	case f.result == convOutput && slices.Contains(filter, 0):
		return v, status.Invalidf("the filter must not be empty, but has shape %v", filter.String())
	case depth >= 0 && v.Channels >= 0 && depth != v.Channels:
		if depth == 0 || v.Channels == 0 || v.Channels%depth != 0 {
			return v, status.Invalidf("the input's %d channels must be a multiple of the filter's %d", v.Channels, depth)
		}
		if v.groups = v.Channels / depth; v.filters > 0 && v.filters%v.groups != 0 {
			return v, status.Invalidf("the filter's %d output channels must be a multiple of the %d groups", v.filters, v.groups)
		}
	}
	return v, nil
}

func (f convForm) shape(s *kernel.Shapes) {
	spec, err := f.parse(s.Node)
	if !s.Check(err) {
		return
	}
	rank, batchRank := spec.Rank+2, 1
	if s.Attr.Has("batch_dims") {
		if batchRank = s.Attr.Int("batch_dims"); batchRank < 0 || batchRank > tensor.MaxRank {
			s.Fail("batch_dims is out of range at %d", batchRank)
			return
		}
	}
	filter := givenShape(s, int(convFilter), rank)
	var input tensor.Shape
	if s.Op == "Conv2DBackpropInput" {
		input = transposedInputShape(s, &spec, filter)
	} else {
		input = givenShape(s, int(convInput), rank+batchRank-1)
	}
	v, err := f.sizes(&spec, withOneBatch(input, rank), filter)
	if !s.Check(err) {
		return
	}
	if groups := s.Attr.Int("groups"); groups != v.groups && s.Attr.Has("groups") && v.Channels >= 0 && filter[spec.Rank] >= 0 {
		s.Fail("groups is %d, but the input and the filter make %d", groups, v.groups)
	}
	output := v.OutShape(v.filters)
	if f.result == convOutput {
		s.Set(0, slices.Concat(input[:batchRank], output[1:])...)
		return
	}
	if output = s.Want(int(convOutput), output...); input[0] == tensor.Unknown {
		input = slices.Concat(output[:1], input[1:])
	}
	s.Set(0, [...]tensor.Shape{convInput: input, convFilter: filter}[f.result]...)
}

// givenShape returns the shape of input i or, if that input is a list of sizes, those sizes.
func givenShape(s *kernel.Shapes, i, rank int) tensor.Shape {
	if attr := s.Def.InputArg[i].TypeAttr; attr == "T" || attr == "TInput" {
		return s.Rank(i, rank)
	}
	s.Want(i, rank)
	if dims, _ := s.AsShape(i); len(dims) == rank {
		return dims
	}
	return tensor.UnknownDims(rank)
}

// transposedInputShape is givenShape for Conv2DBackpropInput, which may be told only the height and the width.
func transposedInputShape(s *kernel.Shapes, spec *window.Spec, filter tensor.Shape) tensor.Shape {
	if s.Rank(0, 1)[0] != 2 {
		return givenShape(s, 0, 4)
	}
	return slices.Insert(slices.Concat(s.Rank(2, 4)[:1], givenShape(s, 0, 2)), spec.ChannelAxis(), filter[2])
}

// withOneBatch merges an input's leading dimensions so that it has the given rank.
func withOneBatch(input tensor.Shape, rank int) tensor.Shape {
	if len(input) == rank {
		return input
	}
	batchRank := len(input) - rank + 1
	return slices.Concat(tensor.Shape{input[:batchRank].Len()}, input[batchRank:])
}

// convKernel computes one of a convolution's tensors. None is empty, and their channels come last.
type convKernel func(c *kernel.Context, v convSizes, input, filter, output *tensor.Tensor)

func (f convForm) bind(run convKernel) func(*kernel.Node) (kernel.Kernel, error) {
	return func(n *kernel.Node) (kernel.Kernel, error) {
		spec, err := f.parse(n)
		return func(c *kernel.Context) error { return f.execute(c, &spec, run) }, err
	}
}

func (f convForm) execute(c *kernel.Context, spec *window.Spec, run convKernel) error {
	var parts [3]*tensor.Tensor
	copy(parts[:], c.Inputs)
	result := c.Out(0)
	parts[f.result] = result
	if parts[convInput].Len() == 0 || parts[convFilter].Len() == 0 || parts[convOutput].Len() == 0 {
		clear(result.Bytes())
		return nil
	}
	v, err := f.sizes(spec, withOneBatch(parts[convInput].Shape(), spec.Rank+2), parts[convFilter].Shape())
	if err != nil {
		return err
	}
	if err := c.AdmitScratch(v.scratch(c.Team, f.result, parts[convFilter])); err != nil {
		return err
	}
	for _, image := range [...]convPart{convInput, convOutput} {
		parts[image] = channelsLast(parts[image], spec.ChannelsFirst && image != f.result, spec.Rank)
	}
	run(c, v, parts[convInput], parts[convFilter], parts[convOutput])
	restoreChannels(result, spec.ChannelsFirst && f.result != convFilter, spec.Rank)
	return c.Interrupted()
}
