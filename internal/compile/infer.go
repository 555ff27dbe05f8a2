package compile

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	// maxFactLen is the most elements of a value that rules get to see: enough for any shape, axes or paddings.
	maxFactLen = 2 * tensor.MaxRank
	// maxLoopDepth bounds the loops whose shapes are iterated, since each level multiplies the work.
	maxLoopDepth = 3
)

// infer works out what is known of a node's outputs, and reports whether its rule
// passed. A node whose rule fails stays as it is: the error belongs to the run, if it gets there.
func (c *compiler) infer(n *ir.Node) (valid bool) {
	clear(n.Facts)
	switch n.Kind {
	case ir.Const:
		n.Facts[0] = constantFact(n)
	case ir.Op:
		if !c.applyRule(n) {
			return false
		}
	case ir.Call, ir.If, ir.Case:
		c.assumeArgs(n)
		for _, body := range n.Bodies {
			c.inferGraph(body)
		}
		joinResults(n)
	case ir.While:
		c.settleLoop(n)
	case ir.Merge:
		n.Facts[1].Shape = tensor.Ranked()
		if !slices.ContainsFunc(n.Inputs, func(v ir.Value) bool { return v.Node.Kind == ir.NextIteration }) {
			n.Facts[0].Shape = unionOf(n.Inputs)
		}
	case ir.Switch, ir.Enter, ir.Exit:
		for i := range n.Facts {
			n.Facts[i].Shape = n.Inputs[0].Fact().Shape
		}
	}
	c.nameUnknowns(n)
	if n.Kind == ir.Op {
		c.traceSizes(n)
	}
	return true
}

func (c *compiler) inferGraph(g *ir.Graph) {
	for _, n := range g.Nodes {
		if c.ctx.Err() != nil {
			return
		}
		c.infer(n)
	}
}

func constantFact(n *ir.Node) kernel.Fact {
	if n.OutTypes[0].IsRef() {
		return kernel.Fact{}
	}
	fact := kernel.Fact{Shape: tensor.Ranked(n.Constant.Shape...)}
	// Of floats, rules want only scalars, and reading the others would keep weights that get packed.
	if count := n.Constant.Shape.Len(); count <= 1 || count <= maxFactLen && !n.Constant.DType.IsFloat() {
		fact.Value, _ = n.Constant.Value() // an error comes back when the plan loads its constants
	}
	return fact
}

func (c *compiler) applyRule(n *ir.Node) bool {
	var rule kernel.Rule
	if n.Fused != nil {
		rule = n.Fused.Shape
	} else if op := c.Registry.Lookup(n.Op); op != nil {
		rule = op.Shape
	} else {
		return false
	}
	inputs := make([]kernel.Fact, len(n.Inputs))
	for i, input := range n.Inputs {
		inputs[i] = input.Fact()
	}
	shapes, err := kernel.Infer(n.Node, rule, inputs)
	if err != nil {
		return false
	}
	for i, shape := range shapes {
		if !n.OutTypes[i].IsRef() && len(shape.Dims) <= tensor.MaxRank {
			n.Facts[i].Shape = shape
		}
	}
	if n.Op == "Reshape" {
		c.solveReshape(n)
	}
	return true
}

// solveReshape finds a Reshape's one unknown size from the element count.
func (c *compiler) solveReshape(n *ir.Node) {
	in, ranked := n.Inputs[0].Dims()
	out, _ := n.Out(0).Dims()
	isProduct := func(size int) bool {
		term, _ := c.symbols.Product(size)
		return ir.IsSymbol(size) && (term.Factor != 1 || len(term.Bases) != 1)
	}
	if slices.ContainsFunc(out, ir.IsSymbol) && slices.ContainsFunc(slices.Concat(in, out), isProduct) {
		return // for an empty batch TensorFlow strikes out the whole product, and so finds another size
	}
	if axis := slices.Index(out, tensor.Unknown); ranked && axis >= 0 {
		solved := out.Clone()
		solved[axis] = c.symbols.Div(in, slices.Delete(out.Clone(), axis, axis+1))
		n.Facts[0].Shape = tensor.Ranked(solved...)
	}
}

// nameUnknowns gives each unknown size a symbol, so that what derives from it is known to agree.
func (c *compiler) nameUnknowns(n *ir.Node) {
	for i := range n.Facts {
		shape := &n.Facts[i].Shape
		if !slices.Contains(shape.Dims, tensor.Unknown) {
			continue
		}
		shape.Dims = shape.Dims.Clone()
		for axis, size := range shape.Dims {
			if size == tensor.Unknown {
				shape.Dims[axis] = c.symbols.Fresh(0)
			}
		}
	}
}

func unionOf(values []ir.Value) tensor.Partial {
	union := values[0].Fact().Shape
	for _, v := range values[1:] {
		union = union.Union(v.Fact().Shape)
	}
	return union
}

// assumeArgs tells a node's bodies what is known of its arguments.
func (c *compiler) assumeArgs(n *ir.Node) {
	for _, body := range n.Bodies {
		for i, arg := range n.Args() {
			body.Params[i].Facts[0] = arg.Fact()
		}
	}
}

// joinResults gives a call or a branch the shapes that hold whichever body runs.
func joinResults(n *ir.Node) {
	results := make([]ir.Value, len(n.Bodies))
	for i := range n.Facts {
		for b, body := range n.Bodies {
			results[b] = body.Results[i]
		}
		n.Facts[i] = kernel.Fact{Shape: unionOf(results)}
	}
}

// settleLoop finds the shapes that hold on every trip, by forgetting what a trip changes until nothing does.
func (c *compiler) settleLoop(loop *ir.Node) {
	c.depth++
	defer func() { c.depth-- }()
	body := loop.Bodies[1]
	const maxRounds = 4
	for i, arg := range loop.Inputs {
		if loop.Facts[i] = arg.Fact(); !loop.Invariant(i) {
			loop.Facts[i] = kernel.Fact{Shape: arg.Fact().Shape}
		}
	}
	for round, settled := 0, false; !settled; round++ {
		giveUp := round == maxRounds || c.depth > maxLoopDepth
		for i := range loop.Facts {
			if giveUp && !loop.Invariant(i) {
				loop.Facts[i] = kernel.Fact{}
			}
			for _, g := range loop.Bodies {
				g.Params[i].Facts[0] = loop.Facts[i]
				c.nameUnknowns(g.Params[i])
			}
		}
		if giveUp {
			return
		}
		c.inferGraph(body)
		settled = true
		for i, result := range body.Results {
			assumed := &loop.Facts[i].Shape
			if union := assumed.Union(result.Fact().Shape); union.Ranked != assumed.Ranked || !union.Dims.Equal(assumed.Dims) {
				*assumed, settled = union, false
			}
		}
	}
}
