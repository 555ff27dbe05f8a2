package autodiff

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
)

// savedGradient is a SavedModel's custom gradient, on a step of a program.
type savedGradient struct {
	*grad.Saved
	// captured has the slots of the captures, unless some are not in the function.
	captured []int
}

// awaitCaptures makes each node that has a custom gradient wait for what that reads,
// which nothing else may need. It returns a copy if there is such a node.
func awaitCaptures(function *pb.FunctionDef) *pb.FunctionDef {
	awaiting := function
	for i, def := range function.NodeDef {
		if def.GetOp() != "IdentityN" {
			continue
		}
		node, err := opdef.Bind(opdef.Lookup(def.Op), def.Name, def.Attr)
		if err != nil || grad.SavedOn(node) == nil {
			continue
		}
		if awaiting == function {
			awaiting = proto.CloneOf(function)
		}
		for _, capture := range grad.SavedOn(node).Captures {
			name := graph.ParseEndpoint(capture).Node
			if slices.ContainsFunc(function.NodeDef, func(other *pb.NodeDef) bool { return other.GetName() == name }) {
				awaiting.NodeDef[i].Input = append(awaiting.NodeDef[i].Input, "^"+name)
			}
		}
	}
	return awaiting
}

// savedOn returns a node's custom gradient, or nil.
func (a *assembler) savedOn(node *opdef.Node) *savedGradient {
	saved := grad.SavedOn(node)
	if saved == nil {
		return nil
	}
	g := &savedGradient{Saved: saved}
	for _, capture := range saved.Captures {
		endpoint := graph.ParseEndpoint(capture)
		if s, found := a.named[endpoint.Node]; found && endpoint.Index < len(s.node.OutTypes) {
			g.captured = append(g.captured, s.output+endpoint.Index)
		} else if slot, _ := a.signature.InputRange(endpoint.Node); slot >= 0 {
			g.captured = append(g.captured, slot)
		} else {
			g.captured = nil
			break
		}
	}
	return g
}

func (g *savedGradient) slots() []int {
	if g == nil {
		return nil
	}
	return g.captured
}

// apply stands for the IdentityN that has the gradient.
func (g *savedGradient) apply(b Builder, values []grad.Value, inputs []int) []grad.Value {
	captured := make([]grad.Value, len(g.Captures))
	copy(captured, pick(values, g.captured))
	// The function runs op by op, since forward mode differentiates what a backward function applies.
	interpreter := b.Interpreter
	call := func(b grad.Builder, args []grad.Value) []grad.Value {
		stepping := Builder{Builder: b, Interpreter: interpreter, expandAll: true}
		return caller{interpreter, stepping, expansion{}.deeper()}.call(&pb.NameAttrList{Name: g.Function}, args)
	}
	passed := pick(values, inputs)
	return b.WithGradient(passed, passed, g.Backward(func(i int) grad.Value { return captured[i] }, call))
}
