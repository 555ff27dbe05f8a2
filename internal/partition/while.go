package partition

import (
	"cmp"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// loopBuilder makes the nodes of one v1 loop.
type loopBuilder struct {
	site
	frame    string
	parallel int
}

func (l loopBuilder) enter(v value, invariant bool) *node {
	n := l.add("Enter", "enter", opdef.Values{"frame_name": l.frame, "is_constant": invariant, "parallel_iterations": l.parallel}, v)
	n.portable, n.follows = v.dtype() != tensor.Resource, invariant
	return n
}

// merge returns the node that holds a loop variable. It needs closing.
func (l loopBuilder) merge(first value) *node {
	entered := l.enter(first, false).out(0)
	return l.add("Merge", "merge", nil, entered, entered)
}

// close gives a loop variable its value for the next trip.
func (l loopBuilder) close(merge *node, next value) *node {
	n := l.add("NextIteration", "next", nil, next)
	merge.inputs[1] = n.out(0)
	return n
}

// lowerWhile adds a loop variable of its own, the baton. A trip's test waits for it, and it waits
// for the effects of the trip before, so that they happen in the order that a While gives them.
func (s site) lowerWhile(n *node, gate *node) (*lowering, error) {
	l := loopBuilder{s, s.uniqueName(n.name + "/frame"), max(n.op.Attr.Int("parallel_iterations"), 1)}
	test, step := callees(n)[0], callees(n)[1]
	baton := l.merge(s.constant(s.scope+"baton", tensor.Scalar(true)).after(gate).out(0))
	invariant := invariantsOf(s.graph.Function(step.GetName()), len(n.inputs))
	current := make([]value, len(n.inputs))
	for i, input := range n.inputs {
		if invariant[i] {
			current[i] = l.enter(input, true).out(0)
		} else {
			current[i] = l.merge(input).out(0)
		}
	}
	more, err := s.within("cond").condition(test, current, baton)
	if err != nil {
		return nil, err
	}
	routes := mapSlice(current, func(v value) *node { return s.route(v, more, 2) })
	trip := s.within("body")
	pivot := trip.pivot(more, 1, 2)
	b, err := trip.inline(step, mapSlice(routes, func(route *node) value { return route.out(1) }), pivot)
	if err = cmp.Or(err, checkResults(b.results, n.op)); err != nil {
		return nil, err
	}
	batonRoute := s.route(baton.out(0), more, 2)
	passed := l.close(baton, batonRoute.out(1)).after(b.effects...)
	lowered := &lowering{done: s.forward("done", s.add("Exit", "exit", nil, batonRoute.out(0)).out(0), nil)}
	for i, route := range routes {
		if invariant[i] {
			lowered.outputs = append(lowered.outputs, s.forward("output", n.inputs[i], lowered.done).out(0))
			continue
		}
		l.close(current[i].node, b.results[i])
		if slices.Contains(n.op.InTypes, tensor.Resource) { // it may come from a read, which must precede the next trip's writes
			passed.after(s.forward("computed", b.results[i], nil))
		}
		lowered.outputs = append(lowered.outputs, s.add("Exit", "exit", nil, route.out(0)).out(0))
	}
	return lowered, nil
}

// condition inlines a loop's test, and returns the output of its LoopCond.
func (s site) condition(test *pb.NameAttrList, current []value, baton *node) (value, error) {
	b, err := s.inline(test, s.held("input", current, baton), baton)
	if err != nil {
		return value{}, err
	}
	if len(b.results) != 1 {
		return value{}, status.Invalidf("a loop's condition must give one tensor, not %d", len(b.results))
	}
	truth := s.add("ToBool", "truth", nil, b.results[0]).after(b.effects...)
	return s.add("LoopCond", "LoopCond", nil, truth.out(0)).out(0), nil
}

// invariantsOf reports which of its count arguments a loop's body gives back as they came.
func invariantsOf(function *pb.FunctionDef, count int) []bool {
	invariant := make([]bool, count)
	args, results := function.GetSignature().GetInputArg(), function.GetSignature().GetOutputArg()
	if len(args) != count || len(results) != count {
		return invariant
	}
	sources := map[string]string{}
	for _, def := range function.NodeDef {
		if def.GetOp() == "Identity" && len(def.Input) > 0 {
			sources[def.Name] = def.Input[0]
		}
	}
	for i, result := range results {
		source := function.Ret[result.GetName()]
		for range len(sources) {
			name, _, isOutput := strings.Cut(source, ":")
			if !isOutput || sources[name] == "" {
				break
			}
			source = sources[name]
		}
		invariant[i] = source == args[i].GetName()
	}
	return invariant
}
