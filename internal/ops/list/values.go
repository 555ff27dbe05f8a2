package list

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// addTensors returns a+b in new memory. Variants are added by their Add methods.
func addTensors(w kernel.Walk, a, b *tensor.Tensor) (*tensor.Tensor, error) {
	w, err := w.Deeper()
	if err != nil {
		return nil, err
	}
	if a.DType() != b.DType() || !a.Shape().Equal(b.Shape()) {
		return nil, status.Invalidf("cannot add %v%v and %v%v", a.DType(), a.Shape(), b.DType(), b.Shape())
	}
	if a.DType() == tensor.Variant {
		others := tensor.Data[tensor.Object](b)
		return mapVariants(w, a, func(i int, s kernel.Summand) (tensor.Object, error) { return s.Add(w, others[i]) })
	}
	total, err := w.Clone(a)
	if err != nil {
		return nil, err
	}
	return total, layout.Scatter(layout.Add, total, b, []int{0}, b.Len())
}

// zerosLike returns zeros of t's type and shape. Variants are zeroed by their ZerosLike methods.
func zerosLike(w kernel.Walk, t *tensor.Tensor) (*tensor.Tensor, error) {
	w, err := w.Deeper()
	if err != nil {
		return nil, err
	}
	if t.DType() == tensor.Variant {
		return mapVariants(w, t, func(_ int, s kernel.Summand) (tensor.Object, error) { return s.ZerosLike(w) })
	}
	return w.NewTensor(t.DType(), t.Shape())
}

func mapVariants(w kernel.Walk, t *tensor.Tensor, convert func(int, kernel.Summand) (tensor.Object, error)) (*tensor.Tensor, error) {
	result, err := w.Clone(t)
	if err != nil {
		return nil, err
	}
	objects := tensor.Data[tensor.Object](result)
	for i, object := range objects {
		s, ok := object.(kernel.Summand)
		if !ok {
			return nil, status.Invalidf("variant %d is of a kind that has no sum or zero", i)
		}
		if objects[i], err = convert(i, s); err != nil {
			return nil, err
		}
	}
	return result, nil
}
