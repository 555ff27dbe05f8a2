package construct

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// inputShapesAttr is the attribute of a function that gives the shapes of its arguments.
const inputShapesAttr = "_input_shapes"

// FunctionSpec says which part of a graph to make a function of.
type FunctionSpec struct {
	Name string
	// Hash appends a digest of the definition to the name.
	Hash bool
	// Nodes is the body. Nil means every node but those of the inputs.
	Nodes           []*Node
	Inputs, Outputs []Output
	// ControlOutputs run whenever the function does.
	ControlOutputs []*Node
	// OutputNames and ControlOutputNames may be nil.
	OutputNames, ControlOutputNames []string
	Description                     string

	declareShapes bool
}

// ToFunction makes a function of a part of the graph, and does not add it to any.
func (g *Graph) ToFunction(spec FunctionSpec) (*Function, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	w := &functionWriter{
		FunctionSpec: spec, graph: g, taken: map[string]int{}, arguments: map[Output]string{}, names: map[*Node]string{},
		def: &pb.FunctionDef{
			Signature: &pb.OpDef{Name: spec.Name, Description: spec.Description},
			Ret:       map[string]string{}, ControlRet: map[string]string{}, Attr: map[string]*pb.AttrValue{},
		},
	}
	for _, step := range []func() error{w.check, w.nameOutputs, w.addArguments, w.addNodes, w.addResults, w.addControlResults} {
		if err := step(); err != nil {
			return nil, status.Errorf(status.CodeOf(err), "function %q: %w", spec.Name, err)
		}
	}
	f := &Function{def: w.def, scope: g.library}
	w.keepCustomGradients(f)
	if spec.Hash {
		encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(w.def)
		if err != nil {
			return nil, status.Invalidf("function %q: %w", spec.Name, err)
		}
		if f.custom != nil { // equal definitions may then differ in their gradients
			encoded = strconv.AppendUint(encoded, uint64(grad.NewIDs(1)), 10)
		}
		digest := sha256.Sum256(encoded)
		w.def.Signature.Name += "_" + hex.EncodeToString(digest[:8])
	}
	return f, nil
}

type functionWriter struct {
	FunctionSpec
	graph     *Graph
	def       *pb.FunctionDef
	taken     map[string]int // arguments, results and nodes share their names; the value is the next suffix
	arguments map[Output]string
	names     map[*Node]string // of the body's nodes
}

func (w *functionWriter) check() error {
	g := w.graph
	if err := cmp.Or(g.check(w.Inputs...), g.check(w.Outputs...), g.checkNodes(w.Nodes...), g.checkNodes(w.ControlOutputs...)); err != nil {
		return err
	}
	for _, o := range slices.Concat(w.Inputs, w.Outputs) {
		if o.dtype().IsRef() {
			return status.Invalidf("%q is a reference, which cannot be an argument or a result", o)
		}
	}
	if w.OutputNames != nil && len(w.OutputNames) != len(w.Outputs) ||
		w.ControlOutputNames != nil && len(w.ControlOutputNames) != len(w.ControlOutputs) {
		return status.Invalidf("there must be a name for every output, or for none")
	}
	return nil
}

func (w *functionWriter) unique(name string) string {
	candidate := name
	for {
		if _, taken := w.taken[candidate]; !taken {
			w.taken[candidate] = 0
			return candidate
		}
		candidate = name + "_" + strconv.Itoa(w.taken[name])
		w.taken[name]++
	}
}

// argumentName turns a node's name into one that a signature allows.
func argumentName(name string) string {
	letters := []byte(strings.ToLower(name))
	for i, c := range letters {
		if !isLetter(c) && !isDigit(c) {
			letters[i] = '_'
		}
	}
	return cmp.Or(strings.TrimLeft(string(letters), "_0123456789"), "unknown")
}

func (w *functionWriter) nameOutputs() error {
	for i, o := range w.Outputs {
		name := argumentName(o.Node.name)
		if w.OutputNames != nil {
			name = w.OutputNames[i]
			if _, taken := w.taken[name]; taken || name != argumentName(name) {
				return status.Invalidf("the output name %q is repeated, or is not of the form [a-z][a-z0-9_]*", name)
			}
		}
		w.def.Signature.OutputArg = append(w.def.Signature.OutputArg, argDef(w.unique(name), o))
	}
	return nil
}

func argDef(name string, o Output) *pb.OpDef_ArgDef {
	arg := &pb.OpDef_ArgDef{Name: name, Type: pb.DataType(o.dtype())}
	if o.dtype() != tensor.Resource {
		return arg
	}
	if held := o.fact().held; held.known() {
		arg.HandleData = []*pb.OpDef_HandleData{{Dtype: pb.DataType(held.dtype), Shape: held.shape.Proto()}}
	}
	return arg
}

func (w *functionWriter) addArguments() error {
	for _, o := range w.Inputs {
		if w.arguments[o] != "" {
			return status.Invalidf("%q is an input twice", o)
		}
		w.arguments[o] = w.unique(argumentName(o.Node.name))
		w.def.Signature.InputArg = append(w.def.Signature.InputArg, argDef(w.arguments[o], o))
	}
	if !w.declareShapes {
		return nil
	}
	return setAttrs(w.def.Attr, opdef.Values{inputShapesAttr: mapSlice(w.Inputs, func(o Output) tensor.Partial { return o.fact().Shape })})
}

func (w *functionWriter) addNodes() error {
	if w.Nodes == nil {
		for _, o := range w.Inputs {
			if len(o.Node.outlets) != 1 {
				return status.Invalidf("input %q is one of several outputs, so the body's nodes must be listed", o)
			}
		}
		w.Nodes = slices.DeleteFunc(slices.Clone(w.graph.nodes), func(n *Node) bool { return w.arguments[Output{n, 0}] != "" })
	}
	w.Nodes = distinct(w.Nodes)
	for _, n := range w.Nodes {
		w.names[n] = w.unique(n.name)
	}
	for _, n := range w.Nodes {
		def, err := w.convert(n)
		if err != nil {
			return n.bound.Blame(err)
		}
		w.def.NodeDef = append(w.def.NodeDef, def)
		w.def.Signature.IsStateful = w.def.Signature.IsStateful || n.stateful()
	}
	return nil
}

func (w *functionWriter) convert(n *Node) (*pb.NodeDef, error) {
	def := n.fullDef()
	def.Name, def.Input = w.names[n], nil
	for _, input := range n.inputs {
		name, err := w.tensorName(input)
		if err != nil {
			return nil, err
		}
		def.Input = append(def.Input, name)
	}
	for _, control := range n.controls {
		name := cmp.Or(w.names[control], w.arguments[Output{control, 0}])
		if name == "" {
			return nil, status.Invalidf("control input %q is neither in the body nor an input", control.name)
		}
		def.Input = append(def.Input, "^"+name)
	}
	for _, attr := range n.bound.Def.GetAttr() {
		if err := w.declareAttr(def.Attr[attr.Name].GetPlaceholder(), attr.Type); err != nil {
			return nil, err
		}
	}
	return def, nil
}

// declareAttr adds the attribute that a placeholder stands for to the signature.
func (w *functionWriter) declareAttr(name, kind string) error {
	signature := w.def.Signature
	switch i := slices.IndexFunc(signature.Attr, func(attr *pb.OpDef_AttrDef) bool { return attr.Name == name }); {
	case name == "":
	case i < 0:
		signature.Attr = append(signature.Attr, &pb.OpDef_AttrDef{Name: name, Type: kind})
	case signature.Attr[i].Type != kind:
		return status.Invalidf("the placeholder %q is used as both %s and %s", name, signature.Attr[i].Type, kind)
	}
	return nil
}

// tensorName spells an output as a function's body does.
func (w *functionWriter) tensorName(o Output) (string, error) {
	if name := w.arguments[o]; name != "" {
		return name, nil
	}
	if node := w.names[o.Node]; node != "" {
		for _, arg := range o.Node.bound.Def.OutputArg {
			if start, end := o.Node.bound.OutputRange(arg.Name); start <= o.Index && o.Index < end {
				return node + ":" + arg.Name + ":" + strconv.Itoa(o.Index-start), nil
			}
		}
	}
	return "", status.Invalidf("%q is neither made in the body nor an input", o)
}

func (w *functionWriter) addResults() (err error) {
	for i, arg := range w.def.Signature.OutputArg {
		if w.def.Ret[arg.Name], err = w.tensorName(w.Outputs[i]); err != nil {
			return err
		}
	}
	return nil
}

func (w *functionWriter) addControlResults() error {
	for i, n := range w.ControlOutputs {
		name := w.names[n]
		if name == "" {
			return status.Invalidf("control output %q is not in the body", n.name)
		}
		if w.ControlOutputNames != nil {
			name = w.ControlOutputNames[i]
		}
		if w.def.ControlRet[name] != "" {
			return status.Invalidf("two control outputs are named %q", name)
		}
		w.def.ControlRet[name] = w.names[n]
		w.def.Signature.ControlOutput = append(w.def.Signature.ControlOutput, name)
	}
	return nil
}

func (w *functionWriter) keepCustomGradients(f *Function) {
	for _, n := range w.Nodes {
		if n.backward != nil {
			if f.custom == nil {
				f.custom, f.renamed = map[string]grad.Backward{}, w.names
			}
			f.custom[w.names[n]] = n.backward
		}
	}
	if f.custom == nil {
		return
	}
	for o, name := range w.arguments {
		f.renamed[o.Node] = name
	}
	if body := w.graph.body; body != nil {
		for old, current := range body.successors {
			f.renamed[old] = f.renamed[current]
		}
	}
}
