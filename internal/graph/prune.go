package graph

import (
	"maps"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// Request names the tensors that a run is given and must produce, and other nodes that it must run.
type Request struct {
	Feeds, Fetches, Targets []string
	// Done holds the nodes that have run already, so that control inputs from them are met.
	Done map[string]bool
}

type nodeList struct {
	defs  []*pb.NodeDef
	index map[string]int
}

func indexNodes(defs []*pb.NodeDef) (nodeList, error) {
	list := nodeList{defs: defs, index: make(map[string]int, len(defs))}
	for i, def := range defs {
		if _, taken := list.index[def.GetName()]; taken {
			return list, status.Invalidf("two nodes are named %q", def.GetName())
		}
		list.index[def.GetName()] = i
	}
	return list, nil
}

// Select returns the nodes that a request needs. Each follows its inputs, except
// for the back edges of loops, and otherwise they keep the order of the file.
func (g *Graph) Select(request Request) ([]*pb.NodeDef, error) {
	fed := make(map[Endpoint]bool, len(request.Feeds))
	for _, name := range request.Feeds {
		endpoint := ParseEndpoint(name)
		if fed[endpoint] {
			return nil, status.Invalidf("tensor %q is fed twice", name)
		}
		fed[endpoint] = true
	}
	roots := slices.Clone(request.Fetches)
	for _, target := range request.Targets {
		node, _ := ParseName(strings.TrimPrefix(target, "^"))
		roots = append(roots, "^"+node)
	}
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.nodes.order(roots, func(input string) (string, bool) {
		if node, control := strings.CutPrefix(input, "^"); control {
			return node, !request.Done[node] && (!fed[Endpoint{node, 0}] || !IsPlaceholder(g.node(node).GetOp()))
		}
		endpoint := ParseEndpoint(input)
		return endpoint.Node, !fed[endpoint]
	})
}

// SelectBody is Select for a function: it needs its results, its control results and its stateful nodes.
func (g *Graph) SelectBody(function *pb.FunctionDef) ([]*pb.NodeDef, error) {
	nodes, err := indexNodes(function.NodeDef)
	if err != nil {
		return nil, err
	}
	roots := slices.AppendSeq(slices.Collect(maps.Values(function.Ret)), maps.Values(function.ControlRet))
	for _, def := range function.NodeDef {
		if g.Signature(def.GetOp()).GetIsStateful() {
			roots = append(roots, def.Name)
		}
	}
	arguments := make(map[string]bool, len(function.GetSignature().GetInputArg()))
	for _, arg := range function.GetSignature().GetInputArg() {
		arguments[arg.Name] = true
	}
	return nodes.order(roots, func(input string) (string, bool) {
		node, _, _ := strings.Cut(strings.TrimPrefix(input, "^"), ":")
		return node, !arguments[node]
	})
}

// order sorts the nodes that roots depend on. producer gives the node behind
// an input, and false if the value comes from outside.
func (l nodeList) order(roots []string, producer func(input string) (string, bool)) ([]*pb.NodeDef, error) {
	resolve := func(inputs []string) ([]int, error) {
		nodes := make([]int, 0, len(inputs))
		for _, input := range inputs {
			name, inside := producer(input)
			if i, found := l.index[name]; inside && found {
				nodes = append(nodes, i)
			} else if inside {
				return nil, status.Errorf(status.NotFound, "the graph has no node %q", name)
			}
		}
		return nodes, nil
	}
	pending, err := resolve(roots)
	if err != nil {
		return nil, err
	}
	inputs := map[int][]int{} // of the needed nodes alone, so that a small run of a large graph is cheap
	for len(pending) > 0 {
		i := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; inputs[i] != nil {
			continue
		}
		if inputs[i], err = resolve(l.defs[i].GetInput()); err != nil {
			return nil, status.AtNode(status.Invalidf("%w", err), l.defs[i].Name, l.defs[i].Op)
		}
		pending = append(pending, inputs[i]...)
	}
	return l.postorder(inputs)
}

// postorder consumes inputs. It keeps its own stack, since a graph may be one long chain.
func (l nodeList) postorder(inputs map[int][]int) ([]*pb.NodeDef, error) {
	const open, done = 1, 2
	state := make(map[int]uint8, len(inputs))
	var sorted []*pb.NodeDef
	var stack []int
	for _, root := range slices.Sorted(maps.Keys(inputs)) {
		if state[root] == done {
			continue
		}
		for stack = append(stack, root); len(stack) > 0; {
			i := stack[len(stack)-1]
			if len(inputs[i]) == 0 {
				state[i], stack, sorted = done, stack[:len(stack)-1], append(sorted, l.defs[i])
				continue
			}
			next := inputs[i][0]
			state[i], inputs[i] = open, inputs[i][1:]
			switch {
			case state[next] == done || IsBackEdge(l.defs[next].GetOp(), l.defs[i].GetOp()):
			case state[next] == open:
				return nil, status.Invalidf("the graph has a cycle through node %q", l.defs[next].Name)
			default:
				stack = append(stack, next)
			}
		}
	}
	return sorted, nil
}

// IsBackEdge reports whether an edge between two ops closes a loop.
func IsBackEdge(from, to string) bool {
	return strings.TrimPrefix(from, "Ref") == "NextIteration" && strings.TrimPrefix(to, "Ref") == "Merge"
}

// Ops returns the ops that a request needs, sorted, with those of the functions that it calls.
func (g *Graph) Ops(request Request) ([]string, error) {
	pending, err := g.Select(request)
	if err != nil {
		return nil, err
	}
	ops, entered := map[string]bool{}, map[*pb.FunctionDef]bool{nil: true}
	for len(pending) > 0 {
		def := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		for _, name := range g.callees(def) {
			function := g.Function(name)
			if entered[function] {
				continue
			}
			entered[function] = true
			body, err := g.SelectBody(function)
			if err != nil {
				return nil, status.Errorf(status.CodeOf(err), "function %q: %w", name, err)
			}
			pending = append(pending, body...)
		}
		if g.Function(def.GetOp()) == nil {
			ops[def.GetOp()] = true
		}
	}
	return slices.Sorted(maps.Keys(ops)), nil
}

func (g *Graph) callees(def *pb.NodeDef) []string {
	var names []string
	if g.Function(def.GetOp()) != nil {
		names = append(names, def.GetOp())
	}
	for _, attr := range g.Signature(def.GetOp()).GetAttr() {
		switch attr.Type {
		case "func":
			names = append(names, def.Attr[attr.Name].GetFunc().GetName())
		case "list(func)":
			for _, function := range def.Attr[attr.Name].GetList().GetFunc() {
				names = append(names, function.GetName())
			}
		}
	}
	return names
}
