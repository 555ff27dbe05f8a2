package nn

import (
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/window"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// poolRole says which of a pool's two shapes a tensor has.
type poolRole uint8

const (
	whole  poolRole = iota // the shape of the pool's input
	pooled                 // the shape of its output
)

// poolForm is what sets one pooling op apart from the others. Input 0 is the pool's input,
// or only its sizes. An op with two inputs more than the form lists takes ksize and strides from them.
type poolForm struct {
	rank   int
	others []poolRole // inputs 1 and up
	result poolRole
}

// poolSpec is a pool's window.
type poolSpec struct {
	window.Spec
	sizes [window.MaxRank]int
	depth int // if above 1, the window lies across so many channels, and one pixel
}

// pooling is one run of a pooling op. The channels of its tensors come last, and its result is not empty.
type pooling struct {
	window.Frame
	c   *kernel.Context
	in  [3]*tensor.Tensor
	out *tensor.Tensor

	// A fractional pool has the edges of its cells, and no use for the frame's window.
	rowEdges, colEdges []int
	overlap            int
}

// pixelRoom holds the pixels under a window of the usual size on the stack.
type pixelRoom [64]int

// pixels returns, in the memory of room, the input pixels that an output pixel pools.
// Once the run is stopped a large window has none, which ends every kernel's work.
func (p *pooling) pixels(room []int, out int) []int {
	if cap(room) > len(pixelRoom{}) && p.c.Team.Cancelled() {
		return room[:0]
	}
	if p.rowEdges == nil {
		return p.AppendPixels(room[:0], out)
	}
	h, w := &p.Axes[1], &p.Axes[2]
	image, i, j, pixels := out/w.Out/h.Out, out/w.Out%h.Out, out%w.Out, room[:0]
	for y := p.rowEdges[i]; y < min(p.rowEdges[i+1]+p.overlap, h.In); y++ {
		for x := p.colEdges[j]; x < min(p.colEdges[j+1]+p.overlap, w.In); x++ {
			pixels = append(pixels, (image*h.In+y)*w.In+x)
		}
	}
	return pixels
}

// scratch estimates the floats that the general kernels take for a window's pixels and a pixel's channels.
func (p *pooling) scratch() int {
	const floatsPerPixel, floatsPerChannel = 6, 4
	pixels := 1
	for i := range p.Axes {
		pixels *= min(p.Axes[i].Size, p.Axes[i].In)
	}
	return (pixels*floatsPerPixel + p.Channels*floatsPerChannel) * min(p.Batch, p.c.Team.Threads())
}

// plain reports whether package cpu can do the pooling.
// It cannot be stopped within a row of the output, so one must not take long.
func (p *pooling) plain() bool {
	const quickRow = 1 << 28
	row := tensor.MulDims(p.Axes[2].Out, p.Axes[1].Size, p.Axes[2].Size, p.Channels)
	return 0 <= row && row <= max(quickRow, p.in[0].Len()) && p.out.DType() == tensor.Float32 && p.rowEdges == nil && p.Axes[0].In == 1 && p.Axes[0].Size == 1 &&
		p.Axes[1].Size <= 2*p.Axes[1].In+1 && p.Axes[2].Size <= 2*p.Axes[2].In+1
}

// imageJob is a pooling kernel's work on a range of images.
type imageJob struct {
	pooling
	work func(p pooling, lo, hi int)
}

func (j imageJob) run(lo, hi int) { j.work(j.pooling, lo, hi) }

// byImage makes a kernel of work on the images [lo, hi) of the batch.
func byImage(work func(p pooling, lo, hi int)) func(pooling) error {
	return func(p pooling) error {
		spread(p.c.Team, p.Batch, 2*p.InPixels()*p.Channels, imageJob{p, work})
		return nil
	}
}

// imagesOf returns the elements of the images [lo, hi) of a batch.
func imagesOf[T tensor.Real](t *tensor.Tensor, batch, lo, hi int) []T {
	size := t.Len() / batch
	return tensor.Data[T](t)[lo*size : hi*size]
}

func (f poolForm) op(name string, run func(pooling) error) kernel.Op {
	return kernel.Op{Name: name, Shape: f.shape, New: func(n *kernel.Node) (kernel.Kernel, error) {
		if n.Attr.Has("TInput") && n.InTypes[0] != n.OutTypes[0] {
			return nil, status.Invalidf("op %s has no kernel for TInput=%v with T=%v", n.Op, n.InTypes[0], n.OutTypes[0])
		}
		if !n.Attr.Has("ksize") {
			return func(c *kernel.Context) error {
				spec, err := f.parse(c.Node, c.Ints(len(f.others)+1), c.Ints(len(f.others)+2))
				if err != nil {
					return err
				}
				return f.execute(c, &spec, run)
			}, nil
		}
		spec, err := f.parse(n, n.Attr.Ints("ksize"), n.Attr.Ints("strides"))
		return func(c *kernel.Context) error { return f.execute(c, &spec, run) }, err
	}}
}

func (f poolForm) parse(n *kernel.Node, ksize, strides []int) (p poolSpec, err error) {
	if p.Spec, err = window.ParsePadding(n, f.rank); err != nil {
		return p, err
	}
	if channel := p.ChannelAxis(); f.result == pooled && f.others == nil && strings.HasPrefix(n.Op, "Max") && len(ksize) == 4 && len(strides) == 4 &&
		ksize[channel] > 1 && slices.Min(ksize) > 0 && slices.Min(strides) > 0 {
		if p.depth = ksize[channel]; tensor.MulDims(ksize...) != p.depth || strides[channel] != p.depth ||
			strides[0] != 1 || p.Padding == window.Explicit {
			return p, status.Errorf(status.Unimplemented,
				"a window across channels must cover one pixel, unpadded, and step by its size, but has ksize %v and strides %v", ksize, strides)
		}
		if p.sizes = [...]int{1, 1, 1}; n.Op == "MaxPoolWithArgmax" {
			p.depth = 0 // TensorFlow accepts the window here, and ignores it
		}
		return p, nil
	}
	if p.sizes, err = p.Spatial("ksize", ksize); err != nil {
		return p, err
	}
	for i, size := range p.sizes[:f.rank] {
		if pad := max(p.Before[i], p.After[i]); pad >= size {
			return p, status.Invalidf("padding of %d must be less than the window's size of %d", pad, size)
		}
	}
	p.Strides, err = p.Spatial("strides", strides)
	return p, err
}

func (f poolForm) shape(s *kernel.Shapes) {
	shapes := [...]tensor.Shape{whole: givenShape(s, 0, f.rank+2), pooled: f.pooledShape(s)}
	if shapes[whole].Known() && shapes[whole].Len() < 0 {
		s.Fail("shape %v has too many elements", shapes[whole])
	}
	for i, role := range f.others {
		s.Want(i+1, shapes[role]...)
	}
	for i := range s.OutTypes {
		s.Set(i, shapes[f.result]...)
	}
}

func (f poolForm) pooledShape(s *kernel.Shapes) tensor.Shape {
	input, unknown := givenShape(s, 0, f.rank+2), tensor.UnknownDims(f.rank+2)
	ksize, strides := s.Attr.Ints("ksize"), s.Attr.Ints("strides")
	if at := len(f.others) + 1; !s.Attr.Has("ksize") {
		s.Want(at, 4)
		s.Want(at+1, 4)
		var known, alsoKnown bool
		ksize, known = s.Ints(at)
		if strides, alsoKnown = s.Ints(at + 1); !known || !alsoKnown {
			return unknown
		}
	}
	spec, err := f.parse(s.Node, ksize, strides)
	if !s.Check(err) {
		return unknown
	}
	frame, err := spec.Frame(input, spec.sizes[:])
	switch {
	case !s.Check(err):
		return unknown
	case spec.depth <= 1:
		return frame.OutShape(frame.Channels)
	case frame.Channels < 0:
		return frame.OutShape(tensor.Unknown)
	case frame.Channels%spec.depth != 0:
		s.Check(status.Errorf(status.Unimplemented, "a window across %d channels must divide the input's %d", spec.depth, frame.Channels))
	}
	return frame.OutShape(frame.Channels / spec.depth)
}

func (f poolForm) execute(c *kernel.Context, spec *poolSpec, run func(pooling) error) (err error) {
	p, input := pooling{c: c, out: c.Out(0)}, c.In(0).Shape()
	for i := 1; i < len(c.Outputs); i++ {
		c.Out(i)
	}
	if p.out.Len() == 0 {
		return nil
	}
	if f.result == whole {
		input = p.out.Shape()
	}
	for i, t := range c.Inputs[:len(f.others)+1] {
		p.in[i] = channelsLast(t, spec.ChannelsFirst && t.Rank() > 1, f.rank)
	}
	if p.Frame, err = spec.Frame(input, spec.sizes[:]); err != nil {
		return err
	}
	if spec.depth > 1 { // each window is an image of its own
		point := window.Axis{In: 1, Out: 1, Size: 1, Stride: 1, Dilation: 1}
		p.Batch, p.Channels, p.Axes = p.out.Len(), 1, [...]window.Axis{point, point, point}
		p.Axes[2].In, p.Axes[2].Size = spec.depth, spec.depth
	}
	if !p.plain() || f.others != nil || len(c.Outputs) > 1 {
		if err := c.AdmitScratch(p.scratch()); err != nil {
			return err
		}
	}
	err = run(p)
	restoreChannels(p.out, spec.ChannelsFirst, f.rank)
	return err
}
