package partition

import (
	"cmp"
	"math"
	"strings"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/graph/devicename"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	colocationAttr   = "_class"
	colocationPrefix = "loc:@"
)

// newNode makes a node with no edges. scope is put before its name, and those of its colocation groups.
func (w *work) newNode(def *pb.NodeDef, scope string, attrs map[string]*pb.AttrValue) (*node, error) {
	name := w.uniqueName(scope + def.GetName())
	op, err := w.graph.Bind(name, def.GetOp(), collective.Placed(def, attrs))
	if err != nil {
		return nil, err
	}
	n := &node{name: name, op: op, written: true}
	w.count(n)
	n.portable = n.is("Const") || n.is("Enter") && !isHandle(op.OutTypes[0])
	for _, class := range op.Attr.Strings(colocationAttr) {
		if group, found := strings.CutPrefix(class, colocationPrefix); found {
			n.groups = append(n.groups, scope+group)
		}
	}
	n.wanted, err = devicename.Parse(def.GetDevice())
	return n, op.Blame(err)
}

// mainScope finds the nodes and tensors of the main graph by name.
type mainScope struct {
	named map[string]*node
	fed   map[graph.Endpoint]value
}

func (s mainScope) value(name string) (value, error) {
	end := graph.ParseEndpoint(name)
	if v, found := s.fed[end]; found {
		return v, nil
	}
	if n := s.named[end.Node]; n != nil && end.Index < len(n.op.OutTypes) {
		return n.out(end.Index), nil
	}
	return value{}, status.Invalidf("there is no tensor %q", name)
}

func (s mainScope) connect(n *node, inputs []string) error {
	for _, input := range inputs {
		if name, isControl := strings.CutPrefix(input, "^"); isControl {
			n.after(s.named[name]) // there is none for a placeholder that is fed
			continue
		}
		v, err := s.value(input)
		if err != nil {
			return n.op.Blame(err)
		}
		n.inputs = append(n.inputs, v)
	}
	return n.op.CheckInputs(mapSlice(n.inputs, value.dtype))
}

func (w *work) loadRequest(defs []*pb.NodeDef, request graph.Request, gateway *device) error {
	scope := mainScope{map[string]*node{}, map[graph.Endpoint]value{}}
	for _, def := range defs {
		n, err := w.newNode(def, "", def.Attr)
		if err = cmp.Or(err, w.check()); err != nil {
			return err
		}
		scope.named[n.name], w.nodes = n, append(w.nodes, n)
	}
	for i, name := range request.Feeds {
		dtype, _, err := w.graph.Describe(name)
		if err != nil {
			return err
		}
		end := graph.ParseEndpoint(name)
		scope.fed[end] = w.addFeed(i, end.Node+"/fed"+w.serial, dtype, gateway)
	}
	for i, def := range defs {
		if err := scope.connect(w.nodes[i], def.Input); err != nil {
			return err
		}
	}
	for _, name := range request.Fetches {
		v, err := scope.value(name)
		if err != nil {
			return err
		}
		w.addFetch(v, gateway)
	}
	for _, name := range request.Targets {
		if target, _ := graph.ParseName(strings.TrimPrefix(name, "^")); scope.named[target] != nil {
			w.targets = append(w.targets, scope.named[target])
		}
	}
	return nil
}

// loadAll returns the nodes of a whole graph, less what is wrong with it: that is for a run that needs them to report.
// The limit on nodes is for such a run too.
func (w *work) loadAll(defs []*pb.NodeDef) ([]*node, error) {
	w.limits[limits.Nodes] = math.MaxInt
	scope := mainScope{named: make(map[string]*node, len(defs))}
	for _, def := range defs {
		if n, err := w.newNode(def, "", def.Attr); err == nil {
			scope.named[n.name], w.targets = n, append(w.targets, n)
		}
		if err := w.check(); err != nil {
			return nil, err
		}
	}
	for _, def := range defs {
		if n := scope.named[def.GetName()]; n != nil && scope.connect(n, def.Input) != nil {
			n.inputs = nil
		}
	}
	w.sort()
	return w.nodes, nil
}

func (w *work) addFeed(index int, name string, dtype tensor.DType, on *device) value {
	n := w.add("Placeholder", name, opdef.Values{"dtype": dtype})
	n.feed, n.fixed, n.portable = index+1, on, on == nil && !isHandle(dtype)
	return n.out(0)
}

func (w *work) addFetch(v value, on *device) {
	if on != nil && v.dtype() != tensor.Resource {
		n := w.add("Identity", v.node.name+"/fetched", nil, v)
		n.fixed, v = on, n.out(0)
	}
	w.fetches = append(w.fetches, v)
}
