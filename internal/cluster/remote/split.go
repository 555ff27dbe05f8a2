package remote

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/partition"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// maxSplits bounds the splits that a member keeps.
const maxSplits = 4096

// split is how the tasks share a call.
type split struct {
	sources map[string]*pb.FunctionDef // the functions that it was made from
	parts   []*part                    // nil if the task of the call's device does it all
	dropped atomic.Bool
}

// part is one task's share.
type part struct {
	feeds, fetches []partition.End

	local *eager.Component // on this task, and otherwise:
	peer  *peer
	// device is the one that the function is called on, def has only the function, and library what that calls.
	device, name  string
	def           map[string]*pb.FunctionDef
	library       *pb.FunctionDefLibrary
	resultDevices []*eager.Device
}

// splitKey is all that decides a split.
type splitKey struct {
	node    *opdef.Node
	devices string // of the call, and of each input that cannot move
}

// splitFor returns a call's split, and the inputs that its parts' feeds count.
func (m *member) splitFor(ctx context.Context, call *eager.Call) (*split, []*eager.Handle, error) {
	inputs, homes := m.unpack(call.Inputs)
	v, key := m.view.Load(), splitKey{call.Node, call.Device.Name + ";" + strings.Join(homes, ";")}
	v.mu.Lock()
	defer v.mu.Unlock()
	if s := v.splits[key]; s != nil {
		return s, inputs, nil
	}
	s, err := m.newSplit(ctx, v, call, homes)
	if err != nil {
		return nil, nil, err
	}
	for other, old := range v.splits {
		if len(v.splits) >= maxSplits {
			delete(v.splits, other)
			old.drop()
		}
	}
	v.splits[key] = s
	return s, inputs, nil
}

// homeOf returns the name of h's device, under which the other tasks know it.
func (m *member) homeOf(h *eager.Handle) string {
	if h.Device().Task() == nil {
		return m.devices[0].Name // a task's CPUs share everything
	}
	return h.Device().Name
}

func (m *member) newSplit(ctx context.Context, v *view, call *eager.Call, homes []string) (*split, error) {
	layout := partition.Cluster{Home: call.Device.Name, Soft: true, Limits: m.engine.Env().Limits}
	if call.Device.Task() == nil {
		layout.Home = m.devices[0].Name
	}
	for _, device := range v.devices {
		layout.Devices = append(layout.Devices, partition.Device{Name: device.Name, Incarnation: device.Incarnation})
	}
	function, attrs := call.Functions[call.Node.Op], call.Node.Attr.Given()
	if function == nil {
		function, attrs = wrap(call.Node), nil
	}
	packed := len(homes) > len(call.Inputs)
	if packed {
		var err error
		if function, err = m.unpackArguments(function, call.Inputs, layout.Home); err != nil {
			return nil, err
		}
	}
	g, err := graph.New(&pb.GraphDef{Library: &pb.FunctionDefLibrary{Function: append(slices.Collect(maps.Values(call.Functions)), function)}})
	if err != nil {
		return nil, err
	}
	var results []string
	if !m.isClient { // a result must not be left on the client, which expects it elsewhere
		results = slices.Repeat([]string{layout.Home}, len(call.Node.OutTypes))
	}
	parts, err := partition.SplitFunction(ctx, g, layout, &pb.NameAttrList{Name: function.Signature.Name, Attr: attrs}, homes, results)
	if err != nil {
		return nil, err
	}
	s := &split{sources: call.Functions}
	elsewhere := func(name string) bool { return name != "" && !sameTask(name, layout.Home) }
	if !packed && !slices.ContainsFunc(homes, elsewhere) && !slices.ContainsFunc(parts, func(p *partition.Part) bool { return elsewhere(p.Task + "/") }) {
		return s, nil
	}
	s.parts = make([]*part, len(parts))
	for i, p := range parts {
		if s.parts[i], err = m.newPart(v, p, function.Signature.Name); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func sameTask(device, other string) bool {
	return device[:strings.LastIndexByte(device, '/')] == other[:strings.LastIndexByte(other, '/')]
}

func (m *member) newPart(v *view, share *partition.Part, whole string) (*part, error) {
	task, err := cluster.ParseTask(share.Task)
	if err != nil {
		return nil, err
	}
	p := &part{feeds: share.Feeds, fetches: share.Fetches, name: fmt.Sprintf("%s_%x", whole, rand.Uint64())}
	def := share.Function(p.name)
	if task == m.self {
		p.local, err = m.engine.NewComponent(def, share.Functions)
		return p, err
	}
	p.peer, p.device = v.peers[task], share.Nodes[0].Device
	p.def, p.library = map[string]*pb.FunctionDef{p.name: def}, &pb.FunctionDefLibrary{Function: share.Functions}
	for _, end := range p.fetches {
		p.resultDevices = append(p.resultDevices, v.remote[end.Device.Name])
	}
	return p, nil
}

// wrap returns a function that applies an op, such as a While, to its arguments.
func wrap(node *opdef.Node) *pb.FunctionDef {
	inner := &pb.NodeDef{Name: "op", Op: node.Op, Attr: node.Attr.Given()}
	signature := &pb.OpDef{Name: "runnel_" + node.Op, IsStateful: true, ControlOutput: []string{inner.Name}}
	function := &pb.FunctionDef{
		Signature: signature, NodeDef: []*pb.NodeDef{inner}, Ret: map[string]string{}, ControlRet: map[string]string{inner.Name: inner.Name},
	}
	for i, dtype := range node.InTypes {
		inner.Input = append(inner.Input, fmt.Sprint("input_", i))
		signature.InputArg = append(signature.InputArg, &pb.OpDef_ArgDef{Name: inner.Input[i], Type: pb.DataType(dtype)})
	}
	for _, arg := range node.Def.OutputArg {
		for start, end := node.OutputRange(arg.Name); len(function.Ret) < end; {
			i := len(function.Ret)
			result := &pb.OpDef_ArgDef{Name: fmt.Sprint("output_", i), Type: pb.DataType(node.OutTypes[i])}
			signature.OutputArg, function.Ret[result.Name] = append(signature.OutputArg, result), fmt.Sprintf("%s:%s:%d", inner.Name, arg.Name, i-start)
		}
	}
	return function
}

// unpack returns the inputs with the parts of any packed ones added at the end, and for each
// the device that it is tied to, if any. A packed input's own place then holds its first part.
func (m *member) unpack(given []*eager.Handle) (inputs []*eager.Handle, homes []string) {
	inputs, homes = slices.Clone(given), make([]string, len(given))
	for i, h := range given {
		for _, component := range h.Parts() {
			inputs[i] = h.Parts()[0]
			inputs, homes = append(inputs, component), append(homes, m.homeOf(component))
		}
		if inputs[i].DType() == tensor.Resource {
			homes[i] = m.homeOf(inputs[i])
		}
	}
	return inputs, homes
}

func (v *view) dropSplits(unwanted func(*split) bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for key, s := range v.splits {
		if unwanted(s) {
			delete(v.splits, key)
			s.drop()
		}
	}
}

// drop frees the components on the other tasks.
func (s *split) drop() {
	s.dropped.Store(true)
	for _, p := range s.parts {
		if p.peer != nil {
			p.peer.forget(p.name)
		}
	}
}
