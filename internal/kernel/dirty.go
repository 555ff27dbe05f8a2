package kernel

import (
	"github.com/runnel-ml/runnel/internal/hugepage"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// AllocDirty is Alloc that does not clear a large output on the heap, which takes as long as a simple kernel does.
func (c *Context) AllocDirty(i int, dims ...int) (*tensor.Tensor, error) {
	dtype := c.OutTypes[i]
	size, err := tensor.SizeOf(dtype, dims, c.MaxBytes())
	if err != nil || size < largeBytes || c.slots[i].buffer != nil || dtype.Size() == 0 || dtype == tensor.Bool {
		return c.Alloc(i, dims...)
	}
	if err := c.Admit(size); err != nil {
		return nil, err
	}
	if c.Outputs[i], err = tensor.FromBytes(dtype, tensor.Shape(dims).Clone(), hugepage.Dirty(size)); err != nil {
		return nil, err
	}
	c.chargeTensor(c.Outputs[i])
	return c.Outputs[i], nil
}
