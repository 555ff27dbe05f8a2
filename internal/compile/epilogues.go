package compile

import (
	"math"
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/fused"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/tensor"
)

var batchNormOps = []string{"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"}

// expandBatchNorms turns each batch norm with fixed statistics into a multiplication and an addition.
func (c *compiler) expandBatchNorms(g *ir.Graph) {
	c.sweep(g, func(r *rewriter, n *ir.Node) {
		if !slices.Contains(batchNormOps, n.Op) || !isFloat32(n) || n.Attr.Bool("is_training") || channelsFirst(n) ||
			slices.ContainsFunc(n.Outs()[1:], func(v ir.Value) bool { return v.Uses() > 0 }) {
			return
		}
		dims, _ := n.Inputs[0].Dims()
		gamma, beta, mean, variance := floatsOf(n.Inputs[1]), floatsOf(n.Inputs[2]), floatsOf(n.Inputs[3]), floatsOf(n.Inputs[4])
		channels := len(gamma)
		if !n.Facts[0].Shape.Ranked || len(dims) == 0 || dims[len(dims)-1] != channels ||
			channels == 0 || len(beta) != channels || len(mean) != channels || len(variance) != channels || !hasRoomFor(channels) {
			return
		}
		scale, bias := make([]float32, channels), make([]float32, channels)
		for i := range scale {
			factor := float64(gamma[i]) / math.Sqrt(float64(variance[i]+n.Attr.Float("epsilon")))
			scale[i], bias[i] = float32(factor), float32(float64(beta[i])-float64(mean[i])*factor)
		}
		scaled := r.op("Mul", nil, n.Inputs[0], r.constant(tensor.Vector(scale...)))
		r.become(r.op("AddV2", nil, scaled, r.constant(tensor.Vector(bias...))))
	})
}

// finishOf returns what a node does as it stores its output, or nil if it is not such a node.
func finishOf(n *ir.Node) *fused.Finish {
	switch op := n.Fused.(type) {
	case *fused.Dense:
		return &op.Finish
	case *fused.Conv:
		return &op.Finish
	case *fused.LayerNorm:
		return &op.Finish
	}
	return nil
}

// absorber is a node that can take on the work of its output's only user.
type absorber struct {
	*ir.Node
	channels tensor.Shape // its last axes, along which a scale or a bias may vary
	// reshape, if not nil, lies between the two and keeps those axes, as the Squeeze of a 1-D convolution does.
	reshape *ir.Node
}

func (r *rewriter) absorberOf(v ir.Value) (a absorber, ok bool) {
	dims, _ := v.Dims()
	if reshape := v.OnlyFrom(reshapeOps...); reshape != nil && r.provenReshape(reshape) {
		a.reshape, v = reshape, reshape.Inputs[0]
	}
	if a.Node = v.OnlyFrom(denseOp, convOp, depthwiseOp, transposedOp, layerNormOp); a.Node == nil || v.Index != 0 {
		return a, false
	}
	switch op := a.Fused.(type) {
	case *fused.Dense:
		a.channels = op.Out
	case *fused.Conv:
		a.channels = tensor.Shape{op.OutChannels()}
	case *fused.LayerNorm:
		a.channels = tensor.Shape{op.Channels}
	}
	return a, a.reshape == nil || a.channels.Equal(dims[max(len(dims)-len(a.channels), 0):])
}

// refinish replaces the visited node by a copy of the absorber with another Finish.
func (r *rewriter) refinish(a absorber, finish fused.Finish, residual ...ir.Value) {
	n := ir.Synthetic(a.Op, r.at.Name, a.OutTypes, slices.Concat(a.Inputs, residual)...)
	switch old := a.Fused.(type) {
	case *fused.Dense:
		n.Fused = new(*old)
	case *fused.Conv:
		n.Fused = new(*old)
	case *fused.LayerNorm:
		n.Fused = new(*old)
	}
	*finishOf(n) = finish
	value := r.add(n)
	if a.reshape != nil {
		n.Facts[0] = a.Facts[0]
		value = r.add(ir.NewNode(a.reshape.Node, append([]ir.Value{value}, a.reshape.Inputs[1:]...)...))
	}
	r.become(value)
}

// fuseEpilogues moves scales, biases, residuals and activations into the store of the product or convolution before them.
func (c *compiler) fuseEpilogues(g *ir.Graph) {
	c.sweep(g, func(r *rewriter, n *ir.Node) {
		switch {
		case !isFloat32(n):
		case n.Op == "MaxPool":
			r.padPool(n)
		case isAdd(n) || n.Op == "Mul":
			for x, other := range eitherWay(n) {
				if r.fuseAffine(n, x, other) || isAdd(n) && r.fuseResidual(x, other) {
					return
				}
			}
		case n.Op == "Sub" || slices.Contains(divOps, n.Op):
			r.fuseAffine(n, n.Inputs[0], n.Inputs[1])
		default:
			r.fuseActivation(n)
		}
	})
}

func (r *rewriter) fuseAffine(n *ir.Node, x, constant ir.Value) bool {
	producer, ok := r.absorberOf(x)
	if !ok {
		return false
	}
	values := channelsOf(constant, x, producer.channels)
	if values == nil {
		return false
	}
	var scale, bias []float32
	switch {
	case n.Op == "Mul":
		scale = values
	case n.Op == "Sub":
		cpu.Neg(values, values)
		bias = values
	case isAdd(n):
		bias = values
	default:
		cpu.ScalarBinary(cpu.OpDiv, values, 1, values)
		scale = values
	}
	// An infinite scale must meet the sum, not its terms, whose infinities would cancel to NaN.
	if slices.ContainsFunc(scale, func(s float32) bool { return !(math.Abs(float64(s)) < 1e18) }) {
		return false
	}
	finish, ok := finishOf(producer.Node).Then(scale, bias)
	if ok {
		r.refinish(producer, finish)
	}
	return ok
}

func (r *rewriter) fuseResidual(x, residual ir.Value) bool {
	producer, ok := r.absorberOf(x)
	if !ok || producer.Op == layerNormOp || !sameShape(x, residual) {
		return false
	}
	finish := *finishOf(producer.Node)
	if finish.Residual || finish.Act.Kind != cpu.ActNone {
		return false
	}
	finish.Residual = true
	r.refinish(producer, finish, residual)
	return true
}

func (r *rewriter) fuseActivation(n *ir.Node) {
	act, x, ok := activationOf(n)
	if !ok {
		return
	}
	producer, ok := r.absorberOf(x)
	if !ok || producer.Op == layerNormOp {
		return
	}
	finish := *finishOf(producer.Node)
	if first := finish.Act; first.Kind == cpu.ActClamp && act.Kind == cpu.ActClamp {
		act.Lo, act.Hi = min(max(first.Lo, act.Lo), act.Hi), min(max(first.Hi, act.Lo), act.Hi)
	} else if first.Kind != cpu.ActNone {
		return
	}
	finish.Act = act
	r.refinish(producer, finish)
}
