package grpcapi

import (
	"io"
	"sync"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/footprint"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/serving/quota"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// codec is protobuf, but it hands an incoming its frames as they are.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(protocodec.Name)} }

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	if in, ok := v.(*incoming); ok {
		data.Ref()
		in.frames = data
		return nil
	}
	return c.CodecV2.Unmarshal(data, v)
}

// incoming is a request that its handler decodes. So it is charged first, damage to it is
// the client's error, and its large tensors are copied once, into aligned memory that is used again.
type incoming struct {
	frames  mem.BufferSlice
	buffers []*tensor.Buffer
}

// bulkBytes is the size from which it pays to read a tensor apart from its message.
const bulkBytes = 16 << 10

var buffers = sync.Pool{New: func() any { return new(tensor.Buffer) }}

func (in *incoming) freeFrames() {
	in.frames.Free()
	in.frames = nil
}

// release ends the life of the decoded request.
func (in *incoming) release() {
	const maxKept = 16 << 20
	in.freeFrames()
	for _, buffer := range in.buffers {
		if buffer.Size() <= maxKept {
			buffers.Put(buffer)
		}
	}
}

func (in *incoming) decode(request proto.Message, limit int) error {
	defer in.freeFrames()
	if predict, ok := request.(*servingpb.PredictRequest); ok && in.frames.Len() >= bulkBytes {
		return in.decodePredict(predict, limit)
	}
	whole := in.frames.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	return unmarshal(whole.ReadOnlyData(), request, limit)
}

// unmarshal first estimates the memory, since two bytes of a message can decode to a hundred.
func unmarshal(content []byte, request proto.Message, limit int) error {
	const widestPacked = 8 // an int64 that one byte encodes
	if len(content) >= bulkBytes {
		size := footprint.Of(content, request)
		if size < 0 || size/widestPacked > limit {
			return quota.TooLarge("its decoded form", limit)
		}
		if err := limits.Reserve(size); err != nil {
			return err
		}
	}
	if err := proto.Unmarshal(content, request); err != nil {
		return malformed(request, err)
	}
	return nil
}

func malformed(request proto.Message, cause error) error {
	return status.Invalidf("the request is not a %s: %w", request.ProtoReflect().Descriptor().Name(), cause)
}

// Field numbers on the way from a PredictRequest to a tensor's bytes.
const (
	inputsField  protowire.Number = 2
	keyField     protowire.Number = 1
	valueField   protowire.Number = 2
	contentField protowire.Number = 4
)

func (in *incoming) decodePredict(request *servingpb.PredictRequest, limit int) error {
	r := in.frames.Reader()
	defer r.Close()
	var inputs []byte // without their contents
	contents := map[string][]byte{}
	others, err := rpc.Extract(r, r.Remaining(), []protowire.Number{inputsField}, func(r *mem.Reader, size int) error {
		var content []byte
		entry, err := rpc.Extract(r, size, []protowire.Number{valueField, contentField}, func(r *mem.Reader, size int) error {
			content = in.room(size)
			_, err := io.ReadFull(r, content)
			return err
		})
		if key := keyOf(entry); content != nil {
			contents[string(key)] = content
		} else {
			delete(contents, string(key)) // the last entry for a key prevails
		}
		inputs = protowire.AppendBytes(protowire.AppendTag(inputs, inputsField, protowire.BytesType), entry)
		return err
	})
	if err != nil {
		return malformed(request, err)
	}
	if err := unmarshal(append(inputs, others...), request, limit); err != nil {
		return err
	}
	for key, content := range contents {
		request.Inputs[key].TensorContent = content
	}
	return nil
}

func (in *incoming) room(size int) []byte {
	if size < bulkBytes {
		return make([]byte, size)
	}
	var room tensor.Tensor
	buffer := buffers.Get().(*tensor.Buffer)
	buffer.Lend(&room, tensor.Uint8, tensor.Shape{size})
	in.buffers = append(in.buffers, buffer)
	return room.Bytes()
}

// keyOf returns the key of a map's entry. It stops at damage, which decoding will report.
func keyOf(entry []byte) (key []byte) {
	for len(entry) > 0 {
		field, kind, size := protowire.ConsumeField(entry)
		if size < 0 {
			break
		}
		if field == keyField && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(entry)
			key, _ = protowire.ConsumeBytes(entry[tagSize:])
		}
		entry = entry[size:]
	}
	return key
}
