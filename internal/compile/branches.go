package compile

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// markConditional finds the nodes of a dataflow graph that follow control flow.
func markConditional(g *ir.Graph) {
	for _, n := range g.Nodes {
		n.Conditional = g.Dataflow && (n.Kind >= ir.Switch ||
			slices.ContainsFunc(n.Inputs, func(v ir.Value) bool { return v.Node.Conditional }) ||
			slices.ContainsFunc(n.Control, func(before *ir.Node) bool { return before.Conditional }))
	}
}

// pruneBranches removes the v1 branches that a constant predicate never takes, such
// as the training half of a batch norm. That often leaves a plain graph.
func (c *compiler) pruneBranches(main *ir.Graph) {
	if !main.Dataflow || slices.ContainsFunc(main.Nodes, needsEveryToken) {
		return
	}
	c.simplify(main)
	p := branchPruner{dead: map[ir.Value]bool{}, skipped: map[*ir.Node]bool{}, forwarded: map[*ir.Node]ir.Value{}}
	for _, n := range main.Nodes {
		if c.ctx.Err() != nil {
			return
		}
		p.analyse(n)
	}
	if len(p.forwarded) == 0 || p.deadValueNeeded(main) {
		return
	}
	p.apply(main)
	main.Dataflow = slices.ContainsFunc(main.Nodes, func(n *ir.Node) bool { return n.Kind >= ir.Switch || c.blocks(n) })
	if !main.Dataflow {
		for _, n := range main.Nodes {
			n.Control = nil
		}
	}
	markConditional(main)
	c.inline(main)
}

type branchPruner struct {
	dead      map[ir.Value]bool
	skipped   map[*ir.Node]bool     // nodes that never run
	forwarded map[*ir.Node]ir.Value // the one live input of a Switch or Merge
}

func (p *branchPruner) analyse(n *ir.Node) {
	live := slices.DeleteFunc(slices.Clone(n.Inputs), func(v ir.Value) bool { return p.dead[v] })
	skip := len(live) < len(n.Inputs) || slices.ContainsFunc(n.Control, func(before *ir.Node) bool { return p.skipped[before] })
	if n.Kind == ir.Merge {
		skip = !slices.ContainsFunc(live, func(v ir.Value) bool { return v.Node.Kind != ir.NextIteration })
	}
	switch {
	case skip:
		p.skipped[n] = true
		for _, output := range n.Outs() {
			p.dead[output] = true
		}
	case n.Kind == ir.Merge && len(live) == 1 && len(n.Inputs) > 1 && n.Out(1).Uses() == 0:
		p.forwarded[n] = live[0]
	case n.Kind == ir.Switch && n.InTypes[1] == tensor.Bool:
		if predicate := p.known(n.Inputs[1]); predicate != nil && predicate.Rank() == 0 {
			p.forwarded[n] = n.Inputs[0]
			p.dead[n.Out(0)], p.dead[n.Out(1)] = Truth(predicate), !Truth(predicate)
		}
	}
}

// known returns the constant behind a value, looking through identities and decided branches.
func (p *branchPruner) known(v ir.Value) *tensor.Tensor {
	for v.Node.Kind != ir.Const {
		if source, found := p.forwarded[v.Node]; found {
			v = source
		} else if v.Node.Op == "Identity" {
			v = v.Node.Inputs[0]
		} else {
			return nil
		}
	}
	return v.Fact().Value
}

// deadValueNeeded reports whether a result, or a Merge that must stay, refers to what would be pruned.
func (p *branchPruner) deadValueNeeded(g *ir.Graph) bool {
	dead := func(v ir.Value) bool { return p.dead[v] }
	return slices.ContainsFunc(g.Results, dead) || slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool {
		_, forwarded := p.forwarded[n]
		return !p.skipped[n] && !forwarded && slices.ContainsFunc(n.Inputs, dead)
	})
}

func (p *branchPruner) apply(g *ir.Graph) {
	identities := map[*ir.Node]*ir.Node{}
	var nodes []*ir.Node
	for _, n := range g.Nodes {
		if source, found := p.forwarded[n]; found {
			identities[n] = p.identity(n, source)
			nodes = append(nodes, identities[n])
		} else if !p.skipped[n] {
			nodes = append(nodes, n)
		}
	}
	redirect := func(values []ir.Value) {
		for i, v := range values {
			if identity := identities[v.Node]; identity != nil {
				values[i] = identity.Out(0)
			}
		}
	}
	for _, n := range nodes {
		redirect(n.Inputs)
		n.Control = slices.DeleteFunc(n.Control, func(before *ir.Node) bool { return p.skipped[before] })
		for i, before := range n.Control {
			if identity := identities[before]; identity != nil {
				n.Control[i] = identity
			}
		}
	}
	redirect(g.Results)
	g.Nodes = nodes
}

func (p *branchPruner) identity(n *ir.Node, source ir.Value) *ir.Node {
	op := "Identity"
	if source.DType().IsRef() {
		op = "RefIdentity"
	}
	identity := newOp(op, n.Name, nil, source)
	identity.Control = n.Control
	if n.Kind == ir.Switch && n.Inputs[1].Constant() == nil {
		identity.Control = append(identity.Control, n.Inputs[1].Node) // an outer branch may still kill the predicate
	}
	return identity
}
