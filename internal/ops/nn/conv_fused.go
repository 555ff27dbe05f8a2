package nn

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/window"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// These ops resize an image bilinearly, if they have a size, then mirror it at its edges, then convolve it.
// Their last two inputs are the paddings and the filter.
func fusedConvOps[T tensor.Float]() []kernel.Op {
	return []kernel.Op{
		{Name: "FusedPadConv2D", Shape: fusedConvShape, Run: fusedConv[T]},
		{Name: "FusedResizeAndPadConv2D", Shape: fusedConvShape, Run: fusedConv[T]},
	}
}

func fusedConvSizes(n *kernel.Node, padded, filter tensor.Shape) (convSizes, error) {
	spec, err := window.Parse(n, 2)
	if err != nil {
		return convSizes{}, err
	}
	return convForm{rank: 2, result: convOutput}.sizes(&spec, padded, filter)
}

// mirrorGap is 1 if mirroring skips the edge itself, and otherwise 0.
func mirrorGap(n *kernel.Node) int { return bit(n.Attr.String("mode") == "REFLECT") }

func fusedConvShape(s *kernel.Shapes) {
	last := s.NumInputs() - 1
	image, filter := s.Rank(0, 4).Clone(), s.Rank(last, 4)
	if image.Len() == 0 {
		s.Fail("the input must not be empty, but has shape %v", image)
	}
	if last == 3 {
		if copy(image[1:], givenShape(s, 1, 2)); image[1] == 0 || image[2] == 0 {
			s.Fail("the size must be positive, but is %v", image[1:3])
		}
	}
	s.Want(last-1, 4, 2)
	pads, known := s.Ints(last - 1)
	if s.Failed() {
		return
	}
	for axis, size := range image {
		spatial := axis == 1 || axis == 2
		switch {
		case known && (min(pads[2*axis], pads[2*axis+1]) < 0 ||
			max(pads[2*axis], pads[2*axis+1]) > bit(spatial)*(size-mirrorGap(s.Node)) && size >= 0):
			s.Fail("paddings %v cannot mirror the height and width of an image of shape %v", pads, image)
		case known && spatial:
			image[axis] = tensor.AddDims(size, pads[2*axis], pads[2*axis+1])
		case spatial:
			image[axis] = tensor.Unknown
		}
	}
	s.Merge("the channels of the input and the filter", image[3], filter[2])
	if v, err := fusedConvSizes(s.Node, image, filter); s.Check(err) {
		s.Set(0, v.OutShape(v.filters)...)
	}
}

// blend is a position between two neighbours, at a fraction of the way from the first.
type blend struct {
	first, second int
	fraction      float32
}

// mirroredBlends traces each position along a resized and padded axis back to the input.
func mirroredBlends(n *kernel.Node, in, resized, before, padded int) []blend {
	scale, gap := float32(in)/float32(resized), mirrorGap(n)
	if n.Attr.Bool("resize_align_corners") && resized > 1 {
		scale = float32(in-1) / float32(resized-1)
	}
	blends := make([]blend, padded)
	for i := range blends {
		at := i - before
		if at < 0 {
			at = gap - at - 1
		} else if at >= resized {
			at = 2*resized - at - 1 - gap
		}
		position := float32(float32(at) * scale)
		first := min(int(position), in-1)
		blends[i] = blend{first, min(first+1, in-1), position - float32(first)}
	}
	return blends
}

func lerp[T tensor.Float](a, b T, fraction float32) T {
	if fraction == 0 {
		return a
	}
	return a + (b-a)*T(fraction)
}

func fusedConv[T tensor.Float](c *kernel.Context) error {
	last, in := len(c.Inputs)-1, c.In(0).Shape()
	pads, resized := c.Ints(last-1), []int(in[1:3])
	if last == 3 {
		resized = c.Ints(1)
	}
	shape := tensor.Shape{in[0], resized[0] + pads[2] + pads[3], resized[1] + pads[4] + pads[5], in[3]}
	padded, err := kernel.Make[T](c, shape...)
	if err != nil {
		return err
	}
	const floatsPerBlend = 6
	if err := c.AdmitScratch((shape[1] + shape[2]) * floatsPerBlend); err != nil {
		return err
	}
	rows, cols := mirroredBlends(c.Node, in[1], resized[0], pads[2], shape[1]), mirroredBlends(c.Node, in[2], resized[1], pads[4], shape[2])
	for pixel := range len(padded) / in[3] {
		image, y, x := pixel/len(cols)/len(rows), rows[pixel/len(cols)%len(rows)], cols[pixel%len(cols)]
		at := func(row, col int) []T { return kernel.In[T](c, 0)[((image*in[1]+row)*in[2]+col)*in[3]:] }
		a, b, d, e := at(y.first, x.first), at(y.first, x.second), at(y.second, x.first), at(y.second, x.second)
		for i := range in[3] {
			padded[pixel*in[3]+i] = lerp(lerp(a[i], b[i], x.fraction), lerp(d[i], e[i], x.fraction), y.fraction)
		}
	}
	v, err := fusedConvSizes(c.Node, shape, c.In(last).Shape())
	if out := c.Out(0); err == nil && out.Len() > 0 {
		if err := c.AdmitScratch(v.scratch(c.Team, convOutput, c.In(last))); err != nil {
			return err
		}
		convForward[T](c, v, tensor.Of(padded, shape...), c.In(last), out)
	}
	return err
}
