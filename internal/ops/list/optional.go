package list

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// optional is some tensors, or none.
type optional struct{ values []*tensor.Tensor }

func (*optional) TypeName() string { return "tensorflow::data::Optional" }

// ZerosLike returns an optional with zeros in place of each value.
func (o *optional) ZerosLike(w kernel.Walk) (tensor.Object, error) {
	return o.mapped(func(i int) (*tensor.Tensor, error) { return zerosLike(w, o.values[i]) })
}

// Add returns the sum of two optionals, of which both or neither must have a value.
func (o *optional) Add(w kernel.Walk, object tensor.Object) (tensor.Object, error) {
	other, ok := object.(*optional)
	if !ok || len(other.values) != len(o.values) {
		return nil, status.Invalidf("an optional of %d tensors can only be added to another such", len(o.values))
	}
	return o.mapped(func(i int) (*tensor.Tensor, error) { return addTensors(w, o.values[i], other.values[i]) })
}

func (o *optional) mapped(value func(i int) (*tensor.Tensor, error)) (_ tensor.Object, err error) {
	values := make([]*tensor.Tensor, len(o.values))
	for i := range values {
		if values[i], err = value(i); err != nil {
			return nil, err
		}
	}
	return &optional{values}, nil
}

func optionalOps() []kernel.Op {
	return []kernel.Op{
		{Name: "OptionalNone", Shape: kernel.ScalarOutputs, Run: newOptional},
		{Name: "OptionalFromValue", Shape: kernel.ScalarOutputs, Run: newOptional},
		{Name: "OptionalHasValue", Shape: kernel.ScalarOutputs, Run: hasValue},
		{Name: "OptionalGetValue", Shape: getValueShape, Run: getValue},
	}
}

func newOptional(c *kernel.Context) error {
	values, err := c.KeepAll(c.Inputs)
	if err != nil {
		return err
	}
	setVariant(c, &optional{values})
	return nil
}

func hasValue(c *kernel.Context) error {
	o, err := kernel.Object[*optional](c, 0)
	kernel.Out[bool](c, 0)[0] = err == nil && len(o.values) > 0
	return err
}

func getValueShape(s *kernel.Shapes) {
	shapes := s.Attr.Shapes("output_shapes")
	if len(shapes) != len(s.OutTypes) {
		s.Fail("there are %d output types, but %d shapes", len(s.OutTypes), len(shapes))
		return
	}
	for i, shape := range shapes {
		s.SetPartial(i, shape)
	}
}

func getValue(c *kernel.Context) error {
	o, err := kernel.Object[*optional](c, 0)
	if err != nil {
		return err
	}
	if len(o.values) != len(c.Outputs) {
		return status.Invalidf("the optional has %d values, not %d", len(o.values), len(c.Outputs))
	}
	for i, shape := range c.Attr.Shapes("output_shapes") {
		value := o.values[i]
		if value.DType() != c.OutTypes[i] || !shape.Admits(value.Shape()) {
			return status.Invalidf("value %d is %v%v, not %v%v", i, value.DType(), value.Shape(), c.OutTypes[i], shape)
		}
		c.Set(i, value)
	}
	return nil
}
