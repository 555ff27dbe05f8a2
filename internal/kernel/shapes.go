package kernel

import (
	"cmp"
	"slices"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Fact is what is known about a tensor before it is computed.
type Fact struct {
	Shape tensor.Partial
	// Value is the tensor itself, if known.
	Value *tensor.Tensor
	// Sizes is the elements of an integer tensor that is partly known, such as a
	// shape with an unknown batch. Negative entries are unknown, as in a Shape.
	Sizes []int
}

// Shapes is a rule's view of a node.
//
// Any size may be unknown (negative), and any rank or value too. A rule says
// what follows from what is known, and fails only on what is known to be wrong.
// An output that it does not set has unknown rank. The first failure sticks,
// and the methods stay safe to call after it, so a rule need not return at once.
type Shapes struct {
	*Node
	in   []Fact
	out  []tensor.Partial
	read []int // the inputs whose values the rule asked for
	err  error

	run    *Run // nil unless the kernel is about to run
	copied int  // the elements that Ints has given
}

// Infer applies a rule to what is known of a node's inputs.
func Infer(n *Node, rule Rule, inputs []Fact) ([]tensor.Partial, error) {
	s := Shapes{Node: n, in: inputs, out: make([]tensor.Partial, len(n.OutTypes))}
	rule(&s)
	return s.out, n.Blame(s.err)
}

// Fail records an InvalidArgument error.
func (s *Shapes) Fail(format string, args ...any) {
	if s.err == nil {
		s.err = status.Invalidf(format, args...)
	}
}

// Check records err, if it is one, and reports whether the rule has not failed.
func (s *Shapes) Check(err error) bool {
	if s.err == nil {
		s.err = err
	}
	return s.err == nil
}

// Failed reports whether an error has been recorded.
func (s *Shapes) Failed() bool { return s.err != nil }

// NumInputs returns the number of input tensors.
func (s *Shapes) NumInputs() int { return len(s.in) }

// In returns an input's dimensions, and whether its rank is known. Clone them before changing them.
func (s *Shapes) In(i int) (dims tensor.Shape, ranked bool) {
	return slices.Clip(s.in[i].Shape.Dims), s.in[i].Shape.Ranked
}

// Partial returns an input's shape.
func (s *Shapes) Partial(i int) tensor.Partial { return s.in[i].Shape }

// Rank requires an input to have a rank, and always returns that many dimensions.
func (s *Shapes) Rank(i, rank int) tensor.Shape {
	dims, ranked := s.In(i)
	if ranked && len(dims) == rank {
		return dims
	}
	if ranked {
		s.Fail("%s must have rank %d, but has shape %v", s.InputName(i), rank, dims)
	}
	return tensor.UnknownDims(rank)
}

// MinRank requires an input to have at least a rank. It returns the dimensions,
// and whether they are known and that many.
func (s *Shapes) MinRank(i, rank int) (dims tensor.Shape, ok bool) {
	dims, ranked := s.In(i)
	if ranked && len(dims) < rank {
		s.Fail("%s must have rank %d or more, but has shape %v", s.InputName(i), rank, dims)
		return nil, false
	}
	return dims, ranked
}

// Scalars requires inputs to have rank 0.
func (s *Shapes) Scalars(inputs ...int) {
	for _, i := range inputs {
		s.Rank(i, 0)
	}
}

// Want requires an input to fit dims, and returns them merged with the input's.
func (s *Shapes) Want(i int, dims ...int) tensor.Shape {
	merged, ok := tensor.Ranked(dims...).Merge(s.Partial(i))
	if !ok {
		s.Fail("%s must have shape %v, but has shape %v", s.InputName(i), tensor.Shape(dims), s.Partial(i))
	}
	return merged.Dims
}

// InputName describes an input for an error message.
func (s *Shapes) InputName(i int) string {
	for _, arg := range s.Def.GetInputArg() {
		if start, end := s.InputRange(arg.Name); start <= i && i < end {
			return "input " + arg.Name
		}
	}
	return "an input"
}

// Value returns an input's value, or nil if it is not known. Before the kernel runs it always is.
// Ask only for values that decide a shape: the rule runs again whenever they change.
func (s *Shapes) Value(i int) *tensor.Tensor {
	s.read = append(s.read, i)
	return s.in[i].Value
}

// Ints returns the elements of an integer input in a new slice, and whether they are known.
func (s *Shapes) Ints(i int) (values []int, known bool) {
	if value := s.Value(i); value != nil && s.mayCopy(value.Len()) {
		return tensor.Ints(value), true
	}
	return nil, false
}

// mayCopy bounds the time and memory of a rule. Before a run, values that are too many stay unknown.
func (s *Shapes) mayCopy(count int) bool {
	const few, intBytes = 1 << 16, 8
	if s.copied += count; s.copied <= few {
		return true
	}
	return s.run != nil && s.Check(cmp.Or(s.run.Interrupted(), limits.Reserve(tensor.MulDims(count, intBytes))))
}

// Int requires an integer input to have one element, and returns it and whether it is known.
func (s *Shapes) Int(i int) (value int, known bool) {
	if dims, ranked := s.In(i); ranked && dims.Known() && dims.Len() != 1 {
		s.Fail("%s must be a scalar, but has shape %v", s.InputName(i), dims)
		return 0, false
	}
	if values, known := s.Ints(i); known {
		return values[0], true
	}
	return 0, false
}

// Size is Int for a dimension: it refuses a negative value, and gives an unknown size for an unknown one.
func (s *Shapes) Size(i int) int {
	value, known := s.Int(i)
	switch {
	case known && value >= 0:
		return value
	case known:
		s.Fail("%s must not be negative, but is %d", s.InputName(i), value)
	case len(s.in[i].Sizes) == 1:
		return s.in[i].Sizes[0]
	}
	return tensor.Unknown
}

// AsShape reads the elements of an integer input as dimensions, which the caller may change,
// and reports whether their number is known. It refuses negative values.
func (s *Shapes) AsShape(i int) (dims tensor.Shape, ranked bool) {
	if value := s.in[i].Value; value != nil && value.Len() > tensor.MaxRank {
		s.Fail("%s has %d sizes, above the rank limit of %d", s.InputName(i), value.Len(), tensor.MaxRank)
		return nil, false
	}
	if values, known := s.Ints(i); known {
		if !tensor.Shape(values).Known() {
			s.Fail("%s must not have negative sizes, but is %v", s.InputName(i), values)
			return nil, false
		}
		return values, true
	}
	if sizes := s.in[i].Sizes; sizes != nil {
		return slices.Clone(sizes), true
	}
	if holder := s.Partial(i); holder.Known() && holder.Dims.Len() >= 0 && holder.Dims.Len() <= tensor.MaxRank {
		return tensor.UnknownDims(holder.Dims.Len()), true
	}
	return nil, false
}

// Axis checks that axis lies in [-rank, rank), and returns it counted from the front.
func (s *Shapes) Axis(axis, rank int) (index int, ok bool) {
	if axis < -rank || axis >= rank {
		s.Fail("axis %d is out of range for rank %d", axis, rank)
		return 0, false
	}
	return (axis + rank) % rank, true
}

// Merge requires two sizes to be equal, and returns the better known. what names them in the error.
func (s *Shapes) Merge(what string, a, b int) int {
	if a >= 0 && b >= 0 && a != b {
		s.Fail("%s must be equal, but are %d and %d", what, a, b)
	}
	if a == tensor.Unknown || a < 0 && b >= 0 {
		return b
	}
	return a
}

// Same requires inputs to have one shape, and returns it.
func (s *Shapes) Same(inputs ...int) tensor.Partial {
	var common tensor.Partial
	for _, i := range inputs {
		merged, ok := common.Merge(s.Partial(i))
		if !ok {
			s.Fail("the inputs must have the same shape, but have %v and %v", common, s.Partial(i))
		}
		common = merged
	}
	return common
}

// Broadcast returns the shape to which a and b broadcast, and fails if there is none.
func (s *Shapes) Broadcast(a, b tensor.Shape) tensor.Shape {
	dims, ok := Broadcast(a, b)
	if !ok {
		s.Fail("shapes %v and %v are incompatible", a, b)
	}
	return dims
}

// Broadcast returns the shape to which a and b broadcast, and whether there may be one.
func Broadcast(a, b tensor.Shape) (dims tensor.Shape, ok bool) {
	if len(a) < len(b) {
		a, b = b, a
	}
	dims, ok = a.Clone(), true
	tail := dims[len(a)-len(b):]
	for i, y := range b {
		switch x := tail[i]; {
		case x == y || y == 1:
		case x == 1 || x < 0 && y >= 0:
			tail[i] = y
		case x < 0:
			tail[i] = tensor.Unknown
		case y >= 0:
			ok = false
		}
	}
	return dims, ok
}

// Set gives an output's dimensions, which must not change afterwards.
func (s *Shapes) Set(i int, dims ...int) { s.out[i] = tensor.Ranked(dims...) }

// SetPartial gives an output's shape.
func (s *Shapes) SetPartial(i int, shape tensor.Partial) { s.out[i] = shape }

// Unchanged is the rule of an op whose output has the shape of its first input.
func Unchanged(s *Shapes) { s.SetPartial(0, s.Partial(0)) }

// ScalarOutputs is the rule of an op whose outputs, if it has any, are scalars.
func ScalarOutputs(s *Shapes) {
	for i := range s.out {
		s.Set(i)
	}
}

// UnknownOutputs is the rule of an op whose output shapes depend on state or data alone.
func UnknownOutputs(*Shapes) {}
