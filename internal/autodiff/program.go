package autodiff

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// program is a function's body, as ops on numbered slots. The parameters come first.
type program struct {
	name    string
	params  []tensor.DType
	steps   []step
	results []int
	slots   int
	weight  int // against the nodes limit
}

type step struct {
	node     *opdef.Node
	attrs    opdef.Values
	constant *tensor.Tensor
	saved    *savedGradient
	inputs   []int
	output   int   // the first; the others follow
	last     []int // the slots that no later step reads
}

func (p *program) run(b Builder, args []grad.Value, within expansion) []grad.Value {
	if slices.Contains(args, nil) {
		b.Fail(status.Invalidf("an argument of %s has no value", p.name))
	} else if types := typesOf(args); !slices.Equal(types, p.params) {
		b.Fail(status.Invalidf("%s takes %v, but was given %v", p.name, p.params, types))
	}
	values := make([]grad.Value, p.slots)
	copy(values, args)
	for i := 0; i < len(p.steps) && b.Err() == nil; i++ {
		s := &p.steps[i]
		if s.constant != nil {
			values[s.output] = b.Const(s.constant)
		} else if s.saved != nil {
			copy(values[s.output:], s.saved.apply(b, values, s.inputs))
		} else if applied := b.apply(s.node.Op, s.attrs, pick(values, s.inputs), within); applied != nil {
			copy(values[s.output:], applied.Outputs)
		}
		for _, slot := range s.last {
			values[slot] = nil
		}
	}
	if b.Err() != nil {
		return nil
	}
	return pick(values, p.results)
}

func pick(values []grad.Value, slots []int) []grad.Value {
	picked := make([]grad.Value, len(slots))
	for i, slot := range slots {
		picked[i] = values[slot]
	}
	return picked
}

// assembler makes a program from nodes that each follow their inputs.
type assembler struct {
	program
	library Library
	named   map[string]step
	// attrs is those of the call, which the body's placeholders stand for.
	attrs map[string]*pb.AttrValue
	// signature is the function's, bound to those.
	signature *opdef.Node
}

func functionProgram(library Library, function *pb.FunctionDef, attrs map[string]*pb.AttrValue) (*program, error) {
	signature, err := opdef.Bind(function.Signature, function.Signature.Name, attrs)
	if err != nil {
		return nil, err
	}
	nodes, err := selectBody(library, awaitCaptures(function))
	if err != nil {
		return nil, err
	}
	a := &assembler{program: program{name: "function " + signature.Name, params: signature.InTypes}, library: library, signature: signature}
	a.weight, a.attrs = signature.Weight(), map[string]*pb.AttrValue{}
	for _, attr := range function.Signature.Attr {
		a.attrs[attr.Name] = signature.Attr.Value(attr.Name)
	}
	results := make([]string, len(function.Signature.OutputArg))
	for i, arg := range function.Signature.OutputArg {
		results[i] = function.Ret[arg.Name]
	}
	return a.assemble(nodes, results)
}

// lookup returns the slots that an input of a node names.
func (a *assembler) lookup(input string) []int {
	name, rest, _ := strings.Cut(input, ":")
	start, end := a.signature.InputRange(name)
	if s, found := a.named[name]; start < 0 && found {
		name, rest, _ = strings.Cut(rest, ":")
		if start, end = s.node.OutputRange(name); start >= 0 {
			start, end = start+s.output, end+s.output
		}
	}
	return span(start, end, rest)
}

// span returns the slots from start to end, or the one at an index among them, or nil if there is none.
func span(start, end int, index string) []int {
	if i, err := strconv.Atoi(index); err == nil && 0 <= i && i < end-start {
		return []int{start + i}
	}
	if index != "" || start < 0 {
		return nil
	}
	slots := make([]int, end-start)
	for i := range slots {
		slots[i] = start + i
	}
	return slots
}

func selectBody(library Library, function *pb.FunctionDef) ([]*pb.NodeDef, error) {
	called := new(pb.FunctionDefLibrary)
	for _, node := range function.NodeDef {
		if f := library.Function(node.GetOp()); f != nil {
			called.Function = append(called.Function, f)
		}
	}
	g, err := graph.New(&pb.GraphDef{Library: called})
	if err != nil {
		return nil, err
	}
	return g.SelectBody(function)
}

func (a *assembler) assemble(nodes []*pb.NodeDef, results []string) (*program, error) {
	a.slots, a.named = len(a.params), make(map[string]step, len(nodes))
	for _, def := range nodes {
		if err := a.add(def); err != nil {
			return nil, status.AtNode(err, def.GetName(), def.GetOp())
		}
	}
	var err error
	if a.results, err = a.resolve(results, len(a.signature.OutTypes)); err != nil {
		return nil, err
	}
	needed := make([]bool, a.slots)
	for _, slot := range a.results {
		needed[slot] = true
	}
	for i := len(a.steps) - 1; i >= 0; i-- {
		s := &a.steps[i]
		for _, slot := range slices.Concat(span(s.output, s.output+len(s.node.OutTypes), ""), s.inputs, s.saved.slots()) {
			if !needed[slot] {
				needed[slot], s.last = true, append(s.last, slot)
			}
		}
	}
	p := a.program
	return &p, nil
}

// resolve returns the slots of some inputs, which must number count. The order of the steps is all that control inputs ask for.
func (a *assembler) resolve(inputs []string, count int) ([]int, error) {
	var slots []int
	for _, input := range inputs {
		if strings.HasPrefix(input, "^") {
			continue
		}
		found := a.lookup(input)
		if found == nil {
			return nil, status.Invalidf("there is no tensor %q", input)
		}
		if slots = append(slots, found...); len(slots) > count { // one name may stand for a long list
			break
		}
	}
	if len(slots) != count {
		return nil, status.Invalidf("%s names more or fewer than the %d tensors that are wanted", a.name, count)
	}
	return slots, nil
}

var dataflowOps = []string{"Switch", "_SwitchN", "Merge", "Enter", "Exit", "NextIteration"}

func (a *assembler) add(def *pb.NodeDef) error {
	signature := signatureOf(a.library, def.GetOp())
	if signature == nil {
		return status.Errorf(status.NotFound, "there is no op or function %q", def.GetOp())
	}
	if slices.Contains(dataflowOps, strings.TrimPrefix(def.Op, "Ref")) {
		return status.Errorf(status.Unimplemented, "TensorFlow 1 control flow cannot be differentiated eagerly")
	}
	node, err := opdef.Bind(signature, def.Name, a.substitute(def.Attr))
	if err != nil {
		return err
	}
	a.weight += node.Weight()
	if err := checkNodes(a.weight); err != nil {
		return err
	}
	s := step{node: node, saved: a.savedOn(node), attrs: opdef.Values{}, output: a.slots}
	for _, attr := range signature.Attr {
		if value := node.Attr.Given()[attr.Name]; value != nil {
			s.attrs[attr.Name] = value
		}
	}
	if node.Attr.Has("shared_name") && node.Attr.String("shared_name") == "" {
		s.attrs["shared_name"] = def.Name // as a session would name the resource
	}
	if node.Op == "Const" {
		if s.constant, err = node.Attr.Tensor("value"); err != nil {
			return err
		}
	}
	if s.inputs, err = a.resolve(def.Input, len(node.InTypes)); err != nil {
		return err
	}
	a.steps, a.named[def.Name], a.slots = append(a.steps, s), s, a.slots+len(node.OutTypes)
	return nil
}

func (a *assembler) substitute(attrs map[string]*pb.AttrValue) map[string]*pb.AttrValue {
	filled := maps.Clone(attrs)
	for name, value := range attrs {
		switch f := value.GetFunc(); {
		case a.attrs[value.GetPlaceholder()] != nil:
			filled[name] = a.attrs[value.GetPlaceholder()]
		case len(f.GetAttr()) > 0:
			filled[name] = &pb.AttrValue{Value: &pb.AttrValue_Func{Func: &pb.NameAttrList{Name: f.Name, Attr: a.substitute(f.Attr)}}}
		}
	}
	return filled
}
