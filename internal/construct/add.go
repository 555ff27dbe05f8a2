package construct

import (
	"cmp"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// colocationAttr lists, each after colocationPrefix, the nodes that a node must share a device with.
const (
	colocationAttr   = "_class"
	colocationPrefix = "loc:@"
)

// Spec describes a node to add.
type Spec struct {
	// Op names an op or one of the graph's functions.
	Op string
	// Name is the op's if it is empty. One that is taken is refused, unless Unique is set.
	Name   string
	Unique bool
	// AnyName accepts, as TensorFlow does while building, a name that a GraphDef may not have.
	AnyName bool
	// Args has an element for each input argument of the op. Inputs, in its place, has them flattened.
	Args   []Arg
	Inputs []Output
	// Attrs may leave out defaults and what follows from the inputs. Its values may also be a
	// *Function or a []*Function, which are added to the graph.
	Attrs    opdef.Values
	Controls []*Node
	Device   string
	Colocate []*Node
}

// Arg is what one input argument is given: a tensor, or a list of them.
type Arg struct {
	Outputs []Output
	List    bool
}

// One returns the argument that is a single tensor.
func One(o Output) Arg { return Arg{Outputs: []Output{o}} }

// List returns the argument that is a list.
func List(outputs ...Output) Arg { return Arg{Outputs: outputs, List: true} }

// Add adds a node and infers its shapes, or leaves the nodes as they were.
// The graph of a Body captures the inputs that belong to other graphs, and ignores such control inputs.
func (g *Graph) Add(spec Spec) (_ *Node, err error) {
	defer func() { err = status.AtNode(err, cmp.Or(spec.Name, spec.Op), spec.Op) }()
	defer status.Recover(&err)
	signature, err := g.Signature(spec.Op)
	if err != nil {
		return nil, status.Invalidf("%w", err)
	}
	attrs, err := g.encode(spec.Attrs)
	if err != nil {
		return nil, err
	}
	args := spec.Args
	if args == nil {
		args = group(signature, attrs, spec.Inputs)
	}
	n := &Node{graph: g, op: spec.Op, controls: distinct(spec.Controls)}
	for _, arg := range args {
		n.inputs = append(n.inputs, arg.Outputs...)
	}
	if g.body != nil {
		if err := g.body.adopt(n); err != nil {
			return nil, err
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := cmp.Or(g.check(n.inputs...), g.checkNodes(n.controls...), g.checkNodes(spec.Colocate...)); err != nil {
		return nil, err
	}
	if n.name, err = g.nameFor(spec); err != nil {
		return nil, err
	}
	if err := inferAttrs(signature, attrs, args, mapSlice(n.inputs, Output.dtype)); err != nil {
		return nil, err
	}
	colocate(attrs, spec.Colocate)
	n.def = &pb.NodeDef{Name: n.name, Op: n.op, Device: spec.Device, Attr: attrs}
	if err := n.prepare(signature); err != nil {
		return nil, err
	}
	if g.body != nil {
		g.body.effects.order(n)
	}
	n.def.Input = inputNames(n.inputs, n.controls)
	g.commit(n)
	return n, nil
}

// prepare checks a new node and infers its shapes. Those of a call wait until someone asks.
func (n *Node) prepare(signature *pb.OpDef) error {
	bound, err := bindDef(signature, n.def)
	if err != nil {
		return err
	}
	if err := bound.CheckInputs(mapSlice(n.inputs, Output.dtype)); err != nil {
		return err
	}
	if n.bind(bound); n.kind() != plainOp {
		return nil
	}
	for _, input := range n.inputs {
		input.Node.settle()
	}
	return n.infer()
}

func (g *Graph) commit(n *Node) {
	n.index, g.nodes, g.byName[n.name] = len(g.nodes), append(g.nodes, n), n
	n.link()
}

func (g *Graph) nameFor(spec Spec) (string, error) {
	name := spec.Name
	if name == "" {
		name = spec.Op
		if checkName(name) != nil { // functions and internal ops may start with an underscore
			name = "op" + name
		}
	}
	if spec.Unique {
		name = g.unique(name, func(name string) bool { return g.byName[name] != nil })
	} else if g.byName[name] != nil {
		return "", status.Invalidf("the graph already has a node named %q", name)
	}
	if spec.AnyName && !strings.ContainsAny(name, ":^") { // those would change the meaning of an input
		return name, nil
	}
	return name, checkName(name)
}

// encode returns attributes in their wire form, and adds the functions among them to the library.
func (g *Graph) encode(values opdef.Values) (map[string]*pb.AttrValue, error) {
	values, functions := NameFunctions(values)
	if err := g.library.add(withCallees(functions...), nil); err != nil {
		return nil, err
	}
	return values.Encode()
}

// bindDef binds a node in which an attribute may be a placeholder for one of a function's,
// and makes sure that there is room for it.
func bindDef(signature *pb.OpDef, def *pb.NodeDef) (*opdef.Node, error) {
	attrs := def.Attr
	for _, attr := range signature.Attr {
		if def.Attr[attr.Name].GetPlaceholder() == "" {
			continue
		}
		standIns, _ := opdef.Values{"int": attr.Minimum, "float": 0.0, "bool": false, "string": "", "shape": tensor.Partial{}}.Encode()
		attrs = cloneAttrs(attrs)
		attrs[attr.Name] = cmp.Or(attr.DefaultValue, standIns[attr.Type], &pb.AttrValue{})
	}
	bound, err := opdef.Bind(signature, def.Name, attrs)
	if err != nil {
		return nil, err
	}
	const nodeBytes = 2 << 10 // most of which is what is known of its outputs
	return bound, bound.Blame(limits.Reserve(bound.Weight() * nodeBytes))
}

func isList(arg *pb.OpDef_ArgDef) bool { return arg.NumberAttr != "" || arg.TypeListAttr != "" }

// group splits flattened inputs into arguments. Lists of unstated length share what the others leave.
func group(signature *pb.OpDef, attrs map[string]*pb.AttrValue, inputs []Output) []Arg {
	counts, spare, unsized := make([]int, len(signature.InputArg)), len(inputs), 0
	for i, arg := range signature.InputArg {
		switch stated := attrs[arg.NumberAttr+arg.TypeListAttr]; {
		case !isList(arg):
			counts[i] = 1
		case stated == nil:
			counts[i], unsized = -1, unsized+1
			continue
		default:
			counts[i] = max(tensor.ToInt(stated.GetI()), len(stated.GetList().GetType()))
		}
		spare -= min(counts[i], spare)
	}
	var args []Arg
	for i, count := range counts {
		if count < 0 {
			count = spare / unsized
		}
		if count > len(inputs) {
			break
		}
		args, inputs = append(args, Arg{inputs[:count], isList(signature.InputArg[i])}), inputs[count:]
	}
	return append(args, mapSlice(inputs, One)...)
}

// inferAttrs adds the type and length attributes that the inputs imply.
func inferAttrs(signature *pb.OpDef, attrs map[string]*pb.AttrValue, args []Arg, types []tensor.DType) error {
	if len(args) != len(signature.InputArg) {
		return status.Invalidf("expected %d input arguments, got %d", len(signature.InputArg), len(args))
	}
	implied := opdef.Values{}
	imply := func(name string, value any) {
		if name != "" && attrs[name] == nil && implied[name] == nil {
			implied[name] = value
		}
	}
	for i, arg := range signature.InputArg {
		count := len(args[i].Outputs)
		switch {
		case isList(arg) && !args[i].List:
			return status.Invalidf("input %q must be a list", arg.Name)
		case !isList(arg) && (args[i].List || count != 1):
			return status.Invalidf("input %q must be a single tensor", arg.Name)
		case count > 0:
			imply(arg.TypeAttr, types[0].Base())
		}
		imply(arg.NumberAttr, count)
		if arg.TypeListAttr != "" {
			imply(arg.TypeListAttr, mapSlice(types[:count], tensor.DType.Base))
		}
		types = types[count:]
	}
	return setAttrs(attrs, implied)
}

func setAttrs(attrs map[string]*pb.AttrValue, values opdef.Values) error {
	encoded, err := values.Encode()
	for name, value := range encoded {
		attrs[name] = value
	}
	return err
}

func colocate(attrs map[string]*pb.AttrValue, with []*Node) {
	if len(with) == 0 {
		return
	}
	groups := mapSlice(attrs[colocationAttr].GetList().GetS(), func(group []byte) string { return string(group) })
	for _, n := range with {
		groups = append(groups, colocationPrefix+n.name)
	}
	slices.Sort(groups)
	attrs[colocationAttr] = stringsAttr(slices.Compact(groups))
}

func stringsAttr(values []string) *pb.AttrValue {
	list := &pb.AttrValue_ListValue{S: mapSlice(values, func(s string) []byte { return []byte(s) })}
	return &pb.AttrValue{Value: &pb.AttrValue_List{List: list}}
}

// distinct returns a new slice of the values, without repeats.
func distinct[T comparable](values []T) []T {
	if len(values) < 2 {
		return slices.Clone(values)
	}
	seen := make(map[T]bool, len(values))
	return slices.DeleteFunc(slices.Clone(values), func(v T) bool {
		repeated := seen[v]
		seen[v] = true
		return repeated
	})
}
