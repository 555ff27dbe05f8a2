package ragged

import (
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/cross"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// The letters of the input_order attribute.
const raggedInput, sparseInput, denseInput = 'R', 'S', 'D'

func crossShape(s *kernel.Shapes) {
	order, columns := s.Attr.String("input_order"), 0
	for _, list := range []struct {
		name string
		kind rune
		dims tensor.Shape
	}{
		{"ragged_values", raggedInput, tensor.Shape{unknown}},
		{"ragged_row_splits", raggedInput, tensor.Shape{unknown}},
		{"sparse_indices", sparseInput, tensor.Shape{unknown, 2}},
		{"sparse_values", sparseInput, tensor.Shape{unknown}},
		{"sparse_shape", sparseInput, tensor.Shape{2}},
		{"dense_inputs", denseInput, tensor.Shape{unknown, unknown}},
	} {
		start, end := s.InputRange(list.name)
		if count := strings.Count(order, string(list.kind)); count != end-start {
			s.Fail("input_order %q calls for %d %s, but there are %d", order, count, list.name, end-start)
		}
		for i := start; i < end; i++ {
			s.Want(i, list.dims...)
		}
	}
	for _, kind := range []rune{raggedInput, sparseInput, denseInput} {
		columns += strings.Count(order, string(kind))
	}
	if columns != len(order) {
		s.Fail("input_order must hold only R, S and D, but is %q", order)
	}
	setSplits(s, 2)
}

// column returns the i-th input of a kind.
func column(c *kernel.Context, kind rune, i int) (cross.Column, error) {
	switch kind {
	case raggedInput:
		values, splits := c.InList("ragged_values")[i], tensor.Ints(c.InList("ragged_row_splits")[i])
		if len(splits) == 0 {
			return cross.Column{}, status.Invalidf("the splits of ragged input %d are empty", i)
		}
		return cross.Column{Values: values, Splits: splits}, checkSplits(splits, values.Len(), true)
	case sparseInput:
		indices, values, rows := c.InList("sparse_indices")[i], c.InList("sparse_values")[i], tensor.Ints(c.InList("sparse_shape")[i])[0]
		if indices.Dim(0) != values.Len() {
			return cross.Column{}, status.Invalidf("sparse input %d has %d indices but %d values", i, indices.Dim(0), values.Len())
		}
		return cross.Sparse(c, indices, values, rows)
	}
	return cross.Dense(c, c.InList("dense_inputs")[i])
}

func crossFeatures(c *kernel.Context) error {
	var columns []cross.Column
	seen := map[rune]int{}
	for _, kind := range c.Attr.String("input_order") {
		next, err := column(c, kind, seen[kind])
		if err != nil {
			return err
		}
		columns = append(columns, next)
		seen[kind]++
	}
	crosses, err := cross.Of(c.Run, columns)
	if err != nil {
		return err
	}
	if err := putSplits(c, 1, crosses.Splits); err != nil {
		return err
	}
	values, err := c.Alloc(0, crosses.Len())
	if err == nil {
		err = crosses.Write(values, c.Node)
	}
	return err
}
