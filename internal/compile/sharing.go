package compile

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/ir"
)

// mayBind returns a test for the reads that are certain to see what a variable held when the run began.
//
// A run that waits, for a queue or another task, may be waiting for someone to write the variable. Only
// a read that depends on nothing can come before that. In a shared program, a loop may be such a wait.
func (c *compiler) mayBind(main *ir.Graph) func(g *ir.Graph, read *ir.Node) bool {
	waits := false
	main.Walk(func(g *ir.Graph) {
		waits = waits || slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return n.Kind == ir.Recv || c.blocks(n) })
	})
	return func(g *ir.Graph, read *ir.Node) bool {
		if waits {
			return g == main && main.Dataflow && len(read.Inputs) == 1
		}
		return g == main || !c.Shared
	}
}

// needsEveryToken reports whether a node runs even when it is dead, so that no branch may be pruned before it.
func needsEveryToken(n *ir.Node) bool {
	return n.Kind == ir.ControlTrigger || n.Kind == ir.Send || n.Kind == ir.Recv
}
