package partition

import (
	"cmp"
	"slices"

	"github.com/runnel-ml/runnel/internal/graph/devicename"
	"github.com/runnel-ml/runnel/internal/status"
)

// group is a set of nodes that must share a device, in a union-find forest.
type group struct {
	parent  *group
	wanted  devicename.Name
	needed  devicename.Name // what its resources want, which outweighs the rest
	fixed   *device
	failure error
	device  *device
}

func (g *group) root() *group {
	for g.parent != nil {
		if g.parent.parent != nil {
			g.parent = g.parent.parent
		}
		g = g.parent
	}
	return g
}

// absorb joins two groups. Where they want different devices g has its way, which is an error if strict.
func (g *group) absorb(other *group, n *node, strict bool) {
	if g, other = g.root(), other.root(); g == other {
		return
	}
	merged, agree := g.wanted.Merge(other.wanted)
	needed, possible := g.needed.Merge(other.needed)
	switch {
	case g.fixed != nil && other.fixed != nil && g.fixed != other.fixed:
		n.failure = status.Invalidf("it must share a device with resources on both %s and %s", g.fixed.Name, other.fixed.Name)
		return
	case !possible:
		n.failure = status.Invalidf("it must share a device with resources on both %s and %s", g.needed, other.needed)
		return
	case agree:
		g.wanted = merged
	case strict:
		g.failure = status.Invalidf("%q is colocated with nodes on %q, but it is on %q", n.name, g.wanted.String(), other.wanted.String())
	default:
		g.wanted, _ = needed.Merge(g.wanted)
	}
	other.parent, g.needed, g.fixed, g.failure = g, needed, cmp.Or(g.fixed, other.fixed), cmp.Or(g.failure, other.failure)
}

// place gives each node a device, or a failure. The nodes are sorted.
func (d *devices) place(nodes []*node) {
	groups := d.colocate(nodes)
	for _, n := range nodes {
		g := groups[n].root()
		if g.device = cmp.Or(g.device, g.fixed); g.device == nil && g.failure == nil {
			g.device, g.failure = d.choose(g.wanted, n.preference())
		}
		n.device, n.failure = cmp.Or(g.device, d.home), cmp.Or(n.failure, g.failure)
	}
}

func (d *devices) colocate(nodes []*node) map[*node]*group {
	groups, named := make(map[*node]*group, len(nodes)), make(map[string]*group, len(nodes))
	for _, n := range nodes {
		n.failure, n.device = nil, nil
		groups[n] = &group{wanted: n.wanted, fixed: n.fixed}
		if named[n.name] = groups[n]; n.makesResource() {
			groups[n].needed = n.wanted
		}
	}
	for _, n := range nodes {
		for _, name := range n.groups {
			named[name] = cmp.Or(named[name], groups[n])
			named[name].absorb(groups[n], n, !d.soft)
		}
	}
	for _, n := range nodes {
		if len(callees(n)) > 0 {
			continue // it will be lowered if its resources are elsewhere
		}
		for i, input := range n.inputs {
			if isHandle(n.op.InTypes[i]) || isBackEdge(input.node, n) {
				groups[input.node].absorb(groups[n], n, false)
			}
		}
	}
	return groups
}

// shapeOps are better run where their input is than after it has been sent.
var shapeOps = []string{"Shape", "ShapeN", "Size", "Rank"}

func (n *node) preference() *device {
	if len(n.inputs) > 0 && (n.follows || n.is("Exit") || slices.Contains(shapeOps, n.op.Op)) {
		return cmp.Or(n.inputs[0].node.device, n.near)
	}
	return n.near
}

// spread gives each device its own copy of the cheap nodes that it uses. An Enter needs that: one that
// is no constant fires only in a loop's first trip, and a receiver would wait for it in every trip.
func (w *work) spread() error {
	type copyKey struct {
		original *node
		device   *device
	}
	copies, pending := map[copyKey]*node{}, slices.Clone(w.nodes)
	local := func(n *node, on *device) *node {
		if !n.portable || n.device == on {
			return n
		}
		key := copyKey{n, on}
		if copies[key] == nil {
			clone := *n
			clone.name, clone.device, clone.inputs, clone.controls = w.uniqueName(n.name), on, slices.Clone(n.inputs), slices.Clone(n.controls)
			copies[key], pending = &clone, append(pending, &clone)
			w.count(&clone)
		}
		return copies[key]
	}
	// Users come first, so that a node is copied before its own inputs are replaced.
	for len(pending) > 0 {
		n := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		for i, input := range n.inputs {
			n.inputs[i].node = local(input.node, n.device)
		}
		for i, control := range n.controls {
			n.controls[i] = local(control, n.device)
		}
		if err := w.check(); err != nil {
			return err
		}
	}
	w.sort()
	return nil
}
