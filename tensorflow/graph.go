package tensorflow

import (
	"io"
	"maps"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// Graph is a computation, which any number of sessions may run. It is safe for concurrent use.
type Graph binding.Graph

// NewGraph returns an empty graph.
func NewGraph() *Graph { return (*Graph)(binding.NewGraph(construct.NewGraph())) }

func (g *Graph) open() (*construct.Graph, error) { return (*binding.Graph)(g).Open() }

// OpSpec describes an operation to add to a graph, or to run.
type OpSpec struct {
	// Type names an op, such as MatMul, or a function.
	Type string
	// Name is the operation's name in the graph. The default is Type.
	Name string
	// Input has an element for each input argument of the op.
	Input []Input
	// Attrs may leave out defaults and what follows from the inputs. A value is a string, int64,
	// float32, bool, DataType, Shape or *Tensor, or a slice of one of those. A function is its name.
	Attrs map[string]any
	// ControlDependencies run before the operation does.
	ControlDependencies []*Operation
	// Device is kept with the node. Sessions run every node on the CPU.
	Device string
}

// AddOperation adds an operation, once its types and shapes are checked.
func (g *Graph) AddOperation(args OpSpec) (*Operation, error) {
	op, err := g.add(args)
	return (*Operation)(op), binding.Error(err)
}

func (g *Graph) add(args OpSpec) (*binding.Operation, error) {
	graph, err := g.open()
	if err != nil {
		return nil, err
	}
	spec := construct.Spec{
		Op: args.Type, Name: args.Name, AnyName: true, Device: args.Device, Attrs: maps.Clone(args.Attrs),
		Args: make([]construct.Arg, len(args.Input)), Controls: binding.Map(args.ControlDependencies, (*Operation).node),
	}
	for i, input := range args.Input {
		if input == nil {
			return nil, status.Invalidf("input %d of %s is nil", i, args.Type)
		}
		spec.Args[i] = input.arg()
	}
	if err := binding.LowerAttrs[DataType, Shape, Tensor](spec.Attrs); err != nil {
		return nil, status.AtNode(err, args.Name, args.Type)
	}
	signature, _ := graph.Signature(args.Type) // Add reports an unknown op
	binding.NameFunctions(signature, spec.Attrs)
	node, err := graph.Add(spec)
	return binding.InGraph(node, spec.Attrs), err
}

// Operation returns the operation with a name, or nil.
func (g *Graph) Operation(name string) *Operation {
	graph, err := g.open()
	if err != nil {
		return nil
	}
	return wrapNode(graph.Node(name))
}

// Operations returns every operation, in the order in which they were added.
func (g *Graph) Operations() []Operation {
	graph, err := g.open()
	if err != nil {
		return nil
	}
	return binding.Map(graph.Nodes(), func(node *construct.Node) Operation { return *wrapNode(node) })
}

// WriteTo writes the graph as a binary GraphDef.
func (g *Graph) WriteTo(w io.Writer) (int64, error) {
	graph, err := g.open()
	if err != nil {
		return 0, binding.Error(err)
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(graph.Def())
	if err != nil {
		return 0, binding.Error(err)
	}
	n, err := w.Write(encoded)
	return int64(n), err
}

// GraphImportOptions configures [Graph.ImportWithOptions].
type GraphImportOptions struct {
	// Prefix, unless it is empty, starts the name of each imported node, followed by a slash.
	Prefix string
	// Device is given to the imported nodes that have none.
	Device string

	inputs map[construct.Endpoint]construct.Output
}

// AddInputMapping makes the imported nodes use dst in place of output srcIndex of their node src.
func (o *GraphImportOptions) AddInputMapping(src string, srcIndex int, dst Output) {
	if o.inputs == nil {
		o.inputs = map[construct.Endpoint]construct.Output{}
	}
	o.inputs[construct.Endpoint{Node: src, Index: srcIndex}] = dst.inGraph()
}

// Import adds the nodes and functions of a binary GraphDef, with a prefix to the nodes' names.
func (g *Graph) Import(def []byte, prefix string) error {
	return g.ImportWithOptions(def, GraphImportOptions{Prefix: prefix})
}

// ImportWithOptions adds the nodes and functions of a binary GraphDef, all or none.
func (g *Graph) ImportWithOptions(def []byte, options GraphImportOptions) error {
	graph, err := g.open()
	if err != nil {
		return binding.Error(err)
	}
	decoded := new(pb.GraphDef)
	if err := proto.Unmarshal(def, decoded); err != nil {
		return binding.Error(status.Invalidf("the bytes are not a GraphDef: %w", err))
	}
	_, err = graph.Import(decoded, construct.ImportOptions{Prefix: options.Prefix, Device: options.Device, InputMap: options.inputs})
	return binding.Error(err)
}

// AddGradients adds the operations that compute, for each x, the gradient of the sum of y.
// dx, unless it is empty, has a weight for each y.
//
// The new names start with prefix, which must not be in use. The default is gradients, or gradients_1 and so on.
func (g *Graph) AddGradients(prefix string, y []Output, x []Output, dx []Output) ([]Output, error) {
	graph, err := g.open()
	if err != nil {
		return nil, binding.Error(err)
	}
	gradients, err := graph.AddGradients(prefix, inGraph(y), inGraph(x), inGraph(dx))
	return binding.Map(gradients, wrapOutput), binding.Error(err)
}

func inGraph(outputs []Output) []construct.Output { return binding.Map(outputs, Output.inGraph) }
