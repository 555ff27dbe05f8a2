package construct

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// PartialRun is one run of a graph whose feeds come, and whose fetches are taken, in several steps.
// A node runs in the first step that needs it, and later steps get the values that it gave.
type PartialRun struct {
	session *Session
	handle  string // by which a remote session's master knows it

	mu               sync.Mutex
	unfed, unfetched map[Output]bool
	feeds            map[Output]bool
	targets          []*Node
	needed           map[*Node]bool // by the whole run
	done             map[*Node]bool
	values           map[Output]*tensor.Tensor
	over             bool
}

func setOf[T comparable](members []T) map[T]bool {
	set := make(map[T]bool, len(members))
	for _, member := range members {
		set[member] = true
	}
	return set
}

// NewPartialRun starts a run of everything that request lists. Its targets run in the step that
// names them, or else in the last: the one after which no feed or fetch is left.
func (s *Session) NewPartialRun(request Request) (*PartialRun, error) {
	if s.remote != nil {
		return s.newRemotePartialRun(request)
	}
	if _, err := s.Callable(request); err != nil {
		return nil, err
	}
	p := &PartialRun{
		session: s, feeds: setOf(request.Feeds), unfed: setOf(request.Feeds), unfetched: setOf(request.Fetches),
		targets: slices.Clone(request.Targets), done: map[*Node]bool{}, values: map[Output]*tensor.Tensor{},
	}
	nodes, _, err := p.plan(request, nil)
	p.needed = setOf(nodes)
	return p, err
}

// Run takes one step, as Session.Run does. Each feed and fetch may be named in one step only.
// A step that is refused leaves the run as it was, and one that fails ends it.
func (p *PartialRun) Run(ctx context.Context, step Request, feeds, results []*tensor.Tensor) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.check(step, feeds, results); err != nil {
		return err
	}
	if p.session.remote != nil {
		return p.runRemotely(ctx, step, feeds, results)
	}
	last := len(step.Feeds) == len(p.unfed) && len(setOf(step.Fetches)) == len(p.unfetched)
	if last {
		step.Targets = p.targets
	}
	known := maps.Clone(p.values)
	for i, o := range step.Feeds {
		known[o] = feeds[i].Clone()
	}
	nodes, used, err := p.plan(step, known)
	if err != nil {
		return err
	}
	for _, o := range used {
		if known[o] == nil {
			return status.Invalidf("the step needs %q, which has not been fed", o)
		}
	}
	p.values, p.over = known, true
	if err := p.execute(ctx, step, nodes, used); err != nil {
		return err
	}
	for _, o := range step.Feeds {
		delete(p.unfed, o)
	}
	for i, o := range step.Fetches {
		delete(p.unfetched, o)
		results[i] = p.values[o].Clone()
	}
	if p.over = last; last {
		p.values = nil
	}
	return nil
}

func (p *PartialRun) check(step Request, feeds, results []*tensor.Tensor) error {
	switch {
	case p.session.open.Err() != nil:
		return errClosed()
	case p.over:
		return status.Invalidf("the partial run is over")
	case len(feeds) != len(step.Feeds) || len(results) != len(step.Fetches):
		return status.Invalidf("expected %d feeds and %d results, got %d and %d", len(step.Feeds), len(step.Fetches), len(feeds), len(results))
	}
	for i, o := range step.Feeds {
		if !p.unfed[o] || slices.Contains(step.Feeds[:i], o) {
			return status.Invalidf("%q has been fed already, or was not listed when the run was set up", o)
		}
		if feeds[i] == nil || feeds[i].DType() != o.DType().Base() {
			return status.Invalidf("feed %q needs a value of type %v", o, o.DType().Base())
		}
	}
	for _, o := range step.Fetches {
		if !p.unfetched[o] {
			return status.Invalidf("%q has been fetched already, or was not listed when the run was set up", o)
		}
	}
	for _, n := range step.Targets {
		if !slices.Contains(p.targets, n) {
			return status.Invalidf("a target was not listed when the run was set up")
		}
	}
	return nil
}

// plan returns the nodes that a step must run, in order, and the fed or known values that it uses.
func (p *PartialRun) plan(step Request, known map[Output]*tensor.Tensor) (nodes []*Node, used []Output, err error) {
	p.session.graph.mu.Lock()
	defer p.session.graph.mu.Unlock()
	var backEdges []*Node
	sources := func(inputs []Output, controls []*Node) (before []*Node) {
		for _, input := range inputs {
			if p.feeds[input] || known[input] != nil {
				used = append(used, input)
			} else {
				before = append(before, input.Node)
			}
		}
		for _, control := range controls {
			if fed := (Output{control, 0}); p.feeds[fed] && graph.IsPlaceholder(control.op) {
				used = append(used, fed)
			} else if !p.done[control] {
				before = append(before, control)
			}
		}
		return before
	}
	before := func(n *Node) []*Node {
		nodes := sources(n.inputs, n.controls)
		for _, from := range nodes {
			if graph.IsBackEdge(from.op, n.op) {
				backEdges = append(backEdges, from)
			}
		}
		return nodes
	}
	listed := map[*Node]bool{}
	for roots := sources(step.Fetches, step.Targets); len(roots) > 0 && err == nil; roots, backEdges = backEdges, nil {
		err = walk(roots, before, func(n *Node) bool { return !listed[n] }, func(n *Node) { nodes, listed[n] = append(nodes, n), true })
	}
	return nodes, distinct(used), err
}

// execute runs nodes, and keeps the fetches and the values that later steps may need.
func (p *PartialRun) execute(ctx context.Context, step Request, nodes []*Node, used []Output) error {
	finished, kept := p.frontier(nodes)
	request := graph.Request{Done: map[string]bool{}}
	kept = distinct(append(kept, step.Fetches...))
	targets := slices.DeleteFunc(slices.Clone(step.Targets), func(n *Node) bool { return p.done[n] })
	request.Feeds, request.Fetches, request.Targets = Request{used, kept, targets}.names()
	for n := range p.done {
		request.Done[n.name] = true
	}
	callable, err := p.session.engine.PrepareRequest(request)
	if err != nil {
		return err
	}
	results := make([]*tensor.Tensor, len(kept))
	if err := p.session.run(ctx, callable, mapSlice(used, func(o Output) *tensor.Tensor { return p.values[o] }), results); err != nil {
		return err
	}
	for i, o := range kept {
		p.values[o] = results[i]
	}
	for _, n := range finished {
		p.done[n] = true
	}
	return nil
}

// frontier returns which of a step's nodes never run again, and their outputs that are still needed.
// References, and values inside a branch or a loop, cannot be kept, so their nodes run again.
func (p *PartialRun) frontier(nodes []*Node) (finished []*Node, kept []Output) {
	p.session.graph.mu.Lock()
	defer p.session.graph.mu.Unlock()
	depth, complete := make(map[*Node]int, len(nodes)), map[*Node]bool{}
	for _, n := range nodes {
		if depth[n] = nesting(n, depth); depth[n] == 0 {
			finished, complete[n] = append(finished, n), true
		}
	}
	for _, n := range finished {
		for _, o := range n.outputs() {
			later := slices.ContainsFunc(o.outlet().consumers, func(in Input) bool { return p.needed[in.Node] && !complete[in.Node] })
			if (later || p.unfetched[o]) && !p.feeds[o] && !o.dtype().IsRef() && n.op != "Const" {
				kept = append(kept, o)
			}
		}
	}
	return finished, kept
}

// nesting counts the Switch and Enter nodes that stand open above a node.
func nesting(n *Node, depths map[*Node]int) (depth int) {
	inLoop := false
	for _, from := range n.predecessors() {
		depth, inLoop = max(depth, depths[from]), inLoop || graph.IsBackEdge(from.op, n.op)
	}
	switch strings.TrimPrefix(n.op, "Ref") {
	case "Switch", "_SwitchN", "Enter":
		depth++
	case "Exit":
		depth -= 2
	case "Merge":
		if !inLoop {
			depth--
		}
	}
	return max(depth, 0)
}
