package compile

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/fused"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const blockOp = "_ConvBlock"

// fuseSqueezeExcite has a depthwise convolution add up its output for the mean that follows,
// and has a pointwise one scale its input's channels as it reads them. That saves two passes over the image.
func (c *compiler) fuseSqueezeExcite(g *ir.Graph) {
	c.sweep(g, func(r *rewriter, n *ir.Node) {
		switch n.Op {
		case "Mean":
			r.fuseSqueeze(n)
		case convOp:
			r.fuseExcite(n)
		}
	})
}

func (r *rewriter) fuseSqueeze(mean *ir.Node) {
	depthwise := mean.Inputs[0].From(depthwiseOp)
	if depthwise == nil || mean.Inputs[0].Index != 0 || !slices.Equal(reducedAxes(mean), []int{1, 2}) {
		return
	}
	conv := *depthwise.Fused.(*fused.Conv)
	conv.Means = true
	image, _ := mean.Inputs[0].Dims()
	depthwise.Fused, depthwise.Facts[1].Shape = &conv, tensor.Ranked(image[0], image[3])
	if means, ok := r.reshape(depthwise.Out(1), mean.Facts[0].Shape.Dims); ok {
		r.become(means)
	}
}

func (r *rewriter) fuseExcite(n *ir.Node) {
	conv := *n.Fused.(*fused.Conv)
	mul := n.Inputs[0].OnlyFrom("Mul")
	if mul == nil || !conv.Pointwise() || conv.Scaled {
		return
	}
	for image, scale := range eitherWay(mul) {
		dims, _ := image.Dims()
		if scaleDims, _ := scale.Dims(); len(dims) == 4 && scaleDims.Equal(tensor.Shape{dims[0], 1, 1, conv.Channels}) && dims[3] == conv.Channels {
			conv.Scaled = true
			r.become(r.fuse(convOp, &conv, 1, slices.Concat([]ir.Value{image, scale}, n.Inputs[1:])...))
			return
		}
	}
}

// fuseBlocks joins a depthwise convolution with the pointwise ones round it, so that the wide tensors between stay in cache.
func (c *compiler) fuseBlocks(g *ir.Graph) {
	c.sweep(g, func(r *rewriter, n *ir.Node) {
		conv, isConv := n.Fused.(*fused.Conv)
		if !isConv || conv.Scaled {
			return
		}
		before := n.Inputs[0].OnlyFrom(convOp, depthwiseOp, blockOp)
		if before == nil || len(before.Inputs) > 1 || n.Inputs[0].Index != 0 {
			return
		}
		var block fused.Block
		switch first := before.Fused.(type) {
		case *fused.Block:
			block = *first
		case *fused.Conv:
			if first.Kind == fused.Depthwise {
				block.Depthwise = first
			} else if first.Pointwise() {
				block.Expand = first
			}
		}
		switch {
		case conv.Kind == fused.Depthwise && !conv.Residual && block.Expand != nil && block.Depthwise == nil:
			block.Depthwise = conv
		case conv.Pointwise() && block.Depthwise != nil && !block.Depthwise.Means && block.Project == nil:
			block.Project = conv
		default:
			return
		}
		joined := r.fuse(blockOp, &block, len(n.OutTypes), slices.Concat(before.Inputs, n.Inputs[1:])...).Node
		copy(joined.Facts, n.Facts)
		r.Supersede(n, joined.Outs()...)
	})
}
