// Package graph indexes a GraphDef and selects the nodes that a run or a function needs.
package graph

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// lastProducerWithoutScalarPlaceholders wrote an unknown Placeholder shape as [].
const lastProducerWithoutScalarPlaceholders = 21

// Graph is a GraphDef with its names indexed. Nodes are checked only when a run needs them,
// so a graph may hold ops that Runnel lacks. It is safe for concurrent use.
type Graph struct {
	mu        sync.RWMutex
	nodes     nodeList
	functions map[string]*pb.FunctionDef
	producer  int32
}

// New indexes def, which must not change afterwards.
func New(def *pb.GraphDef) (*Graph, error) {
	nodes, err := indexNodes(slices.Clip(def.GetNode()))
	if err != nil {
		return nil, err
	}
	g := &Graph{nodes: nodes, functions: map[string]*pb.FunctionDef{}, producer: def.GetVersions().GetProducer()}
	for _, function := range def.GetLibrary().GetFunction() {
		g.functions[function.GetSignature().GetName()] = function
	}
	return g, nil
}

// Put adds nodes and functions, each in place of any of its name. A node of the GraphDef given to
// New must not be replaced.
func (g *Graph) Put(nodes []*pb.NodeDef, functions []*pb.FunctionDef) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, def := range nodes {
		if i, found := g.nodes.index[def.Name]; found {
			g.nodes.defs[i] = def
		} else {
			g.nodes.index[def.Name], g.nodes.defs = len(g.nodes.defs), append(g.nodes.defs, def)
		}
	}
	for _, function := range functions {
		g.functions[function.GetSignature().GetName()] = function
	}
}

// Node returns a node of the main graph, or nil.
func (g *Graph) Node(name string) *pb.NodeDef {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.node(name)
}

func (g *Graph) node(name string) *pb.NodeDef {
	if i, found := g.nodes.index[name]; found {
		return g.nodes.defs[i]
	}
	return nil
}

// Function returns a function of the library, or nil.
func (g *Graph) Function(name string) *pb.FunctionDef {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.functions[name]
}

// Signature returns the signature of an op or of a function used as one, or nil.
func (g *Graph) Signature(op string) *pb.OpDef {
	if function := g.Function(op); function != nil {
		return function.Signature
	}
	return opdef.Lookup(op)
}

// Bind checks a node against its op's signature.
func (g *Graph) Bind(name, op string, attrs map[string]*pb.AttrValue) (*opdef.Node, error) {
	signature := g.Signature(op)
	if signature == nil {
		return nil, status.AtNode(status.Errorf(status.NotFound, "there is no op or function %q", op), name, op)
	}
	return opdef.Bind(signature, name, attrs)
}

// Describe returns a tensor's type, without any reference, and the shape that the graph declares for it.
func (g *Graph) Describe(name string) (tensor.DType, tensor.Partial, error) {
	nodeName, index := ParseName(name)
	def := g.Node(nodeName)
	if def == nil {
		return 0, tensor.Partial{}, status.Errorf(status.NotFound, "the graph has no node %q", nodeName)
	}
	n, err := g.Bind(def.Name, def.Op, def.Attr)
	if err != nil {
		return 0, tensor.Partial{}, err
	}
	if index >= len(n.OutTypes) {
		return 0, tensor.Partial{}, status.Invalidf("there is no tensor %q: its node has %d outputs", name, len(n.OutTypes))
	}
	var shape tensor.Partial
	if IsPlaceholder(n.Op) {
		shape = n.Attr.Shape("shape")
		if n.Op == "Placeholder" && len(shape.Dims) == 0 && g.producer <= lastProducerWithoutScalarPlaceholders {
			shape = tensor.Partial{}
		}
	}
	if recorded := n.Attr.Shapes("_output_shapes"); !shape.Ranked && index < len(recorded) {
		shape = recorded[index]
	}
	return n.OutTypes[index].Base(), shape, nil
}

// IsPlaceholder reports whether an op stands for a value to be fed.
func IsPlaceholder(op string) bool {
	return op == "Placeholder" || op == "PlaceholderV2" || op == "PlaceholderWithDefault"
}

// Endpoint is one output of a node of the main graph.
type Endpoint struct {
	Node  string
	Index int
}

// ParseName splits a tensor's name, "node:1" or just "node" for output 0.
func ParseName(name string) (node string, index int) {
	if colon := strings.LastIndexByte(name, ':'); colon > 0 {
		if index, err := strconv.ParseUint(name[colon+1:], 10, 31); err == nil {
			return name[:colon], int(index)
		}
	}
	return name, 0
}

// ParseEndpoint is ParseName with the result as one value.
func ParseEndpoint(name string) Endpoint {
	node, index := ParseName(name)
	return Endpoint{node, index}
}
