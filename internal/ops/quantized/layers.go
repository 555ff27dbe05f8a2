package quantized

import (
	"math"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/ops/window"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// These ops choose among codes or move them, and keep the type.
func layerOps() []kernel.Op {
	return []kernel.Op{
		{Name: "QuantizedRelu", Shape: withBounds(1, reluShape), Run: relu},
		{Name: "QuantizedRelu6", Shape: withBounds(1, reluShape), Run: relu},
		{Name: "QuantizedReluX", Shape: withBounds(1, reluShape), Run: relu},
		{Name: "QuantizedMaxPool", Shape: withBounds(1, poolShape), Run: pool},
		{Name: "QuantizedAvgPool", Shape: withBounds(1, poolShape), Run: pool},
		{Name: "QuantizedReshape", Shape: withBounds(2, reshapeShape), Run: reshape},
		{Name: "QuantizedConcat", Shape: concatShape, Run: concat},
		{Name: "QuantizedConcatV2", Shape: concatShape, Run: concat},
	}
}

func reluShape(s *kernel.Shapes) {
	if s.InTypes[0] != s.OutTypes[0] {
		s.Fail("out_type %v must be the input's type, %v", s.OutTypes[0], s.InTypes[0])
	}
	kernel.Unchanged(s)
}

func relu(c *kernel.Context) error {
	g, codes := gridOf(c, 0, len(c.Inputs)-2), codesOf(c.In(0))
	least, greatest := g.code(0), int32(math.MaxInt32)
	switch c.Op {
	case "QuantizedRelu6":
		greatest = g.code(6)
	case "QuantizedReluX":
		greatest = g.code(kernel.In[float32](c, 1)[0])
	}
	for i, code := range codes {
		codes[i] = min(max(code, least), greatest)
	}
	store(c.Out(0), codes)
	g.publish(c)
	return nil
}

func poolShape(s *kernel.Shapes) {
	if f, err := window.PlaceSized(s.Node, s.Rank(0, 4), "ksize"); s.Check(err) {
		s.Set(0, f.OutShape(f.Channels)...)
	}
}

func pool(c *kernel.Context) error {
	f, err := window.PlaceSized(c.Node, c.In(0).Shape(), "ksize")
	if err != nil {
		return err
	}
	x, out, mean := codesOf(c.In(0)), make([]int32, c.OutShape(0).Len()), c.Op == "QuantizedAvgPool"
	var pixels []int
	for at := 0; at < len(out) && !c.Team.Cancelled(); at += f.Channels {
		pixels = f.AppendPixels(pixels[:0], at/f.Channels)
		for channel := range f.Channels {
			sum, greatest := int64(0), int32(math.MinInt32)
			for _, pixel := range pixels {
				code := x[pixel*f.Channels+channel]
				sum, greatest = sum+int64(code), max(greatest, code)
			}
			if out[at+channel] = greatest; mean {
				out[at+channel] = int32(sum / int64(len(pixels)))
			}
		}
	}
	store(c.Out(0), out)
	gridOf(c, 0, 1).publish(c)
	return nil
}

func reshapeShape(s *kernel.Shapes) {
	rank := s.Rank(1, 1)[0]
	dims, known := s.Ints(1)
	if !known {
		if rank >= 0 && rank <= tensor.MaxRank {
			s.Set(0, tensor.UnknownDims(rank)...)
		}
		return
	}
	given, free, count := slices.Clone(dims), slices.Index(dims, -1), tensor.Unknown
	if input := s.Partial(0); input.Known() {
		count = input.Dims.Len()
	}
	if free >= 0 {
		given[free] = 1
	}
	size := tensor.MulDims(given...)
	if free >= 0 && size > 0 && count >= 0 {
		dims[free] = count / size
	}
	if size < 0 || count >= 0 && tensor.MulDims(dims...) != count {
		s.Fail("a tensor of shape %v cannot take the shape %v", s.Partial(0), dims)
	}
	s.Set(0, dims...)
}

func reshape(c *kernel.Context) error {
	c.Set(0, c.In(0).Reshape(c.OutShape(0)...))
	gridOf(c, 0, 2).publish(c)
	return nil
}

// concatInputs returns the positions of the axis and of the values, which the minima and then the maxima follow.
func concatInputs(n *kernel.Node) (axis, first, count int) {
	first, end := n.InputRange("values")
	if first == 0 {
		axis = end
	}
	return axis, first, end - first
}

func concatShape(s *kernel.Shapes) {
	axisInput, first, count := concatInputs(s.Node)
	if dtype := s.OutTypes[0]; !dtype.IsQuantized() {
		s.Fail("the values must have a quantized type, not %v", dtype)
	}
	s.Scalars(axisInput)
	withBounds(count+1, kernel.UnknownOutputs)(s)
	axis, known := s.Int(axisInput)
	dims, ranked := s.In(first)
	if !known || !ranked {
		return
	}
	axis, ok := s.Axis(axis, len(dims))
	if !ok {
		return
	}
	dims, total := dims.Clone(), 0
	for i := range count {
		dims[axis] = tensor.Unknown
		dims = s.Want(first+i, dims...).Clone()
		total = tensor.AddDims(total, dims[axis])
	}
	dims[axis] = total
	s.Set(0, dims...)
}

func concat(c *kernel.Context) error {
	axisInput, first, count := concatInputs(c.Node)
	grids, to := make([]grid, count), grid{0, -math.MaxFloat32, c.OutTypes[0]}
	for i := range grids {
		grids[i] = grid{kernel.In[float32](c, 1+count+i)[0], kernel.In[float32](c, 1+2*count+i)[0], to.dtype}
		to.min, to.max = min(to.min, grids[i].min), max(to.max, grids[i].max)
	}
	if to.dtype.Storage().IsSigned() {
		to.max = max(-to.min, to.max)
		to.min = -to.max
	}
	parts := slices.Clone(c.Inputs[first : first+count])
	for i, part := range parts {
		if grids[i] != to {
			parts[i] = tensor.Zeros(to.dtype, part.Shape())
			store(parts[i], grids[i].recode(codesOf(part), to))
		}
	}
	out, err := c.Alloc(0, c.OutShape(0)...)
	if err == nil && out.Len() > 0 {
		layout.Join(c.Team, out, parts, out.Shape()[:(c.Int(axisInput)+out.Rank())%out.Rank()].Len())
	}
	to.publish(c)
	return err
}
