package kernel

import (
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Decode is tensor.FromProto under the run's memory limit: a short message may claim a large shape.
func (r *Run) Decode(message *pb.TensorProto) (*tensor.Tensor, error) {
	dtype, shape := tensor.DType(message.GetDtype()), tensor.PartialFromProto(message.GetTensorShape())
	if _, err := tensor.SizeOf(dtype, shape.Dims, r.MaxBytes()); err != nil {
		return nil, err
	}
	return tensor.FromProto(message)
}
