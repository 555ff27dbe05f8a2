package nn

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func biasOps[T tensor.Number](T) []kernel.Op {
	return []kernel.Op{
		{Name: "BiasAdd", Shape: biasAddShape, New: byFormat(addToRows[T], addToPlanes[T])},
		{Name: "BiasAddV1", Shape: biasAddShape, Run: addToRows[T]},
		{Name: "BiasAddGrad", Shape: biasGradShape, New: byFormat(sumRows[T], sumPlanes[T])},
	}
}

// byFormat chooses between the kernels for channels that come last and first.
func byFormat(last, first kernel.Kernel) func(*kernel.Node) (kernel.Kernel, error) {
	return func(n *kernel.Node) (kernel.Kernel, error) {
		if channelsFirst(n) {
			return first, nil
		}
		return last, nil
	}
}

func channelAxis(n *kernel.Node, rank int) int {
	if channelsFirst(n) {
		return 1
	}
	return rank - 1
}

func biasAddShape(s *kernel.Shapes) {
	bias := s.Rank(1, 1)
	if dims, ok := s.MinRank(0, 2); ok {
		dims, axis := dims.Clone(), channelAxis(s.Node, len(dims))
		dims[axis] = s.Merge("the numbers of channels and of biases", dims[axis], bias[0])
		s.Set(0, dims...)
	}
}

func biasGradShape(s *kernel.Shapes) {
	s.Set(0, tensor.Unknown)
	if dims, ok := s.MinRank(0, 2); ok {
		s.Set(0, dims[channelAxis(s.Node, len(dims))])
	}
}

type rowBias[T tensor.Number] struct{ dst, x, bias []T }

func (b rowBias[T]) run(lo, hi int) {
	mulAddRows(b.dst[lo*len(b.bias):hi*len(b.bias)], b.x[lo*len(b.bias):], nil, b.bias)
}

func addToRows[T tensor.Number](c *kernel.Context) error {
	if out, bias := kernel.Out[T](c, 0), kernel.In[T](c, 1); len(out) > 0 {
		spread(c.Team, len(out)/len(bias), len(bias), rowBias[T]{out, kernel.In[T](c, 0), bias})
	}
	return nil
}

type planeBias[T tensor.Number] struct {
	dst, x, bias []T
	size         int
}

func (b planeBias[T]) run(lo, hi int) {
	for plane := lo; plane < hi; plane++ {
		addScalar(b.dst[plane*b.size:][:b.size], b.x[plane*b.size:], b.bias[plane%len(b.bias)])
	}
}

func addToPlanes[T tensor.Number](c *kernel.Context) error {
	if out, size := kernel.Out[T](c, 0), c.In(0).Shape()[2:].Len(); len(out) > 0 {
		spread(c.Team, len(out)/size, size, planeBias[T]{out, kernel.In[T](c, 0), kernel.In[T](c, 1), size})
	}
	return nil
}

func sumRows[T tensor.Number](c *kernel.Context) error {
	switch out, x := kernel.Out[T](c, 0), kernel.In[T](c, 0); {
	case len(out) == 0:
	case len(x) < smallWork:
		columnSums(out, x)
	default:
		sumBlocks(c.Team, out, len(x), func(room []T, at int) []T { return x[at:][:len(room)] })
	}
	return nil
}

func sumPlanes[T tensor.Number](c *kernel.Context) error {
	out, x, size := kernel.Zeros[T](c, 0), kernel.In[T](c, 0), c.In(0).Shape()[2:].Len()
	for plane := 0; plane*size < len(x); plane++ {
		out[plane%len(out)] += sum(x[plane*size:][:size])
	}
	return nil
}
