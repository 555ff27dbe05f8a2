package binding

import (
	"fmt"
	"maps"
	"slices"

	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/eager"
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
// engine is where it will run, if that is known.
func (m *Model) Call(b grad.Builder, engine *eager.Context, s *Signature, inputs map[string]grad.Value) []grad.Value {
	fed, args, err := m.arrange(b, s, inputs)
	var t *lifted
	if err == nil {
		t, err = m.trace(s, fed)
	}
	if err != nil {
		b.Fail(fmt.Errorf("signature %q: %w", s.Key, err))
		return nil
	}
	if t.suffix != "" && engine != nil {
		m.env.Resources.ShareWith(engine.Env().Resources, t.suffix)
	}
	return t.Call(b, args)
}

// lifted is a signature as a function.
type lifted struct {
	*Trace
	// suffix is set if the function finds some of the model's resources by their names, which end with it.
	suffix string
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

func (m *Model) trace(s *Signature, fed []model.Port) (*lifted, error) {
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
func (m *Model) lift(wanted graph.Request, specs []Spec) (_ *lifted, err error) {
	defer status.Recover(&err)
	relinker, err := m.relinker()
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
	def := &pb.GraphDef{Library: relinker.library, Versions: m.meta.GraphDef.Versions}
	byName, written := relinker.namesResources, m.usedByReference(nodes)
	for _, node := range nodes {
		if m.resources[node.Name] == nil || written[node.Name] {
			byName = byName || namesResource(opdef.Lookup(node.Op))
			def.Node = append(def.Node, relinker.relink(node, node.Name))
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
	b := body.Builder()
	results := Map(imported.Outputs, func(o construct.Output) grad.Value {
		if !o.DType().IsRef() {
			return o
		} else if read := b.Apply("Identity", nil, o); read != nil {
			return read.Outputs[0]
		}
		return nil
	})
	if b.Err() != nil {
		return nil, b.Err()
	}
	t := new(lifted)
	if byName {
		t.suffix = relinker.suffix
	}
	t.Trace, err = finish(body, "signature", results)
	return t, err
}

// usedByReference returns the nodes whose outputs go to reference arguments, as a TensorFlow 1 variable's does when it is assigned.
func (m *Model) usedByReference(nodes []*pb.NodeDef) map[string]bool {
	used := map[string]bool{}
	for _, node := range nodes {
		for i, arg := range m.session.Graph().Signature(node.Op).GetInputArg() {
			if arg.IsRef && i < len(node.Input) {
				used[graph.ParseEndpoint(node.Input[i]).Node] = true
			}
		}
	}
	return used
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
