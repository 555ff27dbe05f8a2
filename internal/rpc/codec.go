package rpc

import (
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/footprint"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
)

// bulkBytes is the size from which it pays to move a tensor's bytes apart from their message.
const bulkBytes = 16 << 10

// tensorContentPath leads from a RecvTensorResponse to its tensor's bytes.
var tensorContentPath = []protowire.Number{1, 4}

// encode is protobuf, but for the responses that carry the traffic between tasks. Their bytes go to the
// socket from where they lie, and come from gRPC's frames to where they will stay.
func encode[M any](message *M) (*Frames, error) {
	switch message := any(message).(type) {
	case *Chunk:
		if len(message.Data) > maxMessageBytes {
			return nil, errTooLong(len(message.Data))
		}
		encoded, err := message.encode()
		return &Frames{encoded}, err
	case *clusterpb.RecvTensorResponse:
		if size := len(message.GetTensor().GetTensorContent()); bulkBytes <= size && size <= maxMessageBytes {
			encoded, err := encodeTensorResponse(message)
			return &Frames{encoded}, err
		}
	}
	return Marshal(any(message).(proto.Message))
}

func errTooLong(size int) error {
	return status.Errorf(status.ResourceExhausted, "a message of %d bytes is above the limit of %d", size, maxMessageBytes)
}

// decode is the inverse of encode. It frees the frames.
func decode[M any](frames *Frames, message *M) (err error) {
	defer status.Recover(&err)
	defer frames.Free()
	if err := frames.Refused(); err != nil {
		return err
	}
	switch message := any(message).(type) {
	case *Chunk:
		return message.decode(frames.BufferSlice)
	case *clusterpb.RecvTensorResponse:
		if frames.Len() >= bulkBytes {
			return decodeTensorResponse(frames.BufferSlice, message)
		}
	}
	return frames.Unmarshal(any(message).(proto.Message), limits.Reserve)
}

func encodeTensorResponse(response *clusterpb.RecvTensorResponse) (mem.BufferSlice, error) {
	t := response.Tensor
	outer, err := proto.Marshal(&clusterpb.RecvTensorResponse{
		IsDead: response.IsDead, SendStartMicros: response.SendStartMicros, RequireAck: response.RequireAck,
	})
	if err != nil {
		return nil, err
	}
	inner, err := proto.Marshal(&pb.TensorProto{Dtype: t.Dtype, TensorShape: t.TensorShape})
	if err != nil {
		return nil, err
	}
	head := appendHeaders(tensorContentPath, [][]byte{outer, inner}, len(t.TensorContent))
	return mem.BufferSlice{mem.SliceBuffer(head), mem.SliceBuffer(t.TensorContent)}, nil
}

func decodeTensorResponse(data mem.BufferSlice, response *clusterpb.RecvTensorResponse) error {
	if err := limits.Reserve(data.Len()); err != nil {
		return err
	}
	var content []byte
	rest, err := extract(data, tensorContentPath, func(r *mem.Reader, size int) error {
		content = make([]byte, size)
		return readFull(r, content)
	})
	if err == nil {
		err = footprint.Unmarshal(rest, response, limits.Reserve)
	}
	if err == nil && content != nil {
		response.Tensor.TensorContent = content
	}
	return err
}
