package model

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Port is an input or output of a signature.
type Port struct {
	// Key is the name by which callers know it, and Tensor is its name in the graph.
	Key, Tensor string
	DType       tensor.DType
	Shape       tensor.Partial
	// Optional says that the model has a value for an input that is left out.
	Optional bool

	// required is the shape that the graph declares. Signatures are often wrong, so only this one refuses a feed.
	required tensor.Partial
	fallback *pb.TensorProto
}

// Signature is one way to run a model. A frozen graph has one, of its likely inputs and outputs.
type Signature struct {
	Key, Method string
	// Inputs and Outputs are sorted by key. The caller must not change them.
	Inputs, Outputs []Port
	// Guessed says that the file names no inputs or outputs, so that these are the likely ones.
	Guessed bool

	model *Model
	mu    sync.Mutex // held to change calls
	calls atomic.Pointer[[]*Call]
}

func (m *Model) declaredSignature(key string, def *pb.SignatureDef) *Signature {
	s := &Signature{Key: key, Method: def.GetMethodName(), model: m}
	g := m.session.Graph()
	for key, info := range def.GetInputs() {
		s.Inputs = appendPorts(s.Inputs, g, key, info)
	}
	for key, info := range def.GetOutputs() {
		s.Outputs = appendPorts(s.Outputs, g, key, info)
	}
	s.finish()
	for i := range s.Inputs {
		if input := &s.Inputs[i]; def.Defaults[input.Key] != nil {
			input.fallback, input.Optional = def.Defaults[input.Key], true
		}
	}
	return s
}

func (s *Signature) finish() {
	byKey := func(a, b Port) int { return cmp.Compare(a.Key, b.Key) }
	slices.SortFunc(s.Inputs, byKey)
	slices.SortFunc(s.Outputs, byKey)
	for i := range s.Inputs {
		s.Inputs[i].Optional = s.node(s.Inputs[i]).GetOp() == "PlaceholderWithDefault"
	}
}

func (s *Signature) node(p Port) *pb.NodeDef {
	name, _ := graph.ParseName(p.Tensor)
	return s.model.session.Graph().Node(name)
}

// portBytes is about what a port takes beside its key, with room for its list to grow.
const portBytes = 512

// portsBytes is what appendPorts will take: every component of a composite repeats its key.
func portsBytes(keyBytes int, info *pb.TensorInfo) int {
	const suffixBytes = 12
	size := portBytes + keyBytes
	for _, component := range info.GetCompositeTensor().GetComponents() {
		size = tensor.AddDims(size, portsBytes(keyBytes+suffixBytes, component))
	}
	return size
}

func reservePorts(def *pb.SignatureDef) error {
	size := 0
	for _, side := range []map[string]*pb.TensorInfo{def.GetInputs(), def.GetOutputs()} {
		for key, info := range side {
			size = tensor.AddDims(size, portsBytes(len(key), info))
		}
	}
	return limits.Reserve(size)
}

// appendPorts adds a port for a dense tensor, or one for each component of a sparse or composite one.
func appendPorts(ports []Port, g *graph.Graph, key string, info *pb.TensorInfo) []Port {
	dtype := tensor.DType(info.GetDtype()).Base()
	if sparse := info.GetCooSparse(); sparse != nil {
		return append(ports,
			newPort(g, key+"/indices", sparse.IndicesTensorName, tensor.Int64, tensor.Ranked(tensor.Unknown, tensor.Unknown)),
			newPort(g, key+"/values", sparse.ValuesTensorName, dtype, tensor.Ranked(tensor.Unknown)),
			newPort(g, key+"/dense_shape", sparse.DenseShapeTensorName, tensor.Int64, tensor.Ranked(tensor.Unknown)))
	}
	if composite := info.GetCompositeTensor(); composite != nil {
		for i, component := range composite.Components {
			ports = appendPorts(ports, g, key+"/"+strconv.Itoa(i), component)
		}
		return ports
	}
	var shape tensor.Partial
	if info.GetTensorShape() != nil {
		shape = tensor.PartialFromProto(info.TensorShape)
	}
	return append(ports, newPort(g, key, info.GetName(), dtype, shape))
}

// newPort believes the graph over the signature wherever the two disagree.
func newPort(g *graph.Graph, key, name string, dtype tensor.DType, shape tensor.Partial) Port {
	port := Port{Key: key, Tensor: name, DType: dtype, Shape: shape}
	if actual, required, err := g.Describe(name); err == nil { // otherwise a run that needs the tensor will say why
		port.DType, port.required = actual, required
		port.Shape, _ = required.Merge(shape)
	}
	return port
}

// Input resolves a key or a tensor's name. The error lists the keys.
func (s *Signature) Input(name string) (Port, error) { return s.resolve("input", s.Inputs, name) }

// Output resolves a key or a tensor's name. The error lists the keys.
func (s *Signature) Output(name string) (Port, error) { return s.resolve("output", s.Outputs, name) }

func (s *Signature) resolve(side string, ports []Port, name string) (Port, error) {
	if i, found := slices.BinarySearchFunc(ports, name, func(p Port, key string) int { return cmp.Compare(p.Key, key) }); found {
		return ports[i], nil
	}
	// Beside real keys a tensor needs its ":0", or a mistyped key could name some node by chance.
	g, end := s.model.session.Graph(), graph.ParseEndpoint(name)
	if node := g.Node(end.Node); node != nil && (s.Guessed || end.Node != name) {
		if i := slices.IndexFunc(ports, func(p Port) bool { return graph.ParseEndpoint(p.Tensor) == end }); i >= 0 {
			return ports[i], nil
		}
		if _, _, err := g.Describe(name); err != nil && g.Signature(node.Op) != nil {
			return Port{}, err
		}
		return newPort(g, name, name, tensor.Invalid, tensor.Partial{}), nil
	}
	if s.Guessed {
		return Port{}, status.Invalidf("the graph has no tensor %q; its likely %ss are %s", name, side, keysOf(ports))
	}
	return Port{}, status.Invalidf("signature %q has no %s %q; its %ss are %s", s.Key, side, name, side, keysOf(ports))
}

// Run computes the named outputs, or all of them if none is named. Results are keyed by the names asked for.
func (s *Signature) Run(ctx context.Context, inputs map[string]*tensor.Tensor, outputs ...string) (map[string]*tensor.Tensor, error) {
	return s.run(ctx, inputs, outputs, map[string]*tensor.Tensor{}) // inlined, so the map can stay on the caller's stack
}

func (s *Signature) run(ctx context.Context, inputs map[string]*tensor.Tensor, outputs []string, named map[string]*tensor.Tensor) (map[string]*tensor.Tensor, error) {
	call, err := CallFor(s, inputs, outputs)
	if err != nil {
		return nil, err
	}
	feeds, results := call.Room()
	for i := range feeds {
		feeds[i] = inputs[call.Inputs[i].Key]
	}
	if err := call.Run(ctx, feeds, results); err != nil {
		return nil, err
	}
	for i, result := range results {
		named[call.Outputs[i].Key] = result
	}
	return named, nil
}

func keysOf(ports []Port) string { return quoted(ports, func(p Port) string { return p.Key }) }

// quoted lists names for an error message.
func quoted[T any](items []T, name func(T) string) string {
	const most = 64
	if len(items) == 0 {
		return "none"
	}
	var names []string
	for _, item := range items[:min(len(items), most)] {
		names = append(names, strconv.Quote(name(item)))
	}
	if len(items) > most {
		names = append(names, fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(names, ", ")
}

// Limits returns those that the model was loaded with.
func (s *Signature) Limits() limits.Set { return s.model.limits }
