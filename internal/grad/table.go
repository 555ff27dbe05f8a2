package grad

import (
	"maps"
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/status"
)

// Support says what the table holds for an op.
type Support int

const (
	// Missing means that differentiating the op is an error.
	Missing Support = iota
	// Stops means that by definition no gradient flows through the op.
	Stops
	// Defined means that the op has a rule.
	Defined
)

// reads is the set of inputs and outputs whose contents a rule reads. Shapes are always at hand.
type reads uint16

const (
	in0 reads = 1 << iota
	in1
	in2
	in3
	in4
	laterInputs
	out0
	laterOutputs

	shapesOnly reads = 0
	inputs           = out0 - 1
	parameters       = inputs &^ in0
	outputs          = out0 | laterOutputs
	everything       = inputs | outputs
)

func (r reads) input(i int) bool  { return r&(in0<<min(i, 5)) != 0 }
func (r reads) output(i int) bool { return r&(out0<<min(i, 1)) != 0 }

// rule is an entry of the table.
type rule struct {
	backward Backward
	// forward is a shortcut past the derivation in Tangents.
	forward Forward
	reads   reads
	stops   bool
}

type table map[string]rule

var builtin = sync.OnceValue(func() table {
	t := table{}
	for _, family := range []func(table){} {
		family(t)
	}
	return t
})

// registered maps the names of users' ops to their rules.
var registered sync.Map

func find(op string) rule {
	if r, ok := builtin()[op]; ok {
		return r
	}
	if r, ok := registered.Load(op); ok {
		return r.(rule)
	}
	return rule{}
}

var stop = rule{stops: true, backward: func(_ Builder, op *Operation, _ []Gradient, _ []bool) []Gradient {
	return make([]Gradient, len(op.Inputs))
}}

// Lookup says whether an op can be differentiated.
func Lookup(op string) Support {
	switch r := find(op); {
	case r.stops:
		return Stops
	case r.backward != nil:
		return Defined
	}
	return Missing
}

// Register gives a rule to an op that has none. A nil backward says that the op stops gradients.
// It is safe for concurrent use.
func Register(op string, backward Backward) error {
	r := stop
	if backward != nil {
		r = rule{backward: backward, reads: everything}
	}
	if _, taken := builtin()[op]; !taken {
		if _, taken = registered.LoadOrStore(op, r); !taken {
			return nil
		}
	}
	return status.Errorf(status.AlreadyExists, "op %s already has a gradient", op)
}

// Names returns the built-in ops that are not Missing, sorted.
func Names() []string { return slices.Sorted(maps.Keys(builtin())) }
