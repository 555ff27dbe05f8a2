package compile

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/fused"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/kernel"
)

// fuseEmbeddings has look-ups in constant tables write straight into the tensor that joins them.
func (c *compiler) fuseEmbeddings(g *ir.Graph) {
	c.sweep(g, func(r *rewriter, n *ir.Node) {
		if n.Op != "Pack" && n.Op != "ConcatV2" || !isFloat32(n) {
			return
		}
		count, axis := n.Attr.Int("N"), []int{n.Attr.Int("axis")}
		op := &fused.Embeddings{Join: n.Node, Rule: r.Registry.Lookup(n.Op).Shape, Tables: make([]*kernel.Constant, count)}
		if n.Op == "ConcatV2" && n.Inputs[count].Constant() != nil {
			axis, op.Extra = intsOf(n.Inputs[count]), []kernel.Fact{n.Inputs[count].Fact()}
		}
		dims, _ := n.Out(0).Dims()
		if len(dims) == 0 || len(axis) != 1 || count+len(op.Extra) != len(n.Inputs) {
			return
		}
		op.Axis = (axis[0] + len(dims)) % len(dims)
		inputs, found := slices.Clone(n.Inputs[:count]), 0
		for i, part := range inputs {
			if table, indices := lookUpOf(part); table != nil && len(indices.Fact().Shape.Dims) >= op.Axis {
				op.Tables[i], inputs[i] = table, indices
				found++
			}
		}
		if found > 1 {
			r.become(r.fuse("_Embeddings", op, 1, inputs...))
		}
	})
}

// lookUpOf returns the table and the indices if v is whole rows of a constant, and has one use.
func lookUpOf(v ir.Value) (*kernel.Constant, ir.Value) {
	gather := v.OnlyFrom("GatherV2")
	if gather == nil || !gather.Facts[0].Shape.Ranked || gather.Attr.Int("batch_dims") != 0 ||
		gather.Inputs[2].Constant() == nil || !slices.Equal(intsOf(gather.Inputs[2]), []int{0}) {
		return nil, v
	}
	return gather.Inputs[0].Constant(), gather.Inputs[1]
}
