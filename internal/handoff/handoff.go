// Package handoff lets the public packages above the root make and open the root's types,
// which hide their fields. The root package sets these functions when it is linked.
package handoff

import "github.com/runnel-ml/runnel/internal/tensor"

var (
	// WrapTensor returns t as a *runnel.Tensor.
	WrapTensor func(t *tensor.Tensor) any
	// OpenTensor returns what a *runnel.Tensor holds, or why it could not be made.
	OpenTensor func(t any) (*tensor.Tensor, error)
	// Error returns err as a *runnel.Error, or nil for nil.
	Error func(err error) error
)
