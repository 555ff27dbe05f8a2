package partition

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// site is where a functional node stood. What replaces it prefers its device, and is named after it.
type site struct {
	*work
	scope string
	near  *device
	depth int
}

// body is one copy of a function.
type body struct {
	results []value
	effects []*node // must run, whether or not a result is used
}

// readers are the stateful ops that need not run unless their outputs are used.
var readers = []string{"VarHandleOp", "ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape", "VarIsInitializedOp"}

func (s site) add(op, name string, attrs opdef.Values, inputs ...value) *node {
	n := s.work.add(op, s.scope+name, attrs, inputs...)
	n.near = s.near
	return n
}

// within returns the site for one of several bodies.
func (s site) within(name string) site {
	s.scope += name + "/"
	return s
}

// inline copies a function's body into the graph. The arguments must be live just when pivot is, and not before.
func (s site) inline(callee *pb.NameAttrList, args []value, pivot *node) (body, error) {
	function := s.graph.Function(callee.GetName())
	if function.GetSignature() == nil {
		return body{}, status.Errorf(status.NotFound, "there is no function %q", callee.GetName())
	}
	if err := s.checkDepth(s.depth, callee.Name); err != nil {
		return body{}, fmt.Errorf("%w; functions cannot recurse", err)
	}
	if err := s.check(); err != nil {
		return body{}, err
	}
	signature, err := opdef.Bind(function.Signature, callee.Name, callee.Attr)
	if err != nil {
		return body{}, err
	}
	if err := signature.CheckInputs(mapSlice(args, value.dtype)); err != nil {
		return body{}, err
	}
	defs, err := s.graph.SelectBody(function)
	if err != nil {
		return body{}, err
	}
	scope := bodyScope{map[string]*node{}, map[string][]value{}}
	for i, name := range signature.InputArgs() {
		scope.args[name] = append(scope.args[name], args[i])
	}
	for _, def := range defs {
		n, err := s.newNode(def, s.scope, substitute(def.Attr, signature))
		if err = cmp.Or(err, s.check()); err != nil {
			return body{}, err
		}
		n.near, n.pivot, n.depth, scope.named[def.Name] = s.near, pivot, s.depth+1, n
	}
	var b body
	promised, conditional := slices.Collect(maps.Values(function.ControlRet)), conditionalNodes{}
	for _, def := range defs {
		n := scope.named[def.Name]
		if err := scope.connect(n, def.Input); err != nil {
			return body{}, err
		}
		switch acts, mayNotRun := n.op.Stateful() && !slices.Contains(readers, def.Op), conditional.add(n); {
		case acts && !mayNotRun || slices.Contains(promised, def.Name):
			b.effects = append(b.effects, n)
		case acts: // nothing can wait for it
			s.targets = append(s.targets, n)
		}
	}
	b.results, err = scope.results(function, signature)
	return b, err
}

// substitute fills in the attributes that a function's body takes from its call.
func substitute(attrs map[string]*pb.AttrValue, call *opdef.Node) map[string]*pb.AttrValue {
	if len(call.Def.Attr) == 0 {
		return attrs
	}
	attrs = maps.Clone(attrs)
	for name, attr := range attrs {
		if given := call.Attr.Value(attr.GetPlaceholder()); given != nil {
			attrs[name] = given
		} else if f := attr.GetFunc(); f != nil {
			attrs[name] = &pb.AttrValue{Value: &pb.AttrValue_Func{Func: &pb.NameAttrList{Name: f.Name, Attr: substitute(f.Attr, call)}}}
		}
	}
	return attrs
}

// bodyScope finds the nodes and tensors of a function by name.
type bodyScope struct {
	named map[string]*node
	args  map[string][]value
}

// values resolves "argument", "argument:1", "node:output" or "node:output:1".
func (s bodyScope) values(input string) ([]value, error) {
	name, index, _ := strings.Cut(input, ":")
	values, found := s.args[name]
	if n := s.named[name]; !found && n != nil {
		var output string
		output, index, _ = strings.Cut(index, ":")
		start, end := n.op.OutputRange(output)
		for i := start; i < end; i++ {
			values = append(values, n.out(i))
		}
		found = start >= 0
	}
	if found && index == "" {
		return values, nil
	}
	if i, err := strconv.Atoi(index); err == nil && 0 <= i && i < len(values) {
		return values[i : i+1], nil
	}
	return nil, status.Invalidf("there is no tensor %q", input)
}

func (s bodyScope) connect(n *node, inputs []string) error {
	for _, input := range inputs {
		if name, isControl := strings.CutPrefix(input, "^"); isControl {
			n.after(s.named[name]) // an argument is there before the body starts
			continue
		}
		values, err := s.values(input)
		if err != nil {
			return n.op.Blame(err)
		}
		n.inputs = append(n.inputs, values...)
	}
	if len(n.inputs)+len(n.controls) == 0 {
		n.after(n.pivot)
	}
	return n.op.CheckInputs(mapSlice(n.inputs, value.dtype))
}

func (s bodyScope) results(function *pb.FunctionDef, signature *opdef.Node) ([]value, error) {
	var results []value
	for _, arg := range function.Signature.OutputArg {
		values, err := s.values(function.Ret[arg.Name])
		if err != nil {
			return nil, signature.Blame(err)
		}
		results = append(results, values...)
	}
	return results, signature.Blame(checkResults(results, signature))
}

// checkResults returns an error unless results can stand for a node's outputs.
func checkResults(results []value, n *opdef.Node) error {
	types := mapSlice(results, func(v value) tensor.DType { return v.dtype().Base() })
	if !slices.Equal(types, n.OutTypes) {
		return status.Invalidf("the function gives %v, expected %v", types, n.OutTypes)
	}
	return nil
}
