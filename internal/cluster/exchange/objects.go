package exchange

import (
	"encoding/binary"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/footprint"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// decodeObjects decodes a resource or variant tensor. Its elements are listed, or are in its
// tensor_content, where TensorFlow's tasks put them.
func decodeObjects[M any, P message[M]](c *conversion, encoded *pb.TensorProto, listed []P, decode func(P) (tensor.Object, error)) (*tensor.Tensor, error) {
	dtype, shape := tensor.DType(encoded.Dtype), tensor.PartialFromProto(encoded.TensorShape)
	if !shape.Known() {
		return nil, status.Invalidf("a tensor's shape must be fully known, not %v", shape)
	}
	if _, err := tensor.SizeOf(dtype, shape.Dims, tensor.MaxBytes()); err != nil {
		return nil, err
	}
	if len(encoded.TensorContent) > 0 {
		var err error
		if listed, err = splitMessages[M, P](c, encoded.TensorContent, shape.Dims.Len()); err != nil {
			return nil, err
		}
	}
	if len(listed) != shape.Dims.Len() {
		return nil, status.Invalidf("%d elements cannot make a %v tensor of shape %v", len(listed), dtype, shape)
	}
	objects := make([]tensor.Object, len(listed))
	for i, element := range listed {
		var err error
		if objects[i], err = decode(element); err != nil {
			return nil, err
		}
	}
	return tensor.OfType(dtype, objects, shape.Dims...), nil
}

// message is a pointer to the struct M.
type message[M any] interface {
	*M
	proto.Message
}

// splitMessages reads every element's length as a varint, and then the elements.
func splitMessages[M any, P message[M]](c *conversion, content []byte, count int) ([]P, error) {
	size := len(content)
	damaged := func() error { return status.Invalidf("%d bytes do not hold the %d elements of a tensor", size, count) }
	if count > size {
		return nil, damaged()
	}
	if err := c.spend(tensor.MulDims(count, footprint.Message)); err != nil {
		return nil, err
	}
	lengths := make([]uint64, count)
	for i := range lengths {
		length, width := binary.Uvarint(content)
		if width <= 0 {
			return nil, damaged()
		}
		lengths[i], content = length, content[width:]
	}
	messages := make([]P, count)
	for i, length := range lengths {
		if length > uint64(len(content)) {
			return nil, damaged()
		}
		messages[i] = new(M)
		if err := c.spend(footprint.Of(content[:length], messages[i])); err != nil {
			return nil, err
		}
		// Many short messages add up, so each has been paid for.
		if err := footprint.Unmarshal(content[:length], messages[i], func(int) error { return nil }); err != nil {
			return nil, err
		}
		content = content[length:]
	}
	return messages, nil
}
