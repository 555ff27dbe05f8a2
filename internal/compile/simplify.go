package compile

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// rewriter is a compiler in the middle of one sweep, at one node.
type rewriter struct {
	*compiler
	*ir.Editor
	at *ir.Node
}

// sweep offers rule each node that may be rewritten, in g and in the graphs nested in it.
func (c *compiler) sweep(main *ir.Graph, rule func(r *rewriter, n *ir.Node)) {
	main.Walk(func(g *ir.Graph) {
		g.Rewrite(func(e *ir.Editor, n *ir.Node) {
			if n.Kind == ir.Op && !n.Anchored() && c.ctx.Err() == nil {
				rule(&rewriter{c, e, n}, n)
			}
		})
	})
}

// add puts a node before the one being visited, and returns its first output.
func (r *rewriter) add(n *ir.Node) ir.Value {
	n.Conditional = r.at.Conditional && n.Kind != ir.Const
	r.infer(r.Add(n))
	return n.Out(0)
}

func (r *rewriter) op(op string, attrs opdef.Values, inputs ...ir.Value) ir.Value {
	return r.add(newOp(op, r.at.Name, attrs, inputs...))
}

func (r *rewriter) constant(t *tensor.Tensor) ir.Value {
	return r.add(ir.NewConst(r.at.Name, kernel.NewConstant(t)))
}

func (r *rewriter) ints(values ...int) ir.Value {
	return r.constant(indexTensor(tensor.Int64, tensor.Shape{len(values)}, append([]int{}, values...)))
}

// become replaces the visited node's one output. The new value keeps the symbols that later nodes were inferred with.
func (r *rewriter) become(value ir.Value) {
	if shape, ok := r.at.Facts[0].Shape.Merge(value.Fact().Shape); ok && value.Uses() == 0 && value.Node.Kind == ir.Op {
		value.Node.Facts[value.Index].Shape = shape
	}
	r.Supersede(r.at, value)
}

// simplify infers shapes, folds constants and shape arithmetic, and removes ops that do nothing.
func (c *compiler) simplify(g *ir.Graph) {
	stacks := listStacks(g)
	g.Rewrite(func(e *ir.Editor, n *ir.Node) {
		r := &rewriter{c, e, n}
		switch {
		case c.ctx.Err() != nil:
		case n.Kind == ir.While:
			r.simplifyLoop(n, stacks)
		case n.Bodies != nil:
			r.simplifyBranch(n)
		case !c.infer(n) || n.Kind != ir.Op:
		case n.Conditional:
			r.bypassEnters(n)
		case !n.Anchored() && !r.foldNode(n):
			r.simplifyLayout(n)
		}
	})
}

func (r *rewriter) simplifyBranch(n *ir.Node) {
	sinkConstants(n)
	r.assumeArgs(n)
	if taken := takenBody(n); taken != nil && !taken.Dataflow && !r.Graph.Dataflow {
		r.simplify(taken)
		r.Splice(n, taken)
		return
	}
	for _, body := range n.Bodies {
		r.simplify(body)
	}
	joinResults(n)
	r.nameUnknowns(n)
}

// takenBody returns the body that a branch with a constant condition runs, or nil.
func takenBody(n *ir.Node) *ir.Graph {
	if n.Kind != ir.If && n.Kind != ir.Case {
		return nil
	}
	switch condition := n.Inputs[0].Fact().Value; {
	case condition == nil:
		return nil
	case n.Kind == ir.Case && condition.Rank() == 0:
		return n.Bodies[Branch(tensor.Data[int32](condition)[0], len(n.Bodies))]
	case n.Kind == ir.Case:
		return nil
	case Truth(condition):
		return n.Bodies[0]
	}
	return n.Bodies[1]
}

// bypassEnters lets an op in a v1 loop see its constant operands, such as weights.
// Its first operand still ties it to the loop's trips.
func (r *rewriter) bypassEnters(n *ir.Node) {
	if n.Impure || len(n.Inputs) < 2 || n.Inputs[0].Constant() != nil {
		return
	}
	for i := 1; i < len(n.Inputs); i++ {
		enter := n.Inputs[i].Node
		if enter.Kind == ir.Enter && enter.Attr.Bool("is_constant") && len(enter.Control) == 0 && enter.Inputs[0].Constant() != nil {
			r.SetInput(n, i, enter.Inputs[0])
		}
	}
	r.infer(n)
}

// foldNode replaces the outputs that are known without running the node, and reports whether none is left.
func (r *rewriter) foldNode(n *ir.Node) bool {
	if constants := r.fold(n); constants != nil {
		values := make([]ir.Value, len(constants))
		for i, constant := range constants {
			values[i] = r.add(ir.NewConst(n.Name, constant))
		}
		r.Supersede(n, values...)
		return true
	}
	for i, fact := range n.Facts {
		switch {
		case n.Dead() || n.Out(i).Uses() == 0:
		case fact.Value != nil:
			r.Replace(n.Out(i), r.constant(fact.Value))
		case fact.Sizes != nil && n.Op != sizesOp:
			// Taking sizes from the parameters frees the tensors between to be fused away.
			if sizes := r.sizesFromParams(r.Graph, n.Name, n.OutTypes[i], fact.Shape.Dims, fact.Sizes); sizes != nil {
				r.Replace(n.Out(i), r.Add(sizes).Out(0))
			}
		}
	}
	return n.Dead()
}

// sameShape reports whether two values are known to have one shape.
func sameShape(a, b ir.Value) bool {
	x, xRanked := a.Dims()
	y, yRanked := b.Dims()
	return xRanked && yRanked && x.Equal(y) && !slices.Contains(x, tensor.Unknown)
}

// intsOf returns the elements of an integer value, or nil if they are not known.
func intsOf(v ir.Value) []int {
	if value := v.Fact().Value; value != nil && value.DType().IsInteger() {
		return tensor.Ints(value)
	}
	return nil
}
