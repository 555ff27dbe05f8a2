package construct

import (
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// effects adds the control inputs that keep a body's stateful ops in program order.
type effects struct {
	off      bool // in a body made from a function, which has its order already
	accesses map[place]*access
	writers  []*Node
}

// place is a piece of state: a named resource, that behind a handle, or, if zero, the world outside.
type place struct {
	name   string
	handle Output
}

type access struct {
	write *Node
	reads []*Node // since the write
}

// onlyReads reports whether an op leaves the resources that it is given as they are.
func onlyReads(op string) bool {
	switch op {
	case "ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape", "VarIsInitializedOp",
		"LookupTableFindV2", "LookupTableSizeV2", "LookupTableExportV2", "QueueSizeV2", "TensorArraySizeV3":
		return true
	}
	return false
}

// drawsRandomly reports whether an op's only state is a stream of its own.
func drawsRandomly(op string) bool {
	return strings.HasPrefix(op, "Random") || strings.HasSuffix(op, "TruncatedNormal") ||
		strings.HasSuffix(op, "CandidateSampler") || op == "Multinomial"
}

func placeOf(handle Output) place {
	handle = handle.origin()
	if attr := handle.Node.bound.Attr; attr.String("shared_name") != "" {
		return place{name: attr.String("container") + "/" + attr.String("shared_name")}
	}
	return place{handle: handle}
}

// order makes a new node wait for the earlier ones that it conflicts with.
func (e *effects) order(n *Node) {
	if e.off || !n.stateful() || drawsRandomly(n.op) {
		return
	}
	var places []place
	for _, input := range n.inputs {
		if input.dtype() == tensor.Resource {
			places = append(places, placeOf(input))
		}
	}
	makesHandle := slices.Contains(n.bound.OutTypes, tensor.Resource)
	if n.kind() != plainOp || len(places) == 0 && !makesHandle {
		places = append(places, place{})
	}
	if len(places) == 0 {
		return
	}
	writes := !onlyReads(n.op)
	for _, p := range distinct(places) {
		n.controls = append(n.controls, e.touch(p, n, writes)...)
	}
	if n.controls = distinct(n.controls); writes {
		e.writers = append(e.writers, n)
	}
}

// touch records an access, and returns those that must come before it.
func (e *effects) touch(p place, n *Node, writes bool) (before []*Node) {
	if e.accesses == nil {
		e.accesses = map[place]*access{}
	}
	a := e.accesses[p]
	if a == nil {
		a = new(access)
		e.accesses[p] = a
	}
	if a.write != nil {
		before = append(before, a.write)
	}
	if writes {
		before, *a = append(before, a.reads...), access{write: n}
	} else {
		a.reads = append(a.reads, n)
	}
	return before
}

// mustRun returns the nodes that run whether or not a result needs them.
func (e *effects) mustRun() []*Node { return slices.Clone(e.writers) }
