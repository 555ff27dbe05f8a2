package compile

import (
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/compile/fused"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops/window"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	denseOp      = "_Dense"
	convOp       = "_Conv"
	depthwiseOp  = "_Depthwise"
	transposedOp = "_ConvTranspose"
)

// packWeights turns each product and convolution with constant weights into a step that has them packed.
// Padding before a convolution and reshapes round a product go into that step.
func (c *compiler) packWeights(g *ir.Graph) {
	c.sweep(g, func(r *rewriter, n *ir.Node) {
		if !isFloat32(n) {
			return
		}
		switch n.Op {
		case "MatMul":
			r.packProduct(n, n.Attr.Bool("transpose_a"), n.Attr.Bool("transpose_b"), 2)
		case "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3":
			if n.Op != "BatchMatMul" && n.InTypes[0] == tensor.Float32 {
				r.packProduct(n, n.Attr.Bool("adj_x"), n.Attr.Bool("adj_y"), 0)
			}
		case "Einsum":
			r.packEinsum(n)
		case "Reshape":
			r.reshapeDense(n)
		case "Conv2D":
			r.packConv(n, convOp, fused.Forward, n.Inputs[0])
		case "DepthwiseConv2dNative":
			r.packConv(n, depthwiseOp, fused.Depthwise, n.Inputs[0])
		case "BatchToSpaceND":
			r.dilateConv(n)
		case "Conv2DBackpropInput":
			if sizes, _ := n.Inputs[0].Dims(); sizes.Equal(tensor.Shape{4}) {
				r.packConv(n, transposedOp, fused.Transposed, n.Inputs[2], n.Inputs[0])
			}
		}
	})
}

func weightsOf(v ir.Value, rank int) *kernel.Constant {
	constant := v.Constant()
	if constant == nil || constant.DType != tensor.Float32 || len(constant.Shape) != rank || constant.Shape.Len() == 0 {
		return nil
	}
	return constant
}

func (r *rewriter) packProduct(n *ir.Node, transposeInput, transposeWeights bool, rank int) {
	weights := weightsOf(n.Inputs[1], 2)
	if weights == nil || transposeInput {
		return
	}
	dense := &fused.Dense{Weights: weights, Transposed: transposeWeights, In: weights.Shape[:1], Out: weights.Shape[1:], Rank: rank}
	if transposeWeights {
		dense.In, dense.Out = dense.Out, dense.In
	}
	// A product on more than two axes is often written on two, between reshapes. This lets them cancel.
	if flatten := n.Inputs[0].From("Reshape"); flatten != nil && rank == 2 && n.Facts[0].Shape.Ranked && r.provenReshape(flatten) {
		if dims, _ := flatten.Inputs[0].Dims(); len(dims) > 2 && dims[len(dims)-1] == dense.In[0] && flatten.Facts[0].Shape.Dims[1] == dense.In[0] {
			dense.Rank = len(dims)
			r.become(r.op("Reshape", nil, r.fuse(denseOp, dense, 1, flatten.Inputs[0]), r.ints(-1, dense.Out[0])))
			return
		}
	}
	r.become(r.fuse(denseOp, dense, 1, n.Inputs[0]))
}

// packEinsum handles an equation that sums the last axes of a tensor with the first or last of a constant.
func (r *rewriter) packEinsum(n *ir.Node) {
	c, ok := contractionOf(n)
	x, w := c.in[0].labels, c.in[1].labels
	rows := strings.IndexAny(x, w)
	if !ok || rows < 1 || weightsOf(n.Inputs[1], len(w)) == nil {
		return
	}
	weights, summed := n.Inputs[1].Constant(), x[rows:]
	dense := &fused.Dense{Weights: weights, Rank: len(x)}
	if kept, found := strings.CutPrefix(w, summed); found && c.out == x[:rows]+kept {
		dense.In, dense.Out = weights.Shape[:len(summed)], weights.Shape[len(summed):]
	} else if kept, found := strings.CutSuffix(w, summed); found && c.out == x[:rows]+kept {
		dense.In, dense.Out, dense.Transposed = weights.Shape[len(kept):], weights.Shape[:len(kept)], true
	} else {
		return
	}
	r.become(r.fuse(denseOp, dense, 1, n.Inputs[0]))
}

// reshapeDense lets a product give its output the shape that a Reshape wants, so that a bias after it can fuse.
func (r *rewriter) reshapeDense(n *ir.Node) {
	source, sole := r.unreshaped(n.Inputs[0])
	product := source.From(denseOp)
	if product == nil || !r.provenReshape(n) {
		return
	}
	dense := *product.Fused.(*fused.Dense)
	in, _ := source.Dims()
	out, _ := n.Out(0).Dims()
	if rows := len(in) - len(dense.Out); sole && len(out) > rows && out[:rows].Equal(in[:rows]) && out[rows:].Len() == dense.Out.Len() {
		dense.Out = out[rows:]
		r.become(r.fuse(denseOp, &dense, 1, product.Inputs...))
	}
}

func (r *rewriter) packConv(n *ir.Node, op string, kind fused.ConvKind, inputs ...ir.Value) {
	weights := weightsOf(n.Inputs[1], 4)
	spec, err := window.Parse(n.Node, 2)
	if weights == nil || err != nil || spec.ChannelsFirst || !n.Facts[0].Shape.Ranked {
		return
	}
	conv := &fused.Conv{Kind: kind, Weights: weights, Window: spec, Channels: weights.Shape[2]}
	dims, _ := inputs[0].Dims()
	outputs := 1
	switch kind {
	case fused.Transposed:
		conv.Channels = weights.Shape[3]
		if out, _ := n.Out(0).Dims(); out[3] != weights.Shape[2] {
			return // it may be grouped
		}
	case fused.Depthwise:
		outputs = 2
	default:
		if len(dims) != 4 || dims[3] <= 0 {
			return // the input's channels decide the groups
		}
		conv.Channels = dims[3]
	}
	conv.Hint = r.hintFor(dims)
	if source, pads := zeroPadding(inputs[0]); pads != nil && spec.Padding != window.Same && kind != fused.Transposed {
		inputs[0], conv.Window.Padding = source, window.Explicit
		for i := range 2 {
			conv.Window.Before[i], conv.Window.After[i] = spec.Before[i]+pads[2+2*i], spec.After[i]+pads[3+2*i]
		}
	}
	r.become(r.fuse(op, conv, outputs, inputs...))
}

// hintFor returns the likely batch, height and width of an image.
func (r *rewriter) hintFor(dims tensor.Shape) (hint [3]int) {
	for i := range min(len(dims), len(hint)) {
		hint[i] = r.symbols.Hint(dims[i])
	}
	return hint
}

// zeroPadding returns the input and the paddings of a Pad of an image's height and width, or nil paddings.
func zeroPadding(v ir.Value) (ir.Value, []int) {
	const maxPad = 1 << 16
	pad := v.From("Pad", "PadV2")
	if pad == nil || pad.Inputs[1].Constant() == nil || !pad.Facts[0].Shape.Ranked {
		return v, nil
	}
	pads := intsOf(pad.Inputs[1])
	if len(pads) != 8 || pads[0]|pads[1]|pads[6]|pads[7] != 0 || slices.Min(pads) < 0 || slices.Max(pads) > maxPad {
		return v, nil
	}
	if pad.Op == "PadV2" && !isFilledWith(pad.Inputs[2], 0) {
		return v, nil
	}
	return pad.Inputs[0], pads
}

// padPool moves a Pad into a max pool. Zeros never win against values that a ReLU has passed.
func (r *rewriter) padPool(n *ir.Node) {
	source, pads := zeroPadding(n.Inputs[0])
	size := n.Attr.Ints("ksize")
	if pads == nil || n.Attr.String("padding") != "VALID" || n.Attr.String("data_format") != "NHWC" || len(size) != 4 ||
		max(pads[2], pads[3]) >= size[1] || max(pads[4], pads[5]) >= size[2] || size[3] != 1 {
		return
	}
	act, _, _ := activationOf(source.Node)
	if finish := finishOf(source.Node); finish != nil {
		act = finish.Act
	}
	if dims, _ := source.Dims(); act.Kind == cpu.ActClamp && act.Lo >= 0 && len(dims) == 4 && min(dims[1], dims[2]) > 0 {
		attrs := opdef.Values{"ksize": size, "strides": n.Attr.Ints("strides"), "padding": "EXPLICIT", "explicit_paddings": pads}
		r.become(r.op(n.Op, attrs, source))
	}
}
