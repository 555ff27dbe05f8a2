package grad

import "github.com/runnel-ml/runnel/internal/status"

// BackpropIntegers is Backprop for sources that are integers, as libtensorflow's symbolic gradients allow.
// It applies the rules in integer arithmetic, along the paths on which every value is an integer.
func BackpropIntegers(b Builder, ops []*Operation, targets []Value, seeds []Gradient, sources []Value) ([]Gradient, error) {
	integer := func(v Value) bool { return v.DType().Base().IsInteger() }
	for i, op := range ops {
		if op != nil && op.Backward != nil {
			refused := *op
			refused.Backward, ops[i] = refuseIntegers, &refused
		}
	}
	stops := func(op *Operation) bool { return op.Backward == nil && Lookup(op.Node.Op) == Stops }
	return (&walk{b: b, follows: integer, stops: stops}).run(ops, targets, seeds, sources)
}

func refuseIntegers(b Builder, op *Operation, _ []Gradient, _ []bool) []Gradient {
	b.Fail(op.blame(status.Errorf(status.Unimplemented, "the gradient of an integer cannot pass through a function, control flow or a custom gradient")))
	return nil
}
