// Package construct is the graph that programs build: nodes with inferred shapes, functions,
// import and export, control flow, symbolic gradients, and sessions that follow a graph as it grows.
//
// Protos that it is given or returns are shared, and nobody may change them afterwards.
package construct

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// Producer is the GraphDef version of the TensorFlow release whose ops Runnel has.
const Producer = 2129

// Graph is a set of nodes and a library of functions. It is safe for concurrent use.
type Graph struct {
	library *library
	body    *Body         // set if the graph is that of a function being built
	edits   atomic.Uint64 // the length of edited

	mu        sync.Mutex // also guards the graph's nodes
	nodes     []*Node
	edited    []*Node // a log of the changes to existing nodes
	byName    map[string]*Node
	suffixes  map[string]int  // the last number that made a name unique
	scopes    map[string]bool // reserved names, and what precedes a slash in the names of nodes[:scoped]
	scoped    int
	importing *library // the library with the functions of an import that is under way
	versions  *pb.VersionDef
	unknown   []byte // the fields of imported GraphDefs that the schema lacks
}

// NewGraph returns an empty graph.
func NewGraph() *Graph {
	return &Graph{
		library: new(library), versions: &pb.VersionDef{Producer: Producer},
		byName: map[string]*Node{}, suffixes: map[string]int{}, scopes: map[string]bool{},
	}
}

// Node returns the node of that name, or nil.
func (g *Graph) Node(name string) *Node {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.byName[name]
}

// Nodes returns the nodes in the order in which they were added. The caller must not change the slice.
func (g *Graph) Nodes() []*Node {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clip(g.nodes)
}

// Signature returns the signature of an op or of one of the graph's functions.
func (g *Graph) Signature(op string) (*pb.OpDef, error) {
	if f := g.library.find(op); f != nil {
		return f.def.Signature, nil
	}
	if def := opdef.Lookup(op); def != nil {
		return def, nil
	}
	return nil, status.Errorf(status.NotFound, "there is no op or function %q", op)
}

// Versions returns the versions that Def states.
func (g *Graph) Versions() *pb.VersionDef {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.versions
}

// Def returns the graph as a GraphDef.
func (g *Graph) Def() *pb.GraphDef {
	g.mu.Lock()
	defer g.mu.Unlock()
	def := &pb.GraphDef{Node: make([]*pb.NodeDef, len(g.nodes)), Library: g.library.def(), Versions: g.versions}
	for i, n := range g.nodes {
		def.Node[i] = n.fullDef()
	}
	def.ProtoReflect().SetUnknown(slices.Clip(g.unknown))
	return def
}

// String returns the graph as text, for people.
func (g *Graph) String() string { return prototext.Format(g.Def()) }

// inUse reports whether a name is that of a node or of a scope.
func (g *Graph) inUse(name string) bool {
	for ; g.scoped < len(g.nodes); g.scoped++ {
		scope := g.nodes[g.scoped].name
		for {
			slash := strings.LastIndexByte(scope, '/')
			if slash < 0 {
				break
			}
			scope = scope[:slash]
			g.scopes[scope] = true
		}
	}
	return g.byName[name] != nil || g.scopes[name]
}

// unique returns name, or the first of name_1, name_2 and so on that is not taken.
func (g *Graph) unique(name string, taken func(string) bool) string {
	candidate := name
	for taken(candidate) {
		g.suffixes[name]++
		candidate = name + "_" + strconv.Itoa(g.suffixes[name])
	}
	return candidate
}

// reserveScope returns a scope that nothing else uses: name, or if it may differ, one like it.
func (g *Graph) reserveScope(name string, exact bool) (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := checkName(name); err != nil {
		return "", err
	}
	if exact && g.inUse(name) {
		return "", status.Invalidf("the prefix %q is already in use in the graph", name)
	}
	name = g.unique(name, g.inUse)
	g.scopes[name] = true
	return name, nil
}

func checkName(name string) error {
	valid := name != ""
	for i, c := range []byte(name) {
		valid = valid && (isLetter(c) || isDigit(c) || c == '.' || i > 0 && strings.IndexByte("_-/>", c) >= 0)
	}
	if !valid {
		return status.Invalidf("%q is not a valid name for a node", name)
	}
	return nil
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

func mapSlice[From, To any](values []From, convert func(From) To) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}
