package construct

import (
	"cmp"
	"slices"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// SetShape adds to what is known of an output's shape. Nodes that already use it keep their shapes.
func (g *Graph) SetShape(o Output, shape tensor.Partial) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.check(o); err != nil {
		return err
	}
	if slices.ContainsFunc(shape.Dims, func(size int) bool { return size < tensor.Unknown }) || len(shape.Dims) > tensor.MaxRank {
		return status.Invalidf("%v is not a shape", []int(shape.Dims))
	}
	shape.Dims = shape.Dims.Clone()
	merged, ok := o.fact().Shape.Merge(shape)
	if !ok {
		return status.Invalidf("tensor %q has shape %v, which does not fit %v", o, merged, shape)
	}
	o.outlet().Shape = merged
	return nil
}

// SetContent says what lies behind a resource handle or in a list.
func (g *Graph) SetContent(o Output, dtype tensor.DType, shape tensor.Partial) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.check(o); err != nil {
		return err
	}
	o.Node.settle()
	o.outlet().held = content{dtype, shape}
	return nil
}

// revision is a node's parts, for an edit to change. They are its own copies.
type revision struct {
	signature *pb.OpDef
	def       *pb.NodeDef
	inputs    []Output
	controls  []*Node
}

// edit changes a node, or leaves it as it was. Its outputs keep their types, and it may gain more.
func (n *Node) edit(change func(*revision) error) error {
	g := n.graph
	g.mu.Lock()
	defer g.mu.Unlock()
	r := revision{n.bound.Def, copyDef(n.def), slices.Clone(n.inputs), slices.Clone(n.controls)}
	r.def.Attr = cloneAttrs(r.def.Attr)
	if err := change(&r); err != nil {
		return n.bound.Blame(err)
	}
	if err := cmp.Or(g.check(r.inputs...), g.checkNodes(r.controls...)); err != nil {
		return n.bound.Blame(err)
	}
	bound, err := bindDef(r.signature, r.def)
	if err != nil {
		return err
	}
	if err := bound.CheckInputs(mapSlice(r.inputs, Output.dtype)); err != nil {
		return err
	}
	if old := n.bound.OutTypes; len(bound.OutTypes) < len(old) || !slices.Equal(bound.OutTypes[:len(old)], old) {
		return bound.Blame(status.Invalidf("the outputs cannot change from %v to %v", old, bound.OutTypes))
	}
	n.settle()
	n.unlink()
	r.def.Input = inputNames(r.inputs, r.controls)
	n.def, n.inputs, n.controls = r.def, r.inputs, r.controls
	n.bind(bound)
	n.link()
	g.edited = append(g.edited, n)
	g.edits.Add(1)
	return nil
}

func (n *Node) unlink() {
	for _, input := range n.inputs {
		from := input.outlet()
		from.consumers = slices.DeleteFunc(from.consumers, func(in Input) bool { return in.Node == n })
	}
	for _, control := range n.controls {
		control.dependents = slices.DeleteFunc(control.dependents, func(d *Node) bool { return d == n })
	}
}

// UpdateEdge makes from feed an input, in place of what did. Their types and shapes must agree.
func (g *Graph) UpdateEdge(from Output, to Input) error {
	if err := g.checkNodes(to.Node); err != nil {
		return err
	}
	return to.Node.edit(func(r *revision) error {
		if err := g.check(from); err != nil {
			return err
		}
		if to.Index < 0 || to.Index >= len(r.inputs) {
			return status.Errorf(status.OutOfRange, "there is no input %d among %d", to.Index, len(r.inputs))
		}
		old, given := r.inputs[to.Index].fact().Shape, from.fact().Shape
		if _, ok := old.Merge(given); !ok {
			return status.Invalidf("input %d has shape %v, but %q has shape %v", to.Index, old, from, given)
		}
		r.inputs[to.Index] = from
		return nil
	})
}

// AddControlInput makes the node wait for another.
func (n *Node) AddControlInput(before *Node) error {
	return n.edit(func(r *revision) error {
		r.controls = distinct(append(r.controls, before))
		return nil
	})
}

// RemoveControlInputs drops all of the node's control inputs.
func (n *Node) RemoveControlInputs() error {
	return n.edit(func(r *revision) error {
		r.controls = nil
		return nil
	})
}

// AddWhileInput gives a While node one more loop variable. Its functions must be replaced to match.
func (n *Node) AddWhileInput(from Output) error {
	return n.edit(func(r *revision) error {
		if n.kind() != whileOp {
			return status.Invalidf("only a While node can gain an input")
		}
		if err := n.graph.check(from); err != nil {
			return err
		}
		r.inputs = append(r.inputs, from)
		return setAttrs(r.def.Attr, opdef.Values{"T": mapSlice(r.inputs, func(o Output) tensor.DType { return o.dtype().Base() })})
	})
}

// SetAttr sets an attribute, or removes it if value is nil.
func (n *Node) SetAttr(name string, value *pb.AttrValue) error {
	return n.edit(func(r *revision) error {
		if r.def.Attr[name] = value; value == nil {
			delete(r.def.Attr, name)
		}
		return nil
	})
}

// SetDevice changes the device that the node asks for.
func (n *Node) SetDevice(device string) error {
	return n.edit(func(r *revision) error {
		r.def.Device = device
		return nil
	})
}
