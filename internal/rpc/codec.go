package rpc

import (
	"fmt"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
)

// bulkBytes is the size from which it pays to move a tensor's bytes apart from their message.
const bulkBytes = 16 << 10

// tensorContentPath leads from a RecvTensorResponse to its tensor's bytes.
var tensorContentPath = []protowire.Number{1, 4}

// codec is protobuf, but for the responses that carry the traffic between tasks. Their bytes go to the
// socket from where they lie, and come from gRPC's frames to where they will stay.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(v any) (mem.BufferSlice, error) {
	switch message := v.(type) {
	case *Chunk:
		return message.encode()
	case *clusterpb.RecvTensorResponse:
		if len(message.GetTensor().GetTensorContent()) >= bulkBytes {
			return encodeTensorResponse(message)
		}
	}
	message, ok := v.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("%T is not a message", v)
	}
	encoded, err := proto.Marshal(message)
	return mem.BufferSlice{mem.SliceBuffer(encoded)}, err
}

func (codec) Unmarshal(data mem.BufferSlice, v any) error {
	switch message := v.(type) {
	case *Chunk:
		return message.decode(data)
	case *clusterpb.RecvTensorResponse:
		if data.Len() >= bulkBytes {
			return decodeTensorResponse(data, message)
		}
	}
	message, ok := v.(proto.Message)
	if !ok {
		return fmt.Errorf("%T is not a message", v)
	}
	whole := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	return proto.Unmarshal(whole.ReadOnlyData(), message)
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
	var content []byte
	rest, err := extract(data, tensorContentPath, func(r *mem.Reader, size int) error {
		content = make([]byte, size)
		return readFull(r, content)
	})
	if err == nil {
		err = proto.Unmarshal(rest, response)
	}
	if err == nil && content != nil {
		response.Tensor.TensorContent = content
	}
	return err
}
