// Package dataset has the ops of tf.data that iterate over tensors in memory.
package dataset

import (
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	r.Add(
		kernel.Op{Name: "TensorDataset", Shape: tensorsRule, Run: fromTensors},
		kernel.Op{Name: "TensorSliceDataset", Shape: slicesRule, Run: fromSlices},
		kernel.Op{Name: "Iterator", Shape: kernel.ScalarOutputs, Run: newIterator},
		kernel.Op{Name: "IteratorV2", Shape: kernel.ScalarOutputs, Run: newIterator},
		kernel.Op{Name: "MakeIterator", Shape: kernel.ScalarOutputs, Run: makeIterator},
		kernel.Op{Name: "IteratorGetNext", Shape: nextRule, Run: next},
	)
}

// structure is the types and shapes of an element's components.
type structure struct {
	types  []tensor.DType
	shapes []tensor.Partial
}

func declaredBy(n *kernel.Node) structure {
	return structure{n.Attr.Types("output_types"), n.Attr.Shapes("output_shapes")}
}

func (s structure) check(other structure) error {
	compatible := func(a, b tensor.Partial) bool { _, ok := a.Merge(b); return ok }
	if !slices.Equal(s.types, other.types) || !slices.EqualFunc(s.shapes, other.shapes, compatible) {
		return status.Invalidf("expected elements of types %v and shapes %v, but they have %v and %v", s.types, s.shapes, other.types, other.shapes)
	}
	return nil
}

// dataset is a sequence whose element i is row i of each column.
type dataset struct {
	structure
	columns []*tensor.Tensor
}

func (*dataset) TypeName() string { return "dataset" }

func tensorsRule(s *kernel.Shapes) {
	for i := range s.NumInputs() {
		if dims, _ := s.In(i); len(dims) >= tensor.MaxRank {
			s.Fail("component %d has too many dimensions", i)
		}
	}
	s.Set(0)
}

func slicesRule(s *kernel.Shapes) {
	rows := tensor.Unknown
	for i := range s.NumInputs() {
		if dims, ok := s.MinRank(i, 1); ok {
			rows = s.Merge("the first dimensions of the components", rows, dims[0])
		}
	}
	s.Set(0)
}

func fromTensors(c *kernel.Context) error {
	return newDataset(c, func(t *tensor.Tensor) *tensor.Tensor { return t.Reshape(append([]int{1}, t.Shape()...)...) })
}

func fromSlices(c *kernel.Context) error {
	return newDataset(c, func(t *tensor.Tensor) *tensor.Tensor { return t })
}

func newDataset(c *kernel.Context, asColumn func(*tensor.Tensor) *tensor.Tensor) error {
	d := &dataset{structure: structure{types: c.InTypes}}
	inputs, err := c.KeepAll(c.Inputs)
	if err != nil {
		return err
	}
	for _, input := range inputs {
		column := asColumn(input)
		d.columns, d.shapes = append(d.columns, column), append(d.shapes, tensor.Ranked(column.Shape()[1:]...))
	}
	c.Set(0, tensor.Scalar[tensor.Object](d))
	return structure{c.InTypes, c.Attr.Shapes("output_shapes")}.check(d.structure)
}

type iterator struct {
	structure

	mu     sync.Mutex
	source *dataset
	row    int
}

func (*iterator) TypeName() string { return "iterator" }

func newIterator(c *kernel.Context) error {
	declared := declaredBy(c.Node)
	it, err := kernel.Obtain(c.Resources, kernel.SharedKey(c.Node, "iterator"), func() (*iterator, error) {
		return &iterator{structure: declared}, nil
	})
	if err != nil {
		return err
	}
	c.Set(0, tensor.Handle(it))
	return declared.check(it.structure)
}

func makeIterator(c *kernel.Context) error {
	source, err := kernel.Object[*dataset](c, 0)
	if err != nil {
		return err
	}
	it, err := kernel.Object[*iterator](c, 1)
	if err != nil {
		return err
	}
	if err := it.check(source.structure); err != nil {
		return err
	}
	it.mu.Lock()
	defer it.mu.Unlock()
	it.source, it.row = source, 0
	return nil
}

func nextRule(s *kernel.Shapes) {
	shapes := s.Attr.Shapes("output_shapes")
	if len(shapes) != len(s.OutTypes) {
		s.Fail("there are %d output types but %d output shapes", len(s.OutTypes), len(shapes))
		return
	}
	for i, shape := range shapes {
		s.SetPartial(i, shape)
	}
}

func next(c *kernel.Context) error {
	it, err := kernel.Object[*iterator](c, 0)
	if err != nil {
		return err
	}
	it.mu.Lock()
	defer it.mu.Unlock()
	if it.source == nil {
		return status.Errorf(status.FailedPrecondition, "the iterator has not been initialized: run MakeIterator first")
	}
	if err := declaredBy(c.Node).check(it.source.structure); err != nil {
		return err
	}
	if it.row == it.source.columns[0].Dim(0) {
		return status.Errorf(status.OutOfRange, "End of sequence")
	}
	for i, column := range it.source.columns {
		c.Set(i, column.Row(it.row))
	}
	it.row++
	return nil
}
