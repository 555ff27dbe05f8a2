package nn

import (
	"math"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/philox"
	"github.com/runnel-ml/runnel/internal/ops/window"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// A fractional pool cuts an image into cells of two neighbouring sizes, in a random order.
func fractionalOps[T tensor.Real]() []kernel.Op {
	return []kernel.Op{
		{Name: "FractionalMaxPool", Shape: fractionalShape, New: newFractional(maxPool[T]())},
		{Name: "FractionalAvgPool", Shape: fractionalShape, New: newFractional(avgPool[T]())},
		{Name: "FractionalMaxPoolGrad", Shape: fractionalGradShape, Run: fractionalGrad(byImage(routeToFirstMaxima[T]))},
		{Name: "FractionalAvgPoolGrad", Shape: fractionalGradShape, Run: fractionalGrad(spreadFractions[T])},
	}
}

func fractionalShape(s *kernel.Shapes) {
	ratios, dims := s.Attr.Floats("pooling_ratio"), s.Rank(0, 4).Clone()
	switch {
	case len(ratios) != 4 || !(slices.Min(ratios) >= 1):
		s.Fail("pooling_ratio must hold 4 values of at least 1, but is %v", ratios)
		return
	case ratios[0] != 1 || ratios[3] != 1:
		s.Check(status.Errorf(status.Unimplemented, "pooling_ratio must be 1 for the batch and the channels, but is %v", ratios))
	case !s.Attr.Bool("deterministic") && s.Attr.Int64("seed")|s.Attr.Int64("seed2") != 0:
		s.Fail("seed and seed2 must be 0 unless deterministic is set")
	}
	for axis, size := range dims {
		if size >= 0 && float32(size) < ratios[axis] {
			s.Fail("pooling_ratio %v exceeds the input's size of %d along axis %d", ratios, size, axis)
		}
		if axis == 1 || axis == 2 {
			if dims[axis] = tensor.Unknown; size > 0 {
				dims[axis] = min(int(float32(size)/ratios[axis]), size)
			}
			s.Set(axis, tensor.AddDims(dims[axis], 1))
		}
	}
	s.Set(0, dims...)
}

// cells returns a pooling between two shapes, that still lacks its edges.
func cells(c *kernel.Context, in, out tensor.Shape) pooling {
	p := pooling{c: c, out: c.Out(0), overlap: bit(c.Attr.Bool("overlapping"))}
	p.Batch, p.Channels = in[0], in[3]
	p.Axes = [...]window.Axis{{In: 1, Out: 1}, {In: in[1], Out: out[1]}, {In: in[2], Out: out[2]}}
	copy(p.in[:], c.Inputs)
	return p
}

func newFractional(run func(pooling) error) func(*kernel.Node) (kernel.Kernel, error) {
	return func(n *kernel.Node) (kernel.Kernel, error) {
		seeded, deterministic, pseudo := philox.Seeded(n), n.Attr.Bool("deterministic"), n.Attr.Bool("pseudo_random")
		return func(c *kernel.Context) error {
			stream := seeded
			if !deterministic {
				stream = philox.Seeded(n)
			}
			p := cells(c, c.In(0).Shape(), c.OutShape(0))
			p.rowEdges = drawEdges(&stream, p.Axes[1], pseudo)
			p.colEdges = drawEdges(&stream, p.Axes[2], pseudo)
			convert(kernel.Out[int64](c, 1), p.rowEdges)
			convert(kernel.Out[int64](c, 2), p.colEdges)
			return run(p)
		}, nil
	}
}

// drawEdges cuts an axis into cells, in one of the two ways of Graham's "Fractional Max-Pooling".
func drawEdges(stream *philox.Generator, a window.Axis, pseudo bool) []int {
	edges, least, sampler := make([]int, a.Out+1), a.In/a.Out, stream.Sampler()
	if pseudo {
		stream.Skip(1)
		// The phase is bounded so that the first and last cells have one of the two sizes too.
		ratio := float64(a.In) / float64(a.Out)
		phase := float64(sampler.Float64() * min(float64(least+2)/ratio-1, float64(a.In+1-least)/ratio-float64(a.Out-1)))
		for i := 1; i < a.Out; i++ {
			edges[i] = int(math.Ceil(ratio*(float64(i)+phase))) - 1
		}
		edges[a.Out] = a.In
		return edges
	}
	stream.Skip(uint64(a.Out+3) / 4)
	sizes := edges[1:]
	for i := range sizes {
		sizes[i] = least + bit(i < a.In%a.Out)
	}
	for i := range sizes {
		other := i + int(uint64(sampler.Uint32())%uint64(a.Out-i))
		sizes[i], sizes[other] = sizes[other], sizes[i]
		sizes[i] += edges[i]
	}
	return edges
}

// A gradient's last three inputs are the upstream gradient and the two lists of edges.
func fractionalGradShape(s *kernel.Shapes) {
	at, input := s.NumInputs()-3, givenShape(s, 0, 4)
	grad := s.Want(at, input[0], tensor.Unknown, tensor.Unknown, input[3])
	if s.Want(1, grad...); slices.Contains(input, 0) || slices.Contains(grad, 0) {
		s.Fail("the input and the gradient must not be empty, but have shapes %v and %v", input, grad)
	}
	if input.Known() && input.Len() < 0 {
		s.Fail("shape %v has too many elements", input)
	}
	for axis := 1; axis <= 2; axis++ {
		if edges := s.Rank(at+axis, 1)[0]; edges >= 0 && edges <= grad[axis] {
			s.Fail("%s has %d edges, too few for %d cells", s.InputName(at+axis), edges, grad[axis])
		}
	}
	s.Set(0, input...)
}

func fractionalGrad(run func(pooling) error) kernel.Kernel {
	return func(c *kernel.Context) error {
		at := len(c.Inputs) - 3
		p := cells(c, c.OutShape(0), c.In(at).Shape())
		p.rowEdges, p.colEdges = c.Ints(at+1), c.Ints(at+2)
		for _, edges := range [][]int{p.rowEdges, p.colEdges} {
			for i, edge := range edges {
				if edge < 0 {
					return status.Invalidf("a pooling sequence must not be negative, but holds %d", edge)
				}
				edges[i] = min(edge, p.out.Len())
			}
		}
		return run(p)
	}
}

// spreadFractions is spreadMeans by way of float64, since the elements may be integers.
func spreadFractions[T tensor.Real](p pooling) error {
	dx, dy := tensor.Data[T](p.out), tensor.Data[T](p.in[1])
	p.out, p.in[1] = tensor.Zeros(tensor.Float64, p.out.Shape()), tensor.Vector(convert(make([]float64, len(dy)), dy)...)
	spreadMeans[float64](p, 0, p.Batch)
	convert(dx, tensor.Data[float64](p.out))
	return nil
}
