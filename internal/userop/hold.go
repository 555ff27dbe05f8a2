package userop

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Hold is a kernel.Update that lasts until Release, for a kernel that cannot put its work in a function.
type Hold struct {
	variables []*kernel.Variable
	values    []*tensor.Tensor
	release   chan struct{}
	ended     chan error
}

// HoldVariables locks every variable that has a value among a node's inputs.
func HoldVariables(c *kernel.Context) (*Hold, error) {
	h := &Hold{release: make(chan struct{}), ended: make(chan error)}
	for i, input := range c.Inputs {
		if input.DType() != tensor.Resource {
			continue
		}
		if v, err := kernel.Object[*kernel.Variable](c, i); err == nil {
			if _, _, initialized := v.Describe(); initialized {
				h.variables = append(h.variables, v)
			}
		}
	}
	locked := make(chan []*tensor.Tensor)
	go func() {
		h.ended <- kernel.Update(func(values []*tensor.Tensor) error {
			locked <- values
			<-h.release
			return nil
		}, h.variables...)
	}()
	select {
	case h.values = <-locked:
		return h, nil
	case err := <-h.ended:
		return nil, err
	}
}

// Value returns a variable's value, which may be changed in place, or nil if it is not held.
func (h *Hold) Value(v *kernel.Variable) *tensor.Tensor {
	if i := slices.Index(h.variables, v); i >= 0 {
		return h.values[i]
	}
	return nil
}

// Release unlocks the variables.
func (h *Hold) Release() {
	close(h.release)
	<-h.ended
}
