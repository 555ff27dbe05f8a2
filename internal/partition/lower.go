package partition

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/graph/devicename"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// functionalKind returns "Call", "If", "Case" or "While" for an op that runs functions in its place.
func functionalKind(op *opdef.Node) string {
	switch kind := strings.TrimPrefix(op.Op, "Stateless"); {
	case kind == "If" || kind == "Case" || kind == "While":
		return kind
	case kind == "PartitionedCall" || kind == "StatefulPartitionedCall" || opdef.Lookup(op.Op) == nil:
		return "Call"
	}
	return ""
}

// callees returns the functions of a functional node. An If's are in the order of a Switch's outputs.
func callees(n *node) []*pb.NameAttrList {
	switch attr := n.op.Attr; functionalKind(n.op) {
	case "If":
		return []*pb.NameAttrList{attr.Func("else_branch"), attr.Func("then_branch")}
	case "Case":
		return attr.Funcs("branches")
	case "While":
		return []*pb.NameAttrList{attr.Func("cond"), attr.Func("body")}
	case "Call":
		if opdef.Lookup(n.op.Op) == nil { // the op is itself a function
			return []*pb.NameAttrList{{Name: n.op.Op, Attr: attr.Given()}}
		}
		return []*pb.NameAttrList{attr.Func("f")}
	}
	return nil
}

// placeAndLower places the nodes, and lowers those that span devices until none does.
// The rest stay whole, since an executor runs them much faster than their lowered form.
func (w *work) placeAndLower() error {
	requests := map[string][]devicename.Name{}
	for lowered := true; lowered; {
		w.sort()
		w.devices.place(w.nodes)
		lowered = false
		conditional := conditionalNodes{}
		for _, n := range w.nodes {
			conditional.add(n)
			if n.failure != nil {
				continue
			}
			spans, err := w.spans(n, requests)
			if spans {
				lowered, err = true, w.lower(n, conditional[n])
			}
			if err != nil {
				return n.op.Blame(err)
			}
		}
	}
	for _, n := range w.nodes {
		if n.failure != nil {
			return n.op.Blame(fmt.Errorf("it cannot be placed: %w", n.failure))
		}
	}
	return nil
}

// conditionalNodes holds those that follow the user's own v1 control flow: they may be dead, or run many times.
type conditionalNodes map[*node]bool

// add must be given the nodes in order. It reports whether n belongs.
func (c conditionalNodes) add(n *node) bool {
	c[n] = n.written && (n.is("Switch") || n.is("_SwitchN") || n.is("Enter")) ||
		slices.ContainsFunc(n.predecessors(), func(before *node) bool { return c[before] })
	return c[n]
}

// spans reports whether n is a functional node whose resources, or parts of whose bodies, are on other devices.
func (w *work) spans(n *node, known map[string][]devicename.Name) (bool, error) {
	functions := callees(n)
	for _, function := range functions {
		requests, err := w.requestsOf(function.GetName(), n.depth, known)
		if err != nil {
			return false, err
		}
		for _, wanted := range requests {
			if chosen, _ := w.devices.choose(wanted, n.device); chosen != n.device {
				return true, nil
			}
		}
	}
	elsewhere := func(v value) bool { return v.dtype() == tensor.Resource && v.node.device != n.device }
	return len(functions) > 0 && slices.ContainsFunc(n.inputs, elsewhere), nil
}

// requestsOf returns the devices that a function's nodes ask for, with those of the functions that it runs.
func (w *work) requestsOf(name string, depth int, known map[string][]devicename.Name) ([]devicename.Name, error) {
	const requestBytes = 128
	function := w.graph.Function(name)
	if requests, found := known[name]; found || function == nil {
		return requests, nil
	}
	if err := w.checkDepth(depth, name); err != nil {
		return nil, err
	}
	known[name] = nil // in case it recurses
	requests := map[devicename.Name]bool{}
	for _, def := range function.NodeDef {
		wanted, _ := devicename.Parse(def.GetDevice()) // a bad name matters only if the function is lowered
		requests[wanted] = true
		for _, callee := range functionsNamed(def.GetOp(), def.GetAttr()) {
			more, err := w.requestsOf(callee, depth+1, known)
			if err = cmp.Or(err, w.check()); err != nil {
				return nil, err
			}
			for _, wanted := range more {
				requests[wanted] = true
			}
		}
	}
	known[name] = slices.Collect(maps.Keys(requests))
	w.unreserved += len(requests) * requestBytes
	return known[name], nil
}

// lower replaces a functional node. One that is exposed follows v1 control flow, where any one input may be dead.
func (w *work) lower(n *node, exposed bool) (err error) {
	s := site{work: w, scope: n.name + "/", near: n.device, depth: n.depth}
	gate := s.gate(n, exposed)
	switch functionalKind(n.op) {
	case "Call":
		n.lowered, err = s.lowerCall(n, gate)
	case "While":
		n.lowered, err = s.lowerWhile(n, gate)
	default:
		n.lowered, err = s.lowerBranch(n, gate)
	}
	return err
}

// gate returns a node that is live if and when n may start, or nil if that needs no more than its inputs.
func (s site) gate(n *node, exposed bool) *node {
	waits := slices.Clone(n.controls)
	for _, input := range n.inputs {
		// A loop's constants are live in every trip, so they matter only if there is nothing else.
		if exposed && (!input.node.isInvariant() || len(waits) == 0) {
			waits = append(waits, s.forward("ready", input, nil))
		}
	}
	if len(waits) == 0 {
		return n.pivot
	}
	if !exposed { // or else it may be in a loop that the pivot is not
		waits = append(waits, n.pivot)
	}
	return s.add("NoOp", "start", nil).after(waits...)
}

// forward passes a value on from where it is, after gate.
func (s site) forward(name string, v value, gate *node) *node {
	n := s.add("Identity", name, nil, v).after(gate)
	n.follows, n.portable = true, v.node.portable
	return n
}

// held returns values that wait for gate, if there is one.
func (s site) held(name string, values []value, gate *node) []value {
	if gate == nil {
		return values
	}
	return mapSlice(values, func(v value) value { return s.forward(name, v, gate).out(0) })
}

// finish returns a body's results, held until its effects have happened, and a node that follows both.
func (s site) finish(b body, pivot *node) *lowering {
	var effects *node
	if len(b.effects) > 0 {
		effects = s.add("NoOp", "effects", nil).after(b.effects...)
	}
	l := &lowering{done: s.add("NoOp", "done", nil).after(effects, pivot)}
	for _, result := range b.results {
		output := s.forward("output", result, effects)
		l.outputs = append(l.outputs, output.out(0))
		l.done.after(output)
	}
	return l
}

func (s site) lowerCall(n *node, gate *node) (*lowering, error) {
	args := n.inputs
	if gate != n.pivot {
		args = s.held("input", args, gate)
	}
	b, err := s.inline(callees(n)[0], args, gate)
	if err != nil {
		return nil, err
	}
	return s.finish(b, gate), checkResults(b.results, n.op)
}

// route passes a value to the one of count outputs that selector picks.
func (s site) route(v, selector value, count int) *node {
	var n *node
	if selector.dtype() == tensor.Bool {
		n = s.add("Switch", "switch", nil, v, selector)
	} else {
		n = s.add("_SwitchN", "switch", opdef.Values{"num_outs": count}, v, selector)
	}
	n.follows, n.portable = true, v.node.portable
	return n
}

// pivot returns a node that is live when selector picks this output. Each device works that out for itself.
func (s site) pivot(selector value, output, count int) *node {
	sides := s.route(selector, selector, count)
	pivot := s.forward("pivot", sides.out(output), nil)
	sides.portable, pivot.portable = true, true
	return pivot
}

func (s site) lowerBranch(n *node, gate *node) (*lowering, error) {
	functions, convert := callees(n), "ToBool"
	if functionalKind(n.op) == "Case" {
		convert = "Identity"
	}
	selector := s.add(convert, "selector", nil, n.inputs[0]).after(gate).out(0)
	routes := make([]*node, len(n.inputs)-1)
	for i, input := range n.inputs[1:] { // each has an output for every branch
		routes[i] = s.route(input, selector, len(functions))
		if err := s.check(); err != nil {
			return nil, err
		}
	}
	ends := make([][]value, len(n.op.OutTypes)+1) // by output and then by branch; the last is for being done
	for i, function := range functions {
		branch := s.within(fmt.Sprint("branch_", i))
		pivot := branch.pivot(selector, i, len(functions))
		b, err := branch.inline(function, mapSlice(routes, func(route *node) value { return route.out(i) }), pivot)
		if err = cmp.Or(err, checkResults(b.results, n.op)); err != nil {
			return nil, err
		}
		finished := branch.finish(b, pivot)
		for j, end := range append(finished.outputs, branch.forward("taken", pivot.out(0), finished.done).out(0)) {
			ends[j] = append(ends[j], end)
		}
	}
	merges := mapSlice(ends, func(sides []value) value { return s.add("Merge", "merge", nil, sides...).out(0) })
	last := len(merges) - 1
	return &lowering{outputs: merges[:last], done: merges[last].node}, nil
}
