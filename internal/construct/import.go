package construct

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// ControlIndex is the index, in an input map, that means the node itself as a control input.
const ControlIndex = -1

// lastLegacyProducer wrote a Placeholder of unknown shape as a scalar.
const lastLegacyProducer = 21

// Endpoint names an output of a node in a GraphDef.
type Endpoint = graph.Endpoint

// ImportOptions configures Import. Names are those in the GraphDef.
type ImportOptions struct {
	// Prefix starts the name of every node, followed by a slash.
	Prefix string
	// UniquifyNames and UniquifyPrefix add a number to a name or a prefix that is in use.
	UniquifyNames, UniquifyPrefix bool
	// InputMap makes the nodes that use an endpoint use an output of the graph instead.
	InputMap map[Endpoint]Output
	// Device is given to the nodes that have none.
	Device string
	// Controls run before all of the imported nodes.
	Controls []*Node
	// ReturnOutputs and ReturnNodes ask for the fields of Imported.
	ReturnOutputs []Endpoint
	ReturnNodes   []string
	// IgnoreColocation accepts nodes that are colocated with ones that the GraphDef lacks.
	IgnoreColocation bool
	// Lazy infers shapes when they are asked for. Shapes that do not fit then fail only when run.
	Lazy bool
}

// Imported is what Import was asked to return.
type Imported struct {
	Outputs []Output
	Nodes   []*Node
	// MissingInputs is the keys of InputMap that the GraphDef neither has nor uses, sorted.
	MissingInputs []Endpoint
}

// Import adds the nodes and functions of def, or fails and leaves the graph as it was.
func (g *Graph) Import(def *pb.GraphDef, options ImportOptions) (_ Imported, err error) {
	defer status.Recover(&err)
	functions, err := wrapFunctions(def.GetLibrary().GetFunction())
	if err != nil {
		return Imported{}, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	im := &importer{ImportOptions: options, graph: g, def: def, library: &library{parent: g.library}, used: map[Endpoint]bool{}}
	im.library.unknown, im.library.gradients = def.GetLibrary().ProtoReflect().GetUnknown(), def.GetLibrary().GetGradient()
	if err := im.library.add(functions, nil); err != nil {
		return Imported{}, err
	}
	for _, step := range []func() error{im.check, im.makeNodes, im.rename, im.connect, im.infer, im.collect} {
		if err := step(); err != nil {
			return Imported{}, err
		}
	}
	if err := g.library.merge(im.library.snapshot()); err != nil {
		return Imported{}, err
	}
	im.commit()
	return im.result, nil
}

type importer struct {
	ImportOptions
	graph   *Graph
	def     *pb.GraphDef
	library *library
	nodes   []*Node
	byName  map[string]*Node // as the GraphDef names them
	renamed bool
	surplus int // what the nodes count as beyond one each, which the size of the GraphDef does not bound
	used    map[Endpoint]bool
	result  Imported
}

func (im *importer) check() error {
	versions := im.def.GetVersions()
	if versions.GetMinConsumer() > Producer || slices.Contains(versions.GetBadConsumers(), Producer) {
		return status.Invalidf("the GraphDef cannot be read by version %d: it needs at least %d, and refuses %v",
			Producer, versions.GetMinConsumer(), versions.GetBadConsumers())
	}
	for from, to := range im.InputMap {
		if (from.Index == ControlIndex) != (to.Index == ControlIndex) {
			return status.Invalidf("the mapping of %q mixes a control input with a tensor", from.Node)
		}
		if err := im.graph.checkNodes(to.Node); err != nil {
			return err
		}
		if err := im.graph.check(to); err != nil && to.Index != ControlIndex {
			return err
		}
	}
	return im.graph.checkNodes(im.Controls...)
}

func (im *importer) makeNodes() error {
	defs := im.def.GetNode()
	im.nodes, im.byName = make([]*Node, len(defs)), make(map[string]*Node, len(defs))
	block, legacy := make([]Node, len(defs)), im.def.GetVersions().GetProducer() <= lastLegacyProducer
	for i, def := range defs {
		name := def.GetName()
		if err := checkName(strings.TrimLeft(name, "_")); err != nil {
			return err
		}
		if im.byName[name] != nil {
			return status.Invalidf("two nodes are named %q", name)
		}
		block[i] = Node{graph: im.graph, index: -1, name: name, op: def.Op, def: def, legacy: legacy}
		im.nodes[i], im.byName[name] = &block[i], &block[i]
	}
	return nil
}

func (im *importer) rename() error {
	g := im.graph
	// Suffixes that a failed import tried must stay free.
	counter := &Graph{suffixes: map[string]int{}}
	if im.Prefix = strings.TrimSuffix(im.Prefix, "/"); im.Prefix != "" {
		if err := checkName(im.Prefix); err != nil {
			return err
		}
		if im.UniquifyPrefix {
			im.Prefix = counter.unique(im.Prefix, g.inUse)
		}
		im.Prefix += "/"
	}
	given := map[string]bool{}
	for _, n := range im.nodes {
		switch n.name = im.Prefix + n.name; {
		case im.UniquifyNames && g.inUse(n.name):
			n.name = counter.unique(n.name, func(name string) bool {
				return g.inUse(name) || given[name] || im.byName[strings.TrimPrefix(name, im.Prefix)] != nil
			})
			given[n.name] = true
		case g.byName[n.name] != nil:
			return status.Invalidf("the graph already has a node named %q", n.name)
		}
	}
	im.renamed = im.Prefix != "" || len(given) > 0
	return nil
}

func (im *importer) connect() error {
	for _, n := range im.nodes {
		if err := im.connectNode(n); err != nil {
			return status.AtNode(err, n.def.Name, n.op)
		}
	}
	for _, n := range im.nodes {
		for _, input := range n.inputs {
			if !input.exists() {
				return n.bound.Blame(status.Invalidf("there is no tensor %q", input))
			}
		}
		if err := n.bound.CheckInputs(mapSlice(n.inputs, Output.dtype)); err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) connectNode(n *Node) error {
	signature := opdef.Lookup(n.op)
	if signature == nil {
		f := im.library.find(n.op)
		if f == nil {
			return status.Errorf(status.NotFound, "there is no op or function %q", n.op)
		}
		signature = f.def.Signature
	}
	inherits := false // the extra control inputs, from another imported node
	for _, name := range n.def.Input {
		from, found := im.resolve(parseInput(name))
		switch {
		case !found:
			return status.Invalidf("there is no input %q", name)
		case from.Index == ControlIndex:
			n.controls = append(n.controls, from.Node)
		case len(n.controls) > 0:
			return status.Invalidf("input %q follows a control input", name)
		default:
			n.inputs = append(n.inputs, from)
		}
		inherits = inherits || from.Node.index < 0 && !graph.IsBackEdge(from.Node.op, n.op)
	}
	if !inherits {
		n.controls = append(n.controls, im.Controls...)
	}
	n.controls = distinct(n.controls)
	if err := im.rewrite(n); err != nil {
		return err
	}
	bound, err := bindDef(signature, n.def)
	if err != nil {
		return err
	}
	im.surplus += bound.Weight() - 1
	if err := bounds.Check(limits.Nodes, im.surplus, "with all of its inputs and outputs, the graph"); err != nil {
		return err
	}
	n.bind(bound)
	return nil
}

func parseInput(name string) Endpoint {
	if node, control := strings.CutPrefix(name, "^"); control {
		return Endpoint{Node: node, Index: ControlIndex}
	}
	return graph.ParseEndpoint(name)
}

func (im *importer) resolve(endpoint Endpoint) (Output, bool) {
	if mapped, found := im.InputMap[endpoint]; found {
		im.used[endpoint] = true
		return mapped, true
	}
	n := im.byName[endpoint.Node]
	return Output{n, endpoint.Index}, n != nil
}

// rewrite gives a node a NodeDef of its own if the imported one no longer describes it.
func (im *importer) rewrite(n *Node) error {
	groups, err := im.colocation(n.def)
	if err != nil || !im.renamed && len(im.InputMap)+len(im.Controls)+len(im.Device) == 0 {
		return err
	}
	def := copyDef(n.def)
	def.Name, def.Input, def.Device = n.name, inputNames(n.inputs, n.controls), cmp.Or(def.Device, im.Device)
	if len(groups) > 0 {
		def.Attr = cloneAttrs(def.Attr)
		def.Attr[colocationAttr] = stringsAttr(groups)
	}
	n.def = def
	if frame := def.Attr["frame_name"]; frame != nil && im.Prefix != "" && strings.HasSuffix(n.op, "Enter") {
		def.Attr = cloneAttrs(def.Attr)
		return setAttrs(def.Attr, opdef.Values{"frame_name": im.Prefix + string(frame.GetS())})
	}
	return nil
}

// colocation returns a node's colocation groups under their new names.
func (im *importer) colocation(def *pb.NodeDef) (groups []string, err error) {
	for _, encoded := range def.Attr[colocationAttr].GetList().GetS() {
		group := string(encoded)
		name, located := strings.CutPrefix(group, colocationPrefix)
		if other := im.byName[name]; located && other != nil {
			group = colocationPrefix + other.name
		} else if located && !im.IgnoreColocation {
			return nil, status.Invalidf("it is colocated with %q, which the GraphDef lacks", name)
		}
		groups = append(groups, group)
	}
	return groups, nil
}

// infer refuses cycles and, unless it is lazy, shapes that do not fit.
func (im *importer) infer() error {
	var failure error
	im.graph.importing = im.library
	defer func() { im.graph.importing = nil }()
	err := walk(im.nodes, (*Node).predecessors, func(n *Node) bool { return n.index < 0 }, func(n *Node) {
		if im.Lazy || failure != nil || n.kind() != plainOp {
			return
		}
		for _, input := range n.inputs {
			if !graph.IsBackEdge(input.Node.op, n.op) {
				input.Node.settle()
			}
		}
		failure = n.infer()
	})
	return cmp.Or(err, failure)
}

func (im *importer) collect() error {
	for _, endpoint := range im.ReturnOutputs {
		o, found := im.resolve(endpoint)
		if !found || !o.exists() && o.Index != ControlIndex {
			return status.Invalidf("the GraphDef has no output %d of node %q to return", endpoint.Index, endpoint.Node)
		}
		im.result.Outputs = append(im.result.Outputs, o)
	}
	for _, name := range im.ReturnNodes {
		if im.byName[name] == nil {
			return status.Invalidf("the GraphDef has no node %q to return", name)
		}
		im.result.Nodes = append(im.result.Nodes, im.byName[name])
	}
	for _, key := range slices.SortedFunc(maps.Keys(im.InputMap), func(a, b Endpoint) int {
		return cmp.Or(strings.Compare(a.Node, b.Node), a.Index-b.Index)
	}) {
		if n := im.byName[key.Node]; !im.used[key] && (n == nil || key.Index >= len(n.outlets)) {
			im.result.MissingInputs = append(im.result.MissingInputs, key)
		}
	}
	return nil
}

func (im *importer) commit() {
	g := im.graph
	if len(g.nodes) == 0 {
		g.byName = make(map[string]*Node, len(im.nodes))
	}
	for _, n := range im.nodes {
		g.commit(n)
	}
	g.unknown = append(g.unknown, im.def.ProtoReflect().GetUnknown()...)
	if versions := im.def.GetVersions(); versions != nil {
		g.versions = &pb.VersionDef{
			Producer:     min(g.versions.Producer, versions.Producer),
			MinConsumer:  max(g.versions.MinConsumer, versions.MinConsumer),
			BadConsumers: distinct(slices.Concat(g.versions.BadConsumers, versions.BadConsumers)),
		}
	}
}
