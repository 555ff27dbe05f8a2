package fused

import (
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// LSTMCell takes the gates i, f, c and o before their activations, side by
// side, and the cell state. It gives the new cell state and the output.
func LSTMCell(units int) Plain {
	return plain(func(s *kernel.Shapes) {
		cell := s.Want(1, s.Want(0, tensor.Unknown, 4*units)[0], units)
		s.Set(0, cell...)
		s.Set(1, cell...)
	}, func(c *kernel.Context) error {
		cpu.LSTMGates(kernel.Out[float32](c, 1), kernel.Out[float32](c, 0), kernel.In[float32](c, 0), kernel.In[float32](c, 1), units)
		return nil
	})
}

// Row is TensorListGetItem for a list that is the rows of a tensor.
func Row() Plain {
	return plain(func(s *kernel.Shapes) {
		s.Scalars(1)
		if dims, ok := s.MinRank(0, 1); ok {
			s.Set(0, dims[1:]...)
		}
	}, func(c *kernel.Context) error {
		row, err := rowIndex(c)
		if err == nil {
			out := c.Out(0)
			tensor.Copy(out, 0, c.In(0), row*out.Len(), out.Len())
		}
		return err
	})
}

func rowIndex(c *kernel.Context) (int, error) {
	row, rows := int(kernel.In[int32](c, 1)[0]), c.In(0).Dim(0)
	if row < 0 || row >= rows {
		return 0, status.Invalidf("index %d is out of range for a list of %d elements", row, rows)
	}
	return row, nil
}

// Rows makes the zeros that SetRow fills. Its input is their shape.
func Rows() Plain {
	return plain(func(s *kernel.Shapes) {
		if dims, ranked := s.AsShape(0); ranked {
			s.Set(0, dims...)
		}
	}, func(c *kernel.Context) error {
		c.Zeros(0)
		return nil
	})
}

// SetRow is TensorListSetItem for a list that is the rows of a tensor. It writes
// into its first input, which must come from Rows or SetRow and have no other user.
func SetRow() Plain {
	op := plain(func(s *kernel.Shapes) {
		s.Scalars(1)
		if dims, ok := s.MinRank(0, 1); ok {
			s.Want(2, dims[1:]...)
		}
		kernel.Unchanged(s)
	}, func(c *kernel.Context) error {
		row, err := rowIndex(c)
		if err != nil {
			return err
		}
		tensor.Copy(c.In(0), row*c.In(2).Len(), c.In(2), 0, c.In(2).Len())
		return kernel.View(c)
	})
	op.impl.View = true
	return op
}
