package compile

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/ops/basic"
)

var identityOps = append(basic.Identities(), "PlaceholderWithDefault", "IdentityN", "RefIdentity")

// inline replaces calls by their bodies and identities by their inputs, and
// lets what follows a loop use the values that the loop only passes on.
//
// A dataflow graph keeps its calls, and a function that is one stays a call:
// every node of an inlined body would need the control edges of its call.
func (c *compiler) inline(g *ir.Graph) {
	g.Rewrite(func(e *ir.Editor, n *ir.Node) {
		if c.ctx.Err() != nil {
			return
		}
		for _, body := range n.Bodies {
			c.inline(body)
		}
		switch {
		case n.Anchored():
		case n.Kind == ir.Call && !g.Dataflow && !n.Bodies[0].Dataflow:
			e.Splice(n, n.Bodies[0])
		case n.Kind == ir.While && !g.Dataflow:
			forwardInvariants(e, n)
		case n.Kind == ir.Op && slices.Contains(identityOps, n.Op) && (!g.Dataflow || len(n.Inputs) == 1):
			e.Supersede(n, slices.Clone(n.Inputs)...)
		case n.Op == "NoOp" && !g.Dataflow:
			e.Supersede(n)
		}
	})
}

func forwardInvariants(e *ir.Editor, loop *ir.Node) {
	for i := range loop.Inputs {
		if !loop.Dead() && loop.Invariant(i) && loop.Out(i).Uses() > 0 {
			e.Replace(loop.Out(i), loop.Inputs[i])
		}
	}
}

// sinkConstants gives a node's bodies their own copy of each constant argument.
func sinkConstants(n *ir.Node) {
	for b, body := range n.Bodies {
		copies := make([]*ir.Node, len(body.Params))
		for i, arg := range n.Args() {
			if constant := arg.Constant(); constant != nil && (n.Kind != ir.While || n.Invariant(i)) {
				copies[i] = ir.NewConst(arg.Node.Name, constant)
				copies[i].Facts[0] = arg.Fact()
			}
		}
		body.Substitute(copies, n.Kind == ir.While && b == 1)
	}
}
