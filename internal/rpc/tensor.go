package rpc

import (
	"encoding/binary"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// ListObjects moves the elements of a resource or variant tensor from its tensor_content, where
// TensorFlow's tasks put them, to the list for their type. It leaves any other tensor alone: numbers and
// strings need only tensor.FromProto and Tensor.Proto.
func ListObjects(t *pb.TensorProto) (err error) {
	if len(t.GetTensorContent()) == 0 {
		return nil
	}
	switch t.Dtype {
	case pb.DataType_DT_RESOURCE:
		t.ResourceHandleVal, err = splitMessages[pb.ResourceHandleProto](t)
	case pb.DataType_DT_VARIANT:
		t.VariantVal, err = splitMessages[pb.VariantTensorDataProto](t)
	default:
		return nil
	}
	t.TensorContent = nil
	return err
}

// splitMessages reads every element's length as a varint, and then the elements.
func splitMessages[M any, P interface {
	*M
	proto.Message
}](t *pb.TensorProto) ([]P, error) {
	content, shape := t.TensorContent, tensor.PartialFromProto(t.TensorShape)
	damaged := status.Invalidf("%d bytes do not hold a %v tensor of shape %v", len(content), tensor.DType(t.Dtype), shape)
	if !shape.Known() || shape.Dims.Len() < 0 || shape.Dims.Len() > len(content) {
		return nil, damaged
	}
	lengths := make([]uint64, shape.Dims.Len())
	for i := range lengths {
		length, width := binary.Uvarint(content)
		if width <= 0 {
			return nil, damaged
		}
		lengths[i], content = length, content[width:]
	}
	messages := make([]P, len(lengths))
	for i, length := range lengths {
		messages[i] = new(M)
		if length > uint64(len(content)) || proto.Unmarshal(content[:length], messages[i]) != nil {
			return nil, damaged
		}
		content = content[length:]
	}
	return messages, nil
}
