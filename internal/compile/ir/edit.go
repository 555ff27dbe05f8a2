package ir

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
)

// Editor changes a graph during one sweep over it, and keeps its use counts exact.
type Editor struct {
	Graph *Graph
	done  []*Node
}

// Rewrite calls visit on each node in order, and drops the nodes that nothing needs.
// visit sees the effect of every earlier replacement.
func (g *Graph) Rewrite(visit func(e *Editor, n *Node)) {
	g.count()
	e := &Editor{Graph: g, done: make([]*Node, 0, len(g.Nodes))}
	for _, n := range g.Nodes {
		if !n.dead {
			resolve(n.Inputs)
			visit(e, n)
			e.done = append(e.done, n)
		}
	}
	g.Nodes = e.done
	resolve(g.Results)
	for _, n := range g.Nodes {
		resolve(n.Inputs) // back edges, and values replaced after their first users were visited
	}
	g.count()
}

// count sets the use counts and removes the unneeded nodes.
func (g *Graph) count() {
	for _, n := range slices.Concat(g.Params, g.Nodes) {
		clear(n.outputs)
		n.controlUses = 0
	}
	g.Nodes = slices.DeleteFunc(g.Nodes, func(n *Node) bool { return n.dead })
	for _, n := range g.Nodes {
		n.use(+1)
	}
	for _, result := range g.Results {
		result.Node.outputs[result.Index].uses++
	}
	for _, n := range slices.Backward(g.Nodes) {
		if n.unneeded() {
			n.dead = true
			n.use(-1)
		}
	}
	g.Nodes = slices.DeleteFunc(g.Nodes, func(n *Node) bool { return n.dead })
}

func (n *Node) use(delta int) {
	for _, input := range n.Inputs {
		input.Node.outputs[input.Index].uses += delta
	}
	for _, control := range n.Control {
		control.controlUses += delta
	}
}

func (n *Node) unneeded() bool {
	return !n.dead && !n.Pinned && n.Kind != Param && n.controlUses == 0 &&
		!slices.ContainsFunc(n.outputs, func(o output) bool { return o.uses > 0 })
}

func resolve(values []Value) {
	for i := range values {
		for v := &values[i]; v.Node.outputs[v.Index].replacement.Node != nil; {
			*v = v.Node.outputs[v.Index].replacement
		}
	}
}

// release drops n if nothing needs it, and then whatever only it needed.
func release(n *Node) {
	for pending := []*Node{n}; len(pending) > 0; {
		n, pending = pending[len(pending)-1], pending[:len(pending)-1]
		if !n.unneeded() {
			continue
		}
		n.dead = true
		resolve(n.Inputs)
		n.use(-1)
		for _, input := range n.Inputs {
			pending = append(pending, input.Node)
		}
	}
}

// Dead reports whether n has been dropped.
func (n *Node) Dead() bool { return n.dead }

// Add puts a new node just before the one being visited.
func (e *Editor) Add(n *Node) *Node {
	resolve(n.Inputs)
	n.use(+1)
	e.done = append(e.done, n)
	return n
}

// Replace makes every user of a value use another, which must already be in the graph.
func (e *Editor) Replace(old, with Value) {
	from, to := &old.Node.outputs[old.Index], &with.Node.outputs[with.Index]
	to.uses += from.uses
	*from = output{replacement: with}
	release(old.Node)
}

// Supersede replaces all of a node's outputs and drops it, even if it is pinned.
func (e *Editor) Supersede(n *Node, with ...Value) {
	n.Pinned = true // until every output has moved
	for i, value := range with {
		e.Replace(n.Out(i), value)
	}
	n.Pinned = false
	release(n)
}

// SetInput changes one input of a node.
func (e *Editor) SetInput(n *Node, i int, value Value) {
	resolve(n.Inputs)
	old := n.Inputs[i]
	n.Inputs[i] = value
	value.Node.outputs[value.Index].uses++
	old.Node.outputs[old.Index].uses--
	release(old.Node)
}

// Splice puts the nodes of a plain graph in place of the node that calls it.
func (e *Editor) Splice(call *Node, body *Graph) {
	body.count()
	for i, param := range body.Params {
		param.outputs[0].replacement = call.Args()[i]
	}
	for _, n := range body.Nodes {
		clear(n.outputs)
	}
	for _, n := range body.Nodes {
		e.Add(n)
	}
	resolve(body.Results)
	e.Supersede(call, body.Results...)
}

// AddInvariant passes a value to every trip of a While, and returns the body's parameter for it.
func (e *Editor) AddInvariant(loop *Node, value Value) Value {
	op := *loop.Node
	op.InTypes = append(slices.Clip(op.InTypes), value.DType())
	op.OutTypes = op.InTypes
	loop.Node, loop.Inputs = &op, append(loop.Inputs, value)
	loop.Facts, loop.outputs = append(loop.Facts, kernel.Fact{}), append(loop.outputs, output{})
	value.Node.outputs[value.Index].uses++
	var param *Node
	for _, g := range loop.Bodies {
		param = NewParam(value.Node.Name, value.DType())
		param.Facts[0] = value.Fact()
		g.Params = append(g.Params, param)
	}
	body := loop.Bodies[1]
	body.Results = append(body.Results, param.Out(0))
	param.outputs[0].uses++
	return param.Out(0)
}

// SetArg gives a While another starting value, perhaps of another type, for its argument i.
func (e *Editor) SetArg(loop *Node, i int, value Value) {
	e.SetInput(loop, i, value)
	op := *loop.Node
	op.InTypes = Types(loop.Inputs)
	op.OutTypes = op.InTypes
	loop.Node = &op
	for _, g := range loop.Bodies {
		param := *g.Params[i].Node
		param.OutTypes = op.InTypes[i : i+1]
		g.Params[i].Node = &param
	}
}

// Substitute makes a graph use new nodes in place of some parameters; the other entries are nil.
// The body of a loop still passes those parameters on.
func (g *Graph) Substitute(nodes []*Node, loopBody bool) {
	var added []*Node
	for i, n := range nodes {
		if n != nil {
			g.Params[i].outputs[0].replacement = n.Out(0)
			added = append(added, n)
		}
	}
	for _, n := range g.Nodes {
		resolve(n.Inputs)
	}
	resolve(g.Results)
	for i, n := range nodes {
		if n != nil && loopBody {
			g.Results[i] = g.Params[i].Out(0)
		}
	}
	g.Nodes = append(added, g.Nodes...)
	g.count()
}
