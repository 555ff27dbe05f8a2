package list

import (
	"sync"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// valueStack keeps a loop's values for its gradient.
type valueStack struct {
	mu     sync.Mutex
	dtype  tensor.DType
	limit  int // negative for none
	values []*tensor.Tensor
	closed bool
}

func (*valueStack) TypeName() string { return "stack" }

func stackOps() []kernel.Op {
	pushShape := func(s *kernel.Shapes) { s.SetPartial(0, s.Partial(1)) }
	var ops []kernel.Op
	for _, version := range []string{"", "V2"} {
		ops = append(ops, []kernel.Op{
			{Name: "Stack" + version, Shape: newStackShape, Run: newStack},
			{Name: "StackPush" + version, Shape: pushShape, Run: onStack(pushValue)},
			{Name: "StackPop" + version, Shape: kernel.UnknownOutputs, Run: onStack(popValue)},
			{Name: "StackClose" + version, Shape: kernel.ScalarOutputs, Run: onStack(closeStack)},
		}...)
	}
	return ops
}

func newStackShape(s *kernel.Shapes) {
	if s.NumInputs() > 0 {
		s.Scalars(0)
		s.Set(0)
	}
}

func newStack(c *kernel.Context) error {
	s := &valueStack{dtype: c.Attr.Type("elem_type"), limit: unbounded}
	if len(c.Inputs) > 0 {
		s.limit = c.Int(0)
	}
	c.Set(0, tensor.Handle(s))
	return nil
}

func onStack(run func(c *kernel.Context, s *valueStack) error) kernel.Kernel {
	return func(c *kernel.Context) error {
		s, err := kernel.Object[*valueStack](c, 0)
		if err != nil {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case s.closed:
			return status.Invalidf("the stack is closed")
		case len(c.OutTypes) > 0 && c.OutTypes[0] != s.dtype:
			return status.Invalidf("the stack holds %v, not %v", s.dtype, c.OutTypes[0])
		}
		return run(c, s)
	}
}

func pushValue(c *kernel.Context, s *valueStack) error {
	if len(s.values) == s.limit {
		return status.Invalidf("the stack is full, with %d values", s.limit)
	}
	value, err := c.Keep(c.In(1))
	if err != nil {
		return err
	}
	s.values = append(s.values, value)
	c.Set(0, value)
	return nil
}

func popValue(c *kernel.Context, s *valueStack) error {
	top := len(s.values) - 1
	if top < 0 {
		return status.Invalidf("cannot pop from an empty stack")
	}
	c.Set(0, s.values[top])
	s.values[top], s.values = nil, s.values[:top]
	return nil
}

func closeStack(_ *kernel.Context, s *valueStack) error {
	s.values, s.closed = nil, true
	return nil
}
