package compile

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/fused"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	rowOp    = "_Row"
	setRowOp = "_SetRow"
)

// loopRewriter changes a While, at which the outer rewriter stands, and its body together.
type loopRewriter struct {
	*rewriter
	loop       *ir.Node
	cond, body *ir.Graph
}

// simplifyLoop is part of simplify, and not a pass after it, because the
// shapes that follow a loop are known only once its lists are plain tensors.
func (r *rewriter) simplifyLoop(loop *ir.Node, stacks map[ir.Value]*ir.Node) {
	l := loopRewriter{r, loop, loop.Bodies[0], loop.Bodies[1]}
	plain := !r.Graph.Dataflow && !l.body.Dataflow
	sinkConstants(loop)
	if plain {
		l.dropUnneededResults()
		l.readRows()
	}
	r.settleLoop(loop)
	r.depth++
	r.simplify(l.cond)
	r.simplify(l.body)
	r.depth--
	if plain {
		l.hoist()
		l.writeRows(stacks)
		l.dropUnusedArgs()
	}
	r.nameUnknowns(loop)
}

// sweepBody offers rule each node of the body.
func (l *loopRewriter) sweepBody(rule func(inner *rewriter, n *ir.Node)) {
	l.body.Rewrite(func(e *ir.Editor, n *ir.Node) {
		if l.ctx.Err() == nil {
			rule(&rewriter{l.compiler, e, n}, n)
		}
	})
}

// outside returns the outer value of a parameter of the body that no trip changes.
func (l *loopRewriter) outside(v ir.Value) (ir.Value, bool) {
	if v.Node.Kind == ir.Param {
		if i := slices.Index(l.body.Params, v.Node); l.loop.Invariant(i) {
			return l.loop.Inputs[i], true
		}
	}
	return v, false
}

// dropUnneededResults stops the loop from computing what nothing reads, such as the values kept for a gradient.
func (l *loopRewriter) dropUnneededResults() {
	var pending []*ir.Node
	index := make(map[*ir.Node]int, len(l.body.Params))
	for i, param := range l.body.Params {
		if index[param] = i; l.loop.Out(i).Uses() > 0 || l.cond.Params[i].Out(0).Uses() > 0 {
			pending = append(pending, param)
		}
	}
	for _, n := range l.body.Nodes {
		if n.Pinned {
			pending = append(pending, n)
		}
	}
	needed := map[*ir.Node]bool{}
	for len(pending) > 0 {
		n := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; needed[n] {
			continue
		}
		if needed[n] = true; n.Kind == ir.Param {
			pending = append(pending, l.body.Results[index[n]].Node)
		}
		for _, input := range n.Inputs {
			pending = append(pending, input.Node)
		}
	}
	for i, param := range l.body.Params {
		if !needed[param] {
			l.body.Results[i] = param.Out(0)
		}
	}
}

// dropUnusedArgs frees the outer graph from computing what the loop only passes on.
func (l *loopRewriter) dropUnusedArgs() {
	l.sweepBody(func(*rewriter, *ir.Node) {})
	for i, param := range l.body.Params {
		uses := param.Out(0).Uses() + l.cond.Params[i].Out(0).Uses() + l.loop.Out(i).Uses()
		if l.loop.Invariant(i) && uses == 1 && l.ctx.Err() == nil {
			l.SetArg(l.loop, i, l.constant(tensor.Scalar(false)))
		}
	}
}

// admitsElements reports whether a list's element_shape input is known to allow these dimensions.
func admitsElements(elementShape ir.Value, dims tensor.Shape) bool {
	if shape, ranked := elementShape.Dims(); ranked && len(shape) == 0 {
		return slices.Equal(intsOf(elementShape), []int{-1})
	}
	sizes := elementShape.Fact().Sizes
	if sizes == nil {
		sizes = intsOf(elementShape)
	} else if slices.Contains(sizes, tensor.Unknown) {
		return false
	}
	return sizes != nil && slices.EqualFunc(sizes, dims, func(want, size int) bool { return want == -1 || want == size })
}

// readRows reads a list that was made from a tensor out of the tensor itself.
func (l *loopRewriter) readRows() {
	l.sweepBody(func(inner *rewriter, n *ir.Node) {
		if n.Op != "TensorListGetItem" || n.OutTypes[0].Size() == 0 {
			return
		}
		list, invariant := l.outside(n.Inputs[0])
		source := list.From("TensorListFromTensor")
		if !invariant || source == nil || source.InTypes[0] != n.OutTypes[0] {
			return
		}
		if dims, _ := source.Inputs[0].Dims(); len(dims) > 0 && admitsElements(source.Inputs[1], dims[1:]) {
			l.becomeRow(inner, source.Inputs[0], n.Inputs[1])
		}
	})
}

func (l *loopRewriter) becomeRow(inner *rewriter, rows, index ir.Value) {
	row := ir.Synthetic(rowOp, inner.at.Name, inner.at.OutTypes, l.AddInvariant(l.loop, rows), index)
	row.Fused = fused.Row()
	inner.become(inner.add(row))
}

// hoist moves out of the loop what is the same on every trip. Arithmetic on a row of an outer
// tensor moves too, done for all rows at once: a recurrent cell's input product becomes one large one.
//
// A loop may make no trip, so only ops that cannot fail are moved.
func (l *loopRewriter) hoist() {
	l.sweepBody(func(inner *rewriter, n *ir.Node) {
		if !cannotFail(n) {
			return
		}
		row := n.Inputs[0].From(rowOp)
		if row != nil && (n.Inputs[0].Uses() > 1 && n.Op != "MatMul" || !appliesByRow(n)) {
			return
		}
		inputs := slices.Clone(n.Inputs)
		if row != nil {
			inputs[0] = row.Inputs[0]
		}
		for _, input := range inputs {
			if _, invariant := l.outside(input); !invariant && input.Constant() == nil {
				return
			}
		}
		for i, input := range inputs {
			if inputs[i], _ = l.outside(input); input.Constant() != nil {
				inputs[i] = l.add(ir.NewConst(input.Node.Name, input.Constant()))
			}
		}
		switch {
		case row == nil:
			inner.become(l.AddInvariant(l.loop, l.add(ir.NewNode(n.Node, inputs...))))
		case n.Op == "MatMul":
			l.becomeRow(inner, l.add(newOp("BatchMatMulV2", n.Name, opdef.Values{"adj_y": n.Attr.Bool("transpose_b")}, inputs...)), row.Inputs[1])
		default:
			l.becomeRow(inner, l.add(ir.NewNode(n.Node, inputs...)), row.Inputs[1])
		}
	})
}

// cannotFail reports whether n is float arithmetic on shapes that are known to fit.
func cannotFail(n *ir.Node) bool {
	if !isFloat32(n) || !n.Facts[0].Shape.Ranked || n.Kind != ir.Op {
		return false
	}
	if n.Op == "MatMul" {
		a, _ := n.Inputs[0].Dims()
		b, _ := n.Inputs[1].Dims()
		return len(a) == 2 && len(b) == 2 && b.Known() && a[1] >= 0 && !n.Attr.Bool("transpose_a")
	}
	_, isBinary := vectorBinary[n.Op]
	_, _, isActivation := activationOf(n)
	if !isBinary && !isActivation && !isAdd(n) && vectorUnary[n.Op] == nil {
		return false
	}
	out, _ := n.Out(0).Dims()
	return !slices.ContainsFunc(n.Inputs, func(v ir.Value) bool {
		dims, ranked := v.Dims()
		return !sameShape(v, n.Out(0)) && (!ranked || !dims.Known() || !out[len(out)-len(dims):].Known())
	}) && sameShape(n.Inputs[0], n.Out(0))
}

// appliesByRow reports whether applying n to all rows of its first input gives the rows of its output.
func appliesByRow(n *ir.Node) bool { return n.Op != "AddN" && n.Op != "ClipByValue" }

// listStacks returns the TensorListStack node that takes each output of a loop.
func listStacks(g *ir.Graph) map[ir.Value]*ir.Node {
	stacks := map[ir.Value]*ir.Node{}
	for _, n := range g.Nodes {
		if n.Op == "TensorListStack" && n.Inputs[0].Node.Kind == ir.While {
			stacks[n.Inputs[0]] = n
		}
	}
	return stacks
}

// writeRows has a list that the loop only fills, and that is then stacked, be filled in as a tensor.
func (l *loopRewriter) writeRows(stacks map[ir.Value]*ir.Node) {
	l.sweepBody(func(inner *rewriter, set *ir.Node) {
		if set.Op != "TensorListSetItem" || set.Attr.Bool("resize_if_index_out_of_bounds") || set.Out(0).Uses() != 1 {
			return
		}
		i, element := slices.Index(l.body.Params, set.Inputs[0].Node), set.Inputs[2]
		if i < 0 || l.body.Results[i] != set.Out(0) || set.Inputs[0].Uses() != 1 || l.cond.Params[i].Out(0).Uses() > 0 {
			return
		}
		stack, reserve := stacks[l.loop.Out(i)], l.loop.Inputs[i].From("TensorListReserve")
		if stack == nil || stack.Dead() || reserve == nil || l.loop.Out(i).Uses() != 1 {
			return
		}
		sizes := l.stackedSizes(reserve, stack, element)
		if sizes == nil {
			return
		}
		rows := ir.Synthetic("_Rows", reserve.Name, stack.OutTypes, l.Add(sizes).Out(0))
		rows.Fused, rows.Impure = fused.Rows(), true
		l.SetArg(l.loop, i, l.add(rows))
		l.loop.Facts[i], l.body.Params[i].Facts[0] = rows.Facts[0], rows.Facts[0]
		fill := ir.Synthetic(setRowOp, set.Name, stack.OutTypes, slices.Clone(set.Inputs)...)
		fill.Fused, fill.Impure = fused.SetRow(), true
		inner.Supersede(set, inner.add(fill))
		l.Supersede(stack, l.loop.Out(i))
	})
}

// stackedSizes returns a node for the shape of the stacked list, if it is known before the loop and nothing can fail on it.
func (l *loopRewriter) stackedSizes(reserve, stack *ir.Node, element ir.Value) *ir.Node {
	dims, ranked := element.Dims()
	count, dtype := sizesOf(reserve.Inputs[1]), element.DType()
	if !ranked || len(count) != 1 || dtype.Size() == 0 || reserve.Attr.Type("element_dtype") != dtype || stack.OutTypes[0] != dtype {
		return nil
	}
	if stated := stack.Attr.Int("num_elements"); stated != -1 && stated != count[0] || !admitsElements(reserve.Inputs[0], dims) {
		return nil
	}
	sizes := slices.Concat(count[:1], dims)
	return l.sizesFromParams(l.Graph, reserve.Name, tensor.Int64, tensor.Shape{len(sizes)}, sizes)
}
