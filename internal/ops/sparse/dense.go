package sparse

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func denseOps() []kernel.Op {
	return []kernel.Op{
		{Name: "SparseToDense", Shape: toDenseShape, Run: toDense},
		{Name: "SparseTensorDenseAdd", Shape: denseAddShape, Run: denseAdd},
		elementwise("SparseDenseCwiseAdd", layout.Add),
		elementwise("SparseDenseCwiseMul", layout.Mul),
		elementwise("SparseDenseCwiseDiv", layout.Div),
	}
}

// listed returns the entry count and rank of indices, which may also be a vector or a scalar.
func listed(indices tensor.Shape) (count, rank int) {
	dims := [...]int{1, 1}
	copy(dims[:], indices)
	return dims[0], dims[1]
}

func toDenseShape(s *kernel.Shapes) {
	s.Scalars(3)
	count, rank := unknown, unknown
	if indices, ranked := s.In(0); len(indices) > 2 {
		s.Fail("the indices must have rank 2 or less, but have shape %v", indices)
	} else if ranked {
		count, rank = listed(indices)
	}
	s.Want(1, rank)
	if values, _ := s.In(2); len(values) > 0 {
		s.Want(2, count)
	}
	if dims, ranked := s.AsShape(1); ranked {
		s.Set(0, dims...)
	}
}

func toDense(c *kernel.Context) error {
	out, p := c.Out(0), points{flat: c.Ints(0)}
	if p.count, p.rank = listed(c.In(0).Shape()); p.rank == 0 && c.In(2).Rank() == 0 {
		p.count = min(p.count, 2) // the entries are all alike, and no data bounds their number
	}
	if err := p.check(out.Shape(), c.Attr.Bool("validate_indices")); err != nil {
		return err
	}
	rows, err := p.rows(out.Shape())
	if err != nil {
		return err
	}
	layout.Fill(c.Team, out, c.In(3))
	for i, row := range rows {
		tensor.Copy(out, row, c.In(2), i*c.In(2).Rank(), 1) // a scalar serves every entry
	}
	return nil
}

func denseAddShape(s *kernel.Shapes) {
	operand(s, 0)
	s.SetPartial(0, s.Partial(3))
	if dims, ranked := s.AsShape(2); ranked {
		s.Set(0, s.Want(3, dims...)...)
	}
}

func denseAdd(c *kernel.Context) error {
	out := c.Out(0)
	rows, err := pointsOf(c, 0).rows(out.Shape())
	if err != nil {
		return err
	}
	layout.Clone(c.Team, out, c.In(3))
	return layout.Scatter(layout.Add, out, c.In(1), rows, 1)
}

func elementwiseShape(s *kernel.Shapes) {
	count, _ := operand(s, 0)
	s.Set(0, count)
}

// elementwise returns an op that combines each entry with the element of a dense tensor broadcast to its place.
func elementwise(name string, how layout.Combiner) kernel.Op {
	return kernel.Op{Name: name, Shape: elementwiseShape, Run: func(c *kernel.Context) error {
		p, dense := pointsOf(c, 0), c.In(3)
		dims, err := shapeOf(c, 2)
		if err != nil {
			return err
		}
		if both, ok := kernel.Broadcast(dims, dense.Shape()); !ok || !both.Equal(dims) || len(dims) == 0 {
			return status.Invalidf("the dense shape %v does not broadcast to the sparse shape %v", dense.Shape(), dims)
		}
		if err := p.check(dims, false); err != nil {
			return err
		}
		axes, places := layout.Broadcast(nil, dims, dense.Shape()), make([]int, p.count)
		for i := range places {
			for k, index := range p.at(i) {
				places[i] += index * axes[k].Src
			}
		}
		out := c.Out(0)
		layout.Clone(c.Team, out, c.In(1))
		return layout.Scatter(how, out, picked(dense, places), []int{0}, p.count)
	}}
}

func matMulOps[T tensor.Number](T) []kernel.Op {
	return []kernel.Op{{Name: "SparseTensorDenseMatMul", Shape: matMulShape, Run: matMul[T]}}
}

// adjoint returns a matrix's row and column numbers, exchanged if the attribute says so.
func adjoint(n *kernel.Node, attr string, pair []int) (row, col int) {
	if n.Attr.Bool(attr) {
		return pair[1], pair[0]
	}
	return pair[0], pair[1]
}

func matMulShape(s *kernel.Shapes) {
	operand(s, 0)
	s.Want(2, 2)
	a, ranked := s.AsShape(2)
	if !ranked || len(a) != 2 {
		a = tensor.UnknownDims(2)
	}
	rows, inner := adjoint(s.Node, "adjoint_a", a)
	depth, cols := adjoint(s.Node, "adjoint_b", s.Rank(3, 2))
	s.Merge("the inner dimensions", inner, depth)
	s.Set(0, rows, cols)
}

// factors returns the entries of a product's left factor and the rows of its right one, with adjoints applied.
func factors(c *kernel.Context) (p points, values, b *tensor.Tensor, err error) {
	p, values, b = pointsOf(c, 0), c.In(1), c.In(3)
	if err := p.check(c.Ints(2), false); err != nil {
		return p, nil, nil, err
	}
	if c.Attr.Bool("adjoint_a") {
		values = layout.Conjugate(values.Clone())
		for i := range p.count {
			slices.Reverse(p.at(i))
		}
	}
	if c.Attr.Bool("adjoint_b") {
		transposed := tensor.Zeros(b.DType(), tensor.Shape{b.Dim(1), b.Dim(0)})
		layout.Transpose(c.Team, transposed, b, b.Shape(), []int{1, 0})
		b = layout.Conjugate(transposed)
	}
	return p, values, b, nil
}

func matMul[T tensor.Number](c *kernel.Context) error {
	out, cols := kernel.Zeros[T](c, 0), c.OutShape(0)[1]
	if len(out) == 0 || c.In(1).Len() == 0 || c.In(3).Len() == 0 {
		return nil
	}
	p, values, dense, err := factors(c)
	if err != nil {
		return err
	}
	b := tensor.Data[T](dense)
	floats, isFloat := any(out).([]float32)
	for i, value := range tensor.Data[T](values) {
		if i%64 == 63 && c.Team.Cancelled() {
			return c.Interrupted()
		}
		to, from := p.flat[2*i]*cols, p.flat[2*i+1]*cols
		if isFloat {
			cpu.Axpy(floats[to:][:cols], tensor.Data[float32](values)[i], tensor.Data[float32](dense)[from:][:cols])
			continue
		}
		for k, x := range b[from:][:cols] {
			out[to+k] += value * x
		}
	}
	return nil
}
