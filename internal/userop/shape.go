package userop

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Shape is a user's shape rule.
type Shape struct {
	// Infer returns a shape per output. It may change the inputs, in which every unknown size is -1.
	// If it is nil, nothing is known of the outputs.
	Infer func(n *kernel.Node, inputs []tensor.Partial) ([]tensor.Partial, error)
	// Advisory says that the rule applies only while a graph is being built, as TensorFlow's do.
	// Otherwise it also runs before the kernel, which must agree with it.
	Advisory bool
}

func (shape Shape) sketch(s *kernel.Shapes) {
	for i, output := range shape.apply(s) {
		s.SetPartial(i, output)
	}
}

// trusted is the rule that plans are compiled with. It passes on only the sizes that every run
// will check, since arithmetic on an unknown size easily gives a wrong one that looks known.
func (shape Shape) trusted(s *kernel.Shapes) {
	if shape.Advisory {
		return
	}
	known := true
	for i := range s.NumInputs() {
		known = known && s.Partial(i).Known()
	}
	for i, output := range shape.apply(s) {
		if !known {
			output.Dims = tensor.UnknownDims(len(output.Dims))
		}
		s.SetPartial(i, output)
	}
}

func (shape Shape) apply(s *kernel.Shapes) []tensor.Partial {
	if shape.Infer == nil {
		return nil
	}
	inputs := make([]tensor.Partial, s.NumInputs())
	for i := range inputs {
		inputs[i] = plain(s.Partial(i))
	}
	outputs, err := shape.call(s.Node, inputs)
	if !s.Check(err) {
		return nil
	}
	return outputs
}

func (shape Shape) call(n *kernel.Node, inputs []tensor.Partial) (_ []tensor.Partial, err error) {
	defer recoverIn("shape rule", &err)
	given, err := shape.Infer(n, inputs)
	if err != nil {
		return nil, err
	}
	if len(given) != len(n.OutTypes) {
		return nil, status.Errorf(status.Internal, "the shape rule gave %d shapes for %d outputs", len(given), len(n.OutTypes))
	}
	outputs := make([]tensor.Partial, len(given))
	for i, output := range given {
		if len(output.Dims) > tensor.MaxRank {
			return nil, status.Invalidf("the shape rule gave rank %d, above the limit of %d", len(output.Dims), tensor.MaxRank)
		}
		outputs[i] = plain(output)
	}
	return outputs, nil
}

// plain copies a shape, with -1 for each negative size: to the compiler the others are symbols.
func plain(shape tensor.Partial) tensor.Partial {
	shape.Dims = shape.Dims.Clone()
	for i, size := range shape.Dims {
		shape.Dims[i] = max(size, tensor.Unknown)
	}
	return shape
}
