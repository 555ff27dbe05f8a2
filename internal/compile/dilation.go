package compile

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/fused"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/ops/window"
)

// dilateConv finds a dilated convolution as tf.nn.convolution writes it: a plain
// one over the image's interleaved parts, between SpaceToBatchND and BatchToSpaceND.
func (r *rewriter) dilateConv(gather *ir.Node) {
	inner := gather.Inputs[0].OnlyFrom(convOp, depthwiseOp)
	if inner == nil || !gather.Facts[0].Shape.Ranked {
		return
	}
	conv, scatter := *inner.Fused.(*fused.Conv), inner.Inputs[0].From("SpaceToBatchND")
	ones := []int{1, 1}
	if scatter == nil || !scatter.Facts[0].Shape.Ranked || conv.Window.Padding != window.Valid ||
		!slices.Equal(conv.Window.Strides[:2], ones) || !slices.Equal(conv.Window.Dilations[:2], ones) {
		return
	}
	if slices.ContainsFunc(slices.Concat(scatter.Inputs[1:], gather.Inputs[1:]), func(v ir.Value) bool { return v.Constant() == nil }) {
		return
	}
	block, pads, crops := intsOf(scatter.Inputs[1]), intsOf(scatter.Inputs[2]), intsOf(gather.Inputs[2])
	dims, _ := scatter.Inputs[0].Dims()
	if len(block) != 2 || !slices.Equal(block, intsOf(gather.Inputs[1])) || len(dims) != 4 || !dims[1:].Known() {
		return
	}
	// What is cropped from the output need not be padded onto the input.
	for i := range pads {
		if pads[i] -= crops[i]; pads[i] < 0 {
			return
		}
	}
	conv.Window.Padding = window.Explicit
	for i := range block {
		conv.Window.Dilations[i], conv.Window.Before[i], conv.Window.After[i] = block[i], pads[2*i], pads[2*i+1]
	}
	conv.Hint = r.hintFor(dims)
	r.become(r.fuse(inner.Op, &conv, len(inner.OutTypes), scatter.Inputs[0]))
}
