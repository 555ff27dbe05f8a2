package construct

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/grad"
)

// SeveredInputs returns the inputs through which libtensorflow's TF_AddGradients loses a gradient.
//
// That happens when one of ys feeds a later one. Its breadth-first search from xs may reach the later
// one by another way first. It then takes the earlier one for final, and differentiates it at once.
func (g *Graph) SeveredInputs(ys, xs []Output) ([]Input, error) {
	if err := g.Check(slices.Concat(ys, xs)...); err != nil || len(ys) < 2 {
		return nil, err
	}
	nodes, err := g.ancestors(ys)
	if err != nil {
		return nil, err
	}
	needed, final := setOf(nodes), setOf(mapSlice(ys, producer))
	consumers := func(n *Node) (inputs []Input) {
		for _, o := range n.Outputs() {
			inputs = append(inputs, o.Consumers()...)
		}
		return slices.DeleteFunc(inputs, func(in Input) bool { return !needed[in.Node] })
	}
	type visit struct{ node, lastY *Node }
	queue, seen := mapSlice(xs, func(x Output) visit { return visit{node: x.Node} }), setOf(mapSlice(xs, producer))
	for ; len(queue) > 0; queue = queue[1:] {
		for _, in := range consumers(queue[0].node) {
			if seen[in.Node] {
				continue
			}
			next := visit{in.Node, queue[0].lastY}
			if final[in.Node] {
				delete(final, next.lastY)
				next.lastY = in.Node
			}
			queue, seen[in.Node] = append(queue, next), true
		}
	}
	var severed []Input
	earlier := map[*Node]bool{}
	for _, y := range ys {
		if final[y.Node] && seen[y.Node] && !earlier[y.Node] {
			severed = append(severed, slices.DeleteFunc(consumers(y.Node), func(in Input) bool { return earlier[in.Node] })...)
			earlier[y.Node] = true
		}
	}
	return severed, nil
}

// sever makes the operations read those inputs through a StopGradient.
func sever(b grad.Builder, operations []*grad.Operation, inputs []Input) {
	for _, in := range inputs {
		for _, op := range operations {
			if op.Node == in.Node.Bound() {
				op.Inputs[in.Index] = first(apply(b, "StopGradient", nil, op.Inputs[in.Index]))
			}
		}
	}
}
