// Package binding holds what lies behind the types of the packages tensorflow and op.
//
// Each of those public types is defined as the type of the same name here, so any package of the
// module opens one by conversion, as in (*binding.Variable)(v), and users see nothing of it.
package binding

import (
	"github.com/runnel-ml/runnel/internal/handoff"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Error returns err as public packages return it, a *runnel.Error, or nil for nil.
// The caller's package must import the root package.
func Error(err error) error { return handoff.Error(err) }

// Tensor is behind tensorflow.Tensor.
type Tensor struct{ value *tensor.Tensor }

// NewTensor wraps a tensor that is not borrowed.
func NewTensor(value *tensor.Tensor) *Tensor { return &Tensor{value} }

// Open returns the tensor, or an error if t is nil or zero.
func (t *Tensor) Open() (*tensor.Tensor, error) {
	if t == nil || t.value == nil {
		return nil, status.Invalidf("there is no tensor: it is nil or was never made")
	}
	return t.value, nil
}

// Sizes returns dimensions as the public packages write them, with -1 for every unknown one.
func Sizes(dims tensor.Shape) []int64 {
	sizes := make([]int64, len(dims))
	for i, size := range dims {
		sizes[i] = int64(max(size, tensor.Unknown))
	}
	return sizes
}

// Dims is the inverse of Sizes.
func Dims(sizes []int64) tensor.Shape {
	dims := make(tensor.Shape, len(sizes))
	for i, size := range sizes {
		dims[i] = max(tensor.ToInt(size), tensor.Unknown)
	}
	return dims
}
