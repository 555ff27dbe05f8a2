package grad

import (
	"maps"
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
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
	lastInput

	shapesOnly reads = 0
	inputs           = out0 - 1
	parameters       = inputs &^ in0
	outputs          = out0 | laterOutputs
	everything       = inputs | outputs
)

func (r reads) input(i, n int) bool { return r&(in0<<min(i, 5)) != 0 || r&lastInput != 0 && i == n-1 }
func (r reads) output(i int) bool   { return r&(out0<<min(i, 1)) != 0 }

// rule is an entry of the table.
type rule struct {
	backward Backward
	// forward is a shortcut past the derivation in Tangents.
	forward Forward
	reads   reads
	stops   bool
}

type table map[string]rule

// builtin is filled on first use.
var builtin struct {
	sync.Once
	table
}

func builtins() table {
	builtin.Do(func() { builtin.table = newTable() })
	return builtin.table
}

func newTable() table {
	t := make(table, 512)
	for _, family := range []func(table){
		unaryRules, specialRules, binaryRules, reductionRules, segmentRules, arrayRules, indexRules, productRules,
		solveRules, factorRules, signalRules, activationRules, windowRules, normalizationRules, recurrentRules,
		imageRules, sparseRules, surrogateRules, listRules, stopRules, tangentShortcuts,
	} {
		family(t)
	}
	return t
}

// registered maps the names of users' ops to their rules.
var registered sync.Map

func find(op string) rule {
	if r, ok := builtins()[op]; ok {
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
	if def := opdef.Lookup(op); def != nil && (!mayDiffer(def, def.InputArg) || !mayDiffer(def, def.OutputArg)) {
		return Stops
	}
	return Missing
}

// mayDiffer reports whether a signature lets one of these arguments have a differentiable type.
func mayDiffer(def *pb.OpDef, args []*pb.OpDef_ArgDef) bool {
	allows := func(dtype pb.DataType) bool { return Differentiable(tensor.DType(dtype)) }
	for _, arg := range args {
		types := []pb.DataType{arg.Type}
		for _, attr := range def.Attr {
			if attr.Name == arg.TypeAttr+arg.TypeListAttr {
				types = attr.GetAllowedValues().GetList().GetType()
			}
		}
		if len(types) == 0 || slices.ContainsFunc(types, allows) {
			return true
		}
	}
	return false
}

// Register gives a rule to an op that has none. A nil backward says that the op stops gradients.
// It is safe for concurrent use.
func Register(op string, backward Backward) error {
	r := stop
	if backward != nil {
		r = rule{backward: backward, reads: everything}
	}
	if _, taken := builtins()[op]; !taken {
		if _, taken = registered.LoadOrStore(op, r); !taken {
			return nil
		}
	}
	return status.Errorf(status.AlreadyExists, "op %s already has a gradient", op)
}

// Names returns the ops that the built-in table lists, sorted.
func Names() []string { return slices.Sorted(maps.Keys(builtins())) }
