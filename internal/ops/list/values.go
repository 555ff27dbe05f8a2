package list

import (
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// summand is a variant that gradients can flow through, such as a list.
type summand interface {
	ZerosLike() (tensor.Object, error)
	Add(other tensor.Object) (tensor.Object, error)
}

// addTensors returns a+b in new memory. Variants are added by their Add methods.
func addTensors(a, b *tensor.Tensor) (*tensor.Tensor, error) {
	if a.DType() != b.DType() || !a.Shape().Equal(b.Shape()) {
		return nil, status.Invalidf("cannot add %v%v and %v%v", a.DType(), a.Shape(), b.DType(), b.Shape())
	}
	if a.DType() == tensor.Variant {
		others := tensor.Data[tensor.Object](b)
		return mapVariants(a, func(i int, s summand) (tensor.Object, error) { return s.Add(others[i]) })
	}
	total := a.Clone()
	return total, layout.Scatter(layout.Add, total, b, []int{0}, b.Len())
}

// zerosLike returns zeros of t's type and shape. Variants are zeroed by their ZerosLike methods.
func zerosLike(t *tensor.Tensor) (*tensor.Tensor, error) {
	if t.DType() == tensor.Variant {
		return mapVariants(t, func(_ int, s summand) (tensor.Object, error) { return s.ZerosLike() })
	}
	return tensor.Zeros(t.DType(), t.Shape()), nil
}

func mapVariants(t *tensor.Tensor, convert func(int, summand) (tensor.Object, error)) (*tensor.Tensor, error) {
	result := t.Clone()
	objects := tensor.Data[tensor.Object](result)
	for i, object := range objects {
		s, ok := object.(summand)
		if !ok {
			return nil, status.Invalidf("variant %d is of a kind that has no sum or zero", i)
		}
		var err error
		if objects[i], err = convert(i, s); err != nil {
			return nil, err
		}
	}
	return result, nil
}
