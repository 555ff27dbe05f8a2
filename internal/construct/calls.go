package construct

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// opKind says how a node runs functions.
type opKind int

const (
	plainOp opKind = iota
	callOp
	ifOp
	caseOp
	whileOp
)

func (n *Node) kind() opKind {
	switch n.def.Op {
	case "PartitionedCall", "StatefulPartitionedCall":
		return callOp
	case "If", "StatelessIf":
		return ifOp
	case "Case", "StatelessCase":
		return caseOp
	case "While", "StatelessWhile":
		return whileOp
	}
	if n.callsItsOp() {
		return callOp
	}
	return plainOp
}

// callsItsOp reports whether the node's op is a function.
func (n *Node) callsItsOp() bool { return n.graph.functions().find(n.def.Op) != nil }

// functions returns the library in which the graph's nodes find what they call. The graph is locked.
func (g *Graph) functions() *library {
	if g.importing != nil {
		return g.importing
	}
	return g.library
}

// callees returns the functions that the node runs: a While's are its condition and its body.
func (n *Node) callees() []*pb.NameAttrList {
	switch attr := n.bound.Attr; n.kind() {
	case plainOp:
		return nil
	case ifOp:
		return []*pb.NameAttrList{attr.Func("then_branch"), attr.Func("else_branch")}
	case caseOp:
		return attr.Funcs("branches")
	case whileOp:
		return []*pb.NameAttrList{attr.Func("cond"), attr.Func("body")}
	default:
		if n.callsItsOp() {
			return []*pb.NameAttrList{{Name: n.op, Attr: attr.Given()}}
		}
		return []*pb.NameAttrList{attr.Func("f")}
	}
}

// firstArg returns the first input that the node's functions get.
func (k opKind) firstArg() int {
	if k == ifOp || k == caseOp {
		return 1
	}
	return 0
}

func (n *Node) stateful() bool {
	return n.bound.Stateful() || slices.ContainsFunc(n.callees(), func(callee *pb.NameAttrList) bool {
		f := n.graph.functions().find(callee.GetName())
		return f != nil && f.Stateful()
	})
}

// site is a function as a node refers to it.
type site struct {
	*Function
	attrs   map[string]*pb.AttrValue
	library *library
	caller  *expansion
}

// sites resolves the node's callees. The graph is locked.
func (n *Node) sites() ([]site, error) {
	var sites []site
	for _, callee := range n.callees() {
		s := site{attrs: callee.GetAttr(), library: n.graph.functions()}
		if n.graph.body != nil {
			s.caller = n.graph.body.call
		}
		if s.Function = s.library.find(callee.GetName()); s.Function == nil {
			return nil, status.Errorf(status.NotFound, "there is no function %q", callee.GetName())
		}
		sites = append(sites, s)
	}
	return sites, nil
}

// result is what is known of one of a function's results.
type result struct {
	fact
	arg int // the argument that it equals, or -1
}

// summarize returns what is known of the function's results, or nil if it does not fit the arguments.
func (s site) summarize(args []fact) []result {
	var key strings.Builder
	for _, arg := range args {
		fmt.Fprint(&key, arg.Shape, arg.held.dtype, arg.held.shape, ";")
	}
	for _, attr := range s.def.Signature.Attr {
		encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(s.attrs[attr.Name])
		fmt.Fprintf(&key, "%q", encoded)
	}
	if cached, found := s.summaries.Load(key.String()); found {
		return cached.([]result)
	}
	body, err := s.instantiate(mapSlice(args, fact.outline))
	if err != nil {
		return nil
	}
	results := body.summary()
	s.summaries.Store(key.String(), results)
	return results
}

func (b *Body) summary() []result {
	b.mu.Lock()
	defer b.mu.Unlock()
	return mapSlice(b.results, func(o Output) result { return result{o.fact().outline(), slices.Index(b.params, o.origin())} })
}

// loopFacts returns what holds for a loop's variables on every trip, and what a trip makes of them.
func (s site) loopFacts(args []fact) (known []fact, results []result) {
	known = mapSlice(args, fact.outline)
	for settled := false; !settled; {
		if results = s.summarize(known); len(results) != len(args) {
			return make([]fact, len(args)), nil
		}
		settled = relax(known, mapSlice(results, func(r result) fact { return r.fact }))
	}
	return known, results
}

// inferCall infers the outputs of a call, If, Case or While from the bodies of its functions.
func (n *Node) inferCall(in, out []fact) {
	sites, err := n.sites()
	if err != nil || len(sites) == 0 {
		return
	}
	kind := n.kind()
	var joined []result
	if kind == whileOp {
		var known []fact
		known, joined = sites[1].loopFacts(in)
		joined = slices.Clone(joined)
		for i, r := range joined {
			if joined[i].fact = known[i]; r.arg != i {
				joined[i].arg = -1
			}
		}
	} else {
		joined = joinBranches(sites, in[kind.firstArg():], len(out))
	}
	declared := n.bound.Attr.Shapes("output_shapes")
	for i := range out {
		if i < len(joined) {
			if out[i] = joined[i].fact; joined[i].arg >= 0 && !n.hasOwnGradient(sites) {
				out[i] = n.inputs[kind.firstArg()+joined[i].arg].forwarded()
			}
		}
		if len(declared) == len(out) && kind != callOp {
			out[i].Shape, _ = out[i].Shape.Merge(declared[i])
		}
	}
}

func (n *Node) hasOwnGradient(sites []site) bool {
	return n.kind() == callOp && sites[0].library.gradientOf(sites[0].Name()) != nil
}

// joinBranches returns what holds for the results whichever function runs.
func joinBranches(sites []site, args []fact, count int) (joined []result) {
	for _, s := range sites {
		results := s.summarize(args)
		if len(results) != count {
			return nil
		}
		if joined == nil {
			joined = slices.Clone(results)
		}
		for i, r := range results {
			if joined[i].fact = joined[i].union(r.fact); r.arg != joined[i].arg {
				joined[i].arg = -1
			}
		}
	}
	return joined
}

// substitute fills in the attributes that a function's body takes from its call.
func substitute(attrs map[string]*pb.AttrValue, call opdef.Attrs) map[string]*pb.AttrValue {
	attrs = cloneAttrs(attrs)
	for name, value := range attrs {
		if given := call.Value(value.GetPlaceholder()); given != nil {
			attrs[name] = given
		} else if f := value.GetFunc(); f != nil {
			attrs[name] = &pb.AttrValue{Value: &pb.AttrValue_Func{Func: &pb.NameAttrList{Name: f.Name, Attr: substitute(f.Attr, call)}}}
		}
	}
	return attrs
}
