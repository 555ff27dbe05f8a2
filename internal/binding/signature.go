package binding

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func request(inputs, outputs []model.Port) graph.Request {
	name := func(port model.Port) string { return port.Tensor }
	return graph.Request{Feeds: Map(inputs, name), Fetches: Map(outputs, name)}
}

// Call applies a signature through b, and returns a value for each of its outputs, or nil if b fails.
func (m *Model) Call(b grad.Builder, s *Signature, inputs map[string]grad.Value) []grad.Value {
	fed, args, err := m.arrange(b, s, inputs)
	var t *Trace
	if err == nil {
		t, err = m.trace(s, fed)
	}
	if err != nil {
		b.Fail(fmt.Errorf("signature %q: %w", s.Key, err))
		return nil
	}
	return t.Call(b, args)
}

// arrange returns the inputs that are fed, with their values.
func (m *Model) arrange(b grad.Builder, s *Signature, inputs map[string]grad.Value) (fed []model.Port, args []grad.Value, err error) {
	keys := Map(s.Inputs, func(port model.Port) string { return port.Key })
	for _, key := range slices.Sorted(maps.Keys(inputs)) {
		if !slices.Contains(keys, key) {
			return nil, nil, status.Invalidf("there is no input %q; the inputs are %q", key, keys)
		}
	}
	for _, port := range s.Inputs {
		value := inputs[port.Key]
		if fallback := m.meta.SignatureDef[s.Key].GetDefaults()[port.Key]; value == nil && fallback != nil {
			t, err := tensor.FromProto(fallback)
			if err != nil {
				return nil, nil, err
			}
			value = b.Const(t)
		}
		if value == nil && m.session.Graph().Node(graph.ParseEndpoint(port.Tensor).Node).GetOp() == "PlaceholderWithDefault" {
			continue
		} else if value == nil {
			return nil, nil, status.Invalidf("input %q is missing", port.Key)
		}
		if err := m.spec(port).Check(value); err != nil {
			return nil, nil, err
		}
		fed, args = append(fed, port), append(args, value)
	}
	return fed, args, nil
}

// spec has the shape that the graph declares, since a signature's own is often wrong.
func (m *Model) spec(port model.Port) Spec {
	_, shape, _ := m.session.Graph().Describe(port.Tensor)
	return Spec{port.Key, port.DType, shape}
}

func (m *Model) trace(s *Signature, fed []model.Port) (*Trace, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.traces == nil {
		return nil, status.Errorf(status.FailedPrecondition, "the model is closed")
	}
	wanted := request(fed, s.Outputs)
	key := fmt.Sprintf("%q%q", s.Key, wanted.Feeds)
	if m.traces[key] == nil {
		t, err := m.lift(wanted, Map(fed, m.spec))
		if err != nil {
			return nil, err
		}
		m.traces[key] = t
	}
	return m.traces[key], nil
}

// lift makes a function of the part of the graph that a request needs. The model's resources are its captures.
func (m *Model) lift(wanted graph.Request, specs []Spec) (_ *Trace, err error) {
	defer status.Recover(&err)
	library, err := m.library()
	if err != nil {
		return nil, err
	}
	nodes, err := m.session.Graph().Select(wanted)
	if err != nil {
		return nil, err
	}
	body := construct.NewBody()
	options := construct.ImportOptions{
		Prefix: "model", UniquifyPrefix: true, IgnoreColocation: true, Lazy: true,
		InputMap: map[construct.Endpoint]construct.Output{}, ReturnOutputs: Map(wanted.Fetches, graph.ParseEndpoint),
	}
	replace := func(endpoint construct.Endpoint, with construct.Output) {
		options.InputMap[endpoint] = with
		options.InputMap[construct.Endpoint{Node: endpoint.Node, Index: construct.ControlIndex}] = with.Node.Output(construct.ControlIndex)
	}
	args, err := declare(body, specs)
	if err != nil {
		return nil, err
	}
	for i, feed := range wanted.Feeds {
		replace(graph.ParseEndpoint(feed), args[i].(construct.Output))
	}
	def := &pb.GraphDef{Library: library.def, Versions: m.meta.GraphDef.Versions}
	for _, node := range nodes {
		if m.resources[node.Name] == nil {
			def.Node = append(def.Node, library.relink(node))
			continue
		}
		standIn, err := m.standIn(body, node)
		if err != nil {
			return nil, err
		}
		replace(construct.Endpoint{Node: node.Name}, standIn)
	}
	imported, err := body.Import(def, options)
	if err != nil {
		return nil, err
	}
	return finish(body, "signature", Map(imported.Outputs, func(o construct.Output) grad.Value { return o }))
}

// standIn returns what takes the place of a node that makes a resource: its handle, or for a reference its value.
func (m *Model) standIn(body *construct.Body, node *pb.NodeDef) (construct.Output, error) {
	handle, err := body.Capture(m.resources[node.Name])
	v := m.variables[node.Name]
	if err != nil || v == nil || node.Op == "VarHandleOp" {
		return handle, err
	}
	read, err := body.Add(construct.Spec{
		Op: "ReadVariableOp", Unique: true, Inputs: []construct.Output{handle}, Attrs: opdef.Values{"dtype": v.dtype},
	})
	return read.Output(0), err
}

// renamedLibrary is a model's functions with a digest in their names. Different models often use
// the same names, and a context or a graph has room for only one function of each.
type renamedLibrary struct {
	def   *pb.FunctionDefLibrary
	names map[string]string
}

func renameFunctions(library *pb.FunctionDefLibrary) (*renamedLibrary, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(library)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(encoded)
	l := &renamedLibrary{def: new(pb.FunctionDefLibrary), names: map[string]string{}}
	for _, f := range library.GetFunction() {
		l.names[f.GetSignature().GetName()] = fmt.Sprintf("%s_%x", f.GetSignature().GetName(), digest[:4])
	}
	for _, f := range library.GetFunction() {
		if f = proto.CloneOf(f); f.GetSignature() != nil {
			f.Signature.Name, f.NodeDef = l.names[f.Signature.Name], Map(f.NodeDef, l.relink)
			l.def.Function = append(l.def.Function, f)
		}
	}
	for _, g := range library.GetGradient() {
		l.def.Gradient = append(l.def.Gradient, &pb.GradientDef{FunctionName: l.rename(g.GetFunctionName()), GradientFunc: l.rename(g.GetGradientFunc())})
	}
	return l, nil
}

func (l *renamedLibrary) rename(name string) string {
	if renamed, found := l.names[name]; found {
		return renamed
	}
	return name
}

// relink returns a node that calls the functions by their new names.
func (l *renamedLibrary) relink(node *pb.NodeDef) *pb.NodeDef {
	return &pb.NodeDef{Name: node.GetName(), Op: l.rename(node.GetOp()), Input: node.GetInput(), Attr: l.relinkAttrs(node.GetAttr())}
}

func (l *renamedLibrary) relinkAttrs(attrs map[string]*pb.AttrValue) map[string]*pb.AttrValue {
	refer := func(f *pb.NameAttrList) *pb.NameAttrList {
		return &pb.NameAttrList{Name: l.rename(f.GetName()), Attr: l.relinkAttrs(f.GetAttr())}
	}
	attrs = maps.Clone(attrs)
	for name, value := range attrs {
		if f := value.GetFunc(); f != nil {
			attrs[name] = &pb.AttrValue{Value: &pb.AttrValue_Func{Func: refer(f)}}
		} else if list := value.GetList().GetFunc(); len(list) > 0 {
			attrs[name] = listAttr(&pb.AttrValue_ListValue{Func: Map(list, refer)})
		}
	}
	return attrs
}
