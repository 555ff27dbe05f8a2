package compile

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/fused"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/cpu"
)

var (
	vectorUnary = map[string]func(dst, src []float32){
		"Abs": cpu.Abs, "Neg": cpu.Neg, "Exp": cpu.Exp, "Log": cpu.Log, "Erf": cpu.Erf, "Sqrt": cpu.Sqrt, "Rsqrt": cpu.Rsqrt,
		"Square": func(dst, src []float32) { cpu.Mul(dst, src, src) },
	}
	vectorBinary = map[string]cpu.BinaryOp{
		"Sub": cpu.OpSub, "Mul": cpu.OpMul, "RealDiv": cpu.OpDiv, "Div": cpu.OpDiv,
		"Minimum": cpu.OpMin, "Maximum": cpu.OpMax, "SquaredDifference": cpu.OpSquaredDiff,
	}
)

// fuseElementwise joins trees of element-wise ops into one pass over memory.
func (c *compiler) fuseElementwise(g *ir.Graph) {
	c.sweep(g, func(r *rewriter, n *ir.Node) {
		if !isFloat32(n) || len(n.OutTypes) > 1 {
			return
		}
		b := exprBuilder{root: n.Out(0)}
		if expr := b.node(n); expr != nil && b.merged && expr.Size() <= fused.MaxExprSize {
			r.become(r.fuse(elementwiseOp, &fused.Elementwise{Expr: expr}, 1, b.inputs...))
		}
	})
}

// exprBuilder writes a node, and those that only it uses, as a tree.
type exprBuilder struct {
	root   ir.Value
	inputs []ir.Value
	merged bool
	depth  int
}

// node returns nil if n is not element-wise over the root's shape.
func (b *exprBuilder) node(n *ir.Node) *fused.Expr {
	if n.Op == elementwiseOp {
		operands := b.operands(n.Inputs)
		if operands == nil {
			return nil
		}
		return n.Fused.(*fused.Elementwise).Expr.MapLeaves(func(leaf *fused.Expr) {
			if leaf.Values == nil {
				*leaf = *operands[leaf.Input]
			}
		})
	}
	expr, inputs := &fused.Expr{Name: n.Op, Unary: vectorUnary[n.Op]}, n.Inputs
	binary, isBinary := vectorBinary[n.Op]
	if act, x, ok := activationOf(n); ok {
		expr, inputs = activationExpr(act, nil), []ir.Value{x}
	} else if isAdd(n) {
		expr.Binary = cpu.OpAdd
	} else if expr.Binary = binary; !isBinary && expr.Unary == nil {
		return nil
	}
	operands := b.operands(inputs)
	if operands == nil {
		return nil
	}
	if expr.X = operands[0]; len(operands) > 1 {
		expr.Y = operands[1]
	}
	return expr
}

func (b *exprBuilder) operands(values []ir.Value) []*fused.Expr {
	dims, _ := b.root.Dims()
	operands := make([]*fused.Expr, len(values))
	for i, v := range values {
		if scalar, ok := scalarOf(v); ok && len(v.Constant().Shape) <= len(dims) {
			operands[i] = &fused.Expr{Values: []float32{scalar}}
		} else if last := len(dims) - 1; last >= 0 && dims[last] > 0 && dims[last] <= fused.MaxPeriod {
			if row := channelsOf(v, b.root, dims[last:]); row != nil {
				operands[i] = &fused.Expr{Values: row}
			}
		}
		if operands[i] == nil && !sameShape(v, b.root) {
			return nil
		}
	}
	if !slices.Contains(operands, nil) {
		return nil // nothing gives the shape
	}
	for i, v := range values {
		if operands[i] == nil {
			operands[i] = b.operand(v)
		}
	}
	return operands
}

// operand merges the node that makes v if it can. Earlier nodes have been merged already, so one level is all there is.
func (b *exprBuilder) operand(v ir.Value) *fused.Expr {
	if n := v.OnlyFrom(v.Node.Op); n != nil && b.depth == 0 && n.Kind == ir.Op && len(n.OutTypes) == 1 {
		b.depth++
		expr := b.node(n)
		if b.depth--; expr != nil {
			b.merged = true
			return expr
		}
	}
	if !slices.Contains(b.inputs, v) {
		b.inputs = append(b.inputs, v)
	}
	return &fused.Expr{Input: slices.Index(b.inputs, v)}
}
