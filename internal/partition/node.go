package partition

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/graph/devicename"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// work is a graph on its way to being split.
type work struct {
	meter
	graph   *graph.Graph
	devices *devices

	nodes   []*node // after sort: those that are needed, each after its inputs but for back edges
	fetches []value
	targets []*node
	names   map[string]int // the names in use, each with the last suffix tried
	// serial ends the names of transfers, and of the feeds that may become one. TensorFlow keeps
	// a stateful node's kernel for the session, under its name, so no other run may use that.
	serial string
}

type node struct {
	name     string
	op       *opdef.Node
	inputs   []value
	controls []*node
	written  bool // it is the user's, and not of this package's making
	feed     int  // which feed this stands for, plus one

	wanted   devicename.Name
	groups   []string // of colocation
	fixed    *device  // overrides all else
	near     *device  // is preferred among those wanted
	follows  bool     // its first input's device is preferred
	portable bool     // each device that needs it may have a copy
	device   *device
	failure  error // of placing it

	pivot *node // of a node from a function's body: what it waits for besides its inputs; it is live just when they are
	depth int   // of the calls that led to it
	frame *frame

	lowered *lowering
}

type value struct {
	node  *node
	index int
}

// lowering is what takes the place of a functional node.
type lowering struct {
	outputs []value
	done    *node
}

var workCount atomic.Uint64

func newWork(ctx context.Context, g *graph.Graph, devices *devices, bounds limits.Set) *work {
	return &work{meter: meter{ctx: ctx, limits: bounds}, graph: g, devices: devices, names: map[string]int{}, serial: fmt.Sprint("_S", workCount.Add(1))}
}

func (n *node) out(i int) value { return value{n, i} }

func (v value) dtype() tensor.DType { return v.node.op.OutTypes[v.index] }

// is reports whether n is a control-flow op, in its form for values or for references.
func (n *node) is(op string) bool { return strings.TrimPrefix(n.op.Op, "Ref") == op }

func (n *node) isInvariant() bool { return n.is("Enter") && n.op.Attr.Bool("is_constant") }

// isHandle reports whether values of a type make sense only on the device that made them.
func isHandle(dtype tensor.DType) bool { return dtype == tensor.Resource || dtype.IsRef() }

func (n *node) makesResource() bool {
	return n.op.Stateful() && slices.ContainsFunc(n.op.OutTypes, isHandle) && !slices.ContainsFunc(n.op.InTypes, isHandle)
}

func (n *node) after(others ...*node) *node {
	for _, other := range others {
		if other != nil {
			n.controls = append(n.controls, other)
		}
	}
	return n
}

func (n *node) predecessors() []*node {
	return append(mapSlice(n.inputs, func(v value) *node { return v.node }), n.controls...)
}

func (w *work) uniqueName(base string) string {
	name := base
	for _, taken := w.names[name]; taken; _, taken = w.names[name] {
		w.names[base]++
		name = fmt.Sprintf("%s_%d", base, w.names[base])
	}
	w.names[name] = 0
	return name
}

// add makes a node. This package chose the op and the types, so a misfit is a bug.
func (w *work) add(op, name string, attrs opdef.Values, inputs ...value) *node {
	name = w.uniqueName(name)
	bound, err := opdef.New(op, name, attrs, mapSlice(inputs, value.dtype)...)
	if err != nil {
		panic(err)
	}
	n := &node{name: name, op: bound, inputs: inputs}
	w.count(n)
	return n
}

func (w *work) constant(name string, t *tensor.Tensor) *node {
	n := w.add("Const", name, opdef.Values{"dtype": t.DType(), "value": t})
	n.portable = true
	return n
}

// redirect makes n use what has replaced the nodes that were lowered.
func (n *node) redirect() {
	redirectValues(n.inputs)
	redirectControls(n.controls)
}

func redirectValues(values []value) {
	for i := range values {
		for v := &values[i]; v.node.lowered != nil; {
			*v = v.node.lowered.outputs[v.index]
		}
	}
}

func redirectControls(controls []*node) {
	for i, control := range controls {
		if control.lowered != nil {
			controls[i] = control.lowered.done
		}
	}
}

// sort lists the nodes that the fetches and targets need. It keeps its own stack, since a graph may be one long chain.
func (w *work) sort() {
	redirectValues(w.fetches)
	redirectControls(w.targets)
	type visit struct {
		node    *node
		pending []*node
	}
	var stack []visit
	seen := make(map[*node]bool, len(w.nodes))
	push := func(n *node) {
		if !seen[n] {
			n.redirect()
			seen[n], stack = true, append(stack, visit{n, n.predecessors()})
		}
	}
	w.nodes = nil
	for roots := (&node{inputs: w.fetches, controls: w.targets}).predecessors(); len(roots) > 0; roots = roots[1:] {
		for push(roots[0]); len(stack) > 0; {
			top := &stack[len(stack)-1]
			if len(top.pending) == 0 {
				w.nodes, stack = append(w.nodes, top.node), stack[:len(stack)-1]
				continue
			}
			next := top.pending[0]
			if top.pending = top.pending[1:]; isBackEdge(next, top.node) {
				roots = append(roots, next)
			} else {
				push(next)
			}
		}
	}
}

func isBackEdge(from, to *node) bool { return graph.IsBackEdge(from.op.Op, to.op.Op) }

func mapSlice[From, To any](values []From, convert func(From) To) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}
