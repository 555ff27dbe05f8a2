package list

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Map returns the result of convert for t or, if that is a list or optional, a like one of its results for the tensors inside.
func Map(w kernel.Walk, t *tensor.Tensor, convert func(*tensor.Tensor) (*tensor.Tensor, error)) (*tensor.Tensor, error) {
	if t.DType() != tensor.Variant {
		return convert(t)
	}
	w, err := w.Deeper()
	if err != nil {
		return nil, err
	}
	items, err := itemsOf(t)
	for i := 0; err == nil && i < len(items); i++ {
		if items[i] != nil {
			items[i], err = Map(w, items[i], convert)
		}
	}
	if err != nil {
		return nil, err
	}
	return withItems(t, items), nil
}

// AddWith returns the sum of two tensors, lists or optionals, with add for each pair of plain tensors.
func AddWith(w kernel.Walk, a, b *tensor.Tensor, add func(a, b *tensor.Tensor) (*tensor.Tensor, error)) (*tensor.Tensor, error) {
	if a.DType() != tensor.Variant {
		return add(a, b)
	}
	sum, err := addTensors(w, a, b) // it checks that the two agree, and takes the items that only one has
	if err != nil {
		return nil, err
	}
	items, err := itemsOf(sum)
	left, _ := itemsOf(a)
	right, _ := itemsOf(b)
	for i := 0; err == nil && i < len(items); i++ {
		if left[i] != nil && right[i] != nil {
			items[i], err = AddWith(w, left[i], right[i], add)
		}
	}
	if err != nil {
		return nil, err
	}
	return withItems(sum, items), nil
}

// itemsOf returns the tensors in a list or optional, with nil for those that were never set.
func itemsOf(t *tensor.Tensor) ([]*tensor.Tensor, error) {
	if t.Rank() == 0 {
		switch object := tensor.Data[tensor.Object](t)[0].(type) {
		case *optional:
			return slices.Clone(object.values), nil
		case *tensorList:
			if err := reserveItems(object.length, len(object.shape.Dims)); err != nil {
				return nil, err
			}
			items := make([]*tensor.Tensor, object.length)
			for i, item := range object.present {
				items[i] = item
			}
			return items, nil
		}
	}
	return nil, status.Invalidf("the variant must be one list or one optional")
}

// withItems is the inverse of itemsOf.
func withItems(like *tensor.Tensor, items []*tensor.Tensor) *tensor.Tensor {
	l, isList := tensor.Data[tensor.Object](like)[0].(*tensorList)
	if !isList {
		return tensor.Scalar[tensor.Object](&optional{items})
	}
	l = l.blank()
	for i, item := range items {
		if item != nil {
			l.put(i, item)
		}
	}
	return tensor.Scalar[tensor.Object](l)
}
