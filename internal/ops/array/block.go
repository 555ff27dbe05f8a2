package array

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func blockOps() []kernel.Op {
	ops := []kernel.Op{
		{Name: "DepthToSpace", Shape: depthToSpaceShape, Run: depthToSpace},
		{Name: "SpaceToDepth", Shape: spaceToDepthShape, Run: spaceToDepth},
	}
	for _, suffix := range []string{"", "ND"} {
		ops = append(ops,
			kernel.Op{Name: "SpaceToBatch" + suffix, Shape: spaceToBatchShape, Run: spaceToBatch},
			kernel.Op{Name: "BatchToSpace" + suffix, Shape: batchToSpaceShape, Run: batchToSpace})
	}
	return ops
}

func channelsFirst(n *kernel.Node) bool { return n.Attr.String("data_format") == "NCHW" }

// image returns a copy of input 0's dimensions, and the parts of it that are space and depth.
func image(s *kernel.Shapes) (dims, space tensor.Shape, depth *int) {
	if s.Attr.String("data_format") == "NCHW_VECT_C" {
		s.Fail("data_format NCHW_VECT_C is not supported on a CPU")
	}
	if dims = s.Rank(0, 4).Clone(); channelsFirst(s.Node) {
		return dims, dims[2:], &dims[1]
	}
	return dims, dims[1:3], &dims[3]
}

func depthToSpaceShape(s *kernel.Shapes) {
	block := s.Attr.Int("block_size")
	dims, space, depth := image(s)
	space[0], space[1] = product(s, space[0], block), product(s, space[1], block)
	*depth = quotient(s, "the depth", *depth, product(s, block, block))
	s.Set(0, dims...)
}

func spaceToDepthShape(s *kernel.Shapes) {
	block := s.Attr.Int("block_size")
	dims, space, depth := image(s)
	space[0], space[1] = quotient(s, "the height", space[0], block), quotient(s, "the width", space[1], block)
	*depth = product(s, *depth, product(s, block, block))
	s.Set(0, dims...)
}

func depthToSpace(c *kernel.Context) error {
	in, out, b := c.In(0), c.Out(0), c.Attr.Int("block_size")
	if d := in.Shape(); channelsFirst(c.Node) {
		layout.Transpose(c.Team, out, in, tensor.Shape{d[0], b, b, out.Dim(1), d[2], d[3]}, []int{0, 3, 4, 1, 5, 2})
	} else {
		layout.Transpose(c.Team, out, in, tensor.Shape{d[0] * d[1], d[2], b, b * out.Dim(3)}, []int{0, 2, 1, 3})
	}
	return nil
}

func spaceToDepth(c *kernel.Context) error {
	in, out, b := c.In(0), c.Out(0), c.Attr.Int("block_size")
	if d := out.Shape(); channelsFirst(c.Node) {
		layout.Transpose(c.Team, out, in, tensor.Shape{d[0], in.Dim(1), d[2], b, d[3], b}, []int{0, 3, 5, 1, 2, 4})
	} else {
		layout.Transpose(c.Team, out, in, tensor.Shape{d[0] * d[1], b, d[2], b * in.Dim(3)}, []int{0, 2, 1, 3})
	}
	return nil
}

// blocking is what a rule knows of a move between space and batch.
type blocking struct {
	dims    tensor.Shape // a copy of the input's
	block   tensor.Shape
	count   int   // the product of block
	margins []int // the padding or cropping before and after each blocked axis, or nil
}

func blockingOf(s *kernel.Shapes) (b blocking, ok bool) {
	last, rank := s.NumInputs()-1, 2
	if last == 1 { // the older ops, for images and square blocks
		size := s.Attr.Int("block_size")
		b.dims, b.block, ok = s.Rank(0, 4), tensor.Shape{size, size}, true
	} else {
		rank = s.Rank(1, 1)[0]
		b.block, ok = s.AsShape(1)
	}
	s.Want(last, rank, 2)
	if last > 1 {
		var ranked bool
		if b.dims, ranked = s.MinRank(0, 1+len(b.block)); !ranked {
			return b, false
		}
	}
	b.dims, b.count = b.dims.Clone(), b.block.Len()
	b.margins, _ = s.Ints(last)
	switch {
	case !ok:
		s.Set(0, tensor.UnknownDims(len(b.dims))...)
	case slices.Contains(b.block, 0) || b.block.Known() && b.count < 0:
		s.Fail("the block sizes %v must be positive, and their product must not overflow", b.block)
	case !tensor.Shape(b.margins).Known():
		s.Fail("%s must not be negative, but is %v", s.InputName(last), b.margins)
	}
	return b, ok && !s.Failed()
}

func (b blocking) margin(s *kernel.Shapes, axis int) int {
	if len(b.margins) <= 2*axis+1 {
		return tensor.Unknown
	}
	return sum(s, b.margins[2*axis], b.margins[2*axis+1])
}

func spaceToBatchShape(s *kernel.Shapes) {
	b, ok := blockingOf(s)
	if !ok {
		return
	}
	b.dims[0] = product(s, b.dims[0], b.count)
	for i, size := range b.block {
		b.dims[i+1] = quotient(s, "a padded dimension", sum(s, b.dims[i+1], b.margin(s, i)), size)
	}
	s.Set(0, b.dims...)
}

func batchToSpaceShape(s *kernel.Shapes) {
	b, ok := blockingOf(s)
	if !ok {
		return
	}
	b.dims[0] = quotient(s, "the batch size", b.dims[0], b.count)
	for i, size := range b.block {
		full, crop := product(s, b.dims[i+1], size), b.margin(s, i)
		switch {
		case crop != 0 && (full < 0 || crop < 0):
			b.dims[i+1] = tensor.Unknown
		case full >= 0 && crop > full:
			s.Fail("%d elements cannot be cropped from a dimension of size %d", crop, full)
		default:
			b.dims[i+1] = full - crop
		}
	}
	s.Set(0, b.dims...)
}

func spaceToBatch(c *kernel.Context) error {
	if c.OutShape(0).Len() == c.In(0).Len() {
		moveBlocks(c, c.Out(0), true)
	} else {
		moveBlocks(c, c.Zeros(0), true)
	}
	return nil
}

func batchToSpace(c *kernel.Context) error {
	moveBlocks(c, c.Out(0), false)
	return nil
}

// moveBlocks makes one strided copy for each position within a block.
func moveBlocks(c *kernel.Context, out *tensor.Tensor, toBatch bool) {
	in, margins := c.In(0), c.Ints(len(c.Inputs)-1)
	if in.Len() == 0 || out.Len() == 0 {
		return
	}
	batch, space := in, out
	if toBatch {
		batch, space = out, in
	}
	square := c.Attr.Int("block_size")
	block := []int{square, square}
	if len(c.Inputs) > 2 {
		block = c.Ints(1)
	}
	var stack [layout.StackRank]layout.Axis
	count := batch.Dim(0) / space.Dim(0)
	for position := range count {
		// The loops are built from space to batch.
		axes := layout.Box(stack[:0], space.Shape(), batch.Shape(), space.Shape())
		batchAt, spaceAt := position*(batch.Len()/count), 0
		for i, rest := len(block)-1, position; i >= 0; i, rest = i-1, rest/block[i] {
			a, size := &axes[i+1], block[i]
			skipped := (margins[2*i] - rest%size + size - 1) / size // blocks in which this position is margin
			first := skipped*size + rest%size - margins[2*i]
			batchAt, spaceAt = batchAt+skipped*a.Dst, spaceAt+first*a.Src
			a.Size, a.Src = (a.Size-first+size-1)/size, a.Src*size
		}
		if toBatch {
			layout.Copy(c.Team, out, batchAt, in, spaceAt, axes...)
			continue
		}
		for i, a := range axes {
			axes[i].Dst, axes[i].Src = a.Src, a.Dst
		}
		layout.Copy(c.Team, out, spaceAt, in, batchAt, axes...)
	}
}
