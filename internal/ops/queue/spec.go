package queue

import (
	"math"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type kind int

const (
	fifoKind kind = iota
	paddingKind
	shuffleKind
	priorityKind
)

// spec is what a node's attributes say of a queue.
type spec struct {
	kind     kind
	types    []tensor.DType
	shapes   []tensor.Partial // empty if any shape will do
	capacity int
	reserve  int // the elements that stay behind until the queue is closed
}

func newSpec(n *kernel.Node, k kind) (spec, error) {
	s := spec{k, n.Attr.Types("component_types"), n.Attr.Shapes("shapes"), n.Attr.Int("capacity"), n.Attr.Int("min_after_dequeue")}
	if s.capacity < 0 {
		s.capacity = math.MaxInt32
	}
	switch {
	case len(s.shapes) != len(s.types) && (len(s.shapes) > 0 || k == paddingKind):
		return s, status.Invalidf("there are %d component types, but %d shapes", len(s.types), len(s.shapes))
	case k == shuffleKind && (s.reserve < 0 || s.reserve >= s.capacity):
		return s, status.Invalidf("min_after_dequeue must be in [0, %d), but is %d", s.capacity, s.reserve)
	}
	for _, shape := range s.shapes {
		if !shape.Ranked || !shape.Known() && k != paddingKind {
			return s, status.Invalidf("this queue cannot have components of shape %v", shape)
		}
	}
	if k == priorityKind {
		if len(s.shapes) == len(s.types) {
			s.shapes = slices.Insert(s.shapes, 0, tensor.Ranked())
		}
		s.types = slices.Insert(s.types, 0, tensor.Int64)
	}
	return s, nil
}

func (s *spec) equal(other spec) bool {
	return s.kind == other.kind && s.capacity == other.capacity && s.reserve == other.reserve && slices.Equal(s.types, other.types) &&
		slices.EqualFunc(s.shapes, other.shapes, func(a, b tensor.Partial) bool { return a.Dims.Equal(b.Dims) })
}

func (s *spec) checkTypes(types []tensor.DType) error {
	if !slices.Equal(types, s.types) {
		return status.Invalidf("the queue holds %v, not %v", s.types, types)
	}
	return nil
}

// admit checks the components that a node enqueues, past their batch dimensions.
func (s *spec) admit(c *kernel.Context, batchDims int) error {
	if err := s.checkTypes(c.InTypes[1:]); err != nil {
		return err
	}
	if s.kind == priorityKind && c.In(1).Rank() != batchDims {
		return status.Invalidf("a priority must be a scalar, not of shape %v", c.In(1).Shape()[batchDims:])
	}
	for k, want := range s.shapes {
		if shape := c.In(k + 1).Shape()[batchDims:]; !want.Admits(shape) {
			return status.Invalidf("component %d must have shape %v, but has shape %v", k, want, shape)
		}
	}
	return nil
}
