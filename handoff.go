package runnel

import (
	"github.com/runnel-ml/runnel/internal/handoff"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func init() {
	handoff.WrapTensor = func(t *tensor.Tensor) any { return &Tensor{value: t} }
	handoff.OpenTensor = func(t any) (*tensor.Tensor, error) { return t.(*Tensor).unwrap() }
	handoff.Error = export
}
