package math

import (
	"math"
	"slices"
	"sort"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func rangeOps[T tensor.Real]() []kernel.Op {
	return []kernel.Op{
		{Name: "Range", By: "Tidx", Shape: rangeShape, Run: fillRange[T]},
		{Name: "Cross", Shape: crossShape, Run: cross[T]},
		{Name: "Bucketize", Shape: bucketizeShape, New: newBucketize[T]},
		{Name: "HistogramFixedWidth", Shape: histogramShape, Run: histogram},
	}
}

func rangeShape(s *kernel.Shapes) {
	s.Set(0, tensor.Unknown)
	var values [3]*tensor.Tensor
	for i := range values {
		if dims, _ := s.In(i); len(dims) > 0 { // old graphs give vectors of one element
			s.Want(i, 1)
		}
		values[i] = s.Value(i)
	}
	if s.Failed() || slices.Contains(values[:], nil) {
		return
	}
	var length float64
	if dtype := s.InTypes[0]; dtype.IsFloat() {
		start, limit, delta := rangeBounds[float64](s, values)
		round := func(x float64) float64 {
			if dtype == tensor.Float64 {
				return x
			}
			return float64(roundTo(dtype, float32(x)))
		}
		length = math.Ceil(math.Abs(round(round(limit-start) / delta)))
	} else if start, limit, delta := rangeBounds[int64](s, values); !s.Failed() && start != limit {
		span, step := uint64(limit-start), uint64(delta)
		if delta < 0 {
			span, step = -span, -step
		}
		length = float64((span-1)/step + 1)
	}
	if !(length < math.MaxInt) {
		s.Fail("a range cannot have %v elements", length)
		return
	}
	s.Set(0, int(length))
}

func rangeBounds[T int64 | float64](s *kernel.Shapes, values [3]*tensor.Tensor) (start, limit, delta T) {
	var bounds [3]T
	for i, value := range values {
		castInto(bounds[i:i+1], value, 0)
	}
	start, limit, delta = bounds[0], bounds[1], bounds[2]
	if ok := delta > 0 && start <= limit || delta < 0 && start >= limit; !ok {
		s.Fail("steps of %v do not lead from %v to %v", delta, start, limit)
	}
	return start, limit, delta
}

func fillRange[T tensor.Real](c *kernel.Context) error {
	start, delta, dst := kernel.In[T](c, 0)[0], kernel.In[T](c, 2)[0], kernel.Out[T](c, 0)
	for i := range dst {
		dst[i] = start + T(i)*delta
	}
	return nil
}

func linSpaceShape(s *kernel.Shapes) {
	s.Scalars(0, 1, 2)
	count := s.Size(2)
	if count == 0 {
		s.Fail("the number of values must be positive")
	}
	s.Set(0, count)
}

func linSpace[T tensor.Float](c *kernel.Context) error {
	start, stop, dst := kernel.In[T](c, 0)[0], kernel.In[T](c, 1)[0], kernel.Out[T](c, 0)
	step := (stop - start) / T(len(dst)-1)
	for i := range dst {
		dst[i] = start + step*T(i)
	}
	dst[len(dst)-1] = stop
	dst[0] = start
	return nil
}

func crossShape(s *kernel.Shapes) {
	sameShapes(s)
	if dims, ok := s.MinRank(0, 1); ok {
		s.Merge("the length of the vectors and three", dims[len(dims)-1], 3)
	}
}

func cross[T tensor.Real](c *kernel.Context) error {
	a, b, dst := kernel.In[T](c, 0), kernel.In[T](c, 1), kernel.Out[T](c, 0)
	for i := range dst {
		vector := i - i%3
		j, k := vector+(i+1)%3, vector+(i+2)%3
		dst[i] = a[j]*b[k] - a[k]*b[j]
	}
	return nil
}

func bucketizeShape(s *kernel.Shapes) {
	if boundaries := s.Attr.Floats("boundaries"); !slices.IsSorted(boundaries) {
		s.Fail("the boundaries %v are not sorted", boundaries)
	}
	kernel.Unchanged(s)
}

func newBucketize[T tensor.Real](n *kernel.Node) (kernel.Kernel, error) {
	boundaries, double := n.Attr.Floats("boundaries"), n.InTypes[0] == tensor.Float64
	return func(c *kernel.Context) error {
		dst := kernel.Out[int32](c, 0)
		for i, x := range kernel.In[T](c, 0) {
			value := float64(x)
			if !double { // integers are compared as float32
				value = float64(float32(x))
			}
			dst[i] = int32(sort.Search(len(boundaries), func(k int) bool { return value < float64(boundaries[k]) }))
		}
		return nil
	}, nil
}

func histogramShape(s *kernel.Shapes) {
	s.Want(1, 2)
	s.Scalars(2)
	bins := s.Size(2)
	if bins == 0 {
		s.Fail("the number of bins must be positive")
	}
	s.Set(0, bins)
}

func histogram(c *kernel.Context) error {
	bounds := tensor.Data[float64](castTo(tensor.Float64, c.In(1)))
	low, high := bounds[0], bounds[1]
	if !(low < high) {
		return status.Invalidf("the range of values [%v, %v] must not be empty", low, high)
	}
	out := c.Out(0)
	counts := make([]int64, out.Len())
	width, last := high/float64(len(counts))-low/float64(len(counts)), float64(len(counts)-1)
	for _, x := range tensor.Data[float64](castTo(tensor.Float64, c.In(0))) {
		bin := min((max(x, low)-low)/width, last)
		if !(bin >= 0) {
			return status.Invalidf("the value %v has no bin in the range [%v, %v]", x, low, high)
		}
		counts[int(bin)]++
	}
	castRange(out, tensor.Vector(counts...), 0, len(counts))
	return nil
}
