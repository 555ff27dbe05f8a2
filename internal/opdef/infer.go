package opdef

import (
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Infer is New for any signature, a function's included. It adds to attrs, which the node keeps.
func Infer(def *pb.OpDef, name string, attrs map[string]*pb.AttrValue, inputs []tensor.DType) (*Node, error) {
	inferAttrs(def, attrs, inputs)
	n, err := Bind(def, name, attrs)
	if err != nil {
		return nil, err
	}
	return n, n.CheckInputs(inputs)
}
